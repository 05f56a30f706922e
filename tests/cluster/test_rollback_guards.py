"""What an undo or a rollback must not delete, and what must not stop it."""

import threading
import time

import pytest

from tests.support.objects import claim, config_map, port, secret, service, workload
from tests.support.proxy import Proxy
from tests.support.rollbacks import (
    ROLLBACK,
    SET,
    database,
    image_of,
    journals,
    listed,
    path_of,
    pvc_uids,
    reader,
)
from tests.support.running import job, plain, running
from tests.support.user import eventually
from tests.support.writes import backups, deny, frozen, items, meddle, uid

BROKEN = job("migrate", "fails")
RECORD = "--undo-file=run.undo"
ADMISSION = "admissionregistration.k8s.io/v1"


def rolled_back(user, objects, *flags):
    """Releases the objects with a Job that fails, and returns the verdict's message."""
    run = user.apply([*objects, BROKEN], *ROLLBACK, "-o=report", *flags, code=1)
    assert run.json.get("error", {}).get("code") == "RolledBack", run.err
    assert not journals(user)
    return run.json["error"]["message"]


def owns_its_pvc(user):
    owners = (user.live("pvc/data-db-0") or {}).get("metadata", {}).get("ownerReferences", [])
    return [each["uid"] for each in owners] == [uid(user.live("sts/db"))]


def test_a_stateful_set_goes_back_or_stays_and_its_pvcs_stay(user_with_kubelet):
    user = user_with_kubelet
    user.apply(database(), RECORD, "--wait")
    pvcs, replacing = pvc_uids(user), ("--force", "--cascade=orphan")
    assert items(user.run("undo", "run.undo", "-o=report"))["db"]["kept"]
    rolled_back(user, [database("2Gi")], *replacing)
    user.apply(database("2Gi"), *replacing, "--undo-file=replace.undo")
    eventually(lambda: owns_its_pvc(user))
    user.run("undo", "replace.undo", "--wait")
    eventually(lambda: owns_its_pvc(user))
    assert "1Gi" in str(user.live("sts/db")["spec"]) and pvc_uids(user) == pvcs


def test_no_pvc_goes_with_another_owner_or_with_a_scale_down(user_with_kubelet):
    user, policy = user_with_kubelet, {"whenScaled": "Delete"}
    user.apply(database(policy=policy, replicas=1))
    user.apply([database(policy=policy, replicas=2), config_map("owner")], RECORD, "--wait")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}
    pvc = claim()
    pvc["metadata"]["ownerReferences"] = [owner | {"uid": uid(user.live("cm/owner"))}]
    user.lab.request("POST", path_of(user, "PersistentVolumeClaim"), pvc)
    found = items(user.run("undo", "run.undo", "-o=report", "--force-conflicts"))
    assert found["owner"]["kept"] and user.live("cm/owner")
    assert user.live("sts/db")["spec"]["replicas"] == 2 and len(pvc_uids(user)) == 3


def test_no_pvc_goes_with_an_owner_of_its_owner(user):
    def create_under(owner, obj):
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"uid": uid(owner)}
        obj["metadata"]["ownerReferences"] = [reference | {"name": owner["metadata"]["name"]}]
        user.lab.request("POST", path_of(user, obj["kind"]), obj)

    user.apply(config_map("root"), RECORD)
    create_under(user.live("cm/root"), secret("middle"))
    create_under(user.live("secret/middle"), claim())
    assert items(user.run("undo", "run.undo", "-o=report"))["root"]["kept"]
    assert user.live("cm/root")


def test_what_a_workload_that_cannot_go_back_needs_stays(user):
    def release(name):
        volumes = [{"name": "login", "secret": {"secretName": name}}]
        container = {"image": name, "envFrom": [{"configMapRef": {"name": name}}]}
        shop = workload(container=container, pod={"serviceAccountName": name, "volumes": volumes})
        return [config_map(name), secret(name), plain("v1", "ServiceAccount", name), shop]

    def present(name):
        return [bool(user.live(f"{kind}/{name}")) for kind in ("cm", "secret", "sa")]

    user.apply(release("one"), *SET)
    user.apply([*release("two"), config_map("unused")], *SET, RECORD)
    user.kubectl("set", "image", "deploy/shop", "main=hot:fix")
    found = items(user.run("undo", "run.undo", "-o=report", code=1))
    assert found["shop"]["error"]["code"] == "UndoConflict"
    assert present("two") == present("one") == [True] * 3 and not user.live("cm/unused")
    user.run("undo", "run.undo", "--force-conflicts")
    assert present("two") == [False] * 3
    # A prune goes by the same rule.
    run = user.apply(release("one")[-1], *SET)
    assert present("one") == [True] * 3 and "deployment.apps/shop still uses it" in run.err
    user.apply(workload(), *SET)
    assert present("one") == [False] * 3


