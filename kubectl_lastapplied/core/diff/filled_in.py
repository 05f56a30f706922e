"""Whether a live value is just what the server fills in where a file says nothing."""

from kubectl_lastapplied.core.diff.default_table import DEFAULTS, Place, default_of
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_map, same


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
    holder = path[:-1]
    definition = schema.at(holder).definition
    if not path or path[-1] not in DEFAULTS.get(definition, ()):
        return MISSING
    place = Place(as_map(value_at(live, holder, schema)), {}, holder, live)
    return default_of(definition, str(path[-1]), place)
