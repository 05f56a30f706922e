"""Secrets: `stringData` as the `data` it becomes, and hiding values."""

import base64
import contextlib
import json
import re
from collections.abc import Iterator

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import leaves, with_values
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Mask,
    Object,
    as_map,
    dig,
    is_absent,
    omit,
    same,
)

VALUE_FIELDS = ("data", "stringData")
_ANY = "*"
_PUBLIC_LISTS = ("finalizers", "ownerReferences")
# The fields of a Secret that hold no values. Anything else, such as `stringdata` or a block that
# is indented too far, is a mistake and may hold them. A Secret's schema does not vary, and values
# have to be masked where no server has been asked for it.
_PUBLIC: dict[Path, tuple[str, ...]] = {
    (): ("apiVersion", "kind", "metadata", "type", "immutable"),
    ("metadata",): (
        *("name", "namespace", "generateName", "labels", "annotations", "finalizers"),
        *("ownerReferences", "deletionTimestamp", "deletionGracePeriodSeconds"),
        *annotation.SERVER_FIELDS,
    ),
    **{("metadata", name): (_ANY,) for name in ("labels", "annotations", *_PUBLIC_LISTS)},
    ("metadata", "ownerReferences", _ANY): (
        *("apiVersion", "kind", "name", "uid", "controller", "blockOwnerDeletion"),
    ),
}
_ANNOTATION_PATH = ("metadata", "annotations", LAST_APPLIED)
# Where other tools keep their own copy of a Secret's values.
_COPIES = {
    ("metadata", "annotations", key)
    for key in (
        "kapp.k14s.io/original",
        "objectset.rio.cattle.io/applied",
        "openshift.io/token-secret.value",
    )
}
_COPY_KEY = regex(r"last-?(applied|handled)(-?(config|configuration|state))?$")
_COPY = regex(r"""(?im)(^|["'{,]) *(data|stringData)\\?["']? *:""")
_BASE64 = regex(r"(?:[A-Za-z0-9+/]{4})*+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")


def is_secret(obj: Object) -> bool:
    return obj.get("kind") == SECRET[1] and Ref.of(obj).group_kind == SECRET


def as_stored(config: Object) -> Object:
    """The server turns `stringData` into `data` and forgets it, so we compare and send `data`."""
    if not isinstance(config.get("stringData"), dict) or not is_secret(config):
        return config
    data = dict(as_map(config.get("data")))
    for key, value in config["stringData"].items():
        if value is not None or key not in data:
            data[key] = _base64(value) if isinstance(value, str) else value
    return {**omit(config, "stringData"), "data": data}


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def decoded(text: Json) -> Json:
    """The bytes that base64 text stands for, however it is wrapped. Anything else as it is."""
    try:
        return base64.b64decode(str(text))
    except ValueError:
        return text


def _entries(config: Object) -> Iterator[tuple[Path, Json]]:
    for field in VALUE_FIELDS:
        for key, value in as_map(config.get(field)).items():
            yield (field, key), value


def as_text(value: Json) -> str | None:
    """Returns a value of `data` as `stringData` has it, or None if it is not text."""
    with contextlib.suppress(ValueError, TypeError):
        return base64.b64decode(value).decode()
    return None


def is_same_value(one: Json, other: Json) -> bool:
    """Whether two values of `data` are the same bytes. A mask is the same as nothing."""
    return isinstance(one, str) and isinstance(other, str) and decoded(one) == decoded(other)


def differing_keys(config: Object, live: Object) -> list[Path]:
    """Finds the keys of a Secret to which the configuration gives another value than it has."""
    given = as_map(as_stored(config).get("data")) if is_secret(config) else {}
    return [
        ("data", key)
        for key, value in given.items()
        if isinstance(value, str) and not is_same_value(value, dig(live, "data", key))
    ]


def spelled_like(config: Object, file: Object) -> Object:
    """Returns the Secret with the file's text for each value of `data` that makes no difference.

    That is base64 in other lines, or a value that `stringData` overrides.
    """
    data, given = (as_map(each.get("data")) for each in (config, file))
    if not (data and is_secret(config)):
        return config
    overridden = as_map(config.get("stringData")).keys() & as_map(file.get("stringData"))
    alike = [k for k in data.keys() & given if k in overridden or is_same_value(data[k], given[k])]
    return {**config, "data": data | {key: given[key] for key in alike}}


def masked_paths(config: Object) -> list[Path]:
    """Finds the keys that have our mask in place of a value."""
    if not is_secret(config):
        return []
    return [path for path, value in _entries(config) if Mask.KEY in as_map(value)]


