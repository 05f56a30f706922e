"""The ConfigMap that says an install is unfinished, where there is no ApplySet to say so.

A hook that its policy deleted looks like one that never ran, so the objects alone cannot tell the
retry of an install from an upgrade. docs/contributing/formats.md describes the format.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from kubectl_lastapplied.core.config.bookkeeping import UNFINISHED_INSTALL
from kubectl_lastapplied.core.config.hooks import Hook
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object, as_map

_VERSION = "1"
_ABOUT = (
    "An install by kubectl lastapplied has not finished. While this ConfigMap exists, "
    "an apply of the same objects runs the install hooks. It is deleted once one succeeds."
)


class InstallRecord(NamedTuple):
    ref: Ref
    objects: frozenset[str]
    """A hash of each object's identity, which keeps the record of a large input small."""
    hooks: frozenset[str]
    """Those that depend on the event, as `job.batch/seed`."""

    @classmethod
    def of(cls, live: Object) -> "InstallRecord":
        """Reads the ConfigMap. One that has been emptied is about no object."""
        ref, data = Ref.of(live), as_map(live.get("data"))
        if data and data.get("version") != _VERSION:
            message = f"{ref.described} is in an unknown format; upgrade the plugin, or delete it"
            raise Failure(Code.INVALID, message)
        objects, hooks = (frozenset(data.get(key, "").split()) for key in ("objects", "hooks"))
        return cls(ref, objects, hooks)

    @classmethod
    def new(
        cls, namespace: str, objects: Iterable[Ref], created: Iterable[Ref], hooks: Iterable[Ref]
    ) -> "InstallRecord":
        """Is named after what the run creates, so that undoing one attempt spares the others'."""
        name = "unfinished-install-" + _hashed(sorted(map(_id_of, created)))
        ref, labels = Ref("v1", "ConfigMap", namespace, name), (each.label for each in hooks)
        return cls(ref, frozenset(map(_id_of, objects)), frozenset(labels))

    def lists_any(self, objects: Iterable[Ref]) -> bool:
        return any(_id_of(each) in self.objects for each in objects)

    def is_continued_by(self, existing: Iterable[Ref], hooks: Mapping[Ref, Hook]) -> bool:
        """Whether a run that finds these objects, and has these hooks, is a retry of the install.

        Input with none of its hooks is a later release, unless an install hook may be renamed.
        """
        return self.lists_any(existing) and any(
            ref.label in self.hooks or "post-install" in hook.times for ref, hook in hooks.items()
        )

    def emptied(self) -> "InstallRecord":
        return InstallRecord(self.ref, frozenset(), frozenset())

    @property
    def manifest(self) -> Object:
        lists = {"objects": self.objects, "hooks": self.hooks}
        data = {key: "\n".join(sorted(values)) for key, values in lists.items()}
        metadata = {"name": self.ref.name, "namespace": self.ref.namespace}
        return {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {**metadata, "labels": {UNFINISHED_INSTALL: "true"}},
            "data": {"about": _ABOUT, "version": _VERSION, **data} if self.objects else {},
        }


def namespace_for(refs: Sequence[Ref]) -> str | None:
    """Chooses the namespace that most of the objects are in."""
    counts = Counter(each.namespace for each in refs if each.namespace)
    return max(counts, key=counts.__getitem__, default=None)


def _id_of(ref: Ref) -> str:
    return _hashed(ref.key)


def _hashed(parts: Iterable[str]) -> str:
    return hashlib.sha256("/".join(parts).encode()).hexdigest()[:12]
