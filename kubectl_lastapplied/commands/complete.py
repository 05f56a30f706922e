"""What the cluster can offer to tab completion."""

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.applyset_parent import name_of_set
from kubectl_lastapplied.core.config.comments import spelled_paths
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.state.applyset import parents_in
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target


def types(connection: Connection, listener: Listener) -> list[str]:
    resources = Session(connection, listener).discovery.preferred()
    return sorted(each.name for each in resources if "patch" in each.verbs)


def names(connection: Connection, listener: Listener, kind: str) -> list[str]:
    session = Session(connection, listener)
    return [
        Ref.of(live).name
        for resource in session.discovery.for_name(kind)
        for live in session.objects(resource, session.namespace, metadata_only=True)
    ]


def sets(connection: Connection, listener: Listener) -> list[str]:
    session = Session(connection, listener)
    return list(map(name_of_set, parents_in(session, session.namespace)[0]))


def fields(connection: Connection, listener: Listener, query: Query) -> list[str]:
    if "-" in query.inputs.filenames:
        return []
    session, targets = open_targets(connection, query, listener, metadata_only=True)
    found: set[str] = set()
    for target in targets:
        if isinstance(target, Target) and target.live:
            found |= spelled_paths(
                annotation.read(target.live), session.schemas.of(target.resource)
            )
    identity = {"", "apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace"}
    return sorted(found - identity)
