"""The revisions of an ApplySet: recording them, reading them, and what they say about members."""

import base64
import gzip
import json
import random
import signal

import yaml

from tests.support.cutting import cut_short
from tests.support.objects import claim, config_map, namespace, port, secret, service
from tests.support.releases import SET, history, release, slots, statuses
from tests.support.running import job
from tests.support.user import User, eventually


def stored_text(user, kind="secrets"):
    parts = [each.get("data") or each["binaryData"] for each in slots(user, kind)]
    return "".join(
        gzip.decompress(base64.b64decode(e["part"])).decode() for e in parts if e["part"]
    )


def test_a_run_that_changes_something_is_recorded_with_its_ending(user):
    release(user, config_map(mode="a"), "--change-cause=first\x1b[2J")
    before = user.version("secret/shop")
    release(user, config_map(mode="a"))
    release(user, config_map(mode="b"), "--dry-run=server")
    assert user.version("secret/shop") == before
    release(user, config_map(**{"not a key": "x"}), code=1)
    release(user, [config_map(mode="b"), config_map("bad", **{"not a key": "x"})], code=1)
    release(user, config_map(mode="c"))

    first, *_ = items = history(user)
    assert [(e["revision"], e["status"]) for e in items] == [
        (1, "succeeded"),
        (2, "failed"),
        (3, "succeeded"),
    ]
    assert (first["user"], first["changeCause"]) == ("admin", "first\x1b[2J")
    table = user.run("history", SET)
    assert table.lines[0].split()[0] == "REVISION" and "\x1b" not in table.out and not table.err
    assert yaml.safe_load(user.run("view", SET).out) == config_map(mode="c")
    assert user.run("view", SET, "--revision=1", "-o=json").json["items"] == [config_map(mode="a")]
    assert "the set has 1, 2, 3" in user.run("view", SET, "--revision=9", code=1).err
    assert "no ApplySet" in user.run("history", "--applyset=other", code=1).err


def test_the_limit_keeps_the_last_success_and_needs_no_delete_or_list(user):
    user.grant("get,create,patch", "secrets")
    user.grant("get,create,patch,list", "configmaps")
    viewer = "--context=viewer"
    release(user, config_map(mode="good"), viewer, "--history-limit=2")
    for number in range(4):
        files = [config_map(mode=f"bad-{number}"), config_map("bad", **{"not a key": "x"})]
        release(user, files, viewer, code=1)

    assert [each["revision"] for each in history(user, viewer)] == [1, 4, 5]
    assert "bad-0" not in stored_text(user) and len(slots(user)) == 4
    user.run("rollback", SET, viewer)
    assert user.live("configmap/settings")["data"] == {"mode": "good"}

    release(user, config_map(mode="good"), viewer, "--history-limit=0")
    release(user, config_map(mode="next"))
    assert history(user) == [] and stored_text(user) == ""


def test_secret_values_are_stored_only_where_they_could_be_read_anyway(user):
    other = f"{user.namespace}-b"
    far = secret("far", {"namespace": other}, key="far-value")
    release(user, [namespace(other), secret(key="near-value"), far])
    copied = {"annotations": {"kapp.k14s.io/original": "plain-value"}}
    user.apply(secret("plain", copied, key="plain-value"), "--applyset=configmap/open", "--prune")
    assert not user.run("history", "--applyset=configmap/open").err

    assert "near-value" in stored_text(user) and "far-value" not in stored_text(user)
    assert "plain-value" not in stored_text(user, "configmaps")
    assert "near-value" not in user.run("view", SET).out
    assert "near-value" in user.run("view", SET, "--show-secrets").out


def test_a_large_revision_is_split_and_no_command_shows_its_objects(user):
    noise = random.Random(1)
    maps = [config_map(f"m{n}", a=noise.randbytes(100_000).hex()) for n in range(12)]
    user.kubectl("create", "configmap", "shop.history-0", "--from-literal=mine=1")
    user.apply(maps, "--applyset=configmap/shop", "--prune")

    assert len(slots(user, "configmaps")) == 2
    assert user.live("configmap/shop.history-0")["data"] == {"mine": "1"}
    assert user.run("view", "--applyset=configmap/shop", "-o=json").json["items"] == maps
    user.kubectl("delete", "configmap", "shop.history-0")
    dump = user.write("dump.json", user.kubectl("get", "cm", "-ojson", "--show-managed-fields").out)
    for command in (
        ("export",),
        ("diff", "--drift", "configmaps", "--all", "--all-managers", "-o=report"),
        ("audit", "configmaps", "--all-managers", "--skip=near-limit", "-o=json"),
        ("audit", "--local", "-f", dump, "--skip=near-limit", "-o=json"),
    ):
        run = user.run(*command)
        assert "history" not in run.out + run.err


def test_a_release_goes_on_without_room_for_its_revision_or_with_a_damaged_one(user):
    release(user, config_map(mode="a"))
    (slot,) = slots(user)
    name = f"secret/{slot['metadata']['name']}"
    for content, cause in [(gzip.compress(b'{"version": 2}'), "newer format"), (b"x", "damaged")]:
        patch = {"data": {"part": base64.b64encode(content).decode()}}
        user.kubectl("patch", name, "-p", json.dumps(patch))
        assert cause in user.run("view", SET, code=1).err
    assert "damaged" in user.run("status", SET, code=2).err
    assert "damaged" in user.run("rollback", SET, "--to-revision=1", code=1).err

    user.grant("get,patch", "secrets")
    user.grant("get,patch,list", "configmaps")
    run = release(user, config_map(mode="b"), "--context=viewer", "--warnings-as-errors")
    assert "note: no revision was recorded" in run.err
    user.kubectl("annotate", "--overwrite", "secret/shop", "kubectl-lastapplied/history={")
    assert "no revision is recorded" in release(user, config_map(mode="c")).err
    assert user.live("configmap/settings")["data"] == {"mode": "c"}
    assert "is damaged" in user.run("history", SET, code=1).err


