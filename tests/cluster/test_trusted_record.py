"""A set's record says what is deployed, and can be depended on."""

import json
import signal

import pytest

from dev.lab.binaries import ROOT
from tests.support.auditing import run_remedy
from tests.support.by_hand import audit, drift, patch
from tests.support.cutting import cut_short
from tests.support.hooks import argo, helm, hook_runs
from tests.support.objects import claim, config_map, secret, workload
from tests.support.releases import SET, history, release, slots, statuses
from tests.support.rollbacks import unlock
from tests.support.running import job
from tests.support.user import eventually
from tests.support.writes import items, live_map

BAD = config_map("bad", **{"not a key": "x"})
HOOKS = [helm("seed", "post-install"), helm("migrate", "pre-upgrade")]


def test_a_set_with_a_good_revision_is_installed_whatever_its_objects_are_called(
    user_with_controllers,
):
    user = user_with_controllers
    with hook_runs(user) as runs:
        release(user, [config_map("one"), *HOOKS])
        assert runs.taken() == ["seed"]
        release(user, [config_map("two"), *HOOKS])
        assert runs.taken() == ["migrate"]


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_what_delete_kept_does_not_make_an_upgrade(user_with_controllers, mode):
    user, objects = user_with_controllers, [config_map(), claim(), HOOKS[1]]
    with hook_runs(user) as runs:
        release(user, objects, *mode)
        user.run("delete", SET)
        assert "kept-by-delete" in str(user.live("pvc/data")["metadata"]["annotations"])
        assert "kept-by-delete" not in user.run("export", "pvc/data").out
        user.run("diff", "--drift", "pvc/data")
        release(user, objects, *mode)
        assert runs.taken() == []
    assert "kept-by-delete" not in str(user.live("pvc/data")["metadata"]["annotations"])


def test_an_apply_that_exits_0_has_succeeded_though_it_changed_nothing(user):
    release(user, config_map(mode="a"))
    release(user, [config_map(mode="b"), workload()], "--wait", "--timeout=0.1s", code=1)
    release(user, [config_map(mode="b"), workload()], "--detailed-exitcode")
    assert statuses(user) == ["succeeded", "failed", "succeeded"]
    before = user.version("secret/shop")
    release(user, [config_map(mode="b"), workload()])
    assert user.version("secret/shop") == before


def test_failed_attempts_push_out_no_good_revision_and_lose_no_object(user):
    release(user, config_map(mode="a"), "--history-limit=2")
    release(user, config_map(mode="b"))
    for number in range(4):
        release(user, [config_map(mode=f"c{number}"), config_map("new"), BAD], code=1)
    assert [each["revision"] for each in history(user)] == [1, 2, 5, 6]
    user.run("rollback", SET)
    assert live_map(user)["data"] == {"mode": "b"} and not live_map(user, "new")


def test_rollback_goes_to_other_manifests_or_asks(user):
    release(user, config_map(mode="bad", log="info"))
    patch(user, "cm/settings", {"data": {"log": "debug"}})
    release(user, config_map(mode="bad", log="info"))
    assert "--to-revision" in user.run("rollback", SET, code=1).err
    release(user, [config_map(mode="bad", log="info"), secret(a="1")])
    release(user, [config_map(mode="bad", log="info"), secret(a="2")])
    assert "revision 3" in user.run("rollback", SET, "--secrets=restore").err
    release(user, config_map(mode="worse"), "--undo-file=undo")
    user.run("undo", "undo")
    assert "undone already" in user.run("rollback", SET, code=1).err


def test_status_fails_while_the_newest_release_is_half_applied(user):
    def objects(mode, *more):
        return [config_map("first", mode=mode), *more, argo(config_map("last", mode=mode), wave=1)]

    release(user, objects("a", config_map("old")))
    user.kubectl("create", "configmap", "bad")
    release(user, objects("b", BAD), code=1)
    found = items(user.run("status", SET, "-o=report", code=1))
    assert {name for name in found if not found[name]["ready"]} == {"last", "old", "bad"}
    assert "yet to be applied" in found["last"]["error"]["message"]
    user.run("status", code=1)
    release(user, objects("b"))
    user.run("status", SET)


