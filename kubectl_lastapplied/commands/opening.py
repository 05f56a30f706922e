"""What every command does first: read all input, then connect."""

from kubectl_lastapplied.cluster.kubeconfig import Connection
from kubectl_lastapplied.cluster.query import Query
from kubectl_lastapplied.cluster.selecting import Selected, select
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.text.manifests import Manifest


def open_input(
    connection: Connection, query: Query, listener: Listener
) -> tuple[Session, list[Manifest]]:
    manifests = query.manifests(listener)
    listener.check_warnings()
    return Session(connection, listener), manifests


def open_targets(
    connection: Connection, query: Query, listener: Listener, *, metadata_only: bool
) -> tuple[Session, list[Selected]]:
    session, manifests = open_input(connection, query, listener)
    targets = select(session, query, manifests, metadata_only=metadata_only)
    if not targets:
        listener.note("no objects found")
    return session, targets
