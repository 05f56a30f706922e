"""The one merge: the whole wanted object, from the last-applied configuration, file and live."""

from collections.abc import Hashable
from typing import NamedTuple

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.annotation import SERVER_FIELDS, annotations_of, record
from kubectl_lastapplied.core.model.fields import members
from kubectl_lastapplied.core.model.paths import Item, Path
from kubectl_lastapplied.core.model.quantity import same_quantity
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Object,
    as_list,
    as_map,
    is_absent,
    omit,
    same,
    with_metadata,
    without_metadata,
    without_nulls,
)

# Kubernetes keeps these current itself. In a file they are left over from a `kubectl get`.
COUNTERS = (
    "autoscaling.alpha.kubernetes.io/conditions",
    "autoscaling.alpha.kubernetes.io/current-metrics",
    "deployment.kubernetes.io/desired-replicas",
    "deployment.kubernetes.io/max-replicas",
    "deployment.kubernetes.io/revision",
    "deployment.kubernetes.io/revision-history",
    "deprecated.daemonset.template.generation",
    "endpoints.kubernetes.io/last-change-trigger-time",
)
ACCOUNT_ALIASES = ("serviceAccountName", "serviceAccount")


class Merged(NamedTuple):
    wanted: Object
    kept_unlike_kubectl: tuple[Path, ...]
    """Other people's items in a custom resource's lists, which kubectl would remove."""


def as_sent(config: Object) -> Object:
    """A configuration as it goes to the server: `data` for `stringData`, and no stale counters."""
    config, annotations = secrets.as_stored(config), annotations_of(config)
    if annotations.keys().isdisjoint(COUNTERS):
        return config
    return with_metadata(config, annotations=omit(annotations, *COUNTERS))


def with_storable_nulls(value: Json, schema: Schema) -> Json:
    """Drops the nulls, except those that a custom resource may store.

    In Helm values, a null turns a default off. The server drops those that its schema rules out.
    """
    if not schema.custom or schema.is_metadata:
        return without_nulls(value)
    if isinstance(value, list):
        return [with_storable_nulls(item, schema.items) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: with_storable_nulls(item, schema.field(key))
        for key, item in value.items()
        if item is not None or schema.stores_null(key)
    }


def managed_part(config: Object, schema: Schema) -> Config:
    """What a configuration can set, as the server stores it: no identity, no server fields."""
    config = record(as_sent(config), "")
    config = without_metadata(config, "name", *SERVER_FIELDS)
    ignored = ["status"] if schema.has_status_subresource else []
    return Config(omit(config, "apiVersion", "kind", *ignored))


def merge(last_applied: Config, file: Config, live: Live, schema: Schema) -> Merged:
    """Sets what the file sets, removes what it dropped, and keeps the rest of the live object."""
    merger = _Merger()
    now = managed_part(file, schema)
    was = now if same(last_applied, file) else managed_part(last_applied, schema)
    return Merged(merger.merge_map(was, now, live, schema, ()), tuple(merger.kept))


