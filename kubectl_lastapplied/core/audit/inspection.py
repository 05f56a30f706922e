"""Auditing one object: which checks apply to it, and their faults as findings."""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lastapplied.core.audit.checks import NEAR_LIMIT, OF_ANY_OBJECT, OF_OWN_ANNOTATION
from kubectl_lastapplied.core.audit.deprecations import Release
from kubectl_lastapplied.core.audit.drift import drift
from kubectl_lastapplied.core.audit.findings import CHECKS, Finding
from kubectl_lastapplied.core.audit.subject import Check, ClusterFacts, Fault, Subject, Unanswerable
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.diff.drift_filter import DriftFilter
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Config, Live, dig, omit, without_metadata
from kubectl_lastapplied.core.ownership.authors import is_controllers_copy, origin_of
from kubectl_lastapplied.core.ownership.last_applied import last_applied_of
from kubectl_lastapplied.core.ownership.secret_record import revealed

_UNRECORDED = "--server-side --save-config=false"
_OWN_CHECKS = OF_OWN_ANNOTATION | OF_ANY_OBJECT


class Inspected(NamedTuple):
    uid: str
    origin: str
    """Who looks after the object."""
    findings: tuple[Finding, ...]
    errors: tuple[Failure, ...] = ()
    """Why some checks failed."""
    skipped: tuple[tuple[str, str], ...] = ()
    """Each check that the source had no answer for, and why."""


@frozen
class Inspector:
    checks: frozenset[str]
    drift_filter: DriftFilter
    world: ClusterFacts
    context: str
    flags: tuple[str, ...] = ()
    """Those with which a remedy reaches this cluster."""
    target_version: Release | None = None

    def inspect(self, live: Live, ref: Ref) -> Inspected:
        """Runs the checks. One that fails, even by a bug, does not hide what the others find."""
        findings: list[Finding] = []
        errors: list[Failure] = []
        skipped: list[tuple[str, str]] = []
        origin = "applied"
        try:
            origin, last_applied, checks = self._triage(live, ref)
        except Exception as error:
            last_applied, checks, errors = None, {}, [as_failure(error)]
        subject = self._subject(live, ref, last_applied)
        for name, check in checks.items():
            try:
                for fault in check(subject) if name in self.checks else ():
                    findings.append(self._finding(ref, name, fault))
            except Unanswerable as cause:
                skipped.append((name, str(cause)))
            except Exception as error:
                errors.append(as_failure(error))
        uid = str(dig(live, "metadata", "uid") or "")
        return Inspected(uid, origin, tuple(findings), tuple(errors), tuple(skipped))

    def deleted(self, ref: Ref) -> Inspected:
        """The drift of an object that a file names and the cluster lacks."""
        remedy = self._subject(Live({}), ref, None).command("apply -f FILE")
        advice = "if it is meant to be gone, take it out of the manifest instead"
        finding = self._finding(ref, "drift", Fault("deleted, or never applied", remedy, advice))
        return Inspected("", "deleted", (finding,))

    def _subject(self, live: Live, ref: Ref, last_applied: Config | None) -> Subject:
        config = last_applied or Config({})
        return Subject(
            live, ref, config, self.drift_filter, self.world, self.target_version, self.flags
        )

    def _triage(self, live: Live, ref: Ref) -> tuple[str, Config | None, dict[str, Check]]:
        """Returns the object's origin, its own last-applied configuration, and its checks."""
        try:
            last_applied = annotation.read(live)
        except Failure:
            advice = "stop whatever writes the annotation, other than apply"
            return "applied", None, _faulty("corrupt", "is not a JSON object", advice)
        if last_applied is None:
            return self._without_annotation(live, ref)
        if annotation.describes(last_applied, ref):
            return "applied", revealed(last_applied, live), _OWN_CHECKS
        if is_controllers_copy(live):
            return origin_of(live), None, {}
        advice = "copy objects with `export`, which leaves the annotation behind"
        return "applied", None, _faulty("mismatch", annotation.subject_of(last_applied), advice)

    def _without_annotation(
        self, live: Live, ref: Ref
    ) -> tuple[str, Config | None, dict[str, Check]]:
        origin = origin_of(live)
        if origin == "hand":
            return origin, None, {"missing": _missing, **OF_ANY_OBJECT}
        # What only the system wrote has no server-side manager, and so nothing to drift from.
        if origin == "system" or "drift" not in self.checks:
            return origin, None, OF_ANY_OBJECT
        found = last_applied_of(live, lambda: self.world.in_version(live, ref.api_version)[1])
        if found is None:
            return origin, None, OF_ANY_OBJECT
        return origin, found.config, {"drift": drift, **OF_ANY_OBJECT}

    def _finding(self, ref: Ref, check: str, fault: Fault) -> Finding:
        severity = CHECKS[check][0] if fault.severity is None else fault.severity
        texts = fault.message, fault.remedy, fault.advice, spell(fault.path)
        return Finding(ref, self.context, check, severity, *texts, fault.manager, fault.time)


def _faulty(name: str, problem: str, advice: str) -> dict[str, Check]:
    """The checks of an object whose annotation is already known to be at fault."""

    def check(subject: Subject) -> Iterator[Fault]:
        yield Fault(f"the annotation {problem}", subject.command("set -f FILE"), advice)

    return {name: check, **OF_ANY_OBJECT}


def _missing(subject: Subject) -> Iterator[Fault]:
    export, record = f"export {subject.name}", "set --create-annotation -f -"
    advice = "save what `export` prints as its manifest, and apply that from now on"
    export += " --show-secrets" if secrets.is_secret(subject.live) else ""
    content = without_metadata(omit(subject.live, "status"), "managedFields")
    # An annotation would only trade this finding for near-limit.
    if len(annotation.encode(content).encode()) > NEAR_LIMIT:
        record, advice = f"apply {_UNRECORDED} -f -", f"{advice}, with {_UNRECORDED}"
    yield Fault(
        "made by hand with kubectl, so apply cannot tell what to remove",
        f"{subject.command(export)} | {subject.command(record)}",
        advice,
    )
