"""The order of an apply: pre hooks, the waves, post hooks, and the waits between them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.release_state import DELETING, ReleaseState
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.model.ref import STATEFUL_SET
from kubectl_lastapplied.core.plan.hooks import Candidate, due_hooks, event_of, hash_of, name_of
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import Phase, Slot, stages
from kubectl_lastapplied.plan.facts import FactFinder
from kubectl_lastapplied.plan.goal import Goal, Remove
from kubectl_lastapplied.plan.install import InstallRecords
from kubectl_lastapplied.plan.model import CleanUp, FreePods, Op, Role, Stage, Task, Wait, planned
from kubectl_lastapplied.plan.objects import RunHook
from kubectl_lastapplied.targets.select import Target, in_other_version

_Group: TypeAlias = tuple[Slot, list[Task]]


class Release:
    def __init__(
        self,
        finder: FactFinder,
        tasks: list[Task],
        state: ReleaseState | None,
        options: RunOptions,
        *,
        event: str | None,
        prunes: bool,
        is_staged: bool,
        records: InstallRecords | None,
        is_installed: bool | None,
    ) -> None:
        """`state` is what the ApplySet remembers, and None without a set.

        `is_staged` says that the input has hooks or waves.
        """
        # An object that could not be read has no known place, so it fails before all the others.
        self._unread = [t for t in tasks if is_staged and not isinstance(t.target, Target)]
        tasks = [task for task in tasks if task not in self._unread]
        self._finder, self._tasks, self._options = finder, tasks, options
        self._prunes, self._has_set = prunes, state is not None
        self._hooks = {t: hook for t in tasks if (hook := hooks.hook_of(t.config))}
        candidates = [self._candidate(task) for task in tasks]
        if state and state.unfinished in DELETING:
            state = ReleaseState()
        if records and records.continued:
            state = replace(state or ReleaseState(), unfinished="install")
        self.event = event = event or event_of(candidates, state, is_installed=is_installed)
        owed = records.owed if records else ()
        self._due = (
            due_hooks(candidates, event, state, prunes=prunes, owed=owed) if self._hooks else {}
        )
        before = state or ReleaseState()
        is_remembered = bool(self._due) or (event == "install" and any(t.is_change for t in tasks))
        unfinished = event if is_remembered and not self._unread else before.unfinished
        self.state = replace(before, unfinished=unfinished, run=None)
        self.final_state = ReleaseState(
            hooks={name_of(task.ref): hash_of(task.config) for task in self._hooks}
        )

    def _candidate(self, task: Task) -> Candidate:
        hook, merge = self._hooks.get(task), task.step.merge if task.step else None
        is_changed = bool(self._hooks and (merge is None or task.live is None or merge.effects))
        session = self._finder.session
        live = task.live or (in_other_version(session, task.target) if self._hooks else None)
        return Candidate(task.ref, task.config, live, hook, is_changed)

    def operations(self, records: list[Op]) -> list[Op]:
        """`records` are written before any object that would make the next run an upgrade."""
        placed = [each for task in self._tasks for each in self._placed(task)]
        groups = grouped(placed)
        objects = [task.ref for task in self._tasks if task not in self._hooks]
        is_staged = len(groups) > 1 or bool(self._due)
        found: list[Op] = [Stage.of(self._unread)] if self._unread else []
        # Once a hook's script is written, a retry no longer sees that as a change.
        if any(
            t.hook and t.live and t.is_change and not hooks.runs_once(t.config) for _, t in placed
        ):
            found += self._deleting_last_runs(Phase.PRE)
        for index, (slot, tasks) in enumerate(groups):
            earlier, later = groups[:index], groups[index + 1 :]
            if slot.phase > Phase.PRE and not any(s.phase > Phase.PRE for s, _ in earlier):
                found += self._deleting_last_runs(Phase.SYNC)
            if any(hooks.is_ordinary(task.ref, task.config) for task in tasks):
                found, records = [*found, *records], []
            if slot.phase is Phase.READY and not any(s.phase is Phase.READY for s, _ in earlier):
                found.append(Wait(objects, is_verdict=True))
            found += self._stage(slot, tasks, later, is_staged)
            if not later or later[0][0].phase is not slot.phase:
                ended = (t for s, ts in groups for t in ts if s.phase is slot.phase)
                found += clean_up(t for t in ended if t.hook and t.hook.is_helms)
        has_waves = len({slot for slot, _ in groups if slot.phase is Phase.SYNC}) > 1
        waits = self._options.waits or (has_waves and self._prunes)
        if waits and not any(slot.phase is Phase.READY for slot, _ in groups):
            found.append(Wait(objects, is_verdict=True))
        ran = (task for _, tasks in groups for task in tasks)
        return found + clean_up(task for task in ran if task.hook and not task.hook.is_helms)

    def _placed(self, task: Task) -> list[tuple[Slot, Task]]:
        """Gives the task its place, or a hook each of its places."""
        hook, config = self._hooks.get(task), task.config
        if hook is None:
            return [(Slot(Phase.SYNC, hooks.wave_of(config)), task)]
        if not (slots := self._due.get(task.ref.key)):
            waves = [hooks.wave_of(t.config) for t in self._tasks if t not in self._hooks]
            if task.live is None:
                self._finder.staying.pop(task.ref.key, None)
            unchanged = planned(self._finder, task.target, Goal())
            return [(Slot(Phase.SYNC, min(waves, default=0)), unchanged)]
        goal = RunHook(self._options.write) if hooks.runs_once(config) else task.goal
        return [(slot, planned(self._finder, task.target, goal, hook)) for slot in slots]

    def _stage(
        self, slot: Slot, tasks: list[Task], later: list[_Group], is_staged: bool
    ) -> list[Op]:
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
        # A post hook may give the webhook its certificate, but no wave starts before its time.
        defers = slot.phase is Phase.POST or (precedes_post_hooks and not is_awaited)
        ops: list[Op] = [Stage.of(tasks, slot.name if is_staged else "", defers=defers)]
        ops += freeing_pods(tasks) if self.event == "rollback" else []
        awaited = [t.ref for t in tasks if t.hook or (is_awaited and not hooks.is_hook(t.config))]
        return [*ops, Wait(awaited)] if awaited else ops

    def _deleting_last_runs(self, since: Phase) -> list[Op]:
        """Deletes the last runs of the hooks that are due from that phase on.

        Without a set, only their absence tells a retry that they are owed.
        """
        goal = Remove(None, Purpose(replaces=True, cascade=self._options.write.cascade))
        hint = "its last run has to go before anything else is changed"
        owed = [
            Task(task.target, goal, role=Role.BOOKKEEPING, is_journaled=False, hint=hint)
            for task in ([] if self._has_set else self._hooks)
            if isinstance(task.target, Target)
            and hooks.runs_once(task.config)
            and any(slot.phase >= since for slot in self._due.get(task.ref.key, ()))
        ]
        return [Stage.of(owed)] if owed else []


def grouped(placed: Sequence[tuple[Slot, Task]]) -> list[_Group]:
    slots = stages([(slot, task.ref, task.config) for slot, task in placed])
    return [(slot, [placed[index][1] for index in indices]) for slot, indices in slots]


def clean_up(ended: Iterable[Task]) -> list[Op]:
    tasks = list(ended)
    return [CleanUp(tasks)] if any(task.hook and task.hook.is_tidied for task in tasks) else []


def freeing_pods(tasks: Iterable[Task]) -> list[Op]:
    refs = [task.ref for task in tasks if task.live and task.ref.group_kind == STATEFUL_SET]
    return [FreePods(refs)] if refs else []
