"""The JSON Patch from live to wanted, and what keeps it from landing on anything else."""

import jsonpatch

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig, same, without_metadata


def operations(before: Json, after: Json) -> list[Object]:
    # Without moves, each operation touches one place, which `guarded` relies on.
    patch = jsonpatch.JsonPatch.from_diff(*_differing(before, after), optimization=False)
    return [dict(operation) for operation in patch]


def _differing(before: Json, after: Json) -> tuple[Json, Json]:
    """Both sides without the map entries they share, which jsonpatch is slow to walk."""
    if not isinstance(before, dict) or not isinstance(after, dict):
        return before, after
    old, new = dict(before), dict(after)
    for key in before.keys() & after.keys():
        if same(before[key], after[key]):
            del old[key], new[key]
        else:
            old[key], new[key] = _differing(before[key], after[key])
    return old, new


def pinned(live: Object, wanted: Object) -> list[Object]:
    """Fails if anything at all was written since `live` was read."""
    version = live["metadata"]["resourceVersion"]
    pin = {"op": "replace", "path": "/metadata/resourceVersion", "value": version}
    return [pin, *_content_operations(live, wanted), *_ownership_operations(live, wanted)]


def guarded(live: Object, wanted: Object) -> list[Object]:
    """Fails only if the object was replaced, applied to, or changed where this patch touches it."""
    changes = _content_operations(live, wanted)
    expected = {
        "/metadata/uid": live["metadata"]["uid"],
        "/metadata/deletionTimestamp": live["metadata"].get("deletionTimestamp"),
    }
    if annotations := annotations_of(live):
        pointer = f"/metadata/annotations/{LAST_APPLIED.replace('/', '~1')}"
        expected[pointer] = annotations.get(LAST_APPLIED)
    expected.update(_touched(live, operation["path"]) for operation in changes)
    # To the server, a test for null passes on an absent key.
    tests = [{"op": "test", "path": path, "value": value} for path, value in expected.items()]
    return [*tests, *changes, *_ownership_operations(live, wanted)]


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
    return operations(*(without_metadata(obj, "managedFields") for obj in (live, wanted)))


def _ownership_operations(live: Object, wanted: Object) -> list[Object]:
    """Entry by entry, so that another manager's writes do not get in the way."""
    old, new = (as_list(dig(obj, "metadata", "managedFields")) for obj in (live, wanted))
    found: list[Object] = []
    for index, entry in enumerate(new):
        path = f"/metadata/managedFields/{index}"
        if index >= len(old):
            found.append({"op": "add", "path": "/metadata/managedFields/-", "value": entry})
        elif entry != old[index]:
            found.append({"op": "test", "path": path, "value": old[index]})
            found.append({"op": "replace", "path": path, "value": entry})
    return found
