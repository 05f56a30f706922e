"""A project's strategic-merge patches, each of which may record the values that it replaced."""

import contextlib
import json
from collections.abc import Iterator

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import children, value_at, with_values
from kubectl_lastapplied.core.model.paths import Item, Path, spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Json,
    Object,
    as_list,
    as_map,
    omit,
    same,
    with_metadata,
    without_metadata,
)

REPLACED = "kubectl-lastapplied/replaced"
_DIRECTIVE, _VERSION = "$patch", 1
_REPLACE = {_DIRECTIVE: "replace"}


def is_for(patch: Object, obj: Object, namespace: str) -> bool:
    """A patch that names no namespace is for any."""
    ours, theirs = Ref.of(patch), Ref.of(obj)
    is_there = ours.namespace in ("", theirs.namespace or namespace)
    return is_there and (ours.group_kind, ours.name) == (theirs.group_kind, theirs.name)


def applied(patch: Object, obj: Object, schema: Schema) -> tuple[Object, list[Path]]:
    """Also returns the fields that need the patch no more. Raises if one has a third value."""
    body = without_metadata(omit(patch, "apiVersion"), "namespace")
    body = annotation.with_annotation(body, REPLACED, None)
    body = body if annotation.annotations_of(body) else without_metadata(body, "annotations")
    result, needless = _patched(obj, body, schema), []
    for path, was in _replaced(patch):
        now = value_at(obj, path, schema)
        if same(now, value_at(result, path, schema)):
            needless.append(path)
        elif not same(now, was):
            raise Failure(
                Code.DRIFT_CONFLICT,
                f"{spell(path)} has changed in the source since this patch replaced it; take the "
                f"field out of the patch and of its {REPLACED}, or only out of the latter",
            )
    return result, needless


def _replaced(patch: Object) -> list[tuple[Path, Json]]:
    if (text := annotation.annotations_of(patch).get(REPLACED)) is None:
        return []
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        if (record := json.loads(text))["version"] == _VERSION:
            return [(paths.parse(e["path"]), e.get("was", MISSING)) for e in record["fields"]]
    raise Failure(Code.BAD_INPUT, f"its annotation {REPLACED} is damaged, or in a newer format")


def _is_keyed(value: Json, schema: Schema) -> bool:
    is_merged = isinstance(value, list) and schema.is_merged_list
    return is_merged and all(isinstance(step, Item) for step in children(value, schema))


def _patched(value: Json, patch: Json, schema: Schema) -> Json:
    if isinstance(patch, list) and _REPLACE in patch:
        return [each for each in patch if each != _REPLACE]
    if isinstance(patch, dict):
        if unknown := [
            key
            for key in patch
            if key.startswith(("$setElementOrder", "$retainKeys", "$deleteFrom"))
        ]:
            raise Failure(Code.BAD_INPUT, f"{unknown[0]} is not supported in a patch")
        if patch.get(_DIRECTIVE) in ("delete", "replace"):
            return omit(patch, _DIRECTIVE) if patch[_DIRECTIVE] == "replace" else MISSING
        value = as_map(value)
    elif _is_keyed(patch, schema) and patch:
        value = as_list(value)
    else:
        return MISSING if patch is None else patch
    held = children(value, schema)
    fields: dict[Path, Json] = {
        (step,): _patched(held.get(step, MISSING), each, schema.below(step))
        for step, each in children(patch, schema).items()
    }
    return with_values(value, fields, schema)


def patch_between(old: Object, new: Object, schema: Schema) -> Object | None:
    """Returns the patch that turns `old` into `new`. A Secret's records no old values."""
    if same(old, new):
        return None
    replaced: list[Path] = []
    patch, ref = _between(old, new, schema, (), replaced), Ref.of(old)
    names = {"name": ref.name} | ({"namespace": ref.namespace} if ref.namespace else {})
    patch = with_metadata({"apiVersion": ref.api_version, "kind": ref.kind, **patch}, **names)
    if secrets.is_secret(old):
        return patch
    olds = ((path, value_at(old, path, schema)) for path in replaced)
    fields = [{"path": spell(p)} | ({} if was is MISSING else {"was": was}) for p, was in olds]
    text = json.dumps({"version": _VERSION, "fields": fields}, indent=1, ensure_ascii=False)
    return annotation.with_annotation(patch, REPLACED, text + "\n")


def _between(old: Json, new: Json, schema: Schema, path: Path, replaced: list[Path]) -> Json:
    if isinstance(new, dict) and (
        isinstance(old, dict) or (old is MISSING and new and schema.entries_stand_alone)
    ):
        return dict(_differing(as_map(old), new, schema, path, replaced))
    if old and new and _is_keyed(old, schema) and _is_keyed(new, schema):
        before, after, found = children(old, schema), children(new, schema), list[Path]()
        items = [
            {
                key: e[key]
                for e in [after.get(step) or before[step]]
                for key in schema.item_keys
                if key in e
            }
            | (each or {_DIRECTIVE: "delete"})
            for step, each in _differing(old, new, schema, path, found)
        ]
        # A patch cannot move an item, or tell those with the same keys apart.
        if same(_patched(old, items, schema), new):
            replaced += found
            return items
    replaced.append(path)
    if isinstance(new, list) and old is not MISSING and schema.is_merged_list:
        return [_REPLACE, *new]
    return None if new is MISSING else new


def _differing(
    old: Json, new: Json, schema: Schema, path: Path, replaced: list[Path]
) -> Iterator[tuple[Json, Json]]:
    before, after = children(old, schema), children(new, schema)
    for step in before | after:
        sides = before.get(step, MISSING), after.get(step, MISSING)
        if not same(*sides):
            yield step, _between(*sides, schema.below(step), (*path, step), replaced)
