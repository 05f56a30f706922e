"""Waiting until deleted objects have disappeared."""

import time
from collections.abc import Callable, Sequence

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.watch import Feed, Watcher
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import as_list, dig, uid_of
from kubectl_lastapplied.core.outcome import Amendment
from kubectl_lastapplied.core.readiness.status import State, Status, waiting
from kubectl_lastapplied.engine.wait.awaited import (
    LAST_LOOK_SECONDS,
    TICK_SECONDS,
    Awaited,
    doubt_about,
    follow,
)


def await_gone(
    session: Session, deleted: Sequence[Awaited], timeout: float, meanwhile: Callable[[], None]
) -> list[Amendment]:
    """Returns a failure for each object that is still there. A new one of its name is another."""
    deadline = time.monotonic() + timeout
    with Watcher(session) as watcher:
        feeds = follow(watcher, deleted, metadata_only=True)

        def look() -> dict[Ref, str]:
            statuses = {each.ref: _status(each, feeds[each.place]) for each in deleted}
            session.listener.awaiting(statuses)
            return {ref: s.reason for ref, s in statuses.items() if s.state is State.WAITING}

        try:
            watcher.await_answers(LAST_LOOK_SECONDS)
            while (left := look()) and time.monotonic() < deadline:
                meanwhile()
                watcher.await_change(TICK_SECONDS)
            if left:
                watcher.renew()
                watcher.await_answers(LAST_LOOK_SECONDS)
                left = look()
        finally:
            session.listener.awaiting({})
        reasons = {
            each.ref: doubt_about(feeds[each.place]) or left[each.ref]
            for each in deleted
            if each.ref in left
        }
    overdue = f"deleted, but not gone after {timeout:g}s"
    return [
        Amendment(ref, error=Failure(Code.TIMEOUT, f"{overdue}: {reason}"))
        for ref, reason in reasons.items()
    ]


def _status(deleted: Awaited, feed: Feed) -> Status:
    live = deleted.live if feed.objects is None else feed.objects.get(deleted.ref.name)
    if live is None or uid_of(live) != uid_of(deleted.live):
        return Status(State.GONE)
    finalizers = ", ".join(as_list(dig(live, "metadata", "finalizers")))
    return waiting(f"finalizers hold it: {finalizers}" if finalizers else "it is terminating")
