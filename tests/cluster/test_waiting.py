"""apply --wait, with the real controllers and a stand-in for the kubelet."""

import contextlib
import json
import os
import pty
import re

import pytest

from dev.lab.kubelet import NO_NODE
from kubectl_lastapplied.core.readiness.rules import status_of
from tests.cluster.test_report import VALIDATOR
from tests.support.objects import CustomKind, config_map, port, service
from tests.support.proxy import Proxy
from tests.support.running import job, plain, running
from tests.support.user import eventually


@pytest.fixture
def user(user_with_kubelet):
    return user_with_kubelet


def wait(user, objects, *flags, code=0):
    run = user.apply(objects, "--wait", "--timeout=40s", "-o=report", *flags, code=code)
    VALIDATOR.validate(run.json)
    return {item["name"]: item for item in run.json["items"]}


def test_what_runs_or_waits_by_design_passes(user):
    on_delete = {"kind": "StatefulSet", "updateStrategy": {"type": "OnDelete"}}
    partition = {"kind": "StatefulSet", "updateStrategy": {"rollingUpdate": {"partition": 1}}}

    def sets(image):
        return [
            running("manual", image, **on_delete),
            running("part", image, replicas=2, **partition),
        ]

    wait(user, sets("1"))
    late = {"provisioner": "example.invalid/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    objects = [
        *sets("2"),
        running("web", "slow", replicas=2),
        running("paused", paused=True),
        job("once", ttlSecondsAfterFinished=0),
        job("later", suspend=True),
        plain("storage.k8s.io/v1", "StorageClass", user.namespace, **late),
        plain(
            "v1", "PersistentVolumeClaim", "disk", spec=claim | {"storageClassName": user.namespace}
        ),
    ]
    items = wait(user, objects, "--detailed-exitcode", code=2)
    assert all(item["ready"] for item in items.values())
    noted = {name for name, item in items.items() if "notes" in item}
    assert noted == {"manual", "part", "paused", "later", "disk"}
    assert user.live("deploy/web")["status"]["availableReplicas"] == 2


def test_causes_agreement_with_kubectl_and_no_prune(user):
    causes = {
        "missing": "ImagePullBackOff",
        "crash-3": "exited with code 3",
        "unschedulable": NO_NODE,
        "never": "runs, but is not ready",
    }
    wait(user, [config_map("old"), running("missing")])
    objects = [running(name, name) for name in causes] + [running("fine")]
    objects += [running("set", "crash-9", "StatefulSet"), running("good-set", "1", "StatefulSet")]
    objects += [running("refused", pod={"serviceAccountName": "absent"})]
    objects += [service(port(80), name="front", type="LoadBalancer")]
    items = wait(user, objects, "--timeout=5s", "--prune", "--all", code=1)
    causes |= {"set": "code 9", "refused": "FailedCreate", "front": "no address"}
    for name, cause in causes.items():
        assert (items[name]["ready"], items[name]["error"]["code"]) == (False, "NotReady")
        assert cause in items[name]["error"]["message"]
    assert items["missing"]["result"] == "configured" and user.live("cm/old")
    for live in user.live("deployments,statefulsets")["items"]:
        name = live["metadata"]["name"]
        said = user.kubectl("rollout", "status", f"{live['kind']}/{name}", "--watch=false").out
        assert status_of(live).is_ready == ("Waiting" not in said) == (name not in causes), said
    unchanged = wait(user, running("never", "never"), "--timeout=1s", code=1)["never"]
    assert (unchanged["result"], unchanged["ready"]) == ("unchanged", False)


