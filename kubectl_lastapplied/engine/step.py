"""Carrying out one object's step, whichever command planned it.

After a conflict the step is planned again, and so it is if the server refuses fields that the
planner can do without. If an update is invalid, --force falls back to a replace.
"""

from dataclasses import dataclass, field, replace
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Live,
    is_terminating,
    same,
    version_of,
)
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.plan import immutable
from kubectl_lastapplied.core.plan.apply import replacement_for
from kubectl_lastapplied.core.plan.digest import is_as_planned
from kubectl_lastapplied.core.plan.drift import on_overwritten
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step, Written
from kubectl_lastapplied.engine.delete import is_gone_within
from kubectl_lastapplied.engine.dependents import Remaining
from kubectl_lastapplied.engine.plan import Planner
from kubectl_lastapplied.engine.replace import replace_object, rerun
from kubectl_lastapplied.engine.result import Conflict
from kubectl_lastapplied.engine.server_side import ServerSide
from kubectl_lastapplied.engine.writer import Writer, retrying, update
from kubectl_lastapplied.targets.context import ObjectContext


@dataclass(frozen=True)
class Done(Written):
    """What came of a step, with the step as it was last planned."""

    step: Step = field(kw_only=True)
    is_unchecked: bool = False

    @classmethod
    def of(cls, written: Written, step: Step) -> "Done":
        return cls(**vars(written), step=step)


