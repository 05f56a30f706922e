"""Taking a field out of a configuration, where apply would then really leave it alone."""

from kubectl_lastapplied.core.config.secrets import VALUE_FIELDS, is_secret
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import (
    item_identity,
    matching_steps,
    value_at,
    with_value,
)
from kubectl_lastapplied.core.model.paths import Item, Path, PathStep, spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.validation import nearest_field
from kubectl_lastapplied.core.model.values import MISSING, Json, Object

_IDENTITY = [("apiVersion",), ("kind",), ("metadata",), ("metadata", "name")]


def without_fields(config: Object, fields: list[Path], schema: Schema) -> Object:
    if is_secret(config):
        # One value, two names: reports say `data`, and server-side apply records it so.
        fields = fields + [
            (name, *path[1:]) for path in fields if path[0] in VALUE_FIELDS for name in VALUE_FIELDS
        ]
    # All are found before any goes, so that an index means what the user saw.
    found = [path for loose in fields if (path := _find(config, loose, schema))]
    remaining = config
    for path in sorted(set(found), key=_position, reverse=True):
        remaining = _remove(remaining, path, schema)
    for path in found:
        _check_left_alone(remaining, path, schema)
    return remaining


def _position(path: Path) -> tuple[int, int]:
    """Removing deeper fields first, then later items first, leaves the other paths valid."""
    step = path[-1]
    if isinstance(step, Item):
        return len(path), step.occurrence
    return len(path), step if isinstance(step, int) else 0


def _find(config: Object, loose: Path, schema: Schema) -> Path | None:
    if loose in _IDENTITY or loose == ("metadata", "namespace"):
        raise Failure(Code.BAD_FIELD, f"{spell(loose)} names the object and cannot be forgotten")
    return find_field(config, loose, schema)


def find_field(config: Object, loose: Path, schema: Schema) -> Path | None:
    """The exact path, or None if the field is not there. The whole path is checked either way."""
    value: Json = config
    found: list[PathStep] = []
    for depth, step in enumerate(loose):
        steps = matching_steps(value, step, schema)
        if not steps:
            _check_step(loose[: depth + 1], schema)
        if isinstance(step, Item) and item_identity(dict(step.keys), schema) in steps:
            steps = [each for each in steps if each == item_identity(dict(step.keys), schema)]
        if len(steps) > 1:
            choices = " or ".join(spell((*found, each)) for each in steps)
            raise Failure(Code.BAD_FIELD, f"{spell(loose[: depth + 1])} could mean {choices}")
        found.append(steps[0] if steps else step)
        value, schema = value_at(value, (found[-1],), schema), schema.below(step)
    return None if value is MISSING else tuple(found)


def _check_step(path: Path, parent: Schema) -> None:
    step, holder = path[-1], spell(path[:-1])
    problem = None
    if isinstance(step, str):
        if parent.type == "array":
            problem = f"{holder} is a list; name an item, as in {_example_item(path, parent)}"
        elif parent.type not in (None, "object") or parent.is_quantity:
            problem = f"{holder} has no fields"
        elif parent.is_unknown_field(step):
            problem = f"this kind has no field {spell(path)}{nearest_field(path, parent)}"
    elif parent.type not in (None, "array"):
        problem = f"{holder} is not a list"
    elif isinstance(step, Item) and not {key for key, _ in step.keys} <= set(parent.item_keys):
        problem = f"items of {holder} are named as in {_example_item(path, parent)}"
    if problem:
        raise Failure(Code.BAD_FIELD, problem)


def _example_item(path: Path, parent: Schema) -> str:
    keys = tuple((key, key.upper()) for key in parent.item_keys)
    return spell((*path[:-1], Item(keys) if keys else 0))


def _remove(config: Object, path: Path, schema: Schema) -> Object:
    remaining: Object = with_value(config, path, MISSING, schema)
    parent = path[:-1]
    # An emptied `labels: {}` would still be ours, and take the forgotten entry with it one day.
    is_emptied = len(parent) > 0 and value_at(remaining, parent, schema) in ({}, [])
    if is_emptied and isinstance(parent[-1], str) and _says_nothing_when_empty(parent, schema):
        return _remove(remaining, parent, schema)
    return remaining


def _says_nothing_when_empty(path: Path, schema: Schema) -> bool:
    """Unlike `emptyDir: {}`, which picks a variant, or a selector, which then matches all."""
    *_, outer, holder = schema.along(path)
    is_plain_struct = len(path) > 1 and bool(holder.properties) and not holder.custom
    return (
        holder.is_typed_map
        or holder.is_merged_list
        or (is_plain_struct and not holder.is_atomic_map and not outer.retains_keys)
    )


def _check_left_alone(remaining: Object, path: Path, schema: Schema) -> None:
    holders = schema.along(path)
    for depth in range(1, len(path)):
        holder, place = holders[depth], path[:depth]
        if value_at(remaining, place, schema) is MISSING:
            return
        is_last = depth == len(path) - 1
        is_whole_list = not isinstance(path[depth], str) and not holder.is_merged_list
        if is_whole_list or holder.is_replaced or (holder.retains_keys and is_last):
            raise Failure(
                Code.BAD_FIELD,
                f"apply sets {spell(place)} as a whole and would remove {spell(path)}; "
                f"forget {spell(place)} instead",
            )
        if depth == len(path) - 2 and path[-1] in holder.item_keys:
            raise Failure(
                Code.BAD_FIELD, f"{spell(path)} names its item; forget {spell(path[:-1])} instead"
            )
