"""apply: make the cluster match the files."""

from kubectl_lastapplied.apply.prune import Pruning
from kubectl_lastapplied.apply.runner import Run
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.outcome import Outcomes
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import open_input
from kubectl_lastapplied.write.options import WriteOptions


def apply(
    connection: Connection,
    query: Query,
    listener: Listener,
    options: WriteOptions,
    pruning: Pruning | None,
) -> Outcomes:
    session, manifests = open_input(connection, query, listener)
    chosen = query.selected(manifests, listener)
    yield from Run(session, manifests, chosen, options, pruning).outcomes()
