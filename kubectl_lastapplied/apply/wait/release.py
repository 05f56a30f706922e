"""The two waits of an apply: for what it has written, and for what it has pruned."""

from typing import TYPE_CHECKING

from kubectl_lastapplied.apply.wait.awaited import Awaited
from kubectl_lastapplied.apply.wait.gone import await_gone
from kubectl_lastapplied.apply.wait.ready import await_ready
from kubectl_lastapplied.apply.writing import Pass
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Amendment, Result
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.targets.select import Target

if TYPE_CHECKING:
    from kubectl_lastapplied.apply.undo.rollback import Rollback


def await_release(
    session: Session, written: Pass, refs: list[Ref], wait: WaitOptions, rollback: "Rollback | None"
) -> list[Amendment]:
    """Waits for every object, and stands the rollback down unless the release is to blame."""
    awaited = []
    for ref in refs:
        applied = written.applied[ref.key]
        is_changed = applied.result is not Result.UNCHANGED
        is_decisive = not rollback or is_changed or ref.key in rollback.were_ready
        resource = written.resources[ref.key]
        awaited.append(Awaited(resource, ref, applied.after, is_changed, ends_wait=is_decisive))
    found = await_ready(session, awaited, wait)
    unready = [each for each, readiness in zip(awaited, found, strict=True) if readiness.error]
    if rollback and not any(each.ends_wait for each in unready):
        rollback.stand_down()
        if unready:
            session.listener.note(
                "nothing is taken back: what is not ready is unchanged, and was not ready before"
            )
    return found


def await_pruned(session: Session, pruned: list[Target], timeout: float) -> list[Amendment]:
    return await_gone(session, [Awaited(t.resource, t.ref, t.existing) for t in pruned], timeout)
