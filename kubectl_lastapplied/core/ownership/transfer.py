"""Rewriting managedFields, so that server-side apply later removes just what a file dropped."""

from collections.abc import Callable
from functools import reduce

from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED
from kubectl_lastapplied.core.merge.merge import managed_part, merge
from kubectl_lastapplied.core.model.fields import members
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Json,
    Object,
    as_list,
    dig,
    is_absent,
    with_metadata,
)
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    SERVER_SIDE_MANAGER,
    Manager,
    child_for,
    key_for,
    managers_of,
    owned_by,
)

_REPLICAS: Object = {"f:spec": {"f:replicas": {}}}


def _annotation_fields(*keys: str) -> Object:
    return {"f:metadata": {"f:annotations": {f"f:{key}": {} for key in keys}}}


def _union(left: Object, right: Object) -> Object:
    return {key: _union(left.get(key, {}), right.get(key, {})) for key in left | right}


def _subtract(fields: Object, removed: Object) -> Object:
    left = {}
    for key, below in fields.items():
        if key not in removed:
            left[key] = below
        elif rest := _subtract(below, removed[key]):
            # The server writes a lone "." as a leaf; doing the same keeps comparisons exact.
            left[key] = {} if list(rest) == ["."] else rest
        elif not below and removed[key] and "." not in removed[key]:
            left[key] = below
    return left


def _intersect(fields: Object, others: Object) -> Object:
    return _subtract(fields, _subtract(fields, others))


def _present(fields: Object, config: Json, schema: Schema) -> Object:
    """The part of a fieldsV1 tree that a configuration sets."""
    found: Object = {}
    for key, below in fields.items():
        child, child_schema = child_for(key, config, schema)
        if key == ".":
            found[key] = below
        elif not is_absent(child):
            found[key] = _present(below, child, child_schema)
    return found


def _dropped(fields: Object, old: Json, new: Json, schema: Schema) -> Object:
    """The part of a fieldsV1 tree under what `old` sets and `new` does not."""
    found = {}
    for key, below in fields.items():
        was, child_schema = child_for(key, old, schema)
        now, _ = child_for(key, new, schema)
        if is_absent(was):
            continue
        if is_absent(now):
            found[key] = below
        elif inner := _dropped(below, was, now, child_schema):
            found[key] = inner
    return found


def _removed(live: Json, wanted: Json, schema: Schema) -> Object:
    """A fieldsV1 tree of what a merge removed, whether or not anybody owns it."""
    if isinstance(live, list) and schema.is_merged_list:
        ours = members(as_list(wanted), schema)
        pairs = [
            (key_for(item, schema), item, ours.get(member), schema.items)
            for member, item in members(live, schema).items()
        ]
    elif isinstance(live, dict) and not schema.is_atomic_map:
        pairs = [(f"f:{k}", v, dig(wanted, k), schema.field(k)) for k, v in live.items()]
    else:
        return {}
    found: Object = {}
    for key, was, now, below in pairs:
        inner = {} if now is None or was is now else _removed(was, now, below)
        if inner or (now is None and was is not None):
            found[key] = inner
    return found


def _with_fields(manager: Manager, fields: Object) -> Object:
    """An entry left with no fields stays in the list: the server removes it."""
    return {**manager.entry, "fieldsV1": fields}


def _with_entries(obj: Object, entries: list[Object]) -> Object:
    return with_metadata(obj, managedFields=entries) if entries else obj


def release(obj: Object, old: Object, new: Object, schema: Schema, manager_name: str) -> Object:
    """Give up the fields that left the annotation while staying on the object."""
    old, new = managed_part(old, schema), managed_part(new, schema)
    return _giving_up(obj, manager_name, lambda fields: _dropped(fields, old, new, schema))


def release_replicas(obj: Object, manager_name: str) -> Object:
    return _giving_up(obj, manager_name, lambda _: _REPLICAS)


def _giving_up(obj: Object, manager_name: str, part: Callable[[Object], Object]) -> Object:
    return _with_entries(
        obj,
        [
            _with_fields(each, _subtract(each.fields, part(each.fields)))
            if each.is_declarative or (each.name == manager_name and not each.subresource)
            else each.entry
            for each in managers_of(obj)
        ],
    )


def release_comments(obj: Object) -> Object:
    """kubectl's move to server-side apply deletes all our manager owns and the file lacks."""
    comments = _annotation_fields(COMMENTS)
    return _with_entries(
        obj, [_with_fields(each, _subtract(each.fields, comments)) for each in managers_of(obj)]
    )


