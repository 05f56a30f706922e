"""Carrying out one object's step, whichever command planned it.

After a conflict the step is planned again, and so it is if the server refuses fields that the goal
can do without. If an update is invalid, --force falls back to a replace.
"""

from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.diff.exact import changes_between, content
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Live, Object, same, version_of
from kubectl_lastapplied.core.outcome import Detail, Kept, Outcome, Result, Write
from kubectl_lastapplied.core.plan import remarks
from kubectl_lastapplied.core.plan.apply import replacement_for
from kubectl_lastapplied.core.plan.digest import is_as_planned
from kubectl_lastapplied.core.plan.preview import planned_from
from kubectl_lastapplied.core.plan.step import Operation, Step, Written
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.writer import Conflict, Writer
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Goal, Situation, guarded, step_for
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target


@dataclass(frozen=True, kw_only=True)
class Done(Written):
    """What came of a step, with the step as it was last planned."""

    step: Step
    target: Target
    is_unchecked: bool = False
    is_spared: bool = False
    """It is a hook that was there before, and the guard keeps it from its delete policy."""


@dataclass
class StepRunner:
    context: ObjectContext
    goal: Goal
    backend: Backend
    finder: FactFinder
    expected: Done | None = None
    """What the dry run said, if the write has to keep to that."""
    is_journaled: bool = True
    _refused: tuple[Path, ...] = ()

    def plan(self, live: Live | None) -> Step:
        return step_for(self.goal, Situation(self.context, live, self.finder, self._refused))

    def run(self, first: Step, *, may_replace: bool = True) -> Done | Step:
        """Carries the step out.

        Without `may_replace`, a replace is returned instead. It belongs on the main thread, which
        alone hears Ctrl-C and can then restore the object.
        """
        has_conditions = self.expected or (first.merge and first.merge.intent.version)
        if first.operation is Operation.NONE and first.live and not has_conditions:
            self.backend.check_unchanged(first, self.context)
            return self.done(Written(Result.UNCHANGED, first.live, first.live), first)
        pending, writer = [first], self.backend.writer(self.context, is_journaled=self.is_journaled)

        def attempt(now: Conflict) -> Done | Step | Conflict:
            step = pending.pop() if pending else self.plan(now.live)
            self._check_expected(step, now)
            if first.live is not None:
                _check_version(step, now)
            if step.operation is Operation.REPLACE and not may_replace:
                return step
            if step.destroys and not writer.has_lost_answer:
                # A mistake in the file is the real cause, whatever else would be refused.
                if step.wanted and (conflict := self.backend.check_successor(step, writer)):
                    return conflict
                step = guarded(step, Situation(self.context, step.live, self.finder))
            try:
                written = self.backend.write(step, self.goal, writer, now)
            except ApiError as error:
                pending.extend(filter(None, [self._fallback(error, step)]))
                return Conflict(step.live)
            return written if isinstance(written, Conflict) else self._finish(written, step, writer)

        return writer.retrying(self.context.target.live, attempt)

    def done(self, written: Written, step: Step) -> Done:
        self.context.note(*step.notes)
        self.context.warn(*step.warnings)
        return Done(**vars(written), step=step, target=self.context.target)

    def _fallback(self, error: ApiError, step: Step) -> Step | None:
        """Returns the step to try next, or None to plan again. Raises if there is no fallback."""
        if step.operation not in (Operation.UPDATE, Operation.SERVER_SIDE) or not step.live:
            raise error
        is_invalid = error.has_status(422)
        found = self.goal.refused_fields(step, error.causes, self.context) if is_invalid else []
        if new := [path for path in dict.fromkeys(found) if path not in self._refused]:
            self._refused += tuple(new)
            return None
        merge = step.merge
        if merge is None or not error.is_invalid_object:
            raise error
        message = None if error.is_denial else remarks.on_immutable_fields(error.causes, merge)
        if not (step.may_be_forced or (message and hooks.replaces_itself(merge.intent.config))):
            if message is None:
                raise error
            message += f"; {remarks.way_out(merge)}"
            raise Failure(error.code, message, may_be_written=error.may_be_written)
        if self.expected and self.expected.result is not Result.REPLACED:
            raise _changed_since_plan()
        return replacement_for(step, message or error.message, self.backend.options)

    def _finish(self, written: Written, step: Step, writer: Writer) -> Done:
        """Gives the fields their owners, and checks what the server has stored."""
        done, before = self.done(written, step), written.before or step.live or written.after

        def owners(now: Live) -> Object:
            return self.goal.owners(step, now, before, self.context)

        # A replace sees to that itself, as the last thing that Ctrl-C must not cut short.
        if step.operation is not Operation.REPLACE and owners(done.after) is not done.after:
            owned = writer.follow_up(done.after, owners)
            is_first = written.result is Result.UNCHANGED
            done = self.done(owned if is_first else replace(written, after=owned.after), step)
        self.backend.confirm(step, self.goal, done, self.context)
        return done

    def _check_expected(self, step: Step, now: Conflict) -> None:
        planned = self.expected.step.merge if self.expected else None
        if not (planned and step.merge) or (now.may_be_ours and step.result is Result.UNCHANGED):
            return
        # The fields that the server refused in the dry run are found again in the same way.
        is_halfway = planned.clashes != step.merge.clashes and step.live == planned.live
        if not (is_halfway or is_as_planned(step.merge, planned)):
            raise _changed_since_plan()


def _check_version(step: Step, now: Conflict) -> None:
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


def _changed_since_plan() -> Failure:
    return Failure(Code.PLAN_CHANGED, "not written: it changed after it was planned; plan again")


def carry_out(
    context: ObjectContext, live: Live, goal: Goal, backend: Backend, *, is_journaled: bool = True
) -> Done:
    """Plans and carries out the step of an object that is no part of a larger run."""
    finder = FactFinder(context.session, Outlook())
    runner = StepRunner(context, goal, backend, finder, is_journaled=is_journaled)
    done = runner.run(runner.plan(live))
    assert isinstance(done, Done)
    return done


def write_of(context: ObjectContext, written: Written) -> Write:
    """Describes a write in as much detail as the output wants."""
    detail = context.session.listener.detail
    write = Write(written.method, obj=written.after if detail is Detail.OBJECT else None)
    if detail is Detail.CHANGES and written.before and written.result is not Result.UNCHANGED:
        changes = written.predicted
        if changes is None:
            schema = context.schema_if_known
            before, after = content(written.before, schema), content(written.after, schema)
            changes = tuple(changes_between(before, after, schema))
        is_annotation_only = not changes and written.result is Result.CONFIGURED
        write = replace(write, changes=changes, annotation_only=is_annotation_only)
    return write


def outcome_of(context: ObjectContext, done: Done, *, is_plan: bool = False) -> Outcome:
    if done.step.operation is Operation.KEEP:
        return context.outcome(Result.UNCHANGED, Kept())
    if done.result is Result.PRUNED or not done.after:
        return context.outcome(done.result)
    write = write_of(context, done)
    if done.is_unchecked or done.step.is_partly_kept:
        write = replace(
            write, is_unchecked=done.is_unchecked, is_partly_kept=done.step.is_partly_kept
        )
    return context.outcome(done.result, planned_from(done.step, done, write) if is_plan else write)
