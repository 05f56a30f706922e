"""What workloads and pods still need is kept, by every command, and goes once they do not."""

import pytest

from tests.support.hooks import helm, pod
from tests.support.objects import claim, config_map, main_container, namespace, secret
from tests.support.releases import history, release
from tests.support.rollbacks import ROLLBACK, SET, database, listed, reader
from tests.support.running import job, plain
from tests.support.user import eventually
from tests.support.writes import items, live_map, uid


def version(number, image="1"):
    return [config_map(f"settings-{number}"), reader(f"settings-{number}", image)]


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet", "CronJob", "Pod"])
def test_another_applications_workload_keeps_it_from_every_command(user, kind):
    release(user, [config_map("pruned"), config_map("other")])
    user.apply(config_map("deleted"), "--applyset=second", "--prune")
    user.apply(config_map("undone"), "--undo-file=undo")
    names = ("pruned", "deleted", "undone")
    theirs = reader("any", kind=kind)
    spec = theirs["spec"]["template"]["spec"]
    spec["containers"][0]["envFrom"] = [{"configMapRef": {"name": name}} for name in names]
    if kind == "CronJob":
        job = {"spec": {"template": {"spec": spec | {"restartPolicy": "Never"}}}}
        theirs = plain("batch/v1", kind, "web", spec={"schedule": "0 0 1 1 *", "jobTemplate": job})
    elif kind == "Pod":
        user.apply(plain("v1", "ServiceAccount", "default"))
        theirs = plain("v1", kind, "web", spec=spec)
    user.apply(theirs)
    runs = [
        release(user, config_map("other")),
        user.run("delete", "--applyset=second"),
        user.run("undo", "undo"),
    ]
    assert all(live_map(user, name) for name in names)
    assert all(f"{kind.lower()}" in run.err and "web still uses it" in run.err for run in runs)
    user.kubectl("delete", kind, "web")
    release(user, config_map("other"))
    user.run("undo", "undo")
    assert not (live_map(user, "pruned") or live_map(user, "undone"))


@pytest.mark.parametrize("limit", [10, 0])
def test_old_pods_keep_it_and_the_later_prune_is_no_release(user_with_kubelet, limit):
    user, hook = user_with_kubelet, helm("migrate", "pre-install,pre-upgrade")
    release(user, [*version(1), hook], "--wait", f"--history-limit={limit}")
    stuck = [*version(2, "missing"), hook]
    assert "configmap/settings-1 kept" in release(user, stuck).lines
    ran, revisions = uid(user.live("pod/migrate")), history(user)
    assert "= keep" in user.run("plan", "-f", "input.yaml", *SET).out
    release(user, stuck, "--detailed-exitcode")

    user.kubectl("scale", "deployment/web", "--replicas=0")
    eventually(lambda: len(listed(user, "Pod")) == 1)
    assert "configmap/settings-1 pruned" in release(user, stuck).lines
    assert not live_map(user, "settings-1")
    assert (uid(user.live("pod/migrate")), history(user)) == (ran, revisions)


def test_a_run_that_waits_finishes_in_one_go(user_with_kubelet):
    user = user_with_kubelet
    release(user, version(1), "--wait")
    plan = user.run("plan", "-f", user.file(version(2)), *SET, "-o=report", code=1)
    assert items(plan)["settings-1"]["result"] == "pruned"
    assert "as it has after --wait" in items(plan)["settings-1"]["notes"][0]
    release(user, version(2), "--wait", "--expect-plan", plan.json["digest"], "--undo-file=undo")
    assert not live_map(user, "settings-1")
    user.run("undo", "undo", "--wait")
    assert live_map(user, "settings-1") and not live_map(user, "settings-2")
    release(user, version(3, "missing"), *ROLLBACK, "--timeout=4s", code=1)
    assert live_map(user, "settings-1") and not live_map(user, "settings-3")
    release(user, version(4), "--wait")
    user.run("rollback", "--applyset=shop")
    assert live_map(user, "settings-1") and not live_map(user, "settings-4")
    user.run("delete", "--applyset=shop")
    assert not live_map(user, "settings-1")


def test_a_retry_that_waits_prunes_what_the_first_attempt_kept(user_with_kubelet):
    user = user_with_kubelet
    release(user, version(1), "--wait")
    release(user, version(2, "slow-4"))
    assert live_map(user, "settings-1")
    release(user, version(2, "slow-4"), "--wait")
    assert not live_map(user, "settings-1")


@pytest.mark.parametrize(("cascade", "is_kept"), [("orphan", True), ("background", False)])
def test_pods_that_outlive_their_owner_keep_it(user_with_kubelet, cascade, is_kept):
    user = user_with_kubelet
    settings, web = version(1)
    late = config_map("settings-1", {"annotations": {"argocd.argoproj.io/sync-wave": "1"}})
    release(user, [settings | late, web], "--wait")
    user.run("delete", "--applyset=shop", f"--cascade={cascade}")
    assert bool(live_map(user, "settings-1")) == is_kept


def test_a_finished_pod_needs_nothing(user_with_kubelet):
    user = user_with_kubelet
    release(user, [config_map("a"), config_map("b")])
    user.apply(pod("once", volumes=[{"name": "v", "configMap": {"name": "b"}}]), "--wait")
    eventually(lambda: user.live("pod/once")["status"]["phase"] == "Succeeded")
    release(user, config_map("a"))
    assert not live_map(user, "b")


