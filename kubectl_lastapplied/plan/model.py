"""The plan of a whole run: operations in their order, as frozen values without any callable."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from itertools import groupby
from typing import NamedTuple, TypeAlias

from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.config.hooks import Hook
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.config.revisions import Revision, Snapshot
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.outcome import Result, StageSummary
from kubectl_lastapplied.core.plan.digest import digest_of
from kubectl_lastapplied.core.plan.history import Draft
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.order import batches
from kubectl_lastapplied.core.plan.rollback import Origins
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Goal, Situation, step_for
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Selected, Target


class Role(Enum):
    ITEM = auto()
    """The object is an item of the plan and of the report."""
    BOOKKEEPING = auto()
    """It is reported only if it fails."""
    OPTIONAL = auto()
    """It waits for no webhook, its failure is only a note, and a dry run leaves it out."""


@dataclass(frozen=True, eq=False)
class Task:
    """One object's part in a run. A conflict, or a new CRD, has it planned again."""

    target: Selected
    goal: Goal
    step: Step | None = None
    """None if it is planned only in its turn, or could not be planned."""
    hook: Hook | None = None
    role: Role = Role.ITEM
    is_journaled: bool = True
    hint: str = ""
    """What to say in front of its error."""

    @property
    def ref(self) -> Ref:
        return self.target.ref

    @property
    def is_item(self) -> bool:
        return self.role is Role.ITEM

    @property
    def config(self) -> Config:
        """What applying it records. It is empty without a manifest, or if it could not be read."""
        target = self.target
        return target.config if isinstance(target, Target) and target.manifest else Config({})

    @property
    def live(self) -> Live | None:
        return self.target.live if isinstance(self.target, Target) else None

    @property
    def is_change(self) -> bool:
        return self.step is None or self.step.result is not Result.UNCHANGED

    @property
    def deletes(self) -> bool:
        return self.step is not None and self.step.operation is Operation.DELETE


def planned(finder: FactFinder, target: Selected, goal: Goal, hook: Hook | None = None) -> Task:
    """Makes the object's task. If planning fails, it is tried again in the task's turn."""
    step = None
    if isinstance(target, Target):
        with contextlib.suppress(Exception):
            context = ObjectContext(finder.session, target)
            step = step_for(goal, Situation(context, target.live, finder))
    return Task(target, goal, step, hook)


def tidying(target: Selected, goal: Goal, *, is_journaled: bool = False) -> Task:
    """Makes the task for a delete that the run can do without."""
    return Task(target, goal, role=Role.OPTIONAL, is_journaled=is_journaled, hint="not deleted")


class Stage(NamedTuple):
    """Writes to objects. Its outcomes are reported in the order of its tasks."""

    tasks: Sequence[Task]
    batches: Sequence[Sequence[int]]
    """The positions of the tasks that go out together, in the order of the writes."""
    name: str = ""
    defers: bool = False
    """An object that a webhook of this run refuses may wait for a later stage."""

    @classmethod
    def of(cls, tasks: Sequence[Task], name: str = "", *, defers: bool = False) -> "Stage":
        """Has the objects written in the order of an apply."""
        return cls(tasks, batches(dict(enumerate(task.ref for task in tasks))), name, defers)

    @classmethod
    def in_batches(cls, groups: Iterable[Sequence[Task]], name: str = "") -> "Stage":
        groups, positions = list(filter(None, groups)), itertools.count()
        tasks = [task for group in groups for task in group]
        return cls(tasks, [[next(positions) for _ in group] for group in groups], name)


class Wait(NamedTuple):
    """Waits for objects that the run has dealt with."""

    ready: Sequence[Ref] = ()
    gone: Sequence[Ref] = ()
    """Those of them that were deleted, or were terminating already, have to disappear."""
    unwritten: Sequence[Target] = ()
    """Further objects that have to be ready."""
    is_verdict: bool = False
    """The wait is for the whole release, so even a ConfigMap has to be there still."""
    awaits_all: bool = False
    """One object's failure does not end the wait for the others."""
    hint: str = ""
    """What to say after the error of an object that is not ready."""


class CleanUp(NamedTuple):
    """Deletes those of the hooks whose policy asks for that. It follows a failure too."""

    hooks: Sequence[Task]


class FreePods(NamedTuple):
    """Deletes the pods that these StatefulSets have made from a template which is now undone."""

    stateful_sets: Sequence[Ref]


class AddRevision(NamedTuple):
    draft: Draft | None
    """None if the run cannot be recorded, which the history then has to show."""


class MendRevision(NamedTuple):
    """Stores a revision again that is lost or damaged."""

    revision: Revision
    snapshot: Snapshot


class DisownHistory(NamedTuple):
    """Takes the ownerReferences off the revisions that version 0.2 stored."""


class Remember(NamedTuple):
    """Has the parent remember how far the run has come."""

    state: ReleaseState


