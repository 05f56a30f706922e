"""The order of an apply: pre hooks, the waves, post hooks, and the waits between them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeAlias

from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.config.release_state import DELETING, ReleaseState
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.model.ref import STATEFUL_SET, Key, Ref
from kubectl_lastapplied.core.model.values import as_map
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.plan.hooks import Candidate, due_hooks, event_of, hash_of
from kubectl_lastapplied.core.plan.options import RunOptions, WriteOptions
from kubectl_lastapplied.core.plan.order import Phase, Slot, slots_of, stages
from kubectl_lastapplied.plan.facts import FactFinder
from kubectl_lastapplied.plan.goal import Goal, Remove
from kubectl_lastapplied.plan.install import InstallRecords
from kubectl_lastapplied.plan.model import (
    CleanUp,
    FreePods,
    Op,
    Role,
    Stage,
    Task,
    Wait,
    planned,
    tasks_in,
)
from kubectl_lastapplied.plan.objects import Apply, Restore, RunHook
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import Target, in_other_version, targets_of, with_live

_Group: TypeAlias = tuple[Slot, list[Task]]
_TRY_EARLY = "if it waits for a post hook, give --early-post-hooks"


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
        self._is_staged = is_staged
        self._hooks = {t: hook for t in tasks if is_staged and (hook := hooks.hook_of(t.config))}
        self._namesakes: dict[Key, list[Task]] = {}
        for task in self._hooks:
            self._namesakes.setdefault(task.ref.key, []).append(task)
        self._candidates = {task: self._candidate(task) for task in tasks}
        candidates = list(self._candidates.values())
        if state and state.unfinished in DELETING:
            state = ReleaseState()
        if records and records.continued:
            state = replace(state or ReleaseState(), unfinished="install")
        self.event = event = event or event_of(candidates, state, is_installed=is_installed)
        owed = records.owed if records else ()
        due = due_hooks(candidates, event, state, prunes=prunes, owed=owed) if self._hooks else {}
        self._due = {t: due[name] for t in self._hooks if (name := self._candidates[t].name) in due}
        before = state or ReleaseState()
        is_remembered = bool(self._due) or (event == "install" and any(t.is_change for t in tasks))
        unfinished = event if is_remembered and not self._unread else before.unfinished
        self.state = replace(before, unfinished=unfinished, run=None)
        self.final_state = ReleaseState(
            hooks={self._candidates[task].name: hash_of(task.config) for task in self._hooks}
        )

    def _candidate(self, task: Task) -> Candidate:
        # Only one of the hooks that share a name can be the one that is there.
        hook, twins = self._hooks.get(task), self._namesakes.get(task.ref.key, [task])
        is_changed = bool(self._hooks) and all(map(_changes_fields, twins))
        session = self._finder.session
        live = task.live or (in_other_version(session, task.target) if self._hooks else None)
        return Candidate(task.ref, task.config, live, hook, is_changed, len(twins) > 1)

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
        late = {slot.phase for slot, _ in groups} & {Phase.POST, Phase.READY}
        is_early = self._options.early_post_hooks or not (
            self._options.waits or Phase.READY in late
        )
        for index, (slot, tasks) in enumerate(groups):
            earlier, later = groups[:index], groups[index + 1 :]
            if slot.phase > Phase.PRE and not any(s.phase > Phase.PRE for s, _ in earlier):
                found += self._deleting_last_runs(Phase.SYNC)
            if any(hooks.is_ordinary(task.ref, task.config) for task in tasks):
                found, records = [*found, *records], []
            if slot.phase in late and not any(s.phase is slot.phase for s, _ in earlier):
                if slot.phase is Phase.READY:
                    found.append(Wait(objects, is_verdict=True))
                elif not is_early:
                    found.append(Wait(objects, is_verdict=True, hint=_TRY_EARLY))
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
            return [(Slot(Phase.SYNC, hooks.wave_of(config) if self._is_staged else 0), task)]
        if not (slots := self._due.get(task)):
            twins = self._namesakes[task.ref.key]
            if task is not twins[0] or any(each in self._due for each in twins):
                return []
            waves = [hooks.wave_of(t.config) for t in self._tasks if t not in self._hooks]
            if task.live is None:
                self._finder.staying.pop(task.ref.key, None)
            unchanged = planned(self._finder, task.target, Goal())
            return [(Slot(Phase.SYNC, min(waves, default=0)), unchanged)]
        return [(slot, self._as_run(task)) for slot in slots]

    def _as_run(self, task: Task) -> Task:
        goal = RunHook(self._options.write) if hooks.runs_once(task.config) else task.goal
        return planned(self._finder, task.target, goal, self._hooks[task])

    def on_failure(self) -> list[Op]:
        due = (task for task, hook in self._hooks.items() if f"fail-{self.event}" in hook.times)
        return running(list(map(self._as_run, due)), Phase.FAIL, self.event)

    def _stage(
        self, slot: Slot, tasks: list[Task], later: list[_Group], is_staged: bool
    ) -> list[Op]:
        # Only a wait for the whole release comes between the last wave and Helm's post hooks.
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
        awaited = [
            t.ref
            for t in tasks
            if (
                hooks.is_awaited(t.config) if t.hook else is_awaited and not hooks.is_hook(t.config)
            )
        ]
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
            and any(slot.phase >= since for slot in self._due.get(task, ()))
        ]
        return [Stage.of(owed)] if owed else []


def _changes_fields(task: Task) -> bool:
    merge = task.step.merge if task.step else None
    return bool(merge is None or task.live is None or merge.effects)


def running(tasks: Sequence[Task], phase: Phase, event: str, hint: str = "") -> list[Op]:
    """Plans one phase of hooks that has no other objects around it."""
    placed = [
        (slot, task)
        for task in tasks
        for slot in (slots_of(task.ref, task.hook, event) if task.hook else ())
        if slot.phase is phase
    ]
    ops: list[Op] = []
    for slot, group in grouped(placed):
        awaited = [task.ref for task in group if hooks.is_awaited(task.config)]
        ops += [
            Stage.of(group, "tests" if event == "test" else slot.name),
            Wait(awaited, hint=hint),
        ]
    return ops + clean_up(tasks_in(ops))


def stored_hooks(
    finder: FactFinder, applyset: ApplySet, due: list[Manifest], write: WriteOptions
) -> list[Task]:
    """Plans hooks that come from a revision. A Secret that is there keeps its values."""
    session, tasks = finder.session, []
    for target in with_live(session, targets_of(session, due, keeps_twins=True)):
        if isinstance(target, Outcome):
            raise target.error or AssertionError
        is_stored = target.live or secrets.is_secret(target.config)
        goal = Restore(write, secrets_choice="keep") if is_stored else Apply(write)
        goal = RunHook(write) if hooks.runs_once(target.config) else goal
        member = replace(target, applyset=applyset.id)
        tasks.append(planned(finder, member, goal, hooks.hook_of(target.config)))
    return tasks


def check_hook_names(manifests: Iterable[Manifest], namespace: str) -> None:
    """Of two objects with one name the last counts, which must not drop a hook or an object."""
    seen: dict[Key, dict[frozenset[str] | None, Manifest]] = {}
    for each in manifests:
        ref, times = Ref.of(each.value), hooks.times_of(each.value)
        twins = seen.setdefault(ref._replace(namespace=ref.namespace or namespace).key, {})
        for others, other in twins.items():
            # The later Secret would take the earlier one's keys away.
            loses_keys = secrets.is_secret(each.value) and _keys(each) != _keys(other)
            if times != others and (loses_keys or not hooks.are_apart(each.value, other.value)):
                cause = f"{ref.label} is also at {other.place} with other hook annotations"
                raise InputError(each.place, f"{cause}; give the hook a name of its own")
        twins[times] = each


def _keys(secret: Manifest) -> set[str]:
    return set(as_map(secrets.as_stored(secret.value).get("data")))


def grouped(placed: Sequence[tuple[Slot, Task]]) -> list[_Group]:
    slots = stages([(slot, task.ref, task.config) for slot, task in placed])
    return [(slot, [placed[index][1] for index in indices]) for slot, indices in slots]


def clean_up(ended: Iterable[Task]) -> list[Op]:
    tasks = list(ended)
    return [CleanUp(tasks)] if any(task.hook and task.hook.is_tidied for task in tasks) else []


def freeing_pods(tasks: Iterable[Task]) -> list[Op]:
    refs = [task.ref for task in tasks if task.live and task.ref.group_kind == STATEFUL_SET]
    return [FreePods(refs)] if refs else []
