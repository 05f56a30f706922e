"""The start of a command: reading its input, connecting, and naming what earlier runs left."""

from typing import TYPE_CHECKING

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.local.unfinished import Backups, Journals, restore_command, undo_command
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, select

if TYPE_CHECKING:
    from kubectl_lastapplied.state.members import Members


def open_session(connection: Connection, listener: Listener) -> Session:
    """Connects, and warns of each replace or rollback that an earlier run left unfinished."""
    session = Session(connection, listener)
    for backup in Backups(session.transport.server).left_over():
        listener.warn(
            "a replace on this cluster has not finished; if its object is missing, restore it "
            f"with `{restore_command(backup, session.flags)}`, then delete that file"
        )
    for journal in Journals(session.transport.server).left_over():
        from kubectl_lastapplied.state.stale_journals import is_superseded

        if not is_superseded(session, journal):
            listener.warn(
                "a run with --rollback-on-failure has not finished; undo it with "
                f"`{undo_command(journal, session.flags)}`, or delete that file"
            )
    return session


def open_input(
    connection: Connection, query: Query, listener: Listener
) -> tuple[Session, list[Manifest]]:
    """Reads all input, and only then connects."""
    manifests = query.manifests(
        listener, None if connection.namespace_is_default else connection.namespace
    )
    listener.check_warnings()
    return open_session(connection, listener), manifests


def members_of(session: Session, parent: Ref) -> "Members":
    from kubectl_lastapplied.state.applyset import ApplySet
    from kubectl_lastapplied.state.members import Members

    return Members(session, ApplySet(session, parent))


def open_targets(
    connection: Connection, query: Query, listener: Listener, *, metadata_only: bool
) -> tuple[Session, list[Selected]]:
    session, manifests = open_input(connection, query, listener)
    if query.applyset:
        return session, query.among(members_of(session, query.applyset).selected)
    targets = select(session, query, manifests, metadata_only=metadata_only)
    if not targets:
        listener.note("no objects found")
    return session, targets
