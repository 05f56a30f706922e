"""Carrying out a plan's wait: for hooks or a wave, for the whole release, or for deletions."""

import contextlib
import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.merge.recreate import has_finished
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import JOB, POD
from kubectl_lastapplied.core.model.values import Live, is_terminating, version_of
from kubectl_lastapplied.core.outcome import Amendment, Outcome, Result
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.preview import overwritten
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.engine.state import RunState
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.engine.wait.awaited import Awaited, await_gone
from kubectl_lastapplied.engine.wait.logs import Logs
from kubectl_lastapplied.engine.wait.ready import await_ready
from kubectl_lastapplied.plan.model import Plan, Wait
from kubectl_lastapplied.targets.select import with_live


def carry_out_wait(
    wait: Wait, plan: Plan, options: RunOptions, state: RunState, tick: Callable[[], None]
) -> Iterator[Amendment]:
    """Yields what came of it. `tick` is called again and again for as long as it lasts."""
    session, done = state.finder.session, state.done
    written = [
        done[ref.key] for ref in wait.ready if ref.key in done and ref.key not in state.failed
    ]
    for now in with_live(session, wait.unwritten):
        if isinstance(now, Outcome):
            yield Amendment(now.ref, False, now.error)
        elif live := now.live:
            step = Step(Operation.NONE, live)
            written.append(Done(Result.UNCHANGED, live, live, step=step, target=now))
    first = {task.ref.key: task.live for task in plan.tasks} if written else {}
    awaited = []
    for each in written:
        live, target, ready_when = each.after, each.target, options.wait.ready_when
        if not live or each.step.operation in (Operation.KEEP, Operation.DELETE):
            continue
        if (is_terminating(live) and plan.is_undo) or not (
            wait.is_verdict or rules.can_change(live, ready_when)
        ):
            continue
        is_changed = each.result is not Result.UNCHANGED
        was_ready = rules.status_of(first.get(target.ref.key) or live, ready_when).is_ready
        # What was broken before, and is untouched, is no reason to cut the others' wait short.
        is_decisive = is_changed or was_ready or not (options.rolls_back and wait.is_verdict)
        holds = partial(_overwritten, session, each) if is_changed else None
        ends_wait = is_decisive and not wait.awaits_all
        awaited.append(Awaited(target.resource, target.ref, live, is_changed, ends_wait, holds))
    if awaited:
        logs = None
        if options.wait.shows_logs:
            known = (obj for t in plan.tasks for obj in (t.live, t.config) if obj)
            logs = Logs(session, awaited, [*known, *state.finder.staying.values()])
        for result in _readiness(awaited, options, state, tick, logs):
            error = result.error
            if error and wait.hint:
                result = result._replace(error=Failure(error.code, f"{error.message}; {wait.hint}"))
            yield result
    deleted = [
        Awaited(each.target.resource, each.target.ref, each.after)
        for each in (done[ref.key] for ref in wait.gone if ref.key in done)
        if each.after and (each.result is Result.PRUNED or is_terminating(each.after))
    ]
    if deleted:
        yield from await_gone(session, deleted, options.write.timeout, tick)


def _readiness(
    awaited: list[Awaited],
    options: RunOptions,
    state: RunState,
    tick: Callable[[], None],
    logs: Logs | None,
) -> Iterator[Amendment]:
    def while_waiting() -> None:
        tick()
        if logs:
            logs.follow()

    session = state.finder.session
    found, latest = await_ready(session, awaited, options.wait, while_waiting)
    if logs:
        logs.finish(live for result, live in zip(found, latest, strict=True) if result.error)
    unready = [each for each, result in zip(awaited, found, strict=True) if result.error]
    state.is_blameless = bool(unready) and not any(each.ends_wait for each in unready)
    for result, live in zip(found, latest, strict=True):
        key = result.ref.key
        state.finder.stays(key, live)
        if has_finished(live) and key in state.done:
            # Its TTL may remove it before a later wait.
            state.done[key] = replace(state.done[key], after=live)
        yield (
            _with_logs(session, result)
            if hooks.runs_once(live) and key[:2] in (JOB, POD)
            else result
        )


def _overwritten(session: Session, done: Done, now: Live) -> str | None:
    if done.step.merge is None or version_of(now) == version_of(done.after):
        return None
    with contextlib.suppress(Failure):
        return overwritten(done, done.step.merge, now, session.schemas.of(done.target.resource))
    return None


def _with_logs(session: Session, found: Amendment) -> Amendment:
    ref, error = found.ref, found.error
    if not error:
        return found
    words = ["kubectl", "logs", f"{ref.kind.lower()}/{ref.name}", "-n", ref.namespace]
    message = f"the hook is {error.message}; see `{shlex.join([*words, *session.flags])}`"
    return found._replace(error=Failure(error.code, message))
