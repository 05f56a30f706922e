"""What a run wants for one object, and the step that follows from that and has passed the guard.

A goal is a frozen value. Its step is a function of it and of the object as it is now, so the engine
can plan again after a conflict, and no step reaches the server unguarded.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.guard.model import Allow, Amend, Keep, Purpose, Refuse, Verdict
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Live, Object, is_intact
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import annotation_keeper
from kubectl_lastapplied.core.plan.step import Operation, Step, kept, leaving_set, not_replaced
from kubectl_lastapplied.plan.facts import FactFinder
from kubectl_lastapplied.targets.context import ObjectContext


class Situation(NamedTuple):
    """What a step is planned from."""

    context: ObjectContext
    live: Live | None
    finder: FactFinder
    refused: tuple[Path, ...] = ()
    """The fields that the server has refused, of those that the goal can do without."""
    held: tuple[Path, ...] = ()
    """The fields that have to keep their live values, as the guard has said."""


class Goal:
    """By itself, it leaves the object alone."""

    def step(self, now: Situation) -> Step:
        return Step(Operation.NONE, now.live)

    def refused_fields(
        self, step: Step, causes: list[Object], context: ObjectContext
    ) -> list[Path]:
        """From the causes of the server's refusal, finds the fields to plan again without."""
        return []

    def owners(self, step: Step, after: Live, before: Live, context: ObjectContext) -> Object:
        """Returns the object after the write, with the field owners that it should have.

        The server makes us the owner of what we write, so any change here takes a second write.
        """
        has_left = step.wanted and set_of(before) and not set_of(step.wanted)
        keeper = annotation_keeper(before) if has_left else None
        return transfer.return_annotation(after, keeper) if keeper else after

    def check(self, step: Step, after: Live, before: Live, context: ObjectContext) -> None:
        """Raises if the server has not stored what was meant."""


@dataclass(frozen=True)
class Remove(Goal):
    """Deletes this instance of an object, or with none whichever is there."""

    instance: Live | None = None
    purpose: Purpose = field(default_factory=Purpose)

    def step(self, now: Situation) -> Step:
        if now.live is None or not is_intact(now.live, self.instance or now.live):
            return Step(Operation.NONE, now.live)
        return Step(Operation.DELETE, now.live, purpose=self.purpose)


def step_for(goal: Goal, now: Situation) -> Step:
    """Plans the goal's step, and has it pass the guard."""
    step, verdict = _judged(goal.step(now), now)
    held, notes = tuple[Path, ...](), list[str]()
    while isinstance(verdict, Amend) and not set(verdict.paths) <= set(held):
        held, notes = (*held, *verdict.paths), [*notes, verdict.note]
        step, verdict = _judged(goal.step(now._replace(held=held)), now)
        step = replace(step, notes=(*step.notes, *notes), is_partly_kept=True)
    # What the guard says about a delete counts only just before the request.
    return step if isinstance(verdict, Allow) else _stopped(step, verdict)


def guarded(step: Step, now: Situation) -> Step:
    """Has a step that was planned earlier pass the guard once more."""
    step, verdict = _judged(step, now)
    if isinstance(verdict, Allow):
        return replace(step, notes=(*step.notes, *verdict.notes))
    return _stopped(step, verdict)


def _judged(step: Step, now: Situation) -> tuple[Step, Verdict]:
    if step.operation in (Operation.NONE, Operation.KEEP) or not (step.live or step.wanted):
        return step, Allow()
    facts = now.finder.about(step, now.context)
    verdict = guard(step.live, step.wanted, step.purpose, facts)
    return (step if facts is step.facts else replace(step, facts=facts)), verdict


def _stopped(step: Step, verdict: Keep | Amend | Refuse) -> Step:
    if isinstance(verdict, Refuse):
        if verdict.code is Code.REPLACE_REFUSED:
            raise not_replaced(step, verdict.reason)
        raise Failure(verdict.code, verdict.reason)
    if step.live and step.purpose.is_uninstall and set_of(step.live):
        return leaving_set(step.live, verdict.note, is_uninstall=True)
    return kept(step.live, verdict.note)
