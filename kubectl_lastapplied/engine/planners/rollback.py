"""The plan of `rollback`: an apply of an old revision, held to the guards of an undo."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.config.revisions import Revision, Snapshot
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.plan.history import default_target, was_created_by
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.rollback import (
    as_left_by,
    held_back,
    unless_run_again,
    without_data_loss,
)
from kubectl_lastapplied.core.plan.step import Step, kept, leaving_set
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.plan import RunPlan, Task
from kubectl_lastapplied.engine.planners.apply import ApplyPlanner
from kubectl_lastapplied.engine.planners.objects import ObjectPlanner
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.members import Members
from kubectl_lastapplied.targets.select import Selected, Target


class OldObjectPlanner(ObjectPlanner):
    """Plans for the manifests of an old revision."""

    secrets_choice: str | None = None

    def apply(self, context: ObjectContext, live: Live | None, refused: Sequence[Path]) -> Step:
        intent = self._intent(context)
        if step := held_back(intent.config, live, self.secrets_choice):
            return step
        config, notes = without_data_loss(intent.config, live)
        if live is None and secrets.is_secret(config) and not hooks.is_hook(config):
            notes += ("it comes back with its old values; check that they are still valid",)
        step = self.step(replace(intent, config=config), context, live, refused)
        return unless_run_again(replace(step, notes=(*step.notes, *notes)), config)


class RollbackPlanner(ApplyPlanner):
    event = "rollback"

    def __init__(
        self,
        session: Session,
        applyset: ApplySet,
        number: int | None,
        secrets_choice: str | None,
        how: ApplyOptions,
        options: RunOptions,
    ) -> None:
        """Goes back to the revision with that number, or by default to the last good one."""
        index, self._set, self._secrets_choice = applyset.index, applyset, secrets_choice
        self._target = default_target(index) if number is None else index.numbered(number)
        self._newest = index.last if number is None else None
        self._snapshot = applyset.snapshot(self._target)
        self._later: list[Snapshot | None] = []
        self.restores = self._target.number
        manifests = applyset.manifests(self._target, self._snapshot)
        super().__init__(session, manifests, manifests, how, options, applyset)

    def plan(self) -> RunPlan:
        applyset, number = self._set, self._target.number
        applyset.require()
        if self._newest is not None:
            is_overtaken = applyset.index.last != self._newest
            doubt = "another run has come in between" if is_overtaken else None
            if doubt := doubt or Members(self._session, applyset).applied_since:
                raise Failure(Code.REVISION, f"{doubt}; choose a revision with --to-revision")
        later = [each for each in reversed(applyset.index.revisions) if each.number > number]
        self._later = list(map(self._readable, later))
        plan = super().plan()
        return replace(plan, notes=[f"rolling back to revision {number}", *plan.notes])

    def _readable(self, revision: Revision) -> Snapshot | None:
        with contextlib.suppress(Failure):
            return self._set.snapshot(revision)
        return None

    def _object_planner(self, targets: list[Selected]) -> ObjectPlanner:
        planner = OldObjectPlanner(self._options.write, targets)
        planner.secrets_choice = self._secrets_choice
        return planner

    def _spare(self, live: Live) -> Step | None:
        key = Ref.of(live).key
        was_created = was_created_by(key, self._later)
        if was_created is None and key in self._snapshot.leftovers:
            return kept(live, "kept, as it was in that revision")
        note = "kept, since no later revision is known to have created it"
        return None if was_created else leaving_set(live, note)

    def _recorded(self, tasks: list[Task]) -> list[Object]:
        steps = {id(t.target.manifest): t.step for t in tasks if isinstance(t.target, Target)}
        left = (
            as_left_by(step, each.value) if (step := steps.get(id(each))) else each.value
            for each in self._manifests
        )
        return list(filter(None, left))
