"""Which hooks a run starts, and what becomes of them."""

import json
import secrets

import pytest

from tests.support.hooks import SET, annotated, applying, argo, expire_lock, helm, hook_runs, pod
from tests.support.objects import CustomKind, claim, config_map, secret
from tests.support.proxy import Proxy
from tests.support.running import job, plain
from tests.support.user import eventually
from tests.support.writes import uid

WITH_AND_WITHOUT_A_SET = pytest.mark.parametrize("flags", [SET, ()], ids=["set", "no set"])


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


@pytest.fixture
def runs(user):
    with hook_runs(user) as found:
        yield found


def settings(version):
    return config_map(version=str(version))


def version(user):
    return user.live("cm/settings")["data"]["version"]


def test_a_hook_runs_on_its_event_and_only_when_there_is_a_reason(user, runs):
    hooks = [
        helm("seed", "post-install"),
        helm("backup", "pre-upgrade", policy="hook-succeeded"),
        helm("notify", "pre-install, post-install,post-upgrade", 1),
    ]
    user.apply([settings(1), config_map("extra"), *hooks], *SET)
    assert runs.taken() == ["notify", "seed", "notify"]

    user.apply([settings(2), config_map("extra"), *hooks], *SET, "--detailed-exitcode", code=2)
    assert runs.taken() == ["backup", "notify"]
    assert not user.live("pod/backup") and user.live("pod/seed")

    parent = user.version("secret/shop")
    for command in (
        ["apply", "--detailed-exitcode", *SET],
        ["plan", *SET],
        ["diff", "--drift"],
        ["diff"],
    ):
        user.run(*command, "-f", "input.yaml")
    assert runs.taken() == [] and user.version("secret/shop") == parent

    hooks[1] = helm(pod("backup", "2"), "pre-upgrade", policy="hook-succeeded")
    hooks.append(helm("added", "post-upgrade"))
    user.apply([settings(2), config_map("extra"), *hooks], *SET)
    assert runs.taken() == ["backup", "added"]

    user.apply([settings(2), *hooks[:3]], *SET)
    assert runs.taken() == ["backup", "notify"]
    assert not user.live("pod/added") and not user.live("cm/extra") and user.live("pod/seed")


def test_without_a_set_a_hook_that_is_absent_runs(user, runs):
    hooks = [
        helm("seed", "post-install"),
        helm("stays", "pre-install,pre-upgrade"),
        argo("goes", "PostSync", policy="HookSucceeded"),
    ]
    for number, expected in ((1, ["stays", "seed", "goes"]), (1, ["goes"]), (2, ["stays", "goes"])):
        user.apply([settings(number), *hooks])
        assert runs.taken() == expected


@WITH_AND_WITHOUT_A_SET
def test_a_retry_runs_the_hooks_that_are_owed(user, runs, flags):
    hooks = [
        helm(plain("v1", "ServiceAccount", "seed"), "post-install", policy="hook-succeeded"),
        helm(pod("seed", serviceAccountName="seed"), "post-install"),
        helm("welcome", "post-install", 1),
        helm("migrate", "pre-upgrade"),
        helm("smoke", "post-upgrade"),
        helm("tell", "post-upgrade", 1),
    ]
    runs.failing = {"seed"}
    run = user.apply([settings(1), *hooks], *flags, code=1)
    assert f"kubectl logs pod/seed -n {user.namespace}" in run.err
    runs.failing = set()
    user.apply([settings(1), *hooks], *flags)
    assert runs.taken() == ["seed", "seed", "welcome"]

    user.apply([settings(2), *hooks], *flags)
    assert runs.taken() == ["migrate", "smoke", "tell"]
    runs.failing = {"migrate"}
    user.apply([settings(3), *hooks], *flags, code=1)
    assert runs.taken() == ["migrate"] and version(user) == "2"
    runs.failing = {"smoke"}
    user.apply([settings(3), *hooks], *flags, code=1)
    assert runs.taken() == ["migrate", "smoke"] and version(user) == "3"
    runs.failing = set()
    user.apply([settings(3), *hooks], *flags)
    assert runs.taken()[-2:] == ["smoke", "tell"]
    user.apply([settings(3), *hooks], *flags, "--detailed-exitcode")


