"""Keys in the order in which people write them."""

from kubectl_lastapplied.core.model.values import Json, Object

_FIRST = (
    *("apiVersion", "apiGroup", "kind", "metadata", "name", "namespace", "labels", "annotations"),
    *("image", "type"),
)
_LAST = ("verbs", "volumes")
_RANKS = {key: n - len(_FIRST) for n, key in enumerate(_FIRST)} | dict.fromkeys(_LAST, 1)


class InOrder(dict[str, Json]):
    """A manifest that is printed as it stands: no keys are sorted in or below a dict subclass."""


def ordered(fields: Object) -> Object:
    """What identifies a thing comes first.

    The rest stays as the server sends it: in the order of the API reference for a built-in type,
    and sorted for a custom one.
    """
    if len(fields) < 2:
        return fields
    return {key: fields[key] for key in sorted(fields, key=lambda key: _RANKS.get(key, 0))}
