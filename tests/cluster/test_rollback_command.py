"""`rollback`: an old revision, applied with the guards of an undo."""

import pytest

from tests.support.objects import CustomKind, claim, config_map, main_container, secret, workload
from tests.support.releases import SET, annotated, history, release, statuses
from tests.support.running import job, plain, running
from tests.support.writes import uid

PART_OF = "applyset.kubernetes.io/part-of"


@pytest.mark.parametrize("flags", [(), ("--server-side", "--field-manager=ci")])
def test_it_deletes_only_what_later_revisions_created(user, flags):
    first = [config_map(mode="a"), config_map("pruned")]
    release(user, first, *flags)
    user.kubectl("create", "configmap", "adopted", "--from-literal=theirs=1")
    release(
        user, [config_map(mode="b", extra="1"), config_map("new"), config_map("adopted")], *flags
    )
    user.kubectl("label", "configmap/settings", "team=web")

    plan = user.run("rollback", SET, "--dry-run=server").out
    assert "data.mode: b → a" in plan and "- prune     configmap/new" in plan
    assert user.live("configmap/new") and len(history(user)) == 2
    run = user.run("rollback", SET, "--change-cause=too slow")

    assert "configmap/adopted kept" in run.lines
    settings, adopted = user.live("configmap/settings"), user.live("configmap/adopted")
    assert settings["data"] == {"mode": "a"} and settings["metadata"]["labels"]["team"] == "web"
    assert adopted["data"] == {"theirs": "1"} and PART_OF not in str(
        adopted["metadata"].get("labels")
    )
    assert user.live("configmap/pruned") and not user.live("configmap/new")
    assert (
        history(user)[-1].items() >= {"revision": 3, "rollbackTo": 1, "status": "succeeded"}.items()
    )
    assert not user.run("history", SET).err
    release(user, first, *flags, "--fail-when-unchanged", code=2)
    assert user.live("configmap/adopted") and len(history(user)) == 3


def test_it_runs_rollback_hooks_alone_and_no_old_job(user_with_kubelet):
    user = user_with_kubelet

    def version(number, image):
        return [
            running("web", image),
            job(f"once-{number}"),
            annotated(job("migrate", f"completes-{number}"), hook="pre-install,pre-upgrade"),
            annotated(job("unmigrate"), hook="pre-rollback"),
        ]

    release(user, version(1, "1"), "--wait")
    release(user, version(2, "crash"), "--wait", "--timeout=2s", code=1)
    migration = uid(user.live("job/migrate"))
    assert not user.live("job/unmigrate")
    user.kubectl("delete", "job/once-1")
    run = user.run("rollback", SET)

    assert run.lines[0] == "job.batch/unmigrate created"
    web = user.live("deployment/web")
    assert main_container(web)["image"].endswith(":1") and web["status"]["readyReplicas"] == 1
    assert uid(user.live("job/migrate")) == migration
    assert not user.live("job/once-1") and not user.live("job/once-2")
    assert statuses(user) == ["succeeded", "failed", "succeeded"]
    user.run("status", SET)


def test_it_restores_the_hooks_that_the_old_pods_name(user):
    def version(number):
        sources = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": f"v{number}"}}]
        hooks = [config_map(v=str(number)), secret(f"v{number}"), config_map("x", v=str(number))]
        return [
            workload("web", container={"envFrom": sources}),
            *(annotated(each, hook="pre-install,pre-upgrade") for each in hooks),
        ]

    release(user, version(1))
    release(user, version(2))
    user.run("rollback", SET, "--no-wait")

    assert user.live("secret/v1") and not user.live("secret/v2")
    assert [user.live(f"cm/{name}")["data"]["v"] for name in ("settings", "x")] == ["1", "2"]


