"""Every outcome passes through here before it is shown, and loses its Secret values."""

from dataclasses import replace

from kubectl_lastapplied.core.config.secrets import is_secret, mask, scrub
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.diff.three_way import Row
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import SECRET
from kubectl_lastapplied.core.outcome import Outcome


def masked(outcome: Outcome) -> Outcome:
    if not _concerns_secret(outcome):
        return outcome
    before, after, error = outcome.before, outcome.after, outcome.error
    values = outcome.secret_values
    return replace(
        outcome,
        error=error and Failure(error.code, scrub(error.message, values)),
        warnings=tuple(scrub(message, values) for message in outcome.warnings),
        notes=tuple(scrub(message, values) for message in outcome.notes),
        before=before and mask(before, (), after, "before"),
        after=after and mask(after, (), before, "after" if before else "value"),
        changes=tuple(map(_masked_change, outcome.changes)),
        rows=tuple(map(_masked_row, outcome.rows)),
        text=None,
    )


def _concerns_secret(outcome: Outcome) -> bool:
    """An annotation copied from a Secret onto something else holds its values all the same."""
    return (
        outcome.ref.group_kind == SECRET
        or any(is_secret(side) for side in (outcome.before, outcome.after) if side)
        or any(each.path == ("kind",) and each.before == SECRET[1] for each in outcome.changes)
    )


def _masked_change(change: Change) -> Change:
    return replace(
        change,
        before=mask(change.before, change.path, change.after, "before"),
        after=mask(change.after, change.path, change.before, "after"),
    )


def _masked_row(row: Row) -> Row:
    """Equal values get equal letters, which is all a reader needs to follow a row."""
    values = [row.last, row.live, row.file, row.wanted]
    distinct = [v for n, v in enumerate(values) if v not in values[:n] and mask(v, row.path) != v]
    last, live, file, wanted = (
        mask(v, row.path, label=f"value {'ABCD'[distinct.index(v)]}") if v in distinct else v
        for v in values
    )
    return replace(row, last=last, live=live, file=file, wanted=wanted)
