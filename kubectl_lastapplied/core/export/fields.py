"""Deciding for each field of a live object whether a person set it."""

import re
from collections.abc import Collection, Sequence
from typing import TypeAlias

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.diff.default_table import BROUGHT_ALONG, Place
from kubectl_lastapplied.core.diff.defaults import default_in, is_schema_default
from kubectl_lastapplied.core.export.order import ordered
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Item, Path, PathStep
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Json,
    Live,
    Object,
    as_list,
    as_map,
    is_absent,
    same,
    without_nulls,
)
from kubectl_lastapplied.core.ownership.authors import PEOPLE, Role, is_controllers_work, role_of
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of, step_for
from kubectl_lastapplied.core.ownership.placeholders import CA_BUNDLE, RESTARTED_AT
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

FieldOwners: TypeAlias = list[tuple[Role, Object | None]]
"""Who owns a value or part of it, each with its fieldsV1 there: None inside a whole value."""

WHOLE: FieldOwners = [(Role.AUTHOR, None)]

ALLOCATED: dict[str, tuple[str, ...]] = {
    "ServiceSpec": (
        *("clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy"),
    ),
    "ServicePort": ("nodePort",),
    "NamespaceSpec": ("finalizers",),
    "PersistentVolumeClaimSpec": ("storageClassName",),
    "IngressSpec": ("ingressClassName",),
}
"""What the server chooses if nobody else does. A dry run cannot tell, as it keeps a chosen one."""


def owners_of(holders: Sequence[tuple[Role, Json]], key: PathStep) -> FieldOwners:
    return [
        (role, fields and fields[key])
        for role, fields in holders
        if fields is None or key in fields
    ]


def was_chosen(name: str, live: Json, holders: FieldOwners, owners: FieldOwners) -> bool:
    """Whether somebody spelled the value out, even if it is the default.

    A server-side applier did; so did a hand tool that changed it in what somebody else made.
    """
    if any(role is Role.APPLIER and fields is not None for role, fields in owners):
        return True
    return (
        not isinstance(live, dict | list)
        and name not in BROUGHT_ALONG
        and any(role is Role.HAND and fields is not None for role, fields in owners)
        and any(role in (Role.AUTHOR, Role.APPLIER) for role, _ in holders)
    )


def is_addition(owners: FieldOwners, path: Path) -> bool:
    """Whether controllers added what only they own, and did not just change a person's value."""
    return (
        all(role is Role.KUBERNETES for role, _ in owners)
        or "metadata" in path
        or any(fields and "." in fields for _, fields in owners)
    )


_IDENTITY = {("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")}
_ONLY_IF_SPELLED = {("metadata", "generateName"), ("metadata", "ownerReferences")}
_SERVER_FINALIZERS = ("kubernetes.io/pvc-protection", "kubernetes.io/pv-protection")
_INJECTION = re.compile(r"cert-manager\.io/inject-|service\.beta\.openshift\.io/inject-cabundle")
# With no record of who set them, these are what a Service most likely was given.
_USUAL_ADDRESSING = {"ipFamilies": ["IPv4"], "ipFamilyPolicy": "SingleStack"}


