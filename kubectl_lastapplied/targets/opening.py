"""What every command does first: read all input, then connect."""

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, select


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
