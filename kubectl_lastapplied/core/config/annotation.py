"""The last-applied annotation: what is recorded, and kubectl's exact bytes for it."""

import json
import re
from decimal import Decimal

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import (
    Json,
    Object,
    as_map,
    dig,
    omit,
    same,
    with_metadata,
)
from kubectl_lastapplied.core.text.json_reader import read_json

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
COMMENTS = "kubectl-lastapplied/comments"
SIZE_LIMIT = 256 * 1024
SERVER_FIELDS = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
)

_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")
_quote = json.JSONEncoder(ensure_ascii=False).encode


def annotations_of(obj: Object | None) -> Object:
    return as_map(dig(obj, "metadata", "annotations"))


def with_annotation(obj: Object, key: str, text: str | None) -> Object:
    annotations = annotations_of(obj)
    if annotations.get(key) == text:
        return obj
    changed = omit(annotations, key) if text is None else {**annotations, key: text}
    return with_metadata(obj, annotations=changed)


def annotations_size(obj: Object) -> int:
    return sum(
        len(key.encode()) + len(str(text).encode()) for key, text in annotations_of(obj).items()
    )


def record(manifest: Object, namespace: str) -> Object:
    """The configuration that applying this manifest records. `namespace` is "" if it has none."""
    metadata = {
        key: value
        for key, value in as_map(manifest.get("metadata")).items()
        if key != "namespace" and (key not in SERVER_FIELDS or value is None)
    }
    metadata["annotations"] = {
        key: "" if text is None else text
        for key, text in omit(annotations_of(manifest), LAST_APPLIED, COMMENTS).items()
    }
    if namespace:
        metadata["namespace"] = namespace
    return {**manifest, "metadata": metadata}


def encode(config: Json) -> str:
    """The bytes of Go's JSON encoder. One byte off and kubectl would say `configured`."""
    return _ESCAPED_BY_GO.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(config)) + "\n"


def _encode(value: Json) -> str:
    if isinstance(value, str):
        return _quote(value)
    if isinstance(value, dict):
        return "{" + ",".join([f"{_quote(k)}:{_encode(value[k])}" for k in sorted(value)]) + "}"
    if isinstance(value, list):
        return "[" + ",".join([_encode(item) for item in value]) + "]"
    if isinstance(value, float):
        digits = Decimal(repr(value)).normalize()
        return format(digits, "f" if value == 0 or 1e-6 <= abs(value) < 1e21 else "e")
    return _quote(value)


def read(live: Object) -> Object | None:
    """The configuration an object's annotation holds, or None if it has none."""
    text = annotations_of(live).get(LAST_APPLIED)
    if not text:
        return None
    try:
        config = read_json(text)
    except ValueError:
        config = None
    if not isinstance(config, dict):
        raise Failure(
            Code.CORRUPT_ANNOTATION,
            "its last-applied annotation is not a JSON object; "
            "repair it with `kubectl lastapplied set -f FILE`",
        )
    return config


def missing() -> Failure:
    return Failure(
        Code.NO_ANNOTATION,
        "it has no last-applied annotation; "
        "add one with `kubectl lastapplied set --create-annotation -f FILE`",
    )


def completed(stored: Object, namespace: str) -> Object:
    """With the two things that apply always records and other writers leave out."""
    stored = with_metadata(stored, annotations=annotations_of(stored))
    if namespace and not stored["metadata"].get("namespace"):
        stored = with_metadata(stored, namespace=namespace)
    return stored


def with_config(obj: Object, config: Object, stored: Object | None) -> Object:
    """Record `config` on the object, unless `stored` says the same, in whatever bytes."""
    if stored is not None and same(completed(stored, Ref.of(config).namespace), config):
        return obj
    return with_annotation(obj, LAST_APPLIED, encode(config))


def too_large(obj: Object) -> Failure:
    return Failure(
        Code.TOO_LARGE,
        f"its annotations would take {annotations_size(obj)} bytes, over the limit of "
        f"{SIZE_LIMIT} (256 KiB); use `kubectl lastapplied apply --server-side`",
    )


def describes(config: Object, ref: Ref) -> bool:
    """Whether an annotation is the object's own, not one copied from another."""
    named = Ref.of(config)
    in_namespace = not named.namespace or not ref.namespace or named.namespace == ref.namespace
    return named.kind == ref.kind and named.name == ref.name and in_namespace
