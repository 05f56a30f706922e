"""The JSON Patch from live to wanted, and what keeps it from landing on anything else."""

import json
from collections.abc import Iterator

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of, encode
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig, same, without_metadata

_END_MARK = "kubectl-lastapplied: end of list"
# The server takes 10,000 operations at most.
_LONGEST_WALKED = 50


def _operations(before: Json, after: Json, pointer: str) -> Iterator[Object]:
    """Yields operations that touch one place each, which `guarded` relies on.

    jsonpatch finds shorter patches for lists, but takes longer than the whole merge.
    """
    if type(before) is dict and isinstance(after, dict):
        for key, value in after.items():
            if key not in before:
                yield {"op": "add", "path": f"{pointer}/{_escaped(key)}", "value": value}
            elif not same(before[key], value):
                yield from _operations(before[key], value, f"{pointer}/{_escaped(key)}")
        for key in before:
            if key not in after:
                yield {"op": "remove", "path": f"{pointer}/{_escaped(key)}"}
    elif type(before) is type(after) is list and len(before) == len(after) <= _LONGEST_WALKED:
        for index, pair in enumerate(zip(before, after, strict=True)):
            if not same(*pair):
                yield from _operations(*pair, f"{pointer}/{index}")
    else:
        yield {"op": "replace", "path": pointer, "value": after}


def versioned(live: Object, wanted: Object) -> list[Object]:
    """Fails if anything at all was written since `live` was read."""
    version = live["metadata"]["resourceVersion"]
    precondition = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
    return [precondition, *_content_operations(live, wanted), *_ownership_operations(live, wanted)]


def guarded(live: Object, wanted: Object) -> list[Object]:
    """Fails only if the object was replaced, applied to, or changed where this patch touches it."""
    changes = _content_operations(live, wanted)
    expected = {
        "/metadata/uid": live["metadata"]["uid"],
        "/metadata/deletionTimestamp": live["metadata"].get("deletionTimestamp"),
    }
    if annotations := annotations_of(live):
        pointer = f"/metadata/annotations/{_escaped(LAST_APPLIED)}"
        expected[pointer] = annotations.get(LAST_APPLIED)
    expected.update(_touched(live, operation["path"]) for operation in changes)
    tests = [test for pointer, value in expected.items() for test in _tests(pointer, value)]
    return [*tests, *changes, *_ownership_operations(live, wanted)]


def _tests(pointer: str, value: Json) -> list[Object]:
    """Operations that fail unless the place holds this value. Null also passes on an absent key.

    The server hangs up on a test of a list with a null in it, so that is tested item by item.
    """
    if not _has_null_in_list(value):
        return [{"op": "test", "path": pointer, "value": value}]
    steps = value.items() if isinstance(value, dict) else enumerate(value)
    found = [test for key, item in steps for test in _tests(f"{pointer}/{_escaped(key)}", item)]
    if isinstance(value, list):
        # No operation tests a length, but a mark added at the end has to land at that index.
        end = f"{pointer}/{len(value)}"
        found.append({"op": "add", "path": f"{pointer}/-", "value": _END_MARK})
        found += [{"op": "test", "path": end, "value": _END_MARK}, {"op": "remove", "path": end}]
    return found


def _has_null_in_list(value: Json, *, in_list: bool = False) -> bool:
    if isinstance(value, list):
        return any(_has_null_in_list(item, in_list=True) for item in value)
    if isinstance(value, dict):
        return any(_has_null_in_list(item, in_list=in_list) for item in value.values())
    return in_list and value is None


def _escaped(key: str | int) -> str:
    return str(key).replace("~", "~0").replace("/", "~1")


def serialized(patch: list[Object]) -> bytes:
    """The patch's text. The server's `test` compares bytes, so it needs Go's spelling."""
    has_tests = any(operation["op"] == "test" for operation in patch)
    return (encode(patch) if has_tests else json.dumps(patch, ensure_ascii=False)).encode()


def _touched(live: Object, pointer: str) -> tuple[str, Json]:
    """The place a pointer leads to, or the first list on the way: an index means nothing alone."""
    value: Json = live
    walked = ""
    for part in pointer.split("/")[1:]:
        if not isinstance(value, dict):
            break
        value = value.get(part.replace("~1", "/").replace("~0", "~"))
        walked += f"/{part}"
    return walked, value


def _content_operations(live: Object, wanted: Object) -> list[Object]:
    before, after = (without_metadata(obj, "managedFields") for obj in (live, wanted))
    return list(_operations(before, after, ""))


def _ownership_operations(live: Object, wanted: Object) -> list[Object]:
    """Entry by entry, so that another manager's writes do not get in the way."""
    old, new = (as_list(dig(obj, "metadata", "managedFields")) for obj in (live, wanted))
    if new and not old:
        return [{"op": "add", "path": "/metadata/managedFields", "value": new}]
    found: list[Object] = []
    for index, entry in enumerate(new):
        path = f"/metadata/managedFields/{index}"
        if index >= len(old):
            found.append({"op": "add", "path": "/metadata/managedFields/-", "value": entry})
        elif entry != old[index]:
            found.append({"op": "test", "path": path, "value": old[index]})
            found.append({"op": "replace", "path": path, "value": entry})
    return found
