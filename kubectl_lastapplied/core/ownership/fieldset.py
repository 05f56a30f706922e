"""Sets of fields in the fieldsV1 form of managedFields, and their algebra."""

from collections.abc import Iterable, Mapping
from typing import Any, NewType

from kubectl_lastapplied.core.model.fields import members, with_values
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, as_list, dig, is_absent
from kubectl_lastapplied.core.ownership.managers import Manager, child_for, key_for

FieldSet = NewType("FieldSet", Mapping[str, Any])
"""A tree whose leaves are the members. The key "." makes an inner node a member too."""

EMPTY = FieldSet({})


def of_manager(manager: Manager) -> FieldSet:
    """The fields that a manager owns."""
    return FieldSet(manager.fields)


def of_field(*names: str) -> FieldSet:
    """The set of the one field under these nested names."""
    fields = EMPTY
    for name in reversed(names):
        fields = FieldSet({f"f:{name}": fields})
    return fields


def of_paths(paths: Iterable[Path], live: Json, schema: Schema) -> FieldSet:
    """The set of these fields of the object."""
    return of_removals(live, with_values(live, dict.fromkeys(paths, MISSING), schema), schema)


def union(*sets: FieldSet) -> FieldSet:
    """The fields in any of the sets."""
    keys = dict.fromkeys(key for each in sets for key in each)
    return FieldSet({key: union(*(each[key] for each in sets if key in each)) for key in keys})


def difference(fields: FieldSet, others: FieldSet) -> FieldSet:
    """The fields that are not among the others."""
    left = {}
    for key, below in fields.items():
        if key not in others:
            left[key] = below
        elif rest := difference(below, others[key]):
            # The server writes a lone "." as a leaf; doing the same keeps comparisons exact.
            left[key] = EMPTY if list(rest) == ["."] else rest
        elif not below and others[key] and "." not in others[key]:
            left[key] = below
    return FieldSet(left)


def intersection(fields: FieldSet, others: FieldSet) -> FieldSet:
    """The fields that are also among the others."""
    return difference(fields, difference(fields, others))


def present_in(fields: FieldSet, config: Json, schema: Schema) -> FieldSet:
    """Those of the fields that a configuration sets."""
    found = {}
    for key, below in fields.items():
        child, child_schema = child_for(key, config, schema)
        if key == ".":
            found[key] = below
        elif not is_absent(child):
            found[key] = present_in(below, child, child_schema)
    return FieldSet(found)


def dropped(fields: FieldSet, old: Json, new: Json, schema: Schema) -> FieldSet:
    """Those of the fields at or under something that `old` sets and `new` does not."""
    found = {}
    for key, below in fields.items():
        was, child_schema = child_for(key, old, schema)
        now, _ = child_for(key, new, schema)
        if is_absent(was):
            continue
        if is_absent(now):
            found[key] = below
        elif inner := dropped(below, was, now, child_schema):
            found[key] = inner
    return FieldSet(found)


def of_removals(live: Json, wanted: Json, schema: Schema) -> FieldSet:
    """The fields that `live` has and `wanted` lacks, whether or not anybody owns them."""
    if isinstance(live, list) and schema.is_merged_list:
        ours = members(as_list(wanted), schema)
        pairs = [
            (key_for(item, schema), item, ours.get(member), schema.items)
            for member, item in members(live, schema).items()
        ]
    elif isinstance(live, dict) and not schema.is_atomic_map:
        pairs = [(f"f:{k}", v, dig(wanted, k), schema.field(k)) for k, v in live.items()]
    else:
        return EMPTY
    found = {}
    for key, was, now, below in pairs:
        inner = EMPTY if now is None or was is now else of_removals(was, now, below)
        if inner or (now is None and was is not None):
            found[key] = inner
    return FieldSet(found)
