"""What a check is given, and what it gives back."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from kubectl_lastapplied.core.audit.findings import Severity
from kubectl_lastapplied.core.audit.scan import ScanSettings
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.config.helm import HelmRelease
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object
from kubectl_lastapplied.core.ownership.helm import FromHelm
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
    def helm_release(self, key: tuple[str, str]) -> HelmRelease | Failure | None: ...


@dataclass(slots=True)
class Subject:
    """One object under audit.

    No `cached_property`: before Python 3.12 it has one lock for all objects, so one thread's
    request would stop the others.
    """

    live: Live
    ref: Ref
    settings: ScanSettings
    facts: ClusterFacts
    flags: tuple[str, ...]
    """Those with which a command reaches this cluster."""
    manifest: str = ""
    """The name of its file, if it has no managedFields to say how it is written."""
    last_applied: Config = field(default_factory=lambda: Config({}))
    """Empty unless it is the object's own."""
    unchecked: list[tuple[str, Path]] = field(default_factory=list)
    """Each check that left a field out, or with no path the whole object."""
    helm: FromHelm | None = None
    """Helm's record, if the drift goes by that."""
    _as_applied: tuple[Live, Schema] | None = field(init=False, default=None)

    @property
    def annotations(self) -> Object:
        return annotations_of(self.live)

    @property
    def applied_version(self) -> str:
        return str(self.last_applied.get("apiVersion") or "")

    @property
    def name(self) -> str:
        """As a word of a remedy."""
        return shlex.quote(self.ref.label)

    def command(self, words: str, program: str = PLUGIN, namespace_flag: str = "-n") -> str:
        """A command line that is aimed at the object's namespace and cluster."""
        flags = [*((namespace_flag, self.ref.namespace) if self.ref.namespace else ()), *self.flags]
        return f"{program} {words} {shlex.join(flags)}".rstrip()

    def with_file(self, words: str, more: str = "") -> str:
        """A command that reads the object's manifest, and none of the others in that file."""
        return self.command(f"{words} -f FILE --only {self.name}{more}")

    def server_side_apply(self, more: str = "") -> str:
        """It neither overwrites drift, which has its own remedy, nor adds an annotation."""
        more += "" if self.is_annotated else " --save-config=false"
        return self.with_file("apply --server-side --keep-drift", more)

    @property
    def is_annotated(self) -> bool:
        return bool(self.last_applied) and LAST_APPLIED in self.annotations

    def serves(self, version: str) -> bool:
        is_current = version == self.ref.api_version
        return is_current or bool(version and self.facts.serves(version, self.ref.kind))

    @property
    def as_applied(self) -> tuple[Live, Schema]:
        if self._as_applied is None:
            live, schema = self.facts.in_version(self.live, self.applied_version)
            if self.helm and live is not self.live:
                live = self.helm.seen(live)
            self._as_applied = live, schema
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
    turn: int = 0
    """Orders the remedies of one object, where one would undo or break another."""
    diff: str = ""
    change: Change | None = None


Check = Callable[[Subject], Iterator[Fault]]
