"""One run at a time writes to an ApplySet."""

import json
import random
import signal
import threading
import time

from tests.support.hooks import LOCK, SET, applying, finished, in_background, lock_of, recording
from tests.support.objects import config_map, secret, service
from tests.support.proxy import Proxy
from tests.support.user import eventually
from tests.support.writes import map_path, meddle

WAIT = ("--wait", "--ready-when", "ConfigMap:data.ready=yes")
KUBECTL_SETS = {"KUBECTL_APPLYSET": "true"}


def ready(name):
    return config_map(name, ready="yes")


def holding(user, *flags, name="shop", others=()):
    """A run that waits, and so keeps the lock, until the test calls `let_finish`."""
    objects = [config_map(f"{name}-gate", a="1"), *others]
    return applying(user, f"{name}.json", objects, "--applyset", name, "--prune", *WAIT, *flags)


def await_holder(user, name="shop"):
    eventually(lambda: user.live(f"cm/{name}-gate"))
    return lock_of(user, name)


def let_finish(user, name="shop"):
    meddle(user, map_path(user, f"{name}-gate"), {"data": {"ready": "yes"}})


def names(user):
    return {each["metadata"]["name"] for each in user.read(map_path(user, ""))["items"]}


def test_a_second_run_waits_for_the_first_and_plans_afresh(user):
    user.apply([ready("old"), ready("common")], *SET)
    with holding(user, others=[ready("common")]) as first:
        lock = await_holder(user)
        newer = [ready("settings"), ready("common")]

        refused = user.apply(newer, *SET, "--timeout=1s", "-o=report", code=1)
        assert refused.json["error"]["code"] == "Locked"
        assert f"{lock['holder']} since {lock['since']}" in refused.json["error"]["message"]
        assert "admin" in lock["holder"] and str(first.pid) in lock["holder"]

        with recording(user) as (url, writes):
            for command in (["plan"], ["apply", "--dry-run=server"], ["apply", "--dry-run=client"]):
                run = user.run(*command, "-f", user.file(newer), *SET, "-s", url, code=None)
                assert "settings" in run.out and "locked" not in run.err
        assert writes == []

        with applying(user, "newer.json", newer, *SET) as second:
            assert f"{lock['holder']} since {lock['since']}" in second.stderr.readline().decode()
            eventually(lambda: lock_of(user)["renewals"] > lock["renewals"])
            assert names(user) == {"old", "common", "shop-gate"}
            let_finish(user)
            assert "configmap/old pruned" in finished(first).out
            assert "configmap/shop-gate pruned" in finished(second).out
    assert names(user) == {"settings", "common"}
    assert lock_of(user) is None


def test_the_wait_for_the_lock_does_not_count_against_readiness(user):
    with holding(user) as first:
        await_holder(user)
        objects = [config_map("late", a="1")]
        with applying(user, "second.json", objects, *SET, *WAIT, "--timeout=12s") as second:
            second.stderr.readline()
            deadline = time.monotonic() + 12.2
            time.sleep(6)
            let_finish(user)
            finished(first)
            eventually(lambda: user.live("cm/late") and time.monotonic() > deadline)
            meddle(user, map_path(user, "late"), {"data": {"ready": "yes"}})
            finished(second)
    assert names(user) == {"late"}


def test_the_lock_of_a_killed_or_suspended_run_expires(user):
    """Three sets share the wait: one run is killed, and two are suspended."""
    user.apply(ready("precious"), "--applyset=taken", "--prune")
    user.apply(ready("old"), "--applyset=left", "--prune")
    with (
        holding(user, name="killed") as killed,
        holding(user, "--rollback-on-failure", "-o=report", name="taken") as overtaken,
        holding(user, name="left") as undisturbed,
    ):
        for name in ("taken", "left"):
            await_holder(user, name)
        lock = await_holder(user, "killed") | {"since": "2999-01-01T00:00:00Z"}
        killed.kill()
        overtaken.send_signal(signal.SIGSTOP)
        undisturbed.send_signal(signal.SIGSTOP)
        parent = f"/api/v1/namespaces/{user.namespace}/secrets/killed"
        meddle(user, parent, {"metadata": {"annotations": {LOCK: json.dumps(lock)}}})

        flags = ("--prune", "--timeout=15s")
        with applying(user, "heir.json", [ready("heir")], "--applyset=killed", *flags) as heir:
            user.apply([ready("precious"), ready("taken-gate")], "--applyset=taken", *flags)
            finished(heir)
        versions = [user.version(name) for name in ("secret/taken", "cm/taken-gate")]

        let_finish(user, "left")
        overtaken.send_signal(signal.SIGCONT)
        undisturbed.send_signal(signal.SIGCONT)
        assert finished(overtaken, 1).json["error"]["code"] == "Locked"
        finished(undisturbed)
    assert names(user) == {"heir", "precious", "taken-gate", "left-gate"}
    assert [user.version(name) for name in ("secret/taken", "cm/taken-gate")] == versions
    assert not any(lock_of(user, name) for name in ("killed", "taken", "left"))


