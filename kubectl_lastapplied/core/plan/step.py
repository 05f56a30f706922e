"""A step: what is to be done to one object, as a value. Every writing command plans these."""

from dataclasses import dataclass, field
from enum import Enum, auto

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.config.applyset_parent import set_of, without_membership
from kubectl_lastapplied.core.config.labels import KEPT_BY_DELETE
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.guard.model import Facts, Purpose
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.outcome import Method, Result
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


_FORWARD, _NO_FACTS = Purpose(), Facts()


@dataclass(frozen=True)
class Step:
    operation: Operation
    live: Live | None
    """The object that it was planned for."""
    wanted: Object = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    merge: ObjectPlan | None = None
    """For an apply, the merge behind `wanted`."""
    purpose: Purpose = _FORWARD
    facts: Facts = field(default_factory=lambda: _NO_FACTS)
    held: tuple[Path, ...] = ()
    """For an undo or a revert, the fields that do not go back."""
    is_partly_kept: bool = False
    may_be_forced: bool = False
    """If the server refuses the update, the object is replaced."""
    cause: str = ""
    """For a replace, why an update will not do."""

    @property
    def result(self) -> Result:
        """What will come of it, as far as that can be told without the server."""
        if self.merge and self.operation in (Operation.UPDATE, Operation.SERVER_SIDE):
            return self.merge.result
        return _RESULTS.get(self.operation, Result.UNCHANGED)

    @property
    def destroys(self) -> bool:
        return self.operation in (Operation.DELETE, Operation.REPLACE, Operation.RERUN)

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


def outside_set(live: Live) -> Object:
    """Returns the object without its ApplySet's label, also in what was last applied."""
    wanted = without_membership(live, {"metadata": {}})
    if (recorded := annotation.read_own(live)) and set_of(recorded):
        text = annotation.encode(without_membership(recorded, {"metadata": {}}))
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, text)
    return wanted


def leaving_set(live: Live, note: str, *, is_uninstall: bool = False) -> Step:
    """Returns the step that keeps an object, and takes it out of its ApplySet.

    What `delete` keeps is marked, so that it does not make the next install look like an upgrade.
    """
    wanted = outside_set(live)
    marked = annotation.with_annotation(wanted, KEPT_BY_DELETE, "1")
    wanted = marked if is_uninstall and annotation.fits(marked) else wanted
    return Step(Operation.KEEP, live, wanted, (f"{note}; it leaves the set",))


def not_replaced(step: Step, reason: str) -> Failure:
    cause = f" ({step.cause})" if step.cause else ""
    return Failure(Code.REPLACE_REFUSED, f"not replaced: {reason}{cause}")


@dataclass(frozen=True)
class Written:
    """What came of a step. A deleted or kept object is its own `after`, or {} if it was gone."""

    result: Result
    before: Live | None
    after: Live
    method: Method | None = None
    predicted: tuple[Change, ...] | None = None
    """In a client dry run, where `after` lacks what the server would fill in."""
