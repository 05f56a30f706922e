"""What is waited for, and following it."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.watch import Feed, Place, Watcher
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live

TICK_SECONDS = 0.25
LAST_LOOK_SECONDS = 3


@frozen
class Awaited:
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
