"""python -m dev.lab.kinds: writes the table of built-in kinds that --local uses for schemas."""

import json

from dev.lab.binaries import ROOT, VERSION
from dev.lab.server import Lab
from kubectl_lastapplied.cluster.openapi import _condensed
from kubectl_lastapplied.targets.dump_types import TABLE

FILE = ROOT / "kubectl_lastapplied/targets" / TABLE
# What core/model/schema.py reads.
_KEPT = {
    *("type", "format", "default", "x-kubernetes-list-map-keys", "x-kubernetes-list-type"),
    *("x-kubernetes-map-type", "x-kubernetes-patch-merge-key", "x-kubernetes-patch-strategy"),
    "x-kubernetes-preserve-unknown-fields",
}


def table(lab):
    """The table for this server, less the kinds that are added to it."""

    def get(path):
        return json.loads(lab.request("GET", path))

    services = get("/apis/apiregistration.k8s.io/v1/apiservices")["items"]
    label = "kube-aggregator.kubernetes.io/automanaged"
    own = [s["spec"] for s in services if s["metadata"].get("labels", {}).get(label) == "onstart"]
    own.append({"group": "apiregistration.k8s.io", "version": "v1", "versionPriority": 0})
    kinds, definitions = {}, {}
    for spec in sorted(own, key=lambda each: (each.get("group", ""), each["version"])):
        api_version = f"{spec.get('group', '')}/{spec['version']}".lstrip("/")
        path = f"/{'apis' if '/' in api_version else 'api'}/{api_version}"
        document = _condensed(get(f"/openapi/v3{path}"), api_version)
        for each in get(path)["resources"]:
            if "/" not in each["name"] and "patch" in each["verbs"]:
                names = {key: each[key] for key in ("shortNames", "categories") if key in each}
                kind = document["kinds"][each["kind"]] | {"plural": each["name"]} | names
                kinds[f"{api_version} {each['kind']}"] = kind
                _compact({"$ref": kind["definition"]}, document["definitions"], definitions)
    return {"kinds": kinds, "definitions": dict(sorted(definitions.items()))}


def _compact(node, source, reached):
    """Returns what we read of a node, and adds the definitions that it leads to to `reached`."""
    compact = {key: value for key, value in node.items() if key in _KEPT}
    if reference := node.get("$ref") or node.get("allOf", [{}])[0].get("$ref"):
        name = compact["$ref"] = reference.rpartition("/")[2]
        if name not in reached:
            reached[name] = None
            reached[name] = _compact(source[name], source, reached)
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            compact[key] = _compact(node[key], source, reached)
    if fields := node.get("properties"):
        compact["properties"] = {k: _compact(v, source, reached) for k, v in fields.items()}
    return compact


def text_of(content):
    """An entry a line, so that a new release gives a diff that can be read."""

    def lines(entries):
        compact = {"separators": (",", ":")}
        return ",\n".join(f'"{key}":{json.dumps(each, **compact)}' for key, each in entries.items())

    parts = [f'"{name}":{{\n{lines(entries)}\n}}' for name, entries in content.items()]
    return f'{{"madeBy":"make kinds","kubernetes":"{VERSION}",\n' + ",\n".join(parts) + "}\n"


if __name__ == "__main__":
    with Lab() as running:
        FILE.write_text(text_of(table(running)))
