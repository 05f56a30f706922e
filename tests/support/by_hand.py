"""Changing objects from outside, and reading what the plugin says about it."""

import json

from tests.support.user import LAST_APPLIED


def patch(user, name, body, *flags):
    """A list is a JSON Patch; a map is a strategic merge, or whatever `flags` say."""
    kind = ["--type=json"] if isinstance(body, list) else []
    user.kubectl("patch", name, "-p", json.dumps(body), *kind, *flags)


def with_annotation(obj, recorded):
    """A manifest that, once created, holds this text or configuration as its annotation."""
    text = recorded if isinstance(recorded, str) else json.dumps(recorded)
    return {**obj, "metadata": {**obj["metadata"], "annotations": {LAST_APPLIED: text}}}


def create(user, *objects, flags=()):
    """As they are: `kubectl create` would rewrite an annotation that it finds."""
    for obj in objects:
        group = "apis" if "/" in obj["apiVersion"] else "api"
        path = f"/{group}/{obj['apiVersion']}/namespaces/{user.namespace}/{obj['kind'].lower()}s"
        user.lab.request("POST", path + "?" + "&".join(flags or ["fieldManager=tester"]), obj)


def drift(user, *arguments, code=1):
    """Each change by `name path`."""
    report = user.run("diff", "--drift", *arguments, "-o=report", code=code).json
    return {
        f"{item['name']} {change['path']}": change
        for item in report["items"]
        for change in item.get("changes", [])
    }


def audit(user, *arguments, code=1):
    return user.run("audit", *arguments, "-o=json", code=code).json


def found(report):
    return sorted((finding["name"], finding["check"]) for finding in report["findings"])
