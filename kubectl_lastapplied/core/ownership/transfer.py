"""Rewriting managedFields, so that server-side apply later removes just what a file dropped."""

from collections.abc import Callable

from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Config,
    Object,
    with_metadata,
)
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, difference, union
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    Manager,
    annotation_keeper,
    managers_of,
)

_REPLICAS = fieldset.of_field("spec", "replicas")
COMMENTS_FIELD = fieldset.of_field("metadata", "annotations", COMMENTS)
LAST_APPLIED_FIELD = fieldset.of_field("metadata", "annotations", LAST_APPLIED)


def release(obj: Object, old: Config, new: Config, schema: Schema, manager_name: str) -> Object:
    """Gives up the fields that left the annotation while staying on the object."""
    old, new = managed_part(old, schema), managed_part(new, schema)
    return _giving_up(obj, manager_name, lambda fields: fieldset.dropped(fields, old, new, schema))


def release_replicas(obj: Object, manager_name: str) -> Object:
    """Gives up `spec.replicas`, so that no later apply resets it."""
    return _giving_up(obj, manager_name, lambda _: _REPLICAS)


def _giving_up(obj: Object, manager_name: str, part: Callable[[FieldSet], FieldSet]) -> Object:
    """Takes a part of their fields from the named manager and from all that apply files."""
    return with_entries(
        obj,
        [
            _entry_without(each, part(fieldset.of_manager(each)))
            if each.is_applier(manager_name) and not each.subresource
            else each.entry
            for each in managers_of(obj)
        ],
    )


def release_comments(obj: Object) -> Object:
    """Leaves the stored comments with no owner.

    kubectl's move to server-side apply deletes all that our manager owns and the file lacks.
    """
    return with_entries(obj, [_entry_without(each, COMMENTS_FIELD) for each in managers_of(obj)])


def with_owner(obj: Object, name: str, fields: FieldSet) -> Object:
    """Adds the fields to those of the client-side manager `name`."""
    entry = {"manager": name, "operation": "Update", "apiVersion": obj["apiVersion"]}
    return with_fields_for(obj, Manager({**entry, "fieldsType": "FieldsV1"}), fields)


def without_owner(obj: Object, name: str, fields: FieldSet) -> Object:
    """Takes the fields from the client-side manager `name`."""
    managers = managers_of(obj)
    entries = [_entry_without(m, fields) if _is_updater(m, name) else m.entry for m in managers]
    return with_entries(obj, entries)


def return_annotation(obj: Object, keeper: Manager) -> Object:
    """Makes the manager the annotation's only owner."""
    if annotation_keeper(obj) or LAST_APPLIED not in annotations_of(obj):
        return obj
    entries = [_entry_without(each, LAST_APPLIED_FIELD) for each in managers_of(obj)]
    return with_fields_for(with_entries(obj, entries), keeper, LAST_APPLIED_FIELD)


def with_fields_for(obj: Object, owner: Manager, fields: FieldSet) -> Object:
    managers = managers_of(obj)
    entries = [
        entry_with(m, union(fieldset.of_manager(m), fields))
        if m.identity == owner.identity
        else m.entry
        for m in managers
    ]
    if all(each.identity != owner.identity for each in managers):
        entries.append(entry_with(owner, fields))
    return with_entries(obj, entries)


def client_side_managers(live: Object) -> list[Manager]:
    """The managers that wrote the object by client-side apply, under whatever name."""
    return [
        each
        for each in managers_of(live)
        if each.entry.get("operation") == "Update"
        and (each.name == CLIENT_SIDE_MANAGER or each.keeps_the_annotation)
    ]


def carry_over(created: Object, old: Object, config: Object, schema: Schema, name: str) -> Object:
    """Gives other people their fields back after a replace.

    A create makes its sender, `name`, own everything.
    """
    config = managed_part(config, schema)
    superseded = client_side_managers(old)
    return _with_former_owners(
        created,
        name,
        lambda fields: union(fieldset.present_in(fields, config, schema), LAST_APPLIED_FIELD),
        [
            each
            for each in managers_of(old)
            if not (each.is_declarative or each in superseded or _is_updater(each, name))
        ],
    )


def reinstate(restored: Object, old: Object, name: str) -> Object:
    """Gives every field of an object that `name` has restored back to the owner it had."""
    former = managers_of(old)
    own = next((fieldset.of_manager(m) for m in former if _is_updater(m, name)), fieldset.EMPTY)
    others = [each for each in former if not _is_updater(each, name)]
    return _with_former_owners(restored, name, lambda _: own, others)


def _is_updater(manager: Manager, name: str) -> bool:
    return manager.name == name and not manager.is_server_side and not manager.subresource


def _with_former_owners(
    created: Object, name: str, keep: Callable[[FieldSet], FieldSet], former: list[Manager]
) -> Object:
    """Cuts the creator down to what it may `keep`, and adds the former managers it lacks."""

    def identity(manager: Manager) -> tuple[str, bool, str | None]:
        return manager.name, manager.is_server_side, manager.subresource

    now = managers_of(created)
    entries = [
        entry_with(each, keep(fieldset.of_manager(each))) if _is_updater(each, name) else each.entry
        for each in now
    ]
    present = set(map(identity, now))
    entries += [m.entry for m in former if m.subresource != "status" and identity(m) not in present]
    return with_entries(created, entries)


def entry_with(manager: Manager, fields: FieldSet) -> Object:
    """The manager's entry with just these fields. The server removes one that has none."""
    return {**manager.entry, "fieldsV1": fields}


def _entry_without(manager: Manager, fields: FieldSet) -> Object:
    return entry_with(manager, difference(fieldset.of_manager(manager), fields))


def with_entries(obj: Object, entries: list[Object]) -> Object:
    return with_metadata(obj, managedFields=entries) if entries else obj