class FieldFilter:
    """Walks an object, its last-applied configuration and its managedFields side by side."""

    def __init__(
        self,
        live: Live,
        schema: Schema,
        *,
        is_autoscaled: bool,
        trusted: Collection[str],
        whole_items: bool,
    ) -> None:
        self._live, self._schema, self._is_autoscaled = live, schema, is_autoscaled
        self._whole_items = whole_items
        self._placeholders: Collection[Path] = ()
        self.in_doubt: list[Path] = []
        managers = managers_of(live)
        is_named_anyway = is_controllers_work(live)

        def role(manager: Manager) -> Role:
            if manager.name in trusted and manager.subresource != "status":
                return Role.HAND
            found = role_of(manager, managers)
            is_maker = is_named_anyway and not manager.subresource and found not in PEOPLE
            return Role.AUTHOR if is_maker else found

        writers = [each for each in managers if each.subresource != "status"]
        # The server makes up `before-first-apply`, and another version has other field names.
        self._has_record = bool(writers) and all(
            each.name != "before-first-apply"
            and (each.is_kubernetes or each.entry.get("apiVersion") == live["apiVersion"])
            for each in writers
        )
        self._owners: FieldOwners = [(role(each), each.fields) for each in managers]
        # `forget` and the move to server-side apply leave people's fields without an owner.
        was_applied = LAST_APPLIED in annotations_of(live) or any(m.is_server_side for m in writers)
        self._unowned_is_admitted = any(
            each.is_declarative or each.name == "helm" for each in writers
        ) and (not was_applied or live["kind"] == "Pod")

    def filtered(self, content: Object, spelled: Object, placeholders: Collection[Path]) -> Object:
        self._placeholders = placeholders
        return self._map(content, spelled, self._schema, self._owners, ())

    def _value(
        self, live: Json, spelled: Json, schema: Schema, owners: FieldOwners, path: Path
    ) -> Json:
        if isinstance(live, dict):
            if schema.definition == "JSONSchemaProps":  # Large, and without defaults.
                return live
            return self._map(live, as_map(spelled), schema, owners, path)
        if isinstance(live, list):
            return self._list(live, as_list(spelled), schema, owners, path)
        return live if is_absent(spelled) else spelled

    def _map(
        self, live: Object, spelled: Object, schema: Schema, owners: FieldOwners, path: Path
    ) -> Object:
        is_whole = schema.is_atomic_map or not (schema.properties or schema.is_typed_map)
        if path and (is_whole or not isinstance(path[-1], str)):
            owners = [(role, fields or None) for role, fields in owners]
        place, kept = Place(live, spelled, path, self._live), {}
        for name, now in live.items():
            value = spelled.get(name)
            # Most fields are spelled scalars, which need no look at owners or defaults.
            if type(value) not in (str, int) or type(now) is not type(value):
                value = self._field(name, place, schema, owners)
            if value is not MISSING:
                kept[name] = value
        # What the server stores as nothing, such as `hostNetwork: false`.
        for name, value in spelled.items():
            if name not in live and value is not None and not schema.is_unknown_field(name):
                kept[name] = without_nulls(value)
        return kept if schema.is_typed_map else ordered(kept)

    def _field(self, name: str, at: Place, parent: Schema, holders: FieldOwners) -> Json:
        live, spelled = at.live[name], at.spelled.get(name)
        schema, path = parent.field(name), (*at.path, name)
        if live is None:
            is_stored = parent.custom or name not in parent.properties
            return None if is_stored and not parent.is_metadata else MISSING
        owners, default = owners_of(holders, f"f:{name}"), default_in(at, name, parent)
        if schema.is_typed_map and default is not MISSING:
            live = _without_default_entries(live, default, as_map(spelled), owners)
        if spelled is not None:
            is_blank = path in self._placeholders
            return spelled if is_blank else self._value(live, spelled, schema, owners, path)
        if path in _IDENTITY or (path == REPLICAS and self._keeps_replicas(live, parent)):
            return live
        if self._is_the_systems(name, at, parent, holders, owners):
            return MISSING
        is_chosen = was_chosen(name, live, holders, owners)
        is_filled_in = is_schema_default(live, schema) if schema.custom else same(default, live)
        if is_filled_in and not is_chosen:
            return MISSING
        value = self._if_peoples(live, schema, owners, path)
        if value not in ({}, []) or (is_chosen and not live):
            return value
        # An empty value can mean something, as `emptyDir: {}` does, but not if we emptied it.
        is_collection = schema.is_typed_map or value == []
        is_nobodys = self._has_record and not any(role in PEOPLE for role, _ in owners)
        was_emptied = at.live[name] and (is_collection or is_nobodys)
        return MISSING if default == {} or schema.omits_empty or was_emptied else value

    def _keeps_replicas(self, count: Json, spec: Schema) -> bool:
        """A scale may leave the count with no owner, or with Kubernetes."""
        return self._is_autoscaled or not (spec.custom or same(count, 1))

    def _list(
        self, live: list[Json], spelled: list[Json], schema: Schema, owners: FieldOwners, path: Path
    ) -> list[Json]:
        owners = [(role, fields or None) for role, fields in owners]
        is_whole = any(fields is None for _, fields in owners)
        items = children(live, schema)
        if schema.item_keys:
            written = children(spelled, schema)
        elif schema.is_merged_list:
            written = {index: item for index, item in items.items() if item in spelled}
        else:
            written = dict(enumerate(spelled))
        by_step: list[tuple[Role, Json]] = [
            (role, fields and {step_for(key, live, schema): fields[key] for key in fields})
            for role, fields in owners
        ]
        kept = []
        for step, item in items.items():
            held = owners_of(by_step, Item(step.keys) if isinstance(step, Item) else step)
            if self._whole_items and not schema.is_merged_list and written.get(step) is None:
                value = item
            elif step in written or is_whole or not schema.is_merged_list:
                value = self._value(
                    item, written.get(step, MISSING), schema.items, held or WHOLE, (*path, step)
                )
            elif item in _SERVER_FINALIZERS and not held:
                continue
            else:
                value = self._if_peoples(item, schema.items, held, (*path, step))
            if value is not MISSING:
                kept.append(_with_keys(value, item, schema))
        return kept

    def _if_peoples(self, live: Json, schema: Schema, owners: FieldOwners, path: Path) -> Json:
        """The value, unless it is all a controller's or admission's."""
        if not self._has_record or any(role in PEOPLE for role, _ in owners):
            return self._value(live, MISSING, schema, owners, path)
        # Nobody comes to own what an empty object has too, such as a PriorityClass's `value: 0`.
        is_always_there = not schema.custom and schema.default in ({}, live)
        if schema.entries_stand_alone or schema.is_merged_list or is_always_there:
            return self._value(live, MISSING, schema, owners, path)
        if owners:
            return (
                MISSING
                if is_addition(owners, path)
                else self._value(live, MISSING, schema, WHOLE, path)
            )
        if self._unowned_is_admitted:
            return MISSING
        value = self._value(live, MISSING, schema, WHOLE, path)
        # Server-side apply records `stringData`, which is stored as `data`.
        is_secret_value = path[0] == "data" and self._live["kind"] == "Secret"
        if not is_secret_value and (value != {} or not live):
            self.in_doubt.append(path)
        return value

    def _is_the_systems(
        self, name: str, at: Place, parent: Schema, holders: FieldOwners, owners: FieldOwners
    ) -> bool:
        """Whether the field is bookkeeping, allocated or injected."""
        is_peoples = any(role in PEOPLE for role, _ in owners)
        if name == RESTARTED_AT or (*at.path, name) in _ONLY_IF_SPELLED:
            return not any(role is Role.APPLIER for role, _ in owners)
        if name == "status" and not at.path:
            return not is_peoples
        if name == CA_BUNDLE:
            return self._is_injected(holders, owners)
        if name not in ALLOCATED.get(parent.definition, ()) or at.live[name] == "None":
            return False
        if self._has_record or parent.definition == "NamespaceSpec":
            return not is_peoples
        return name in ("clusterIP", "clusterIPs") or _USUAL_ADDRESSING.get(name) == at.live[name]

    def _is_injected(self, holders: FieldOwners, owners: FieldOwners) -> bool:
        """An injector writes the bundle and nothing beside it."""
        if any(map(_INJECTION.match, annotations_of(self._live))):
            return True
        return bool(owners) and not any(
            role is Role.HAND or fields is None or len(fields) > 1
            for role, fields in holders
            if role in PEOPLE and (fields is None or f"f:{CA_BUNDLE}" in fields)
        )


def _without_default_entries(
    live: Object, default: Object, spelled: Object, owners: FieldOwners
) -> Object:
    applied = [fields or {} for role, fields in owners if role is Role.APPLIER]
    return {
        key: value
        for key, value in live.items()
        if default.get(key) != value or key in spelled or any(f"f:{key}" in e for e in applied)
    }


def _with_keys(kept: Json, item: Json, schema: Schema) -> Json:
    """An item keeps the keys that identify it, unless they are defaults."""
    if not isinstance(item, dict) or not schema.item_keys:
        return kept
    lost = [key for key in schema.item_keys if key in item and key not in kept]
    needed = {key: item[key] for key in lost if item[key] != schema.items.field(key).default}
    return needed | kept if needed else kept
