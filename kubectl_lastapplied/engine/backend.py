"""Where a step goes: to the cluster, to the server's dry run, or nowhere.

`backend_for` is the one place that decides whether a run is a dry one. The rest of the engine calls
the same methods either way.
"""

from dataclasses import replace
from pathlib import Path
from typing import Self

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import MISSING, Live, dig, is_terminating, omit, same
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.plan.drift import on_overwritten
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan
from kubectl_lastapplied.core.plan.options import DryRun, RunOptions, WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step, Written
from kubectl_lastapplied.engine import replacing, server_side
from kubectl_lastapplied.engine.lock import Lock
from kubectl_lastapplied.engine.writer import Conflict, DryWriter, PredictingWriter, Writer
from kubectl_lastapplied.local.journal import Journal, header_for
from kubectl_lastapplied.local.unfinished import Journals
from kubectl_lastapplied.plan.goal import Goal
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.context import ObjectContext

_CONTROLLER_SECONDS = 10


class Backend:
    """Really writes, with a line in the journal first, and only while the lock holds."""

    def __init__(self, options: WriteOptions, lock: Lock, journal: Journal | None = None) -> None:
        self.options, self.lock, self.journal = options, lock, journal

    def using(self, options: WriteOptions) -> Self:
        return type(self)(options, self.lock, self.journal)

    def writer(self, context: ObjectContext, *, is_journaled: bool = True) -> Writer:
        return Writer(
            context, self.options, self.journal if is_journaled else None, self.lock.check
        )

    def write(self, step: Step, goal: Goal, writer: Writer, now: Conflict) -> Written | Conflict:
        """Makes one attempt at a step that has passed the guard."""
        operation, live, merge = step.operation, step.live, step.merge
        if operation is Operation.REPLACE or (
            operation is Operation.RERUN and not writer.has_lost_answer
        ):
            written = self._recreate(step, goal, writer)
            if isinstance(written, Conflict):
                return written
            return Written(Result.REPLACED, live, written, Method.REPLACE)
        if operation is Operation.CREATE or (operation is Operation.SERVER_SIDE and not live):
            return self._create(step, writer, now.live)
        if live is None:
            return Written(step.result, None, Live({}))
        if operation is Operation.DELETE:
            return writer.delete(live, step.purpose.cascade)
        if operation is Operation.SERVER_SIDE and merge:
            return self._apply_on_server(merge, writer)
        is_due = operation is Operation.UPDATE and not (merge and self._is_futile(merge, writer))
        return writer.update(live, step.wanted if is_due or step.leaves_set else live)

    def check_successor(self, step: Step, writer: Writer) -> Conflict | None:
        return replacing.check_successor(step, writer)

    def check_unchanged(self, step: Step, context: ObjectContext) -> None:
        """Looks at a step that sends nothing."""

    def confirm(self, step: Step, goal: Goal, written: Written, context: ObjectContext) -> None:
        """Says what a write has overwritten, and checks what the server has stored."""
        context.note(*map(on_overwritten, step.merge.overwrites if step.merge else ()))
        if step.live:
            goal.check(step, written.after, written.before or step.live, context)

    def as_observed(self, written: Written, context: ObjectContext) -> Live | None:
        """Returns a StatefulSet once its controller has seen the write."""

        def observed() -> Live | None:
            live = context.api.get()
            seen = dig(live, "status", "observedGeneration")
            return live if seen == dig(live, "metadata", "generation") else None

        return poll_until(observed, _CONTROLLER_SECONDS)

    def _recreate(self, step: Step, goal: Goal, writer: Writer) -> Live | Conflict:
        if step.operation is Operation.REPLACE:
            return replacing.Recreation(step, goal, writer).run()
        assert step.live
        if conflict := replacing.delete_last_run(step, writer):
            return conflict
        if not writer.is_gone_within(step.live, seconds := self.options.timeout):
            raise Failure(Code.TIMEOUT, f"its last run is still there after {seconds:g}s")
        written = self._create(step, writer)
        return written if isinstance(written, Conflict) else written.after

    def _create(self, step: Step, writer: Writer, old: Live | None = None) -> Written | Conflict:
        if step.merge and step.merge.is_server_side:
            return self._apply_on_server(step.merge, writer)
        if old and is_terminating(old) and not writer.is_gone_within(old, self.options.timeout):
            raise Failure(Code.TERMINATING, "it is still being deleted; try again once it is gone")
        return writer.create(step.wanted)

    def _apply_on_server(self, plan: ObjectPlan, writer: Writer) -> Written | Conflict:
        return server_side.ServerSide(plan, writer).write()

    def _is_futile(self, plan: ObjectPlan, writer: Writer) -> bool:
        """Whether the server would undo all that the plan changes, as a dry run confirms.

        Sending one would move the time in managedFields, and so the version, on every run.
        """
        live = plan.live
        if not live or plan.changes_records or same(plan.wanted, live) or plan.effects:
            return False
        # The server may drop a field that is added, and admission may fill a list that is cut.
        changes = changes_between(live, plan.wanted, plan.schema)
        if not any(each.before is MISSING or isinstance(each.before, list) for each in changes):
            return False
        answer = self.dry_run().writer(writer.context).update(live, plan.wanted)
        return isinstance(answer, Written) and answer.result is Result.UNCHANGED

    def dry_run(self) -> "DryBackend":
        """Returns the backend with which to try writes out first."""
        return DryBackend(replace(self.options, dry_run=DryRun.SERVER), self.lock)


