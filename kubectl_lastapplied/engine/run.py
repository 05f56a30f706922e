"""A whole run, from the first read to the last write.

`apply`, `plan`, `undo`, `rollback` and `delete` differ only in their planner, in `plan/`. The dry
run before the writes is in `preflight.py`, and `execution.py` carries the operations out.
--rollback-on-failure is one more plan, which `rollback.py` makes from the run's own journal.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.outcome import Amendment, Outcome
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.engine.backend import Backend, DryBackend, backend_for
from kubectl_lastapplied.engine.dry_run import DryExecution
from kubectl_lastapplied.engine.history import Recorder
from kubectl_lastapplied.engine.preflight import if_idle, preflight
from kubectl_lastapplied.engine.real_run import RealExecution
from kubectl_lastapplied.engine.rollback import release_or_roll_back
from kubectl_lastapplied.engine.state import reporting
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.plan.model import Plan
from kubectl_lastapplied.state.applyset import ApplySet

_UNPRUNED = "nothing was pruned, because not every object was applied"


class Planner(Protocol):
    applyset: ApplySet | None

    def plan(self) -> Plan:
        """Reads the objects, and plans the run. It writes nothing."""


def run(session: Session, planner: Planner, options: RunOptions, sink: Sink) -> bool:
    """Carries a run through all its phases, and says whether all its writes have landed."""
    backend = backend_for(session, options, planner.applyset)
    with reporting(session, sink) as report:
        if isinstance(backend, DryBackend):
            _show(session, planner, options, backend, sink)
            return False
        execution = None
        try:
            execution = _plan_and_lock(session, planner, options, backend, report)
            return execution is not None and _carry_out(execution, planner.applyset, sink)
        finally:
            if backend.journal and not execution:
                backend.journal.discard()
            backend.lock.release(execution.state.remembered if execution else None)


def _show(
    session: Session, planner: Planner, options: RunOptions, backend: DryBackend, sink: Sink
) -> None:
    plan, applyset = planner.plan(), planner.applyset
    if (
        options.expected_digest
        and preflight(session, plan, applyset, options, backend, sink.report) is None
    ):
        return
    dry = DryExecution(session, plan, options, backend, applyset, sink.report)
    _announce(session, plan)
    is_good = dry.run([*plan.home, *plan.release])
    if options.is_plan:
        sink.planned(dry.digest, plan.summary)
    if is_good or plan.is_undo:
        dry.run(plan.prune)
    elif plan.prune and options.is_plan:
        doomed = ", ".join(Ref.of(each).described for each in plan.doomed)
        message = "nothing would be pruned, because not every object would be applied"
        session.listener.note(message + f"; after that, {doomed} would go" * bool(doomed))
    elif plan.prune:
        session.listener.note(_UNPRUNED)


def _plan_and_lock(
    session: Session,
    planner: Planner,
    options: RunOptions,
    backend: Backend,
    report: Callable[[Outcome | Amendment], None],
) -> RealExecution | None:
    """Reads, plans and tries out, until the lock shows that no other run has come in between."""
    applyset, lock = planner.applyset, backend.lock
    lock.await_turn()
    while True:
        plan = planner.plan()
        idle = applyset and if_idle(session, plan, applyset, options, backend.dry_run())
        expected: dict[Key, Done] | None = {}
        if (options.preflight and not idle) or options.expected_digest:
            expected = preflight(session, plan, applyset, options, backend.dry_run(), report)
        if expected is None:
            return None
        execution = RealExecution(
            session, idle or plan, options, backend, applyset, report, expected
        )
        if not execution.run(plan.home):
            session.listener.note("after that failure, nothing more was applied")
            return None
        state = replace(plan.state, run=lock.run) if options.rolls_back else plan.state
        if idle or lock.take(plan.contents, state, backend.journal):
            return execution
        session.forget()


def _carry_out(execution: RealExecution, applyset: ApplySet | None, sink: Sink) -> bool:
    session, plan, backend, state = (
        execution.session,
        execution.plan,
        execution.backend,
        execution.state,
    )
    error: BaseException | None = None
    try:
        _announce(session, plan)
        # Hooks, waves and the wait. If these fail or are interrupted, the run is rolled back.
        if not release_or_roll_back(execution, applyset, sink) and not plan.is_undo:
            if plan.prune:
                session.listener.note(_UNPRUNED + " and ready" * execution.options.waits)
            return False
        # The release is good. What goes wrong from here on leaves it in place.
        is_written = execution.run(plan.prune)
        backend.lock.check()
        if is_written:
            state.remembered = plan.final_state
        execution.run(plan.closing)
        return is_written
    except BaseException as raised:
        error = raised
        raise
    finally:
        if applyset and backend.lock.is_held:
            Recorder(applyset, backend).close(plan, state, error)


def _announce(session: Session, plan: Plan) -> None:
    for message in plan.warnings:
        session.listener.warn(message)
    for message in plan.notes:
        session.listener.note(message)


def execute(
    session: Session, plan: Plan, options: RunOptions, backend: Backend, sink: Sink
) -> None:
    """Carries out a few writes that have no phases, for a command that sees to the lock itself."""
    with reporting(session, sink) as report:
        if isinstance(backend, DryBackend):
            DryExecution(session, plan, options, backend.using(options.write), None, report).run(
                plan.release
            )
        else:
            RealExecution(session, plan, options, backend.using(options.write), None, report).run(
                plan.release
            )