class _Merger:
    def __init__(self) -> None:
        self.kept: list[Path] = []

    def _merge_value(
        self, last_applied: Json, file: Json, live: Json, schema: Schema, path: Path
    ) -> Json:
        if isinstance(file, dict):
            if schema.is_replaced:
                return without_nulls(file)
            return self.merge_map(as_map(last_applied), file, as_map(live), schema, path)
        if isinstance(file, list):
            if schema.is_merged_list:
                return self._merge_list(as_list(last_applied), file, as_list(live), schema, path)
            # An object that has the list without its nulls, as kubectl creates it, is left so.
            is_there = same(without_nulls(file), live)
            return live if is_there else with_storable_nulls(file, schema)
        if schema.is_quantity and file != live and same_quantity(file, live):
            return live
        return file

    def merge_map(
        self, last_applied: Object, file: Object, live: Object, schema: Schema, path: Path
    ) -> Object:
        wanted = dict(live)
        dropped = [] if last_applied is file else _dropped_keys(last_applied, file)
        for key, value in file.items():
            if type(value) is str and value == live.get(key):
                continue
            if value is None:
                dropped.append(key)
                continue
            field = schema.field(key)
            merged = self._merge_value(
                last_applied.get(key), value, live.get(key), field, (*path, key)
            )
            if merged or not field.omits_empty or live.get(key) or merged not in ({}, []):
                wanted[key] = merged
        for key in dropped:
            if live.get(key) is not None:
                field = schema.field(key)
                wanted[key] = self._remainder(last_applied.get(key), live[key], field, (*path, key))
                if wanted[key] is MISSING:
                    del wanted[key]
        if schema.retains_keys and any(value is not None for value in file.values()):
            wanted = {key: value for key, value in wanted.items() if file.get(key) is not None}
        if not schema.custom and all(map(schema.properties.__contains__, ACCOUNT_ALIASES)):
            wanted = _with_aliases_in_step(wanted, file, dropped)
        return wanted

    def _merge_list(
        self,
        last_applied: list[Json],
        file: list[Json],
        live: list[Json],
        schema: Schema,
        path: Path,
    ) -> list[Json]:
        now, there = members(file, schema), members(live, schema)
        was = now if last_applied is file else members(last_applied, schema)
        foreign = [key for key in there if key not in now and key not in was]
        if schema.custom:
            self.kept += dict.fromkeys(_path_to(key, path) for key in foreign)
        return [
            self._merge_value(
                was.get(key), now[key], there.get(key), schema.items, _path_to(key, path)
            )
            if key in now
            else there[key]
            for key in _interleave(list(now), foreign, list(there))
        ]

    def _remainder(self, last_applied: Json, live: Json, schema: Schema, path: Path) -> Json:
        """What is left of a dropped field: other people's entries, where entries stand alone."""
        if isinstance(live, dict) and schema.is_free_form and isinstance(last_applied, dict | None):
            left = dict(live)
            for key, ours in as_map(last_applied).items():
                if ours is not None and key in live:
                    left[key] = self._remainder(ours, live[key], schema.field(key), (*path, key))
            return {key: value for key, value in left.items() if not is_absent(value)} or MISSING
        if isinstance(live, list) and schema.is_merged_list:
            return self._merge_list(as_list(last_applied), [], live, schema, path) or MISSING
        return MISSING


def _dropped_keys(last_applied: Object, file: Object) -> list[str]:
    return [key for key, value in last_applied.items() if value is not None and key not in file]


def _path_to(member: Hashable, path: Path) -> Path:
    return (*path, member) if isinstance(member, Item) else path


def _interleave(
    ours: list[Hashable], foreign: list[Hashable], live_order: list[Hashable]
) -> list[Hashable]:
    """kubectl's order: the file's, with a foreign item before ours that it came before in live."""
    if not foreign:
        return ours
    position = {key: index for index, key in enumerate(live_order)}
    # In kubectl, one new item for each removed one counts as having been at the end of live.
    added = [key for key in ours if key not in position and isinstance(key, Item)]
    removed = len(live_order) - len(foreign) - sum(key in position for key in ours)
    position |= dict.fromkeys(added[:removed], len(live_order))
    # A foreign repeat must not pass the item it repeats, or the next merge would swap the two.
    last_of = {key.keys: index for index, key in enumerate(ours) if isinstance(key, Item)}
    waiting = foreign[::-1]
    order = []
    for index, key in enumerate(ours):
        while waiting and position[other := waiting[-1]] < position.get(key, -1):
            if isinstance(other, Item) and last_of.get(other.keys, -1) >= index:
                break
            order.append(waiting.pop())
        order.append(key)
    return order + waiting[::-1]


def _with_aliases_in_step(wanted: Object, file: Object, dropped: list[str]) -> Object:
    """The server fills each of the two names from the other, so one alone cannot change."""
    given = {alias: file[alias] for alias in ACCOUNT_ALIASES if file.get(alias) is not None}
    if len(given) == len(ACCOUNT_ALIASES):
        return wanted
    if account := next(iter(given.values()), None):
        return {**wanted, **dict.fromkeys(ACCOUNT_ALIASES, account)}
    if given or any(alias in dropped for alias in ACCOUNT_ALIASES):
        return omit(wanted, *ACCOUNT_ALIASES)
    return wanted
