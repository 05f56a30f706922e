"""The stages of an apply: pre hooks, the waves, post hooks, and the waits between them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.hooks import Candidate, due_hooks, event_of, hash_of, name_of
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import Phase, Slot, stages
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.execution import cleanup_of
from kubectl_lastapplied.engine.plan import LateStages, Role, Stage, Task, planned
from kubectl_lastapplied.engine.planners.objects import ObjectPlanner
from kubectl_lastapplied.targets.select import Target, in_other_version

if TYPE_CHECKING:
    from kubectl_lastapplied.engine.planners.install import InstallRecords


class Release:
    def __init__(
        self,
        session: Session,
        tasks: list[Task],
        planner: ObjectPlanner,
        state: ReleaseState | None,
        options: RunOptions,
        *,
        event: str | None,
        prunes: bool,
        is_staged: bool,
        records: "InstallRecords | None",
    ) -> None:
        """`state` is what the ApplySet remembers, and None without a set.

        `is_staged` says that the input has hooks or waves.
        """
        # An object that could not be read has no known place, so it fails before all the others.
        self._unread = [t for t in tasks if is_staged and not isinstance(t.target, Target)]
        tasks = [task for task in tasks if task not in self._unread]
        self._session, self._tasks, self._planner, self._options = session, tasks, planner, options
        self._prunes, self._has_set = prunes, state is not None
        self._hooks = {t: hook for t in tasks if (hook := hooks.hook_of(t.config))}
        candidates = [self._candidate(task) for task in tasks]
        if records and records.continued:
            state = replace(state or ReleaseState(), unfinished="install")
        self.event = event = event or event_of(candidates, state)
        owed = records.owed if records else ()
        self._due = (
            due_hooks(candidates, event, state, prunes=prunes, owed=owed) if self._hooks else {}
        )
        before = state or ReleaseState()
        is_remembered = bool(self._due) or (event == "install" and any(t.is_change for t in tasks))
        unfinished = event if is_remembered and not self._unread else before.unfinished
        self.state = ReleaseState(unfinished, None, before.hooks)
        self.final_state = ReleaseState(
            hooks={name_of(task.target.ref): hash_of(task.config) for task in self._hooks}
        )

    def _candidate(self, task: Task) -> Candidate:
        hook, merge = self._hooks.get(task), task.step.merge if task.step else None
        is_changed = bool(self._hooks and (merge is None or task.live is None or merge.effects))
        live = task.live or (in_other_version(self._session, task.target) if self._hooks else None)
        return Candidate(task.target.ref, task.config, live, hook, is_changed)

    def stages(self, records: list[Stage]) -> list[Stage | LateStages]:
        """`records` are written before any object that would make the next run an upgrade."""
        placed = [each for task in self._tasks for each in self._placed(task)]
        slots = stages([(slot, task.target.ref, task.config) for slot, task in placed])
        groups = [(slot, [placed[index][1] for index in indices]) for slot, indices in slots]
        objects = [task.target.ref for task in self._tasks if task not in self._hooks]
        is_staged = len(groups) > 1 or bool(self._due)
        found: list[Stage | LateStages] = [Stage(tasks=self._unread)] if self._unread else []
        # Once a hook's script is written, a retry no longer sees that as a change.
        if any(
            t.hook and t.live and t.is_change and not hooks.runs_once(t.config) for _, t in placed
        ):
            found += self._forgetting(Phase.PRE)
        for index, (slot, tasks) in enumerate(groups):
            if slot.phase > Phase.PRE and not any(s.phase > Phase.PRE for s, _ in groups[:index]):
                found += self._forgetting(Phase.SYNC)
            if any(hooks.is_ordinary(task.target.ref, task.config) for task in tasks):
                found, records = [*found, *records], []
            if slot.phase is Phase.READY and not any(
                s.phase is Phase.READY for s, _ in groups[:index]
            ):
                found.append(Stage(awaits=objects, is_verdict=True))
            found.append(self._stage(slot, tasks, groups[index + 1 :], is_staged))
        if not any(slot.phase is Phase.READY for slot, _ in groups):
            has_waves = len({slot for slot, _ in groups if slot.phase is Phase.SYNC}) > 1
            waits = self._options.waits or (has_waves and self._prunes)
            found.append(Stage(awaits=objects if waits else (), is_verdict=True))
        return found

    def _placed(self, task: Task) -> list[tuple[Slot, Task]]:
        """Gives the task its place, or a hook each of its places."""
        hook, config = self._hooks.get(task), task.config
        if hook is None:
            return [(Slot(Phase.SYNC, hooks.wave_of(config)), task)]
        if not (slots := self._due.get(task.target.ref.key)):
            waves = [hooks.wave_of(t.config) for t in self._tasks if t not in self._hooks]
            unchanged = planned(
                self._session, task.target, lambda _, live, __: Step(Operation.NONE, live)
            )
            return [(Slot(Phase.SYNC, min(waves, default=0)), unchanged)]
        planner = self._planner.run_hook if hooks.runs_once(config) else self._planner.apply
        return [(slot, planned(self._session, task.target, planner, hook)) for slot in slots]

    def _stage(
        self, slot: Slot, tasks: list[Task], later: list[tuple[Slot, list[Task]]], is_staged: bool
    ) -> Stage:
        # Helm's post hooks start once the objects are written, since pods often wait for them.
        is_followed = any(
            task.is_change or task.hook
            for each, others in later
            for task in others
            if each.phase is not Phase.POST or slot.phase is not Phase.SYNC
        )
        has_later_waves = any(each.phase is Phase.SYNC for each, _ in later)
        is_changed = any(task.is_change for task in tasks)
        is_awaited = slot.phase is not Phase.SYNC or (
            has_later_waves and (is_followed or is_changed)
        )
        precedes_post_hooks = any(each.phase is Phase.POST for each, _ in later)
        awaited = [t for t in tasks if t.hook or (is_awaited and not hooks.is_hook(t.config))]
        return Stage(
            slot.name if is_staged else "",
            tasks,
            awaits=[task.target.ref for task in awaited],
            ends_hooks=not later or later[0][0].phase is not slot.phase,
            # A post hook may give the webhook its certificate, but no wave starts before its time.
            defers=slot.phase is Phase.POST or (precedes_post_hooks and not is_awaited),
        )

    def _forgetting(self, since: Phase) -> list[Stage]:
        """Deletes the last runs of the hooks that are due from that phase on.

        Without a set, only their absence tells a retry that they are owed.
        """
        deletion = Deletion(Purpose.REPLACE, cascade=self._options.write.cascade)
        hint = "its last run has to go before anything else is changed"
        owed = [
            replace(cleanup_of(task.target, deletion=deletion), role=Role.BOOKKEEPING, hint=hint)
            for task in ([] if self._has_set else self._hooks)
            if isinstance(task.target, Target)
            and hooks.runs_once(task.config)
            and any(slot.phase >= since for slot in self._due.get(task.target.ref.key, ()))
        ]
        return [Stage(tasks=owed)] if owed else []
