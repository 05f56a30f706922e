"""The plan of `rollback`: an apply of an old revision, as a way back."""

from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.plan.history import default_target
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.rollback import Origins, as_left_by
from kubectl_lastapplied.plan.apply import ApplyPlanner
from kubectl_lastapplied.plan.model import Plan, Task
from kubectl_lastapplied.plan.objects import Apply, Restore, autoscalers_among
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.members import Members
from kubectl_lastapplied.targets.select import Selected, Target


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
        if number is None:
            self._target = default_target(
                index,
                lambda each: applyset.without_forgotten(applyset.snapshot(each).manifests),
                has_forgotten=bool(applyset.state.forgotten),
            )
        else:
            self._target = index.numbered(number)
        self._newest = index.last if number is None else None
        self._snapshot = applyset.snapshot(self._target)
        self.restores = self._target.number
        manifests = applyset.manifests(self._target)
        self._forgotten = applyset.state.forgotten
        super().__init__(session, manifests, manifests, how, options, applyset)

    def plan(self, origins: Origins | None = None) -> Plan:
        applyset, number = self._set, self._target.number
        applyset.require()
        if applyset.state.forgotten != self._forgotten:
            raise Failure(Code.REVISION, "a member has been forgotten meanwhile; try again")
        if self._newest is not None:
            is_overtaken = applyset.index.last != self._newest
            doubt = "another run has come in between" if is_overtaken else None
            if doubt := doubt or Members(self._session, applyset).applied_since:
                raise Failure(Code.REVISION, f"{doubt}; choose a revision with --to-revision")
        later = [each for each in reversed(applyset.index.revisions) if each.number > number]
        snapshots = list(map(applyset.readable, later))
        plan = super().plan(Origins(self._snapshot, snapshots, applyset.parent.namespace))
        return replace(plan, notes=[f"rolling back to revision {number}", *plan.notes])

    def _goal(self, targets: list[Selected], origins: Origins | None) -> Apply:
        autoscalers, copies = autoscalers_among(targets), origins.copies if origins else {}
        return Restore(self._options.write, autoscalers, None, self._secrets_choice, copies)

    def _recorded(self, tasks: list[Task]) -> list[Object]:
        steps = {id(t.target.manifest): t.step for t in tasks if isinstance(t.target, Target)}
        left = (
            as_left_by(step, each.value) if (step := steps.get(id(each))) else each.value
            for each in self._manifests
        )
        return list(filter(None, left))
