"""Checking a configuration against the schema, where no server will see it as an object."""

import difflib
from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json

_TYPES: dict[str | None, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a map"),
    "array": ((list,), "a list"),
    "string": ((str,), "a string"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
}


class Problem(NamedTuple):
    path: Path
    message: str
    is_unknown_field: bool = False


def nearest_field(path: Path, schema: Schema) -> str:
    """A hint for a path whose last step `schema` does not have."""
    nearest = difflib.get_close_matches(str(path[-1]), schema.properties, n=1, cutoff=0.4)
    return f"; did you mean {spell((*path[:-1], nearest[0]))}?" if nearest else ""


def problems(value: Json, schema: Schema, path: Path = ()) -> Iterator[Problem]:
    """Finds unknown fields and wrong types. No value is quoted, since it may be a Secret's."""
    if value is None:
        return
    allowed, wording = _TYPES.get(schema.type, ((type(value),), ""))
    if schema.is_quantity or schema.format == "int-or-string":
        allowed, wording = (str, int, float), "a number or a string"
    if type(value) not in allowed:
        yield Problem(path, f"{spell(path)} must be {wording}")
        return
    for step, child in children(value, schema).items():
        below = (*path, step)
        if isinstance(step, str) and schema.is_unknown_field(step):
            yield Problem(
                below, f"unknown field {spell(below)}{nearest_field(below, schema)}", True
            )
        else:
            yield from problems(child, schema.below(step), below)
