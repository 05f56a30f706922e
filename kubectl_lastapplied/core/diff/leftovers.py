"""What an apply cannot remove, or leaves unmanaged, so that it can say so."""

from collections.abc import Iterator

from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.defaults import is_default, without_defaults
from kubectl_lastapplied.core.diff.exact import Change, changes_between, content
from kubectl_lastapplied.core.merge.merge import managed_part, merge
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import children, leaves, value_at, with_values
from kubectl_lastapplied.core.model.paths import Item, Path, listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Live, Object, as_list, is_absent
from kubectl_lastapplied.core.ownership.last_applied import last_applied_of
from kubectl_lastapplied.core.ownership.managers import Owners


def unmanaged(file: Config, wanted: Object, schema: Schema) -> list[Path]:
    """Finds what somebody put on the object and the file does not set.

    Entries and list items were put there by somebody; a lone field is most likely a default.
    """
    return [
        path
        for path in _beyond(file, wanted, schema)
        if (schema.custom and path[0] != "metadata")
        or isinstance(path[-1], Item)
        or any(each.is_typed_map or each.item_keys for each in schema.along(path)[-2:])
    ]


def _beyond(file: Config, obj: Object, schema: Schema) -> list[Path]:
    """The fields of the object that the file does not have."""
    ours, theirs = managed_part(file, schema), managed_part(content(obj, schema), schema)
    changes = Comparison(obj, schema).differences(ours, theirs, extras=True)
    return [change.path for change in changes if change.before is MISSING]


def removed_items(live: Live, wanted: Object, schema: Schema) -> list[Path]:
    """Finds what the wanted object has lost: a field, an item, or items of a list without keys."""

    def is_loss(change: Change) -> bool:
        if isinstance(change.before, list) and isinstance(change.after, list):
            return len(change.after) < len(change.before)
        return change.after is MISSING and not is_default(change.path, live, schema)

    def overwritten_list(path: Path) -> Path:
        """Somebody else's list without keys, if one of its items gives way to the file's."""
        path = path[: next((n for n, step in enumerate(path) if type(step) is int), len(path))]
        old, new = (
            without_defaults(value_at(obj, path, schema), schema.at(path), path, live)
            for obj in (live, wanted)
        )
        is_short_of_one = any(item not in as_list(new) for item in as_list(old))
        return path if is_short_of_one and Comparison(live, schema).others(path) else ()

    changes = changes_between(content(live, schema), content(wanted, schema), schema)
    places = (each.path if is_loss(each) else overwritten_list(each.path) for each in changes)
    return list(dict.fromkeys(filter(None, places)))


def held_by_predecessor(
    file: Config, live: Live, schema: Schema, name: str
) -> dict[Path, list[str]]:
    """As `held_by_others`, for the first apply of `name` after another server-side manager's.

    A file that sets less than half of that manager's fields is another party's.
    """
    if (former := last_applied_of(live, lambda: schema)) is None:
        return {}
    paths = [
        path for path, value in leaves(managed_part(former.config, schema), schema) if value != {}
    ]
    ours = managed_part(file, schema)
    if sum(value_at(ours, path, schema) is not MISSING for path in paths) * 2 < len(paths):
        return {}
    wanted = merge(former.config, file, live, schema).wanted
    return held_by_others(former.config, live, wanted, schema, name)


def held_by_others(
    last_applied: Config, live: Live, wanted: Object, schema: Schema, name: str
) -> dict[Path, list[str]]:
    """Finds the dropped fields that server-side manager `name` cannot remove, and who holds each.

    `live` has the owners that the server will go by.
    """
    owners, applied = Owners(live, schema), managed_part(last_applied, schema)
    held = {}
    for path in _removals(content(live, schema), content(wanted, schema), schema):
        holders = [m.name for m in owners.naming(path) if not (m.is_server_side and m.name == name)]
        if holders and value_at(applied, path, schema) is not MISSING:
            held[path] = list(dict.fromkeys(holders))
    return held


def _removals(live: Object, wanted: Object, schema: Schema) -> Iterator[Path]:
    for change in changes_between(live, wanted, schema):
        below = schema.at(change.path)
        if change.after is MISSING and below.entries_stand_alone and change.before:
            yield from ((*change.path, step) for step in children(change.before, below))
        elif change.after is MISSING:
            yield change.path


def share_a_field(last_applied: Config, file: Config, schema: Schema) -> bool:
    """Whether the file can be a later version of this configuration, and not another party's."""
    applied = managed_part(last_applied, schema)
    return any(
        value != {} and value_at(applied, path, schema) is not MISSING
        for path, value in leaves(managed_part(file, schema), schema)
    )


def in_new_version(
    last_applied: Config, as_applied: Live, file: Config, live: Live, schema: Schema
) -> Config:
    """Adds to a configuration the form that its fields have in the file's API version.

    `as_applied` is the live object in the old version. A field that the new one has under another
    name can only be dropped by that name. Raises if that would take others' fields with it.
    """
    applied = managed_part(last_applied, schema)
    lost = [
        change.path
        for change in changes_between(applied, live, schema)
        if change.after is MISSING
        and (schema.lacks(change.path) or change.path[:2] == ("metadata", "annotations"))
        and not is_absent(value_at(as_applied, change.path, schema))
    ]
    others = Comparison(live, schema).others
    carriers = [
        path
        for path in _beyond(file, live, schema)
        if value_at(as_applied, path, schema) is MISSING and not others(path)
    ]
    if not (lost and carriers):
        return last_applied
    old = managed_part(content(as_applied, schema), schema)
    foreign = [
        change.path
        for change in changes_between(old, live, schema)
        if change.after is MISSING and value_at(applied, change.path, schema) is MISSING
    ]
    if foreign:
        old_version = Ref.of(as_applied).api_version
        raise Failure(
            Code.WOULD_OVERWRITE,
            f"{listed(lost)} left the file, and {Ref.of(file).api_version} cannot tell it from "
            f"{listed(foreign)}, which was never applied; drop it as {old_version} first",
        )
    values = {path: value_at(live, path, schema) for path in carriers}
    return Config(with_values(last_applied, values, schema))
