"""What only a real run does: it waits, reads objects again, and outlasts a webhook that is down."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session, is_outage
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.guard.references import is_own_webhook_down
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import ADMISSION, Key, Ref
from kubectl_lastapplied.core.model.server_messages import DENIAL, MISSING, WEBHOOK_DOWN
from kubectl_lastapplied.core.model.values import Live, is_terminating, version_of
from kubectl_lastapplied.core.outcome import Amendment, Outcome, Result, failed
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.readiness.status import waiting
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.execution import Execution, Started
from kubectl_lastapplied.engine.history import Recorder
from kubectl_lastapplied.engine.step import Done, StepRunner, outcome_of
from kubectl_lastapplied.engine.wait.crds import Crds
from kubectl_lastapplied.plan.goal import Remove
from kubectl_lastapplied.plan.model import (
    HistoryRecord,
    Op,
    Plan,
    Record,
    Role,
    Stage,
    Task,
    Wait,
)
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Selected, Target, resolved, with_live

_RETRY_SECONDS = 0.5
_POLICY_RELOAD_SECONDS = 10
_OUTAGE_SECONDS = 60
_MOST_OUTAGES = 5


class RealExecution(Execution):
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
        # Only a plan has to guess which pods a rollout will have replaced.
        plan = replace(plan, outlook=replace(plan.outlook, rolling={}))
        super().__init__(session, plan, options, backend, applyset, report, expected)
        self._crds = Crds(self.session, options.write.timeout, [task.ref for task in plan.tasks])
        self._resolved: dict[Ref, Ref] = {}
        """A plan has to guess the scope of a kind whose CRD a hook installs."""
        self._deferred: list[Task] = []
        """The tasks that wait for a webhook of the run."""
        self._refused: set[Key] = set()
        self._stage_names: dict[Key, str] = {}
        self._began = time.monotonic()
        """The time from which retries are limited."""
        self._is_stale = False

    @property
    def _goes_on(self) -> bool:
        return self.plan.is_undo

    def run_after_failure(self) -> None:
        """Runs the SyncFail hooks as a run of their own, since this one goes no further."""
        plan = Plan(self.plan.on_failure, outlook=self.state.finder.outlook)
        apart = RealExecution(
            self.session, plan, self.options, self.backend, self._set, self.report
        )
        apart.run(plan.release)

    def _write(self, stage: Stage) -> None:
        listener, self._began = self.session.listener, time.monotonic()
        self.state.finder.forget()
        super()._write(stage)
        self._began = time.monotonic()
        # What a webhook of this run refused is applied again, until it is up or the time is.
        while not self.state.failed and (
            due := [task for task in self._deferred if task.hook or not stage.defers]
        ):
            listener.awaiting({task.ref: waiting("its webhook is not up yet") for task in due})
            time.sleep(_RETRY_SECONDS)
            self._retry(due)
        listener.awaiting({})
        self._is_stale |= bool(stage.tasks) and not any(stage is each for each in self.plan.home)

    def _retry(self, due: list[Task]) -> None:
        self._deferred = [task for task in self._deferred if task not in due]
        super()._write(Stage.of(due))

    def _wait(self, wait: Wait) -> None:
        from kubectl_lastapplied.engine.wait.stage import carry_out_wait

        wait = wait._replace(ready=[self._resolved.get(ref, ref) for ref in wait.ready])
        for each in carry_out_wait(wait, self.plan, self.options, self.state, self._while_waiting):
            self.state.failed.update([each.ref.key] if each.error else [])
            self.report(each)

    def _while_waiting(self) -> None:
        """Ends a wait whose lock is lost. Tries the deferred objects, which a hook may wait for."""
        self.backend.lock.check_not_lost()
        is_due = time.monotonic() >= self._began + _RETRY_SECONDS
        if self._deferred and is_due and not self.state.failed:
            self._began = time.monotonic()
            self._retry(self._deferred)

    def _give_up(self, rest: list[Op]) -> None:
        deferred, self._deferred = self._deferred, []
        for task in deferred:
            error = Failure(Code.NOT_READY, "not applied, since its webhook is not up")
            if outcome := self._conclude(task, "", failed(task.ref, error)):
                self.report(outcome)
        super()._give_up(rest)

    def _record(self, op: Record) -> None:
        if isinstance(op, HistoryRecord):
            assert self._set
            Recorder(self._set, self.backend).record(op, self.plan, self.state)
        else:
            super()._record(op)

    def _batches(self, stage: Stage, tasks: list[Task]) -> Iterator[Sequence[int]]:
        if self._is_stale:
            # An object whose CRD may be in this very stage is read in its own batch.
            known = (i for i, task in enumerate(tasks) if not self._is_redefined(task.target))
            self._read_again(tasks, [index for index in known if not tasks[index].deletes])
        for batch in stage.batches:
            # A run that is going to be rolled back writes no more than it has to.
            if self.options.rolls_back and self.state.failed:
                return
            self._crds.await_schemas()
            self._read_again(tasks, [i for i in batch if self._is_redefined(tasks[i].target)])
            yield batch

    def _is_redefined(self, target: Selected) -> bool:
        """Whether the object's kind has only just become what the input says it is."""
        is_written = (target.ref.api_version, target.ref.kind) in self._crds.written_kinds
        return isinstance(target, Target) and (is_written or not target.is_served)

    def _read_again(self, tasks: list[Task], indices: list[int]) -> None:
        """Brings these tasks' objects up to date. One that has changed is planned again."""
        old = [tasks[index].target for index in indices]
        if any(isinstance(each, Target) and not each.is_served for each in old):
            self.session.discovery.refresh()
        found = with_live(self.session, [resolved(self.session, each) for each in old])
        for index, now in zip(indices, found, strict=True):
            task = tasks[index]
            tasks[index] = new = replace(task, target=now)
            self._resolved[task.ref] = now.ref
            if self._is_redefined(task.target) or task.live != new.live:
                tasks[index] = replace(new, step=None)
                self._journal_erased_fields(task.live, new.live)

    def _journal_erased_fields(self, old: Live | None, new: Live | None) -> None:
        """A CRD that drops a field takes it out of its objects, and undo has to put it back."""
        journal = self.backend.journal
        if journal and old and new and old != new and version_of(old) == version_of(new):
            write = Recorded(Ref.of(new), self.options.write.client_side.manager, old, new)
            journal.record_answer(journal.announce(write), after=new)

    def _start(self, task: Task, runner: StepRunner) -> Started | partial[Started]:
        step = task.step or runner.plan(task.live)
        self._crds.before(runner.context)
        return self._sending(task, runner, step)

    def _send(self, task: Task, runner: StepRunner, step: Step) -> Done | Step:
        result = self._persevering(runner, step, may_replace=False)
        if isinstance(result, Done) and task.is_item and not step.sends_nothing:
            # Ctrl-C may come before this object's turn.
            self._noted(outcome_of(runner.context, result))
        return result

    def _noted(self, outcome: Outcome) -> Outcome:
        self.session.unreported[outcome.ref.key] = outcome
        return outcome

    def _persevering(self, runner: StepRunner, step: Step, *, may_replace: bool) -> Done | Step:
        """An undo outlasts an outage, and admission rules that it has only just taken away."""
        outages = 0
        while True:
            try:
                return runner.run(step, may_replace=may_replace)
            except Failure as error:
                if not self.plan.is_undo:
                    raise
                is_early = time.monotonic() < self._began + _POLICY_RELOAD_SECONDS
                is_denied = DENIAL.search(error.message) or WEBHOOK_DOWN.search(error.message)
                # A replace that failed reports the state of the object, with the outage as context.
                was_away = is_outage(error) or is_outage(error.__context__ or error)
                if was_away and outages < _MOST_OUTAGES:
                    outages += 1 if self.session.await_server(_OUTAGE_SECONDS) else _MOST_OUTAGES
                    self.state.finder.forget()
                elif (
                    is_denied and is_early and any(k[0] == ADMISSION for k in list(self.state.done))
                ):
                    time.sleep(_RETRY_SECONDS)
                else:
                    raise
                step = runner.plan(runner.context.api.get())

    def _excuse(self, task: Task, runner: StepRunner, error: Failure) -> Started | Failure:
        """Defers an object if the run's own webhook is down, for it or for one that it may need."""
        key = task.ref.key
        if task.role is Role.OPTIONAL or self.plan.is_undo:
            return error
        if is_own_webhook_down(error.message, self.plan.outlook.staying):
            self._refused.add(key)
        else:
            self._refused.discard(key)
            if not (
                self._refused and isinstance(error, ApiError) and MISSING.search(error.message)
            ):
                return error
        if time.monotonic() >= self._began + self.options.wait.timeout:
            return error
        self.session.unreported.pop(key, None)
        return None

    def _conclude(self, task: Task, stage: str, started: Started) -> Outcome | None:
        if started is None:
            self._deferred.append(replace(task, step=None))
            self._stage_names.setdefault(task.ref.key, stage)
            return None
        return super()._conclude(task, self._stage_names.pop(task.ref.key, stage), started)

    def _finish(self, task: Task, runner: StepRunner, result: Done | Step) -> Done:
        while isinstance(result, Step):
            result = self._persevering(runner, result, may_replace=True)
        is_there = result.after and result.result is not Result.PRUNED
        if (
            is_there
            and not is_terminating(result.after)
            and result.step.operation is not Operation.KEEP
        ):
            self._crds.after(runner.context, result)
        self._refused.discard(task.ref.key)
        return result

    def _clean_up(self, tasks: Sequence[Task]) -> None:
        self.state.finder.forget()
        super()._clean_up(tasks)

    def _remove(self, context: ObjectContext, hook: Live) -> Done:
        # An undo brings it back, unless it would run again.
        is_journaled = not hooks.runs_once(hook)
        goal = Remove(hook, Purpose(cascade=self.options.write.cascade))
        runner = StepRunner(context, goal, self.backend, self.state.finder, None, is_journaled)
        done = runner.run(runner.plan(context.api.get()))
        assert isinstance(done, Done)
        return done