@dataclass
class StepRunner:
    context: ObjectContext
    planner: Planner
    options: WriteOptions
    remaining: Remaining | None = None
    """What the guards go by. A run that deletes has to have it."""
    expected: Done | None = None
    """What the dry run said, if the write has to keep to that."""
    _refused: list[Path] = field(default_factory=list)

    def plan(self, live: Live | None) -> Step:
        return self.planner(self.context, live, self._refused)

    def run(self, first: Step, *, may_replace: bool = True) -> Done | Step:
        """Carries the step out.

        Without `may_replace`, a replace is returned instead. It belongs on the main thread, which
        alone hears Ctrl-C and can then restore the object.
        """
        if first.operation is Operation.NONE and first.live and not self._has_conditions(first):
            self._remark_on(first)
            return Done(Result.UNCHANGED, first.live, first.live, step=first)
        pending = [first]

        def attempt(now: Conflict) -> Done | Step | Conflict:
            step = pending.pop() if pending else self.plan(now.live)
            self._check_expected(step, now)
            if first.live is not None:
                self._check_version(step, now)
            if step.operation is Operation.DELETE and step.deletion and self.remaining:
                step = self.remaining.guarded(step)
            if step.operation is Operation.REPLACE and not may_replace:
                return step
            try:
                written = self._write(step, writer, now)
            except ApiError as error:
                fallback = self._fallback(error, step)
                pending.extend([fallback] if fallback else [])
                return Conflict(step.live)
            return written if isinstance(written, Conflict) else self._done(written, step)

        with Writer(self.context, self.options) as writer:
            return retrying(self.context.target.live, attempt)

    def _has_conditions(self, step: Step) -> bool:
        is_validated = self.options.dry_run is DryRun.CLIENT
        return bool(is_validated or self.expected or (step.merge and step.merge.intent.version))

    def finish(self, step: Step) -> Done:
        done = self.run(step)
        assert isinstance(done, Done)
        return done

    def predict(self, step: Step, *, validate: bool) -> Done:
        """Says what the step would do, where the server cannot be asked."""
        self._remark_on(step)
        return Done.of(self._predicted(step, validate=validate), step)

    def _write(self, step: Step, writer: Writer, now: Conflict) -> Written | Conflict:
        context, options, live, merge = self.context, self.options, step.live, step.merge
        operation = step.operation
        if merge and options.dry_run is DryRun.CLIENT:
            return self._predicted(step, validate=True)
        if operation is Operation.RERUN and live and not writer.has_lost_answer:
            return rerun(context, step, options, partial(self._create, step, writer))
        if operation is Operation.REPLACE:
            return replace_object(context, step, options)
        if operation is Operation.CREATE or (operation is Operation.SERVER_SIDE and not live):
            return self._create(step, writer, now.live)
        if live is None:
            return Written(step.result, None, Live({}))
        if operation is Operation.DELETE:
            return writer.delete(live, step.deletion.cascade if step.deletion else None)
        if operation is Operation.SERVER_SIDE and merge:
            return ServerSide(context, merge, options).write(writer)
        is_due = operation is Operation.UPDATE and not (merge and self._is_futile(merge))
        return writer.update(live, step.wanted if is_due or step.leaves_set else live)

    def _create(self, step: Step, writer: Writer, old: Live | None = None) -> Written | Conflict:
        if step.merge and step.merge.is_server_side:
            return ServerSide(self.context, step.merge, self.options).write(writer)
        if self.options.is_dry and not step.merge:
            return self._predicted(step, validate=False)
        if (
            old
            and is_terminating(old)
            and not is_gone_within(self.context, old, self.options.timeout)
        ):
            raise Failure(Code.TERMINATING, "it is still being deleted; try again once it is gone")
        return writer.create(step.wanted)

    def _fallback(self, error: ApiError, step: Step) -> Step | None:
        """Returns the step to try next, or None to plan again. Raises if there is no fallback."""
        if step.operation not in (Operation.UPDATE, Operation.SERVER_SIDE) or not step.live:
            raise error
        is_invalid = error.has_status(422)
        found = step.refused_fields(error.causes) if is_invalid and step.refused_fields else []
        if new := [path for path in dict.fromkeys(found) if path not in self._refused]:
            self._refused += new
            return None
        merge = step.merge
        if merge is None or not error.is_invalid_object:
            raise error
        message = None if error.is_denial else immutable.explained(error.causes, merge)
        if merge.is_server_side or not self.options.force:
            if message is None:
                raise error
            message += f"; {immutable.way_out(merge)}"
            raise Failure(error.code, message, may_be_written=error.may_be_written)
        if self.expected and self.expected.result is not Result.REPLACED:
            raise _changed_meanwhile()
        return replacement_for(merge, self.options, message or error.message)

    def _done(self, written: Written, step: Step) -> Done:
        """Gives the fields their owners, and checks what the server has stored."""
        self._remark_on(step)
        if step.owners and step.operation is not Operation.REPLACE:
            before, owners = written.before or step.live or written.after, step.owners
            if not self.options.is_dry:
                owned = update(
                    self.context, written.after, lambda now: owners(now, before), self.options
                )
                is_first = written.result is Result.UNCHANGED
                written = owned if is_first else replace(written, after=owned.after)
            elif (
                written.result is Result.UNCHANGED
                and owners(written.after, before) != written.after
            ):
                written = replace(written, result=Result.CONFIGURED)
        if step.check and step.live and not self.options.is_dry:
            step.check(written.after, written.before or step.live)
        return Done.of(written, step)

    def _predicted(self, step: Step, *, validate: bool) -> Written:
        live, merge = step.live, step.merge
        if validate and merge and self.options.validation != "Ignore":
            self._validate(merge.intent.config)
        if step.result in (Result.UNCHANGED, Result.PRUNED):
            return Written(step.result, live, live or Live({}))
        method = Method.SERVER_SIDE if step.operation is Operation.SERVER_SIDE else Method.PATCH
        method = Method.REPLACE if step.result is Result.REPLACED else method
        changes = (
            tuple(Change(row.path, row.live, row.wanted) for row in merge.effects)
            if merge
            else None
        )
        return Written(step.result, live, Live(step.wanted), method if live else None, changes)

    def _check_expected(self, step: Step, now: Conflict) -> None:
        planned = self.expected.step.merge if self.expected else None
        if not (planned and step.merge) or (now.may_be_ours and step.result is Result.UNCHANGED):
            return
        # The fields that the server refused in the dry run are found again in the same way.
        is_halfway = planned.clashes != step.merge.clashes and step.live == planned.live
        if not (is_halfway or is_as_planned(step.merge, planned)):
            raise _changed_meanwhile()

    def _check_version(self, step: Step, now: Conflict) -> None:
        merge, live = step.merge, step.live
        version = merge and merge.intent.version
        if not (merge and version and live) or version == version_of(live):
            return
        if not (now.may_be_ours and (merge.is_server_side or same(merge.wanted, live))):
            raise Failure(
                Code.STALE_VERSION,
                f"the file's metadata.resourceVersion is {version} and the object is at "
                f"{version_of(live)}; export it again, or remove that field",
            )

    def _is_futile(self, plan: ObjectPlan) -> bool:
        """Whether the server would undo all that the plan changes, as a dry run confirms.

        Sending one would move the time in managedFields, and so the version, on every run.
        """
        live = plan.live
        if not live or plan.changes_records or self.options.is_dry or same(plan.wanted, live):
            return False
        changes = changes_between(live, plan.wanted, plan.schema)
        if plan.effects or not any(map(_may_be_undone, changes)):
            return False
        dry = Writer(self.context, replace(self.options, dry_run=DryRun.SERVER))
        answer = dry.update(live, plan.wanted)
        return isinstance(answer, Written) and answer.result is Result.UNCHANGED

    def _remark_on(self, step: Step) -> None:
        self.context.note(*step.notes)
        if step.merge and not self.options.is_dry:
            self.context.note(*map(on_overwritten, step.merge.overwrites))
        self.context.warn(*step.warnings)

    def _validate(self, config: Config) -> None:
        for problem in validation.problems(config, self.context.schema):
            if self.options.validation == "Strict" or not problem.is_unknown_field:
                raise Failure(Code.INVALID, problem.message)
            self.context.warn(problem.message)


def carry_out(context: ObjectContext, live: Live, planner: Planner, options: WriteOptions) -> Done:
    """Plans and carries out the step of an object that is no part of a larger run."""
    runner = StepRunner(context, planner, options)
    return runner.finish(runner.plan(live))


def _may_be_undone(change: Change) -> bool:
    """Whether it adds a field that the server may drop, or cuts a list that admission fills."""
    return change.before is MISSING or isinstance(change.before, list)


def _changed_meanwhile() -> Failure:
    return Failure(Code.PLAN_CHANGED, "not written: it changed after it was planned; plan again")
