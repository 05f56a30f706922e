"""`delete` and `status`, on a whole ApplySet."""

import json

import pytest

from tests.cluster.test_report import VALIDATOR
from tests.support.content import content_of
from tests.support.hooks import helm, in_background, pod
from tests.support.objects import CustomKind, claim, config_map, port, secret, service
from tests.support.releases import SET, annotated, history, release, slots
from tests.support.running import job, plain, running
from tests.support.user import LAST_APPLIED, eventually
from tests.support.writes import items


def test_delete_keeps_what_a_prune_would_and_can_be_undone(user):
    argo = {"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}}
    kept = [
        claim(),
        annotated(config_map("helm"), resource_policy="keep"),
        config_map("argo", argo),
    ]
    files = [config_map(mode="a"), secret(key="v"), service(port(53)), running("web"), *kept]
    release(user, files)
    before = content_of(user)

    assert (
        "deployment.apps/web pruned (server dry run)"
        in user.run("delete", SET, "--dry-run=server").out
    )
    assert content_of(user) == before and slots(user)
    run = user.run("delete", SET, "--wait", "--undo-file=shop.undo")

    assert run.lines[0] == "deployment.apps/web pruned" and run.lines[-1] == "secret/shop pruned"
    assert "history" not in run.out + run.err
    assert all(reason in run.err for reason in ("may hold data", "keep", "Delete=false"))
    assert not (slots(user) or user.live("secret/shop") or user.live("configmap/settings"))
    for name in ("pvc/data", "configmap/helm", "configmap/argo"):
        metadata = user.live(name)["metadata"]
        assert (
            not metadata.get("labels") and "applyset" not in metadata["annotations"][LAST_APPLIED]
        )
    assert "no ApplySet" in user.run("delete", SET, code=1).err

    assert "history" not in user.run("undo", "shop.undo").out
    user.run("undo", "shop.undo", "--fail-when-unchanged", code=2)
    assert len(history(user)) == 1 and "kind: Service" in user.run("view", SET).out
    release(user, files, "--fail-when-unchanged", code=2)


def test_delete_runs_its_hooks_and_a_failed_one_stops_it(user_with_kubelet):
    user = user_with_kubelet

    def files(image):
        return [
            config_map(),
            annotated(job("drain", image), hook="pre-delete"),
            annotated(job("sweep"), hook="post-delete"),
            annotated(job("seed"), hook="post-install"),
        ]

    release(user, files("fails"))
    assert "kubectl logs job/drain" in user.run("delete", SET, code=1).err
    assert user.live("configmap/settings") and user.live("secret/shop")

    release(user, files("completes"))
    assert user.run("delete", SET, "--wait").lines == [
        "job.batch/drain replaced",
        "job.batch/seed pruned",
        "configmap/settings pruned",
        "job.batch/sweep created",
        "secret/shop pruned",
    ]
    assert user.read(f"/apis/batch/v1/namespaces/{user.namespace}/jobs")["items"] == []


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_delete_takes_what_its_hooks_need_after_them(user_with_kubelet, flags):
    user = user_with_kubelet
    files = [
        *(plain("v1", "ServiceAccount", name) for name in ("early", "late")),
        helm(secret(key="v"), "pre-install,post-delete"),
        helm(pod("drain", serviceAccountName="early"), "pre-delete"),
        helm(pod("sweep", serviceAccountName="late"), "post-delete"),
    ]
    release(user, files, *flags)

    foreseen = user.run("delete", SET, "--dry-run=server").lines
    lines = user.run("delete", SET, "--undo-file=shop.undo").lines

    assert [each.removesuffix(" (server dry run)") for each in foreseen] == lines
    assert lines[:2] == ["pod/drain created", "serviceaccount/early pruned"]
    assert lines[-3:] == ["secret/login pruned", "serviceaccount/late pruned", "secret/shop pruned"]
    user.run("undo", "shop.undo")
    assert user.live("secret/login")


def test_status_says_what_is_not_ready_and_why(user_with_kubelet):
    user = user_with_kubelet
    assert "no ApplySets found" in user.run("status").err
    release(user, [running("web"), service(port(80)), config_map()], "--wait")
    run = user.run("status", SET)
    assert "revision 1 (succeeded)" in run.lines[0] and run.out.count(" yes") == 3 and not run.err
    assert "3 of 3 ready" in user.run("status").out

    files = [running("web", "missing"), service(port(80)), config_map()]
    with user.start(
        "kubectl-lastapplied", "apply", "-f", user.file(files), SET, "--prune", "--wait"
    ) as run:
        eventually(
            lambda: "ImagePullBackOff" in user.run("status", "deployment/web", code=None).out
        )
        user.kubectl("delete", "service/resolver")
        run.terminate()
    run = user.run("status", SET, "-o=report", code=1)

    VALIDATOR.validate(run.json)
    found = items(run)
    assert [found[name]["ready"] for name in ("web", "resolver", "settings")] == [
        False,
        False,
        True,
    ]
    assert "ImagePullBackOff" in found["web"]["error"]["message"] and found["resolver"]["deleted"]
    assert run.json["applyset"].items() >= {"revision": 2, "status": "failed"}.items()
    sets = user.run("status", "-o=report", code=1).json
    VALIDATOR.validate(sets)
    (listed,) = sets["items"]
    assert (listed["name"], listed["ready"], listed["revision"]) == ("shop", False, 2)
    assert "it is missing" in user.run("status", "-f", "input.yaml", code=1).out
    dump = user.write("dump.json", json.dumps(user.live("deployment/web")))
    assert " no " in user.run("status", "--local", "-f", dump, code=1).out
    user.run("status", "--applyset=absent", code=2)
    user.run("status", "-n", "absent", code=2)


def test_status_and_history_show_a_run_that_is_under_way(user):
    command = ("apply", "-f", user.file(running("web")), SET, "--prune", "--wait")
    with in_background(user, *command) as run:
        eventually(lambda: user.live("deployment/web"))
        assert "revision 1 (running); locked by admin" in user.run("status", SET, code=1).out
        for command in (("status", SET, "-o=report"), ("history", SET, "-o=json")):
            VALIDATOR.validate(user.run(*command, code=None).json)
        run.terminate()
        run.wait()
    assert history(user)[0]["status"] == "failed"


@pytest.mark.parametrize(
    ("files", "applying", "deleting"),
    [([secret()], [], ["--no-hooks"]), ([secret(), config_map()], ["--history-limit=0"], [])],
)
def test_delete_takes_a_secret_of_the_sets_own_field_manager(user, files, applying, deleting):
    release(user, files, "--server-side", "--field-manager=ci", *applying)
    user.run("delete", SET, *deleting)
    assert not user.live("secret/login")


@pytest.mark.parametrize(("column", "code"), [("Ready", 1), ("Colour", 0)])
def test_in_a_dump_a_status_is_expected_if_the_crd_prints_one(user, column, code):
    kind = CustomKind()
    columns = [{"name": column, "type": "string", "jsonPath": ".status.x"}]
    kind.definition["spec"]["versions"][0]["additionalPrinterColumns"] = columns
    dump = user.write("dump.json", kind.resource(), kind.definition)
    run = user.run("status", "--local", "-f", dump, "kettles", "--all", code=code)
    assert ("no status yet" in run.out) == bool(code)


def test_set_names_are_completed(user):
    release(user, config_map())
    user.apply(secret(), "--applyset=configmap/open", "--prune")
    offered = user.run("__complete", "status", "--applyset", "").lines
    assert offered == ["shop", "configmap/open", ":4"]
