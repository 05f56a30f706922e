"""Whether a value is just what the server fills in where a file says nothing.

A built-in kind's defaults are in `default_table.py` or its schema, and a custom resource's all in
its schema. Drift, the three-way diff and export all ask here.
"""

from kubectl_lastapplied.core.diff.default_table import DEFAULTS, Place, default_of
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_map, is_absent, same


def default_in(place: Place, name: str, parent: Schema) -> Json:
    """Returns the default of a built-in kind's field, or MISSING."""
    if name in DEFAULTS.get(parent.definition, ()):
        return default_of(parent.definition, name, place)
    default = parent.field(name).default
    # The schema offers "", 0 and false for the fields that must be given.
    is_real = default or (default == {} and name != "podSelector")
    return default if is_real and not parent.custom else MISSING


def is_default(path: Path, live: Object, schema: Schema) -> bool:
    """Whether the field of a built-in kind would come back as it is, if it were removed."""
    value = value_at(live, path, schema)
    if schema.at(path[:-1]).is_typed_map:
        return same(as_map(_default(path[:-1], live, schema)).get(str(path[-1]), MISSING), value)
    default = _default(path, live, schema)
    if default == {} and isinstance(value, dict):
        return all(is_default((*path, name), live, schema) for name in value)
    return default is not MISSING and same(default, value)


def _default(path: Path, live: Object, schema: Schema) -> Json:
    if not path or not isinstance(path[-1], str):
        return MISSING
    place = Place(as_map(value_at(live, path[:-1], schema)), {}, path[:-1], live)
    return default_in(place, path[-1], schema.at(path[:-1]))


def without_defaults(value: Json, schema: Schema, path: Path, root: Object) -> Json:
    """Leaves the defaults out of the value that stands at this path, so that items compare."""
    if isinstance(value, list):
        return [without_defaults(v, schema.items, (*path, i), root) for i, v in enumerate(value)]
    if not isinstance(value, dict):
        return value
    place = Place(value, {}, path, root)
    return {
        name: without_defaults(item, schema.field(name), (*path, name), root)
        for name, item in value.items()
        if not same(default_in(place, name, schema), item)
        and not (schema.custom and is_schema_default(item, schema.field(name)))
    }


def is_schema_default(value: Json, schema: Schema) -> bool:
    return schema.default is not None and same(value, _filled(schema.default, schema))


def _filled(value: Json, schema: Schema) -> Json:
    """A default gets the defaults of its own fields."""
    if isinstance(value, list):
        return [_filled(item, schema.items) for item in value]
    if not isinstance(value, dict) or not schema.custom:
        return value
    given = {name: schema.field(name).default for name in schema.properties} | value
    return {k: _filled(v, schema.field(k)) for k, v in given.items() if not is_absent(v)}
