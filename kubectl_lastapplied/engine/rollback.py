"""A run's journal, and under --rollback-on-failure its undo if the release does not come up."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure, Interrupted, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Amendment, Kept, Outcome, Write
from kubectl_lastapplied.core.plan.options import RunOptions, WriteOptions
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.events import Events
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.lock import Lock
from kubectl_lastapplied.engine.plan import RunPlan
from kubectl_lastapplied.local.journal import Journal, header_for, read_journal
from kubectl_lastapplied.local.unfinished import Journals, undo_command

_IN_FLIGHT_SECONDS = 10
_OUTAGE_SECONDS = 60
_MOST_NAMED = 10


class Rollback:
    """A context manager, which starts the undo file and removes a journal that is not needed."""

    def __init__(
        self,
        session: Session,
        applyset: ApplySet | None,
        lock: Lock,
        options: RunOptions,
        events: Events,
    ) -> None:
        self._session, self._set, self._lock, self._events = session, applyset, lock, events
        self._journals = Journals(session.transport.server)
        self._path: Path | None = None
        self._is_unfinished = False
        self._undone: list[Outcome] = []
        self._unready: list[Ref] = []
        if options.rolls_back:
            journal = options.write.journal or Journal()
            options = replace(options, write=replace(options.write, journal=journal))
        self.options = options
        """The run's options, with the journal to write to."""

    def __enter__(self) -> Self:
        journal = self.options.write.journal
        if journal and not self.options.write.is_dry:
            parent = self._set.parent if self._set else None
            header = header_for(self._session.transport.server, parent, self._lock.run)
            self._path = self._journals.new_path() if self.options.rolls_back else None
            try:
                journal.begin(header, *filter(None, [self._path]))
            except BaseException:
                self._discard_journal()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        if not self._is_unfinished:
            self._discard_journal()

    def _discard_journal(self) -> None:
        if self._path:
            self._journals.remove(self._path)
            self._lock.state = self._lock.state and replace(self._lock.state, run=None)

    @contextlib.contextmanager
    def on_failure(self, execution: Execution) -> Iterator[None]:
        """Rolls the run back if what it encloses fails, and then raises the verdict."""
        superseded = self._supersede_journals(execution.plan)
        cause: BaseException | None = None
        try:
            yield
        except (KeyboardInterrupt, Exception) as error:
            if self._path is None or self._lock.is_lost:
                raise
            cause = error
        if self._path is None:
            return
        if not cause and (not execution.failed or execution.is_blameless):
            if execution.failed:
                self._session.listener.note(
                    "nothing is rolled back: what is not ready is unchanged, "
                    "and was not ready before"
                )
            self._discard_journal()
            return
        is_interrupted, self._is_unfinished = isinstance(cause, KeyboardInterrupt), True
        try:
            verdict = self._roll_back(self._path, execution.plan, cause)
        except KeyboardInterrupt:
            verdict, is_interrupted = self._verdict("it was interrupted"), True
        except Exception as error:
            verdict = self._verdict(as_failure(error).message)
        for path in [] if self._is_unfinished else superseded:
            self._journals.mark(path, superseded=False)
        raise Interrupted(verdict.message, verdict.code) if is_interrupted else verdict

    def _supersede_journals(self, plan: RunPlan) -> list[Path]:
        """Marks the journals of earlier runs that this one builds on, so that none is advised."""
        found = [] if self.options.write.is_dry or plan.is_undo else self._journals.left_over()
        keys, marked = {task.target.ref.key for task in plan.tasks} if found else set(), []
        for path in found:
            with contextlib.suppress(Failure):
                if any(write.ref.key in keys for write in read_journal(path).writes):
                    self._journals.mark(path, superseded=True)
                    marked.append(path)
        return marked

    def _roll_back(self, path: Path, failed_plan: RunPlan, cause: BaseException | None) -> Failure:
        from kubectl_lastapplied.engine.planners.undo import UndoPlanner

        session, run = self._session, self.options
        self._events.flush()
        self._events.sink.begin_rollback(as_failure(cause) if cause else None)
        session.listener.note("rolling the run back")
        assert run.write.journal
        run.write.journal.seal(_IN_FLIGHT_SECONDS)
        session.unreported.clear()
        session.await_server(_OUTAGE_SECONDS)
        write = WriteOptions(field_manager=run.write.field_manager, timeout=run.write.timeout)
        options = RunOptions(write, wait=run.wait, waits=True)
        planner = UndoPlanner(session, read_journal(path), options, self._set, failed_plan)
        in_flight = planner.await_unanswered(_IN_FLIGHT_SECONDS)
        plan = planner.plan()
        if self._set:
            self._set.add(plan.contents, write)
        execution = Execution(session, plan, options, self._report)
        execution.run(plan.stages)
        plan.finish(execution)
        self._is_unfinished = bool(in_flight or any(each.error for each in self._undone))
        if not self._is_unfinished:
            self._discard_journal()
        execution.run(plan.checks)
        names = _named(in_flight)
        return self._verdict(names and f"a write to {names} has had no answer, and may yet land")

    def _report(self, event: Outcome | Amendment) -> None:
        if isinstance(event, Outcome):
            self._undone.append(event)
        elif event.error:
            self._unready.append(event.ref)
        self._events.report(event)

    def _verdict(self, obstacle: str) -> Failure:
        """Says what was undone and what was not, however far the rollback has come."""
        lists = {
            "undone": [each.ref for each in self._undone if each.changed],
            "kept as the run left it": [each.ref for each in self._undone if _is_kept(each)],
            "NOT undone": [each.ref for each in self._undone if each.error],
            "not ready or not gone since": self._unready,
        }
        parts = [f"{title}: {_named(refs)}" for title, refs in lists.items() if refs]
        if self._is_unfinished and self._path:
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
