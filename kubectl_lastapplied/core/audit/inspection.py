"""Auditing one object: which checks apply to it, and their faults as findings."""

import shlex
from dataclasses import dataclass

from kubectl_lastapplied.core.audit.checks import (
    OF_ANY_OBJECT,
    OF_OWN_ANNOTATION,
    OF_STAND_IN,
    Check,
    Fault,
    Subject,
    Surroundings,
)
from kubectl_lastapplied.core.audit.findings import Finding
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.diff.drift import DriftFilter
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Config, Live, dig
from kubectl_lastapplied.core.ownership.last_applied import last_applied_of
from kubectl_lastapplied.core.ownership.managers import is_controllers_copy, origin_of


@dataclass(frozen=True, slots=True)
class Inspected:
    uid: str
    origin: str
    """Who looks after the object."""
    findings: tuple[Finding, ...]
    errors: tuple[Failure, ...] = ()
    """Why some checks could not be run."""


@dataclass(frozen=True)
class Inspector:
    checks: frozenset[str]
    drift_filter: DriftFilter
    world: Surroundings
    context: str
    flags: tuple[str, ...] = ()
    """Those with which a remedy reaches this cluster."""

    def inspect(self, live: Live) -> Inspected:
        """Runs the checks. One that fails, even by a bug, does not hide what the others find."""
        ref, findings, errors = Ref.of(live), list[Finding](), list[Failure]()
        origin = "applied"
        try:
            origin, last_applied, checks = self._triage(live, ref)
        except Exception as error:
            last_applied, checks, errors = None, {}, [as_failure(error)]
        subject = Subject(live, last_applied or Config({}), self.drift_filter, self.world)
        for name, check in checks.items():
            try:
                faults = check(subject) if name in self.checks else ()
                findings.extend(self._finding(ref, name, fault) for fault in faults)
            except Exception as error:
                errors.append(as_failure(error))
        return Inspected(dig(live, "metadata", "uid") or "", origin, tuple(findings), tuple(errors))

    def deleted(self, ref: Ref) -> Inspected:
        """The drift of an object that a file names and the cluster lacks."""
        finding = self._finding(ref, "drift", Fault("deleted, or never applied", "apply -f FILE"))
        return Inspected("", "deleted", (finding,))

    def _triage(self, live: Live, ref: Ref) -> tuple[str, Config | None, dict[str, Check]]:
        """Returns the object's origin, its own last-applied configuration, and its checks."""
        try:
            last_applied = annotation.read(live)
        except Failure:
            return "applied", None, _certain("corrupt", "the annotation is not a JSON object")
        if last_applied is None:
            return self._without_annotation(live, ref)
        if annotation.describes(last_applied, ref):
            return "applied", last_applied, OF_OWN_ANNOTATION | OF_ANY_OBJECT
        if is_controllers_copy(live):
            return origin_of(live), None, {}
        message = f"the annotation {annotation.subject_of(last_applied)}"
        return "applied", None, _certain("mismatch", message)

    def _without_annotation(
        self, live: Live, ref: Ref
    ) -> tuple[str, Config | None, dict[str, Check]]:
        origin = origin_of(live)
        if origin == "hand":
            message = "made by hand with kubectl, so apply cannot tell what to remove"
            return origin, None, _certain("missing", message, "set --create-annotation -f FILE")
        if "drift" not in self.checks:
            return origin, None, OF_ANY_OBJECT
        found = last_applied_of(live, lambda: self.world.in_version(live, ref.api_version)[1])
        if found is None:
            return origin, None, OF_ANY_OBJECT
        return origin, found.config, OF_STAND_IN | OF_ANY_OBJECT

    def _finding(self, ref: Ref, check: str, fault: Fault) -> Finding:
        flags = [*(("-n", ref.namespace) if ref.namespace else ()), *self.flags]
        remedy = f"{fault.program} {fault.command} {shlex.join(flags)}".rstrip()
        manager, time = (fault.change.manager, fault.change.time) if fault.change else (None, None)
        return Finding(
            ref, self.context, check, fault.message, remedy, spell(fault.path), manager, time
        )


def _certain(name: str, message: str, command: str = "set -f FILE") -> dict[str, Check]:
    """The checks of an object whose annotation is already known to be at fault."""
    return {name: lambda _: iter([Fault(message, command)]), **OF_ANY_OBJECT}
