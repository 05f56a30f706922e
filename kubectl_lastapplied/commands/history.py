"""history, and view --applyset: reading the revisions of an ApplySet."""

from dataclasses import replace
from typing import NamedTuple

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_session
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.release_state import lock_on
from kubectl_lastapplied.core.config.revisions import UNFINISHED, Revision
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome, Outcomes, Printout, Result
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.members import Members

# A run renews its lock twice in this time.
_RENEWAL_SECONDS = 4.5


class History(NamedTuple):
    revisions: list[Revision]
    applied_since: str | None


def history(connection: Connection, parent: Ref, listener: Listener) -> History:
    session = open_session(connection, listener)
    applyset = ApplySet(session, parent)
    applyset.require()
    lock = held_lock(applyset)
    revisions, since = [as_of_now(each, lock) for each in applyset.index.revisions], None
    try:
        if revisions and not lock:
            since = Members(session, applyset).applied_since
    except Failure as error:
        listener.note(f"the members were not compared with the revisions: {error.message}")
    if since or not revisions:
        listener.note(since or "the set has no revision")
    return History(revisions, since)


def held_lock(applyset: ApplySet) -> Object:
    """Returns the lock, unless it is no longer renewed because its run was killed."""
    seen = lock_on(applyset.live)

    def has_moved() -> bool:
        applyset.live = applyset.context.api.get()
        return lock_on(applyset.live) != seen

    is_held = bool(seen) and poll_until(has_moved, _RENEWAL_SECONDS, 0.25)
    return lock_on(applyset.live) if is_held else {}


def as_of_now(revision: Revision, lock: Object) -> Revision:
    is_running = revision.status == UNFINISHED and revision.run == lock.get("run")
    return replace(revision, status="running") if is_running else revision


def view_revision(
    connection: Connection, parent: Ref, number: int | None, listener: Listener
) -> Outcomes:
    applyset = ApplySet(open_session(connection, listener), parent)
    applyset.require()
    revision = applyset.index.current if number is None else applyset.index.numbered(number)
    if revision is None:
        raise Failure(Code.REVISION, "the set has no current revision; see `history`")
    for manifest in applyset.snapshot(revision).manifests:
        is_masked = listener.show_secrets and secrets.masked_paths(manifest)
        notes = ("the revision does not store its values",) if is_masked else ()
        yield Outcome(Ref.of(manifest), Result.UNCHANGED, Printout(manifest), notes=notes)
