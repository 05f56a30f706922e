"""What an audit comes back with."""

from collections import Counter
from dataclasses import dataclass, field
from enum import IntEnum

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref


class Severity(IntEnum):
    INFO = 0
    WARNING = 1
    ERROR = 2


CHECKS = {
    "corrupt": Severity.ERROR,
    "mismatch": Severity.ERROR,
    "unserved-api": Severity.ERROR,
    "drift": Severity.WARNING,
    "nested": Severity.WARNING,
    "server-fields": Severity.WARNING,
    "near-limit": Severity.WARNING,
    "secret-data": Severity.WARNING,
    "ambiguous-key": Severity.WARNING,
    "scaled-field": Severity.WARNING,
    "missing": Severity.INFO,
}
FIXABLE = ("nested", "server-fields")


@dataclass(frozen=True, slots=True)
class Finding:
    ref: Ref
    context: str
    check: str
    message: str
    remedy: str
    path: str = ""
    manager: str | None = None
    time: str | None = None
    fixed: bool = False

    @property
    def severity(self) -> Severity:
        return CHECKS[self.check]


@dataclass(frozen=True)
class Unreadable:
    context: str
    what: str
    """A type, an API version or an object. Empty for a whole cluster."""
    error: Failure


@dataclass
class Audit:
    findings: list[Finding] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    origins: Counter[str] = field(default_factory=Counter)
    """How many objects were seen, by who looks after them."""
    clusters: int = 1

    def add(self, other: "Audit") -> None:
        self.findings += other.findings
        self.unreadable += other.unreadable
        self.origins += other.origins