def for_annotation(config: Config) -> Config:
    """Returns the configuration as the annotation records it, which is without Secret values."""
    if not is_secret(config):
        return config
    # Other tools' copies are in the metadata anyway, and masking them would make them drift.
    given = annotation.annotations_of(config).items()
    found = (((*_ANNOTATION_PATH[:2], key), text) for key, text in given)
    copies: dict[Path, Json] = {path: text for path, text in found if is_copy(path, text)}
    return Config(with_values(mask(config), copies, UNKNOWN))


def check_values(config: Object) -> None:
    """The server's own complaint about these would not name the key."""
    if not is_secret(config):
        return
    for field in VALUE_FIELDS:
        if not isinstance(config.get(field), dict | None):
            raise Failure(Code.INVALID, f"{field} must be a map of strings")
    for path, value in _entries(config):
        if not isinstance(value, str | None):
            raise Failure(Code.INVALID, f"{spell(path)} must be a string; put it in quotes")
        if value and path[0] == "data" and not _BASE64.fullmatch(re.sub("[\r\n]", "", value)):
            raise Failure(
                Code.INVALID, f"{spell(path)} is not base64; put plain text in stringData"
            )


def _public_fields(path: Path) -> tuple[str, ...] | None:
    """What may stand under a public field. None for a field that is not public."""
    place: Path = ()
    for step in path:
        allowed = _PUBLIC.get(place, ())
        if step not in allowed and _ANY not in allowed:
            return None
        place = (*place, _ANY if _ANY in allowed else step)
    return _PUBLIC.get(place, ())


def mask(value: Json, path: Path = (), other: Json = MISSING, label: str = "value") -> Json:
    """Hides the values in this part of a Secret. Those that differ from `other` carry `label`."""
    if is_absent(value) or path[:2] == ("metadata", "managedFields"):
        return value
    public = None if is_copy(path, value) else _public_fields(path)
    # The keys of `data` are shown, and so are those of a block that may have been meant for it.
    shows_keys = public is not None or len(path) == 1 or path[-1] in VALUE_FIELDS
    if isinstance(value, dict) and shows_keys and path[:-1] not in [(f,) for f in VALUE_FIELDS]:
        return {
            key: mask(item, (*path, key), as_map(other).get(key, MISSING), label)
            for key, item in value.items()
        }
    if isinstance(value, list) and public is not None and path[-1] in _PUBLIC_LISTS:
        return [mask(item, (*path, index), MISSING, label) for index, item in enumerate(value)]
    # A lone value is out of place wherever fields or items belong.
    if public is None or public or isinstance(value, list):
        return Mask("value" if same(value, other) else label)
    return _mask_annotation(value) if path == _ANNOTATION_PATH else value


def is_copy(path: Path, value: Json) -> bool:
    """Whether it is an annotation in which another program keeps the Secret as it last saw it."""
    if len(path) != 3 or path[:2] != _ANNOTATION_PATH[:2] or path == _ANNOTATION_PATH:
        return False
    return path in _COPIES or bool(_COPY_KEY.search(str(path[2])) or _COPY.search(str(value)))


def _mask_annotation(text: Json) -> Json:
    with contextlib.suppress(Failure, TypeError):
        if config := annotation.read({"metadata": {"annotations": {LAST_APPLIED: text}}}):
            return annotation.encode(mask(config))
    return Mask()


def values_in(*objects: Object | None) -> frozenset[str]:
    """Every spelling in which a message could quote the values of these Secrets."""
    found: set[str] = set()
    for obj in objects:
        if obj is None or not is_secret(obj):
            continue
        with contextlib.suppress(Failure):
            found |= values_in(annotation.read(obj))
        for path, value in leaves(obj, UNKNOWN):
            if not isinstance(mask(value, path), Mask) or path[2:] == (Mask.KEY,):
                continue
            text = str(value)
            found |= {text, _base64(text)}
            if path[0] == "data":
                with contextlib.suppress(ValueError):
                    found.add(base64.b64decode(text).decode())
    for text in list(found):
        as_go_writes_it = annotation.encode(text).rstrip()
        quoted = (as_go_writes_it, json.dumps(text), json.dumps(text, ensure_ascii=False))
        found |= {each[1:-1] for each in quoted}
    return frozenset(text.strip() for text in found) - {""}


def scrub(message: str, values: frozenset[str]) -> str:
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= 6:
            message = message.replace(value, "***")
        else:
            # A short value is also part of ordinary words, which have to stay readable.
            message = re.sub(rf"(?<![\w.-]){re.escape(value)}(?![\w-])", "***", message)
    return message
