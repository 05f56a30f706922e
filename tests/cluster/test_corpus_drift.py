"""Drift and predictions on real manifests, with the controllers at work on them."""

import copy
import json
import random

import pytest

from dev.lab.server import Lab
from tests.support.by_hand import audit
from tests.support.user import LAST_APPLIED, User, eventually

WORKLOADS = ("Deployment", "DaemonSet")
TOOLS = ("kubectl-edit", "kubectl-patch", "kubectl-set")


@pytest.fixture(scope="module")
def applied(corpus, tmp_path_factory):
    with Lab(controllers="*") as lab:
        user = User(lab, tmp_path_factory.mktemp("corpus"))
        user.run("apply", "-R", "-f", corpus)
        eventually(lambda: _has_settled(user))
        yield user


def _has_settled(user):
    deployments = user.live("deployments", "-A")["items"]
    return all(each["status"].get("replicas") for each in deployments)


def _report(user, *arguments, code):
    items = user.run(*arguments, "-o=report", code=code).json["items"]
    return {(item["kind"], item.get("namespace", ""), item["name"]): item for item in items}


def _key(obj):
    return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def _live(user, file):
    listing = user.kubectl("get", "-f", file, "-o=json", "--show-managed-fields").json
    return {_key(obj): obj for obj in listing["items"]}


def _configs(user, corpus):
    """Every annotation but the definitions', which are slow to send and all alike."""
    listing = user.run("view", "-R", "-f", corpus, "-o=json", "--show-secrets").json
    return [obj for obj in listing["items"] if obj["kind"] != "CustomResourceDefinition"]


def _paths(item):
    return {change["path"] for change in item.get("changes", [])}


def _spelled(steps):
    def spelled(step):
        if isinstance(step, int):
            return f"[{step}]"
        if isinstance(step, tuple):
            return f"[name={step[1]}]"
        return f".{step}" if step.replace("-", "").isalnum() else f'["{step}"]'

    return "".join(map(spelled, steps))[1:]


def _edit(obj, rng):
    """Chooses a valid change: the steps to a field, and its new value or None to remove it."""
    labels = obj["metadata"].get("labels", {})
    choices = [(("metadata", "annotations", "planted"), "yes")]
    for key in rng.sample(sorted(labels), min(len(labels), 1)):
        choices.append((("metadata", "labels", key), rng.choice(["planted", None])))
    particular = []
    if obj["kind"] in WORKLOADS:
        containers = obj["spec"]["template"]["spec"]["containers"]
        index = rng.randrange(len(containers))
        main = ("spec", "template", "spec", "containers", (index, containers[index]["name"]))
        particular = [
            ((*main, "image"), "example.invalid/planted:1"),
            ((*main, "workingDir"), "/planted"),
            ((*main, "resources", "requests", "cpu"), "1m"),
            ((*main, "securityContext", "readOnlyRootFilesystem"), None),
            (("spec", "minReadySeconds"), 7),
        ]
    elif obj["kind"] == "ConfigMap":
        particular = [(("data", min(obj["data"])), "planted"), (("data", "planted"), "yes")]
    elif obj["kind"] == "Service":
        particular = [(("spec", "selector", "planted"), "yes")]
    elif obj["kind"] == "ServiceMonitor":
        particular = [(("spec", "endpoints", 0, "interval"), "77s")]
    elif obj["kind"] == "PrometheusRule":
        particular = [(("spec", "groups", (0, obj["spec"]["groups"][0]["name"]), "limit"), 7)]
    elif obj["kind"] in ("Role", "ClusterRole"):
        particular = [(("rules", 0, "verbs", 0), "planted")]
    return rng.choice(choices + particular * 2)


def _change(obj, steps, value):
    for step in steps[:-1]:
        obj = obj[step[0] if isinstance(step, tuple) else step]
    if value is None:
        del obj[steps[-1]]
    else:
        obj[steps[-1]] = value


def _plant(user, live, rng):
    """Returns the changed path and the manager that the server is left knowing."""
    steps, value = _edit(live, rng)
    pointer = "".join(
        "/" + str(step[0] if isinstance(step, tuple) else step).replace("/", "~1") for step in steps
    )
    operation = "remove" if value is None else "replace" if steps[-1] == 0 else "add"
    kind, namespace, name = _key(live)
    plural = kind.lower().removesuffix("y") + {"y": "ies", "s": "es"}.get(kind[-1], "s")
    root = "/apis" if "/" in live["apiVersion"] else "/api"
    scope = f"/namespaces/{namespace}" if namespace else ""
    tool = rng.choice(TOOLS)
    user.lab.request(
        "PATCH",
        f"{root}/{live['apiVersion']}{scope}/{plural}/{name}?fieldManager={tool}",
        [{"op": operation, "path": pointer, "value": value}],
        "application/json-patch+json",
    )
    return _spelled(steps), None if value is None else tool


def _stored(obj):
    """What an apply can change. Controllers move the rest, and the version, at any time."""
    annotations = dict(obj["metadata"].get("annotations", {}))
    annotations = {key: text for key, text in annotations.items() if "revision" not in key}
    annotations.pop("deprecated.daemonset.template.generation", None)
    recorded = json.loads(annotations.pop(LAST_APPLIED))
    body = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    return {**body, "labels": obj["metadata"].get("labels"), "notes": annotations}, recorded


def test_the_corpus_from_fresh_through_planted_changes_to_the_next_apply(applied, corpus):
    """One story, since each step needs the cluster as the one before left it."""
    user, rng, files = applied, random.Random(5), ("-R", "-f", corpus)
    fresh = _report(user, "diff", "--drift", *files, code=0)
    assert len(fresh) > 100
    report = audit(user, "-A", code=None)
    assert report["complete"] and report["objects"]["controller"] > 20
    assert {each["check"] for each in report["findings"]} <= {"near-limit"}
    assert user.run("diff", "--three-way", *files).out == ""
    predicted = _report(user, "apply", "--dry-run=client", *files, code=0)
    assert {item["result"] for item in predicted.values()} == {"unchanged"}

    configs = _configs(user, corpus)
    file = user.file(configs)
    live = _live(user, file)
    planted = {key: _plant(user, live[key], rng) for key in rng.sample(sorted(live), 90)}
    assert {
        (key, change["path"], change.get("manager"))
        for key, item in _report(user, "diff", "--drift", "-f", file, code=1).items()
        for change in item.get("changes", [])
    } == {(key, *each) for key, each in planted.items()}

    edited = copy.deepcopy(configs)
    for obj in rng.sample(edited, 50):
        _change(obj, *_edit(obj, rng))
    file = user.file(edited)
    told = _report(user, "diff", "--three-way", "-f", file, code=1)
    predicted = _report(user, "apply", "--dry-run=client", "-f", file, code=0)
    before = _live(user, file)
    real = _report(user, "apply", "-f", file, code=0)
    after = _live(user, file)

    changed = {key for key in before if _stored(before[key]) != _stored(after[key])}
    assert 50 < len(changed) < len(before)
    for items in (told, predicted, real):
        assert {key for key, item in items.items() if item["result"] != "unchanged"} == changed
    for key in before:
        assert _paths(told[key]) == _paths(predicted[key]) == _paths(real[key]), key
        assert bool(_paths(told[key])) == (_stored(before[key])[0] != _stored(after[key])[0]), key
    user.run("diff", "--three-way", "-f", file)
