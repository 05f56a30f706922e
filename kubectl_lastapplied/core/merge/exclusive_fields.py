"""Finding the one live-only field that the server says cannot stand beside the file's."""

import re

from kubectl_lastapplied.core.model import paths
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.fields import matching_steps, value_at
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.server_messages import (
    DEPENDS_ON_SIBLING,
    ONE_OF_CHILDREN,
    ONE_OF_SIBLINGS,
)
from kubectl_lastapplied.core.model.values import Json, Object, as_map


def clashing_field(cause: Object, wanted: Object, file: Object, schema: Schema) -> Path | None:
    """The field to drop for one cause of an Invalid answer. In doubt, None."""
    path = server_path(cause.get("field", ""), wanted, schema)
    message = cause.get("message", "")
    if not path or not isinstance(name := path[-1], str):
        return None
    parent = path if ONE_OF_CHILDREN.search(message) else path[:-1]
    if len(parent) < 2:
        # Among the fields of `spec` itself, too much is at stake to choose for the user.
        return None
    given = {k: v for k, v in as_map(value_at(file, parent, schema)).items() if v is not None}
    live_only = {
        k: v for k, v in as_map(value_at(wanted, parent, schema)).items() if k not in given
    }

    candidates: list[str] = []
    if parent == path or ONE_OF_SIBLINGS.search(message):
        if any(isinstance(value, dict) for value in given.values()):
            candidates = [key for key, value in live_only.items() if isinstance(value, dict)]
    elif match := DEPENDS_ON_SIBLING.search(message):
        # Where the server names no sibling, it means the one that selects the variant.
        named = re.findall(r"`(\w+)`", match["rest"]) or ["type"]
        if name in given:
            candidates = [key for key in named if key in live_only and key != "type"]
        elif any(key in given for key in named):
            candidates = [name]
    return (*parent, candidates[0]) if len(candidates) == 1 else None


def server_path(field: str, value: Json, schema: Schema) -> Path | None:
    """Reads a field as the server names it. It counts list items; we name them by their keys."""
    try:
        counted = paths.parse(field)
    except UsageError:
        return None
    found = []
    for loose in counted:
        steps = matching_steps(value, loose, schema)
        if not steps:
            return None
        found.append(steps[0])
        value, schema = value_at(value, (steps[0],), schema), schema.below(steps[0])
    return tuple(found)
