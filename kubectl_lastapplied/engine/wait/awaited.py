"""What is waited for, following it, and waiting until deleted objects have disappeared."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.watch import Feed, Place, Watcher
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, as_list, dig, uid_of
from kubectl_lastapplied.core.outcome import Amendment
from kubectl_lastapplied.core.readiness.status import State, Status, waiting

TICK_SECONDS = 0.25
LAST_LOOK_SECONDS = 3


class Awaited(NamedTuple):
    resource: Resource
    ref: Ref
    live: Live
    """As last written or read: whole for readiness, and at least its uid for a deletion."""
    was_written: bool = False
    """This run changed it, so the conditions in `live` are about an earlier version."""
    ends_wait: bool = True
    """Whether its failure stops the wait for the others."""
    overwritten: Callable[[Live], str | None] | None = None
    """Says who has undone this run's change in a later version of the object."""

    @property
    def place(self) -> Place:
        return Place(self.resource, self.ref.namespace)


def follow(
    watcher: Watcher, objects: Iterable[Awaited], *, metadata_only: bool = False
) -> dict[Place, Feed]:
    """Starts one feed for each type and namespace among the objects."""
    names: dict[Place, set[str]] = defaultdict(set)
    for each in objects:
        names[each.place].add(each.ref.name)
    return {
        place: watcher.follow(place, names[place], metadata_only=metadata_only) for place in names
    }


def doubt_about(feed: Feed | None) -> str | None:
    """Why what is known of an object may be out of date."""
    if feed and feed.problem:
        return f"it could not be read again: {feed.problem.message}"
    return "the server has stopped answering" if feed and not feed.has_answered else None


def await_gone(
    session: Session, deleted: Sequence[Awaited], timeout: float, tick: Callable[[], None]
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
                tick()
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
