"""Taking drift into a configuration, and into the file that it came from."""

from collections.abc import Collection
from dataclasses import replace

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.diff.exact import Change, is_order, reordered
from kubectl_lastapplied.core.edit.drifted_fields import placed
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.export.manifest import (
    export_of,
    with_string_data,
    without_field,
    without_set_label,
)
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Json, Live, Object, with_metadata


def as_written(
    changes: list[Change], live: Live, schema: Schema, named: Collection[Path]
) -> list[Change]:
    """The changes with each live value as a person would write it: without defaults inside.

    An addition that is itself only a default which came along gets no value, unless it is named.
    Nor does another program's copy of a Secret, which would put its values into our record.
    """
    trusted = {change.manager for change in changes if change.manager}
    manifest = export_of(live, schema, trusted=trusted, whole_items=True).manifest

    def value_of(change: Change) -> Json:
        is_member = isinstance(change.path[-1], int) and schema.at(change.path[:-1]).is_merged_list
        value = value_at(manifest, change.path, schema)
        if is_member or change.after is MISSING:
            return change.after
        is_added = secrets.is_secret(live) and change.before is MISSING
        if is_added and secrets.is_copy(change.path, change.after):
            return MISSING
        if value is not MISSING or (change.before is MISSING and change.path not in named):
            return value
        return change.after

    return [replace(change, after=value_of(change)) for change in changes]


def with_accepted(config: Object, changes: list[Change], live: Live, schema: Schema) -> Object:
    """The configuration with the changes' new values, and a Secret's in the form they had."""
    result = secrets.as_stored(config)
    for change in changes:
        if change.after is not MISSING and not is_order(change, schema):
            result = placed(result, change.path, change.after, live, schema)
    for change in reversed(changes):
        if change.after is MISSING and change.before is not MISSING:
            result = without_field(result, change.path, schema)
    orders = (each.path for each in changes if is_order(each, schema))
    return _spelled_like(reordered(result, orders, live, schema), config)


def in_file(file: Object, before: Config, after: Object, schema: Schema) -> Object:
    """The file with the same change as the annotation. Raises if it has one of its own there."""
    sides = (without_set_label(secrets.as_stored(each)) for each in (before, after))
    old, new = (annotation.completed(Config(each), "") for each in sides)
    theirs = secrets.as_stored(file)
    is_blank = theirs["metadata"].get("annotations", MISSING) is None
    if is_blank and annotation.annotations_of(new):
        theirs = with_metadata(theirs, annotations={})  # As it is on record.
    result, conflicts = rebase(old, new, theirs, schema)
    if conflicts:
        raise Failure(
            Code.WRITE_BACK,
            f"the file has a change of its own to {listed(conflicts)}; "
            "apply that, or take it out of the file first",
        )
    return _spelled_like(result, file)


def _spelled_like(config: Object, model: Object) -> Object:
    """A Secret that is written as text alone gets its new keys as text too."""
    if not secrets.is_secret(model) or "stringData" not in model:
        return config
    keys = model["stringData"] if model.get("data") else config.get("data")
    return with_string_data(config, {**model, "stringData": keys})
