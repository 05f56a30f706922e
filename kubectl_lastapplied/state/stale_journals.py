"""Whether the journal that a killed run has left may still be undone.

With an ApplySet, the parent knows whether another run has come since. Without one, a retry of the
same input may write nothing that the journal has. So a file beside it has the run's plan.
"""

import contextlib
import hashlib
import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.labels import is_bookkeeping
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Live, as_map, is_terminating, uid_of
from kubectl_lastapplied.core.ownership.secret_record import without_values
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.undo.history import History, histories
from kubectl_lastapplied.local.journal import UndoFile, read_journal
from kubectl_lastapplied.local.unfinished import PLANNED, Journals, failing_as
from kubectl_lastapplied.targets.select import Target, with_live

_VERSION = 1


def note_planned(journal: Path, changes: Iterable[tuple[Ref, Live | None, bool]]) -> None:
    """Saves each object of the run as it is now, and whether the release can do without a write."""
    objects = [
        {"ref": ref, "was": _fingerprint(live), "optional": is_optional}
        for ref, live, is_optional in changes
    ]
    with failing_as(path := journal.with_suffix(PLANNED)):
        path.write_text(json.dumps({"version": _VERSION, "objects": objects}))


def _fingerprint(live: Live | None) -> str | None:
    """Changes when the object is applied, deleted or created again. It has no Secret value."""
    if live is None or is_terminating(live):
        return None
    recorded = annotation.read_if_sound(without_values(live, ""))
    return hashlib.sha256(
        json.dumps([uid_of(live), recorded], sort_keys=True).encode()
    ).hexdigest()[:16]


def supersede(journals: Journals, keys: Collection[Key]) -> list[Path]:
    """Marks the journals that a run on these objects builds on, and returns them."""
    marked = []
    for path in journals.left_over():
        with contextlib.suppress(Failure):
            if any(write.ref.key in keys for write in read_journal(path).writes):
                journals.mark(path, superseded=True)
                marked.append(path)
    return marked


def is_superseded(session: Session, journal: Path) -> bool:
    """Whether a later run, on any machine, has built on a leftover journal, or may have."""
    journals = Journals(session.transport.server)
    with contextlib.suppress(Failure):
        if not journals.is_superseded(journal) and _has_later_run(session, read_journal(journal)):
            journals.mark(journal, superseded=True)
    return journals.is_superseded(journal)


def _has_later_run(session: Session, file: UndoFile) -> bool:
    if not file.writes:
        return False
    found, planned = histories(file.writes), _planned(file)
    refs = [
        *(each.ref for each in found),
        *(ref for ref, _, _ in planned),
        *filter(None, [file.applyset]),
    ]
    targets = [
        Target(session.discovery.for_kind(ref.api_version, ref.kind), ref)
        for ref in refs
        if session.serves(ref.api_version, ref.kind)
    ]
    lives = {e.ref.key: e.live for e in with_live(session, targets) if isinstance(e, Target)}
    if any((live := lives.get(each.ref.key)) and each.is_applied_since(live) for each in found):
        return True
    if file.applyset:
        parent = lives.get(file.applyset.key)
        return bool(parent) and ReleaseState.on(parent).run != file.run
    written = {write.ref.key for write in file.writes}
    unsent = [each for each in planned if each[0].key not in written]
    if any(ref.key in lives and _fingerprint(lives[ref.key]) != was for ref, was, _ in unsent):
        return True
    # A retry that had only to wait has left no trace.
    if not all(is_optional for _, _, is_optional in unsent) or not _is_deployed(found, lives):
        return False
    session.listener.note(
        f"the release in {file.path} was cut off, but is complete and ready, so it is not undone"
    )
    return True


def _planned(file: UndoFile) -> list[tuple[Ref, str | None, bool]]:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        saved = json.loads(file.path.with_suffix(PLANNED).read_bytes())
        if saved["version"] == _VERSION:
            return [(Ref(*each["ref"]), each["was"], each["optional"]) for each in saved["objects"]]
    return []


def _is_deployed(found: list[History], lives: Mapping[Key, Live | None]) -> bool:
    """Whether every write of the run is in place, and its object is ready."""
    for history in found:
        live, last = lives.get(history.ref.key), history.writes[-1]
        sides = (as_map(last.before), as_map(last.wanted))
        if live is None and any(may_be_absent(each) or is_bookkeeping(each) for each in sides):
            continue
        if not (live and any(write.has_landed(live) for write in history.since_deletion)):
            return False
        if not rules.status_of(live).is_ready:
            return False
    return True
