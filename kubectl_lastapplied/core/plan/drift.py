"""What an apply does about fields that others have changed: overwrite them, keep them or fail."""

import json
from collections.abc import Iterable, Sequence

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.exact import Row
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at, whole_value_of
from kubectl_lastapplied.core.model.paths import Path, listed, spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Mask,
    is_within_value,
    same,
)
from kubectl_lastapplied.core.ownership.managers import managers_of

_LONGEST_VALUE = 80
_MOST_CONFLICTS = 5


def may_have_drifted(last_applied: Config, live: Live) -> bool:
    """Rules drift out cheaply, for the many objects that only apply has written."""
    others = (m for m in managers_of(live) if m.subresource != "status" and not m.is_applier())
    return any(others) or not is_within_value(last_applied, live)


def keepable(rows: Iterable[Row]) -> list[Row]:
    """Finds the drifted fields that the file has left as they were last applied."""
    return [row for row in rows if same(row.last_applied, row.file)]


def extent_of(path: Path, last_applied: Config, file: Config, schema: Schema) -> Path:
    """Widens a kept field to the unchanged list around it, which has but one owner."""
    whole = whole_value_of(path, schema)
    return whole if same(*(value_at(e, whole, schema) for e in (last_applied, file))) else path


def on_kept(row: Row) -> str:
    return f"kept {_named(row)}, which {_deed(row)}; it is drift until you accept it"


def on_overwritten(row: Row) -> str:
    return f"overwrote {_named(row)}, which {_deed(row)}"


def _named(row: Row) -> str:
    return "the order of " * row.is_order + spell(row.path)


def _deed(row: Row) -> str:
    verb = "removed" if row.live is MISSING else "set"
    return f"{row.manager or 'somebody'} {verb}" + (f" at {row.time}" if row.time else "")


def conflict(rows: Sequence[Row], *, is_secret: bool) -> Failure:
    """Shows the three values of each field that both the file and somebody else have changed."""

    def shown(value: Json, path: Path) -> str:
        if value is MISSING:
            return "(not set)"
        if (is_secret and secrets.mask(value, path) != value) or isinstance(value, Mask):
            return "(masked)"
        text = json.dumps(value, ensure_ascii=False)
        return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"

    fields = [
        f"{_named(row)}, which {_deed(row)} (last applied {shown(row.last_applied, row.path)}, "
        f"live {shown(row.live, row.path)}, file {shown(row.file, row.path)})"
        for row in rows[:_MOST_CONFLICTS]
    ]
    fields += [listed(row.path for row in rows[_MOST_CONFLICTS:])] if rows[_MOST_CONFLICTS:] else []
    return Failure(
        Code.DRIFT_CONFLICT,
        f"the file conflicts with {'; and '.join(fields)}; "
        "put the live value into the file, `revert` the field, or give --keep-drift=false",
    )


def refusal(rows: Sequence[Row]) -> Failure:
    return Failure(
        Code.WOULD_OVERWRITE,
        f"somebody else changed {listed(row.path for row in rows)}; "
        "take that into the file, or apply with --keep-drift or without --overwrite=false",
    )