def hot_fix(user, *, is_dump):
    """With `kubectl apply`, which also changes the annotation."""
    fixed = workload(container={"image": "hot:fix", "env": [{"name": "DEBUG", "value": "1"}]})
    if is_dump:
        dump = json.loads(user.kubectl("get", "deployment/shop", "-o=json").out)
        containers = dump["spec"]["template"]["spec"]["containers"]
        containers[0] |= fixed["spec"]["template"]["spec"]["containers"][0]
        fixed = dump
    user.kubectl("apply", "-f", user.write("fix.json", fixed))


def container(user):
    return user.live("deploy/shop")["spec"]["template"]["spec"]["containers"][0]


MAIN = "spec.template.spec.containers[name=main]"


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client-side", "server-side"])
@pytest.mark.parametrize("is_dump", [False, True], ids=["file", "dump"])
def test_what_kubectl_applied_is_drift_and_is_kept(user, is_dump, mode):
    release(user, workload(), *mode)
    hot_fix(user, is_dump=is_dump)
    expected = {f"shop {MAIN}.image", f"shop {MAIN}.env[name=DEBUG]"}
    assert drift(user, SET).keys() == expected
    assert "--field or -i" in user.run("revert", SET, "--remove-added").err
    release(user, workload(container={"image": "next"}), "--keep-drift", *mode, code=1)
    for replicas in (2, 3):
        release(user, workload(replicas=replicas), "--keep-drift", *mode)
        assert container(user)["image"] == "hot:fix" and container(user)["env"]
        assert drift(user, SET).keys() == expected
    user.run("revert", SET)
    assert container(user)["image"] == "hot:fix"
    user.run("revert", SET, f"--field={MAIN}.image")
    assert drift(user, SET).keys() == {f"shop {MAIN}.env[name=DEBUG]"}


@pytest.mark.parametrize("verb", ["accept", "revert"])
def test_one_such_field_is_resolved_and_the_other_stays_drift(user, verb):
    release(user, workload())
    hot_fix(user, is_dump=False)
    user.run(verb, SET, f"--field={MAIN}.image")
    assert (container(user)["image"] == "hot:fix") == (verb == "accept")
    assert drift(user, SET).keys() == {f"shop {MAIN}.env[name=DEBUG]"}


@pytest.mark.parametrize("by", ["apply", "patch"])
def test_the_revision_tells_whether_the_file_changed_a_secret(user, by):
    release(user, secret(password="old", other="1"))
    if by == "apply":
        user.kubectl("apply", "-f", user.file(secret(password="rotated", other="1")))
    else:
        patch(user, "secret/login", {"stringData": {"password": "rotated"}})
    assert drift(user, SET).keys() == {"login data.password"}
    release(user, secret(password="third", other="1"), "--keep-drift", code=1)
    for other in "23":
        run = release(user, secret(password="old", other=other), "--keep-drift")
        assert user.live("secret/login")["data"]["password"] == "cm90YXRlZA=="
        assert "rotated" not in run.out + run.err + str(user.live("secret/login")["metadata"])
    assert user.live("secret/login")["data"]["other"] == "Mw=="
    user.run("revert", SET, "--field=data.password")
    assert user.live("secret/login")["data"]["password"] == "b2xk"


def test_our_own_changes_are_no_drift_from_the_revision(user):
    names = ("accepted", "forgotten", "recorded", "edited")
    release(user, [*(config_map(name, a="1", b="1") for name in names), secret(a="1")])
    for name in ("cm/accepted", "cm/recorded"):
        patch(user, name, {"data": {"a": "2"}})
    patch(user, "secret/login", {"stringData": {"a": "2"}})
    user.run("accept", "cm/accepted", "secret/login")
    user.run("forget", "cm/forgotten", "--field=data.b")
    patch(user, "cm/forgotten", {"data": {"b": "2"}}, "--field-manager=operator")
    user.run("set", "-f", user.file(config_map("recorded", a="2", b="1")))
    editor = user.script("editor", 'sed "s/a: .1./a: two/" "$1" > e; cat e > "$1"')
    user.run("edit", "cm/edited", "--apply", env={"KUBE_EDITOR": editor})
    assert live_map(user, "edited")["data"]["a"] == "two"
    assert drift(user, SET, code=0) == {}


