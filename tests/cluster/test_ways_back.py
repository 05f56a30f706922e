"""Undo, rollback, --rollback-on-failure and revert have the same rules."""

import base64

import pytest

from tests.support.by_hand import audit, patch
from tests.support.hooks import argo, helm
from tests.support.objects import CustomKind, config_map, secret, workload
from tests.support.releases import release
from tests.support.rollbacks import ROLLBACK, database, image_of, listed, pvc_uids, unbound_pvc
from tests.support.running import job, running
from tests.support.user import eventually
from tests.support.writes import items, live_map, uid

WAYS_BACK = {"undo": ("undo", "undo"), "rollback": ("rollback", "--applyset=shop", "--no-wait")}
either_way = pytest.mark.parametrize("back", WAYS_BACK.values(), ids=WAYS_BACK)


def values(user, name="login"):
    return {k: base64.b64decode(v).decode() for k, v in user.live(f"secret/{name}")["data"].items()}


@pytest.mark.parametrize("flags", [(), ("--field=spec.replicas",), ("--remove-added",)])
def test_revert_scales_no_pvc_away_and_the_audit_advises_accept(user_with_kubelet, flags):
    user = user_with_kubelet
    user.apply(database(policy={"whenScaled": "Delete"}, replicas=1), "--wait")
    patch(user, "sts/db", {"spec": {"replicas": 2, "minReadySeconds": 1}})
    eventually(lambda: len(pvc_uids(user)) == 2)
    remedies = {each["path"]: each["remedy"] for each in audit(user, "statefulsets")["findings"]}
    assert " accept " in remedies["spec.replicas"]
    assert " revert " in remedies["spec.minReadySeconds"]
    assert "would delete PersistentVolumeClaims" in user.run("revert", "sts/db", *flags).err
    spec = user.live("sts/db")["spec"]
    assert spec["replicas"] == 2
    assert ("minReadySeconds" in spec) == (flags != ("--remove-added",))


def test_revert_narrows_no_crd(user):
    kind = CustomKind({"type": "object", "properties": {"a": {"type": "string"}}})
    user.apply(kind.definition)
    path = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/b"
    patch(user, f"crd/{kind.plural}", [{"op": "add", "path": path, "value": {"type": "string"}}])
    before = user.live(f"crd/{kind.plural}")["spec"]
    (finding,) = audit(user, f"crd/{kind.plural}")["findings"]
    assert " accept " in finding["remedy"]
    run = user.run("revert", f"crd/{kind.plural}", "--remove-added", "-o=report")
    assert items(run)[kind.plural]["kept"] and user.live(f"crd/{kind.plural}")["spec"] == before


@pytest.mark.parametrize("way", ["rollback", "revert"])
def test_a_stuck_pod_is_freed(user_with_kubelet, way):
    user = user_with_kubelet
    release(user, running("db", "good", "StatefulSet"), "--wait")
    if way == "rollback":
        release(user, running("db", "missing", "StatefulSet"))
    else:
        user.kubectl("set", "image", "sts/db", "main=example.invalid/shop:missing")

    def image():
        return (pod := user.live("pod/db-0")) and pod["spec"]["containers"][0]["image"]

    eventually(lambda: image() == "example.invalid/shop:missing")
    stuck = uid(user.live("pod/db-0"))
    run = user.run(way, "--applyset=shop", "--dry-run=server")
    assert "pod/db-0 is deleted" in run.out + run.err and uid(user.live("pod/db-0")) == stuck
    assert "pod/db-0 is deleted" in user.run(way, "--applyset=shop").err
    eventually(lambda: image() == "example.invalid/shop:good")
    assert image_of(user, "sts/db") == "good"


