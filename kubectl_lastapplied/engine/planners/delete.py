"""The plan of `delete`: a prune of all members between the delete hooks, and then the parent."""

import contextlib
from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation, hooks
from kubectl_lastapplied.core.config.applyset_parent import Contents, set_of
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Kept, Outcome, Result
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import Phase, slots_of, stages
from kubectl_lastapplied.core.plan.references import needs_of
from kubectl_lastapplied.core.plan.step import Operation
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import RunPlan, Stage, Task, planned
from kubectl_lastapplied.engine.planners.prune import leftovers_of_set, prune_stages
from kubectl_lastapplied.engine.planners.rollback import OldObjectPlanner
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.select import targets_of, with_live


class DeletePlanner:
    def __init__(
        self, session: Session, parent: Ref, options: RunOptions, *, runs_hooks: bool
    ) -> None:
        self._session, self._options, self._runs_hooks = session, options, runs_hooks
        self._set = ApplySet(session, parent)
        self.applyset: ApplySet | None = self._set

    def plan(self) -> RunPlan:
        session, applyset, options = self._session, self._set, self._options
        applyset.require()
        tasks = self._hooks() if self._runs_hooks else []
        before, after = (_stages(tasks, phase) for phase in (Phase.PRE, Phase.POST))
        refs = [task.target.ref for task in tasks]
        newest = None
        with contextlib.suppress(Failure):
            newest = applyset.index.current
        manager = (newest and newest.field_manager) or options.write.on_server.manager
        spared = {t.target.ref.key for t in tasks if t.hook and t.hook.is_deleted_on_success}
        found = leftovers_of_set(applyset, applyset.contents, spared, manager, ())
        # Members with a record show who applied the set, and so speak for those without one.
        found.present.extend(each for each in found.absent if annotation.read_own(each.existing))
        staying: dict[Key, Object] = {applyset.parent.key: {"kind": applyset.parent.kind}}
        deletion = Deletion(Purpose.UNINSTALL, options.allowed, options.write.cascade)
        # A post-delete hook starts once the members are gone.
        waiting = replace(options, waits=options.waits or bool(after))
        waiting = replace(waiting, write=replace(options.write, field_manager=manager))
        # The members that the post-delete hooks are, or that their pods name, go after them.
        late = [task for stage in after for task in stage.tasks]
        needed = {task.target.ref.key for task in late}
        needed |= {need for task in late if task.step for need in needs_of(task.step.wanted)}

        def prune(*, is_late: bool) -> list[Stage]:
            members = [each for each in found.absent if (each.ref.key in needed) == is_late]
            pruned = prune_stages(
                session, found._replace(absent=members), staying, waiting, deletion
            )
            for task in (task for stage in pruned for task in stage.tasks):
                if task.live and task.step and task.step.operation is Operation.KEEP:
                    staying[task.target.ref.key] = task.live
            return pruned

        return RunPlan(
            before,
            [*prune(is_late=False), *after, *prune(is_late=True)],
            objects=staying,
            contents=Contents.of(refs, applyset.parent),
            state=applyset.state,
            final_state=applyset.state,
            needs_lock=True,
            finish=self._finish,
        )

    def _hooks(self) -> list[Task]:
        """Plans the delete hooks of the current revision. None of them outlasts the set."""
        session, applyset = self._session, self._set
        try:
            revision = applyset.index.current
            manifests = (
                applyset.manifests(revision, applyset.snapshot(revision)) if revision else []
            )
        except Failure as error:
            message = f"{error.message}; --no-hooks deletes the set without its delete hooks"
            raise Failure(error.code, message) from None
        due = [m for m in manifests if (hook := hooks.hook_of(m.value)) and hook.runs_on("delete")]
        planner, tasks = OldObjectPlanner(self._options.write), []
        planner.secrets_choice = "keep"
        for target in with_live(session, targets_of(session, due)):
            if isinstance(target, Outcome):
                raise target.error or AssertionError
            hook = hooks.hook_of(target.config)
            how = planner.run_hook if hooks.runs_once(target.config) else planner.apply
            member = replace(target, applyset=applyset.id)
            # A Secret or account that is a member already goes with the other members.
            is_pruned = set_of(target.live) == applyset.id and not hooks.runs_once(target.config)
            hook = hook and replace(hook, is_deleted_on_success=not is_pruned)
            tasks.append(planned(session, member, how, hook))
        return tasks

    def _finish(self, execution: Execution) -> None:
        """Deletes the history and the parent. After a failure they stay, for the retry."""

        def work(context: ObjectContext) -> Outcome:
            if self._set.delete(self._options.write):
                return context.outcome(Result.PRUNED)
            context.note("kept, since it is marked against deletion or you may not delete it")
            return context.outcome(Result.UNCHANGED, Kept())

        if not execution.failed:
            execution.report(attempt(self._session, self._set.context.target, work))


def _stages(tasks: list[Task], phase: Phase) -> list[Stage]:
    placed = [
        (slot, task)
        for task in tasks
        for slot in (slots_of(task.target.ref, task.hook, "delete") if task.hook else ())
        if slot.phase is phase
    ]
    found = stages([(slot, task.target.ref, {}) for slot, task in placed])
    groups = [(slot, [placed[index][1] for index in indices]) for slot, indices in found]
    return [
        Stage(slot.name, group, awaits=[t.target.ref for t in group], ends_hooks=n == len(groups))
        for n, (slot, group) in enumerate(groups, 1)
    ]
