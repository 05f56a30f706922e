"""A step: what is to be done to one object, as a value. Every writing command plans these."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.config.applyset_parent import set_of, without_membership
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import annotation_keeper

if TYPE_CHECKING:
    from kubectl_lastapplied.core.plan.guards import Deletion
    from kubectl_lastapplied.core.plan.object_plan import ObjectPlan


class Operation(Enum):
    NONE = auto()
    KEEP = auto()
    """The object is left as it is on purpose, and a note says why. It may leave its ApplySet."""
    CREATE = auto()
    UPDATE = auto()
    SERVER_SIDE = auto()
    REPLACE = auto()
    RERUN = auto()
    """A hook is deleted and created again. Unlike a replace, that needs no backup."""
    DELETE = auto()


@dataclass(frozen=True)
class Step:
    operation: Operation
    live: Live | None
    """The object that it was planned for."""
    wanted: Object = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    merge: "ObjectPlan | None" = None
    """For an apply, the merge behind `wanted`."""
    deletion: "Deletion | None" = None
    """For a step that deletes, what the guards have to go by."""
    refused_fields: Callable[[list[Object]], list[Path]] | None = None
    """From the causes of the server's refusal, the fields to plan again without."""
    owners: Callable[[Live, Live], Object] | None = None
    """From the object after and before the write, the object with the owners that it should have.

    The server makes us the owner of what we write, so this takes a second write.
    """
    check: Callable[[Live, Live], None] | None = None
    """Raises if the object after the write, given with the one before, is not what was meant."""
    is_partly_kept: bool = False
    cause: str = ""
    """For a replace, why an update will not do."""

    @property
    def result(self) -> Result:
        """What will come of it, as far as that can be told without the server."""
        if self.merge and self.operation in (Operation.UPDATE, Operation.SERVER_SIDE):
            return self.merge.result
        return _RESULTS.get(self.operation, Result.UNCHANGED)

    @property
    def sends_nothing(self) -> bool:
        return self.operation in (Operation.NONE, Operation.KEEP) and not self.leaves_set

    @property
    def leaves_set(self) -> bool:
        return self.operation is Operation.KEEP and bool(self.wanted)


_RESULTS = {
    Operation.CREATE: Result.CREATED,
    Operation.UPDATE: Result.CONFIGURED,
    Operation.REPLACE: Result.REPLACED,
    Operation.RERUN: Result.REPLACED,
    Operation.DELETE: Result.PRUNED,
}


def kept(live: Live | None, note: str) -> Step:
    return Step(Operation.KEEP, live, notes=(note,))


def leaving_set(live: Live, note: str) -> Step:
    """Returns the step that keeps an object, and takes it out of its ApplySet."""
    wanted, keeper = without_membership(live, {"metadata": {}}), annotation_keeper(live)
    if (recorded := annotation.read_own(live)) and set_of(recorded):
        text = annotation.encode(without_membership(recorded, {"metadata": {}}))
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, text)
    owners = (lambda now, _: transfer.return_annotation(now, keeper)) if keeper else None
    return Step(Operation.KEEP, live, wanted, (f"{note}; it leaves the set",), owners=owners)


@dataclass(frozen=True)
class Written:
    """What came of a step. A deleted or kept object is its own `after`, or {} if it was gone."""

    result: Result
    before: Live | None
    after: Live
    method: Method | None = None
    predicted: tuple[Change, ...] | None = None
    """In a client dry run, where `after` lacks what the server would fill in."""
