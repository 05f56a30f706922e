"""--rollback-on-failure and undo --wait, with the real controllers."""

import itertools
import re
import signal

import pytest

from kubectl_lastapplied.core.config.revisions import INDEX
from tests.cluster.test_report import VALIDATOR
from tests.support.content import content_of
from tests.support.cutting import cut_short
from tests.support.objects import claim, config_map, main_container, port, secret, service
from tests.support.proxy import Proxy
from tests.support.rollbacks import ROLLBACK, SET, journals, snapshot, unlock
from tests.support.running import job, running
from tests.support.user import eventually
from tests.support.writes import deny, frozen, items, map_path, meddle

OLD = [config_map(a="1"), frozen("blue", "fixed"), config_map("old"), running("web")]
NEW = [config_map(a="2"), frozen("red", "fixed"), service(port(80)), running("web", "2")]
BROKEN = job("migrate", "fails-3")


@pytest.fixture
def user(user_with_kubelet):
    return user_with_kubelet


def release(user, objects, *flags, code=1):
    report = user.apply(objects, *ROLLBACK, "-o=report", *flags, code=code).json
    VALIDATOR.validate(report)
    return report


def parent_of(user):
    """Its annotations, less the history, which keeps undone runs too."""
    annotations = user.live("secret/shop")["metadata"]["annotations"]
    return {key: text for key, text in annotations.items() if key != INDEX}


def rolled_back(report):
    return {item["name"]: item for item in report["rollback"]}


def test_a_healthy_release_stays_and_leaves_no_journal(user):
    user.apply(OLD, *SET, "--wait")
    report = release(user, NEW, *SET, "--force", "--detailed-exitcode", code=2)
    assert report["summary"] == {"configured": 2, "replaced": 1, "created": 1, "pruned": 1}
    assert "rollback" not in report and not journals(user)


def test_a_release_that_does_not_come_up_is_undone(user):
    user.apply(OLD, *SET, "--wait")
    original = content_of(user)
    objects = [*NEW[:-1], running("web", "missing", progressDeadlineSeconds=2)]
    report = release(user, objects, *SET, "--force", "--undo-file=run.undo")
    assert report["error"]["code"] == "RolledBack"
    assert "undone: deployment.apps/web, configmap/fixed" in report["error"]["message"]
    assert "ImagePullBackOff" in report["items"][-1]["error"]["message"]
    assert rolled_back(report)["web"]["ready"] is True
    assert content_of(user) == original and not journals(user)
    assert "successfully" in user.kubectl("rollout", "status", "deploy/web", "--watch=false").out
    user.run("undo", "run.undo", "--detailed-exitcode")


def test_the_lines_say_what_was_undone_and_what_was_kept(user):
    user.apply(secret(a="hunter2"))
    disk = claim()
    run = user.apply([secret(a="swordfish"), disk, BROKEN], *ROLLBACK, code=1)
    # The Secret and the claim were written at the same time, so either may be undone first.
    assert [run.lines[3], *sorted(run.lines[4:])] == [
        "job.batch/migrate pruned (rollback)",
        "persistentvolumeclaim/data kept (rollback)",
        "secret/login configured (rollback)",
    ]
    assert "kept as the run left it: persistentvolumeclaim/data" in run.err.splitlines()[-1]
    assert not re.search("hunter2|swordfish", run.out + run.err)
    assert user.live("secret/login")["data"] == {"a": "aHVudGVyMg=="}


def test_a_failed_preflight_writes_nothing(user):
    report = release(user, [config_map(), service(port(0))])
    assert "rollback" not in report and not user.live("cm/settings") and not journals(user)


def test_a_failed_write_stops_the_later_waves(user):
    user.apply(OLD, "--wait")
    original, generation = content_of(user), user.live("deploy/web")["metadata"]["generation"]

    def rule(exchange):
        if exchange.is_write and "/services" in exchange.path:
            deny(exchange)

    with Proxy(user.lab, rule) as proxy:
        report = release(user, NEW, "--force", "-s", proxy.url)
    assert report["error"]["code"] == "RolledBack" and content_of(user) == original
    assert user.live("deploy/web")["metadata"]["generation"] == generation


def test_what_was_broken_and_is_unchanged_takes_nothing_back(user):
    stuck = running("stuck", "missing", progressDeadlineSeconds=1)
    user.apply([stuck, running("web"), config_map("old")], *SET)
    eventually(lambda: "ProgressDeadlineExceeded" in str(user.live("deploy/stuck")["status"]))
    report = release(user, [stuck, running("web", "slow")], *SET)
    assert [item["ready"] for item in report["items"]] == [False, True]
    assert "rollback" not in report and not journals(user) and user.live("cm/old")
    assert main_container(user.live("deploy/web"))["image"].endswith(":slow")


def test_an_unchanged_workload_that_the_release_breaks_takes_it_back(user):
    user.apply([config_map(a="1"), running("web")], "--wait")
    pod = user.live("pods")["items"][0]["metadata"]["name"]

    def set_ready(status):
        conditions = {"status": {"conditions": [{"type": "Ready", "status": status}]}}
        meddle(user, f"/api/v1/namespaces/{user.namespace}/pods/{pod}/status", conditions)

    readiness = ["False", "True"]

    def rule(exchange):
        if exchange.is_write and "/configmaps" in exchange.path:
            set_ready(status := readiness.pop(0))
            if status == "False":
                eventually(lambda: not user.live("deploy/web")["status"].get("readyReplicas"))

    with Proxy(user.lab, rule) as proxy:
        report = release(user, [config_map(a="2"), running("web")], "-s", proxy.url, "--timeout=4s")
    assert report["error"]["code"] == "RolledBack"
    assert (rolled_back(report)["web"]["result"], rolled_back(report)["web"]["ready"]) == (
        "unchanged",
        True,
    )
    assert user.live("cm/settings")["data"] == {"a": "1"}