class DryBackend(Backend):
    """Has the server judge each write, and store none."""

    def writer(self, context: ObjectContext, *, is_journaled: bool = True) -> Writer:
        return DryWriter(context, self.options)

    def confirm(self, step: Step, goal: Goal, written: Written, context: ObjectContext) -> None:
        """Nothing has been stored."""

    def as_observed(self, written: Written, context: ObjectContext) -> Live | None:
        """With another template, no pod has the revision that the controller would work out."""
        sides = (dig(each, "spec", "template") for each in (written.before, written.after))
        return written.after if same(*sides) else Live(omit(written.after, "status"))

    def _recreate(self, step: Step, goal: Goal, writer: Writer) -> Live | Conflict:
        if step.operation is Operation.RERUN:
            return replacing.delete_last_run(step, writer) or Live(step.wanted)
        assert step.live
        self._check_restorable(step, writer)
        return writer.delete_once(step.live, step.purpose.cascade) or Live(step.wanted)

    def _check_restorable(self, step: Step, writer: Writer) -> None:
        replacing.restorable_copy(step, writer)

    def _create(self, step: Step, writer: Writer, old: Live | None = None) -> Written | Conflict:
        """What an undo brings back may need a Namespace or an owner that it has not really made."""
        return super()._create(step, writer, old) if step.merge else predicted(step)

    def _apply_on_server(self, plan: ObjectPlan, writer: Writer) -> Written | Conflict:
        return server_side.ServerSide(plan, writer).try_out()

    def _is_futile(self, plan: ObjectPlan, writer: Writer) -> bool:
        return False

    def dry_run(self) -> "DryBackend":
        return self

    def validate(self, step: Step, context: ObjectContext) -> None:
        """Checks a manifest against its schema, in the place of the server."""
        if step.merge is None or self.options.validation == "Ignore":
            return
        for problem in validation.problems(step.merge.intent.config, context.schema):
            if self.options.validation == "Strict" or not problem.is_unknown_field:
                raise Failure(Code.INVALID, problem.message)
            context.warn(problem.message)


class PredictingBackend(DryBackend):
    """Says what each write would do, and needs only the right to read."""

    def writer(self, context: ObjectContext, *, is_journaled: bool = True) -> Writer:
        return PredictingWriter(context, self.options)

    def write(self, step: Step, goal: Goal, writer: Writer, now: Conflict) -> Written | Conflict:
        self.validate(step, writer.context)
        return predicted(step) if step.merge else super().write(step, goal, writer, now)

    def check_successor(self, step: Step, writer: Writer) -> Conflict | None:
        return None

    def check_unchanged(self, step: Step, context: ObjectContext) -> None:
        self.validate(step, context)

    def _check_restorable(self, step: Step, writer: Writer) -> None:
        """Only the server could tell."""


def predicted(step: Step) -> Written:
    live, merge = step.live, step.merge
    if step.result in (Result.UNCHANGED, Result.PRUNED):
        return Written(step.result, live, live or Live({}))
    method = Method.SERVER_SIDE if step.operation is Operation.SERVER_SIDE else Method.PATCH
    method = Method.REPLACE if step.result is Result.REPLACED else method
    changes = (
        tuple(Change(row.path, row.live, row.wanted) for row in merge.effects) if merge else None
    )
    return Written(step.result, live, Live(step.wanted), method if live else None, changes)


def backend_for(
    session: Session, options: WriteOptions | RunOptions, applyset: ApplySet | None = None
) -> Backend:
    """Chooses the backend. A real one starts the undo file, which even an idle run leaves."""
    run = options if isinstance(options, RunOptions) else RunOptions(options)
    write, server = run.write, session.transport.server
    if write.dry_run is not DryRun.NONE:
        kind = DryBackend if write.dry_run is DryRun.SERVER else PredictingBackend
        return kind(write, Lock(session, None, run.wait.timeout))
    lock = Lock(session, applyset, run.wait.timeout)
    if not (write.undo_file or run.rolls_back):
        return Backend(write, lock)
    header = header_for(server, applyset.parent if applyset else None, lock.run)
    undo_file = Path(write.undo_file) if write.undo_file else None
    journal = Journal(header, undo_file, Journals(server).new_path() if run.rolls_back else None)
    return Backend(write, lock, journal)
