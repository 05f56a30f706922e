"""What became of one object: the vocabulary that all commands and the report share."""

from dataclasses import dataclass
from enum import StrEnum

from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.diff.three_way import Row
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object


class Result(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    REPLACED = "replaced"
    PRUNED = "pruned"
    DIFFERS = "differs"
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    ref: Ref
    result: Result
    error: Failure | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    method: str | None = None
    annotation_only: bool | None = None
    changes: tuple[Change, ...] = ()
    rows: tuple[Row, ...] = ()
    is_new: bool = False
    before: Object | None = None
    """The old side of a diff."""
    after: Object | None = None
    """The new side of a diff, the object as written, or the configuration viewed."""
    text: str | None = None
    """`after` as YAML with its comments. Never a Secret."""
    secret_values: frozenset[str] = frozenset()
    """To be kept out of this outcome's messages."""

    @property
    def changed(self) -> bool:
        return self.result not in (Result.UNCHANGED, Result.FAILED)


def failed(ref: Ref, error: Failure) -> Outcome:
    return Outcome(ref, Result.FAILED, error)
