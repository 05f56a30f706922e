"""Auditing one object: which checks apply to it, and their faults as findings."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kubectl_lastapplied.core.audit.checks import (
    NEAR_LIMIT,
    OF_ANY_OBJECT,
    OF_API_VERSIONS,
    OF_OWN_ANNOTATION,
)
from kubectl_lastapplied.core.audit.drift import by_helm_only, drift
from kubectl_lastapplied.core.audit.findings import CHECKS, Finding
from kubectl_lastapplied.core.audit.scan import Location, ScanSettings
from kubectl_lastapplied.core.audit.subject import Check, ClusterFacts, Fault, Subject, Unanswerable
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.applyset_parent import is_parent, name_of_set
from kubectl_lastapplied.core.config.helm import HelmRelease
from kubectl_lastapplied.core.config.manifests import is_raw_dump
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import MISSING, Live, Object, dig, omit, without_metadata
from kubectl_lastapplied.core.ownership.authors import is_controllers_copy, origin_of
from kubectl_lastapplied.core.ownership.last_applied import last_applied_of, lost_manager
from kubectl_lastapplied.core.ownership.secret_record import revealed

_UNRECORDED = "--server-side --save-config=false"


class Inspected(NamedTuple):
    uid: str
    origin: str
    """Who looks after the object."""
    findings: tuple[Finding, ...]
    errors: tuple[Failure, ...] = ()
    """Why some checks failed."""
    skipped: tuple[tuple[str, str], ...] = ()
    """Each check that the source had no answer for, and why."""
    unchecked: tuple[Location, ...] = ()


@dataclass(frozen=True)
class Inspector:
    settings: ScanSettings
    facts: ClusterFacts
    context: str
    flags: tuple[str, ...] = ()
    """Those with which a remedy reaches this cluster."""
    shows_values: bool = False

    def inspect(self, live: Live, ref: Ref, manifest: str = "") -> Inspected:
        """Runs the checks. One that fails, even by a bug, does not hide what the others find."""
        subject = Subject(live, ref, self.settings, self.facts, self.flags, manifest)
        faults: list[tuple[str, Fault]] = []
        errors: list[Failure] = []
        skipped: list[tuple[str, str]] = []
        try:
            origin, checks = _origin_and_checks(subject)
        except Exception as error:
            origin, checks, errors = "applied", {}, [as_failure(error)]
        for name, check in checks.items():
            try:
                for fault in check(subject) if name in self.settings.checks else ():
                    faults.append((name, fault))
            except Unanswerable as cause:
                skipped.append((name, str(cause)))
            except Exception as error:
                errors.append(as_failure(error))
        faults.sort(key=lambda each: each[1].turn)
        findings = tuple(self._finding(ref, *each) for each in faults)
        unchecked = tuple(
            Location(check, ref.namespace, ref.label, spell(path))
            for check, path in subject.unchecked
            if check in self.settings.checks
        )
        uid = str(dig(live, "metadata", "uid") or "")
        return Inspected(uid, origin, findings, tuple(errors), tuple(skipped), unchecked)

    def deleted(self, ref: Ref) -> Inspected:
        """The drift of an object that a file names and the cluster lacks."""
        remedy = Subject(Live({}), ref, self.settings, self.facts, self.flags).with_file("apply")
        advice = "if it is meant to be gone, take it out of the manifest instead"
        finding = self._finding(ref, "drift", Fault("deleted, or never applied", remedy, advice))
        return Inspected("", "deleted", (finding,))

    def deleted_member(self, ref: Ref, parent: Ref, words: str) -> Inspected:
        """The drift of an object that a set's revision has and the cluster lacks."""
        subject = Subject(Live({}), parent, self.settings, self.facts, self.flags)
        flag = "-n" if ref.namespace in ("", parent.namespace) else "--default-namespace"
        remedy = subject.command(words, namespace_flag=flag)
        advice = "if it is meant to be gone, take it out of the manifests and apply those instead"
        fault = Fault(f"deleted from the ApplySet {name_of_set(parent)}", remedy, advice)
        return Inspected("", "deleted", (self._finding(ref, "drift", fault),))

    def deleted_from_release(self, ref: Ref, release: HelmRelease) -> Inspected:
        """The drift of an object that Helm's record has and the cluster lacks."""
        remedy = by_helm_only(release, "keep the chart as it is to get it back")
        advice = "if it is meant to be gone, turn it off in the chart's values instead"
        fault = Fault(f"deleted since {release.described}", remedy, advice)
        return Inspected("", "deleted", (self._finding(ref, "drift", fault),))

    def _finding(self, ref: Ref, check: str, fault: Fault) -> Finding:
        severity = CHECKS[check][0] if fault.severity is None else fault.severity
        texts = fault.message, fault.remedy, fault.advice, spell(fault.path)
        values = _values(ref, fault.change) if self.shows_values and fault.change else None
        details = fault.manager, fault.time, fault.diff, values
        seen = _value_hash(ref, fault.change) if fault.change else ""
        return Finding(ref, self.context, check, severity, *texts, *details, value_hash=seen)


