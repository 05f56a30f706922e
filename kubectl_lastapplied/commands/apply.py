"""apply: make the cluster match the files."""

from collections.abc import Iterator

from kubectl_lastapplied.apply.prune import Pruning
from kubectl_lastapplied.apply.runner import Batch
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.targets.opening import open_input
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import ref_of
from kubectl_lastapplied.write.options import WriteOptions


def apply(
    connection: Connection,
    query: Query,
    listener: Listener,
    options: WriteOptions,
    pruning: Pruning | None,
) -> Iterator[Outcome]:
    session, manifests = open_input(connection, query, listener)
    applied, failed = [], False
    for outcome in Batch(session, query.selected(manifests), options).outcomes():
        applied.append(outcome.ref)
        failed = failed or outcome.error is not None
        yield outcome
    if pruning and failed:
        listener.note("nothing was pruned, because not every object was applied")
    elif pruning and applied:
        # An object that -l passed over is still in the input, whatever its live labels say.
        spared = [
            ref_of(session, m, namespaced=scope) for m in manifests for scope in (True, False)
        ]
        yield from pruning.run(session, applied, spared, options)