def test_a_failed_runs_writes_are_no_drift_even_once_its_revision_is_gone(user):
    release(user, [config_map(mode="a"), config_map("other")], "--history-limit=1")
    release(user, [config_map(mode="b"), config_map("other"), BAD], code=1)
    early = [argo(BAD, wave=-2), argo(config_map("other"), wave=-2), config_map(mode="c")]
    release(user, early, code=1)
    assert [each["revision"] for each in history(user)] == [1, 3]
    assert drift(user, SET, "--only=configmap/settings", code=0) == {}
    release(user, [config_map(mode="a"), config_map("other")], "--keep-drift")
    assert live_map(user)["data"] == {"mode": "a"}


def test_the_audit_finds_a_deleted_member_and_its_remedy_works(user):
    objects = [config_map("gone"), config_map("drifted", a="1"), secret(a="1"), job("once")]
    release(user, [*objects, helm("check", "test")])
    user.kubectl("delete", "cm/gone", "secret/login", "job/once")
    patch(user, "cm/drifted", {"data": {"a": "2"}})
    assert [each["name"] for each in audit(user, "secrets")["findings"]] == ["login"]
    halves = [user.run("audit", f"--shard={n}/2", "-o=json", code=None).json for n in (0, 1)]
    assert sum(len(each["findings"]) for each in halves) == 4
    findings = {each["name"]: each for each in audit(user)["findings"]}
    for name in ("gone", "login", "once"):
        run_remedy(user, findings[name], user.file(objects))
    assert [each["name"] for each in audit(user)["findings"]] == ["drifted"]
    assert "part-of" in str(user.live("job/once")["metadata"]["labels"])


def test_a_history_that_may_not_be_read_is_unchecked(user):
    release(user, [config_map("gone"), config_map()])
    user.kubectl("delete", "cm/gone")
    user.grant("get,list", "configmaps")
    report = audit(user, "configmaps", "--context=viewer", code=0)
    assert report["complete"] and report["scans"][0]["unchecked"][0]["object"] == "secret/*"


def test_export_goes_by_who_applies_an_object_now(user):
    user.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
    user.write("chart/templates/settings.yaml", config_map(a="1"))
    user.shell("helm", "install", "shop", "chart")
    assert "name: settings" not in user.run("export").out
    release(user, config_map(a="1"))
    assert "name: settings" in user.run("export").out


@pytest.mark.parametrize("flags", [(), ("--preflight",)])
def test_old_revisions_give_way_to_a_release_but_the_last_good_one_only_afterwards(
    user_with_controllers, flags
):
    user = user_with_controllers
    user.kubectl("create", "quota", "few", "--hard=secrets=3")
    eventually(lambda: user.live("quota/few")["status"].get("used"))
    for mode in "abc":
        release(user, config_map(mode=mode))
    assert [each["revision"] for each in history(user)] == [2, 3]
    if not flags:
        release(user, [config_map(mode="d"), secret(a="1"), BAD], code=1)
        assert user.live("secret/login") and [each["revision"] for each in history(user)] == [3]
    release(user, [config_map(mode="d"), secret(a="1")], *flags)
    assert statuses(user) == ["succeeded"] and "mode: d" in user.run("view", SET).out
    user.run("status", SET)


@pytest.mark.parametrize("harm", ["lost", "damaged"])
def test_the_next_apply_repairs_a_history_object(user, harm):
    release(user, config_map(), "--change-cause=first")
    name = f"secret/{slots(user)[0]['metadata']['name']}"
    user.kubectl("delete", name) if harm == "lost" else patch(
        user, name, {"data": {"part": "eA=="}}
    )
    user.run("status", SET, code=2)
    release(user, config_map(), "--detailed-exitcode")
    user.run("status", SET)
    assert [each["changeCause"] for each in history(user)] == ["first"]


