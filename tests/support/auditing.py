"""What the audit's tests share."""

import json

from tests.support.objects import CustomKind
from tests.support.user import eventually


def aging_kind(user):
    """Installs a CRD with `v1`, a deprecated `v1beta1`, and a `v1alpha1` with words of its own."""
    port = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
    port["properties"] |= {"size": {"type": "integer"}, "mode": {"type": "string", "default": "a"}}
    ports = {"type": "array", "items": port}
    ports |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    kind = CustomKind({"type": "object", "properties": {"spouts": ports}})
    [current] = versions = kind.definition["spec"]["versions"]
    old = {**current, "storage": False, "deprecated": True}
    versions += [{**old, "name": "v1beta1"}, {**old, "name": "v1alpha1"}]
    versions[2]["deprecationWarning"] = 'move to "v1" by June'
    user.apply(kind.definition)
    eventually(lambda: user.kubectl("get", kind.plural, code=None).code == 0)
    return kind


def in_version(obj, version):
    return {**obj, "apiVersion": f"{obj['apiVersion'].partition('/')[0]}/{version}"}


def saved_report(findings, **fields):
    """A report as `audit -o json` prints it, with a default for each field of a finding."""
    usual = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "context": "prod"}
    usual |= {"check": "drift", "severity": "warning", "path": "", "message": "", "remedy": "true"}
    head = {"apiVersion": "kubectl-lastapplied/v1", "kind": "Audit", "unreadable": []}
    counts = {"objects": {"applied": len(findings)}}
    return json.dumps(head | counts | fields | {"findings": [usual | each for each in findings]})