def test_so_does_what_it_names_in_any_other_way(user):
    rbac, account = "rbac.authorization.k8s.io/v1", {"kind": "ServiceAccount", "name": "robot"}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "reading"}
    container = {"image": "a:2", "env": [{"name": "CACHE", "value": "http://cache:80"}]}
    needed = [
        plain("v1", "ServiceAccount", "robot"),
        plain(rbac, "Role", "reading"),
        plain(rbac, "RoleBinding", "grant", roleRef=role, subjects=[account]),
        service(port(80), name="cache"),
    ]
    shop = workload(container=container, pod={"serviceAccountName": "robot"})
    user.apply(workload())
    user.apply([*needed, service(port(80), name="shop"), shop], RECORD)
    user.kubectl("set", "image", "deploy/shop", "main=hot:fix")
    names = ("sa/robot", "role/reading", "rolebinding/grant", "svc/cache")
    user.run("undo", "run.undo", code=1)
    assert all(map(user.live, names)) and not user.live("svc/shop")
    user.run("undo", "run.undo", "--force-conflicts")
    assert not any(map(user.live, names))


def test_a_finished_job_holds_nothing_back_and_a_paused_workloads_pods_do(user_with_kubelet):
    user, once = user_with_kubelet, job("once")
    once["spec"]["template"]["spec"]["imagePullSecrets"] = [{"name": "login"}]
    user.apply([config_map("one"), secret(), reader("one"), once], *SET, "--wait")
    user.apply([config_map("two"), reader("two", paused=True), once], *SET, "--wait")
    assert user.live("cm/one") and not user.live("secret/login")
    user.apply([config_map("two"), reader("two"), once], *SET, "--wait")
    assert not user.live("cm/one")


def test_a_rollback_outlasts_an_autoscaler_and_an_outage(user_with_kubelet):
    user, outage = user_with_kubelet, []
    user.apply([config_map(a="1"), running("web", replicas=2)], "--wait")

    def rule(exchange):
        if exchange.is_write and exchange.command == "DELETE" and not outage:
            scale = path_of(user, "Deployment", "web/scale")
            meddle(user, scale, {"spec": {"replicas": 3}}, "kube-controller-manager")
            outage.append(time.monotonic() + 4)
        if outage and time.monotonic() < outage[0]:
            exchange.drop() if time.monotonic() < outage[0] - 2 else exchange.refuse(503)

    with Proxy(user.lab, rule) as proxy:
        objects = [config_map(a="2"), running("web", "2", replicas=1)]
        rolled_back(user, objects, *SET, "-s", proxy.url)
    assert outage and image_of(user, "deploy/web") == "1"
    assert user.live("deploy/web")["spec"]["replicas"] == 3
    assert user.live("cm/settings")["data"] == {"a": "1"} and not user.live("job/migrate")


