"""Rewriting managedFields, so that server-side apply later removes just what a file dropped."""

from collections.abc import Callable, Iterator

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.merge.merge import ACCOUNT_ALIASES, managed_part, merge
from kubectl_lastapplied.core.model.fields import (
    children,
    is_inside_whole_value,
    value_at,
    with_values,
)
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Object,
    dig,
    is_absent,
    with_metadata,
)
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, difference, intersection, union
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    Manager,
    Owners,
    annotation_keeper,
    managers_of,
    may_record,
    owned_by,
    step_for,
)

_REPLICAS = fieldset.of_field("spec", "replicas")
_POD_SPECS = [(*way, "spec", "template", "spec") for way in ((), ("spec", "jobTemplate"))]
_COMMENTS = fieldset.of_field("metadata", "annotations", COMMENTS)
_LAST_APPLIED = fieldset.of_field("metadata", "annotations", LAST_APPLIED)


def release(obj: Object, old: Config, new: Config, schema: Schema, manager_name: str) -> Object:
    """Gives up the fields that left the annotation while staying on the object."""
    old, new = managed_part(old, schema), managed_part(new, schema)
    return _giving_up(obj, manager_name, lambda fields: fieldset.dropped(fields, old, new, schema))


def release_replicas(obj: Object, manager_name: str) -> Object:
    """Gives up `spec.replicas`, so that no later apply resets it."""
    return _giving_up(obj, manager_name, lambda _: _REPLICAS)