def test_a_killed_run_and_an_undone_one_are_told_from_a_good_one(user):
    release(user, config_map(mode="a"))
    release(user, [config_map(mode="b"), config_map("new")], "--undo-file=b.undo")
    user.run("undo", "b.undo")
    assert yaml.safe_load(user.run("view", SET).out) == config_map(mode="a")
    assert user.run("status", SET, "-o=report").json["applyset"]["revision"] == 1

    file = user.file(config_map(mode="c"))
    assert cut_short(user, 3, signal.SIGKILL, "apply", "-f", file, SET, "--prune")
    assert statuses(user) == ["succeeded", "succeeded", "interrupted"]
    user.run("rollback", SET)
    assert user.live("configmap/settings")["data"] == {"mode": "a"}


def test_a_deleted_member_is_drift_and_comes_back_from_any_machine(user, tmp_path_factory):
    once = job("migrate")
    release(user, [config_map(mode="a"), service(port(53)), secret(key="v"), claim(), once])
    elsewhere = User(user.lab, tmp_path_factory.mktemp("elsewhere"))
    there = (SET, "-n", user.namespace)
    before = user.version("secret/shop")
    elsewhere.run("revert", *there, "--fail-when-unchanged", code=2)
    assert user.version("secret/shop") == before
    user.kubectl("patch", "pvc/data", "-p", '{"metadata":{"finalizers":null}}')
    user.kubectl("delete", "service/resolver", "secret/login", "pvc/data", "job/migrate")
    user.kubectl("patch", "configmap/settings", "-p", '{"data":{"mode":"b"}}')

    found = elsewhere.run("diff", "--drift", *there, "-o=report", code=1).json["items"]
    assert [each.get("deleted", False) for each in found] == [False, True, True, True, True]
    assert "not found" in elsewhere.run("export", *there, code=1).err
    run = elsewhere.run("revert", *there, "--undo-file=revert.undo")

    assert "would run again" in run.err and "without its data" in run.err
    assert user.live("configmap/settings")["data"] == {"mode": "a"}
    assert user.live("secret/login")["data"] == {"key": "dg=="}
    assert not user.live("job/migrate") and not user.live("pvc/data")
    release(
        user,
        [config_map(mode="a"), service(port(53)), secret(key="v")],
        "--fail-when-unchanged",
        code=2,
    )
    assert "kind: Service" in elsewhere.run("export", *there).out
    elsewhere.run("undo", "revert.undo")
    assert not user.live("service/resolver")
    elsewhere.run("accept", *there, code=1)
    assert user.last_applied("configmap/settings")["data"] == {"mode": "b"}


def test_what_kubectl_applied_since_is_not_overruled(user):
    release(user, [config_map(mode="a"), config_map("other")])
    release(user, [config_map(mode="b"), config_map("other")])
    user.kubectl("apply", "-f", user.file(config_map(mode="c")))
    user.kubectl("delete", "configmap/other")

    assert "configmap/settings" in user.run("history", SET).err
    assert "something else was applied" in user.run("status", SET, code=1).out
    assert "--to-revision" in user.run("rollback", SET, code=1).err
    assert "not created again" in user.run("revert", SET).err
    assert not user.live("configmap/other")
    assert user.live("configmap/settings")["data"] == {"mode": "c"}

    user.run("rollback", SET, "--to-revision=1")
    assert user.live("configmap/settings")["data"] == {"mode": "a"}
    assert not user.run("history", SET).err


def test_a_run_without_a_revision_is_not_overruled(user):
    release(user, [config_map(mode="a"), config_map("retired")])
    release(user, [config_map(mode="b"), config_map("retired")])
    user.grant("get,patch", "secrets")
    user.grant("get,patch,list,delete", "configmaps")
    release(user, config_map(mode="b"), "--context=viewer")

    assert "could not be recorded" in user.run("status", SET).out
    assert "--to-revision" in user.run("rollback", SET, code=1).err
    user.run("revert", SET)
    assert not user.live("configmap/retired")

    release(user, config_map(mode="b"))
    assert [each["revision"] for each in history(user)] == [1, 2, 4]
    assert not user.run("history", SET).err


def test_a_revision_leaves_the_last_of_a_quota_to_the_members(user_with_controllers):
    user = user_with_controllers
    user.kubectl("create", "quota", "tight", "--hard=count/secrets=2")
    eventually(lambda: user.live("quota/tight")["status"].get("used"))

    assert "resourcequota/tight" in release(user, secret(key="v")).err
    assert user.live("secret/login") and not slots(user)


def test_revert_creates_nothing_that_only_a_failed_run_had(user):
    release(user, [config_map(mode="a"), config_map("same")])
    bad = config_map("bad", **{"not a key": "x"})
    for attempt in "12":
        files = [config_map(mode="b"), config_map("same"), config_map("new"), bad]
        release(user, [*files, config_map(f"try-{attempt}")], code=1)
    user.kubectl("delete", "configmap", "settings", "same", "new")

    assert "which did not succeed" in user.run("revert", SET).err
    assert user.live("configmap/same")
    assert not user.live("configmap/settings") and not user.live("configmap/new")
