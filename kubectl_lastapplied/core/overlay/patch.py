"""Adding to a strategic merge patch, as kustomize reads one."""

from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_list, as_map, same

_DIRECTIVE = "$patch"
_REPLACE = {_DIRECTIVE: "replace"}


def is_merged_by_key(schema: Schema) -> bool:
    """Kustomize does not read a custom resource's schema, and replaces its lists whole."""
    return bool(schema.merge_key) and not schema.custom


def is_deletion(patch: Json) -> bool:
    return patch is None or as_map(patch).get(_DIRECTIVE) == "delete"


def patched(patch: Json, old: Json, new: Json, schema: Schema, *, whole: bool = False) -> Json:
    """Returns the patch, which rendered `old`, changed to render `new`.

    With `whole`, the lists that differ are replaced and not merged, except those of containers.
    """
    if same(old, new):
        return patch
    if new is MISSING:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        fields = dict(as_map(patch))
        for key in new | old:
            given, was, now = (each.get(key, MISSING) for each in (fields, old, new))
            fields[key] = patched(given, was, now, schema.field(key), whole=whole)
        return {key: value for key, value in fields.items() if value is not MISSING}
    if not (isinstance(old, list) and isinstance(new, list)):
        return new
    is_replaced = whole and schema.is_merged_list and schema.items.definition != "Container"
    if is_replaced or _REPLACE in as_list(patch):
        return [*new, _REPLACE]
    return _items(patch, old, new, schema, whole) if is_merged_by_key(schema) else new


def _items(patch: Json, old: Json, new: Json, schema: Schema, whole: bool) -> list[Json]:
    """Kustomize moves a patch's items to the front, so those before them are named as well."""

    def keys_of(item: Object) -> Object:
        return {key: item[key] for key in schema.item_keys if key in item}

    given, was, now = (children(each, schema) for each in (patch, old, new))
    kept = [step for step in was if step in now]
    steps = list(now)
    while steps and kept and (last := steps[-1]) == kept[-1] and last not in given:
        if not same(was[last], now[last]):
            break
        del steps[-1], kept[-1]
    items = [
        patched(
            given.get(step, keys_of(now[step])),
            was.get(step, MISSING),
            now[step],
            schema.items,
            whole=whole,
        )
        for step in steps
    ]
    gone = [{**keys_of(was[step]), _DIRECTIVE: "delete"} for step in was if step not in now]
    return items + [given[step] for step in given if step not in was | now] + gone
