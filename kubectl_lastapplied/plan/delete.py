"""The plan of `delete`: a prune of all members between the delete hooks, and then the parent."""

import contextlib
from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation, hooks
from kubectl_lastapplied.core.config.applyset_parent import Contents, set_of
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.guard.references import needs_of
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import NAMESPACE, Key, Ref
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import Phase, slots_of
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.model import (
    DeleteSet,
    ListKinds,
    Op,
    Plan,
    Stage,
    Task,
    Wait,
    planned,
    tasks_in,
)
from kubectl_lastapplied.plan.objects import Restore, RunHook
from kubectl_lastapplied.plan.prune import deletions
from kubectl_lastapplied.plan.release import clean_up, grouped
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import targets_of, with_live


class DeletePlanner:
    def __init__(
        self, session: Session, parent: Ref, options: RunOptions, *, runs_hooks: bool
    ) -> None:
        self._session, self._options, self._runs_hooks = session, options, runs_hooks
        self._set = ApplySet(session, parent)
        self.applyset: ApplySet | None = self._set

    def plan(self) -> Plan:
        applyset, options, parent = self._set, self._options, self._set.parent
        applyset.require()
        finder = FactFinder(self._session, Outlook())
        tasks = self._hooks(finder) if self._runs_hooks else []
        before, after = (_running(tasks, phase) for phase in (Phase.PRE, Phase.POST))
        newest = None
        with contextlib.suppress(Failure):
            newest = applyset.index.current
        manager = (newest and newest.field_manager) or options.write.on_server.manager
        spared = {
            parent.key,
            *(t.ref.key for t in tasks if t.hook and t.hook.is_deleted_on_success),
        }
        found = applyset.members(applyset.contents, manager)
        # Members with a record show who applied the set, and so speak for those without one.
        witnesses = [e for e in found if e.ref.key in spared or annotation.read_own(e.existing)]
        purpose = Purpose(is_uninstall=True, allowed=options.allowed, cascade=options.write.cascade)
        # What the post-delete hooks are, what their pods name and where they run goes after them.
        late = {task.ref.key for task in tasks_in(after)}
        late |= {need for t in tasks_in(after) if t.step for need in needs_of(t.step.wanted)}
        late |= {(*NAMESPACE, "", key[2]) for key in late}
        home = (*NAMESPACE, "", parent.namespace)

        def prune(keys: set[Key], *, waits: bool) -> list[Op]:
            write = replace(options.write, field_manager=manager)
            members = [each for each in found if each.ref.key in keys - spared]
            return deletions(
                finder, members, witnesses, replace(options, waits=waits, write=write), purpose
            )

        # A post-delete hook starts once the members are gone.
        waits = options.waits or bool(after)
        ops = prune({each.ref.key for each in found} - late - {home}, waits=waits)
        ops += [*after, *prune(late - {home}, waits=waits)]
        # The parent would go with its Namespace, so it is deleted at once, and the wait comes last.
        last = prune({home}, waits=False)
        ops += [*last, DeleteSet(parent)]
        ops += [Wait(gone=[task.ref for task in tasks_in(last)])] if options.waits else []
        return Plan(
            [ListKinds(Contents.of((task.ref for task in tasks), parent)), *before],
            ops,
            outlook=finder.outlook,
            state=applyset.state,
            final_state=applyset.state,
            needs_lock=True,
        )

    def _hooks(self, finder: FactFinder) -> list[Task]:
        """Plans the delete hooks of the current revision. None of them outlasts the set."""
        session, applyset, write = self._session, self._set, self._options.write
        try:
            revision = applyset.index.current
            manifests = (
                applyset.manifests(revision, applyset.snapshot(revision)) if revision else []
            )
        except Failure as error:
            message = f"{error.message}; --no-hooks deletes the set without its delete hooks"
            raise Failure(error.code, message) from None
        due = [m for m in manifests if (hook := hooks.hook_of(m.value)) and hook.runs_on("delete")]
        tasks = []
        for target in with_live(session, targets_of(session, due)):
            if isinstance(target, Outcome):
                raise target.error or AssertionError
            hook, runs_once = hooks.hook_of(target.config), hooks.runs_once(target.config)
            goal = RunHook(write) if runs_once else Restore(write, secrets_choice="keep")
            # A Secret or account that is a member already goes with the other members.
            is_pruned = set_of(target.live) == applyset.id and not runs_once
            hook = hook and replace(hook, is_deleted_on_success=not is_pruned)
            tasks.append(planned(finder, replace(target, applyset=applyset.id), goal, hook))
        return tasks


def _running(tasks: list[Task], phase: Phase) -> list[Op]:
    placed = [
        (slot, task)
        for task in tasks
        for slot in (slots_of(task.ref, task.hook, "delete") if task.hook else ())
        if slot.phase is phase
    ]
    ops: list[Op] = []
    for slot, group in grouped(placed):
        ops += [Stage.of(group, slot.name), Wait([task.ref for task in group])]
    return ops + clean_up(tasks_in(ops))
