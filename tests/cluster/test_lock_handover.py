"""What a run finds, or has to notice, when the set has passed through other hands."""

import json

import pytest

from tests.support.hooks import (
    LOCK,
    SET,
    applying,
    finished,
    helm,
    hook_runs,
    in_background,
)
from tests.support.objects import CustomKind, config_map
from tests.support.proxy import Proxy
from tests.support.user import eventually
from tests.support.writes import meddle


def test_the_loser_of_a_race_prunes_a_member_of_a_kind_that_is_new(user):
    kind = CustomKind()
    user.apply(config_map(), *SET)
    crd, winner = user.write("crd.json", kind.definition), user.write("a.json", kind.resource())
    rivals = [(("-f", crd), ("-f", winner, *SET))]

    def overtake(exchange):
        for flags in rivals.pop() if exchange.is_write and rivals else ():
            user.run("apply", *flags)

    with Proxy(user.lab, overtake) as proxy:
        user.apply(config_map(v="2"), *SET, "-s", proxy.url)
    assert not user.read(f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles/office")


def test_runs_that_wait_behind_a_delete_do_not_bring_the_parent_back(user_with_controllers):
    user, hook = user_with_controllers, helm("bye", "pre-delete")
    user.apply([config_map(), hook], *SET)
    user.apply([config_map(v="2"), hook], *SET, "--undo-file=undo.jsonl")
    with (
        hook_runs(user) as runs,
        runs.holding("bye") as finish,
        in_background(user, "delete", *SET[:2]) as delete,
    ):
        eventually(lambda: runs.started)
        assert "still locked" in user.run("accept", *SET[:2], "--timeout=1s", code=1).err
        with (
            in_background(user, "revert", *SET[:2]) as revert,
            in_background(user, "rollback", *SET[:2]) as rollback,
            in_background(user, "undo", "undo.jsonl") as undo,
        ):
            waiters = (revert, rollback, undo)
            assert all(b"waiting for" in each.stderr.readline() for each in waiters)
            finish()
            finished(delete)
            assert all("there is no ApplySet" in finished(each, 1).err for each in waiters)
    assert not user.live("secret/shop")


@pytest.mark.parametrize("awaited", ["readiness", "deletion"])
def test_a_wait_ends_when_the_lock_is_lost(user, awaited):
    user.apply([config_map(), config_map("held", {"finalizers": ["example.com/x"]})], *SET)
    never = ["--ready-when", "ConfigMap:data.ready=yes"] * (awaited == "readiness")
    release = [config_map(v="2")]
    with applying(user, "a.json", release, *SET, "--wait", "--timeout=1h", *never) as run:
        eventually(lambda: user.live("cm/settings").get("data"))
        eventually(lambda: never or user.live("cm/held")["metadata"].get("deletionTimestamp"))
        lock = json.dumps({"version": 1, "run": "other", "holder": "a rival"})
        parent = f"/api/v1/namespaces/{user.namespace}/secrets/shop"
        meddle(user, parent, {"metadata": {"annotations": {LOCK: lock}}})
        assert "taken by a rival" in finished(run, 1).err
