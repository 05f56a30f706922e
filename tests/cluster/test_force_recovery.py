"""Whatever goes wrong between the delete and the create, the object can be had back."""

import signal
import stat
import threading
import time

import pytest

from tests.support.objects import port, service
from tests.support.proxy import Proxy
from tests.support.writes import (
    backups,
    commit_and_drop,
    deny,
    drop,
    frozen,
    job,
    label,
    live_map,
    map_path,
    on_write,
    owners,
    uid,
)


def force(user, rule, *flags, objects=None, code=1):
    with Proxy(user.lab, rule) as proxy:
        objects = objects or frozen("red")
        return user.apply(objects, "--force", "--server", proxy.url, *flags, code=code)


@pytest.fixture
def original(user):
    user.apply(frozen("blue"))
    label(user, map_path(user), "theirs")
    return live_map(user)


def assert_is_copy(now, original):
    assert uid(now) != uid(original)
    assert now["data"] == original["data"]
    for part in ("labels", "annotations"):
        assert now["metadata"][part] == original["metadata"][part]


def test_a_failed_create_restores_the_original_and_its_owners(user, original):
    run = force(user, on_write("POST", deny), "-o=report")
    error = run.json["items"][0]["error"]
    assert error["code"] == "ReplaceFailed"
    assert "restored, with a new uid" in error["message"]
    assert "denied by policy" in error["message"]
    assert_is_copy(live_map(user), original)
    assert owners(live_map(user)) == owners(original)
    assert not backups(user)


def test_a_job_is_restored_too(user_with_controllers):
    user = user_with_controllers
    user.apply(job("example.invalid/a:1"))
    before = user.live("job/once")
    run = force(user, on_write("POST", deny), objects=job("example.invalid/a:2"))
    after = user.live("job/once")
    assert "restored, with a new uid" in run.err
    assert uid(after) != uid(before)
    assert after["spec"]["template"]["spec"] == before["spec"]["template"]["spec"]


def test_a_failed_restore_is_said_first_and_kubectl_creates_from_the_backups(user):
    names = ("configmap/settings", "job/once", "service/resolver")
    user.apply([frozen("blue"), job("example.invalid/a:1"), service(port(80), type="NodePort")])
    before = [user.live(name) for name in names]
    headless = service(port(80), type="ClusterIP", clusterIP="None")
    changed = [frozen("red"), job("example.invalid/a:2"), headless]
    run = force(user, on_write("POST", *[deny] * 6), "-o=report", objects=changed)
    errors = [item["error"] for item in run.json["items"]]
    assert {error["code"] for error in errors} == {"RestoreFailed"}
    assert all(error["message"].startswith("DELETED AND NOT RESTORED") for error in errors)
    assert len(backups(user)) == 3
    for backup in backups(user):
        assert f"kubectl create -f {backup}" in run.err
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600
        user.kubectl("create", "-f", backup)
    after = [user.live(name) for name in names]
    assert after[0]["data"] == before[0]["data"]
    assert after[1]["spec"]["template"]["spec"] == before[1]["spec"]["template"]["spec"]
    assert after[2]["spec"] == before[2]["spec"]


def signalled(user, proxy, method, number, commit=False):
    """Runs a replace, and signals it while its first write with that method is in flight."""
    ended = threading.Event()

    def strike(exchange):
        if commit:
            exchange.upstream()
        process.send_signal(number)
        ended.wait(120)
        exchange.drop()

    proxy.rule = on_write(method, strike)
    arguments = ("apply", "-f", user.file(frozen("red")), "--force", "--server", proxy.url)
    with user.start("kubectl-lastapplied", *arguments) as process:
        _, err = process.communicate(timeout=120)
    ended.set()
    return process.returncode, err.decode()


@pytest.mark.parametrize(
    ("method", "commit", "number"),
    [
        ("POST", False, signal.SIGINT),
        ("DELETE", True, signal.SIGINT),
        ("POST", False, signal.SIGTERM),
        ("POST", False, signal.SIGHUP),
    ],
)
def test_an_interrupt_in_between_restores_the_original(user, original, method, commit, number):
    with Proxy(user.lab) as proxy:
        code, err = signalled(user, proxy, method, number, commit)
    assert code == 130
    assert "restored, with a new uid" in err
    assert_is_copy(live_map(user), original)
    assert not backups(user)


def test_a_hang_up_after_sigterm_does_not_stop_the_restore(user, original):
    ended = threading.Event()

    def terminate(exchange):
        process.terminate()
        ended.wait(120)
        exchange.drop()

    def hang_up(_):
        process.send_signal(signal.SIGHUP)

    with Proxy(user.lab, on_write("POST", terminate, hang_up)) as proxy:
        arguments = ("apply", "-f", user.file(frozen("red")), "--force", "--server", proxy.url)
        with user.start("kubectl-lastapplied", *arguments) as process:
            _, err = process.communicate(timeout=120)
        ended.set()
    assert b"restored, with a new uid" in err and not backups(user)


