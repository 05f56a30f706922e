"""What a run finds out by dry runs before it writes: whether it would succeed, or do anything."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.merge.recreate import has_finished, has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import JOB, Key
from kubectl_lastapplied.core.outcome import Amendment, Outcome, Result, failed
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep
from kubectl_lastapplied.core.plan.options import DryRun, RunOptions
from kubectl_lastapplied.core.plan.step import Operation
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.events import Events
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import RunPlan, Stage
from kubectl_lastapplied.engine.step import Done


def preflight(
    session: Session, plan: RunPlan, applyset: ApplySet | None, options: RunOptions, events: Events
) -> dict[Key, Done] | None:
    """Makes the whole run as a dry run, if the flags ask for that.

    Returns what the writes have to keep to, or None after reporting why they must not start.
    """
    digest, is_dry = options.expected_digest, options.write.is_dry
    if not digest and (is_dry or not options.preflight):
        return {}
    outcomes: list[Outcome | Amendment] = []
    dry = Execution(session, plan, options if is_dry else _as_dry_run(options), outcomes.append)
    if applyset and not plan.home.tasks:
        applyset.add(plan.contents, dry.options.write)
    if dry.run([plan.home, *plan.stages]):
        dry.run(plan.prunes)
    failures = [each for each in outcomes if each.error]
    if options.rolls_back and not failures:
        failures += _obstacles_to_rollback(dry)
    for outcome in failures:
        events.report(outcome)
    if digest and digest != plan.digest:
        raise Failure(
            Code.PLAN_CHANGED,
            f"nothing was written: the plan's digest is now {plan.digest}, not {digest}; "
            "review the new plan with `kubectl lastapplied plan`",
        )
    if digest and failures:
        raise Failure(Code.PLAN_CHANGED, "nothing was written, since the plan would now fail")
    if failures:
        session.listener.note("nothing was written, since not all would succeed")
        return None
    checked = {key: each for key, each in dry.done.items() if each.before or not each.is_unchecked}
    return checked if digest else {}


def _as_dry_run(options: RunOptions) -> RunOptions:
    return replace(options, write=replace(options.write, dry_run=DryRun.SERVER))


def _obstacles_to_rollback(dry: Execution) -> Iterator[Outcome]:
    """Finds a Job that dooms the release, and what the user may create but not delete again."""
    session, deletable = dry.session, set[tuple[Resource, str]]()
    for key, done in dry.done.items():
        target, live = dry.targets[key], done.after
        ref, place = target.ref, (target.resource, target.ref.namespace)
        is_unchanged_job = ref.group_kind == JOB and done.step.merge and not done.step.merge.effects
        if (
            is_unchanged_job
            and done.result is not Result.REPLACED
            and has_finished(live)
            and not has_succeeded(live)
        ):
            words = ["kubectl", "delete", f"job/{ref.name}", "-n", ref.namespace, *session.flags]
            message = f"it has already failed; to run it again, first run `{shlex.join(words)}`"
            yield failed(ref, Failure(Code.NOT_READY, message))
        is_new = done.result is Result.CREATED and not done.is_unchecked
        if (
            not is_new
            or place in deletable
            or reason_to_keep(live, Deletion(Purpose.PRUNE), Dependents())
        ):
            continue
        try:
            ObjectWrites(session.api(target.resource, ref)).delete({}, None, dry_run=True)
        except ApiError as error:
            if error.status == 403 and not dry.unwritten.behind(error, target):
                yield failed(
                    ref, Failure(error.code, f"a rollback could not delete it: {error.message}")
                )
                continue
        deletable.add(place)


def needs_lock(session: Session, plan: RunPlan, applyset: ApplySet, options: RunOptions) -> bool:
    """Whether the run has anything to write, prune or wait for.

    A request that should change nothing is made as a dry run here, and then left out.
    """
    tasks, ready_when = plan.tasks, options.wait.ready_when
    is_recorded = applyset.live and applyset.state == plan.final_state
    if plan.needs_lock or not is_recorded or any(task.is_change or task.hook for task in tasks):
        return True
    if options.waits and not all(
        rules.status_of(t.live, ready_when).is_ready for t in tasks if t.live
    ):
        return True
    doubtful = [task for task in tasks if task.step and not task.step.sends_nothing]
    outcomes: dict[Key, Outcome | Amendment] = {}
    dry = Execution(session, plan, _as_dry_run(options), lambda e: outcomes.update({e.ref.key: e}))
    if not dry.run([Stage(tasks=doubtful)]):
        return True
    if any(each.result is not Result.UNCHANGED for each in dry.done.values()):
        return True
    for task in doubtful:
        outcome = outcomes[task.target.ref.key]
        assert task.step and isinstance(outcome, Outcome)
        task.step = replace(task.step, operation=Operation.NONE, warnings=outcome.warnings)
    return False
