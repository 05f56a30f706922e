"""An object joins or leaves a set only on purpose, and the history says what changed when."""

import pytest
import yaml

from tests.support.hooks import helm, hook_runs
from tests.support.objects import config_map, namespace, secret, workload
from tests.support.releases import SET, history, release, slots, statuses
from tests.support.user import User
from tests.support.writes import items, live_map

BAD = config_map("bad", **{"not a key": "x"})


def revision(user, *flags):
    return list(yaml.safe_load_all(user.run("view", SET, *flags).out))


def is_member(obj):
    return "applyset.kubernetes.io/part-of" in obj["metadata"].get("labels", {})


def test_a_partial_apply_prunes_nothing_and_records_the_whole(user):
    release(user, [config_map("a", v="1"), config_map("b", v="1")])
    release(user, config_map("c"), "--undo-file=undo")
    user.run("undo", "undo")
    files = [config_map("a", v="2"), config_map("b", v="2"), secret(a="1")]
    user.apply(files, SET, "--only=configmap/a")
    assert revision(user) == [config_map("a", v="2"), config_map("b", v="1")]
    user.apply(files[2], SET)
    before = user.version("secret/shop")
    user.apply(files[2], SET, "--detailed-exitcode")
    assert user.version("secret/shop") == before and len(history(user)) == 4
    user.run("rollback", SET)
    assert live_map(user, "b")["data"] == {"v": "1"} and not user.live("secret/login")


def test_a_partial_apply_runs_its_own_hooks_and_owes_those_of_a_failed_release(
    user_with_controllers,
):
    user, hooks = user_with_controllers, [helm(name, "post-upgrade") for name in ("one", "two")]
    with hook_runs(user) as runs:
        release(user, [config_map(v="1"), *hooks])
        user.apply([config_map(v="2"), hooks[0]], SET)
        assert runs.taken() == ["one"]
        release(user, [config_map(v="3"), BAD, *hooks], code=1)
        user.apply(config_map("bad"), SET)
        assert runs.taken() == [] and statuses(user)[-2:] == ["failed", "failed"]
        assert "hooks" in user.run("status", SET, code=1).out
        release(user, [config_map(v="3"), config_map("bad"), *hooks])
        assert runs.taken() == ["one", "two"] and statuses(user)[-1] == "succeeded"


def test_a_partial_apply_with_nothing_to_build_on_records_nothing(user):
    user.apply(config_map("a"), SET)
    assert history(user) == [] and is_member(live_map(user, "a"))
    release(user, config_map("b"))
    assert not live_map(user, "a")


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_an_apply_without_the_set_is_refused_before_any_write(user, mode):
    release(user, config_map(v="1"), *mode)
    run = user.apply([config_map("new"), config_map(v="2")], *mode, code=1)
    assert "--applyset shop" in run.err and "forget --applyset shop" in run.err
    assert live_map(user)["data"] == {"v": "1"} and not live_map(user, "new")
    user.run("diff", "--three-way", "-f", "input.yaml", code=1)
    user.kubectl("delete", "secret/shop")
    user.apply(config_map(v="2"), *mode)
    assert not is_member(live_map(user))


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_a_forgotten_member_is_unchanged_and_not_taken_back(user, mode):
    for value in "12":
        release(user, [config_map("a", v=value), config_map("b", v=value), config_map("c")], *mode)
    user.kubectl("delete", "configmap/c")
    before = live_map(user, "b")
    run = user.run("forget", SET, "cm/b", "cm/c", "--undo-file=undo")
    assert run.lines == ["configmap/b configured", "configmap/c unchanged"]
    user.run("undo", "undo")
    assert is_member(live_map(user, "b")) and "configmap/b" in user.run("status", SET).out
    user.run("forget", SET, "cm/b")
    user.run("forget", SET, "cm/b", "--detailed-exitcode")
    user.run("rollback", SET)
    user.run("revert", SET)
    user.run("audit", "configmaps")
    after = live_map(user, "b")
    assert after["data"] == before["data"] and not (is_member(after) or live_map(user, "c"))
    user.apply(config_map("b", v="2"), *mode, "--detailed-exitcode")
    release(user, [config_map("a"), config_map("b", v="2")], *mode)
    assert "configmap/b" in user.run("status", SET).out
    user.apply(config_map("other"))
    assert "no member" in user.run("forget", SET, "cm/other", code=1).err


def test_forget_all_hands_the_application_over(user):
    release(user, [config_map(v="1"), secret(a="1"), workload()])
    user.run("forget", SET, "--all", "--dry-run=server")
    assert user.live("secret/shop")
    user.run("forget", SET, "--all", "--undo-file=undo")
    assert not (user.live("secret/shop") or slots(user))
    assert not any(is_member(user.live(n)) for n in ("cm/settings", "secret/login", "deploy/shop"))
    user.run("undo", "undo")
    assert len(items(user.run("status", SET, "-o=report", code=1))) == 3


