"""Applying an edit, and nothing besides it."""

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.diff.drift import DriftFilter, find_drift, with_live_values
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import is_inside_whole_value, value_at
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Live, same
from kubectl_lastapplied.core.ownership.secret_record import revealed


def only_edited(
    before: Config, after: Config, live: Live, schema: Schema
) -> tuple[Config, Config, list[Path]]:
    """Returns inputs for the merge under which only the edit is written, and the drift that stays.

    They are the configuration before and after the edit, had it already held the drift.
    """
    before, after = (Config(secrets.as_stored(each)) for each in (before, after))
    edited = [change.path for change in changes_between(before, after, schema)]

    def would_be_undone(change: Change) -> bool:
        """An addition is safe from the merge, unless the merge sets what holds it as a whole."""
        parent = schema.at(change.path[:-1])
        if change.before is not MISSING or value_at(before, change.path, schema) is None:
            return True
        if parent.retains_keys:
            return all(path[:-1] != change.path[:-1] for path in edited)
        return parent.is_replaced or is_inside_whole_value(change.path, schema)

    drift = find_drift(before, live, schema, DriftFilter(all_managers=True))
    drift = list(filter(would_be_undone, drift))
    drifted = with_live_values(before, drift, schema)
    result = Config(rebase(before, after, drifted, schema)[0])
    left = [
        change.path
        for change in drift
        if not same(*(value_at(each, change.path, schema) for each in (result, after)))
    ]
    return drifted, result, left


class AppliedMeanwhile(Failure):
    def __init__(self) -> None:
        super().__init__(Code.CONFLICT, "its annotation keeps changing; try again")


def check_still_applied(edited: Config, live: Live) -> None:
    """Raises unless the configuration that was edited is still the last-applied one."""
    now = revealed(annotation.require(live), live)
    if not same(annotation.record(now, Ref.of(live).namespace), edited):
        raise AppliedMeanwhile
