"""Carrying out one object's plan: the write ladder, from create to replace."""

from dataclasses import field, replace

from kubectl_lastapplied.apply import immutable
from kubectl_lastapplied.apply.facts import Planner
from kubectl_lastapplied.apply.plan import Intent, ObjectPlan
from kubectl_lastapplied.apply.preview.fingerprint import is_as_planned
from kubectl_lastapplied.apply.replace.preflight import Replacement
from kubectl_lastapplied.apply.server_side import ServerSide
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.merge.exclusive_fields import clashing_field
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import MISSING, Live, same
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.result import Moved, Written
from kubectl_lastapplied.write.update import Writer, version_of

_ROUNDS = 8


@frozen
class Applied(Written):
    """A write, with the plan that it carried out."""

    plan: ObjectPlan = field(kw_only=True)
    is_unchecked: bool = False

    @classmethod
    def of(cls, written: Written, plan: ObjectPlan) -> "Applied":
        return cls(**vars(written), plan=plan)


@frozen
class Ladder:
    context: ObjectContext
    intent: Intent
    planner: Planner
    options: WriteOptions
    expected: Applied | None = None
    """What the dry run said, if the write has to keep to that."""

    def first_plan(self) -> ObjectPlan:
        clashes = self.expected.plan.clashes if self.expected else ()
        return self.planner.plan(self.context, self.intent, self.context.target.live, clashes)

    def needs_server(self, plan: ObjectPlan) -> bool:
        is_settled = plan.wanted is plan.live and not plan.is_server_side
        return not is_settled and self.options.dry_run is not DryRun.CLIENT

    def climb(self, live: Live | None, first: ObjectPlan | None = None) -> Applied | Replacement:
        """Plans and writes, and plans again whenever the object has moved.

        A replace is returned, not run: it belongs on the thread that hears Ctrl-C.
        """
        clashes = list(self.expected.plan.clashes if self.expected else ())
        step: Written | Moved = Moved(live)
        with Writer(self.context, self.options) as writer:
            while isinstance(step, Moved):
                plan = first or self.planner.plan(self.context, self.intent, step.live, clashes)
                first = None
                if live is not None:
                    self._check_version(plan, step)
                self._check_expected(plan, step)
                try:
                    step = self._write(plan, writer)
                except ApiError as error:
                    if not error.is_invalid_object or plan.live is None:
                        raise
                    if not (found := self._clashes(error, plan, clashes)):
                        return self._replacement(immutable.refusal(error, plan), plan)
                    clashes += found
                    step = Moved(plan.live)
        self._remark_on(plan)
        return Applied.of(step, plan)

    def finish(self, step: Applied | Replacement) -> Applied:
        """Runs the replace, if the climb ended in one."""
        for _ in range(_ROUNDS):
            if isinstance(step, Applied):
                return step
            done = step.run()
            step = self.climb(done.live) if isinstance(done, Moved) else Applied.of(done, step.plan)
        raise Failure(Code.CONFLICT, "it kept changing, so it was not replaced; try again")

    def predict(self, *, validate: bool) -> Applied:
        """Says what the apply would do, where the server cannot be asked."""
        plan = self.planner.plan(self.context, self.intent, self.context.target.live)
        self._remark_on(plan)
        return Applied.of(self._predicted(plan, validate=validate), plan)

    def _predicted(self, plan: ObjectPlan, *, validate: bool) -> Written:
        if validate and self.options.validation != "Ignore":
            self._validate()
        if plan.live is not None and plan.result is Result.UNCHANGED:
            return Written(Result.UNCHANGED, plan.live, plan.live)
        method = Method.SERVER_SIDE if plan.is_server_side else Method.PATCH
        changes = tuple(Change(row.path, row.live, row.wanted) for row in plan.effects)
        return Written(
            plan.result, plan.live, Live(plan.wanted), method if plan.live else None, changes
        )

    def _check_expected(self, plan: ObjectPlan, moved: Moved) -> None:
        if self.expected is None or (moved.may_be_ours and plan.result is Result.UNCHANGED):
            return
        if not is_as_planned(plan, self.expected.plan):
            raise _changed_meanwhile()

    def _write(self, plan: ObjectPlan, writer: Writer) -> Written | Moved:
        if plan.is_server_side and plan.live and self.options.force:
            self.context.note("--force does not replace an object that is applied server-side")
        if self.options.dry_run is DryRun.CLIENT:
            return self._predicted(plan, validate=True)
        if plan.is_server_side:
            return ServerSide(self.context, self.intent, plan, self.options).write(writer)
        if plan.live is None:
            return writer.create(plan.wanted)
        return writer.update(plan.live, plan.live if self._is_futile(plan) else plan.wanted)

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
        trial = Writer(self.context, replace(self.options, dry_run=DryRun.SERVER))
        step = trial.update(live, plan.wanted)
        return isinstance(step, Written) and step.result is Result.UNCHANGED

    def _check_version(self, plan: ObjectPlan, moved: Moved) -> None:
        version, live = self.intent.version, plan.live
        if not version or live is None or version == version_of(live):
            return
        if not (moved.may_be_ours and (plan.is_server_side or same(plan.wanted, live))):
            raise Failure(
                Code.STALE_VERSION,
                f"the file's metadata.resourceVersion is {version} and the object is at "
                f"{version_of(live)}; export it again, or remove that field",
            )

    def _clashes(self, error: ApiError, plan: ObjectPlan, known: list[Path]) -> list[Path]:
        """Finds the live-only fields that the server objects to, if they may be dropped."""
        if plan.is_server_side or not (self.options.fallback and self.options.overwrite):
            return []
        found = [clashing_field(c, plan.wanted, plan.file, plan.schema) for c in error.causes]
        return [path for path in dict.fromkeys(found) if path and path not in known]

    def _replacement(self, refusal: Failure, plan: ObjectPlan) -> Replacement:
        if plan.live is None or plan.is_server_side or not self.options.force:
            raise immutable.with_way_out(refusal, plan)
        if self.expected and self.expected.result is not Result.REPLACED:
            raise _changed_meanwhile()
        self._remark_on(plan)
        return Replacement(self.context, self.options, plan, plan.live, refusal)

    def _remark_on(self, plan: ObjectPlan) -> None:
        self.context.note(*plan.notes)
        self.context.warn(*plan.warnings)

    def _validate(self) -> None:
        for problem in validation.problems(self.intent.config, self.context.schema):
            if self.options.validation == "Strict" or not problem.is_unknown_field:
                raise Failure(Code.INVALID, problem.message)
            self.context.warn(problem.message)


def _may_be_undone(change: Change) -> bool:
    """Whether it adds a field that the server may drop, or cuts a list that admission fills."""
    return change.before is MISSING or isinstance(change.before, list)


def _changed_meanwhile() -> Failure:
    return Failure(Code.PLAN_CHANGED, "not written: it changed after it was planned; plan again")
