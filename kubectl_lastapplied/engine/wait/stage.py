"""What a stage waits for: its hooks or its wave, the whole release, or its deletions."""

import contextlib
import shlex
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.merge.recreate import has_finished
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import JOB, POD
from kubectl_lastapplied.core.model.values import Live, is_terminating, version_of
from kubectl_lastapplied.core.outcome import Amendment, Result
from kubectl_lastapplied.core.plan.preview import overwritten
from kubectl_lastapplied.core.plan.step import Operation
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.engine.plan import Stage
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.engine.wait.awaited import Awaited, await_gone
from kubectl_lastapplied.engine.wait.ready import await_ready
from kubectl_lastapplied.targets.select import Target

if TYPE_CHECKING:
    from kubectl_lastapplied.engine.execution import Execution


def await_stage(execution: "Execution", stage: Stage) -> None:
    """Waits, reports what came of it, and adds what is not ready to the execution's failures."""
    if execution.failed and not execution.plan.is_undo and not stage.awaits_deletion:
        return
    found = _readiness(execution, stage) if stage.awaits else []
    found += _deletions(execution, stage) if stage.awaits_deletion else []
    for each in found:
        execution.failed |= {each.ref.key} if each.error else set()
        execution.report(each)


def _readiness(execution: "Execution", stage: Stage) -> list[Amendment]:
    session, options = execution.session, execution.options
    first = {task.target.ref.key: task.live for task in execution.plan.tasks}
    awaited = []
    for ref in (execution.resolved.get(each, each) for each in stage.awaits):
        done = execution.done.get(ref.key)
        if not done or not done.after or done.step.operation in (Operation.KEEP, Operation.DELETE):
            continue
        live, target = done.after, execution.targets[ref.key]
        if is_terminating(live) and execution.plan.is_undo:
            continue
        if not (stage.is_verdict or rules.can_change(live, options.wait.ready_when)):
            continue
        is_changed = done.result is not Result.UNCHANGED
        was_ready = rules.status_of(first.get(ref.key) or live, options.wait.ready_when).is_ready
        # What was broken before, and is untouched, is no reason to cut the others' wait short.
        is_decisive = is_changed or was_ready or not (options.rolls_back and stage.is_verdict)
        is_decisive &= not stage.awaits_all
        holds = partial(_overwritten, session, target, done) if is_changed else None
        awaited.append(Awaited(target.resource, target.ref, live, is_changed, is_decisive, holds))
    meanwhile = partial(execution.meanwhile, stage)
    found, latest = await_ready(session, awaited, options.wait, meanwhile) if awaited else ([], [])
    for each, live in zip(awaited, latest, strict=True):
        if has_finished(live):
            # Its TTL may remove it before a later wait, and it needs nothing any more.
            execution.done[each.ref.key] = replace(execution.done[each.ref.key], after=live)
            execution.remaining.put(each.ref.key, live)
    unready = [each for each, result in zip(awaited, found, strict=True) if result.error]
    execution.is_blameless = bool(unready) and not any(each.ends_wait for each in unready)
    hook_refs = {task.target.ref for task in stage.tasks if task.hook}
    return [_with_logs(session, each) if each.ref in hook_refs else each for each in found]


def _overwritten(session: Session, target: Target, done: Done, now: Live) -> str | None:
    if done.step.merge is None or version_of(now) == version_of(done.after):
        return None
    with contextlib.suppress(Failure):
        return overwritten(done, done.step.merge, now, session.schemas.of(target.resource))
    return None


def _with_logs(session: Session, found: Amendment) -> Amendment:
    ref, error = found.ref, found.error
    if not error or ref.group_kind not in (JOB, POD):
        return found
    words = ["kubectl", "logs", f"{ref.kind.lower()}/{ref.name}", "-n", ref.namespace]
    message = f"the hook is {error.message}; see `{shlex.join([*words, *session.flags])}`"
    return replace(found, error=Failure(error.code, message))


def _deletions(execution: "Execution", stage: Stage) -> list[Amendment]:
    """Waits for what the stage deleted, and for what was already terminating."""
    deleted = []
    for ref in [*(task.target.ref for task in stage.tasks), *stage.awaits]:
        done = execution.done.get(ref.key)
        if done and done.after and (done.result is Result.PRUNED or is_terminating(done.after)):
            deleted.append(Awaited(execution.targets[ref.key].resource, ref, done.after))
    timeout = execution.options.write.timeout
    return await_gone(execution.session, deleted, timeout, execution.check_lock) if deleted else []
