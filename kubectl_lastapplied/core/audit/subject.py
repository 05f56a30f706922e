"""What a check is given, and what it gives back."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from kubectl_lastapplied.core.audit.deprecations import Release
from kubectl_lastapplied.core.audit.findings import Severity
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.diff.drift_filter import DriftFilter
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object
from kubectl_lastapplied.core.ownership.replicas import ScaleTargets

PLUGIN = "kubectl lastapplied"


class Unanswerable(Exception):
    """The source cannot tell what a check asks. That is worth a note, and is no failure."""


class ClusterFacts(Protocol):
    """What the checks need to know beyond the object. Each is asked only when it matters."""

    def serves(self, api_version: str, kind: str) -> bool: ...
    def in_version(self, live: Live, api_version: str) -> tuple[Live, Schema]: ...
    def scale_targets(self, namespace: str) -> ScaleTargets: ...
    def deprecation_warning(self, ref: Ref) -> str | None: ...


@dataclass(slots=True)
class Subject:
    """One object under audit.

    No `cached_property`: before Python 3.12 it has one lock for all objects, so one thread's
    request would stop the others.
    """

    live: Live
    ref: Ref
    last_applied: Config
    """Empty unless it is the object's own."""
    drift_filter: DriftFilter
    world: ClusterFacts
    target_version: Release | None
    flags: tuple[str, ...]
    """Those with which a command reaches this cluster."""
    annotations: Object = field(init=False)
    applied_version: str = field(init=False)
    _as_applied: tuple[Live, Schema] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.annotations = annotations_of(self.live)
        self.applied_version = str(self.last_applied.get("apiVersion") or "")

    @property
    def name(self) -> str:
        """As a word of a remedy."""
        return shlex.quote(self.ref.label)

    def command(self, words: str, program: str = PLUGIN) -> str:
        """A command line that is aimed at the object's namespace and cluster."""
        flags = [*(("-n", self.ref.namespace) if self.ref.namespace else ()), *self.flags]
        return f"{program} {words} {shlex.join(flags)}".rstrip()

    @property
    def is_served(self) -> bool:
        """Whether the server has the API version of the last-applied configuration."""
        named = self.applied_version
        return named == self.ref.api_version or bool(
            named and self.world.serves(named, self.ref.kind)
        )

    @property
    def as_applied(self) -> tuple[Live, Schema]:
        if self._as_applied is None:
            self._as_applied = self.world.in_version(self.live, self.applied_version)
        return self._as_applied


class Fault(NamedTuple):
    """What a check found, the command that fixes it, and how to keep it away."""

    message: str
    remedy: str
    advice: str
    path: Path = ()
    manager: str | None = None
    time: str | None = None
    severity: Severity | None = None
    """If it is not the check's usual one."""


Check = Callable[[Subject], Iterator[Fault]]
