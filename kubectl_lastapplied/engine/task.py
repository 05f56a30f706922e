"""Taking one task of a run to its outcome, with what the run as a whole knows.

`step.py` does the write. What is added here is the meaning of a refusal: that the run's own webhook
is not up yet, that a dry run lacks something which the real run writes first, or that an object
which is due to be pruned is in the way.
"""

import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session, is_outage
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import ADMISSION, Key
from kubectl_lastapplied.core.model.server_messages import DENIAL, MISSING, WEBHOOK_DOWN
from kubectl_lastapplied.core.model.values import (
    is_terminating,
)
from kubectl_lastapplied.core.outcome import Kept, Outcome, Result
from kubectl_lastapplied.core.plan.options import DryRun, RunOptions
from kubectl_lastapplied.core.plan.preview import planned_from
from kubectl_lastapplied.core.plan.references import in_the_way, is_own_webhook_down
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.crds import Crds
from kubectl_lastapplied.engine.dependents import Remaining
from kubectl_lastapplied.engine.dry_run import Unwritten
from kubectl_lastapplied.engine.plan import Role, RunPlan, Task
from kubectl_lastapplied.engine.result import write_of
from kubectl_lastapplied.engine.step import Done, StepRunner
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target, in_other_version

WEBHOOK_RETRY_SECONDS = 0.5
_POLICY_RELOAD_SECONDS = 10
_OUTAGE_SECONDS = 60
_MOST_OUTAGES = 5

Started: TypeAlias = Outcome | tuple[StepRunner, Done | Step] | None
"""How far a task gets off the main thread: to a failure, its end, a replace or a deferral."""


