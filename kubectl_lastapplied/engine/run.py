"""A whole run, from the first read to the last write.

`apply`, `plan`, `undo`, `rollback` and `delete` differ only in their planner (`planners/`). The dry
run before the writes is in `preflight.py`, and `execution.py` carries the stages out. `history.py`
records the revision. --rollback-on-failure is one more plan, which `rollback.py` makes from the
run's own journal.
"""

from dataclasses import replace
from typing import Protocol

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.events import Events
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.history import Recorder
from kubectl_lastapplied.engine.lock import Lock
from kubectl_lastapplied.engine.plan import RunPlan
from kubectl_lastapplied.engine.preflight import needs_lock, preflight
from kubectl_lastapplied.engine.rollback import Rollback


class RunPlanner(Protocol):
    applyset: ApplySet | None

    def plan(self) -> RunPlan:
        """Reads the objects, and plans the run. It writes nothing."""


def run(session: Session, planner: RunPlanner, options: RunOptions, sink: Sink) -> bool:
    """Carries a run through all its phases, and says whether all its steps succeeded."""
    applyset = planner.applyset
    with (
        Events(session, sink) as events,
        Lock(session, applyset, options) as lock,
        Recorder(session, applyset, lock) as recorder,
        Rollback(session, applyset, lock, options, events) as rollback,
    ):
        options = rollback.options
        lock.await_turn(options.write)

        # Read, plan and dry-run. The lock then shows whether another run has come in between.
        while True:
            plan = planner.plan()
            expected = preflight(session, plan, applyset, options, events)
            if expected is None:
                return False
            execution = Execution(session, plan, options, events.report, expected)
            execution.check_lock = lock.check_not_lost
            if not (execution.run([plan.home]) or options.write.is_dry):
                session.listener.note("after that failure, nothing more was applied")
                return False
            if options.write.is_dry or not (
                applyset and needs_lock(session, plan, applyset, options)
            ):
                break
            state = replace(plan.state, run=lock.run) if options.rolls_back else plan.state
            if lock.take(plan.contents, state, options.write):
                recorder.begin(execution)
                break
            session.forget()
        _announce(session, plan, options, sink)

        # Hooks, waves and the wait. If these fail or are interrupted, the run is rolled back.
        with rollback.on_failure(execution):
            if applyset and not (plan.home.tasks and options.write.is_dry):
                applyset.add(plan.contents, options.write)
            is_released = execution.run(plan.stages)
            lock.check()
        if not is_released and not plan.is_undo:
            _note_unpruned(session, plan, options)
            return False

        # The release is good. What goes wrong from here on leaves it in place.
        session.owner_references.forget()
        execution.run(plan.prunes)
        lock.check()
        plan.finish(execution)
        if not execution.failed:
            lock.state = plan.final_state
        is_written = not execution.failed
        execution.run(plan.checks)
        return is_written


def _announce(session: Session, plan: RunPlan, options: RunOptions, sink: Sink) -> None:
    for message in plan.warnings:
        session.listener.warn(message)
    for message in plan.notes:
        session.listener.note(message)
    if options.is_plan:
        sink.planned(plan.digest, plan.summary)


def _note_unpruned(session: Session, plan: RunPlan, options: RunOptions) -> None:
    if not plan.prunes:
        return
    message = "nothing was pruned, because not every object was applied"
    message += " and ready" if options.waits else ""
    if options.is_plan:
        doomed = ", ".join(Ref.of(each).described for each in plan.doomed)
        message = "nothing would be pruned, because not every object would be applied"
        message += f"; after that, {doomed} would go" if doomed else ""
    session.listener.note(message)