def test_a_run_that_cannot_renew_its_lock_pauses(user):
    user.apply(ready("old"), *SET)
    is_down = threading.Event()

    def outage(exchange):
        if is_down.is_set() and "/secrets/shop" in exchange.path:
            exchange.refuse(503, reason="ServiceUnavailable", message="etcd has no leader")

    with Proxy(user.lab, outage) as proxy, holding(user, "-s", proxy.url) as run:
        await_holder(user)
        is_down.set()
        time.sleep(8.2)  # For that long, the last renewal is good.
        let_finish(user)
        time.sleep(1)
        assert user.live("cm/old") and run.poll() is None
        is_down.clear()
        finished(run)
    assert names(user) == {"shop-gate"}
    assert lock_of(user) is None


def test_the_lock_needs_no_more_rights_and_an_idle_run_does_not_take_it(user):
    user.grant("get,list,watch,create,patch,delete", "configmaps")
    user.grant("get,create,patch", "secrets")
    user.apply([ready("a"), ready("b")], *SET, "--context=viewer")
    user.apply(ready("a"), *SET, "--context=viewer")
    assert names(user) == {"a"} and lock_of(user) is None

    version = user.version("secret/shop")
    with recording(user) as (url, writes):
        for flags in ([], WAIT, ["--server-side", "--dry-run=server"], ["--rollback-on-failure"]):
            user.apply(ready("a"), *SET, *flags, "--context=viewer", "-s", url)
    assert writes == [] and user.version("secret/shop") == version


def test_kubectl_shares_the_set_and_leaves_the_lock_alone(user):
    def kubectl_apply(*objects):
        user.kubectl(
            "apply", "-f", user.file([*objects]), *SET, "-n", user.namespace, env=KUBECTL_SETS
        )

    kubectl_apply(ready("first"))
    with holding(user) as run:
        lock = await_holder(user)
        kubectl_apply(ready("first"), config_map("shop-gate", a="1"), service({"port": 80}))
        assert lock_of(user)["run"] == lock["run"]
        let_finish(user)
        finished(run)
    assert names(user) == {"shop-gate"}
    kubectl_apply(ready("last"))
    assert names(user) == {"last"} and not user.live("service/resolver")


def test_undo_waits_for_the_lock_and_holds_it(user):
    user.apply([ready("kept"), config_map("shop-gate", a="1")], *SET)
    user.apply([ready("kept"), ready("shop-gate"), ready("new")], *SET, "--undo-file=undo.jsonl")
    with in_background(user, "undo", "undo.jsonl", *WAIT) as undo:
        eventually(lambda: not user.live("cm/new"))
        assert str(undo.pid) in lock_of(user)["holder"]
        second = user.run("undo", "undo.jsonl", "--timeout=1s", "-o=report", code=1)
        assert second.json["error"]["code"] == "Locked"
        let_finish(user)
        finished(undo)
    assert names(user) == {"kept", "shop-gate"} and lock_of(user) is None


def test_the_lock_is_held_to_the_end_of_a_rollback(user):
    user.apply(ready("old"), *SET)
    locks = []

    def look(exchange):
        if exchange.is_write and "/configmaps" in exchange.path:
            locks.append((exchange.command, lock_of(user)["run"]))

    with Proxy(user.lab, look) as proxy:
        flags = ("--rollback-on-failure", "--timeout=1s", "-s", proxy.url)
        user.apply(config_map("new", a="1"), *SET, *WAIT, *flags, code=1)
    assert locks == [("POST", locks[0][1]), ("DELETE", locks[0][1])]
    assert names(user) == {"old"} and lock_of(user) is None


def test_losing_the_race_for_a_new_set_orphans_nothing(user):
    winner = user.write("winner.json", service({"port": 80}))
    rivals = [lambda: user.run("apply", "-f", winner, *SET)]

    def overtake(exchange):
        if exchange.is_write and rivals:
            rivals.pop()()

    with Proxy(user.lab, overtake) as proxy:
        run = user.apply(ready("loser"), *SET, "-s", proxy.url)
    assert run.lines == ["configmap/loser created", "service/resolver pruned"]
    assert names(user) == {"loser"} and not user.live("service/resolver")


def test_of_runs_that_start_together_one_wins_whole(user):
    choices = random.Random(0)
    pool = [kind(f"n{number}", a="1") for kind in (config_map, secret) for number in range(4)]
    for _ in range(3):
        inputs = [choices.sample(pool, choices.randint(1, 5)) for _ in range(2)]
        with (
            applying(user, "a.json", inputs[0], *SET) as one,
            applying(user, "b.json", inputs[1], *SET) as other,
        ):
            finished(one)
            finished(other)
        live = [each for each in pool if user.live(f"{each['kind']}/{each['metadata']['name']}")]
        assert live in [[each for each in pool if each in objects] for objects in inputs]
        assert lock_of(user) is None
