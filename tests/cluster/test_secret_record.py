"""A Secret's annotation has its keys and no values, and its drift is known all the same."""

import base64
import json

import pytest

from tests.support.by_hand import audit, drift, found, patch
from tests.support.editors import Editor, sed
from tests.support.objects import secret

MASK = {"masked": "value"}
SHOWN = ("--show-secrets", "-o=json")


def values(user):
    data = user.live("secret/login").get("data", {})
    return {key: base64.b64decode(text).decode() for key, text in data.items()}


def assert_no_value(user, *texts):
    metadata = json.dumps(user.live("secret/login")["metadata"])
    for text in texts:
        assert text not in metadata and base64.b64encode(text.encode()).decode() not in metadata


def rotate(user, how, **new):
    path = f"/api/v1/namespaces/{user.namespace}/secrets/login?fieldManager=vault"
    if how == "patch":
        patch(user, "secret/login", {"stringData": new})
    elif how == "put":
        live = user.live("secret/login") | {"stringData": new}
        user.lab.request("PUT", path, live)
    else:
        user.lab.request("PATCH", path, secret(**new), "application/apply-patch+yaml")


def test_each_key_is_masked_in_the_field_where_the_file_has_it(user):
    file = secret(word="hunter2-pass") | {"data": {"pin": "MTIz\nNA=="}}
    user.apply(file)
    recorded = user.last_applied("secret/login")
    assert (recorded["data"], recorded["stringData"]) == ({"pin": MASK}, {"word": MASK})
    assert user.run("view", "secret/login", *SHOWN).json["stringData"] == {"word": "hunter2-pass"}
    for command in ("apply --detailed-exitcode", "diff", "diff --drift", "plan", "audit"):
        user.run(*command.split(), "-f", "input.yaml")
    changed = user.run("diff", "-f", user.file(secret(word="other")), "--show-secrets", code=1)
    assert "-  word: hunter2-pass" in changed.lines and "+  word: other" in changed.lines


@pytest.mark.parametrize("manager", [[], ["--field-manager=ci"]], ids=["default", "ci"])
@pytest.mark.parametrize("how", ["patch", "put", "server-side"])
def test_a_rotated_value_is_drift_until_it_is_applied(user, how, manager):
    user.apply(secret(a="first-pass", b="stays-pass"), *manager)
    rotate(user, how, a="second-pass")
    assert list(drift(user, "secret/login")) == ["login data.a"]
    shown = user.run("view", "secret/login", *SHOWN)
    assert shown.json["stringData"] == {"a": MASK, "b": "stays-pass"} and "drifted" in shown.err
    file = secret(a="second-pass", b="stays-pass")
    for dry_run in ("client", "server", "none"):
        user.apply(file, *manager, f"--dry-run={dry_run}", "--detailed-exitcode", code=2)
    assert drift(user, "secret/login", code=0) == {}
    user.apply(file, *manager, "--detailed-exitcode")
    assert_no_value(user, "first-pass", "second-pass", "stays-pass")


def test_a_new_value_under_another_managers_name_is_no_drift(user):
    user.apply(secret(a="1", b="1"), "--field-manager=ci")
    user.apply(secret(a="2", b="1"), "--field-manager=other-ci")
    user.run("forget", "secret/login", "--field=data.b")
    assert drift(user, "secret/login", code=0) == {} and values(user) == {"a": "2", "b": "1"}


@pytest.mark.parametrize("how", ["patch", "server-side"])
def test_revert_of_a_value_needs_the_file_and_accept_does_not(user, how):
    user.apply(secret(a="first-pass", b="first-pass"))
    rotate(user, how, a="second-pass", b="second-pass")
    assert "with -f" in user.run("revert", "secret/login", "--field=data.a", code=1).err
    user.run("revert", "-f", "input.yaml", "--field=data.a")
    assert list(drift(user, "secret/login")) == ["login data.b"]
    user.run("accept", "secret/login")
    assert values(user) == {"a": "first-pass", "b": "second-pass"}
    assert drift(user, "secret/login", code=0) == {}
    assert_no_value(user, "first-pass", "second-pass")


def test_set_makes_just_the_keys_with_another_value_drift(user):
    user.kubectl("create", "secret", "generic", "login", "--from-literal=a=1", "--from-literal=b=1")
    rotate(user, "patch", a="2")
    run = user.run("set", "--create-annotation", "-f", user.file(secret(a="2", b="3")))
    assert "data.b now counts as drifted" in run.err and values(user) == {"a": "2", "b": "1"}
    assert list(drift(user, "secret/login")) == ["login data.b"]


def test_an_edit_leaves_a_drifted_value_alone(user):
    user.apply(secret(a="first-pass", b="old-pass"))
    rotate(user, "patch", a="second-pass")
    editor = {"KUBE_EDITOR": Editor(user, sed("s/old-pass/new-pass/")).path}
    user.run("edit", "secret/login", "--show-secrets", "--apply", env=editor)
    assert values(user) == {"a": "second-pass", "b": "new-pass"}
    assert list(drift(user, "secret/login")) == ["login data.a"]
    assert_no_value(user, "old-pass", "new-pass", "second-pass")


@pytest.mark.parametrize(
    "command",
    [
        "apply -f input.yaml",
        "apply -f input.yaml --server-side",
        "apply -f input.yaml --server-side --field-manager=ci",
        "set -f input.yaml",
        "forget secret/login --field=data.b",
        "audit secret/login --fix",
    ],
)
def test_the_next_write_masks_what_kubectl_recorded_and_no_undo_brings_it_back(user, command):
    user.kubectl("apply", "-f", user.file(secret(a="first-pass", b="other-pass")))
    assert found(audit(user, "secret/login")) == [("login", "secret-data")]
    user.run(*command.split(), "--undo-file=run.undo")
    for _ in range(2):
        assert_no_value(user, "first-pass", "other-pass")
        assert found(audit(user, "secret/login", code=0)) == []
        user.run("undo", "run.undo")
    assert values(user) == {"a": "first-pass", "b": "other-pass"}


def test_kubectl_takes_over_and_hands_back(user):
    typed = {"type": "kubernetes.io/basic-auth"}
    user.apply(secret(username="me", password="first-pass") | typed)
    user.kubectl("apply", "-f", user.file(secret(password="second-pass") | typed))
    assert values(user)["password"] == "second-pass"
    user.apply(secret(password="second-pass") | typed)
    assert_no_value(user, "second-pass")
    assert drift(user, "secret/login", code=0) == {}
