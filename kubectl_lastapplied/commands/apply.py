"""apply: make the cluster match the files. plan is the same run, dry, with all that it found."""

from dataclasses import replace

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_input
from kubectl_lastapplied.core.config.manifests import note_on_dumps
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.engine.run import run
from kubectl_lastapplied.plan.apply import ApplyPlanner
from kubectl_lastapplied.targets.query import Query


def apply(
    connection: Connection,
    query: Query,
    listener: Listener,
    sink: Sink,
    how: ApplyOptions,
    options: RunOptions,
) -> None:
    session, manifests = open_input(connection, replace(query, prunes=how.prune), listener)
    if note := note_on_dumps(manifests):
        listener.note(note)
    chosen = query.selected(manifests, listener)
    run(session, ApplyPlanner(session, manifests, chosen, how, options), options, sink)
