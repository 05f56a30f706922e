"""Other people's manifests through both tools, each on a server of its own."""

import json
import random
import re

import pytest

from dev.lab.server import Lab
from tests.support.user import LAST_APPLIED, User, eventually

SIZE_LIMIT = 256 * 1024
BY_THE_SERVER = {"uid", "resourceVersion", "creationTimestamp", "managedFields"}
ALLOCATED = {"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}


def as_flags(files):
    return [f"--filename={file}" for file in files]


def kubectl_apply(user, flags):
    user.kubectl("apply", "--openapi-patch=false", "--validate=false", *flags)


def await_definitions(user):
    """`kubectl wait` fails on a CRD that has no conditions yet."""
    command = ("wait", "--for=condition=Established", "crd", "--all")
    eventually(lambda: user.kubectl(*command, code=None).code == 0)


def objects(user, flags):
    return user.kubectl("get", *flags, "-o=json").json["items"]


def without(value, keys):
    if isinstance(value, dict):
        return {key: without(item, keys) for key, item in value.items() if key not in keys}
    return [without(item, keys) for item in value] if isinstance(value, list) else value


def assert_alike(ours, theirs):
    """The annotation is one of the strings compared, except a Secret's, in which we mask values."""
    for mine, other in zip(ours, theirs, strict=True):
        assert LAST_APPLIED in mine["metadata"]["annotations"]
        keys = BY_THE_SERVER | {"status"} | (ALLOCATED if mine["kind"] == "Service" else set())
        keys |= {LAST_APPLIED} if mine["kind"] == "Secret" else set()
        assert without(mine, keys) == without(other, keys)


def assert_neither_writes_after_the_other(we, they, flags):
    before = [objects(user, flags) for user in (we, they)]
    kubectl_apply(we, flags)
    for item in they.run("apply", *flags, "-o=report").json["items"]:
        is_secret = item["kind"] == "Secret"
        assert item["result"] == "unchanged" or (is_secret and item["annotationOnly"])
    for user, earlier in zip((we, they), before, strict=True):
        for now, then in zip(objects(user, flags), earlier, strict=True):
            # Each tool writes a Secret's annotation in its own way.
            keys = {LAST_APPLIED, "resourceVersion"} if now["kind"] == "Secret" else ()
            assert without(now, keys) == without(then, keys)


def keyed_lists(value):
    """The lists of a workload or Service whose items can go without making it invalid."""
    if isinstance(value, list):
        for item in value:
            yield from keyed_lists(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in ("env", "ports", "volumeMounts", "args", "rules", "endpoints") and item:
                yield item
            else:
                yield from keyed_lists(item)


def containers_of(manifest):
    return manifest.get("spec", {}).get("template", {}).get("spec", {}).get("containers", [])


def change(rng, manifest):
    """Edits that kubectl gets right. Those it gets wrong have tests of their own."""
    labels = manifest["metadata"].setdefault("labels", {})
    if labels and rng.random() < 0.5:
        del labels[rng.choice(sorted(labels))]
    labels["round"] = str(rng.randrange(100))
    if manifest["kind"] == "CustomResourceDefinition":
        return
    for items in keyed_lists(manifest):
        rng.shuffle(items)
        if len(items) > 1 and rng.random() < 0.5:
            items.pop()
    for container in containers_of(manifest):
        container["image"] = f"example.invalid/next:{rng.randrange(100)}"
        container.pop(rng.choice(["resources", "livenessProbe", "securityContext"]), None)
        if rng.random() < 0.5:
            container.setdefault("env", []).append({"name": "ADDED", "value": "<é>"})
    if manifest["kind"] == "ConfigMap":
        manifest["data"].pop(rng.choice(sorted(manifest["data"])))
        manifest["data"]["added"] = "a & b\n"


def meddle(user, manifests, flags):
    user.kubectl("label", *flags, "theirs=b")
    for each in manifests:
        if each["kind"] == "Deployment":
            sidecar = {"name": "injected", "image": "example.invalid/sidecar"}
            patch = [{"op": "add", "path": "/spec/template/spec/containers/0", "value": sidecar}]
            path = "/apis/apps/v1/namespaces/{namespace}/deployments/{name}"
            user.lab.request(
                "PATCH", path.format(**each["metadata"]), patch, "application/json-patch+json"
            )


@pytest.fixture
def users(corpus, tmp_path):
    with Lab() as ours, Lab() as theirs:
        yield User(ours, tmp_path / "ours"), User(theirs, tmp_path / "theirs")


def test_both_tools_leave_the_same_objects_and_can_take_turns(corpus, users):
    we, they = users
    texts = {file: file.read_text() for file in sorted(corpus.rglob("*.yaml"))}
    kinds = {file: set(re.findall(r"(?m)^kind: (\w+)", text)) for file, text in texts.items()}
    definitions = [file for file in texts if "CustomResourceDefinition" in kinds[file]]
    oversize = [file for file in definitions if len(texts[file]) > SIZE_LIMIT]
    used = set().union(*kinds.values())
    needed = [
        file for file in oversize if re.search(r"(?m)^    kind: (\w+)", texts[file])[1] in used
    ]
    files = [file for file in texts if file not in oversize]
    flags = as_flags(files)
    for user in users:
        user.write("kubeconfig", user.lab.config("default"))
        if needed:
            user.kubectl("create", "--validate=false", *as_flags(needed))
            await_definitions(user)

    we.run("apply", *flags)
    first = [file for file in files if file in definitions or "Namespace" in kinds[file]]
    kubectl_apply(they, as_flags(first))
    await_definitions(they)
    kubectl_apply(they, flags)
    created = objects(they, flags)
    assert len(created) >= len(files) > 0
    assert_alike(objects(we, flags), created)
    assert_neither_writes_after_the_other(we, they, flags)

    manifests = [json.loads(each["metadata"]["annotations"][LAST_APPLIED]) for each in created]
    rng = random.Random(2)
    for manifest in manifests:
        change(rng, manifest)
    flags = as_flags([we.write("changed.json", *manifests)])
    for user in users:
        meddle(user, manifests, flags)
    assert we.run("apply", *flags, "-o=report").json["summary"] == {"configured": len(manifests)}
    kubectl_apply(they, flags)
    assert_alike(objects(we, flags), objects(they, flags))
    assert_neither_writes_after_the_other(we, they, flags)
