"""Post hooks and waits, hooks that are no Jobs, shared names, SyncFail, and other tools' marks."""

import pytest

from tests.support.by_hand import patch
from tests.support.hooks import ARGO, annotated, applying, argo, finished, helm, hook_runs, pod
from tests.support.objects import config_map, secret, workload
from tests.support.releases import SET, history, release
from tests.support.rollbacks import listed
from tests.support.running import job, plain
from tests.support.user import eventually
from tests.support.writes import live_map, meddle, uid

GATED = ("--wait", "--ready-when=ConfigMap:data.ready=yes", "--timeout=1s")
MODES = pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client", "server"])


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


def test_post_hooks_follow_the_wait_unless_they_are_early(user):
    objects = [config_map(), helm("open", "post-install")]
    with hook_runs(user) as runs:
        assert "--early-post-hooks" in release(user, objects, *GATED, code=1).err
        assert runs.taken() == []
        run = release(user, objects, *GATED, "--early-post-hooks", "--timeout=4s", code=1)
        assert runs.taken() == ["open"] and "--early-post-hooks" not in run.err
        patch(user, "cm/settings", {"data": {"ready": "yes"}})
        release(user, objects, *GATED, "--timeout=60s")
        assert runs.taken() == ["open"]


def define(user, kind):
    group, plural = f"{user.namespace}.example.com", f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}}
    spec["versions"] = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    definition = "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}"
    user.apply(plain(*definition, spec=spec), "--wait")
    return f"{group}/v1", f"/apis/{group}/v1/namespaces/{user.namespace}/{plural}"


def ending(is_good):
    return {"conditions": [{"type": "Succeeded", "status": str(is_good)}]}


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("Workflow", {"phase": "Succeeded"}, {"phase": "Error"}),
        ("TaskRun", ending(True), ending(False)),
    ],
)
def test_a_custom_run_is_created_anew_and_has_to_succeed(user, kind, good, bad):
    api_version, path = define(user, kind)
    hook = helm(plain(api_version, kind, "migrate"), "pre-install,pre-upgrade")
    for version, status, code in [("1", good, 0), ("2", bad, 1), ("2", good, 0)]:
        with applying(user, "app.json", [config_map(v=version), hook], SET, "--prune") as run:
            eventually(lambda: any("status" not in each for each in user.read(path)["items"]))
            assert (live_map(user) or {}).get("data") != {"v": version}
            meddle(user, f"{path}/migrate", {"status": status})
            finished(run, code)
    assert live_map(user)["data"] == {"v": "2"}


def test_no_other_custom_resource_is_deleted_or_awaited(user):
    (api_version, path), uids = define(user, "Backup"), set()
    hook = helm(plain(api_version, "Backup", "first"), "pre-install,pre-upgrade")
    for version in "12":
        release(user, [config_map(v=version), hook])
        meddle(user, f"{path}/first", {"status": {"phase": "Failed"}})
        uids.add(uid(user.read(f"{path}/first")))
    assert len(uids) == 1


@MODES
def test_an_immutable_hook_is_replaced_unless_it_holds_data(user, mode):
    def frozen(make, value, policy=None):
        return helm(make(a=value) | {"immutable": True}, "pre-install,pre-upgrade", policy=policy)

    for make, policy, code in [(config_map, None, 0), (secret, None, 1)]:
        release(user, frozen(make, "1", policy), *mode)
        release(user, frozen(make, "2", policy), *mode, code=code)
        assert user.live("secret/login") if code else live_map(user)["data"] == {"a": "2"}
    assert user.live("secret/login")["data"] == {"a": "MQ=="}
    release(user, frozen(config_map, "1", "hook-failed"), *mode)
    release(user, frozen(config_map, "2", "hook-failed"), *mode, code=1)


def test_a_secret_hook_that_leaves_the_input_is_kept_until_the_set_goes(user):
    release(user, [config_map(), helm(secret(key="1"), "pre-install")])
    assert "secret/login kept" in release(user, config_map(v="2")).lines
    release(user, config_map(v="2"), "--detailed-exitcode")
    user.run("delete", SET)
    assert not user.live("secret/login")


@pytest.mark.parametrize("flags", [(), (SET, "--prune")], ids=["alone", "set"])
def test_hooks_share_a_name_if_their_events_differ(user_with_kubelet, flags):
    user, events = user_with_kubelet, ("pre-install", "post-install", "pre-upgrade")
    eventually(lambda: user.live("serviceaccount/default"))
    twins = [helm(pod("task", event), event) for event in events]

    def last_run():
        return user.live("pod/task")["spec"]["containers"][0]["image"].partition(":")[2]

    run = user.apply([config_map(), *twins], *flags)
    assert [line.split()[0] for line in run.lines] == ["pod/task", "configmap/settings", "pod/task"]
    assert last_run() == "post-install"
    user.apply([config_map(), *twins], *flags, "--detailed-exitcode")
    user.apply([config_map(v="2"), *twins], *flags)
    assert last_run() == "pre-upgrade"
    clash = helm(pod("task"), "pre-upgrade,post-upgrade")
    assert "a name of its own" in user.apply([*twins, clash], *flags, code=1).err


