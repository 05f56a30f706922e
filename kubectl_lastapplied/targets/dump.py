"""A dump in the place of a cluster: the objects that a query means, with no request."""

from collections.abc import Iterator
from functools import cache

from kubectl_lastapplied.core.audit.scan import digest
from kubectl_lastapplied.core.config import helm
from kubectl_lastapplied.core.config.labels import is_bookkeeping
from kubectl_lastapplied.core.config.manifests import is_raw_dump
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.label_selector import Selector
from kubectl_lastapplied.core.model.ref import CRD, SECRET, Ref
from kubectl_lastapplied.core.model.values import Live, omit
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.targets.dump_reader import DumpReader
from kubectl_lastapplied.targets.dump_types import DumpTypes
from kubectl_lastapplied.targets.query import Query


class Dump:
    """Is read twice, since the CRD or autoscaler of an object may come after it."""

    def __init__(self, inputs: Inputs, listener: Listener) -> None:
        self._reader = DumpReader(inputs)
        self._listener = listener
        self.types = DumpTypes()
        self.scale_targets: dict[str, replicas.ScaleTargets] = {}
        """By namespace."""
        self._helm_records: dict[tuple[str, str], list[Live]] = {}
        self.helm_releases = cache(self._helm_release)
        kinds = CRD[1], replicas.AUTOSCALER[1], SECRET[1]
        for each in self._reader.objects(lambda _: None, kinds):
            if isinstance(each, Failure):
                continue
            ref = Ref.of(each)
            if ref.group_kind == CRD:
                self.types.define(each)
            elif ref.group_kind == replicas.AUTOSCALER:
                targets = self.scale_targets.setdefault(ref.namespace, {})
                targets.update(replicas.scale_targets([each]))
            elif helm.is_record(each):
                is_deployed = helm.label_of(each, "status") == "deployed"
                records = self._helm_records.setdefault(
                    (ref.namespace, helm.label_of(each, "name")), []
                )
                records.append(each if is_deployed else Live(omit(each, "data")))

    def _helm_release(self, key: tuple[str, str]) -> helm.HelmRelease | Failure | None:
        try:
            return helm.release_in(key[1], self._helm_records.get(key, []))
        except Failure as error:
            return error

    @property
    def file(self) -> str:
        """The name of the file that gave the last object."""
        return self._reader.file

    def each_once(self, query: Query, namespace: str | None) -> Iterator[Live]:
        """As `select`, but what could not be read fails the run, after the other objects."""
        seen, failures = set[int](), list[Failure]()
        for live in self.select(query, namespace):
            if isinstance(live, Failure):
                failures.append(live)
            elif (key := digest(*Ref.of(live).key)) not in seen:
                seen.add(key)
                yield live
        if failures:
            raise Failure(failures[0].code, "; ".join(each.message for each in failures))
        if not seen:
            self._listener.note("no objects found")

    def select(self, query: Query, namespace: str | None) -> Iterator[Live | Failure]:
        """Yields the objects that the query means, and what could not be read or found.

        With no namespace it means all. An object that the dump has twice is given twice.
        """
        selector, names = Selector.parse(query.selector or ""), query.names
        words = [word for word, _ in names] or query.types
        namespace = None if query.all_namespaces else namespace
        unfound, unused = dict.fromkeys(names), dict.fromkeys(words)
        is_empty, lacks_namespace = True, bool(namespace)

        @cache
        def words_for(api_version: str, kind: str) -> list[str]:
            return [w for w in words if self.types.is_named(Ref(api_version, kind, "", ""), w)]

        for each in self._reader.objects(self._listener.warn):
            is_empty = False
            if isinstance(each, Failure):
                yield each
                continue
            if is_bookkeeping(each):
                continue
            ref = Ref.of(each)
            meant = words_for(ref.api_version, ref.kind)
            for word in meant:
                unused.pop(word, None)
            # As in a cluster, -n leaves out the objects that have no namespace, unless by type.
            # A manifest that names none would be applied in this one.
            is_dumped = is_raw_dump(each) or "managedFields" in each["metadata"]
            is_elsewhere = ref.namespace or (is_dumped and not meant)
            if namespace and ref.namespace != namespace and is_elsewhere:
                continue
            lacks_namespace = False
            named = [(word, ref.name) for word in meant if (word, ref.name) in names]
            for pair in named:
                unfound.pop(pair, None)
            if (named if names else meant or not words) and selector.matches(each):
                yield each
        if is_empty:
            yield Failure(Code.NO_OBJECTS, "the dump holds no objects")
        elif lacks_namespace:
            yield Failure(Code.NOT_FOUND, f"the dump has nothing in namespace {namespace}")
        elif names:
            yield from (Failure(Code.NOT_FOUND, f"the dump has no {w}/{n}") for w, n in unfound)
        else:
            for word in (word for word in unused if not self.types.knows(word)):
                yield Failure(Code.UNKNOWN_KIND, f'the dump has no resource type "{word}"')