@WITH_AND_WITHOUT_A_SET
def test_a_killed_run_still_owes_its_hooks(user, runs, flags):
    hooks = [helm(name, "post-install,post-upgrade") for name in ("first", "second")]
    user.apply([settings(1), *hooks], *flags)
    runs.taken()
    with runs.holding("first"), applying(user, "new.json", [settings(2), *hooks], *flags):
        eventually(lambda: runs.started)
    if flags:
        expire_lock(user)
    user.apply([settings(2), *hooks], *flags)
    assert runs.taken().count("second") == 1


def test_an_install_that_loses_the_race_is_not_made_twice(user, runs):
    release = user.file([settings(1), helm("seed", "post-install"), helm("migrate", "pre-upgrade")])
    rivals = [lambda: user.run("apply", "-f", release, *SET)]

    def overtake(exchange):
        if exchange.is_write and rivals:
            rivals.pop()()

    with Proxy(user.lab, overtake) as proxy:
        user.run("apply", "-f", release, *SET, "--detailed-exitcode", "-s", proxy.url)
    user.run("apply", "-f", release, *SET, "--detailed-exitcode")
    assert runs.taken() == ["seed"]


@WITH_AND_WITHOUT_A_SET
def test_a_random_key_from_a_pre_install_hook_survives(user, runs, flags):
    def rendered(number):
        key = secret("fernet-key", key=secrets.token_hex(8))
        hooks = [helm(key, "pre-install", 0, "before-hook-creation"), helm("user", "post-install")]
        return [settings(number), *hooks]

    runs.failing = {"user"}
    user.apply(rendered(1), *flags, code=1)
    key = user.live("secret/fernet-key")
    runs.failing = set()
    user.apply(rendered(1), *flags)
    user.apply(rendered(2), *flags)
    user.apply(rendered(2), *flags, "--detailed-exitcode")
    assert user.live("secret/fernet-key") == key


def test_secret_values_reach_neither_the_parent_nor_the_choice_of_hooks(user, runs):
    def release(password):
        token = helm(secret("token", key=password), "pre-upgrade", policy="hook-succeeded")
        return [secret(key="same"), token, helm("migrate", "pre-install,pre-upgrade")]

    def remembered():
        return user.live("secret/shop")["metadata"]["annotations"]["kubectl-lastapplied/release"]

    user.apply(release("one"), *SET)
    first = remembered()
    # kubectl writes the values into the annotation, and the next apply masks them again.
    labels = {"labels": user.live("secret/login")["metadata"]["labels"]}
    user.kubectl("apply", "-f", user.file(secret(metadata=labels, key="same")))
    assert user.last_applied("secret/login")["stringData"] == {"key": "same"}
    user.apply(release("two"), *SET)
    assert "same" not in json.dumps(user.last_applied("secret/login"))
    assert runs.taken() == ["migrate"] and remembered() == first


def test_a_job_is_created_again_and_other_hooks_are_applied_in_place(user, runs):
    def release(number):
        migrate = argo(job("migrate", number), "PreSync")
        return [settings(number), migrate, argo(config_map("script", v=str(number)), "PreSync")]

    user.apply(release(1), *SET)
    old_job, old_script = user.live("job/migrate"), user.live("cm/script")
    user.apply(release(2), *SET)
    assert runs.taken() == ["migrate", "migrate"]
    assert uid(user.live("job/migrate")) != uid(old_job)
    assert uid(user.live("cm/script")) == uid(old_script)
    assert user.live("cm/script")["data"] == {"v": "2"}


def test_a_delete_policy_does_not_override_the_guards(user, runs):
    def support(obj):
        return helm(obj, "pre-install", -1, "hook-succeeded")

    kind = CustomKind()
    kept = annotated(config_map("marked"), {"helm.sh/resource-policy": "keep"})
    account = plain("v1", "ServiceAccount", "runner")
    task = helm(pod("task", serviceAccountName="runner"), "pre-install")
    run = user.apply(
        [settings(1), support(kind.definition), support(kept), support(account), task],
        *SET,
    )
    assert user.read(f"/apis/{kind.group}/v1/kettles") and user.live("cm/marked")
    assert "may hold data" in run.err and "resource-policy: keep" in run.err
    assert not user.live("sa/runner") and user.live("pod/task")


