"""Helpers for JSON values."""

from enum import Enum
from typing import Any, Final, NewType, TypeAlias

Json: TypeAlias = Any
Object: TypeAlias = dict[str, Any]
Live = NewType("Live", Object)
"""An object as the server has it."""
Config = NewType("Config", Object)
"""What an apply records of a manifest: a file's configuration, or the last-applied one."""


class _Missing(Enum):
    MISSING = "missing"


MISSING: Final = _Missing.MISSING


class Mask(dict[str, str]):
    """Stands for a hidden value. It is a map so that no server takes it for one."""

    KEY = "masked"

    def __init__(self, label: str = "value") -> None:
        super().__init__({self.KEY: label})


def same(left: Json, right: Json) -> bool:
    """JSON equality. Python's own would take `true` for `1`."""
    return left is right or (left == right and _same_booleans(left, right))


def _same_booleans(left: Json, right: Json) -> bool:
    """Every object passes through here, so strings and shared parts cost no call."""
    if isinstance(left, dict):
        for key, value in left.items():
            if type(value) is str or value is right[key]:
                continue
            if not _same_booleans(value, right[key]):
                return False
        return True
    if isinstance(left, list):
        return all(map(_same_booleans, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def is_absent(value: Json) -> bool:
    return value is None or value is MISSING


def as_map(value: Json) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []


def dig(value: Json, *keys: str) -> Json:
    """The value under nested keys, or None."""
    for key in keys:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def omit(mapping: Object, *keys: str) -> Object:
    return {key: value for key, value in mapping.items() if key not in keys}


def without_nulls(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [without_nulls(item) for item in value]
    return value


def with_metadata(obj: Object, **fields: Json) -> Object:
    return {**obj, "metadata": {**as_map(obj.get("metadata")), **fields}}


def without_metadata(obj: Object, *names: str) -> Object:
    return {**obj, "metadata": omit(as_map(obj.get("metadata")), *names)}


def uid_of(obj: Object | None) -> str:
    return str(dig(obj, "metadata", "uid"))


def version_of(obj: Object) -> str:
    return str(obj["metadata"]["resourceVersion"])


def is_terminating(obj: Object | None) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def is_intact(now: Object | None, earlier: Object) -> bool:
    """Whether this is still the same object, and is not being deleted."""
    return uid_of(now) == uid_of(earlier) and not is_terminating(now)


def is_within_value(part: Json, whole: Json) -> bool:
    """Whether `whole` has all of `part`, spelled alike. Its maps may have more keys."""
    if type(part) is not type(whole):
        return False
    if type(part) is dict:
        for key, value in part.items():
            theirs = whole.get(key, MISSING)
            if not (value == theirs if type(value) is str else is_within_value(value, theirs)):
                return False
        return True
    if type(part) is list:
        return len(part) == len(whole) and all(map(is_within_value, part, whole))
    return bool(part == whole)
