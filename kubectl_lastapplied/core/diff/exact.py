"""Exact differences between two values, field by field, and the rows of a three-way diff."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from kubectl_lastapplied.core.config.annotation import (
    COMMENTS,
    LAST_APPLIED,
    SERVER_FIELDS,
    annotations_of,
)
from kubectl_lastapplied.core.model.alignment import is_shifted
from kubectl_lastapplied.core.model.fields import children, value_at, with_value
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Json,
    Object,
    omit,
    same,
    with_metadata,
    without_metadata,
)


@dataclass(frozen=True)
class Change:
    path: Path
    before: Json = MISSING
    after: Json = MISSING
    manager: str | None = None
    time: str | None = None
    is_own: bool = False
    """Nobody but the applier wrote the live value, though it is not what was applied."""


def content(live: Object, schema: Schema) -> Object:
    """A live object without what the server, the controllers' status and our records add."""
    annotations = omit(annotations_of(live), LAST_APPLIED, COMMENTS)
    live = with_metadata(without_metadata(live, *SERVER_FIELDS), annotations=annotations)
    return omit(live, "status") if schema.has_status_subresource else live


def is_reordered(left: dict[Json, Json], right: dict[Json, Json]) -> bool:
    return [step for step in left if step in right] != [step for step in right if step in left]


def is_order(change: Change, schema: Schema) -> bool:
    """Whether it is only the order of a keyed list, whose items have changes of their own."""
    are_lists = isinstance(change.before, list) and isinstance(change.after, list)
    return are_lists and bool(schema.at(change.path).item_keys)


def reordered(value: Object, paths: Iterable[Path], model: Object, schema: Schema) -> Object:
    """Gives these keyed lists the model's order. An item that it lacks keeps its place."""
    for path in paths:
        ours, theirs = (
            children(value_at(e, path, schema), schema.at(path)) for e in (value, model)
        )
        shared = (step for step in theirs if step in ours)
        items = [ours[next(shared) if step in theirs else step] for step in ours]
        value = with_value(value, path, items, schema) if items else value
    return value


def changes_between(before: Json, after: Json, schema: Schema, path: Path = ()) -> Iterator[Change]:
    """Yields each field that differs. A list whose items moved is one change."""
    if same(before, after):
        return
    if schema.is_typed_map and ((before and after is MISSING) or (after and before is MISSING)):
        before, after = ({}, after) if before is MISSING else (before, {})
    old, new = children(before, schema), children(after, schema)
    if isinstance(before, list) and isinstance(after, list):
        descend = not is_reordered(old, new) if schema.item_keys else not is_shifted(before, after)
    else:
        descend = isinstance(before, dict) and isinstance(after, dict)
    if not descend:
        yield Change(path, before, after)
        return
    for step in old | new:
        was, now = old.get(step, MISSING), new.get(step, MISSING)
        # A merge shares what it does not touch.
        if was is not now and (type(was) is not str or was != now):
            yield from changes_between(was, now, schema.below(step), (*path, step))


class Action(StrEnum):
    SET = "set"
    REMOVE = "remove"
    OVERWRITE = "overwrite"
    LEAVE = "leave"


class Row(NamedTuple):
    path: Path
    action: Action
    last_applied: Json
    live: Json
    file: Json
    wanted: Json
    manager: str | None
    time: str | None
    is_order: bool = False
    """It stands for the order of a keyed list, and its values are the items' names."""

    @property
    def change(self) -> Change:
        return Change(self.path, self.live, self.wanted, self.manager, self.time)