class TaskRunner:
    """`start` and what it returns may run on any thread, and `finish` only on the main one."""

    def __init__(
        self, session: Session, plan: RunPlan, options: RunOptions, expected: Mapping[Key, Done]
    ) -> None:
        self.session, self.plan, self.options = session, plan, options
        self._expected, self._write = expected, options.write
        self.crds = Crds(session, options.write, [task.target.ref for task in plan.tasks])
        self.unwritten = Unwritten(session)
        self.remaining = Remaining(session, plan.objects)
        self.targets: dict[Key, Target] = {}
        self.done: dict[Key, Done] = {}
        self._refused: set[Key] = set()
        """The objects that wait for a webhook of the run."""
        self.began = time.monotonic()
        """The time from which retries are limited."""

    def start(self, task: Task) -> Started | partial[Started]:
        """Plans the step if need be, and returns the rest to be called if that takes a request."""
        target = task.target
        if isinstance(target, Outcome):
            return target
        options = self._write if task.is_journaled else replace(self._write, journal=None)
        expected = None if task.hook else self._expected.get(target.ref.key)
        context = ObjectContext(self.session, target)
        runner = StepRunner(context, task.planner, options, self.remaining, expected)
        try:
            step = task.step or runner.plan(target.live)
            if not target.is_served:
                return runner, self._unchecked(runner, step, "CRD")
            self.crds.before(context)
        except Exception as error:
            return self._after_error(task, runner, error)
        rest = partial(self._send, task, runner, step)
        return rest() if step.sends_nothing or options.dry_run is DryRun.CLIENT else rest

    def _send(self, task: Task, runner: StepRunner, step: Step) -> Started:
        try:
            result = self._persevering(runner, step, may_replace=False)
        except Exception as error:
            return self._after_error(task, runner, error)
        if isinstance(result, Done) and task.is_item and not self._write.is_dry:
            # Ctrl-C may come before this object's turn.
            self.keep_for_report(self._outcome(runner.context, result))
        return runner, result

    def _persevering(self, runner: StepRunner, step: Step, *, may_replace: bool) -> Done | Step:
        """An undo outlasts an outage, and admission rules that it has only just taken away."""
        outages = 0
        while True:
            try:
                return runner.run(step, may_replace=may_replace)
            except Failure as error:
                is_early = time.monotonic() < self.began + _POLICY_RELOAD_SECONDS
                is_denied = DENIAL.search(error.message) or WEBHOOK_DOWN.search(error.message)
                if not self.plan.is_undo or self._write.is_dry:
                    raise
                # A replace that failed reports the state of the object, with the outage as context.
                was_away = is_outage(error) or is_outage(error.__context__ or error)
                if was_away and outages < _MOST_OUTAGES:
                    outages += 1 if self.session.await_server(_OUTAGE_SECONDS) else _MOST_OUTAGES
                elif is_denied and is_early and any(k[0] == ADMISSION for k in list(self.done)):
                    time.sleep(WEBHOOK_RETRY_SECONDS)
                else:
                    raise
                step = runner.plan(runner.context.api.get())

    def _after_error(self, task: Task, runner: StepRunner, error: Exception) -> Started:
        """The object has failed, unless what it needs is still to come in this run."""
        context = runner.context
        try:
            if isinstance(error, Failure):
                is_waiting = task.role is not Role.OPTIONAL and self._awaits_webhook(task, error)
                cause = "webhook" if is_waiting else self.unwritten.behind(error, context.target)
                if cause and self._write.is_dry:
                    return runner, self._unchecked(runner, runner.plan(context.target.live), cause)
                if is_waiting and time.monotonic() < self.began + self.options.wait.timeout:
                    self.session.unreported.pop(context.target.ref.key, None)
                    return None
                error = self._with_obstacle(error, context.target)
        except Exception as another:
            error = another
        return self.keep_for_report(context.failure(error))

    def _awaits_webhook(self, task: Task, error: Failure) -> bool:
        """Whether the run's own webhook is down, for this object or for one that it may need."""
        key = task.target.ref.key
        if not self.plan.is_undo and is_own_webhook_down(error.message, self.plan.objects):
            self._refused |= set() if self._write.is_dry else {key}
            return True
        self._refused.discard(key)
        return bool(self._refused and isinstance(error, ApiError) and MISSING.search(error.message))

    def _with_obstacle(self, error: Failure, target: Target) -> Failure:
        is_refusal = isinstance(error, ApiError) and target.manifest
        found = in_the_way(error.message, target.config, self.plan.doomed) if is_refusal else []
        if not found:
            return error
        names = ", ".join(each.described for each in found[:3])
        advice = f"{names} may be in the way: it is pruned only after this, so delete it first"
        return Failure(
            error.code, f"{error.message}; {advice}", may_be_written=error.may_be_written
        )

    def _unchecked(self, runner: StepRunner, step: Step, cause: str) -> Done:
        """Predicts what the server cannot judge before this run has written the `cause`."""
        context = runner.context
        done = runner.predict(step, validate=cause != "CRD")
        if in_other_version(self.session, context.target):
            done = replace(done, result=Result.CONFIGURED)
        return self._marked_unchecked(context, done, cause)

    def _marked_unchecked(self, context: ObjectContext, done: Done, cause: str) -> Done:
        context.note(f"not checked by the server, since a dry run does not write its {cause}")
        return replace(done, is_unchecked=True)

    def finish(self, task: Task, runner: StepRunner, result: Done | Step) -> Outcome:
        context, ref = runner.context, runner.context.target.ref
        try:
            while isinstance(result, Step):
                result = self._persevering(runner, result, may_replace=True)
            is_gone = result.result is Result.PRUNED or is_terminating(result.after)
            if result.result is not Result.UNCHANGED and self.unwritten.redefines(ref):
                result = self._marked_unchecked(context, result, "CRD")
            if not is_gone and result.step.operation is not Operation.KEEP and result.after:
                self.crds.after(context, result)
        except Exception as error:
            started = self._after_error(task, runner, error) if self._write.is_dry else None
            return (
                self.finish(task, *started)
                if isinstance(started, tuple)
                else context.failure(error)
            )
        self._refused.discard(ref.key)
        self.remaining.put(ref.key, None if is_gone else result.after)
        if task.is_item:
            self.done[ref.key], self.targets[ref.key] = result, context.target
        if self._write.is_dry:
            self.unwritten.add(ref, result)
        return self._outcome(context, result)

    def _outcome(self, context: ObjectContext, done: Done) -> Outcome:
        if done.step.operation is Operation.KEEP:
            return context.outcome(Result.UNCHANGED, Kept())
        if done.result is Result.PRUNED or not done.after:
            return context.outcome(done.result)
        write = write_of(context, done)
        if done.is_unchecked or done.step.is_partly_kept:
            write = replace(
                write, is_unchecked=done.is_unchecked, is_partly_kept=done.step.is_partly_kept
            )
        if self.options.is_plan:
            write = planned_from(done.step, done, write, orphans=self._write.cascade == "orphan")
        return context.outcome(done.result, write)

    def keep_for_report(self, outcome: Outcome) -> Outcome:
        if not self._write.is_dry:
            self.session.unreported[outcome.ref.key] = outcome
        return outcome