@pytest.mark.parametrize(
    "words", ["", "cm/a --all", "cm --all", "cm/a --field=data.a", "cm -l a=b"]
)
def test_forget_does_not_guess_what_is_meant(user, words):
    release(user, config_map("a"))
    user.run("forget", SET, *words.split(), code=1)
    assert is_member(live_map(user, "a"))


def test_another_application_under_a_copied_name_is_refused(user):
    shared = namespace(user.namespace)
    release(user, [shared, workload("shop")])
    cart = [shared, workload("cart")]
    assert "shares no object" in release(user, cart, code=1).err
    assert user.live("deploy/shop") and not user.live("deploy/cart")
    plan = user.run("plan", "-f", "input.yaml", SET, "--prune", "-o=report", code=1)
    assert items(plan)["shop"]["result"] == "pruned"
    release(user, cart, "--expect-plan", plan.json["digest"])
    assert user.live("deploy/cart") and not user.live("deploy/shop")
    user.run("rollback", SET, "--no-wait")
    assert user.live("deploy/shop")


@pytest.mark.parametrize("whose", ["the input's", "an operator's", "yet to come"])
def test_a_set_may_be_named_like_a_secret_of_its_application(user, whose):
    own, objects = secret("shop", word="open"), [config_map(v="1")]
    if whose == "an operator's":
        user.kubectl("create", "-f", user.file(own))
    elif whose == "the input's":
        objects.append(own)
    else:
        objects.append(workload(container={"envFrom": [{"secretRef": {"name": "shop"}}]}))
    release(user, objects)
    if whose == "yet to come":
        user.kubectl("create", "-f", user.file(own))
    release(user, [config_map(v="2"), *objects[1:]])
    user.run("rollback", SET, "--no-wait")
    assert [each["applyset"] for each in user.run("history", "-o=json").json["items"]] == [
        "shop"
    ] * 3
    assert "applyset.kubernetes.io/id" not in str(user.live("secret/shop"))
    user.run("delete", SET)
    assert not (live_map(user) or user.live("secret/shop.applyset"))
    assert bool(user.live("secret/shop")) == (whose != "the input's")


def test_two_revisions_are_compared(user):
    release(user, [config_map(v="1"), config_map("old"), secret(a="first-value")])
    release(user, [config_map(v="2"), config_map("old"), secret(a="first-value")])
    release(user, [config_map(v="2"), config_map("new"), secret(a="second-value")])
    command = ("diff", SET, "--from-revision=1")
    run = user.run(*command, code=1)
    assert "-  v: '1'" in run.out.replace('"', "'") and "+++ /dev/null" in run.lines
    found = items(user.run(*command, "-o=report", code=1))
    assert found["old"]["deleted"] and found["new"]["new"]
    assert found["settings"]["changes"] == [{"path": "data.v", "before": "1", "after": "2"}]
    for flags in ((), ("-o=json",), ("-o=jsonpatch",), ("-o=report",)):
        assert "-value" not in user.run(*command, *flags, code=1).out
    assert "second-value" in user.run(*command, "--show-secrets", code=1).out
    assert "login" not in user.run(*command, "--to-revision=2", code=1).out
    assert user.run("diff", SET, "--from-revision=3").out == ""
    assert "the set has 1, 2, 3" in user.run("diff", SET, "--from-revision=9", code=2).err


def test_history_lists_the_releases_of_a_namespace_or_the_cluster(user, tmp_path):
    other = User(user.lab, tmp_path / "other")
    release(user, config_map("a"))
    user.apply(config_map("b"), "--applyset=configmap/cart", "--prune")
    release(other, config_map("a"))
    parent = user.live("configmap/cart")["metadata"]["annotations"]["kubectl-lastapplied/history"]
    aged = parent.replace(f'"time":"{history(user)[0]["time"][:4]}', '"time":"2001')
    user.kubectl("annotate", "--overwrite", "cm/cart", f"kubectl-lastapplied/history={aged}")

    def listed(*flags):
        found = user.run("history", "-o=json", *flags, code=None).json["items"]
        own = (user.namespace, other.namespace)
        return [(e["namespace"], e["applyset"]) for e in found if e["namespace"] in own]

    assert listed() == [(user.namespace, "configmap/cart"), (user.namespace, "shop")]
    assert set(listed("-A", "--since=12h")) == {(user.namespace, "shop"), (other.namespace, "shop")}
    assert user.run("history").lines[0].split()[:3] == ["NAMESPACE", "APPLYSET", "REVISION"]
    user.grant("get,list", "configmaps")
    run = user.run("history", "--context=viewer", code=1)
    assert "configmap/cart" in run.out and "forbidden" in run.err
