"""undo: undo what an undo file has recorded."""

from pathlib import Path

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.engine.planners.undo import UndoPlanner
from kubectl_lastapplied.engine.run import run
from kubectl_lastapplied.local.journal import read_journal
from kubectl_lastapplied.local.unfinished import Journals
from kubectl_lastapplied.targets.stale_journals import is_superseded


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

    def check_current() -> None:
        if planner.applyset:
            planner.applyset.require()
        if (
            journals.holds(path)
            and not options.write.force_conflicts
            and is_superseded(session, path)
        ):
            raise Failure(
                Code.UNDO_CONFLICT,
                f"a later run has built on what {path} records, and undoing that could break it; "
                "delete the file, or add --force-conflicts",
            )

    planner = UndoPlanner(session, file, options)
    planner.before_planning = check_current
    if run(session, planner, options, sink) and journals.holds(path) and not options.write.is_dry:
        journals.remove(path)
