"""Telling what `kubectl get` printed from what a person wrote."""

from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.values import Object, dig


def is_raw_dump(manifest: Object) -> bool:
    """Whether the manifest is what `kubectl get` prints. A resourceVersion alone is a pin."""
    return any(dig(manifest, "metadata", name) for name in ("uid", "creationTimestamp"))


def note_on_dumps(manifests: list[Manifest]) -> str | None:
    dumps = [each for each in manifests if is_raw_dump(each.value)]
    if not dumps:
        return None
    others = f" (and {len(dumps) - 1} more)" if dumps[1:] else ""
    return (
        f"{dumps[0].place}{others} is a raw `kubectl get` dump, so its defaults and allocated "
        "values count as yours; `kubectl lastapplied export` prints a manifest without them"
    )