def test_the_history_of_version_0_2_opens_and_then_survives_a_restore(user_with_controllers):
    user, here = user_with_controllers, (SET, "-n", "stored")
    user.kubectl("create", "namespace", "stored")
    path = "/api/v1/namespaces/stored/secrets"
    parent, *stored = json.loads((ROOT / "tests/samples/revisions-v1.json").read_text())

    def create(obj, **metadata):
        kept = {k: v for k, v in obj["metadata"].items() if k not in ("uid", "resourceVersion")}
        return json.loads(user.lab.request("POST", path, obj | {"metadata": kept | metadata}))

    uid = create(parent)["metadata"]["uid"]
    for each in stored:
        create(each, ownerReferences=[each["metadata"]["ownerReferences"][0] | {"uid": uid}])
    user.run("apply", "-f-", *here, "--prune", stdin=user.run("view", *here).out)
    backup = user.read(path)["items"]
    assert len(backup) == 4 and not any("ownerReferences" in e["metadata"] for e in backup)
    user.kubectl("delete", "secrets", "--all", "-n", "stored")
    for each in backup:
        create(each)
    assert "mode: a" in user.run("view", *here, "--revision=1").out


def test_a_delete_that_is_cut_off_anywhere_finishes_when_run_again(user_with_controllers):
    user, hooks = user_with_controllers, [helm("save", "pre-delete"), helm("tidy", "post-delete")]
    with hook_runs(user) as runs:
        for position in range(30):
            release(user, [config_map("a"), config_map("b"), *hooks])
            was_cut = cut_short(user, position, signal.SIGKILL, "delete", SET)
            unlock(user)
            if user.live("secret/shop"):
                user.run("delete", SET)
            assert {"save", "tidy"} <= set(runs.taken())
            assert not (user.live("secret/shop") or slots(user) or live_map(user, "b"))
            if not was_cut:
                break
    assert position > 8 and not was_cut


def test_a_command_that_needs_what_the_record_lacks_writes_nothing(user):
    theirs = ("--applyset=configmap/open", "--prune")
    for value in "12":
        user.apply([config_map(a=value), secret(a=value)], *theirs)
    assert "--secrets=keep" in user.run("rollback", theirs[0], "--secrets=restore", code=1).err
    assert live_map(user)["data"] == {"a": "2"}

    release(user, [config_map("ledger"), helm("backup", "pre-delete")], "--history-limit=0")
    assert "--no-hooks" in user.run("delete", SET, code=1).err and live_map(user, "ledger")
    release(user, config_map("ledger"))
    user.run("delete", SET)
    assert not live_map(user, "ledger")


def test_delete_leaves_no_member_behind_unreported(user):
    flags = ("--server-side", "--field-manager=pipeline", "--applyset=shop", "--prune")
    file, env = user.file([config_map("a"), config_map("b")]), {"KUBECTL_APPLYSET": "true"}
    user.kubectl("apply", "-f", file, *flags, "-n", user.namespace, env=env)
    user.run("delete", SET)
    assert not (live_map(user, "a") or live_map(user, "b") or user.live("secret/shop"))

    release(user, [config_map("a"), config_map("b")])
    user.kubectl("apply", "-f", user.file(config_map("b")))
    assert "configmap/b kept" in user.run("delete", SET).lines and live_map(user, "b")


def test_rollback_does_not_count_a_forgotten_object_as_a_difference(user):
    for mode in ("good", "bad"):
        release(user, [config_map(mode=mode), config_map("other")])
    user.run("forget", SET, "cm/other")
    release(user, config_map(mode="bad"))
    user.run("rollback", SET)
    assert live_map(user)["data"] == {"mode": "good"}


@pytest.mark.parametrize("verb", ["accept", "revert", None])
def test_a_member_that_kubectl_stripped_of_its_label_is_not_lost_in_silence(user, verb):
    release(user, [config_map(), workload()])
    hot_fix(user, is_dump=False)
    if verb:
        user.run(verb, SET, f"--field={MAIN}.image")
    assert (
        f"deployment.apps/shop {'pruned' if verb else 'kept'}" in release(user, config_map()).lines
    )
