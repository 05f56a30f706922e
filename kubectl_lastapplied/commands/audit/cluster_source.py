"""A cluster as the source of an audit's objects, and of what the checks ask about them."""

import contextlib
import math
from collections.abc import Callable, Iterator

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.messages import Request
from kubectl_lastapplied.cluster.objects import PAGE_SIZE, pages
from kubectl_lastapplied.cluster.session import NAMESPACES, Session
from kubectl_lastapplied.commands.audit.options import AuditOptions
from kubectl_lastapplied.commands.audit.tally import Tally
from kubectl_lastapplied.core.audit.inspection import Inspected
from kubectl_lastapplied.core.audit.scan import type_of
from kubectl_lastapplied.core.audit.subject import Unanswerable
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.helm import HelmRelease, release_named_by
from kubectl_lastapplied.core.config.labels import is_bookkeeping
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.targets.select import Target, each_once, not_found, select

# Each holds a page in memory, and more would only queue for the interpreter.
_TYPES_AT_ONCE = 3
# A type with more objects than this is shared out by namespace.
_LARGE = PAGE_SIZE
_SAME_OBJECTS = {"events.events.k8s.io": "events"}

Examine = Callable[[Target], Inspected]


def _type(resource: Resource) -> str:
    return type_of(resource.ref("", "").label)


