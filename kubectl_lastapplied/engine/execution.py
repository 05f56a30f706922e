"""Carrying out a plan's operations. `real_run.py` and `dry_run.py` add what is particular to each.

A stage's tasks go out in batches, several at once, each through `step.py`. Their outcomes are
reported in the order of the tasks.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from kubectl_lastapplied.cluster.concurrency import completed
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.guard.references import in_the_way
from kubectl_lastapplied.core.merge.recreate import has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Live, is_terminating
from kubectl_lastapplied.core.outcome import Amendment, Outcome, Result, failed
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import prune_batches
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.parent import record
from kubectl_lastapplied.engine.state import RunState
from kubectl_lastapplied.engine.step import Done, StepRunner, outcome_of
from kubectl_lastapplied.engine.stuck_pods import free_stuck_pods
from kubectl_lastapplied.plan.facts import FactFinder
from kubectl_lastapplied.plan.model import (
    CleanUp,
    FreePods,
    Op,
    Plan,
    Prune,
    Record,
    Role,
    Stage,
    Task,
    Wait,
    tasks_in,
)
from kubectl_lastapplied.plan.prune import pruning
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.context import ObjectContext

Started: TypeAlias = Outcome | tuple[StepRunner, Done | Step] | None
"""How far a task gets off the main thread: to a failure, its end, a replace or a deferral."""


class Execution(ABC):
    def __init__(
        self,
        session: Session,
        plan: Plan,
        options: RunOptions,
        backend: Backend,
        applyset: ApplySet | None,
        report: Callable[[Outcome | Amendment], None],
        expected: Mapping[Key, Done] | None = None,
    ) -> None:
        """`expected` is what a dry run has said, if the writes have to keep to that."""
        self.session, self.plan, self.options = session, plan, options
        self.backend, self.report = backend, report
        self.state = RunState(FactFinder(session, plan.outlook))
        self._set, self._expected = applyset, expected or {}
        self._hooks_run: dict[Key, Task] = {}
        """Those that have yet to be cleaned up."""

    @property
    @abstractmethod
    def _goes_on(self) -> bool:
        """Whether the operations after a failure are carried out too."""

    @abstractmethod
    def _wait(self, wait: Wait) -> None: ...

    @abstractmethod
    def _start(self, task: Task, runner: StepRunner) -> Started | partial[Started]:
        """Plans the step if need be, and returns the rest to be called if that takes a request."""

    @abstractmethod
    def _excuse(self, task: Task, runner: StepRunner, error: Failure) -> Started | Failure:
        """Returns how to go on if what the object needs is still to come, or else the error."""

    @abstractmethod
    def _finish(self, task: Task, runner: StepRunner, result: Done | Step) -> Done:
        """Takes a task to its end, on the main thread."""

    @property
    def digest(self) -> str:
        """Stands for the plan, once it is known which hooks their policies will delete."""
        return self.plan.digest({key for key, done in self.state.done.items() if done.is_spared})

    def run(self, ops: Sequence[Op]) -> bool:
        """Carries the operations out, and says whether all has gone well so far."""
        pending = list(ops)
        while pending and (self._goes_on or not self.state.failed):
            match op := pending.pop(0):
                case Stage():
                    self._write(op)
                case Wait():
                    self._wait(op)
                case CleanUp():
                    self._clean_up(op.hooks)
                case FreePods():
                    self._free_pods(op)
                case Prune():
                    pending[:0] = pruning(op, self._set, self.state.finder).ops
                case _:
                    self._record(op)
        if self.state.failed and not self._goes_on:
            self._give_up(pending)
        return not self.state.failed

    def _give_up(self, rest: list[Op]) -> None:
        self._clean_up(list(self._hooks_run.values()))
        if left := sum(task.is_change and not task.deletes for task in tasks_in(rest)):
            self.session.listener.note(f"after that failure, {left} more were not applied")

    def _record(self, op: Record) -> None:
        if outcome := record(op, self._set, self.backend, self.state):
            self.state.failed.update([outcome.ref.key] if outcome.error else [])
            self.report(outcome)

    def _write(self, stage: Stage) -> None:
        listener, tasks = self.session.listener, list(stage.tasks)
        listener.expect(len(tasks))
        waiting: dict[int, Outcome | None] = {}
        position = 0
        for batch in self._batches(stage, tasks):
            steps = (self._begin(tasks[index]) for index in batch)
            workers = min(self.session.concurrency, len(batch))
            with contextlib.closing(completed(steps, workers)) as results:
                for index, started in zip(batch, results, strict=True):
                    listener.advance()
                    waiting[index] = self._conclude(tasks[index], stage.name, started)
                    while position in waiting:
                        if outcome := waiting.pop(position):
                            self.report(outcome)
                        position += 1
        for outcome in filter(None, map(waiting.get, sorted(waiting))):
            self.report(outcome)
        if unapplied := len(tasks) - position - len(waiting):
            listener.note(f"after that failure, {unapplied} more were not applied")

    def _batches(self, stage: Stage, tasks: list[Task]) -> Iterator[Sequence[int]]:
        """Yields each batch when its turn has come, and may first bring its `tasks` up to date."""
        return iter(stage.batches)

    def _begin(self, task: Task) -> Started | partial[Started]:
        if isinstance(task.target, Outcome):
            return task.target
        context, finder = ObjectContext(self.session, task.target), self.state.finder
        expected = None if task.hook else self._expected.get(task.ref.key)
        runner = StepRunner(context, task.goal, self.backend, finder, expected, task.is_journaled)
        try:
            return self._start(task, runner)
        except Exception as error:
            return self._after_error(task, runner, error)

    def _sending(self, task: Task, runner: StepRunner, step: Step) -> Started | partial[Started]:
        def send() -> Started:
            try:
                return runner, self._send(task, runner, step)
            except Exception as error:
                return self._after_error(task, runner, error)

        return send() if step.sends_nothing else partial(send)

    def _send(self, task: Task, runner: StepRunner, step: Step) -> Done | Step:
        return runner.run(step, may_replace=False)

    def _after_error(self, task: Task, runner: StepRunner, error: Exception) -> Started:
        target = runner.context.target
        try:
            if isinstance(error, Failure):
                if not isinstance(excuse := self._excuse(task, runner, error), Failure):
                    return excuse
                if isinstance(error, ApiError) and target.manifest:
                    error = _with_obstacle(
                        error, in_the_way(error.message, target.config, self.plan.doomed)
                    )
        except Exception as another:
            error = another
        return self._noted(runner.context.failure(error))

    def _noted(self, outcome: Outcome) -> Outcome:
        """Is told of each outcome as soon as it is known."""
        return outcome

    def _conclude(self, task: Task, stage: str, started: Started) -> Outcome | None:
        """Finishes a task on the main thread, and returns its outcome if that is to be reported."""
        assert started
        outcome = started if isinstance(started, Outcome) else self._outcome(task, *started)
        ref, error, state = outcome.ref, outcome.error, self.state
        if task.role is Role.OPTIONAL or not (task.is_item or error):
            self.session.unreported.pop(ref.key, None)
            for remark in [f"{task.hint}: {error.message}"] if error else outcome.notes:
                self.session.listener.note(f"{ref.described}: {remark}")
            return None
        if error:
            if task.hint:
                outcome = failed(ref, Failure(error.code, f"{task.hint}: {error.message}"))
            state.failed.add(ref.key)
            state.done.pop(ref.key, None)
            if task.live:
                state.finder.stays(ref.key, task.live)
            if error.code is Code.LOCKED:
                raise error
        elif task.hook:
            self._hooks_run[ref.key] = task
        return self._noted(replace(outcome, stage=stage) if stage else outcome)

    def _outcome(self, task: Task, runner: StepRunner, result: Done | Step) -> Outcome:
        context, key, finder = runner.context, runner.context.target.ref.key, self.state.finder
        try:
            done = self._finish(task, runner, result)
        except Exception as error:
            return context.failure(error)
        if done.result is Result.PRUNED or is_terminating(done.after) or not done.after:
            finder.goes(key, done.step)
        else:
            finder.stays(key, done.after)
        if task.is_item:
            self.state.done[key] = done
        return outcome_of(context, done, is_plan=self.options.is_plan)

    def _clean_up(self, tasks: Sequence[Task]) -> None:
        """Deletes the hooks whose policy asks for that, last first."""
        done, failures = self.state.done, self.state.failed
        # A hook's scope may have been a guess, until another hook installed its CRD.
        names = {(task.ref.group_kind, task.ref.name) for task in tasks}
        keys = [key for key in self._hooks_run if (key[:2], key[3]) in names]
        ran = {key: task for key in keys if (task := self._hooks_run.pop(key)) and key in done}
        # After another's failure, one may still be at work, and need the rest.
        is_running = any(self._is_running(done[key].after) and key not in failures for key in ran)
        due = [
            done[key]
            for key, task in reversed(ran.items())
            if task.hook
            and done[key].step.operation is not Operation.KEEP
            and (
                task.hook.is_deleted_on_failure
                if key in failures
                else task.hook.is_deleted_on_success and not is_running
            )
        ]
        for batch in prune_batches({index: each.target.ref for index, each in enumerate(due)}):
            for index in batch:
                self._delete_hook(due[index])

    def _is_running(self, hook: Live) -> bool:
        return hooks.runs_once(hook) and not has_succeeded(hook)

    def _delete_hook(self, written: Done) -> None:
        """Says so with the hook's own item, since the report has one item for each run of it."""
        hook, ref = written.after, written.target.ref
        context = ObjectContext(self.session, replace(written.target, live=hook))
        try:
            if (expected := self._expected.get(ref.key)) and expected.is_spared:
                raise Failure(Code.PLAN_CHANGED, "the plan keeps it")
            done = self._remove(context, hook)
        except Failure as error:
            context.note(f"not deleted: {error.message}")
        else:
            if done.result is Result.PRUNED:
                self.state.finder.goes(ref.key, done.step)
                is_loss = written.before and not hooks.runs_once(hook)
                note = "its hook's delete policy deletes it afterwards" if is_loss else None
                self.report(Amendment(ref, note=note, is_deleted=True))
            elif written.before:
                self.state.done[ref.key] = replace(written, is_spared=True)
        self.session.unreported.pop(ref.key, None)
        for note in context.outcome(Result.UNCHANGED).notes:
            self.report(Amendment(ref, note=note))

    @abstractmethod
    def _remove(self, context: ObjectContext, hook: Live) -> Done: ...

    def _free_pods(self, op: FreePods) -> None:
        for done in filter(None, (self.state.done.get(ref.key) for ref in op.stateful_sets)):
            for note in free_stuck_pods(self.session, done, self.backend):
                self.report(Amendment(done.target.ref, note=note))


def _with_obstacle(error: Failure, found: list[Ref]) -> Failure:
    names = ", ".join(each.described for each in found[:3])
    advice = f"{names} may be in the way: it is pruned only after this, so delete it first"
    with_advice = Failure(
        error.code, f"{error.message}; {advice}", may_be_written=error.may_be_written
    )
    return with_advice if found else error