def test_without_the_right_to_list_pods_an_unfinished_rollout_keeps_all(user_with_kubelet):
    user, viewer = user_with_kubelet, "--context=viewer"
    user.grant("get,list,create,patch,delete", "configmaps,secrets,deployments")
    release(user, [*version(1), config_map("unused")], "--wait", viewer)
    run = release(user, version(2, "missing"), viewer)
    assert live_map(user, "settings-1") and live_map(user, "unused")
    assert "may not list pods" in run.err
    run = release(user, version(2), "--wait", viewer, "--warnings-as-errors")
    assert not (live_map(user, "settings-1") or live_map(user, "unused"))
    assert "not checked" in run.err and "cronjobs" in run.err and "deployments" not in run.err


def test_delete_takes_the_sets_own_namespace_if_that_is_allowed(user_with_controllers):
    user, own = user_with_controllers, f"{user_with_controllers.namespace}-own"
    flags = ("-n", own, "--applyset=shop")
    user.apply([namespace(own), config_map()], *flags, "--prune")
    allowed = ("--prune-allowlist=core/v1/Namespace", "--undo-file=undo")
    run = user.run("delete", *flags, *allowed, "--wait", "--timeout=2m")
    assert run.lines == [
        "configmap/settings pruned",
        f"namespace/{own} pruned",
        "secret/shop pruned",
    ]
    assert not user.live(f"namespace/{own}")
    user.run("undo", "undo")
    assert "name: settings" in user.run("view", *flags, "--revision=1").out


def test_a_set_that_lives_on_keeps_its_namespace(user):
    own = f"{user.namespace}-own"
    flags = (*SET, "--prune-allowlist=core/v1/Namespace")
    user.write("kubeconfig", user.lab.config(own))
    elsewhere = config_map(metadata={"namespace": user.namespace})
    user.apply([namespace(own), elsewhere], *flags)
    assert f"namespace/{own} kept" in user.apply(elsewhere, *flags).lines
    assert user.live(f"namespace/{own}")["status"]["phase"] == "Active"


def test_a_stateful_set_without_pods_needs_the_claims_of_its_templates(user):
    resting, allowed = database(replicas=0), "--prune-allowlist=core/v1/PersistentVolumeClaim"
    release(user, [claim("data-db-0"), claim("data-db-x"), resting])
    lines = release(user, resting, allowed).lines
    assert "persistentvolumeclaim/data-db-0 kept" in lines
    assert "persistentvolumeclaim/data-db-x pruned" in lines


def test_a_pod_goes_with_an_owner_that_may_not_be_listed(user_with_kubelet):
    user, viewer = user_with_kubelet, "--context=viewer"
    user.grant("get,list,watch,create,patch,delete", "configmaps,secrets,deployments,pods")
    release(user, version(1), "--wait", viewer)
    user.run("delete", "--applyset=shop", "--wait", viewer)
    assert not live_map(user, "settings-1")


def test_the_pod_of_a_replaced_job_keeps_nothing(user_with_kubelet):
    def using(name, image):
        task = job("task", image)
        task["spec"]["template"]["spec"]["volumes"] = [{"name": "v", "configMap": {"name": name}}]
        return [config_map(name), task]

    user = user_with_kubelet
    release(user, using("one", "never"))
    eventually(lambda: listed(user, "Pod"))
    release(user, using("two", "completes"), "--force", "--wait")
    assert not live_map(user, "one")


def test_without_a_set_the_later_prune_runs_no_hook_either(user_with_kubelet):
    user, hook = user_with_kubelet, helm("migrate", "pre-install,pre-upgrade")
    user.apply([*version(1), hook], "--prune", "--all", "--wait")
    user.apply([*version(2, "missing"), hook], "--prune", "--all")
    ran = uid(user.live("pod/migrate"))
    user.kubectl("scale", "deployment/web", "--replicas=0")
    eventually(lambda: len(listed(user, "Pod")) == 1)
    user.apply([*version(2, "missing"), hook], "--prune", "--all")
    assert not live_map(user, "settings-1") and uid(user.live("pod/migrate")) == ran


def test_a_hook_that_the_plan_keeps_is_not_deleted_under_its_digest(user):
    tidied = helm(config_map("token", a="2"), "pre-install,pre-upgrade", policy="hook-succeeded")
    user.apply([config_map("token"), reader("token")])
    digest = user.run("plan", "-f", user.file(tidied), "-o=report", code=1).json["digest"]
    user.kubectl("delete", "deployment/web")
    assert "digest is now" in user.apply(tidied, "--expect-plan", digest, code=1).err
    assert live_map(user, "token")


def test_a_hook_that_is_not_due_needs_nothing(user_with_kubelet):
    user, account = user_with_kubelet, plain("v1", "ServiceAccount", "runner")
    account = helm(account, "pre-install,pre-upgrade", -1, "hook-succeeded")
    runs = [helm(pod(e, serviceAccountName="runner"), f"pre-{e}") for e in ("install", "upgrade")]
    release(user, [account, *runs, config_map()])
    assert not user.live("serviceaccount/runner")


def test_a_way_back_leaves_the_key_that_a_volume_may_depend_on(user_with_kubelet):
    user, db = user_with_kubelet, database(image="crash", policy={"whenDeleted": "Retain"})
    source = {"secretKeyRef": {"name": "login", "key": "password"}}
    main_container(db)["env"] = [{"name": "PASSWORD", "valueFrom": source}]
    release(user, secret(other="1"))
    run = release(user, [secret(other="2", password="x"), db], *ROLLBACK, "--timeout=4s", code=1)
    assert "data-db-0, which stays" in run.err
    assert user.live("secret/login")["data"] == {"other": "MQ==", "password": "eA=="}


def test_a_delete_hook_may_bring_a_volume(user):
    release(user, [config_map(), helm(claim("scratch"), "pre-delete")])
    user.run("delete", "--applyset=shop", "--timeout=2s", code=None)
    assert user.live("pvc/scratch")