def test_what_cannot_recover_fails_at_once_and_going_back_passes(user):
    items = wait(user, [job("migrate", "fails-4"), running("other", "never")], code=1)
    assert "BackoffLimitExceeded" in items["migrate"]["error"]["message"]
    assert "exited with code 4" in items["migrate"]["error"]["message"]
    assert "when job.batch/migrate failed" in items["other"]["error"]["message"]
    wait(user, running("web"))
    error = wait(user, running("web", "missing", progressDeadlineSeconds=2), code=1)["web"]["error"]
    assert "progress deadline" in error["message"] and "ImagePullBackOff" in error["message"]
    assert "progress deadline" in user.kubectl("rollout", "status", "deploy/web", code=1).err
    assert wait(user, running("web"))["web"]["ready"]


def test_custom_resources_and_ready_when(user):
    kind = CustomKind()
    items = wait(user, [kind.definition, kind.resource(heat="on")], "--timeout=2s")
    assert items[kind.plural]["ready"] and "ready" not in items["office"]
    assert "not known" in items["office"]["notes"][0]
    test = "--ready-when=Kettle:spec.heat=on"
    assert wait(user, kind.resource(heat="on"), test)["office"]["ready"]
    error = wait(user, kind.resource(heat="off"), test, "--timeout=1s", code=1)["office"]["error"]
    assert "spec.heat is off, not on" in error["message"]
    assert "no object of kind Kettle" in user.apply(config_map(), "--wait", test).err
    assert "waiting" not in user.apply(running("dry", "never"), "--wait", "--dry-run=server").err


def test_a_misspelt_ready_when_field_is_named_before_the_wait(user):
    flags = ("--wait", "--timeout=1s")
    run = user.apply(running("web"), *flags, "--ready-when=Deployment:status.replicsa=1", code=1)
    assert run.err.startswith("Warning: --ready-when: Deployment has no field status.replicsa\n")
    test = "--ready-when=Deployment:status.conditions[type=Available].status=True"
    assert "Warning" not in user.apply(running("web"), "--wait", test).err


def test_a_ready_when_field_may_come_with_the_run(user):
    kind = CustomKind({"type": "object", "properties": {"size": {"type": "string"}}})
    user.apply([kind.definition, kind.resource(size="small")])
    schema = kind.definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["heat"] = {"type": "string"}
    release = [kind.definition, kind.resource(heat="on")]
    assert "Warning" not in user.apply(release, "--wait", "--ready-when=Kettle:spec.heat=on").err


def test_ready_when_does_not_pass_on_the_status_of_the_version_before(user):
    kind = CustomKind()
    (version,) = kind.definition["spec"]["versions"]
    version["subresources"] = {"status": {}}
    fields = version["schema"]["openAPIV3Schema"]["properties"]
    fields["status"] = fields["spec"]
    user.apply([kind.definition, kind.resource(heat="on")])

    def report(**status):
        body = json.dumps({"status": status})
        user.kubectl(
            "patch", kind.plural, "office", "--subresource=status", "--type=merge", "-p", body
        )

    report(phase="Hot", conditions=[{"type": "Hot", "status": "True", "observedGeneration": 1}])
    test = "--ready-when=Kettle:status.conditions[type=Hot].status=True"
    error = wait(user, kind.resource(heat="low"), test, "--timeout=1s", code=1)["office"]["error"]
    assert "has not seen this version" in error["message"]
    run = user.apply(kind.resource(heat="off"), "--wait", "--ready-when=Kettle:status.phase=Hot")
    assert "may still be about the version before" in run.err


def test_what_is_pruned_must_go(user):
    user.apply([config_map("held", {"finalizers": ["example.com/hold"]}), config_map("free")])
    items = wait(user, config_map(), "--prune", "--all", "--timeout=1s", code=1)
    assert items["held"]["result"] == "pruned" and "error" not in items["free"]
    assert "example.com/hold" in items["held"]["error"]["message"]
    assert user.live("cm/held") and not user.live("cm/free")


