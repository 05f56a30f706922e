"""What an audit comes back with."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from kubectl_lastapplied.core.audit.findings import Finding
from kubectl_lastapplied.core.audit.scan import Scan, digest
from kubectl_lastapplied.core.model.errors import Failure


def id_of(finding: Finding) -> str:
    """Names a finding by its check, object and field.

    Left out is all that changes while the fault stays: wording, time, API version and uid. So is
    the context, which has another name in each kubeconfig, and none in a pod or a dump.
    """
    manager = finding.manager if finding.check in ("deprecated-api", "unserved-api") else None
    return f"{finding.check}-{digest(*finding.ref.key, finding.path, manager or ''):016x}"


class Unreadable(NamedTuple):
    context: str
    what: str
    """A type, an API version, an object, a file or a shard. Empty for a whole cluster."""
    code: str
    message: str

    @classmethod
    def of(cls, context: str, what: str, error: Failure) -> Self:
        return cls(context, what, str(error.code), error.message)

    @property
    def place(self) -> str:
        context = f"context {self.context}" if self.context else ""
        return ", ".join(filter(None, [context, self.what])) or "audit"


@dataclass
class Audit:
    findings: list[Finding] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    origins: Counter[str] = field(default_factory=Counter)
    """How many objects were seen, by who looks after them."""
    scans: list[Scan] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was not checked, or only in part."""
    unmatched: list[str] | None = None
    """The baseline's entries that match nothing. None without a baseline."""

    @property
    def contexts(self) -> list[str]:
        return list(
            dict.fromkeys([s.context for s in self.scans] + [f.context for f in self.findings])
        )

    def add(self, other: "Audit") -> None:
        self.findings += other.findings
        self.unreadable += other.unreadable
        self.origins += other.origins
        self.scans += other.scans
        self.notes += [each for each in other.notes if each not in self.notes]
