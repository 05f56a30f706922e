"""deploy/drift-warning on the real server: who is warned, and who is not."""

import json

import pytest

from dev.lab.drift_warning import API, FOLDER, WARNING, drift_warning
from tests.support.by_hand import create, with_annotation
from tests.support.editors import Editor, sed
from tests.support.objects import CustomKind, config_map, main_container, secret, workload
from tests.support.user import User, eventually

APPLIERS = {
    "kubectl": ("kubectl", "apply"),
    "kubectl-server-side": ("kubectl", "apply", "--server-side"),
    "kubectl-named": ("kubectl", "apply", "--field-manager=ci"),
    "kubectl-server-side-named": ("kubectl", "apply", "--server-side", "--field-manager=ci"),
    "ours-server-side-named": (
        "kubectl-lastapplied",
        "apply",
        "--server-side",
        "--field-manager=ci",
    ),
}


def is_served(lab):
    return b"validatingadmissionpolicies" in lab.request("GET", API)


@pytest.fixture(scope="module")
def user(lab, tmp_path_factory):
    """One namespace for all tests here, since the server takes a second to load a policy."""
    user = User(lab, tmp_path_factory.mktemp("warning"))
    if is_served(lab):
        with drift_warning(lab, user.namespace):
            yield user
    else:
        yield user


def expect(user, warns, *command):
    """Runs a command, which has to succeed. A server without the API never warns."""
    err = user.shell(*command).err
    found = [line for line in err.splitlines() if "ValidatingAdmissionPolicy" in line]
    assert [WARNING in line for line in found] == [True] * (warns and is_served(user.lab)), err


def try_patch(user, warns, name, body):
    flags = ("--type=merge", "--dry-run=server")
    expect(user, warns, "kubectl", "patch", name, *flags, "-p", json.dumps(body))


def test_it_installs_from_kubernetes_1_30_on(user):
    run = user.kubectl("apply", "-k", FOLDER, "--dry-run=server", code=None)
    if int(user.read("/version")["minor"]) >= 30:
        assert (run.code, len(run.lines), run.err) == (0, 2, "")
    else:
        assert run.code == 1 and 'no matches for kind "ValidatingAdmissionPolicy"' in run.err


@pytest.mark.parametrize("how", APPLIERS)
def test_a_hot_fix_is_warned_of_and_an_apply_or_an_addition_is_not(user, how):
    first = [workload(how, replicas=2), secret(how, word="one", pin="1")]
    user.shell(*APPLIERS[how], "-f", user.file(first))
    second = [workload(how, container={"image": "shop:2"}), secret(how, word="two")]
    expect(user, False, *APPLIERS[how], "-f", user.file(second))

    additions = {"metadata": {"labels": {"new": "1"}}, "data": {"new": "MQ=="}}
    try_patch(user, False, f"secret/{how}", additions)
    try_patch(user, True, f"secret/{how}", {"data": {"word": "MQ=="}})
    expect(user, True, "kubectl", "set", "image", f"deployment/{how}", "main=hot:fix")
    assert main_container(user.live(f"deployment/{how}"))["image"] == "hot:fix"


def test_a_custom_resource_its_status_and_a_removal(user):
    kind = CustomKind()
    user.apply(kind.definition)
    file = user.file({**kind.resource(litres=1, lid="on"), "status": {"hot": False}})
    eventually(lambda: not user.kubectl("apply", "-f", file, "--validate=false", code=None).code)
    name = f"{kind.plural}/office"

    try_patch(user, True, name, {"spec": {"litres": 2}})
    try_patch(user, True, name, {"spec": {"lid": None}})
    try_patch(user, False, name, {"spec": {"colour": "red"}, "status": {"hot": True}})


