"""Putting drifted fields back as they were last applied, and touching no others."""

from collections.abc import Callable

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.exact import Change, is_order, reordered
from kubectl_lastapplied.core.edit.drifted_fields import placed
from kubectl_lastapplied.core.export.manifest import without_field
from kubectl_lastapplied.core.merge.merge import ACCOUNT_ALIASES, managed_part, merge
from kubectl_lastapplied.core.model.fields import value_at, with_value, with_values
from kubectl_lastapplied.core.model.paths import Path, is_within
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Live,
    Object,
    as_list,
    as_map,
    omit,
    same,
    without_nulls,
)
from kubectl_lastapplied.core.ownership.managers import Owners
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

_FINALIZERS = ("metadata", "finalizers")


def guard_of(change: Change, live: Live, is_autoscaled: Callable[[], bool]) -> Path | None:
    """The field that has to be named for this change to be reverted, if one has."""
    if secrets.is_secret(live) and change.path[0] == "data":
        return ("data",)
    if is_within(change.path, _FINALIZERS):
        return _FINALIZERS
    is_replicas = change.path == REPLICAS
    return REPLICAS if is_replicas and (change.before is MISSING or is_autoscaled()) else None


def is_surely_added(change: Change, live: Live, schema: Schema) -> bool:
    """For a server-side object: whether the author brought the value, or its map, into being.

    Whoever only changes a value takes over the leaves, and never what holds them.
    """
    owners = Owners(live, schema)
    for depth in range(len(change.path), 1, -1):
        path = change.path[:depth]
        below = schema.at(path)
        is_divisible = isinstance(value_at(live, path, schema), dict) and not below.is_atomic_map
        found = owners.naming(path)
        if is_divisible and any(
            owners.added(path, each) and not each.is_applier() for each in found
        ):
            return not any(each.is_server_side for each in found)
    return isinstance(change.path[-1], int)


def added_members(change: Change, live: Live, schema: Schema) -> list[Path]:
    """What people put into a set that drifted as a whole, because they also took something out."""
    below = schema.at(change.path)
    if change.before is MISSING or below.item_keys or not below.is_merged_list:
        return []
    owners = Owners(live, schema)
    return [
        (*change.path, index)
        for index, member in enumerate(as_list(change.after))
        if member not in as_list(change.before)
        and any(each.is_hand_tool for each in owners.of((*change.path, index)))
    ]


def came_back(changes: list[Change], after: Live, schema: Schema) -> list[Change]:
    """The additions that the server filled in again, as a default or by admission."""
    return [
        each
        for each in changes
        if each.before is MISSING
        and not isinstance(each.path[-1], int)
        and same(value_at(after, each.path, schema), each.after)
    ]


def not_back(changes: list[Change], config: Config, after: Live, schema: Schema) -> list[Path]:
    """The reverted fields that the server did not store as they were last applied."""
    comparison = Comparison(after, schema)
    orders = [each.path for each in changes if is_order(each, schema)]
    left = [
        c.path for c in comparison.differences(managed_part(config, schema), after, extras=False)
    ]
    left += [each[:n] for each in left for n in range(len(each)) if each[:n] not in orders]
    return [each.path for each in changes if each.before is not MISSING and each.path in left]


def reverted(
    live: Live, config: Config, changes: list[Change], schema: Schema, *, remove_added: bool
) -> Object:
    """The object with these fields as an apply of `config` leaves them, and additions removed."""
    members = [
        path for each in changes if remove_added for path in added_members(each, live, schema)
    ]
    rest = with_values(live, dict.fromkeys(members, MISSING), schema)
    applied = merge(config, config, rest, schema).wanted
    for change in changes:
        # A merge would keep the keys that took the place of ours.
        if isinstance(change.before, dict) and schema.at(change.path).is_atomic_map:
            applied = with_value(applied, change.path, without_nulls(change.before), schema)
    wanted: Object = live
    for change in reversed(changes):
        if change.before is MISSING:
            wanted = _without_addition(wanted, change.path, config, schema)
    for change in changes:
        if change.before is not MISSING and not is_order(change, schema):
            wanted = _with_restored(wanted, change.path, applied, schema)
    wanted = reordered(wanted, (c.path for c in changes if is_order(c, schema)), applied, schema)
    for *holder, name in (change.path for change in changes):
        if name in ACCOUNT_ALIASES and schema.at(tuple(holder)).definition == "PodSpec":
            # The server fills each of the two names from the other.
            account = value_at(config, (*holder, name), schema)
            if name == ACCOUNT_ALIASES[0] or account is not MISSING:
                for alias in ACCOUNT_ALIASES:
                    wanted = with_value(wanted, (*holder, alias), account, schema)
    return wanted


def _without_addition(obj: Object, path: Path, config: Config, schema: Schema) -> Object:
    if value_at(config, path[:-1], schema) is MISSING:
        return without_field(obj, path, schema)
    remaining: Object = with_value(obj, path, MISSING, schema)
    return remaining


def _with_restored(obj: Object, path: Path, applied: Object, schema: Schema) -> Object:
    restored: Object = placed(obj, path, value_at(applied, path, schema), applied, schema)
    for depth, holder in enumerate(schema.along(path[:-1])):
        if holder.retains_keys and holder.properties and depth == len(path) - 1:
            # One of several variants is back, so the one that took its place has to go.
            variants = as_map(value_at(restored, path[:depth], schema))
            gone = variants.keys() - as_map(value_at(applied, path[:depth], schema)).keys()
            restored = with_value(restored, path[:depth], omit(variants, *gone), schema)
    return restored
