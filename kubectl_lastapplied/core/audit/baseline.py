"""A baseline: the findings that people have accepted, and what that makes of an audit."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from kubectl_lastapplied.core.audit.drift import field_flag
from kubectl_lastapplied.core.audit.findings import CHECKS, Finding, Severity, Standing
from kubectl_lastapplied.core.audit.result import Audit, id_of
from kubectl_lastapplied.core.audit.scan import Location
from kubectl_lastapplied.core.model.ref import Ref


@dataclass(frozen=True)
class Entry:
    id: str
    context: str = ""
    """Empty for every cluster."""
    namespace: str = ""
    label: str = ""
    path: str = ""
    severity: Severity = Severity.ERROR
    """The highest that it accepts."""
    reason: str = ""
    expires: date | None = None
    """The last day on which it holds."""
    value_hashes: frozenset[str] = frozenset()
    """Stand for the value that was reviewed, in each cluster. With none, any is accepted."""

    @property
    def check(self) -> str:
        return self.id.rpartition("-")[0]

    @property
    def has_place(self) -> bool:
        """Whether it says enough to tell if a scan covers it. One typed by hand may not."""
        return bool(self.label) and self.check in CHECKS

    def is_for(self, context: str) -> bool:
        """A dump or a pod has no context's name, and so may be any cluster."""
        return not self.context or not context or self.context == context

    def standing_of(self, finding: Finding, today: date) -> Standing:
        seen, reviewed = finding.value_hash, self.value_hashes
        is_other = seen and reviewed and seen not in reviewed
        if finding.severity > self.severity or is_other:
            return Standing.NEW
        return Standing.EXPIRED if self.expires and self.expires < today else Standing.ACCEPTED

    def was_checked(self, audit: Audit) -> bool:
        """Whether the audit would have found it, in each of its clusters that it is for."""
        covered: dict[str, bool] = {}
        for scan in audit.scans:
            if self.context in ("", scan.context):
                is_covered = scan.covers(
                    Location(self.check, self.namespace, self.label, self.path)
                )
                covered[scan.context] = covered.get(scan.context, False) or is_covered
        return bool(covered) and all(covered.values())

    @property
    def described(self) -> str:
        where = ", ".join(filter(None, [self.label, self.namespace, self.context]))
        return (
            self.id + (f" ({where})" if where else "") + (f" at {self.path}" if self.path else "")
        )


class Baseline:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = list(entries)
        self._by_id: dict[str, list[Entry]] = {}
        for entry in self.entries:
            self._by_id.setdefault(entry.id, []).append(entry)

    def entries_for(self, finding: Finding) -> list[Entry]:
        return [e for e in self._by_id.get(id_of(finding), ()) if e.is_for(finding.context)]

    def unmatched(self, audit: Audit) -> list[Entry]:
        """The entries that match nothing, less those known to be outside what was scanned."""
        found = {e for each in audit.findings if not each.fixed for e in self.entries_for(each)}
        rest = [each for each in self.entries if each not in found]
        return [each for each in rest if not each.has_place or each.was_checked(audit)]

    def judge(self, audit: Audit, today: date) -> None:
        """Gives each finding its standing."""
        audit.findings = _sparing_accepted([self._judged(each, today) for each in audit.findings])
        audit.unmatched = [each.described for each in self.unmatched(audit)]
        new = (each for each in audit.findings if each.standing is Standing.NEW)
        others = {e.context for each in new for e in self._by_id.get(id_of(each), ())}
        if others := others - {"", *audit.contexts}:
            names = ", ".join(sorted(others))
            audit.notes.append(
                f"the baseline has some of the new findings under context {names}; "
                "an entry without a context holds for every cluster"
            )

    def _judged(self, finding: Finding, today: date) -> Finding:
        if finding.fixed:
            return finding
        reasons = {e.standing_of(finding, today): e.reason for e in self.entries_for(finding)}
        standing = next(filter(reasons.__contains__, reversed(Standing)), Standing.NEW)
        return replace(finding, standing=standing, reason=reasons.get(standing, ""))


def _sparing_accepted(findings: list[Finding]) -> list[Finding]:
    """Takes the accepted fields out of the remedies of their object's open findings."""
    accepted: dict[tuple[str, Ref], list[str]] = {}
    for each in findings:
        if each.standing is Standing.ACCEPTED and each.check == "drift":
            accepted.setdefault((each.context, each.ref), []).append(each.path)

    def spared(finding: Finding) -> Finding:
        remedy, paths = f"{finding.remedy} ", accepted.get((finding.context, finding.ref), [])
        for path in paths if finding.check == "drift" else ():
            remedy = remedy.replace(f"{field_flag(path)} ", " ")
        for path in paths:
            # A list that is named for its order also names its items.
            if any(f"{field_flag(path[:n])} " in remedy for n, c in enumerate(path) if c == "["):
                remedy += f"--ignore {shlex.quote(path)} "
        return replace(finding, remedy=remedy.rstrip())

    return [spared(each) if each.is_open else each for each in findings]
