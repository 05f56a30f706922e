"""A small schema and live objects for it, for tests of pure logic."""

import json

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.schema import Schema

_TEXT = {"type": "string"}
_MAP = {"type": "object", "additionalProperties": {"type": "string", "default": ""}}
_KEYED = {
    "type": "array",
    "x-kubernetes-patch-strategy": "merge",
    "x-kubernetes-patch-merge-key": "name",
    "items": {"type": "object", "properties": {"name": _TEXT, "value": _TEXT}},
}
_SPEC = {
    "replicas": {"type": "integer"},
    "image": _TEXT,
    "caBundle": _TEXT,
    "at": {"type": "string", "format": "date-time"},
    "args": {"type": "array", "items": _TEXT},
    "env": _KEYED,
    "notes": _MAP,
}
_METADATA = {"name": _TEXT, "namespace": _TEXT, "labels": _MAP, "annotations": _MAP}
WIDGET = Schema(
    {
        "type": "object",
        "properties": {
            "apiVersion": _TEXT,
            "kind": _TEXT,
            "metadata": {"$ref": "#/io.k8s.meta.v1.ObjectMeta"},
            "spec": {"type": "object", "properties": _SPEC},
        },
    },
    {"io.k8s.meta.v1.ObjectMeta": {"type": "object", "properties": _METADATA}},
)


def widget(**spec):
    """A configuration."""
    manifest = {"apiVersion": "v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec}
    return annotation.record(manifest, "shop")


def live_widget(last_applied, owners=None, **spec):
    """`owners` maps each manager to the fields of spec that it owns. `name!` is server-side."""
    entries = [
        {
            "manager": name.rstrip("!"),
            "operation": "Apply" if name.endswith("!") else "Update",
            "apiVersion": "v1",
            "fieldsV1": {"f:spec": {f"f:{field}": {} for field in fields.split()}},
        }
        for name, fields in (owners or {}).items()
    ]
    obj = widget(**spec)
    obj["metadata"] |= {"uid": "u", "resourceVersion": "1", "managedFields": entries}
    if last_applied is not None:
        text = last_applied if isinstance(last_applied, str) else json.dumps(last_applied)
        obj["metadata"]["annotations"] = {annotation.LAST_APPLIED: text}
    return obj