def test_a_refused_prune_leaves_the_release(user):
    user.apply([config_map(a="1"), config_map("old")], *SET)
    with Proxy(user.lab, lambda e: e.is_write and e.command == "DELETE" and deny(e)) as proxy:
        report = release(user, config_map(a="2"), *SET, "-s", proxy.url)
    assert report["summary"] == {"configured": 1, "failed": 1} and "rollback" not in report
    assert user.live("cm/settings")["data"] == {"a": "2"} and not journals(user)


def test_a_stateful_set_that_stays_stuck_is_named_with_its_pod(user):
    user.apply(running("db", kind="StatefulSet"), "--wait")
    with Proxy(user.lab, lambda e: e.command == "DELETE" and deny(e)) as proxy:
        broken = running("db", "missing", "StatefulSet")
        report = release(user, broken, "--timeout=3s", "-s", proxy.url)
    assert report["error"]["code"] == "RollbackFailed" and not journals(user)
    assert re.search("pod db-0: .* delete that pod", rolled_back(report)["db"]["error"]["message"])
    user.kubectl("delete", "pod/db-0")
    user.apply(running("db", kind="StatefulSet"), "--wait", "--fail-when-unchanged", code=2)


def waiting_release(user):
    """A run that has written all, and waits for a pod that never becomes ready."""
    user.apply([config_map(a="1"), running("web")], "--wait")
    file = user.file([config_map(a="2"), running("web", "never")])
    process = user.start("kubectl-lastapplied", "apply", "-f", file, *ROLLBACK)
    assert process.stdout.readline() == b"configmap/settings configured\n"
    assert process.stdout.readline() == b"deployment.apps/web configured\n"
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP])
def test_an_interrupt_takes_the_run_back(user, number):
    with waiting_release(user) as process:
        process.send_signal(number)
        out, err = process.communicate()
    assert process.returncode == 130 and b"the run was rolled back" in err
    assert b"deployment.apps/web configured (rollback)" in out and not journals(user)
    assert "successfully" in user.kubectl("rollout", "status", "deploy/web", "--watch=false").out


def test_a_conflict_keeps_the_journal_and_later_runs_name_it(user):
    with waiting_release(user) as process:
        assert not user.run("view", "cm/settings").err
        meddle(user, map_path(user), {"data": {"a": "9"}}, manager="night-shift")
        process.terminate()
        last = process.communicate()[1].decode().splitlines()[-1]
    assert "not complete" in last and "NOT undone: configmap/settings" in last
    command = re.search("`(.*)`", last)[1]
    assert command in user.run("view", "cm/settings").err
    elsewhere = user.run("view", "cm/settings", "--kubeconfig=kubeconfig", "--context=admin")
    undo = command.removesuffix(" --context admin")
    assert undo != command and f"`{undo} --kubeconfig kubeconfig --context admin`" in elsewhere.err
    assert "night-shift" in user.shell("sh", "-c", command, code=1).err and journals(user)
    user.shell("sh", "-c", f"{command} --force-conflicts")
    assert user.live("cm/settings")["data"] == {"a": "1"} and not journals(user)


def test_undo_waits_for_the_old_version_and_for_deletions(user):
    user.apply(running("web", "slow"), "--wait")
    held = config_map("held", {"finalizers": ["example.com/hold"]})
    user.apply([running("web", "2"), held], "--wait", "--undo-file=run.undo")
    run = user.run("undo", "run.undo", "--wait", "--timeout=5s", "-o=report", code=1)
    VALIDATOR.validate(run.json)
    assert items(run)["web"]["ready"] and user.live("deploy/web")["status"]["replicas"] == 1
    assert "example.com/hold" in items(run)["held"]["error"]["message"]


@pytest.mark.parametrize("extra", [[], [BROKEN]], ids=["release", "rollback"])
def test_after_a_fault_at_any_write_undo_restores_all(user, extra):
    """The faults take turns. The random releases try each of them at other places."""
    user.apply(OLD, *SET, "--wait")
    original, parent = snapshot(user), parent_of(user)
    flags = ("apply", "-f", user.file(NEW + extra), *SET, "--force", *ROLLBACK)
    faults = itertools.cycle([signal.SIGKILL, signal.SIGTERM, None][:: -1 if extra else 1])
    with Proxy(user.lab) as proxy:
        for position, fault in enumerate(faults):
            file = f"{position}.undo"
            was_cut = cut_short(user, position, fault, *flags, "--undo-file", file, proxy=proxy)
            unlock(user)
            # The journal, where one is left, must do as well as the user's own file.
            user.run("undo", *(journals(user) or [file]), "--wait", "-s", proxy.url)
            assert snapshot(user) == original and not journals(user), position
            assert parent_of(user) == parent, position
            if not was_cut:
                break
    assert position >= (12 if extra else 8)
