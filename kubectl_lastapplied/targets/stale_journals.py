"""Whether the journal that a killed run has left may still be undone."""

import contextlib
from pathlib import Path

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.undo.history import histories
from kubectl_lastapplied.local.journal import UndoFile, read_journal
from kubectl_lastapplied.local.unfinished import Journals
from kubectl_lastapplied.targets.select import Target, with_live


def is_superseded(session: Session, journal: Path) -> bool:
    """Whether a later run, on any machine, has built on the writes in a leftover journal."""
    journals = Journals(session.transport.server)
    with contextlib.suppress(Failure):
        if not journals.is_superseded(journal) and _has_later_run(session, read_journal(journal)):
            journals.mark(journal, superseded=True)
    return journals.is_superseded(journal)


def _has_later_run(session: Session, file: UndoFile) -> bool:
    def target(ref: Ref) -> Target:
        return Target(session.discovery.for_kind(ref.api_version, ref.kind), ref)

    if file.applyset and file.writes:
        parent = session.api(target(file.applyset).resource, file.applyset).get()
        if parent and ReleaseState.on(parent).run != file.run:
            return True
    found = [h for h in histories(file.writes) if session.serves(h.ref.api_version, h.ref.kind)]
    return any(
        isinstance(now, Target) and now.live and history.is_applied_since(now.live)
        for history, now in zip(
            found, with_live(session, [target(h.ref) for h in found]), strict=True
        )
    )
