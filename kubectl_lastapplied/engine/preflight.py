"""What a run finds out by dry runs before it writes: whether it would succeed, or do anything."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.guard.model import Facts, Keep, Purpose
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.merge.recreate import has_finished, has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import JOB, Key
from kubectl_lastapplied.core.outcome import Amendment, Outcome, Result, failed
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.step import Operation
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.readiness.status import State
from kubectl_lastapplied.engine.backend import DryBackend
from kubectl_lastapplied.engine.dry_run import DryExecution
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.plan.model import Plan, Stage
from kubectl_lastapplied.state.applyset import ApplySet


def preflight(
    session: Session,
    plan: Plan,
    applyset: ApplySet | None,
    options: RunOptions,
    backend: DryBackend,
    report: Callable[[Outcome | Amendment], None],
) -> dict[Key, Done] | None:
    """Makes the whole run as a dry run.

    Returns what the writes have to keep to, or None after reporting why they must not start.
    """
    digest, outcomes = options.expected_digest, list[Outcome | Amendment]()
    dry = DryExecution(session, plan, options, backend, applyset, outcomes.append)
    if dry.run([*plan.home, *plan.release]):
        dry.run(plan.prune)
    failures = [each for each in outcomes if each.error]
    if options.rolls_back and not failures:
        failures += _obstacles_to_rollback(dry)
    for outcome in failures:
        report(outcome)
    if digest and digest != dry.digest:
        raise Failure(
            Code.PLAN_CHANGED,
            f"nothing was written: the plan's digest is now {dry.digest}, not {digest}; "
            "review the new plan with `kubectl lastapplied plan`",
        )
    if digest and failures:
        raise Failure(Code.PLAN_CHANGED, "nothing was written, since the plan would now fail")
    if failures:
        session.listener.note("nothing was written, since not all would succeed")
        return None
    checked = {
        k: done for k, done in dry.state.done.items() if done.before or not done.is_unchecked
    }
    return checked if digest else {}


def _obstacles_to_rollback(dry: DryExecution) -> Iterator[Outcome]:
    """Finds a Job that dooms the release, and what the user may create but not delete again."""
    session, deletable = dry.session, set[tuple[Resource, str]]()
    for done in dry.state.done.values():
        target, live = done.target, done.after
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
            or isinstance(guard(live, None, Purpose(), Facts()), Keep)
        ):
            continue
        try:
            ObjectWrites(session.api(target.resource, ref)).delete(
                {}, None, dry.backend.options.client_side
            )
        except ApiError as error:
            if error.status == 403 and not dry.prerequisites.explaining(error, target):
                yield failed(
                    ref, Failure(error.code, f"a rollback could not delete it: {error.message}")
                )
                continue
        deletable.add(place)


def if_idle(
    session: Session, plan: Plan, applyset: ApplySet, options: RunOptions, backend: DryBackend
) -> Plan | None:
    """Returns the plan for a run without the lock, if it has nothing to write, prune or wait for.

    A request that should change nothing is made as a dry run here, and then left out.
    """
    tasks, ready_when = plan.tasks, options.wait.ready_when
    is_recorded = applyset.live and applyset.state == plan.final_state
    if plan.needs_lock or not is_recorded or any(task.is_change or task.hook for task in tasks):
        return None
    lives = (task.live for task in tasks if task.live and options.waits)
    if any(rules.status_of(e, ready_when).state in (State.WAITING, State.FAILED) for e in lives):
        return None
    doubtful = {task: task.step for task in tasks if task.step and not task.step.sends_nothing}
    outcomes = list[Outcome | Amendment]()
    dry = DryExecution(session, plan, options, backend, applyset, outcomes.append)
    if not dry.run([Stage.of(list(doubtful))]):
        return None
    if any(each.result is not Result.UNCHANGED for each in dry.state.done.values()):
        return None
    warnings = {each.ref.key: each.warnings for each in outcomes if isinstance(each, Outcome)}
    return plan.with_steps(
        {
            task: replace(step, operation=Operation.NONE, warnings=warnings[task.ref.key])
            for task, step in doubtful.items()
        }
    )
