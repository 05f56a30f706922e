"""Carrying out a plan's stages, for real or as a dry run.

A stage's tasks go out in batches, several at once, each through `task.py`. Its outcomes are
reported in the order of its tasks. Then comes whatever the stage waits for, in `wait/`.
"""

import contextlib
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from kubectl_lastapplied.cluster.concurrency import completed
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.hooks import runs_once
from kubectl_lastapplied.core.merge.recreate import has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import (
    Live,
    is_intact,
    version_of,
)
from kubectl_lastapplied.core.outcome import Amendment, Outcome, failed
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import prune_batches
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.readiness.status import waiting
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.engine.plan import LateStages, Role, RunPlan, Stage, Task
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.engine.task import WEBHOOK_RETRY_SECONDS, Started, TaskRunner
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Selected, Target, resolved, with_live


class Execution:
    def __init__(
        self,
        session: Session,
        plan: RunPlan,
        options: RunOptions,
        report: Callable[[Outcome | Amendment], None],
        expected: Mapping[Key, Done] | None = None,
    ) -> None:
        """`expected` is what a dry run has said, if the writes have to keep to that."""
        self.session, self.plan, self.options, self.report = session, plan, options, report
        self._write = options.write
        self._runner = runner = TaskRunner(session, plan, options, expected or {})
        self._deferred: list[Task] = []
        self._stage_names: dict[Key, str] = {}
        """The stage that each deferred object belongs to."""
        self._hooks: list[Task] = []
        self.check_lock: Callable[[], None] = lambda: None
        self._is_stale = False
        self.unwritten, self.remaining = runner.unwritten, runner.remaining
        self.targets, self.done = runner.targets, runner.done
        """What became of each object that did not fail."""
        self.resolved: dict[Ref, Ref] = {}
        """A plan has to guess the scope of a kind whose CRD a hook installs."""
        self.failed: set[Key] = set()
        self.is_blameless = False
        """All that failed is unchanged, and was not ready before the run either."""

    def run(self, stages: Sequence[Stage | LateStages]) -> bool:
        """Carries the stages out, and says whether all went well. A failure stops a real run."""
        goes_on = self.plan.is_undo or self._write.is_dry
        for index, entry in enumerate(stages):
            for stage in [entry] if isinstance(entry, Stage) else entry(self):
                self._run_stage(stage)
                if self.failed and not goes_on:
                    self._clean_up_hooks()
                    self._give_up(self.plan.known(stages[index + 1 :]))
                    return False
        self._clean_up_hooks()
        return not self.failed

    def _run_stage(self, stage: Stage) -> None:
        tasks = [t for t in stage.tasks if not (t.role is Role.OPTIONAL and self._write.is_dry)]
        self._runner.began = time.monotonic()
        self._run_tasks(tasks, stage)
        self._retry_deferred(stage)
        self._is_stale |= bool(tasks) and stage is not self.plan.home and not self._write.is_dry
        if not self._write.is_dry and (stage.awaits or stage.awaits_deletion):
            from kubectl_lastapplied.engine.wait.stage import await_stage

            await_stage(self, stage)
        if stage.ends_hooks:
            self._clean_up_hooks(helms_only=True)

    def _give_up(self, rest: list[Stage]) -> None:
        changes = (t for stage in rest for t in stage.tasks if t.is_change and t.is_item)
        left = [task for task in changes if not _deletes(task)]
        for task in self._deferred:
            error = Failure(Code.NOT_READY, "not applied, since its webhook is not up")
            self._conclude(task, Stage(), failed(task.target.ref, error), report=True)
        if left:
            self.session.listener.note(f"after that failure, {len(left)} more were not applied")

    def _run_tasks(self, tasks: list[Task], stage: Stage) -> None:
        """Reports the outcomes in the order of the tasks, whatever that of the writes."""
        listener = self.session.listener
        listener.expect(len(tasks))
        if self._is_stale:
            # An object whose CRD may be in this very stage is read in its own batch.
            is_read = [not (_deletes(each) or self._is_redefined(each.target)) for each in tasks]
            self._read_again(tasks, [index for index in range(len(tasks)) if is_read[index]])
        waiting: dict[int, Outcome | None] = {}
        position = 0
        for batch in stage.order({index: task.target.ref for index, task in enumerate(tasks)}):
            if self._has_stopped and tasks[batch[0]].role is not Role.OPTIONAL:
                break
            self._runner.crds.await_schemas()
            self._read_again(tasks, [i for i in batch if self._is_redefined(tasks[i].target)])
            steps = (self._runner.start(tasks[index]) for index in batch)
            workers = min(self.session.concurrency, len(batch))
            with contextlib.closing(completed(steps, workers)) as results:
                for index, started in zip(batch, results, strict=True):
                    listener.advance()
                    waiting[index] = self._conclude(tasks[index], stage, started)
                    while position in waiting:
                        if outcome := waiting.pop(position):
                            self.report(outcome)
                        position += 1
        for outcome in filter(None, map(waiting.get, sorted(waiting))):
            self.report(outcome)
        if unapplied := len(tasks) - position - len(waiting):
            listener.note(f"after that failure, {unapplied} more were not applied")

    @property
    def _has_stopped(self) -> bool:
        """A run that is going to be rolled back writes no more than it has to."""
        stops = self.options.rolls_back and not self._write.is_dry and not self.plan.is_undo
        return stops and bool(self.failed)

    def _is_redefined(self, target: Selected) -> bool:
        """Whether the object's kind has only just become what the input says it is."""
        if isinstance(target, Outcome):
            return False
        is_written = (target.ref.api_version, target.ref.kind) in self._runner.crds.written_kinds
        return is_written or not (target.is_served or self._write.is_dry)

    def _read_again(self, tasks: list[Task], indices: list[int]) -> None:
        """Brings these tasks' objects up to date. One that has changed is planned again."""
        old = [tasks[index].target for index in indices]
        if any(isinstance(each, Target) and not each.is_served for each in old):
            self.session.discovery.refresh()
        found = with_live(self.session, [resolved(self.session, each) for each in old])
        for index, now in zip(indices, found, strict=True):
            task = tasks[index]
            is_redefined = self._is_redefined(task.target)
            tasks[index] = new = replace(task, target=now)
            self.resolved[task.target.ref] = now.ref
            if is_redefined or task.live != new.live:
                new.step = None
                self._journal_erased_fields(task.live, new.live)

    def _journal_erased_fields(self, old: Live | None, new: Live | None) -> None:
        """A CRD that drops a field takes it out of its objects, and undo has to put it back."""
        journal = None if self._write.is_dry else self._write.journal
        if journal and old and new and old != new and version_of(old) == version_of(new):
            write = Recorded(Ref.of(new), self._write.client_side.manager, old, new)
            journal.record_answer(journal.announce(write), after=new)

    def _conclude(
        self, task: Task, stage: Stage, started: Started, *, report: bool = False
    ) -> Outcome | None:
        """Finishes a task on the main thread, and returns its outcome if that is to be reported."""
        if started is None:
            self._deferred.append(replace(task, step=None))
            self._stage_names.setdefault(task.target.ref.key, stage.name)
            return None
        outcome = started if isinstance(started, Outcome) else self._runner.finish(task, *started)
        ref = outcome.ref
        if task.role is Role.OPTIONAL or not (task.is_item or outcome.error):
            self.session.unreported.pop(ref.key, None)
            for remark in (
                [f"{task.hint}: {outcome.error.message}"] if outcome.error else outcome.notes
            ):
                self.session.listener.note(f"{ref.described}: {remark}")
            return None
        if error := outcome.error:
            if task.hint:
                outcome = failed(ref, Failure(error.code, f"{task.hint}: {error.message}"))
            self.failed.add(ref.key)
            self.done.pop(ref.key, None)
            self.remaining.put(ref.key, task.live or self.remaining.objects.get(ref.key))
            if error.code is Code.LOCKED:
                raise error
        elif task.hook:
            self._hooks.append(task)
            if self._write.is_dry and runs_once(self.targets[ref.key].config):
                self.remaining.put(ref.key, None)  # It would have finished, and need nothing.
        name = self._stage_names.pop(ref.key, stage.name)
        outcome = self._runner.keep_for_report(replace(outcome, stage=name) if name else outcome)
        if report:
            self.report(outcome)
        return outcome

    def _retry_deferred(self, stage: Stage) -> None:
        """Applies again what a webhook of this run refused, until it is up or the time is."""
        listener, self._runner.began = self.session.listener, time.monotonic()
        while not self.failed and (
            due := [t for t in self._deferred if t.hook or not stage.defers]
        ):
            self._deferred = [task for task in self._deferred if task not in due]
            listener.awaiting({t.target.ref: waiting("its webhook is not up yet") for t in due})
            time.sleep(WEBHOOK_RETRY_SECONDS)
            self._run_tasks(due, stage)
        listener.awaiting({})

    def meanwhile(self, stage: Stage) -> None:
        """Ends a wait whose lock is lost. Tries the deferred objects, which a hook may wait for."""
        self.check_lock()
        is_due = time.monotonic() >= self._runner.began + WEBHOOK_RETRY_SECONDS
        if self._deferred and is_due and not self.failed:
            due, self._deferred, self._runner.began = self._deferred, [], time.monotonic()
            self._run_tasks(due, stage)

    def _clean_up_hooks(self, *, helms_only: bool = False) -> None:
        """Deletes the hooks whose policy asks for that, last first."""
        ended = [t for t in self._hooks if t.hook and (t.hook.is_helms or not helms_only)]
        self._hooks = [task for task in self._hooks if task not in ended]
        keys = (task.target.ref.key for task in ended)
        lives = {key: self.done[key].after for key in keys if key in self.done}
        # After another's failure, one may still be at work, and need the rest.
        is_running = any(
            runs_once(live) and not has_succeeded(live) and key not in self.failed
            for key, live in lives.items()
        )
        tasks = []
        for task in reversed(ended):
            key, hook = task.target.ref.key, task.hook
            assert hook
            is_tidied = hook.is_deleted_on_success and not is_running
            if key in lives and (hook.is_deleted_on_failure if key in self.failed else is_tidied):
                # An undo brings it back, unless it would run again.
                target, live = self.targets[key], lives[key]
                tasks.append(cleanup_of(target, live, is_journaled=not runs_once(live)))
        if tasks and not self._write.is_dry:
            self._run_tasks(tasks, Stage(order=prune_batches))


def _deletes(task: Task) -> bool:
    return task.step is not None and task.step.operation is Operation.DELETE


def cleanup_of(
    target: Target,
    instance: Live | None = None,
    *,
    is_journaled: bool = False,
    deletion: Deletion | None = None,
) -> Task:
    """Returns the task that deletes this instance of an object, or with none whichever is there."""

    def planner(_: ObjectContext, live: Live | None, __: Sequence[Path]) -> Step:
        if live is None or not is_intact(live, instance or live):
            return Step(Operation.NONE, live)
        return Step(Operation.DELETE, live, deletion=deletion or Deletion(Purpose.PRUNE))

    return Task(target, planner, role=Role.OPTIONAL, is_journaled=is_journaled, hint="not deleted")