def test_a_rollback_is_not_denied_by_the_releases_own_policy(user_with_kubelet):
    user, name = user_with_kubelet, user_with_kubelet.namespace
    if int(user.read("/version")["minor"]) < 30:
        pytest.skip("Kubernetes serves ValidatingAdmissionPolicy from 1.30 on")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"]}
    constraints = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        "resourceRules": [rule | {"resources": ["configmaps"]}],
    }
    policy = {
        "matchConstraints": constraints,
        "validations": [{"expression": "has(object.data.b)"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    objects = [
        config_map(b="1"),
        plain(ADMISSION, "ValidatingAdmissionPolicy", name, spec=policy),
        plain(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    ]
    probe, enforced = ("create", "cm", "probe", "--dry-run=server"), threading.Event()

    def await_enforcement(exchange):
        if exchange.is_write and exchange.command == "DELETE" and not enforced.is_set():
            eventually(lambda: user.kubectl(*probe, code=None).code)
            enforced.set()

    user.apply(config_map(a="1"))
    with Proxy(user.lab, await_enforcement) as proxy:
        rolled_back(user, objects, "-s", proxy.url)
    assert enforced.is_set() and user.live("cm/settings")["data"] == {"a": "1"}


@pytest.mark.parametrize("may_delete", [True, False])
def test_a_stateful_sets_stuck_pod_is_deleted_or_named(user_with_kubelet, may_delete):
    user = user_with_kubelet
    user.apply(running("db", kind="StatefulSet", replicas=2), "--wait")
    first, _ = map(uid, listed(user, "Pod"))

    def rule(exchange):
        if exchange.is_write and exchange.command == "POST":
            eventually(lambda: "missing" in str(listed(user, "Pod")))
        elif exchange.command == "DELETE" and "/pods/" in exchange.path and not may_delete:
            deny(exchange)

    with Proxy(user.lab, rule) as proxy:
        objects = [running("db", "missing", "StatefulSet", replicas=2), BROKEN]
        flags = ("-s", proxy.url, "-o=report", *["--timeout=3s"] * (not may_delete))
        run = user.apply(objects, *ROLLBACK, *flags, code=1)
    assert run.json["error"]["code"] == ("RolledBack" if may_delete else "RollbackFailed")
    assert "db-1" in run.err and not journals(user) and uid(user.live("pod/db-0")) == first
    assert image_of(user, "sts/db") == "1"
    assert ("missing" in str(listed(user, "Pod"))) is not may_delete


def test_a_pvcs_size_stays_and_leaves_nothing_to_finish(user_with_kubelet):
    user, name = user_with_kubelet, user_with_kubelet.namespace
    driver = "disk.example.invalid"
    disk = {"storageClassName": name, "accessModes": ["ReadWriteOnce"]}
    source = {"capacity": {"storage": "1Gi"}, "csi": {"driver": driver, "volumeHandle": name}}
    growing = {"provisioner": driver, "allowVolumeExpansion": True}

    def pvc(size):
        spec = disk | {"resources": {"requests": {"storage": size}}}
        return claim() | {"spec": spec, "metadata": {"name": "data", "labels": {"size": size}}}

    storage = [
        plain("storage.k8s.io/v1", "StorageClass", name, **growing),
        plain("v1", "PersistentVolume", name, spec=disk | source),
    ]
    user.apply([*storage, pvc("1Gi"), service(port(80))], "--wait")
    message = rolled_back(user, [pvc("2Gi"), service(port(81))])
    assert "kept as the run left it: persistentvolumeclaim/data" in message
    live = user.live("pvc/data")
    assert live["spec"]["resources"]["requests"] == {"storage": "2Gi"}
    assert live["metadata"]["labels"] == {"size": "1Gi"}
    user.apply([pvc("2Gi"), service(port(80))], "--warnings-as-errors")


def test_a_job_that_has_failed_stops_the_retry_before_any_write(user_with_kubelet):
    user, flags = user_with_kubelet, (*SET, "--force", *ROLLBACK)
    user.apply([running("web"), job("migrate")], *flags)
    assert "rolled back" in user.apply([running("web", "2"), BROKEN], *flags, code=1).err
    generation = user.live("deploy/web")["metadata"]["generation"]
    run = user.apply([running("web", "2"), BROKEN], *flags, "--context=admin", code=1)
    assert user.live("deploy/web")["metadata"]["generation"] == generation
    assert f"`kubectl delete job/migrate -n {user.namespace} --context admin`" in run.err


def test_a_missing_right_to_delete_stops_the_run_before_any_write(user):
    user.apply(config_map(a="1"))
    user.grant("get,list,watch,create,patch", "configmaps,secrets")
    flags = (*ROLLBACK, "--context=viewer")
    run = user.apply([config_map(a="2"), secret()], *flags, code=1)
    assert "a rollback could not delete it" in run.err and not user.live("secret/login")
    assert user.live("cm/settings")["data"] == {"a": "1"}
    user.apply(config_map(a="2"), *flags)
    assert user.live("cm/settings")["data"] == {"a": "2"}


@pytest.mark.parametrize("method", ["DELETE", "POST"])
def test_a_rollback_outlasts_an_outage_in_the_middle_of_a_replace(user, method):
    user.apply(frozen("blue"))
    has_failed, outage = threading.Event(), []

    def rule(exchange):
        if exchange.is_write and "/services" in exchange.path:
            has_failed.set()
            deny(exchange)
        elif has_failed.is_set() and exchange.is_write and exchange.command == method:
            outage.append(time.monotonic() + 5)
        if outage and time.monotonic() < outage[0]:
            exchange.drop()

    with Proxy(user.lab, rule) as proxy:
        later = service(port(80), metadata={"annotations": {"argocd.argoproj.io/sync-wave": "1"}})
        run = user.apply([frozen("red"), later], "--force", *ROLLBACK, "-s", proxy.url, code=1)
    assert "the run was rolled back" in run.err and outage and not backups(user)
    assert user.live("cm/settings")["data"] == {"colour": "blue"}
