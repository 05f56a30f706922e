"""undo: take back what an undo file has recorded."""

from pathlib import Path

from kubectl_lastapplied.apply.pruning.common import Kind
from kubectl_lastapplied.apply.undo.run import Undo
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.outcome import Outcomes, Result
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.local.journal import Journals, read_journal
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.sending import begin_journal


def undo(
    connection: Connection,
    path: Path,
    listener: Listener,
    options: WriteOptions,
    allowlist: list[Kind],
    wait: WaitOptions | None,
) -> Outcomes:
    server, writes = read_journal(path)
    session = Session(connection, listener)
    if server != session.transport.server:
        raise Failure(
            Code.UNDO_FILE,
            f"{path} is about {server}, not {session.transport.server}; choose that with --context",
        )
    begin_journal(session, options)
    if not writes:
        listener.note("the run changed nothing")
    has_failed, undoing = False, Undo(session, writes, options, allowlist)
    for outcome in undoing.outcomes():
        has_failed |= outcome.result is Result.FAILED
        yield outcome
    if Journals(server).holds(path) and not (has_failed or options.is_dry):
        path.unlink(missing_ok=True)
    if wait:
        yield from undoing.await_ready(wait)
        yield from undoing.await_gone()
