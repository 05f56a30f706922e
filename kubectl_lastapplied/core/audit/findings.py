"""The checks' names, and what one of them finds."""

from dataclasses import dataclass
from enum import IntEnum, StrEnum

from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object


class Severity(IntEnum):
    INFO = 0
    WARNING = 1
    ERROR = 2

    @property
    def word(self) -> str:
        return self.name.lower()


SEVERITIES = {each.word: each for each in Severity}

CHECKS = {
    "corrupt": (Severity.ERROR,),
    "mismatch": (Severity.ERROR,),
    "unserved-api": (Severity.ERROR, Severity.WARNING),
    "drift": (Severity.WARNING,),
    "nested": (Severity.WARNING,),
    "server-fields": (Severity.WARNING,),
    "near-limit": (Severity.WARNING,),
    "secret-data": (Severity.WARNING, Severity.INFO),
    "ambiguous-key": (Severity.WARNING,),
    "scaled-field": (Severity.WARNING,),
    "missing": (Severity.INFO,),
    "deprecated-api": (Severity.INFO, Severity.WARNING, Severity.ERROR),
}
"""The severities that each check can give, the usual one first."""


class Standing(StrEnum):
    """What a baseline says of a finding."""

    NEW = "new"
    EXPIRED = "expired"
    ACCEPTED = "accepted"


@dataclass(frozen=True, slots=True)
class Finding:
    ref: Ref
    context: str
    check: str
    severity: Severity
    message: str
    remedy: str
    """A shell command that clears the finding."""
    advice: str = ""
    """How to keep it from coming back."""
    path: str = ""
    manager: str | None = None
    time: str | None = None
    diff: str = ""
    """A shell command that shows a drifted field's values."""
    values: Object | None = None
    """With --show-values: `before` and `after`, where the field has them."""
    fixed: bool = False
    standing: Standing | None = None
    reason: str = ""
    """Why the baseline accepts it, or did."""
    value_hash: str = ""
    """Stands for a drifted field's live value. For a Secret it is the writer and the time."""

    @property
    def is_fixable(self) -> bool:
        """Whether --fix clears it. kapp's copy of a Secret is kapp's to remove."""
        is_our_copy = self.check == "secret-data" and self.severity is Severity.WARNING
        return is_our_copy or self.check in ("nested", "server-fields")

    @property
    def is_open(self) -> bool:
        return not self.fixed and self.standing is not Standing.ACCEPTED

    def fails(self, threshold: Severity | None) -> bool:
        return threshold is not None and self.severity >= threshold and self.is_open
