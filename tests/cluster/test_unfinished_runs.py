"""Writes without an answer, and the journals that killed runs leave."""

import re
import signal
import time

import pytest

from tests.support.cutting import cut_short
from tests.support.hooks import argo
from tests.support.objects import config_map, port, service
from tests.support.proxy import Proxy
from tests.support.rollbacks import ROLLBACK, SET, journals, path_of, reader, unlock
from tests.support.user import eventually
from tests.support.writes import frozen, meddle, on_write


@pytest.mark.parametrize("method", ["PATCH", "POST"])
def test_a_rollback_waits_for_a_write_in_flight(user, method):
    if method == "PATCH":
        user.apply(config_map(a="1"))

    def hold(exchange):
        process.terminate()
        time.sleep(1.5)
        exchange.forward()

    with Proxy(user.lab, on_write(method, hold)) as proxy:
        command = ("apply", "-f", user.file(config_map(a="2")), *ROLLBACK, "-s", proxy.url)
        with user.start("kubectl-lastapplied", *command) as process:
            err = process.communicate()[1].decode()
    assert "the run was rolled back; undone: configmap/settings" in err and not journals(user)
    live = user.live("cm/settings")
    assert live["data"] == {"a": "1"} if method == "PATCH" else live is None


def test_undo_gives_a_node_port_back_though_the_answer_was_lost(user):
    user.apply(service(port(80), type="NodePort"))
    spec = user.live("svc/resolver")["spec"]
    with Proxy(user.lab) as proxy:
        command = ("apply", "-f", user.file(service(port(80))), "--undo-file=run.undo")
        assert cut_short(user, 0, signal.SIGKILL, *command, proxy=proxy)
        assert user.live("svc/resolver")["spec"]["type"] == "ClusterIP"
        user.run("undo", "run.undo", "-s", proxy.url)
    assert user.live("svc/resolver")["spec"] == spec


def killed_while_waiting(user, objects, *flags):
    """No controller runs here, so no workload ever becomes ready."""
    command = ("kubectl-lastapplied", "apply", "-f", user.file(objects), *ROLLBACK, *flags)
    with user.start(*command) as process:
        eventually(lambda: "two" in str(user.live("deploy/web")))
        process.kill()
    unlock(user)
    (journal,) = journals(user)
    return journal


@pytest.mark.parametrize(
    ("flags", "is_elsewhere"), [(SET, False), (SET, True), ((), False), ((), True)]
)
def test_a_journal_that_a_later_run_built_on_is_not_advised_or_obeyed(user, flags, is_elsewhere):
    user.apply([config_map("one"), reader("one")], *flags)
    new = [config_map("two"), reader("two")]
    journal = killed_while_waiting(user, new, *flags)
    assert f"undo {journal} --context admin`" in user.run("view", "cm/one", "--context=admin").err
    env = {"XDG_STATE_HOME": user.folder / "another-machine"} if is_elsewhere else {}
    if is_elsewhere and not flags:
        # Without a set, only a change to an object tells another machine of the run.
        new[1] = reader("two", "2")
    user.apply(new, *flags, env=env)
    assert not user.run("view", "cm/two").err
    assert "a later run has built on" in user.run("undo", journal, code=1).err
    assert "two" in str(user.live("deploy/web")["spec"])
    user.run("undo", journal, "--force-conflicts")
    assert "two" not in str(user.live("deploy/web")["spec"]) and not journals(user)


@pytest.mark.parametrize("trace", ["prune", "later wave", "none"])
def test_an_identical_retry_on_another_machine_is_noticed_without_a_set(user, trace):
    flags = ("--prune", "--all") if trace == "prune" else ()
    user.apply([config_map("one"), reader("one")], *flags)
    new = [
        config_map("two"),
        reader("two"),
        *[argo(config_map(), wave=1)] * (trace == "later wave"),
    ]
    journal = killed_while_waiting(user, new, *flags)
    assert f"undo {journal}" in user.run("view", "cm/two").err
    if trace != "prune":
        path = path_of(user, "Deployment", "web")
        counts = dict.fromkeys(
            ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1
        )
        meddle(user, f"{path}/status", {"status": {"observedGeneration": 2, **counts}})
    user.apply(new, *flags, env={"XDG_STATE_HOME": user.folder / "another-machine"})
    assert "undo " not in user.run("view", "cm/two", "--warnings-as-errors").err
    assert "a later run has built on" in user.run("undo", journal, code=1).err
    assert user.live("cm/two") and "two" in str(user.live("deploy/web")["spec"])


def test_the_printed_restore_command_names_the_cluster(user):
    user.apply(frozen("blue"))
    with Proxy(user.lab) as proxy:
        deletion = on_write("DELETE", lambda e: (e.upstream(), process.kill(), e.drop()))
        proxy.rule, flags = deletion, ("--kubeconfig=kubeconfig", "-s", proxy.url)
        command = ("apply", "-f", user.file(frozen("red")), "--force", *flags)
        with user.start("kubectl-lastapplied", *command) as process:
            process.communicate()
        advice = re.search("`(.*)`", user.run("view", "cm/settings", *flags, code=1).err)[1]
        assert proxy.url in advice
        user.shell("sh", "-c", advice, env={"KUBECONFIG": "none"})
    assert user.live("cm/settings")["data"] == {"colour": "blue"}


def test_an_undo_file_or_baseline_over_its_limit_is_refused_unread(user):
    with user.write("huge", "").open("wb") as sparse:
        sparse.truncate(2**30 + 1)
    assert "1 GiB" in user.run("undo", "huge", code=1).err
    assert "64 MiB" in user.run("audit", "configmaps", "--baseline=huge", code=2).err