def client_side_managers(live: Object) -> list[Manager]:
    return [
        each
        for each in managers_of(live)
        if each.entry.get("operation") == "Update"
        and (
            each.name == CLIENT_SIDE_MANAGER
            or (each.owns("metadata", "annotations", LAST_APPLIED) and not each.is_hand_tool)
        )
    ]


def migrate(
    live: Object, last: Object, file: Object, schema: Schema, name: str, *, keep_replicas: bool
) -> Object:
    """Hand the server-side manager `name` what the annotation has, and nothing more.

    Defaults and forgotten fields end up with no owner, as if the object had always been applied
    server-side.
    """
    wanted = merge(last, file, live, schema).wanted
    last, file = managed_part(last, schema), managed_part(file, schema)
    # Beside kubectl's own server-side manager, another is one more party with a file of its own.
    succeeds = name == SERVER_SIDE_MANAGER or not owned_by(SERVER_SIDE_MANAGER, live)
    client_side = client_side_managers(live)
    # The server keeps the annotation current for its default manager only. Any other would leave
    # it stale, so that one is given it, and its apply then removes it.
    stays = name == SERVER_SIDE_MANAGER
    kept = _annotation_fields(COMMENTS, LAST_APPLIED) if stays else _annotation_fields(COMMENTS)
    target = Manager(
        {
            "manager": name,
            "operation": "Apply",
            "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1",
        }
    )
    managers = managers_of(live)
    target = next((m for m in managers if m.is_server_side and m.name == name), target)

    # A field that was forgotten and then applied again with the same value has no owner.
    gained = [_dropped(_removed(live, wanted, schema), last, file, schema)] if succeeds else []
    entries = []
    for manager in managers:
        fields = manager.fields
        if manager.subresource or manager == target:
            entries.append(manager.entry)
            continue
        # What the merge would remove: of a dropped map or list, not other people's entries.
        moved = _dropped(fields, live, wanted, schema)
        if manager not in client_side:
            is_ours = succeeds and not manager.is_server_side
            moved = _dropped(moved, last, file, schema) if is_ours else {}
        if not stays:
            moved = _union(moved, _intersect(fields, _annotation_fields(LAST_APPLIED)))
        if manager in client_side:
            left = _intersect(fields, kept)
            moved = _union(moved, _present(_subtract(fields, left), last, schema))
        else:
            left = _subtract(fields, moved)
        entries.append(_with_fields(manager, left))
        gained.append(moved)

    fields = reduce(_union, gained, target.fields)
    if keep_replicas:
        fields = _subtract(fields, _REPLICAS)
    if target in managers:
        entries[managers.index(target)] = _with_fields(target, fields)
    elif fields:
        entries.append(_with_fields(target, fields))
    return _with_entries(live, entries)


def carry_over(created: Object, old: Object, config: Object, schema: Schema, name: str) -> Object:
    """A create makes its sender, `name`, own everything; give other people their fields back."""
    config = managed_part(config, schema)
    superseded = client_side_managers(old)
    return _with_former_owners(
        created,
        name,
        lambda fields: _union(_present(fields, config, schema), _annotation_fields(LAST_APPLIED)),
        [
            each
            for each in managers_of(old)
            if not (each.is_declarative or each in superseded or _is_updater(each, name))
        ],
    )


def reinstate(restored: Object, old: Object, name: str) -> Object:
    """Every field of an object that `name` has restored goes back to the owner it had."""
    former = managers_of(old)
    own = next((each.fields for each in former if _is_updater(each, name)), {})
    others = [each for each in former if not _is_updater(each, name)]
    return _with_former_owners(restored, name, lambda _: own, others)


def _is_updater(manager: Manager, name: str) -> bool:
    return manager.name == name and not manager.is_server_side and not manager.subresource


def _with_former_owners(
    created: Object, name: str, keep: Callable[[Object], Object], former: list[Manager]
) -> Object:
    def identity(manager: Manager) -> tuple[str, bool, str | None]:
        return manager.name, manager.is_server_side, manager.subresource

    now = managers_of(created)
    entries = [_with_fields(m, keep(m.fields)) if _is_updater(m, name) else m.entry for m in now]
    present = set(map(identity, now))
    entries += [m.entry for m in former if m.subresource != "status" and identity(m) not in present]
    return _with_entries(created, entries)