def test_a_watch_may_drop_or_expire(user):
    expired = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410}}).encode()
    faults = [
        lambda exchange: exchange.relay(lambda _: [b'{"type": "MODI'], then_drop=True),
        lambda exchange: exchange.relay(lambda _: [expired + b"\n"]),
        lambda exchange: exchange.refuse(410, reason="Expired"),
    ]

    def rule(exchange):
        if exchange.is_watch and "/deployments" in exchange.path and faults:
            faults.pop()(exchange)

    with Proxy(user.lab, rule) as proxy:
        objects = [running(f"web{n}", "slow-4") for n in range(8)]
        run = user.apply(objects, "--wait", "--timeout=40s", "--server", proxy.url)
    reads = [path for method, path in proxy.requests if method == "GET" and "/deployments" in path]
    assert not faults and len(reads) <= 11, reads
    # Objects that change state together share a line.
    for state in ("waiting", "ready"):
        assert re.search(rf"^{state}: (\d objects \()?deployment.apps/web\d", run.err, re.M)
    assert "\x1b" not in run.err


def test_it_polls_without_the_right_to_watch_or_list(user):
    for to, verbs in (("viewer", "create,get,list"), ("other", "create,get")):
        user.grant(verbs, "deployments", to)
        assert wait(user, running(to, "slow-1"), "--context", to)[to]["ready"]


def test_a_terminal_gets_a_live_view(user):
    ours, theirs = pty.openpty()
    command = ("apply", "-f", user.file(running("web", "missing")), "--wait", "--timeout=4s")
    shown = b""
    with user.start("kubectl-lastapplied", *command, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            while chunk := terminal.read(65536):
                shown += chunk
        assert process.wait() == 1
    view, _, last = shown.decode().rpartition("\x1b[A\x1b[K")
    assert "Waiting for 1 of 1" in view and "ImagePullBackOff" in view
    assert "not ready after 4s" in last and "Waiting for" not in last


def test_a_quota_is_named_and_a_daemon_set_agrees_with_kubectl(user):
    user.kubectl("create", "quota", "few", "--hard=pods=1")
    eventually(lambda: user.live("quota/few")["status"].get("used"))
    user.apply(plain("v1", "Node", user.namespace))
    agent = running("agent", kind="DaemonSet", pod={"tolerations": [{"operator": "Exists"}]})
    try:
        assert wait(user, agent)["agent"]["ready"]
        assert user.live("ds/agent")["status"]["numberAvailable"] == 1
        assert "successfully" in user.kubectl("rollout", "status", "ds/agent", "--watch=false").out
        error = wait(user, running("web"), "--timeout=2s", code=1)["web"]["error"]
        assert "exceeded quota: few" in error["message"]
    finally:
        user.kubectl("delete", "node", user.namespace)


@pytest.mark.parametrize(
    ("ending", "code", "words"),
    [("Ready", 0, "ready: kettle"), ("Stalled", 1, "Stalled: NoWater"), (None, 130, "interrupted")],
)
def test_a_controller_reports_late_or_a_signal_comes(user, ending, code, words):
    kind = CustomKind()
    schema = kind.definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["x-kubernetes-preserve-unknown-fields"] = True
    file = user.file([kind.definition, kind.resource()])
    with user.start("kubectl-lastapplied", "apply", "-f", file, "--wait") as process:
        assert b"no controller has reported" in process.stderr.readline()
        if ending:
            status = {"conditions": [{"type": ending, "status": "True", "reason": "NoWater"}]}
            path = f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles/office"
            user.lab.request("PATCH", path, {"status": status}, "application/merge-patch+json")
        else:
            process.terminate()
        out, err = process.communicate(timeout=30)
    assert process.returncode == code and words in err.decode() and b"office created" in out


def test_a_watch_that_goes_silent_does_not_fail_a_good_release(user):
    def rule(exchange):
        if exchange.is_watch:
            exchange.relay(lambda lines: (line for line in lines if False))

    with Proxy(user.lab, rule) as proxy:
        items = wait(user, running("web", "slow-1"), "--timeout=6s", "--server", proxy.url)
    assert items["web"]["ready"]