def _giving_up(obj: Object, manager_name: str, part: Callable[[FieldSet], FieldSet]) -> Object:
    """Takes a part of their fields from the named manager and from all that apply files."""
    return _with_entries(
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
    return _with_entries(obj, [_entry_without(each, _COMMENTS) for each in managers_of(obj)])


def with_owner(obj: Object, name: str, fields: FieldSet) -> Object:
    """Adds the fields to those of the client-side manager `name`."""
    entry = {"manager": name, "operation": "Update", "apiVersion": obj["apiVersion"]}
    return _with_fields_for(obj, Manager({**entry, "fieldsType": "FieldsV1"}), fields)


def without_owner(obj: Object, name: str, fields: FieldSet) -> Object:
    """Takes the fields from the client-side manager `name`."""
    managers = managers_of(obj)
    entries = [_entry_without(m, fields) if _is_updater(m, name) else m.entry for m in managers]
    return _with_entries(obj, entries)


def return_annotation(obj: Object, keeper: Manager) -> Object:
    """Makes the manager the annotation's only owner."""
    if annotation_keeper(obj) or LAST_APPLIED not in annotations_of(obj):
        return obj
    entries = [_entry_without(each, _LAST_APPLIED) for each in managers_of(obj)]
    return _with_fields_for(_with_entries(obj, entries), keeper, _LAST_APPLIED)


def _with_fields_for(obj: Object, owner: Manager, fields: FieldSet) -> Object:
    managers = managers_of(obj)
    entries = [
        _entry_with(m, union(fieldset.of_manager(m), fields))
        if m.identity == owner.identity
        else m.entry
        for m in managers
    ]
    if all(each.identity != owner.identity for each in managers):
        entries.append(_entry_with(owner, fields))
    return _with_entries(obj, entries)


def client_side_managers(live: Object) -> list[Manager]:
    """The managers that wrote the object by client-side apply, under whatever name."""
    return [
        each
        for each in managers_of(live)
        if each.entry.get("operation") == "Update"
        and (each.name == CLIENT_SIDE_MANAGER or each.keeps_the_annotation)
    ]


def migrate(
    live: Live,
    last_applied: Config,
    file: Config,
    schema: Schema,
    name: str,
    *,
    released: list[Path],
) -> Object:
    """Hands the server-side manager `name` what the annotation has, and nothing more.

    Defaults and forgotten fields end up with no owner, as if the object had always been applied
    server-side. So do the `released` fields, which the apply is to leave alone.
    """
    migration = _Migration(live, last_applied, file, schema, name)
    managers = managers_of(live)
    target = _server_side_manager(live, name)

    owned = union(fieldset.of_manager(target), migration.taken_from_nobody())
    entries = [each.entry for each in managers]
    for index, manager in enumerate(managers):
        if manager != target and not manager.subresource:
            left, taken = migration.split(manager)
            entries[index] = _entry_with(manager, left)
            owned = union(owned, taken)
    owned = difference(owned, fieldset.of_paths(released, live, schema))

    if target in managers:
        entries[managers.index(target)] = _entry_with(target, owned)
    elif owned:
        entries.append(_entry_with(target, owned))
    migrated = _with_entries(live, entries)
    is_moving = target.entry["apiVersion"] != live["apiVersion"]
    return _in_one_version(migrated, name, schema) if is_moving else migrated


def _in_one_version(obj: Object, name: str, schema: Schema) -> Object:
    """Moves the entries of managedFields to the object's API version, where they fit it.

    The server converts the object to each entry's version, and fails on a field that only the
    newer one has.
    """
    moving = [
        each
        for each in managers_of(obj)
        if each.entry["apiVersion"] != obj["apiVersion"]
        and (
            (each.is_server_side and each.name == name)
            or (schema.custom and _fields_in(each, obj, schema) == each.fields)
        )
    ]
    taken = {each.identity for each in managers_of(obj) if each not in moving}
    entries = []
    for each in managers_of(obj):
        entry = {
            **_entry_with(each, _fields_in(each, obj, schema)),
            "apiVersion": obj["apiVersion"],
        }
        is_free = Manager(entry).identity not in taken
        entries.append(entry if each in moving and is_free else each.entry)
    return _with_entries(obj, entries)


def _fields_in(manager: Manager, obj: Object, schema: Schema) -> FieldSet:
    return fieldset.present_in(fieldset.of_manager(manager), obj, schema)


def endangered(live: Live, body: Object, wanted: Object, schema: Schema, name: str) -> list[Path]:
    """Finds the entries without an owner in the maps and lists that manager `name` now drops.

    The server removes such a map whole, forgotten entries included, unless somebody owns them.
    """
    owners = Owners(live, schema)

    def walk(owned: Object, given: Json, kept: Json, at: Schema, path: Path) -> Iterator[Path]:
        below = {step_for(key, kept, at): fields for key, fields in owned.items()}
        for step, child in children(kept, at).items():
            if below.get(step):
                inner = value_at(given, (step,), at)
                yield from walk(below[step], inner, child, at.below(step), (*path, step))
            elif step in below and is_absent(value_at(given, (step,), at)):
                yield from walk({}, MISSING, child, at.below(step), (*path, step))
            elif is_absent(given) and not owners.naming((*path, step)):
                yield (*path, step)

    found = walk(owned_by(name, live), body, wanted, schema, ())
    return [path for path in found if not is_inside_whole_value(path, schema)]


def _server_side_manager(live: Object, name: str) -> Manager:
    """The object's server-side manager of that name, or a new one that owns nothing."""
    for manager in managers_of(live):
        if manager.is_server_side and manager.name == name:
            return manager
    entry = {"manager": name, "operation": "Apply", "apiVersion": live["apiVersion"]}
    return Manager({**entry, "fieldsType": "FieldsV1"})


class _Migration:
    """Decides which fields the server-side manager `name` takes, and from whom."""

    def __init__(
        self, live: Live, last_applied: Config, file: Config, schema: Schema, name: str
    ) -> None:
        self._live, self._schema = live, schema
        self._wanted = merge(last_applied, file, live, schema).wanted
        self._last_applied, self._file = (
            managed_part(last_applied, schema),
            managed_part(file, schema),
        )
        self._client_side = client_side_managers(live)
        # Beside the manager whose record the annotation is, another is a party with its own file.
        self._is_successor = may_record(name, live)
        # Whoever takes the annotation can rewrite it, or remove it by leaving it out.
        takes_it = self._is_successor or secrets.is_secret(live)
        has_one = LAST_APPLIED in annotations_of(live)
        self._stale = _LAST_APPLIED if takes_it and has_one else fieldset.EMPTY

    def taken_from_nobody(self) -> FieldSet:
        """What the file dropped, owned or not.

        A field that was forgotten and then applied again with the same value has no owner.
        """
        removals = fieldset.of_removals(self._live, self._wanted, self._schema)
        return union(self._dropped_by_file(removals), self._stale_aliases(), self._stale)

    def _stale_aliases(self) -> FieldSet:
        """The other name of a service account that changes. The server would fill ours from it."""
        live, schema = self._live, self._schema
        stale: dict[Path, Json] = {
            path: MISSING
            for holder in _POD_SPECS
            if self._is_successor and schema.at(holder).definition == "PodSpec"
            for path in ((*holder, alias) for alias in ACCOUNT_ALIASES)
            if dig(self._file, *path) is None and dig(live, *path) != dig(self._wanted, *path)
        }
        return fieldset.of_removals(live, with_values(live, stale, schema), schema)

    def split(self, manager: Manager) -> tuple[FieldSet, FieldSet]:
        """What is left to a manager, and what is taken from it."""
        fields = fieldset.of_manager(manager)
        stale = intersection(fields, self._stale)
        # Of a dropped map or list, the merge does not remove other people's entries.
        removed = fieldset.dropped(fields, self._live, self._wanted, self._schema)
        if manager in self._client_side and self._is_successor:
            left = intersection(fields, _COMMENTS)
            applied = fieldset.present_in(
                difference(fields, left), self._last_applied, self._schema
            )
            return left, union(removed, stale, applied)
        taken = stale if manager.is_server_side else union(self._dropped_by_file(removed), stale)
        return difference(fields, taken), taken

    def _dropped_by_file(self, fields: FieldSet) -> FieldSet:
        """Those of the fields that left the file; none, if the annotation is another party's."""
        if not self._is_successor:
            return fieldset.EMPTY
        return fieldset.dropped(fields, self._last_applied, self._file, self._schema)


def carry_over(created: Object, old: Object, config: Object, schema: Schema, name: str) -> Object:
    """Gives other people their fields back after a replace.

    A create makes its sender, `name`, own everything.
    """
    config = managed_part(config, schema)
    superseded = client_side_managers(old)
    return _with_former_owners(
        created,
        name,
        lambda fields: union(fieldset.present_in(fields, config, schema), _LAST_APPLIED),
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
        _entry_with(each, keep(fieldset.of_manager(each)))
        if _is_updater(each, name)
        else each.entry
        for each in now
    ]
    present = set(map(identity, now))
    entries += [m.entry for m in former if m.subresource != "status" and identity(m) not in present]
    return _with_entries(created, entries)


def _entry_with(manager: Manager, fields: FieldSet) -> Object:
    """The manager's entry with just these fields. The server removes one that has none."""
    return {**manager.entry, "fieldsV1": fields}


def _entry_without(manager: Manager, fields: FieldSet) -> Object:
    return _entry_with(manager, difference(fieldset.of_manager(manager), fields))


def _with_entries(obj: Object, entries: list[Object]) -> Object:
    return with_metadata(obj, managedFields=entries) if entries else obj
