"""Recognising an object that an apply leaves alone, in a fraction of the planner's time.

Most objects of most runs are such. In any doubt the answer is no, and the planner decides. A
property test holds each yes to what the planner says.
"""

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED
from kubectl_lastapplied.core.model.fields import item_identity
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Config,
    Json,
    Live,
    Object,
    is_terminating,
    same,
    without_nulls,
)


def is_unchanged(config: Config, live: Live, schema: Schema) -> bool:
    """Whether the configuration is recorded in the very same bytes, and live has all of it."""
    annotations = annotation.annotations_of(live)
    return (
        COMMENTS not in annotations
        and Ref.of(live).group_kind != SECRET
        and not is_terminating(live)
        and annotations.get(LAST_APPLIED) == annotation.encode(config)
        and _holds(config, live, schema)
    )


def _holds(file: Object, live: Json, schema: Schema) -> bool:
    if type(live) is not dict:
        return live is None and not file and schema.omits_empty
    if schema.is_replaced or schema.retains_keys:
        return (
            same(file, live) and same(without_nulls(file), file)
            if file
            else not (live and schema.is_replaced)
        )
    for key, value in file.items():
        theirs = live.get(key)
        if type(value) is dict:
            is_held = _holds(value, theirs, schema.field(key))
        elif type(value) is list:
            is_held = _holds_items(value, theirs, schema.field(key))
        else:
            is_held = value == theirs and type(value) is type(theirs) and value is not None
        if not is_held:
            return False
    # The merge keeps a pod's two names for its ServiceAccount in step.
    if "serviceAccountName" in file or "serviceAccount" in file:
        return bool(
            (name := live.get("serviceAccount")) and same(name, live.get("serviceAccountName"))
        )
    return True


def _holds_items(file: list[Json], live: Json, schema: Schema) -> bool:
    if not (schema.is_merged_list and schema.item_keys and type(live) is list):
        return same(file, live) and not schema.is_merged_list
    return len(file) == len(live) and all(
        (identity := item_identity(ours, schema))
        and identity == item_identity(theirs, schema)
        and _holds(ours, theirs, schema.items)
        for ours, theirs in zip(file, live, strict=True)
    )
