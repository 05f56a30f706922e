"""What became of one object: the vocabulary that all commands and the report share."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple, TypeAlias

from kubectl_lastapplied.core.diff.exact import Action, Change, Row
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


class Method(StrEnum):
    CREATE = "create"
    PATCH = "patch"
    PUT = "put"
    SERVER_SIDE = "server-side"
    REPLACE = "replace"


class Detail(StrEnum):
    """How much of a write the output wants to know. Each costs time or a request."""

    RESULT = "result"
    CHANGES = "changes"
    OBJECT = "object"


@dataclass(frozen=True)
class Write:
    """What a writing command did, or would do."""

    method: Method | None = None
    changes: tuple[Change, ...] = ()
    annotation_only: bool | None = None
    obj: Object | None = None
    is_partly_kept: bool = False
    """An undo left a field that can never go back."""
    is_unchecked: bool = False
    """In a dry run: the server cannot judge it before something else in the run is written."""


@dataclass(frozen=True)
class Planned(Write):
    """What an apply would do, in full."""

    rows: tuple[Row, ...] = ()
    summary: tuple[str, ...] = ()
    """For a CRD, a few lines that can stand for the rows under `spec.versions`."""
    restarts_pods: bool = False


@dataclass(frozen=True)
class Kept:
    """An object that a prune or an undo leaves as it is on purpose. A note says why."""


class Printout(NamedTuple):
    """A configuration to print."""

    config: Object
    text: str | None = None
    """It as YAML with its comments. Never a Secret."""


class FileDiff(NamedTuple):
    """A file against the last-applied configuration, which is None for a new object."""

    last_applied: Object | None
    config: Object | None
    """None for an object that the later of two revisions lacks."""
    changes: tuple[Change, ...] = ()
    sides: tuple[str, str] = ("last-applied", "file")


class Drift(NamedTuple):
    changes: tuple[Change, ...] = ()
    is_deleted: bool = False


class ThreeWayDiff(NamedTuple):
    """What an apply would do to each field."""

    rows: tuple[Row, ...] = ()
    annotation_only: bool | None = None
    is_new: bool = False

    @property
    def changes(self) -> tuple[Change, ...]:
        return tuple(row.change for row in self.rows if row.action is not Action.LEAVE)


class SetSummary(NamedTuple):
    """How an ApplySet stands."""

    parent: Ref
    revision: int | None
    status: str | None
    lock: Object
    """The `holder` and `since` of a run that is under way."""
    applied_since: str | None


class Health(NamedTuple):
    """Why an object or a set is not ready, or what there is to know if it is."""

    reason: str = ""
    is_deleted: bool = False
    applyset: SetSummary | None = None


Payload: TypeAlias = Write | Kept | Printout | FileDiff | Drift | ThreeWayDiff | Health


@dataclass(frozen=True)
class Outcome:
    ref: Ref
    result: Result
    payload: Payload | None = None
    error: Failure | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    ready: bool | None = None
    stage: str = ""
    """Its place in a run that has hooks or waves."""
    is_deleted: bool = False
    """It is a hook that its policy has deleted afterwards."""
    app: str = ""

    @property
    def changed(self) -> bool:
        return self.is_deleted or self.result not in (Result.UNCHANGED, Result.FAILED)


class Amendment(NamedTuple):
    """What a wait or a clean-up adds about an object whose outcome has been shown."""

    ref: Ref
    ready: bool | None = None
    """None if that is not known, which is no failure."""
    error: Failure | None = None
    note: str | None = None
    is_deleted: bool = False

    def made_to(self, outcome: Outcome) -> Outcome:
        return replace(
            outcome,
            ready=outcome.ready if self.ready is None else self.ready,
            error=outcome.error or self.error,
            notes=tuple(dict.fromkeys([*outcome.notes, *filter(None, [self.note])])),
            is_deleted=outcome.is_deleted or self.is_deleted,
        )


Outcomes: TypeAlias = Generator[Outcome, None, None]
"""What a command that only reads returns. It works as they are taken."""


def failed(ref: Ref, error: Failure) -> Outcome:
    if error.may_be_written:
        error = Failure(error.code, f"{error.message}; the write may have been carried out")
    return Outcome(ref, Result.FAILED, error=error)


class StageSummary(NamedTuple):
    """One stage of a plan, with the objects that it would write."""

    name: str
    refs: tuple[Ref, ...]