class ClusterSource:
    """Objects are handed on page by page and not kept."""

    def __init__(self, session: Session, options: AuditOptions, tally: Tally) -> None:
        self._session = session
        self._query = options.query
        self._metadata_only = options.metadata_only
        self._tally = tally
        self._scan = tally.scan
        self.members: dict[Key, str] = {}
        """The id of the ApplySet of each member that a list has had."""
        self.helms: set[Key] = set()
        """The objects of the lists that name a Helm release."""
        self._warnings: dict[tuple[str, str], str | Failure | None] = {}

    def scan(self, manifests: list[Manifest], examine: Examine) -> Iterator[Inspected]:
        if self._query.inputs or self._query.names:
            yield from self._named(manifests, examine)
            return
        resources, is_empty = self._resources(), True
        self._scan.namespace = "" if self._query.all_namespaces else self._session.namespace
        lists = self._share_of(resources)
        self._scan.types = [_type(each) for each in resources]
        self._session.listener.expect(len(lists))
        workers = min(_TYPES_AT_ONCE, self._session.concurrency)
        for batch in in_order(lambda each: self._list(examine, *each), lists, workers):
            is_empty &= not batch
            yield from batch
        if is_empty and not self._query.all_namespaces:
            try:
                self._session.check_namespace()
            except Failure as error:
                self._tally.unreadable[f"namespace/{self._session.namespace}"] = error

    def _share_of(self, resources: list[Resource]) -> list[tuple[Resource, str]]:
        """Returns each type that this shard lists, with a namespace or with "" for all."""
        scan, namespaces = self._scan, list[str]()
        if scan.shard.total > 1 and not scan.namespace:
            sizes = in_order(self._is_large, resources, self._session.concurrency)
            large = [
                _type(each) for each, is_large in zip(resources, sizes, strict=True) if is_large
            ]
            # Without the right to list namespaces, every shard takes whole types.
            with contextlib.suppress(ApiError):
                found = self._session.objects(NAMESPACES, "", metadata_only=True) if large else ()
                namespaces = [Ref.of(each).name for each in found]
                scan.split = large
        lists = []
        for resource in resources:
            is_split = _type(resource) in scan.split
            lists += [
                (resource, namespace)
                for namespace in (namespaces if is_split else [scan.namespace])
                if scan.shard.takes(scan.context, _type(resource), namespace if is_split else "")
                and not (resource.namespaced and scan.settings.excludes(namespace))
            ]
        return lists

    def _is_large(self, resource: Resource) -> bool:
        """Asks for one object's metadata, which comes with the number of the others."""
        if not resource.namespaced:
            return False
        transport = self._session.transport
        try:
            page = next(
                pages(transport, resource, "", metadata_only=True, first_size=1, quiet=True)
            )
        except Failure:
            return False  # The shard that has the type will say why.
        return (page.remaining or 0) >= _LARGE

    def _named(self, manifests: list[Manifest], examine: Examine) -> Iterator[Inspected]:
        for target in each_once(select(self._session, self._query, manifests, metadata_only=False)):
            if self._scan.settings.leaves_out(target.ref):
                continue
            if isinstance(target, Outcome):
                self._tally.unreadable[target.ref.described] = target.error or not_found()
                continue
            if is_bookkeeping(target.live or {}):
                continue
            try:
                yield examine(target)
                self._scan.see(target.ref)
            except Failure as error:
                self._tally.unreadable[target.ref.described] = error

    def _resources(self) -> list[Resource]:
        discovery, query = self._session.discovery, self._query
        if query.types:
            found = list(dict.fromkeys(each for name in query.types for each in self._types(name)))
        else:
            for api_version in discovery.unavailable():
                self._scan.unread.add(api_version)
                self._tally.unreadable[api_version] = Failure(
                    Code.SERVICE_UNAVAILABLE, "the API is not answering"
                )
            found = discovery.manifest_types(cluster_scoped=query.all_namespaces)
        names = {each.name for each in found}
        return [each for each in found if _SAME_OBJECTS.get(each.name) not in names]

    def _types(self, name: str) -> list[Resource]:
        """One cluster of a fleet may lack a CRD, and its other types still count."""
        try:
            return self._session.discovery.for_name(name)
        except Failure as error:
            if error.code is not Code.UNKNOWN_KIND:
                raise
            self._tally.unreadable[name] = error
            return []

    def _list(self, examine: Examine, resource: Resource, namespace: str) -> list[Inspected]:
        listener, settings = self._session.listener, self._scan.settings
        found: list[Inspected] = []
        steps_left, is_first = 1, True
        try:
            for page in pages(
                self._session.transport,
                resource,
                namespace,
                selector=self._query.selector,
                metadata_only=self._metadata_only,
                quiet=not self._query.types,
            ):
                if is_first and page.remaining:
                    steps_left += (more := math.ceil(page.remaining / PAGE_SIZE))
                    listener.expect(more)
                is_first = False
                for live in page.items:
                    if set_id := set_of(live):
                        self.members[Ref.of(live).key] = set_id
                    if release_named_by(live):
                        self.helms.add(Ref.of(live).key)
                    if not settings.leaves_out(ref := Ref.of(live)) and not is_bookkeeping(live):
                        found.append(examine(Target(resource, ref, live=live)))
                        if settings.selector:
                            self._scan.see(ref)
                page.items.clear()  # Or it would still be held while the next one is read.
                if steps_left > 1:
                    steps_left -= 1
                    listener.advance()
        except Exception as error:
            self._tally.unreadable[resource.name] = as_failure(error)
            self._scan.unread.add(_type(resource))
        for _ in range(steps_left):
            listener.advance()
        return found

    def serves(self, api_version: str, kind: str) -> bool:
        return self._session.serves(api_version, kind)

    def in_version(self, live: Live, api_version: str) -> tuple[Live, Schema]:
        return self._session.in_version(live, api_version)

    def scale_targets(self, namespace: str) -> replicas.ScaleTargets:
        try:
            return self._session.scale_targets(namespace)
        except Failure as error:
            # Drift asks only in order to choose its remedy.
            if "scaled-field" in self._scan.settings.checks:
                self._tally.unreadable["horizontalpodautoscalers.autoscaling"] = error
                self._scan.weakened.add("scaled-field")
            return {}

    def helm_release(self, key: tuple[str, str]) -> HelmRelease | Failure | None:
        return self._tally.of_helm(key, self._session.helm_release(key))

    def deprecation_warning(self, ref: Ref) -> str | None:
        key = ref.api_version, ref.kind
        if key not in self._warnings:
            try:
                self._warnings[key] = self._ask_for_warning(ref) if self.serves(*key) else None
            except Failure as error:
                self._warnings[key] = error
        if isinstance(answer := self._warnings[key], Failure):
            raise Unanswerable(f"on {ref.kind} in {ref.api_version}: {answer.message}")
        return answer

    def _ask_for_warning(self, ref: Ref) -> str | None:
        """The server warns of a deprecated version in any answer, so no right to CRDs is needed."""
        resource = self._session.discovery.for_kind(ref.api_version, ref.kind)
        if self._query.inputs or self._query.names:
            request = Request(
                "GET", resource.path(ref.namespace, ref.name), answers.the_object(ref)
            )
        else:
            expected = answers.the_list(ref.api_version, ref.kind)
            nothing = {"fieldSelector": "metadata.name=-"}
            request = Request("GET", resource.path(ref.namespace), expected, nothing)
        warnings: list[str] = []
        self._session.transport.send(request, warnings.append)
        return "; ".join(warnings) or None
