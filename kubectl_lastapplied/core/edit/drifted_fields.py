"""Which of an object's drifted fields a command line means, and putting a value in its place."""

from collections.abc import Sequence

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.exact import Change, is_order
from kubectl_lastapplied.core.edit.forget import find_field
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import children, value_at, whole_value_of
from kubectl_lastapplied.core.model.paths import Item, Path, is_within, listed, overlap, spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    as_list,
    as_map,
    same,
)


def named_by(
    fields: Sequence[Path], drift: list[Change], last_applied: Config, live: Live, schema: Schema
) -> dict[Path, Path]:
    """Maps each drifted path that a --field covers to the most exact such --field."""
    found: dict[Path, Path] = {}
    config = secrets.as_stored(last_applied)
    for loose in sorted(fields, key=len):
        if secrets.is_secret(live) and loose[0] == "stringData":
            loose = ("data", *loose[1:])
        field = find_field(live, loose, schema) or find_field(config, loose, schema)
        if field is None:
            continue
        for change in drift:
            if is_within(change.path, field):
                found[change.path] = field
            elif is_within(field, change.path) and not any(is_within(c.path, field) for c in drift):
                _refuse_part(field, change, schema)
    return found


def has_field(schema: Schema, loose: Path) -> bool:
    try:
        find_field({}, loose, schema)
    except Failure:
        return False
    return True


def _refuse_part(field: Path, change: Change, schema: Schema) -> None:
    inside, below = field[len(change.path) :], schema.at(change.path)
    if not same(value_at(change.before, inside, below), value_at(change.after, inside, below)):
        whole = spell(change.path)
        raise Failure(
            Code.BAD_FIELD, f"{whole} has drifted as a whole; name it in place of {spell(field)}"
        )


def still_drifted(
    chosen: list[Change], drift: list[Change], live: Live, schema: Schema, *, reverting: bool
) -> list[Change]:
    """Those of the chosen changes that a fresh read still shows. Raises if one has moved on."""
    moved = []
    for change in chosen:
        now = [each for each in drift if overlap(each.path, change.path)]
        # A list in another order has its items' changes beside its own.
        now = [each for each in now if each.path == change.path] or now
        if now:
            is_as_seen = all(
                each.path == change.path
                and same(each.before, change.before)
                and same(each.after, change.after)
                for each in now
            )
        else:
            value = value_at(live, change.path, schema)
            is_as_seen = reverting or same(MISSING if value is None else value, change.after)
        if not is_as_seen:
            moved.append(change.path)
    if moved:
        raise Failure(
            Code.CONFLICT, f"{listed(moved)} changed meanwhile, so nothing was written; look again"
        )
    return [change for change in chosen if any(each.path == change.path for each in drift)]


def wholly_resolved(chosen: list[Change], drift: list[Change], schema: Schema) -> list[Path]:
    """The chosen paths, less those in an indivisible value that still has other drift in it."""
    paths = [change.path for change in chosen if not is_order(change, schema)]
    open_units = {whole_value_of(each.path, schema) for each in drift if each.path not in paths}
    return [path for path in paths if whole_value_of(path, schema) not in open_units]


def placed(value: Json, path: Path, new: Json, model: Json, schema: Schema) -> Json:
    """As `with_value`, but a new list item gets its keys and its position from `model`."""
    if not path:
        return new
    step, entries, theirs = path[0], dict(children(value, schema)), children(model, schema)
    if isinstance(step, int) and schema.is_merged_list and not schema.item_keys:
        return [each for each in theirs.values() if each == new or each in as_list(value)] + [
            each for each in as_list(value) if each not in theirs.values()
        ]
    old = entries.get(step, MISSING)
    if old is MISSING and isinstance(step, Item):
        item = as_map(theirs.get(step))
        old = {key: item[key] for key in schema.item_keys if key in item}
        order = list(theirs)
        later = order[order.index(step) :] if step in theirs else []
        steps = list(entries)
        steps.insert(next((n for n, each in enumerate(steps) if each in later), len(steps)), step)
        entries = {each: entries.get(each) for each in steps}
    entries[step] = placed(old, path[1:], new, theirs.get(step, MISSING), schema.below(step))
    return entries if isinstance(step, str) else list(entries.values())
