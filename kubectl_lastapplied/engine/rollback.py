"""The release, and under --rollback-on-failure its undo from the journal if it does not come up."""

from pathlib import Path

from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.listener import Sink
from kubectl_lastapplied.core.model.errors import Code, Failure, Interrupted, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Amendment, Kept, Outcome, Result, Write
from kubectl_lastapplied.core.plan.options import RunOptions, WriteOptions
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.real_run import RealExecution
from kubectl_lastapplied.engine.state import flush
from kubectl_lastapplied.local.journal import read_journal
from kubectl_lastapplied.local.unfinished import Journals, undo_command
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.stale_journals import note_planned, supersede

_IN_FLIGHT_SECONDS = 10
_OUTAGE_SECONDS = 60
_MOST_NAMED = 10


def release_or_roll_back(execution: RealExecution, applyset: ApplySet | None, sink: Sink) -> bool:
    """Carries out the release, and says whether it is good. A rollback raises its verdict."""
    session, plan, state, journal = (
        execution.session,
        execution.plan,
        execution.state,
        execution.backend.journal,
    )
    journals, path = Journals(session.transport.server), journal.for_rollback if journal else None
    superseded = [] if plan.is_undo else supersede(journals, {task.ref.key for task in plan.tasks})
    cause: BaseException | None = None
    try:
        if path and not applyset:
            note_planned(
                path,
                [
                    (task.ref, task.live, task.deletes or not task.is_change)
                    for task in plan.tasks
                    if not hooks.is_hook(task.config)
                ],
            )
        execution.run(plan.release)
        execution.backend.lock.check()
        if state.failed and any(e.result is not Result.UNCHANGED for e in state.done.values()):
            execution.run_after_failure()
    except (KeyboardInterrupt, Exception) as error:
        if path is None:
            raise
        if execution.backend.lock.is_lost:
            journals.remove(path)
            raise
        cause = error
    if path is None:
        return not state.failed
    rollback = _Rollback(execution, applyset, path, sink)
    if not cause and (not state.failed or state.is_blameless):
        if state.failed:
            reason = "what is not ready is unchanged, and was not ready before"
            session.listener.note(f"nothing is rolled back: {reason}")
        rollback.discard_journal()
        return not state.failed
    is_interrupted = isinstance(cause, KeyboardInterrupt)
    try:
        verdict = rollback.run(cause)
    except KeyboardInterrupt:
        verdict, is_interrupted = rollback.verdict("it was interrupted"), True
    except Exception as error:
        verdict = rollback.verdict(as_failure(error).message)
    for each in superseded if rollback.is_finished else ():
        journals.mark(each, superseded=False)
    raise Interrupted(verdict.message, verdict.code) if is_interrupted else verdict


class _Rollback:
    def __init__(
        self, failure: RealExecution, applyset: ApplySet | None, path: Path, sink: Sink
    ) -> None:
        self._failure, self._set, self._path, self._sink = failure, applyset, path, sink
        self._session = failure.session
        self._undone: list[Outcome] = []
        self._unready: list[Ref] = []
        self.is_finished = False

    def discard_journal(self) -> None:
        Journals(self._session.transport.server).remove(self._path)
        self._failure.state.remembered, self.is_finished = self._failure.plan.state, True

    def run(self, cause: BaseException | None) -> Failure:
        from kubectl_lastapplied.plan.undo import UndoPlanner

        session, failure, sink = self._session, self._failure, self._sink
        flush(session, sink)
        sink.begin_rollback(as_failure(cause) if cause else None)
        session.listener.note("rolling the run back")
        assert failure.backend.journal
        failure.backend.journal.seal(_IN_FLIGHT_SECONDS)
        session.unreported.clear()
        session.await_server(_OUTAGE_SECONDS)
        asked = failure.options.write
        write = WriteOptions(
            field_manager=asked.field_manager, timeout=asked.timeout, cascade=asked.cascade
        )
        options = RunOptions(write, wait=failure.options.wait, waits=True)
        planner = UndoPlanner(session, read_journal(self._path), options, self._set, failure.plan)
        in_flight = planner.await_unanswered(_IN_FLIGHT_SECONDS)
        plan, backend = planner.plan(), Backend(write, failure.backend.lock)
        execution = RealExecution(session, plan, options, backend, self._set, self._report)
        execution.run(plan.release)
        if not (in_flight or any(each.error for each in self._undone)):
            self.discard_journal()
        execution.run(plan.closing)
        names = _named(in_flight)
        return self.verdict(names and f"a write to {names} has had no answer, and may yet land")

    def _report(self, event: Outcome | Amendment) -> None:
        if isinstance(event, Outcome):
            self._undone.append(event)
        elif event.error:
            self._unready.append(event.ref)
        self._failure.report(event)

    def verdict(self, obstacle: str) -> Failure:
        """Says what was undone and what was not, however far the rollback has come."""
        lists = {
            "undone": [each.ref for each in self._undone if each.changed],
            "kept as the run left it": [each.ref for each in self._undone if _is_kept(each)],
            "NOT undone": [each.ref for each in self._undone if each.error],
            "not ready or not gone since": self._unready,
        }
        parts = [f"{title}: {_named(refs)}" for title, refs in lists.items() if refs]
        if not self.is_finished:
            headline = ": ".join(filter(None, ["the rollback is not complete", obstacle]))
            parts.append(f"finish it with `{undo_command(self._path, self._session.flags)}`")
        elif self._unready:
            headline = "the run was rolled back, but the old version has not come up"
        else:
            parts += ["the old version was not waited for"] if obstacle else []
            parts = parts or ["it had changed nothing"]
            return Failure(Code.ROLLED_BACK, "; ".join(["the run was rolled back", *parts]))
        return Failure(Code.ROLLBACK_FAILED, "; ".join([headline, *parts]))


def _is_kept(outcome: Outcome) -> bool:
    payload = outcome.payload
    return isinstance(payload, Kept) or (isinstance(payload, Write) and payload.is_partly_kept)


def _named(refs: list[Ref]) -> str:
    more = len(refs) - _MOST_NAMED
    return ", ".join(ref.label for ref in refs[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
