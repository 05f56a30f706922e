"""The audit's check for drift, and whether `revert` or `accept` resolves each field."""

import shlex
from collections.abc import Iterator

from kubectl_lastapplied.core.audit.subject import Fault, Subject
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.diff.drift import NOBODY_ELSE, find_drift
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.values import MISSING
from kubectl_lastapplied.core.ownership.replicas import REPLICAS, autoscaler_of

_OR_ACCEPT = (
    "change it only through the manifest; to keep the live value instead, "
    "use `accept` with -f FILE --write-back"
)
_OR_REVERT = "put the live value in the manifest too; to go back instead, use `revert`"


def drift(subject: Subject) -> Iterator[Fault]:
    if not subject.is_served:
        return
    is_annotated = LAST_APPLIED in subject.annotations
    for change in find_drift(subject.last_applied, *subject.as_applied, subject.drift_filter):
        message = _message(change, is_annotated)
        yield Fault(
            message,
            *_remedy(subject, change, is_annotated),
            change.path,
            change.manager,
            change.time,
        )


def _remedy(subject: Subject, change: Change, is_annotated: bool) -> tuple[str, str]:
    """Returns the command, and the advice that goes with it."""
    if change.path == REPLICAS and is_annotated and autoscaler_of(subject.live, {}):
        # A revert would take pods away under load, until the autoscaler had noticed.
        return forgetting_replicas(subject)
    # Admission would undo a revert, and a Secret's new value may be the only one that works.
    is_kept = change.is_own or (secrets.is_secret(subject.live) and change.path[0] == "data")
    verb, advice = ("accept", _OR_REVERT) if is_kept else ("revert", _OR_ACCEPT)
    # The old value of a server-side object's field is only in its file.
    target = subject.name if is_annotated or is_kept else "-f FILE"
    remedy = subject.command(f"{verb} {target} --field {shlex.quote(spell(change.path))}")
    return remedy, advice


def forgetting_replicas(subject: Subject) -> tuple[str, str]:
    remedy = subject.command(f"forget {subject.name} --field spec.replicas")
    return remedy, "take replicas out of the manifest too"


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