def test_it_narrows_no_crd_and_shrinks_no_pvc(user):
    def kind(*names):
        fields = {name: {"type": "string"} for name in names}
        return {"type": "object", "properties": fields}

    kettle = CustomKind(kind("a"))
    small = claim()
    release(user, [kettle.definition, small, config_map(mode="a")])
    kettle.definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"] = (
        kind("a", "b")
    )
    user.kubectl("patch", "pvc/data", "-p", '{"metadata":{"finalizers":null}}')
    user.kubectl("delete", "pvc/data")
    large = claim()
    large["spec"]["resources"]["requests"]["storage"] = "2Gi"
    release(user, [kettle.definition, large, config_map(mode="b")])

    run = user.run("rollback", SET, "--no-wait")

    assert "cannot shrink" in run.err and "erase stored fields" in run.err
    assert user.live("pvc/data")["spec"]["resources"]["requests"]["storage"] == "2Gi"
    assert (
        user.live(f"crd/{kettle.plural}")["spec"]["versions"]
        == kettle.definition["spec"]["versions"]
    )
    assert user.live("configmap/settings")["data"] == {"mode": "a"}
    assert not user.run("history", SET).err


def test_an_old_secret_value_needs_a_choice(user):
    release(user, [config_map(mode="a"), secret(same="s", password="revoked")])
    release(user, [config_map(mode="b"), secret(same="s", password="rotated")])

    run = user.run("rollback", SET, "-o=report", code=1)
    assert (
        "data.password" in run.err and "same" not in run.err and "revoked" not in run.out + run.err
    )
    assert user.live("configmap/settings")["data"] == {"mode": "b"} and len(history(user)) == 2

    user.run("rollback", SET, "--secrets=keep")
    assert user.live("configmap/settings")["data"] == {"mode": "a"}
    assert user.live("secret/login")["data"]["password"] == "cm90YXRlZA=="
    assert "rotated" in user.run("view", SET, "--show-secrets").out
    user.run("rollback", SET, "--to-revision=1", "--secrets=restore")
    assert user.live("secret/login")["data"]["password"] == "cmV2b2tlZA=="


def test_a_masked_secret_is_left_alone_and_has_to_exist(user):
    open_set = "--applyset=configmap/shop"
    for mode in "ab":
        user.apply([config_map(mode=mode), secret(password=mode)], open_set, "--prune")

    assert "does not store its values" in user.run("rollback", open_set).err
    assert user.live("secret/login")["data"] == {"password": "Yg=="}
    user.kubectl("delete", "secret/login")
    assert "it is gone" in user.run("rollback", open_set, "--to-revision=2", code=1).err
    assert user.live("configmap/settings")["data"] == {"mode": "a"}


def test_the_retry_of_a_failed_rollback_has_the_same_goal(user):
    release(user, [config_map(mode="a"), running("web")])
    release(user, config_map(mode="b"))
    user.run("rollback", SET, "--timeout=1s", code=1)
    user.run("rollback", SET, "--no-wait")
    assert [each.get("rollbackTo") for each in history(user)] == [None, None, 1, 1]
    assert user.live("configmap/settings")["data"] == {"mode": "a"}


def test_an_adopted_object_is_not_deleted_because_a_run_could_not_read_it(user):
    release(user, config_map(mode="a"))
    user.kubectl("create", "serviceaccount", "theirs")
    theirs = plain("v1", "ServiceAccount", "theirs")
    release(user, [config_map(mode="a"), theirs])
    user.grant("get,create,patch,list", "secrets,configmaps")
    release(user, [config_map(mode="b"), theirs], "--context=viewer", code=1)

    user.run("rollback", SET, "--to-revision=1")

    assert len(history(user)) == 4 and user.live("serviceaccount/theirs")


def test_a_pruned_secret_comes_back_with_a_note(user):
    release(user, secret("login-1", password="old"))
    release(user, secret("login-2", password="new"))
    assert "its old values" in user.run("rollback", SET).err
    assert user.live("secret/login-1") and not user.live("secret/login-2")
