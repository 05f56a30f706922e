"""apply: make the cluster match the files. plan is the same run, dry, with all that it found."""

from dataclasses import replace

from kubectl_lastapplied.apply.runner import Phases, Run
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.config.raw_dump import note_on_dumps
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.outcome import Outcomes
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import open_input
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.sending import begin_journal


def apply(
    connection: Connection,
    query: Query,
    listener: Listener,
    options: WriteOptions,
    phases: Phases,
) -> Outcomes:
    session, manifests = open_input(connection, replace(query, prunes=phases.prune), listener)
    if note := note_on_dumps(manifests):
        listener.note(note)
    run = Run(session, manifests, query.selected(manifests, listener), phases)
    begin_journal(session, options)
    yield from run.outcomes(options)