def test_defaults_status_restarts_and_scale_are_silent(user):
    user.kubectl("apply", "-f", user.file(workload(replicas=2)))
    status = ("--subresource=status", "--type=merge", '-p={"status": {"replicas": 1}}')

    try_patch(user, False, "deployment/shop", {"spec": {"revisionHistoryLimit": 1}})
    expect(user, False, "kubectl", "patch", "deployment/shop", *status)
    expect(user, False, "kubectl", "rollout", "restart", "deployment/shop")
    try_patch(user, True, "deployment/shop", {"spec": {"replicas": 3}})
    # A limit: admission sees a Scale, which has neither annotations nor managedFields.
    expect(user, False, "kubectl", "scale", "deployment/shop", "--replicas=3")


def test_what_was_never_applied_or_has_a_copied_annotation_is_silent(user):
    def recorded(obj, name, namespace=user.namespace):
        obj = {**obj, "metadata": {"name": name, "namespace": namespace}}
        return json.dumps(obj, separators=(",", ":"))

    source = config_map(a="1")
    annotations = {
        "own": recorded(source, "own"),
        "other-name": recorded(source, "own"),
        "other-kind": recorded({**source, "kind": "Kettle"}, "other-kind"),
        "other-namespace": recorded(source, "other-namespace", "elsewhere"),
        "corrupt": "{",
    }
    create(user, *(with_annotation(config_map(n, a="1"), text) for n, text in annotations.items()))
    create(user, config_map("plain", a="1"), {**config_map("no-managed-fields"), "data": None})
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "x", "uid": "1", "controller": True}
    child = user.file(config_map("child", {"ownerReferences": [owner]}, a="1"))
    user.kubectl("apply", "--server-side", "--field-manager=operator", "-f", child)

    for name in [*annotations, "plain", "no-managed-fields", "child"]:
        try_patch(user, name == "own", f"configmap/{name}", {"data": {"a": "2"}})


def test_an_object_that_was_created_first_and_is_then_replaced(user):
    file = user.file(config_map("created", a="1"))
    user.kubectl("create", "-f", file)
    expect(user, False, "kubectl", "apply", "-f", file)
    dump = {**user.live("configmap/created"), "data": {"a": "2"}}

    expect(user, True, "kubectl", "replace", "-f", user.file(dump))
    assert user.live("configmap/created")["data"] == {"a": "2"}


def test_kubectl_may_set_the_annotation_and_change_its_way_to_apply(user):
    steps = [(), ("set-last-applied",), ("--field-manager=ci",), (), ("--server-side",), ()]
    for number, step in enumerate(steps):
        file = user.file(config_map("handed-over", a=str(number)))
        expect(user, False, "kubectl", "apply", *step, "-f", file)
    assert user.live("configmap/handed-over")["data"] == {"a": "5"}


@pytest.mark.parametrize("mode", ["client", "server"])
def test_our_commands_are_silent(user, mode):
    name, applyset = f"configmap/{mode}", f"--applyset={mode}-set"

    def ours(*arguments):
        expect(user, False, "kubectl-lastapplied", *arguments, "--warnings-as-errors")

    def release(value):
        file = user.file([config_map(mode, a=value, b="1", c="1"), secret(mode, word=value)])
        flags = ["--server-side"] * (mode == "server")
        ours("apply", "-f", file, applyset, "--prune", f"--undo-file={mode}{value}.undo", *flags)

    release("1")
    release("2")
    ours("undo", f"{mode}2.undo")
    release("3")
    ours("rollback", applyset, "--to-revision=1", "--secrets=restore")
    for key, command in {"a": "revert", "b": "accept"}.items():
        expect(user, True, "kubectl", "patch", name, "-p", json.dumps({"data": {key: "hot"}}))
        ours(command, name)
    ours("forget", name, "--field=data.c")
    assert WARNING not in Editor(user, sed("s/b: hot/b: edited/")).edit(name, "--apply").err
    assert user.live(name)["data"] == {"a": "1", "b": "edited", "c": "1"}
    labels = user.live(name)["metadata"]["labels"]
    ours("set", "-f", user.file(config_map(mode, {"labels": labels}, a="1")))
    ours("delete", applyset)
    assert user.live(name) is None
