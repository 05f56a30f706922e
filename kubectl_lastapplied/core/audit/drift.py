"""The audit's check for drift, and which of `revert` and `accept` settles each field."""

import shlex
from collections.abc import Iterator

from kubectl_lastapplied.core.audit.subject import Fault, Subject
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.diff.drift import NOBODY_ELSE, find_drift
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.values import MISSING

_OR_ACCEPT = (
    "change it only through the manifest; to keep the live value instead, "
    "use `accept` with -f FILE --write-back"
)
_OR_REVERT = "put the live value in the manifest too; to go back instead, use `revert`"


def drift(subject: Subject) -> Iterator[Fault]:
    if not subject.is_served:
        return
    is_annotated = LAST_APPLIED in annotation.annotations_of(subject.live)
    for change in find_drift(subject.last_applied, *subject.as_applied, subject.drift_filter):
        # Admission would undo a revert, and a Secret's new value may be the only one that works.
        is_kept = change.is_own or (secrets.is_secret(subject.live) and change.path[0] == "data")
        verb, advice = ("accept", _OR_REVERT) if is_kept else ("revert", _OR_ACCEPT)
        # The old value of a server-side object's field is only in its file.
        target = subject.name if is_annotated or is_kept else "-f FILE"
        remedy = subject.command(f"{verb} {target} --field {shlex.quote(spell(change.path))}")
        message = _message(change, is_annotated)
        yield Fault(message, remedy, advice, change.path, change.manager, change.time)


def _message(change: Change, is_annotated: bool) -> str:
    if change.is_own:
        return NOBODY_ELSE
    is_added, is_removed = change.before is MISSING, change.after is MISSING
    verb = "added" if is_added else "removed" if is_removed else "changed"
    # Without a record of old values, a change looks like an addition.
    message = f"{verb if is_annotated else 'set'} outside apply"
    if change.manager:
        message += f" by {change.manager}" + (f" at {change.time}" if change.time else "")
    return message