class ListKinds(NamedTuple):
    """Adds to what the parent lists. That comes first, so that a cut run orphans nothing."""

    contents: Contents


class UnlistKinds(NamedTuple):
    """Takes off the parent what was `searched`, and has neither `members` left nor the `input`."""

    input: Contents
    members: Sequence[Ref]
    searched: Contents
    is_awaited: bool
    """The run has waited until what it deleted was gone."""


class DeleteSet(NamedTuple):
    """Deletes the history and the parent. After a failure they stay, for the retry."""

    parent: Ref


class RestoreParent(NamedTuple):
    """Gives the parent what it listed `before` a run, and the members that stay.

    A parent that the run created is deleted if no member stays.
    """

    parent: Ref
    before: Live | None
    found: Contents
    """What it listed when the undo began."""


class Prune(NamedTuple):
    """What a prune looks for. It is an operation only if that could not be listed at first."""

    how: ApplyOptions
    options: RunOptions
    applied: Sequence[Ref]
    spared: Collection[Key]
    new_namespaces: Collection[str]
    searched: Contents
    origins: Origins | None = None
    is_stranger: bool = False
    """The input shares nothing with its set, and nobody has read the plan."""


HistoryRecord: TypeAlias = AddRevision | MendRevision | DisownHistory
Record: TypeAlias = HistoryRecord | Remember | ListKinds | UnlistKinds | DeleteSet | RestoreParent
Op: TypeAlias = Stage | Wait | CleanUp | FreePods | Prune | Record


def stages_in(ops: Iterable[Op]) -> list[Stage]:
    return [each for each in ops if isinstance(each, Stage)]


def tasks_in(ops: Iterable[Op]) -> list[Task]:
    return [task for stage in stages_in(ops) for task in stage.tasks if task.is_item]


@dataclass(frozen=True)
class Plan:
    release: Sequence[Op]
    """What --rollback-on-failure undoes if it fails."""
    prune: Sequence[Op] = ()
    """It follows once the release is known to be good, and is never rolled back."""
    on_failure: Sequence[Op] = ()
    """It follows a release that has failed after its first write, before any rollback."""
    closing: Sequence[Op] = ()
    """It follows the last write to an object of the release."""
    home: Sequence[Op] = ()
    """The Namespace of the ApplySet's parent or the install's record, which has to come first."""
    outlook: Outlook = field(default_factory=Outlook)
    coming: Collection[Key] = ()
    """For a dry run, what the real one would find written, though not by this plan."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    state: ReleaseState = field(default_factory=ReleaseState)
    """What the parent remembers while the run lasts, and if it fails."""
    final_state: ReleaseState = field(default_factory=ReleaseState)
    history_limit: int | None = None
    """How many revisions stay after the run. None if it has no say in that."""
    needs_lock: bool = False
    """It has work to do that its tasks do not show."""
    undoes: str | None = None
    """The id of the run that this one undoes."""
    is_undo: bool = False
    """It goes on after a failure, since every object that goes back is a gain."""

    @property
    def operations(self) -> list[Op]:
        return [*self.home, *self.release, *self.prune, *self.closing]

    @cached_property
    def tasks(self) -> list[Task]:
        return tasks_in(self.operations)

    @property
    def contents(self) -> Contents:
        return next((e.contents for e in self.release if isinstance(e, ListKinds)), Contents())

    @property
    def doomed(self) -> list[Live]:
        """The objects that are due to be pruned."""
        return [task.live for task in tasks_in(self.prune) if task.live and task.is_change]

    def digest(self, spared: Collection[Key] = ()) -> str:
        """`spared` are the hooks that the guard keeps from their delete policies."""
        stages = stages_in([*self.operations, *self.on_failure])
        steps = [(e.name, t.ref, t.step) for e in stages for t in e.tasks if t.is_item]
        tidied = (task.ref for task in self.tasks if task.hook and task.hook.is_tidied)
        return digest_of(steps, [ref for ref in tidied if ref.key not in spared])

    @property
    def summary(self) -> list[StageSummary]:
        """The order of the writes, if hooks or waves give the run one."""
        is_staged = any(each.name for each in stages_in(self.release))
        changes = [
            (stage.name, task.ref)
            for stage in (stages_in(self.operations) if is_staged else ())
            for task in stage.tasks
            if task.is_item and (task.is_change or task.hook)
        ]
        return [
            StageSummary(name, tuple(ref for _, ref in group))
            for name, group in groupby(changes, lambda each: each[0])
        ]

    def with_steps(self, steps: Mapping[Task, Step]) -> "Plan":
        def changed(stage: Stage) -> Stage:
            tasks = [replace(t, step=steps[t]) if t in steps else t for t in stage.tasks]
            return stage._replace(tasks=tasks)

        return replace(
            self, release=[changed(e) if isinstance(e, Stage) else e for e in self.release]
        )
