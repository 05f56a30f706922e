"""Measuring an export: against what was written, and against the cluster that it came from."""

import json

from tests.support.user import LAST_APPLIED, eventually

_SERVERS = ("uid", "resourceVersion", "creationTimestamp", "managedFields", "generation")
_STATUS_OF_A_V1_AUTOSCALER = [
    f"autoscaling.alpha.kubernetes.io/{name}" for name in ("conditions", "current-metrics")
]


def key(obj):
    return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def by_key(listing):
    return {key(each): each for each in listing.get("items", [listing])}


def named(obj):
    """Enough for `kubectl get -f`, which is slow to read a large CRD."""
    metadata = {name: obj["metadata"].get(name) for name in ("name", "namespace")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}


def create(user, objects):
    """With kubectl, once the namespaces and definitions among them are there."""
    first = [each for each in objects if each["kind"] in ("Namespace", "CustomResourceDefinition")]
    user.kubectl("create", "-f", user.file(first))
    user.kubectl("wait", "crd", "--all", "--for=condition=Established")
    user.kubectl("api-resources")
    user.kubectl("create", "-f", user.file([each for each in objects if each not in first]))


def unwritten(exported, written, path=""):
    """The paths that the export has and the author's manifest lacks."""
    if isinstance(exported, dict) and isinstance(written, dict):
        return [
            found
            for name, value in exported.items()
            for found in (
                unwritten(value, written[name], f"{path}.{name}")
                if name in written
                else [f"{path}.{name}"]
            )
        ]
    if isinstance(exported, list) and isinstance(written, list):
        pairs = enumerate(zip(exported, written, strict=False))
        inside = [found for n, pair in pairs for found in unwritten(*pair, f"{path}[{n}]")]
        return inside + [f"{path}[{n}]" for n in range(len(written), len(exported))]
    return []


def contents(user, *source):
    """The live objects without their status, the server's metadata and the annotation."""
    found = by_key(user.kubectl("get", *source, "-o=json").json)
    for obj in found.values():
        obj.pop("status", None)
        metadata = obj["metadata"]
        for name in _SERVERS:
            metadata.pop(name, None)
        for name in (LAST_APPLIED, *_STATUS_OF_A_V1_AUTOSCALER):
            metadata.setdefault("annotations", {}).pop(name, None)
    return found


def at_rest(user, *source):
    """The contents, once the controllers have stopped adding to them."""
    seen = [None]

    def has_settled():
        seen.append(contents(user, *source))
        return seen[-3:] == [seen[-1]] * 3

    eventually(has_settled, 180)
    return seen[-1]


def without_allocations(obj):
    """What has to be the same in two clusters."""
    obj = json.loads(json.dumps(obj))
    spec = obj.get("spec", {})
    if obj["kind"] == "Service":
        for holder in (spec, *spec.get("ports", [])):
            for name in ("clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"):
                if holder.get(name) not in ("None", ["None"]):
                    holder.pop(name, None)
    if obj["kind"] == "Job":
        for labels in (obj["metadata"], spec["template"]["metadata"]):
            labels["labels"] = {k: v for k, v in labels["labels"].items() if "uid" not in k}
        del spec["selector"]
    if obj["kind"] == "Pod":
        return json.loads(json.dumps(obj).replace(spec["volumes"][-1]["name"], "token"))
    if obj.get("type") == "kubernetes.io/service-account-token":
        obj["metadata"]["annotations"].pop("kubernetes.io/service-account.uid")
        obj["data"] = sorted(obj["data"])
    # An export names both sides of a volume's binding, so the controller does not choose them.
    obj["metadata"]["annotations"].pop("pv.kubernetes.io/bound-by-controller", None)
    spec.get("claimRef", {}).pop("uid", None)
    spec.get("claimRef", {}).pop("resourceVersion", None)
    return obj


def exported(user, *arguments):
    found = user.run("export", *arguments, "-o=json").json
    for each in found.get("items", [found]):
        each["metadata"].pop("namespace", None)
    return found
