"""Every outcome passes through here before it is shown, and loses its Secret values."""

from dataclasses import replace

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.secrets import is_secret, mask
from kubectl_lastapplied.core.diff.exact import Change, Row
from kubectl_lastapplied.core.model.ref import SECRET
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import (
    FileDiff,
    Health,
    Kept,
    Outcome,
    Payload,
    Planned,
    Printout,
    ThreeWayDiff,
    Write,
)


def masked(outcome: Outcome) -> Outcome:
    """Hides the values in the payload. The server's words lost theirs where they arrived."""
    if outcome.payload is None or not _concerns_secret(outcome):
        return outcome
    return replace(outcome, payload=_masked_payload(outcome.payload))


def _concerns_secret(outcome: Outcome) -> bool:
    """An annotation copied from a Secret onto something else holds its values all the same."""
    sides: list[Object | None] = []
    match outcome.payload:
        case Printout(config):
            sides = [config]
        case FileDiff(last_applied):
            sides = [last_applied]
        case Write(changes=changes, obj=obj):
            if any(each.path == ("kind",) and each.before == SECRET[1] for each in changes):
                return True
            sides = [obj and annotation.read_if_sound(obj)]
    return outcome.ref.group_kind == SECRET or any(side and is_secret(side) for side in sides)


def _masked_payload(payload: Payload) -> Payload:
    match payload:
        case Printout(config):
            return Printout(mask(config))
        case Kept() | Health():
            return payload
        case ThreeWayDiff(rows):
            return payload._replace(rows=tuple(map(_masked_row, rows)))
    changes = tuple(map(_masked_change, payload.changes))
    match payload:
        case Planned(obj=obj, rows=rows):
            return replace(
                payload, changes=changes, obj=mask(obj), rows=tuple(map(_masked_row, rows))
            )
        case Write(obj=obj):
            return replace(payload, changes=changes, obj=mask(obj))
        case FileDiff(before, after):
            label = "after" if before else "value"
            sides = (
                mask(before, (), after, "before" if after else "value"),
                mask(after, (), before, label),
            )
            return FileDiff(*sides, changes, payload.sides)
    return payload._replace(changes=changes)


def _masked_change(change: Change) -> Change:
    return replace(
        change,
        before=mask(change.before, change.path, change.after, "before"),
        after=mask(change.after, change.path, change.before, "after"),
    )


def _masked_row(row: Row) -> Row:
    """Equal values get equal letters, which is all a reader needs to follow a row."""
    values = [row.last_applied, row.live, row.file, row.wanted]
    distinct = [v for n, v in enumerate(values) if v not in values[:n] and mask(v, row.path) != v]
    last_applied, live, file, wanted = (
        mask(v, row.path, label=f"value {'ABCD'[distinct.index(v)]}") if v in distinct else v
        for v in values
    )
    return row._replace(last_applied=last_applied, live=live, file=file, wanted=wanted)
