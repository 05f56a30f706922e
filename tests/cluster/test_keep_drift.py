"""`apply --keep-drift`, which merges the file and others' changes as git would."""

import json

import pytest

from tests.support.objects import config_map, main_container, port, secret, service, workload
from tests.support.releases import SET, release
from tests.support.running import job, plain, running

MODES = pytest.mark.parametrize(
    "mode", [(), ("--server-side",), ("--server-side", "--field-manager=ci")]
)


def web(image="1", level="info", **spec):
    env = [{"name": n, "value": v} for n, v in [("A", "1"), ("LEVEL", level), ("GONE", "1")]]
    container = {"image": f"example.invalid/shop:{image}", "env": env, "args": ["-a", "-b"]}
    return workload("web", container=container, replicas=2, **spec)


def drifted(user, name):
    (item,) = user.run("diff", "--drift", name, "-o=report", code=None).json["items"]
    return {change["path"].rpartition("].")[2] for change in item.get("changes", [])}


@MODES
def test_an_unrelated_release_keeps_changes_and_removals(user, mode):
    user.apply([web(), service(port(80), port(81))], *mode)
    user.kubectl("set", "env", "deployment/web", "LEVEL=debug", "GONE-")
    user.kubectl("scale", "deployment/web", "--replicas=5")
    patch = [{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "-v"}]
    user.kubectl("patch", "deployment/web", "--type=json", "-p", json.dumps(patch))
    user.kubectl("delete", "service/resolver")
    fixed, drift = main_container(user.live("deployment/web")), drifted(user, "deployment/web")
    files = [web("2"), service(port(80), port(81))]

    plan = user.run("plan", "-f", user.file(files), "--keep-drift", *mode, code=1).out
    assert "kept spec.replicas" in plan and "overwrite" not in plan
    run = user.apply(files, "--keep-drift", "--warnings-as-errors", *mode)

    live = user.live("deployment/web")
    assert main_container(live) == fixed | {"image": "example.invalid/shop:2"}
    assert live["spec"]["replicas"] == 5 and user.live("service/resolver")
    assert "env[name=LEVEL].value, which kubectl-set set at 20" in run.err
    assert len(drift) == 4 and drifted(user, "deployment/web") == drift
    user.apply(files, "--keep-drift", "--fail-when-unchanged", *mode, code=2)
    assert user.version("deployment/web") == live["metadata"]["resourceVersion"]
    user.run("plan", "-f", "input.yaml", "--keep-drift", *mode)

    run = user.apply(files, *mode, *["--force-conflicts"] * bool(mode))
    assert "overwrote spec.replicas, which kubectl set" in run.err
    assert drifted(user, "deployment/web") == set()


@MODES
def test_a_field_that_both_changed_stops_the_run_before_any_write(user, mode):
    user.apply([config_map("first", a="1"), config_map(same="1", both="1", dropped="1")], *mode)
    change = {"data": {"same": "2", "both": "live", "dropped": "live"}}
    user.kubectl("patch", "configmap/settings", "-p", json.dumps(change))

    files = [config_map("first", a="2"), config_map(same="2", both="file")]
    run = user.apply(files, "--keep-drift", "-o=report", *mode, code=1)

    assert [each["error"]["code"] for each in run.json["items"]] == ["DriftConflict"]
    assert 'last applied "1", live "live", file "file"' in run.err
    assert 'last applied "1", live "live", file (not set)' in run.err and "data.same" not in run.err
    assert user.live("configmap/first")["data"] == {"a": "1"}
    user.apply(config_map(same="2", both="live", dropped="1"), "--keep-drift", *mode)
    assert user.live("configmap/settings")["data"] == change["data"]


@MODES
def test_a_drifted_secret_value_is_a_masked_conflict(user, mode):
    user.apply(secret(password="applied", token="one"), *mode)
    user.kubectl("patch", "secret/login", "-p", '{"stringData":{"password":"by-hand"}}')

    run = user.apply(secret(password="applied", token="two"), "--keep-drift", *mode, code=1)

    assert "data.password" in run.err and "live (masked), file (masked)" in run.err
    user.apply(secret(password="by-hand", token="two"), "--keep-drift", *mode)
    assert user.live("secret/login")["data"] == {"password": "YnktaGFuZA==", "token": "dHdv"}


@MODES
def test_a_removed_map_and_a_change_inside_a_whole_list_outlast_later_runs(user, mode):
    def files(version):
        rules = {"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]}
        limits = {"resources": {"limits": {"cpu": "1"}}}
        return [
            workload("web", container=limits, minReadySeconds=version, paused=False),
            plain("networking.k8s.io/v1", "NetworkPolicy", "web", spec=rules),
        ]

    user.apply(files(1), *mode)
    for name, change in [
        ("deployment/web", {"op": "remove", "path": "/spec/template/spec/containers/0/resources"}),
        ("netpol/web", {"op": "add", "path": "/spec/ingress/0/ports/0/port", "value": 81}),
    ]:
        user.kubectl("patch", name, "--type=json", "-p", json.dumps([change]))

    user.apply(files(2), "--keep-drift", *mode)
    user.apply(files(2), "--keep-drift", "--fail-when-unchanged", *mode, code=2)

    assert drifted(user, "deployment/web") == {"resources.limits.cpu"}
    assert drifted(user, "netpol/web") == {"port"}


def test_a_choice_among_exclusive_fields_is_kept(user):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}
    user.apply(web(strategy=strategy))
    source = {
        "name": "LEVEL",
        "value": None,
        "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}},
    }
    pod = {"spec": {"containers": [{"name": "main", "env": [source]}]}}
    spec = {"strategy": {"type": "Recreate", "rollingUpdate": None}, "template": pod}
    user.kubectl("patch", "deployment/web", "-p", json.dumps({"spec": spec}))
    fixed = user.live("deployment/web")

    user.apply(web("2", strategy=strategy), "--keep-drift")

    live = user.live("deployment/web")
    assert live["spec"]["strategy"] == {"type": "Recreate"}
    assert main_container(live) == main_container(fixed) | {"image": "example.invalid/shop:2"}


def test_the_fix_outlasts_both_kinds_of_rollback(user_with_kubelet):
    user = user_with_kubelet
    release(user, running("web", "1", replicas=1), "--wait")
    user.kubectl("scale", "deployment/web", "--replicas=2")
    failing = [running("web", "2", replicas=1), job("check", "fails")]

    assert (
        "rolled back" in release(user, failing, "--keep-drift", "--rollback-on-failure", code=1).err
    )
    release(user, running("web", "3", replicas=1), "--keep-drift", "--wait")
    user.run("rollback", SET, "--keep-drift")

    live = user.live("deployment/web")
    assert live["spec"]["replicas"] == 2 and main_container(live)["image"].endswith(":1")
