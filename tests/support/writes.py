"""What the tests of apply's writes share."""

import json
import urllib.error

from tests.support.objects import config_map, workload


def frozen(colour, name="settings", metadata=None):
    """A ConfigMap that only a replace can change."""
    return {**config_map(name, metadata, colour=colour), "immutable": True}


def reselected(obj, label="moved"):
    """The workload with another selector, which no update may change."""
    template = {**obj["spec"]["template"], "metadata": {"labels": {"app": label}}}
    spec = {**obj["spec"], "selector": {"matchLabels": {"app": label}}, "template": template}
    return {**obj, "spec": spec}


def job(image):
    pod = workload(container={"image": image}, pod={"restartPolicy": "Never"})["spec"]["template"]
    spec = {"template": pod, "suspend": True}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": spec}


def map_path(user, name="settings"):
    return f"/api/v1/namespaces/{user.namespace}/configmaps/{name}".rstrip("/")


def read(user, path):
    try:
        return json.loads(user.lab.request("GET", path))
    except urllib.error.HTTPError as error:
        if error.code != 404:
            raise
        return None


def live_map(user, name="settings"):
    return read(user, map_path(user, name))


def meddle(user, path, patch, manager="somebody"):
    kind = "application/merge-patch+json"
    user.lab.request("PATCH", f"{path}?fieldManager={manager}", patch, kind)


def label(user, path, key, value="yes"):
    meddle(user, path, {"metadata": {"labels": {key: value}}})


def uid(obj):
    return obj["metadata"]["uid"]


def owners(obj):
    entries = obj["metadata"]["managedFields"]
    return {(each["manager"], each["operation"]): each["fieldsV1"] for each in entries}


def items(run):
    return {item["name"]: item for item in run.json["items"]}


def backups(user):
    return sorted((user.folder / ".local/state/kubectl-lastapplied/backups").glob("*/*"))


def on_write(method, *actions):
    """A proxy rule: one action for each of the first real writes with that method."""
    waiting = list(actions)

    def rule(exchange):
        if exchange.is_write and exchange.command == method and waiting:
            waiting.pop(0)(exchange)

    return rule


def drop(exchange):
    exchange.drop()


def commit_and_drop(exchange):
    exchange.upstream()
    exchange.drop()


def deny(exchange):
    exchange.refuse(403, reason="Forbidden", message="denied by policy")
