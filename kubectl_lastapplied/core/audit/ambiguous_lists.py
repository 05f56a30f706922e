"""Finding the lists whose items share the one key that kubectl merges them by."""

from functools import lru_cache

from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, as_list, as_map, dig


def ambiguous_lists(last_applied: Json, live: Json, schema: Schema, path: Path = ()) -> list[Path]:
    """Looks at each list of the configuration, and at the same list in the live object."""
    found: list[Path] = []
    if isinstance(last_applied, dict):
        fields, there = _fields_with_lists(schema), as_map(live)
        for name, child in last_applied.items():
            if name in fields:
                found += ambiguous_lists(child, there.get(name), fields[name], (*path, name))
    elif isinstance(last_applied, list) and (key := schema.merge_key):
        if _share(last_applied, key) or _share(as_list(live), key):
            found.append(path)
        # Spares naming every port and variable in a cluster only to find nothing inside them.
        fields = _fields_with_lists(schema.items)
        if schema.has_merge_strategy and any(fields.keys() & as_map(e) for e in last_applied):
            there = children(live, schema)
            for step, item in children(last_applied, schema).items():
                found += ambiguous_lists(item, there.get(step), schema.items, (*path, step))
    return found


def _share(items: list[Json], key: str) -> bool:
    return len(items) > 1 and len({str(dig(item, key)) for item in items}) < len(items)


@lru_cache(maxsize=4096)
def _fields_with_lists(schema: Schema) -> dict[str, Schema]:
    """The fields that are a keyed list, or have fields that may be."""
    fields = {name: schema.field(name) for name in schema.properties}
    return {name: each for name, each in fields.items() if each.merge_key or each.properties}
