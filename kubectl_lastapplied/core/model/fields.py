"""Reaching the fields of an object by path, with list items identified as the schema says."""

import functools
import json
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from kubectl_lastapplied.core.model.paths import Item, Path, PathStep, Pattern, Wildcard
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json

_REMEMBERED_FROM = 16


def item_identity(item: Json, schema: Schema) -> Item | None:
    """An item's keys with their defaults filled in: a port without a protocol is TCP."""
    if not isinstance(item, dict):
        return None
    keys = []
    for key in schema.item_keys:
        value = item.get(key)
        if value is None or value == "":
            value = schema.items.field(key).default
        if value is not None:
            keys.append((key, value if isinstance(value, str) else json.dumps(value)))
    return Item(tuple(keys)) if keys else None


def children(value: Json, schema: Schema) -> dict[Any, Json]:
    """What a map or list holds, in order, by the step that leads to it."""
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return {}
    if not schema.item_keys:
        return dict(enumerate(value))
    if len(value) < _REMEMBERED_FROM:
        return _by_keys(value, schema)
    # Lists are never changed in place, and a long one is looked into once for each of its items.
    return _remembered(_Same(value), schema)


class _Same:
    """A list as a key, by identity. Holding it keeps its id from being used again."""

    def __init__(self, items: list[Json]) -> None:
        self.items = items

    def __hash__(self) -> int:
        return id(self.items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.items is self.items


@functools.lru_cache(maxsize=32)
def _remembered(key: _Same, schema: Schema) -> dict[PathStep, Json]:
    return _by_keys(key.items, schema)


def _by_keys(value: list[Json], schema: Schema) -> dict[PathStep, Json]:
    found: dict[PathStep, Json] = {}
    seen: dict[Item, int] = {}
    for index, item in enumerate(value):
        identity = item_identity(item, schema)
        if identity is None:
            found[index] = item
            continue
        seen[identity] = count = seen.get(identity, -1) + 1
        found[Item(identity.keys, count) if count else identity] = item
    return found


def members(items: list[Json], schema: Schema) -> dict[Hashable, Json]:
    """The items of a merged list by what makes each itself: its keys or, in a set, its value."""
    if schema.item_keys:
        return children(items, schema)
    return {json.dumps(item, sort_keys=True): item for item in items}


def value_at(value: Json, path: Path, schema: Schema) -> Json:
    for step in path:
        value = children(value, schema).get(step, MISSING)
        schema = schema.below(step)
    return value


def with_value(value: Json, path: Path, new: Json, schema: Schema) -> Json:
    """A copy with the field set, or removed if `new` is MISSING."""
    return with_values(value, {path: new}, schema)


def with_values(value: Json, fields: Mapping[Path, Json], schema: Schema) -> Json:
    """As `with_value` for many fields, each named as in `value`, with one copy of each list."""
    if () in fields or not fields:
        return fields.get((), value)
    by_step: dict[PathStep, dict[Path, Json]] = {}
    for path, new in fields.items():
        by_step.setdefault(path[0], {})[path[1:]] = new
    held = children(value, schema)
    changed = {
        step: with_values(held.get(step, MISSING), below, schema.below(step))
        for step, below in by_step.items()
        if step in held or any(new is not MISSING for new in below.values())
    }
    if not changed:
        return value
    entries = {step: child for step, child in (held | changed).items() if child is not MISSING}
    return entries if isinstance(next(iter(changed)), str) else list(entries.values())


def matching_steps(value: Json, step: PathStep, schema: Schema) -> list[PathStep]:
    """The children a loosely written step can mean: an index, or only some of an item's keys."""
    steps = list(children(value, schema))
    if isinstance(step, int) and isinstance(value, list):
        return steps[step : step + 1]
    if isinstance(step, Item):
        return [other for other in steps if isinstance(other, Item) and step.covers(other)]
    return [step] if step in steps else []


def is_inside_whole_value(path: Path, schema: Schema) -> bool:
    """Whether the field is inside a list or map that is written, and owned, only as a whole."""
    return any(
        each.is_atomic_map or (isinstance(step, int) and not each.is_merged_list)
        for step, each in zip(path, schema.along(path), strict=False)
    )


def whole_value_of(path: Path, schema: Schema) -> Path:
    """Returns the path of the whole value that the field is inside, or else the field's own."""
    while is_inside_whole_value(path, schema):
        path = path[:-1]
    return path


def leaves(value: Json, schema: Schema, path: Path = ()) -> Iterator[tuple[Path, Json]]:
    """Yields every value that holds no other, an empty map or list included, with its path."""
    held = children(value, schema)
    if not held:
        yield path, value
    for step, child in held.items():
        yield from leaves(child, schema.below(step), (*path, step))


def may_have(schema: Schema, pattern: Pattern) -> bool:
    """Whether an object of this schema can have a field that the pattern names."""
    if not pattern:
        return True
    step, rest = pattern[0], pattern[1:]
    if isinstance(step, Wildcard):
        below = (
            [schema.items]
            if schema.type == "array"
            else map(schema.field, schema.properties or [""])
        )
        return any(may_have(each, rest) for each in below)
    if isinstance(step, str):
        is_known = schema.type in (None, "object") and not schema.is_unknown_field(step)
    else:
        names = {key for key, _ in step.keys} if isinstance(step, Item) else set()
        is_keyed_so = names <= set(schema.item_keys) and bool(names) == bool(schema.item_keys)
        is_known = schema.type is None or (schema.type == "array" and is_keyed_so)
    return is_known and may_have(schema.below(step), rest)
