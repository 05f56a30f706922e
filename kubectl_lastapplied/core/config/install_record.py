"""The ConfigMap that says an install is unfinished, where there is no ApplySet to say so.

A hook that its policy deleted looks like one that never ran, so the objects alone cannot tell the
retry of an install from an upgrade. docs/contributing/formats.md describes the format.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.labels import UNFINISHED_INSTALL
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, Ref
from kubectl_lastapplied.core.model.values import Live, Object, as_map, dig, without_metadata

_VERSION = "1"
_ABOUT = (
    "An install by kubectl lastapplied has not finished. While this ConfigMap exists, "
    "an apply of the same objects runs the install hooks. It is deleted once one succeeds."
)


@dataclass(frozen=True)
class InstallRecord:
    ref: Ref
    objects: frozenset[str] = frozenset()
    """A hash of each object's identity, which keeps the record of a large input small."""
    applied: frozenset[str] = frozenset()
    """A hash of each last-applied configuration that an attempt was to write."""
    hooks: frozenset[str] = frozenset()
    """Those that depend on the event, as `job.batch/seed`."""
    attempts: str = ""
    """The time of each. With it, every attempt changes the record."""
    created: str = ""

    @classmethod
    def of(cls, live: Live) -> "InstallRecord":
        """Reads the ConfigMap. One that has been emptied is about no object."""
        ref, data = Ref.of(live), as_map(live.get("data"))
        if data and data.get("version") != _VERSION:
            message = f"{ref.described} is in an unknown format; upgrade the plugin, or delete it"
            raise Failure(Code.INVALID, message)
        lists = (frozenset(data.get(key, "").split()) for key in ("objects", "applied", "hooks"))
        return cls(
            ref, next(lists), next(lists), next(lists), data.get("attempts", ""), _created(live)
        )

    @classmethod
    def new(cls, namespace: str, objects: Iterable[Ref]) -> "InstallRecord":
        name = "unfinished-install-" + _hashed(" ".join(sorted(map(_id_of, objects))))
        return cls(Ref("v1", "ConfigMap", namespace, name))

    def with_attempt(
        self, time: str, objects: Iterable[Ref], wanted: Iterable[Object], hooks: Iterable[Ref]
    ) -> "InstallRecord":
        return replace(
            self,
            objects=self.objects.union(map(_id_of, objects)),
            applied=self.applied.union(filter(None, map(_applied, wanted))),
            hooks=self.hooks.union(each.label for each in hooks),
            attempts=f"{self.attempts}{time}\n",
        )

    def lists(self, ref: Ref) -> bool:
        return _id_of(ref) in self.objects

    def is_about(self, objects: Sequence[Ref], hooks: Iterable[Ref]) -> bool:
        """Whether the input is of the same application, and not of one that shares an object."""
        shared = sum(map(self.lists, objects))
        has_hook = any(each.label in self.hooks for each in hooks)
        return bool(shared) and (has_hook or 2 * shared > min(len(objects), len(self.objects)))

    def is_overtaken(self, objects: Iterable[Live], upgrade_hooks: Iterable[Live]) -> bool:
        """Whether a run that knows nothing of the record, such as kubectl's, has applied since."""
        found = {_applied(each) for each in objects if self.lists(Ref.of(each))} - {None}
        return not found <= self.applied or any(_created(e) >= self.created for e in upgrade_hooks)

    @property
    def manifest(self) -> Object:
        lists = {"objects": self.objects, "applied": self.applied, "hooks": self.hooks}
        data = {key: "\n".join(sorted(values)) for key, values in lists.items()}
        data |= {"about": _ABOUT, "version": _VERSION, "attempts": self.attempts}
        metadata = {"name": self.ref.name, "namespace": self.ref.namespace}
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {**metadata, "labels": {UNFINISHED_INSTALL: "true"}},
            "data": data if self.objects else {},
        }


def namespace_for(refs: Sequence[Ref]) -> str | None:
    """Chooses the namespace that most of the objects are in."""
    counts = Counter(each.namespace for each in refs if each.namespace)
    return max(counts, key=counts.__getitem__, default=None)


def _created(live: Live) -> str:
    return str(dig(live, "metadata", "creationTimestamp"))


def _id_of(ref: Ref) -> str:
    """A custom kind's scope is unknown until its CRD is there, so its namespace is left out."""
    namespace = ref.namespace if ref.group in BUILT_IN_GROUPS else ""
    return _hashed("/".join(ref._replace(namespace=namespace).key))


def _applied(obj: Object) -> str | None:
    """Neither a Secret's values nor the namespace go into the hash."""
    if (found := annotation.read_if_sound(obj)) is None:
        return None
    config = without_metadata(found, "namespace")
    return _hashed(annotation.encode(secrets.mask(config) if secrets.is_secret(obj) else config))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