def test_rollback_takes_a_replace_back_without_its_pods(user_with_kubelet):
    user, flags = user_with_kubelet, ("--force", "--cascade=orphan")
    release(user, running("db", kind="StatefulSet", podManagementPolicy="Parallel"), "--wait")
    pods = list(map(uid, listed(user, "Pod")))
    release(user, running("db", kind="StatefulSet", podManagementPolicy="OrderedReady"), *flags)
    assert "--cascade=orphan" in user.run("rollback", "--applyset=shop", code=1).err
    user.run("rollback", "--applyset=shop", *flags)
    assert user.live("sts/db")["spec"]["podManagementPolicy"] == "Parallel"
    assert list(map(uid, listed(user, "Pod"))) == pods


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client-side", "server-side"])
@pytest.mark.parametrize("flag", ["--secrets=keep", "--secrets=restore", "--force-conflicts"])
def test_rollback_removes_a_rotated_key_only_if_asked(user, flag, mode):
    release(user, secret(a="1"), *mode)
    release(user, secret(a="1", token="first", ours="x"), *mode)
    patch(user, "secret/login", {"stringData": {"token": "rotated"}})
    run = user.run("rollback", "--applyset=shop", flag)
    assert "rotated" not in run.out + run.err
    # A server-side apply leaves a key to the manager that has it.
    stays = flag == "--secrets=keep" or mode
    assert values(user) == {"a": "1"} | ({"token": "rotated"} if stays else {})


def test_rollback_keeps_a_key_that_was_rotated_with_kubectl_apply(user):
    release(user, secret(a="1"))
    release(user, secret(a="1", token="first"))
    labels = {"labels": user.live("secret/login")["metadata"]["labels"]}
    user.kubectl("apply", "-f", user.file(secret(metadata=labels, a="1", token="rotated")))
    user.run("rollback", "--applyset=shop", "--to-revision=1")
    assert values(user) == {"a": "1", "token": "rotated"}


@either_way
def test_what_a_program_has_stored_is_not_deleted(user, back):
    release(user, config_map("a"))
    release(user, [config_map("a"), config_map("state"), config_map("b")], "--undo-file=undo")
    patch(user, "cm/state", {"data": {"cursor": "7"}}, "--field-manager=worker")
    assert "worker has stored data.cursor" in user.run(*back).err
    assert live_map(user, "state")["data"] == {"cursor": "7"} and not live_map(user, "b")
    user.run(*back, "--force-conflicts", *["--to-revision=1"] * (back[0] == "rollback"))
    assert not live_map(user, "state")


@either_way
def test_no_job_runs_again_even_if_it_had_not_finished(user, back):
    release(user, [config_map(), job("once")])
    release(user, config_map(), "--undo-file=undo")
    assert "would run again" in user.run(*back).err
    assert not user.live("job/once")


@pytest.mark.parametrize("way", [*WAYS_BACK, "on failure"])
@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
def test_a_volume_that_stays_keeps_its_password(user_with_kubelet, kind, way):
    user, env = user_with_kubelet, {"envFrom": [{"secretRef": {"name": "login"}}]}
    release(user, config_map())
    objects = [config_map(), secret(password="random"), secret("unrelated", a="1")]
    if kind == "StatefulSet":
        objects.append(database(policy={"whenDeleted": "Retain"}))
        objects[-1]["spec"]["template"]["spec"]["containers"][0] |= env
    else:
        volume = {"name": "v", "persistentVolumeClaim": {"claimName": "files"}}
        objects += [unbound_pvc(user), workload("db", container=env, pod={"volumes": [volume]})]
    if way in WAYS_BACK:
        release(user, objects, "--wait", "--undo-file=undo")
        user.run(*WAYS_BACK[way])
    else:
        release(user, [*objects, argo(job("check", "fails"), wave=1)], *ROLLBACK, code=1)
    assert not user.live(f"{kind}/db") and not user.live("secret/unrelated")
    assert pvc_uids(user) and values(user) == {"password": "random"}


def test_undo_of_a_delete_brings_the_set_back_though_a_hook_ran(user_with_kubelet):
    user = user_with_kubelet
    release(user, [config_map(), helm("backup", "pre-delete")])
    user.run("delete", "--applyset=shop", "--undo-file=undo")
    user.run("undo", "undo")
    assert "kubectl-lastapplied/lock" not in user.live("secret/shop")["metadata"]["annotations"]
    assert "configmap/settings" in user.run("status", "--applyset=shop").out
    assert "name: backup" in user.run("view", "--applyset=shop", "--revision=1").out