def _value_hash(ref: Ref, change: Change) -> str:
    """A hash of a short Secret value could be guessed."""
    if change.after is MISSING:
        return "removed"
    if ref.group_kind == SECRET:
        return f"{change.manager or 'unknown'} at {change.time or 'an unknown time'}"
    return hashlib.sha256(json.dumps(change.after, sort_keys=True).encode()).hexdigest()[:16]


def _values(ref: Ref, change: Change) -> Object:
    """A report gets passed around, so not even --show-secrets puts a Secret's values into it."""
    sides = {"before": change.before, "after": change.after}
    if ref.group_kind == SECRET:
        sides = {name: secrets.mask(each, change.path, label=name) for name, each in sides.items()}
    return {name: each for name, each in sides.items() if each is not MISSING}


def _origin_and_checks(subject: Subject) -> tuple[str, dict[str, Check]]:
    """Also gives the subject its last-applied configuration, if it has one of its own."""
    live = subject.live
    try:
        last_applied = annotation.read(live)
    except Failure:
        advice = "stop whatever writes the annotation, other than apply"
        return "applied", _faulty(subject, "corrupt", "is not a JSON object", advice)
    if last_applied is None:
        return _without_annotation(subject)
    if annotation.describes(last_applied, subject.ref):
        subject.last_applied = revealed(last_applied, live)
        return "applied", OF_OWN_ANNOTATION
    if is_controllers_copy(live):
        return origin_of(live), OF_API_VERSIONS
    advice = "copy objects with `export`, which leaves the annotation behind"
    return "applied", _faulty(subject, "mismatch", annotation.subject_of(last_applied), advice)


def _without_annotation(subject: Subject) -> tuple[str, dict[str, Check]]:
    live = subject.live
    if subject.manifest and not is_raw_dump(live):
        return "manifest", OF_API_VERSIONS
    if is_parent(live):
        return "system", {}
    origin = origin_of(live)
    if origin == "hand":
        subject.unchecked.append(("drift", ()))
        return origin, {"missing": _missing, **OF_ANY_OBJECT}
    # What only the system wrote has no server-side manager, and so nothing to drift from.
    found = None
    origin = "server-side" if origin == "system" and lost_manager(live) else origin
    if origin != "system" and "drift" in subject.settings.checks:
        found = last_applied_of(live, lambda: subject.facts.in_version(live, live["apiVersion"])[1])
    if found:
        subject.last_applied = found.config
    return origin, {"drift": drift, **OF_ANY_OBJECT}


def _faulty(subject: Subject, name: str, problem: str, advice: str) -> dict[str, Check]:
    """The checks of an object whose annotation is already known to be at fault."""
    subject.unchecked += [(check, ()) for check in OF_OWN_ANNOTATION]
    fault = Fault(f"the annotation {problem}", subject.with_file("set"), advice)
    return {name: lambda _: iter([fault]), **OF_ANY_OBJECT}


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
