"""Giving accepted or reverted fields to the manager that applies the object."""

from collections.abc import Iterable, Sequence

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.model.fields import is_inside_whole_value
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object, with_metadata
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import EMPTY, FieldSet, difference, union
from kubectl_lastapplied.core.ownership.last_applied import apply_manager, lost_manager
from kubectl_lastapplied.core.ownership.managers import Manager, child_for, managers_of, step_for


def applier_of(live: Object) -> Manager | None:
    """The manager that the next apply will most likely come from."""
    managers = [each for each in managers_of(live) if not each.subresource]
    if LAST_APPLIED not in annotations_of(live):
        return apply_manager(live) or lost_manager(live)
    keepers = sorted(
        (each for each in managers if each.keeps_the_annotation or each.is_declarative),
        key=lambda each: (not each.is_server_side, not each.keeps_the_annotation),
    )
    return next(iter(keepers), None)


def hand_over(
    obj: Object,
    paths: Iterable[Path],
    config: Object,
    schema: Schema,
    applier: Manager | None = None,
) -> Object:
    """Takes the fields from whoever wrote them, and gives the applier those that `config` sets.

    The defaults inside them end up with no owner, and so are no longer anybody's additions.
    """
    managers, applier = managers_of(obj), applier or applier_of(obj)
    managers += [applier] if applier and applier not in managers else []
    paths, taken, entries = list(paths), EMPTY, []
    for manager in managers:
        fields = fieldset.of_manager(manager)
        if manager != applier:
            theirs = union(*(_at(fields, path, obj, schema) for path in paths))
            fields, taken = difference(fields, theirs), union(taken, theirs)
        entries.append({**manager.entry, "fieldsV1": fields})
    if not taken:
        return obj
    if applier:
        owned = union(fieldset.of_manager(applier), fieldset.present_in(taken, config, schema))
        entries[managers.index(applier)]["fieldsV1"] = owned
    return with_metadata(obj, managedFields=entries)


def hand_back(obj: Object, paths: Sequence[Path], before: Object, schema: Schema) -> Object:
    """Gives the indivisible values around these fields back to whoever had them `before`.

    Writing part of one takes all of it, and the drift that is left in it would lose its author.
    """
    former = {
        manager.identity: (manager, fields)
        for manager in managers_of(before)
        if (fields := union(*(_at(fieldset.of_manager(manager), p, before, schema) for p in paths)))
    }
    if not former:
        return obj
    returned, entries = union(*(fields for _, fields in former.values())), []
    for manager in managers_of(obj):
        _, own = former.pop(manager.identity, (None, EMPTY))
        fields = union(difference(fieldset.of_manager(manager), returned), own)
        entries.append({**manager.entry, "fieldsV1": fields})
    entries += [{**manager.entry, "fieldsV1": fields} for manager, fields in former.values()]
    return with_metadata(obj, managedFields=entries)


def _at(fields: FieldSet, path: Path, value: Json, schema: Schema) -> FieldSet:
    """Those of the fields at or under the path, or the indivisible value around it."""
    if not path:
        return fields
    for key, below in fields.items():
        if step_for(key, value, schema) == path[0]:
            child, child_schema = child_for(key, value, schema)
            inner = _at(below, path[1:], child, child_schema)
            is_whole = not below and (len(path) == 1 or is_inside_whole_value(path, schema))
            if inner or is_whole:
                return FieldSet({key: inner})
    return EMPTY


def hand_to(name: str, obj: Object, paths: Sequence[Path], schema: Schema) -> Object:
    """Takes the fields from whoever has applied them, and gives them to this manager."""
    entries, taken, time = [], EMPTY, None
    for manager in managers_of(obj):
        fields = fieldset.of_manager(manager)
        theirs = union(*(_at(fields, path, obj, schema) for path in paths))
        if manager.name == name:
            taken = union(taken, fields)
            continue
        if manager.is_applier() and theirs:
            fields, taken, time = difference(fields, theirs), union(taken, theirs), manager.time
        entries.append({**manager.entry, "fieldsV1": fields})
    entry = {"manager": name, "operation": "Update", "apiVersion": obj["apiVersion"], "time": time}
    entries += [entry | {"fieldsType": "FieldsV1", "fieldsV1": taken}] if taken else []
    return with_metadata(obj, managedFields=entries) if time else obj
