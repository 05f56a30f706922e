"""Reading from its file what a server-side object has no record of.

The file may also hold changes that were never applied, so it is believed only where drift shows
that somebody was at work.
"""

from dataclasses import replace

from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import Item
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Mask,
    Object,
    dig,
    is_absent,
    omit,
)

_ALTERNATIVES = (
    {"value", "valueFrom"},
    {"configMapKeyRef", "fieldRef", "resourceFieldRef", "secretKeyRef"},
    {"exec", "grpc", "httpGet", "sleep", "tcpSocket"},
    {"maxUnavailable", "minAvailable"},
)


def with_old_values(drift: list[Change], file: Config, schema: Schema) -> list[Change]:
    """The drift, in which an addition that the file sets too has become a change."""
    config = managed_part(file, schema)

    def with_old_value(change: Change) -> Change:
        old = value_at(config, change.path, schema)
        is_member = isinstance(change.path[-1], int)
        return change if is_absent(old) or is_member else replace(change, before=old)

    unknown = [each for each in drift if each.before is MISSING or isinstance(each.before, Mask)]
    return [with_old_value(each) if each in unknown else each for each in drift]


def lacking(file: Config, live: Live, schema: Schema) -> list[Change]:
    """What the file sets and the object lacks: it was removed, or is yet to be applied."""
    comparison = Comparison(live, schema)
    found = comparison.differences(managed_part(file, schema), live, extras=False)
    found = comparison.with_items(found, extras=False)
    return [each for each in found if each.after is MISSING and each.path[0] != "status"]


def displaced(gone: list[Change], by: list[Change], schema: Schema) -> list[Change]:
    """Those of the lacking fields whose place one of the changes took."""
    return [each for each in gone if any(_displaces(change, each, schema) for change in by)]


def excludes(addition: Change, others: list[Change], schema: Schema) -> bool:
    """Whether the addition took the place of one of the others, and cannot stand beside it."""
    # Two items may share a name, as mounts of one volume do, unless they are ports.
    is_named_port = addition.path[-2:-1] == ("ports",) and dig(addition.after, "name")
    if schema.at(addition.path[:-1]).entries_stand_alone and not is_named_port:
        return False
    return any(_displaces(addition, each, schema) for each in others)


def _displaces(change: Change, gone: Change, schema: Schema) -> bool:
    if change.path[:-1] != gone.path[:-1]:
        return False
    if isinstance(change.path[-1], Item):
        # The same item under another key, such as a port with a new number.
        is_namesake = dig(change.after, "name") == dig(gone.before, "name")
        return is_namesake or _is_renamed(gone.before, change.after, schema.at(gone.path))
    holder, names = schema.at(gone.path[:-1]), {change.path[-1], gone.path[-1]}
    is_choice = holder.retains_keys or any(names <= each for each in _ALTERNATIVES)
    return is_choice if holder.properties else holder.is_atomic_map


def _is_renamed(old: Object, new: Json, schema: Schema) -> bool:
    """Whether the new container has all that the old one had, but its name."""
    if schema.definition != "Container":
        return False
    return not any(Comparison(new, schema).differences(omit(old, "name"), new, extras=False))