def test_a_replace_that_never_had_its_turn_is_not_said_to_be_written(user):
    user.apply([frozen("blue", name) for name in "ab"])
    ended = threading.Event()

    def rule(exchange):
        if exchange.command == "POST" and "dryRun" in exchange.path:
            time.sleep(1)  # For the refusal of b to arrive.
            process.terminate()
            ended.wait(120)

    with Proxy(user.lab, rule) as proxy:
        file = user.file([frozen("red", name) for name in "ab"])
        arguments = ("apply", "-f", file, "--force", "--server", proxy.url)
        with user.start("kubectl-lastapplied", *arguments) as process:
            _, err = process.communicate(timeout=120)
        ended.set()
    assert b"configmap/b" in err and b"may have been carried out" not in err


def test_an_interrupt_after_the_create_went_through_leaves_the_new_object(user, original):
    with Proxy(user.lab) as proxy:
        code, err = signalled(user, proxy, "POST", signal.SIGINT, commit=True)
    assert code == 130
    assert f"exists again, with a new uid; the original is in {backups(user)[0]}" in err
    assert live_map(user)["data"] == {"colour": "red"}


def test_after_a_kill_the_next_run_on_that_cluster_points_to_the_backup(user, original):
    with Proxy(user.lab) as proxy:
        code, _ = signalled(user, proxy, "POST", signal.SIGKILL)
        assert (code, live_map(user)) == (-signal.SIGKILL, None)
        [backup] = backups(user)
        run = user.run("view", "configmaps", "--all", "--server", proxy.url)
    assert f"kubectl create -f {backup}" in run.err
    assert str(backup) not in user.run("view", "configmaps", "--all").err
    user.kubectl("create", "-f", backup)
    assert live_map(user)["data"] == original["data"]
    user.apply(frozen("red"), "--force")
    assert live_map(user)["metadata"]["labels"] == {"theirs": "yes"}


def test_the_backup_outlives_a_delete_that_may_still_arrive(user, original):
    ended, landed = threading.Event(), threading.Event()

    def late(exchange):
        ended.wait(120)
        commit_and_drop(exchange)
        landed.set()

    run = force(user, on_write("DELETE", late), "--request-timeout=5s")
    ended.set()
    assert landed.wait(60) and live_map(user) is None
    assert "may yet be carried out" in run.err
    user.kubectl("create", "-f", *backups(user))
    assert live_map(user)["data"] == original["data"]


@pytest.mark.parametrize("fault", [drop, commit_and_drop])
def test_lost_answers_to_the_delete_and_the_create_still_end_in_a_replace(user, original, fault):
    rules = on_write("DELETE", fault), on_write("POST", fault)
    run = force(user, lambda exchange: [rule(exchange) for rule in rules], code=0)
    assert run.lines == ["configmap/settings replaced"]
    assert live_map(user)["data"] == {"colour": "red"}
    assert live_map(user)["metadata"]["labels"] == {"theirs": "yes"}
    assert not backups(user)


def test_a_strangers_object_is_not_taken_for_our_lost_create(user, original):
    def beaten(exchange):
        user.lab.request("POST", map_path(user, ""), frozen("green"))
        exchange.drop()

    run = force(user, on_write("POST", beaten))
    assert f"the original is in {backups(user)[0]}" in run.err
    assert live_map(user)["data"] == {"colour": "green"}


def test_a_server_that_goes_away_at_the_delete_leaves_the_backup(user, original):
    def outage(exchange):
        if exchange.command == "DELETE" or backups(user):
            exchange.drop()

    run = force(user, outage)
    command = f"kubectl create -f {backups(user)[0]} --context admin"
    assert f"POSSIBLY DELETED AND NOT RESTORED: restore it with `{command}" in run.err


def test_a_change_just_before_the_delete_is_carried_over(user, original):
    force(user, on_write("DELETE", lambda _: label(user, map_path(user), "late")), code=0)
    assert live_map(user)["metadata"]["labels"] == {"theirs": "yes", "late": "yes"}
    assert not backups(user)


def test_a_delete_that_outlasts_the_timeout_names_the_backup(user, original):
    # With no garbage collector, nothing ever removes the finalizer that orphaning adds.
    run = user.apply(frozen("red"), "--force", "--cascade=orphan", "--timeout=200ms", code=1)
    assert "still being deleted" in run.err
    assert f"kubectl create -f {backups(user)[0]}" in run.err


def test_nothing_is_deleted_without_a_backup(user, original):
    blocked = {"XDG_STATE_HOME": user.write("not-a-folder", "")}
    run = user.apply(frozen("red"), "--force", env=blocked, code=1)
    assert "no backup can be saved" in run.err
    assert live_map(user) == original
