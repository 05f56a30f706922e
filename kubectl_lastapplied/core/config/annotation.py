"""The last-applied annotation: what is recorded, and kubectl's exact bytes for it."""

import json
from decimal import Decimal

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import (
    Config,
    Json,
    Object,
    as_map,
    dig,
    omit,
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

_ESCAPED_BY_GO = regex("[<>&\u2028\u2029]")
_MAYBE_FLOAT = regex(r"[:,\[]-?[0-9]+[.e][0-9e+-]+[,\]}]")
_quote = json.JSONEncoder(ensure_ascii=False, sort_keys=True, separators=(",", ":")).encode


def annotations_of(obj: Object | None) -> Object:
    metadata = obj.get("metadata") if isinstance(obj, dict) else None
    found = metadata.get("annotations") if isinstance(metadata, dict) else None
    return found if isinstance(found, dict) else {}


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


def record(manifest: Object, namespace: str) -> Config:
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
    return Config({**manifest, "metadata": metadata})


def encode(config: Json) -> str:
    """The bytes of Go's JSON encoder. One byte off and kubectl would say `configured`."""
    text = _quote(config)
    # Python's own encoder is many times faster, and differs only in how it spells floats.
    if isinstance(config, float) or _MAYBE_FLOAT.search(text):
        text = _encode(config)
    return _ESCAPED_BY_GO.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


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


def read(live: Object) -> Config | None:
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
    return Config(config)


def read_if_sound(live: Object) -> Config | None:
    """As `read`, but None also for a corrupt annotation, which writing a new one repairs."""
    try:
        return read(live)
    except Failure:
        return None


def require(live: Object) -> Config:
    if (last_applied := read(live)) is None:
        raise missing()
    return last_applied


def missing() -> Failure:
    return Failure(
        Code.NO_ANNOTATION,
        "it has no last-applied annotation; "
        "add one with `kubectl lastapplied set --create-annotation -f FILE`",
    )


def completed(last_applied: Config, namespace: str) -> Config:
    """Adds the two things that apply always records and other writers leave out."""
    config = with_metadata(last_applied, annotations=annotations_of(last_applied))
    if namespace and not config["metadata"].get("namespace"):
        config = with_metadata(config, namespace=namespace)
    return Config(config)


def fits(obj: Object) -> bool:
    """Whether the server would accept annotations of this size."""
    return annotations_size(obj) <= SIZE_LIMIT


def too_large(obj: Object) -> Failure:
    return Failure(
        Code.TOO_LARGE,
        f"its annotations would take {annotations_size(obj)} bytes, over the limit of "
        f"{SIZE_LIMIT} (256 KiB); use `kubectl lastapplied apply --server-side`",
    )


def _is_of_another_kind(last_applied: Config, ref: Ref) -> bool:
    named = Ref.of(last_applied)
    # Kinds have moved out of `extensions`, and OpenShift's out of the core group.
    has_moved = named.group == "extensions" or ref.group.endswith(".openshift.io")
    in_group = named.group == ref.group or has_moved or not named.api_version
    return named.kind not in ("", ref.kind) or not in_group


def describes(last_applied: Config, ref: Ref) -> bool:
    """Whether an annotation is the object's own, not one copied from another."""
    named = Ref.of(last_applied)
    in_namespace = not named.namespace or not ref.namespace or named.namespace == ref.namespace
    is_named = named.kind == ref.kind and named.name == ref.name and in_namespace
    return is_named and not _is_of_another_kind(last_applied, ref)


def read_own(live: Object) -> Config | None:
    """As `read_if_sound`, but None also for an annotation that was copied from another object."""
    config = read_if_sound(live)
    return config if config and describes(config, Ref.of(live)) else None


def is_own(last_applied: Config, live: Object) -> bool:
    """As `describes`, but not in a copy made from a dump, of which kubectl records the old uid."""
    uid = dig(last_applied, "metadata", "uid")
    return describes(last_applied, Ref.of(live)) and uid in (None, dig(live, "metadata", "uid"))


def subject_of(last_applied: Config) -> str:
    """Says which object an annotation is about, to follow the words "the annotation"."""
    ref = Ref.of(last_applied)
    return f"describes {ref.described}" if ref.kind and ref.name else "names no object"


def mismatch(last_applied: Config) -> Failure:
    return Failure(
        Code.MISMATCH,
        f"its annotation {subject_of(last_applied)}; "
        "repair it with `kubectl lastapplied set -f FILE`",
    )


def unserved(api_version: str) -> str:
    if not api_version:
        return "the annotation has no apiVersion"
    return f"{api_version} is no longer served, so the source file is probably stale"


def as_revised(obj: Object) -> Object:
    """Marks a set member's annotation as changed on purpose, by one of our commands.

    The mark is a second line end. It changes no value, and whoever applies next removes it.
    """
    text = annotations_of(obj).get(LAST_APPLIED)
    return with_annotation(obj, LAST_APPLIED, text.rstrip("\n") + "\n\n") if text else obj


def is_revised(obj: Object) -> bool:
    return str(annotations_of(obj).get(LAST_APPLIED)).endswith("\n\n")
