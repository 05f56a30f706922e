"""The move of an object to server-side apply, or of its managers to another API version."""

from collections.abc import Iterator

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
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
)
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, difference, intersection, union
from kubectl_lastapplied.core.ownership.managers import (
    Manager,
    Owners,
    managers_of,
    may_record,
    owned_by,
    step_for,
)
from kubectl_lastapplied.core.ownership.transfer import (
    COMMENTS_FIELD,
    LAST_APPLIED_FIELD,
    client_side_managers,
    entry_with,
    with_entries,
)

_POD_SPECS = [(*way, "spec", "template", "spec") for way in ((), ("spec", "jobTemplate"))]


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
    move = _Migration(live, last_applied, file, schema, name)
    managers = managers_of(live)
    target = _server_side_manager(live, name)

    owned = union(fieldset.of_manager(target), move.taken_from_nobody())
    entries = [each.entry for each in managers]
    for index, manager in enumerate(managers):
        if manager != target and not manager.subresource:
            left, taken = move.split(manager)
            entries[index] = entry_with(manager, left)
            owned = union(owned, taken)
    owned = difference(owned, fieldset.of_paths(released, live, schema))

    if target in managers:
        entries[managers.index(target)] = entry_with(target, owned)
    elif owned:
        entries.append(entry_with(target, owned))
    migrated = with_entries(live, entries)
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
            **entry_with(each, _fields_in(each, obj, schema)),
            "apiVersion": obj["apiVersion"],
        }
        is_free = Manager(entry).identity not in taken
        entries.append(entry if each in moving and is_free else each.entry)
    return with_entries(obj, entries)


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
        self._stale = LAST_APPLIED_FIELD if takes_it and has_one else fieldset.EMPTY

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
            left = intersection(fields, COMMENTS_FIELD)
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
