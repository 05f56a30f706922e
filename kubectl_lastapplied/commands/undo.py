"""undo: undo what an undo file has recorded."""

from pathlib import Path

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.engine.run import run
from kubectl_lastapplied.local.journal import read_journal
from kubectl_lastapplied.local.unfinished import Journals
from kubectl_lastapplied.plan.undo import UndoPlanner


def undo(
    connection: Connection, path: Path, listener: Listener, sink: Sink, options: RunOptions
) -> None:
    file, session = read_journal(path), Session(connection, listener)
    if file.server != session.transport.server:
        raise Failure(
            Code.UNDO_FILE,
            f"{path} is about {file.server}, not {session.transport.server}; "
            "choose that with --context",
        )
    journals = Journals(file.server)
    if run(session, UndoPlanner(session, file, options), options, sink) and journals.holds(path):
        journals.remove(path)
