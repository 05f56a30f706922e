"""The plan of a whole run: stages of steps, each of which keeps its planner."""

import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.config.hooks import Hook
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Config, Live, Object
from kubectl_lastapplied.core.outcome import Result, StageSummary
from kubectl_lastapplied.core.plan.digest import digest_of
from kubectl_lastapplied.core.plan.history import Draft
from kubectl_lastapplied.core.plan.order import batches
from kubectl_lastapplied.core.plan.step import Step
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Selected, Target

if TYPE_CHECKING:
    from kubectl_lastapplied.engine.execution import Execution

Planner: TypeAlias = Callable[[ObjectContext, Live | None, Sequence[Path]], Step]
"""From an object as it is now, and the fields that the server has refused, to its step."""


class Role(Enum):
    ITEM = auto()
    """The object is an item of the plan and of the report."""
    BOOKKEEPING = auto()
    """It is reported only if it fails."""
    OPTIONAL = auto()
    """It waits for no webhook, its failure is only a note, and a dry run leaves it out."""


@dataclass(eq=False)
class Task:
    """One object's part in a run. A conflict, or a new CRD, has it planned again."""

    target: Selected
    planner: Planner
    step: Step | None = None
    """None if it is planned late, or could not be planned."""
    hook: Hook | None = None
    role: Role = Role.ITEM
    is_journaled: bool = True
    hint: str = ""
    """What to say in front of the error, if it is no item."""

    @property
    def is_item(self) -> bool:
        return self.role is Role.ITEM

    @property
    def config(self) -> Config:
        """What applying it records. It is empty for an object that could not be read."""
        return self.target.config if isinstance(self.target, Target) else Config({})

    @property
    def live(self) -> Live | None:
        return self.target.live if isinstance(self.target, Target) else None

    @property
    def is_change(self) -> bool:
        return self.step is None or self.step.result is not Result.UNCHANGED


@dataclass(frozen=True)
class Stage:
    """Tasks that are carried out together, and what has to hold before the next stage."""

    name: str = ""
    tasks: Sequence[Task] = ()
    order: Callable[[Mapping[int, Ref]], list[list[int]]] = batches
    awaits: Sequence[Ref] = ()
    """The objects that have to be ready."""
    is_verdict: bool = False
    """The wait is for the whole release, so even a ConfigMap has to be there still."""
    awaits_all: bool = False
    """One object's failure does not end the wait for the others."""
    awaits_deletion: bool = False
    ends_hooks: bool = False
    """Helm's delete policies take effect after it."""
    defers: bool = False
    """An object that a webhook of this run refuses may wait for a later stage."""


LateStages: TypeAlias = Callable[["Execution"], list[Stage]]
"""Stages that can only be planned once those before them have been carried out."""


@dataclass(frozen=True)
class RunPlan:
    stages: Sequence[Stage | LateStages]
    prunes: Sequence[Stage | LateStages] = ()
    """They follow once the release is known to be good, and are never rolled back."""
    checks: Sequence[Stage | LateStages] = ()
    """They follow the last write to an object of the release."""
    home: Stage = field(default_factory=Stage)
    """The Namespace of the ApplySet's parent or the install's record, which has to come first."""
    objects: Mapping[Key, Object] = field(default_factory=dict)
    """The objects that stay, for the guards to go by."""
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    contents: Contents = field(default_factory=Contents)
    """What the parent has to list before the first write, so that a cut run orphans nothing."""
    state: ReleaseState = field(default_factory=ReleaseState)
    """What the parent remembers while the run lasts, and if it fails."""
    final_state: ReleaseState = field(default_factory=ReleaseState)
    needs_lock: bool = False
    """It has work to do that its tasks do not show."""
    finish: Callable[["Execution"], None] = lambda _: None
    """Brings the parent in line, after the last delete."""
    draft: Draft | None = None
    undoes: str | None = None
    """The id of the run that this one undoes."""
    is_undo: bool = False
    """It goes on after a failure, since every object that goes back is a gain."""

    def known(self, stages: Iterable[Stage | LateStages] | None = None) -> list[Stage]:
        """Those of the stages that are planned already. By default it looks at all."""
        stages = [self.home, *self.stages, *self.prunes] if stages is None else stages
        return [each for each in stages if isinstance(each, Stage)]

    @property
    def tasks(self) -> list[Task]:
        return [task for stage in self.known() for task in stage.tasks if task.is_item]

    @property
    def doomed(self) -> list[Live]:
        """The objects that are due to be pruned."""
        tasks = (task for stage in self.known(self.prunes) for task in stage.tasks)
        return [task.live for task in tasks if task.live and task.is_change]

    @property
    def digest(self) -> str:
        return digest_of(
            (stage.name, task.target.ref, task.step)
            for stage in self.known()
            for task in stage.tasks
            if task.is_item
        )

    @property
    def summary(self) -> list[StageSummary]:
        """The order of the writes, if hooks or waves give the run one."""
        stages = self.known() if any(each.name for each in self.known(self.stages)) else []
        changes = [
            (stage.name, task.target.ref)
            for stage in stages
            for task in stage.tasks
            if task.is_item and (task.is_change or task.hook)
        ]
        return [
            StageSummary(name, tuple(ref for _, ref in group))
            for name, group in groupby(changes, lambda each: each[0])
        ]


def planned(session: Session, target: Selected, planner: Planner, hook: Hook | None = None) -> Task:
    """Makes the object's task. If planning fails, it is tried again in the task's turn."""
    step = None
    if isinstance(target, Target):
        with contextlib.suppress(Exception):
            step = planner(ObjectContext(session, target), target.live, ())
    return Task(target, planner, step, hook)
