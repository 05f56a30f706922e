"""Places in a few kinds of object that a random test can set, read and drop.

A slot is an object's kind and a path, in which a list item is named by `(key, value)`.
"""

import base64
import copy
import itertools

from tests.support.objects import CustomKind, config_map, secret, service, workload

_TEXT = {"type": "string"}
_PART = {"type": "object", "required": ["name"], "properties": {"name": _TEXT, "value": _TEXT}}
_KEYED = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
_MAIN = ("spec", "template", "spec", "containers", ("name", "main"))
SLOTS = [
    *[("ConfigMap", ("data", key)) for key in "ab"],
    *[("ConfigMap", ("metadata", part, "a")) for part in ("labels", "annotations")],
    *[("Secret", ("data", key)) for key in "ab"],
    *[("Deployment", (*_MAIN, "env", ("name", key), "value")) for key in "AB"],
    ("Deployment", (*_MAIN, "workingDir")),
    ("Deployment", ("spec", "template", "metadata", "annotations", "a")),
    ("Service", ("metadata", "labels", "a")),
    ("Service", ("spec", "ports", ("protocol", "TCP"), "appProtocol")),
    *[("Kettle", ("spec", "parts", ("name", key), "value")) for key in "ab"],
    ("Kettle", ("spec", "notes", "a")),
    ("Kettle", ("spec", "colour")),
]
VALUES = ["", "x", "y"]


def custom_kind():
    properties = {
        "colour": _TEXT,
        "size": _TEXT,
        "notes": {"type": "object", "additionalProperties": _TEXT},
        "parts": {"type": "array", "items": _PART, **_KEYED},
    }
    return CustomKind({"type": "object", "properties": properties})


def bare_objects(kind):
    """By kind. Each map has an entry that stays, or the server would drop the whole map."""
    labels, annotations = {"labels": {"app": "shop"}}, {"annotations": {"team": "shop"}}
    deployment = workload(container={"env": [{"name": "FIXED", "value": "1"}]})
    deployment["spec"]["template"]["metadata"] |= annotations
    objects = [
        config_map(metadata=labels | annotations, fixed="1"),
        {key: value for key, value in secret().items() if key != "stringData"}
        | {"data": {"fixed": "MQ=="}},
        deployment,
        service({"port": 53, "protocol": "TCP"}, metadata=labels),
        kind.resource(size="1", notes={"fixed": "1"}, parts=[{"name": "fixed"}]),
    ]
    return {each["kind"]: copy.deepcopy(each) for each in objects}


def as_written(slot, value):
    """The value that stands for `value` in this slot."""
    if value is None:
        return None
    if slot[1][-1] == "appProtocol":
        return value or "z"
    return base64.b64encode(value.encode()).decode() if slot[0] == "Secret" else value


def _child(holder, step):
    if isinstance(step, str):
        return holder.get(step)
    return next((item for item in holder if item.get(step[0]) == step[1]), None)


def read_slot(obj, path):
    for step in path:
        obj = _child(obj or {}, step)
    return obj


def write_slot(obj, path, value):
    """Sets a value in place, or with None drops it, and the item that is there only for it."""
    if value is None and path[-1] == "value":
        items = read_slot(obj, path[:-2]) or []
        items[:] = [item for item in items if item is not _child(items, path[-2])]
        return
    for step, following in itertools.pairwise(path):
        if _child(obj, step) is None and isinstance(step, str):
            obj[step] = {} if isinstance(following, str) else []
        elif _child(obj, step) is None:
            obj.append({step[0]: step[1]})
        obj = _child(obj, step)
    if value is None:
        obj.pop(path[-1], None)
    else:
        obj[path[-1]] = value


def as_stored(slot, value):
    """The server stores an empty string in a built-in field as nothing."""
    is_built_in_field = slot[0] == "Deployment" and slot[1][-1] in ("value", "workingDir")
    return None if is_built_in_field and value == "" else value


def spelled(slot):
    """For `forget --field`."""
    path = slot[1][:-1] if slot[1][-1] == "value" else slot[1]
    return "".join(f".{s}" if isinstance(s, str) else f"[{s[0]}={s[1]}]" for s in path)[1:]