def test_a_rollback_keeps_a_failed_hook_and_reruns_none(user, runs):
    hooks = [
        helm("migrate", "pre-install,pre-upgrade"),
        helm("tidy", "pre-install,pre-upgrade", 1, "hook-succeeded"),
        helm(job("smoke"), "post-upgrade"),
        helm("revert", "pre-rollback,post-rollback"),
    ]
    flags = (*SET, "--rollback-on-failure")
    user.apply([settings(1), *hooks], *flags)
    runs.taken()
    runs.failing = {"smoke"}
    run = user.apply([settings(2), argo(config_map("new"), wave=1), *hooks], *flags, code=1)
    assert f"kubectl logs job/smoke -n {user.namespace}" in run.err
    assert "the run was rolled back" in run.err
    assert version(user) == "1" and not user.live("cm/new")
    assert user.live("job/smoke")["status"]["failed"] == 1
    assert runs.taken() == ["migrate", "tidy", "smoke"]

    runs.failing = set()
    user.apply([settings(2), *hooks], *flags, "--undo-file=undo.jsonl")
    user.run("undo", "undo.jsonl", "--wait")
    assert runs.taken() == ["migrate", "tidy", "smoke"] and version(user) == "1"


def test_a_rollback_follows_the_policy_of_a_failed_hook(user, runs):
    runs.failing = {"seed"}
    release = [settings(1), helm("seed", "post-install", policy="hook-failed")]
    run = user.apply(release, "--rollback-on-failure", code=1)
    assert not user.live("pod/seed") and "more were not applied" not in run.err


def test_an_install_that_was_rolled_back_is_an_install_again(user, runs):
    release = [settings(1), helm("seed", "post-install"), helm("migrate", "pre-upgrade")]
    runs.failing = {"seed"}
    user.apply(release, *SET, "--rollback-on-failure", code=1)
    assert not user.live("cm/settings") and user.live("pod/seed")["status"]["phase"] == "Failed"
    runs.failing = set()
    user.apply(release, *SET, "--rollback-on-failure")
    assert runs.taken() == ["seed", "seed"]


def test_an_application_that_left_only_its_data_is_installed_again(user):
    release = [settings(1), claim(), helm(secret(key="v"), "pre-install")]
    user.apply(release, *SET)
    user.run("delete", *SET[:2])
    assert user.live("pvc/data") and not user.live("secret/login")
    user.apply(release, *SET)
    assert user.live("secret/login")


def test_undo_brings_back_what_a_delete_policy_took(user):
    user.apply([settings(1), secret(key="old")])
    before = user.live("secret/login")["data"]
    hooks = [helm(each, "pre-upgrade", 0, "hook-succeeded") for each in (secret(), config_map("x"))]
    user.apply([settings(2), *hooks], "--undo-file=undo.jsonl")
    assert not user.live("secret/login")
    user.run("undo", "undo.jsonl")
    assert user.live("secret/login")["data"] == before and not user.live("cm/x")


def test_hooks_for_other_events_are_never_created(user, runs):
    others = [
        helm(job("wipe-data"), "pre-delete"),
        *(helm(each, each) for each in ("test", "test-success", "post-delete", "pre-rollback")),
        *(argo(each.lower(), each) for each in ("PreDelete", "PostDelete")),
        argo(helm("both", "pre-install"), "Skip"),
    ]
    run = user.apply([settings(1), *others])
    assert run.lines == ["configmap/settings created"]
    assert len(run.err.splitlines()) == 1 and "8 hooks are left out" in run.err
    assert not user.live("job/wipe-data") and runs.taken() == []


def test_no_hooks_neither_runs_nor_prunes_them(user, runs):
    release = [helm("migrate", "pre-install,pre-upgrade"), argo(config_map("script"), "PreSync")]
    user.apply([settings(1), *release], *SET)
    run = user.apply([settings(2), *release], *SET, "--no-hooks")
    assert run.lines == ["configmap/settings configured"]
    assert runs.taken() == ["migrate"] and user.live("pod/migrate") and user.live("cm/script")
    user.apply(settings(2), *SET)
    assert not user.live("pod/migrate")


def test_a_mistake_in_an_annotation_is_a_note(user):
    for wrong, word in (
        (helm("task", "pre-instal"), "pre-instal"),
        (argo(config_map("late"), wave="1.5"), "1.5"),
    ):
        run = user.apply([settings(1), wrong], *SET, "--warnings-as-errors")
        assert word in run.err and "input.yaml" in run.err
    assert user.live("cm/late") and not user.live("pod/task")