def test_generate_name_takes_nobody_elses_name(user):
    def generated(image):
        hook = argo(pod("", image), "PreSync")
        return hook | {"metadata": hook["metadata"] | {"generateName": "task-"}}

    with hook_runs(user) as runs:
        user.apply(pod("task"), "--wait")
        theirs, _ = uid(user.live("pod/task")), runs.taken()
        release(user, [config_map(), generated("1"), generated("2")])
        assert len(set(runs.taken())) == 2
        release(user, [config_map(), generated("1"), generated("3")])
    assert len(listed(user, "Pod")) == 3 and uid(user.live("pod/task")) == theirs


@pytest.mark.parametrize("failing", [{"check"}, {"check", "alert"}])
def test_sync_fail_hooks_run_after_a_failure_and_before_the_rollback(user, failing):
    def objects(version):
        return [config_map(v=version), argo("check", "PostSync"), argo("alert", "SyncFail")]

    with hook_runs(user) as runs:
        release(user, objects("1"))
        release(user, objects("1"), "--detailed-exitcode")
        assert runs.taken() == ["check"]
        release(user, [*objects("1"), config_map("Bad")], "--preflight", code=1)
        assert runs.taken() == []
        runs.failing = failing
        flags = (SET, "--prune", "--rollback-on-failure")
        with (
            runs.holding("alert") as go_on,
            applying(user, "app.json", objects("2"), *flags) as process,
        ):
            eventually(lambda: runs.started == ["check", "alert"])
            assert live_map(user)["data"] == {"v": "2"}
            go_on()
            assert "the run was rolled back" in finished(process, 1).err
    assert live_map(user)["data"] == {"v": "1"}
    assert user.live("pod/alert")["status"]["phase"] in ("Succeeded", "Failed")


def test_force_and_replace_cover_one_object(user):
    marks = {ARGO + "sync-options": "Force=true,Replace=true"}
    user.apply([annotated(job("seed"), marks), job("other")])
    run = user.apply([annotated(job("seed", "2"), marks), job("other", "2")], code=1)
    assert run.lines == ["job.batch/seed replaced"] and "job.batch/other" in run.err


@MODES
def test_if_not_present_is_created_and_never_updated(user, mode):
    def objects(key, version):
        marks = {"kustomize.toolkit.fluxcd.io/ssa": "IfNotPresent"}
        return [annotated(e, marks) for e in (secret(key=key), config_map("once", k=key))] + [
            config_map(v=version)
        ]

    release(user, objects("", "1"), *mode)
    patch(user, "secret/login", {"stringData": {"key": "issued"}})
    release(user, objects("", "1"), *mode, "--detailed-exitcode")
    release(user, objects("other", "2"), *mode)
    assert "something else" not in user.run("status", SET).err
    user.run("rollback", SET)
    user.run("revert", "-f", user.file(objects("", "1")), code=None)
    assert user.live("secret/login")["data"] == {"key": "aXNzdWVk"} and len(history(user)) == 3


def test_helm_does_not_wait_for_a_workload_hook_and_a_stuck_delete_names_the_way_out(user):
    objects = [helm(workload("db"), "pre-install"), config_map(), helm(job("tidy"), "pre-delete")]
    release(user, objects, "--timeout=5s")
    assert "--no-hooks" in user.run("delete", SET, "--timeout=1s", code=1).err
    user.run("delete", SET, "--no-hooks")
    assert not live_map(user)


def test_secrets_lose_no_key_to_a_namesake(user):
    first, test = (
        helm(secret(key="1"), "pre-install"),
        helm(secret(key="2"), "test", 0, "hook-succeeded"),
    )
    assert "of its own" in release(user, [first, helm(secret(b="2"), "pre-upgrade")], code=1).err
    release(user, [config_map(), first, test])
    user.run("test", SET)
    assert user.live("secret/login")["data"] == {"key": "MQ=="}


def test_a_partial_apply_leaves_a_hooks_namesakes_in_the_revision(user):
    with hook_runs(user) as runs:
        objects = [config_map(), helm("task", "pre-install"), helm("task", "pre-delete")]
        release(user, objects)
        user.run("diff", "-f", "input.yaml")
        user.apply(helm(pod("task", "2"), "pre-install"), SET)
        runs.taken()
        user.run("delete", SET)
        assert runs.taken() == ["task"]
