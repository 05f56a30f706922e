"""Fields that a file mentions without meaning to decide them.

Charts and generators write `caBundle: ""`, `rules: []` or a blank `storageClassName:` where
somebody else is to fill in the value. Sending that again would wipe the value.
"""

from collections.abc import Iterator

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.merge.merge import as_sent, with_storable_nulls
from kubectl_lastapplied.core.model.fields import (
    children,
    is_inside_whole_value,
    value_at,
    with_value,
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
    is_absent,
    same,
)
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.ownership.managers import Owners, annotation_keeper

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
_ANNOTATIONS = ("metadata", "annotations")
CA_BUNDLE = "caBundle"


def left_to_others(last_applied: Object, file: Object, live: Live, schema: Schema) -> list[Path]:
    """Finds the fields of the file whose live value holds.

    Only a field that stands as it was last applied counts: a new null is an order to delete.
    Without an annotation, and after a server-side apply, no placeholder is on record, so there
    a field that was not applied counts too.
    """

    def stands_as_before(path: Path, value: Json) -> bool:
        before = value_at(last_applied, path, schema)
        if before is MISSING:
            return LAST_APPLIED not in annotations_of(live) or bool(apply_manager(live))
        return same(before, value)

    owners = Owners(live, schema)
    return [
        path
        for path, value in _candidates(file, schema, ())
        if path != _ANNOTATIONS
        and not same(value, value_at(live, path, schema))
        and stands_as_before(path, value)
        and (path[-1] == RESTARTED_AT or _was_filled_in(path, value, live, owners, schema))
    ]


def _candidates(holder: Json, schema: Schema, path: Path) -> Iterator[tuple[Path, Json]]:
    """Yields each empty value, and `restartedAt`."""
    for step, value in children(holder, schema).items():
        if step == RESTARTED_AT or (not value and not isinstance(value, int | float)):
            yield (*path, step), value
        elif isinstance(value, dict | list):
            yield from _candidates(value, schema.below(step), (*path, step))


def _was_filled_in(path: Path, blank: Json, live: Live, owners: Owners, root: Schema) -> bool:
    if is_absent(value_at(live, path, root)):
        return False
    if path[-1] == CA_BUNDLE:
        return True
    is_stored = blank is not None and (root.custom or path[-1] not in root.at(path[:-1]).properties)
    # The merge leaves other people's entries under these anyway.
    is_merged = blank == {} or root.at(path).entries_stand_alone
    if is_stored or (is_merged and not root.at(path).is_replaced) or not owners.managers:
        return False
    # What admission fills in has no owner, or the server-side manager that applied the blank.
    keeper = annotation_keeper(live)
    is_recorded = keeper and same(value_at(annotation.read_if_sound(live), path, root), blank)
    return all(m.is_kubernetes or (is_recorded and m == keeper) for m in owners.of(path))


def as_applied_on_server(config: Object, blanks: list[Path], schema: Schema) -> Config:
    """Returns what a server-side apply records, which is what it sends.

    The server overwrites the record of the manager `kubectl` with the request, so any other form
    would look like a change on every run.
    """
    left_out = {path: MISSING for path in blanks if not _is_needed(path, schema)}
    sent = with_storable_nulls(as_sent(with_values(config, left_out, schema)), schema)
    return annotation.completed(Config(sent), "")


def _is_needed(path: Path, schema: Schema) -> bool:
    """Whether an apply that does not mention the field removes it."""
    return is_inside_whole_value(path, schema) or schema.at(path[:-1]).retains_keys


def leaving_alone(config: Config, paths: list[Path], live: Live, schema: Schema) -> Config:
    """Returns a configuration whose apply leaves these fields as they are."""
    for path in paths:
        if value_at(config, path[:-1], schema) is not MISSING:
            value = value_at(live, path, schema) if _is_needed(path, schema) else MISSING
            config = with_value(config, path, value, schema)
        # The applier would own what is left of a removed map, which reads as never stored.
        for holder in (path[:length] for length in range(len(path) - 1, 0, -1)):
            is_emptied = value_at(config, holder, schema) in ({}, [])
            if is_emptied and value_at(live, holder, schema) is MISSING:
                config = with_value(config, holder, MISSING, schema)
    return config
