"""--wait passes only on what this run wrote, and only on what it can still read."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.objects import config_map
from tests.support.proxy import Proxy
from tests.support.rollbacks import SET, listed, path_of, reader
from tests.support.running import job, running
from tests.support.user import eventually
from tests.support.writes import items, meddle

GATE = running("gate", "never")


@pytest.fixture
def user(user_with_kubelet):
    return user_with_kubelet


@contextlib.contextmanager
def waiting(user, objects, *flags):
    """Encloses what happens during the wait, which then ends. The list gets the finished run."""

    def gate():
        return next((p for p in listed(user, "Pod") if "gate" in p["metadata"]["name"]), None)

    runs, file = [], user.file([*objects, GATE])
    with ThreadPoolExecutor() as pool, Proxy(user.lab) as proxy:
        flags = ("--wait", "--timeout=30s", "-o=report", "-s", proxy.url, *flags)
        run = pool.submit(user.run, "apply", "-f", file, *flags, code=None)
        eventually(lambda: any("watch=true" in path for _, path in proxy.requests) or run.done())
        yield proxy, runs
        pod = eventually(lambda: (pod := gate()) and pod["status"].get("conditions") and pod)
        ready = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        meddle(user, path_of(user, "Pod", f"{pod['metadata']['name']}/status"), ready)
        runs.append(run.result())


def test_another_version_is_no_success_and_nothing_is_pruned(user):
    user.apply([config_map("one"), reader("one")], *SET, "--wait")
    with waiting(user, [config_map("two"), reader("two", "crash")], *SET) as (_, runs):
        eventually(lambda: "crash" in str(listed(user, "Pod")))
        user.kubectl("rollout", "undo", "deploy/web")
    assert runs[0].code == 1 and user.live("cm/one")
    assert "after this run wrote it" in items(runs[0])["web"]["error"]["message"]


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ({"data": {"a": "9"}}, "night-shift changed data.a"),
        ({"data": {"dropped": "1"}}, "night-shift changed data.dropped"),
        (None, "deleted meanwhile"),
    ],
)
def test_a_config_map_must_stay_as_it_was_written(user, patch, cause):
    user.apply(config_map(a="1", dropped="1"))
    path = path_of(user, "ConfigMap", "settings")
    with waiting(user, [config_map(a="2")]) as (_, runs):
        meddle(user, path, patch, "night-shift") if patch else user.lab.request("DELETE", path)
    assert runs[0].code == 1 and cause in items(runs[0])["settings"]["error"]["message"]


def test_scaling_other_fields_and_a_jobs_ttl_do_not_fail_the_wait(user):
    user.apply(config_map(a="1", b="1"))
    once = job("once", "slow-1", ttlSecondsAfterFinished=0)
    with waiting(user, [config_map(a="2", b="1"), running("web", replicas=1), once]) as (_, runs):
        meddle(user, path_of(user, "ConfigMap", "settings"), {"data": {"b": "9", "c": "9"}})
        scale = path_of(user, "Deployment", "web/scale")
        meddle(user, scale, {"spec": {"replicas": 2}}, "kube-controller-manager")
        eventually(lambda: not user.live("job/once"))
    assert runs[0].code == 0, runs[0].err
    assert items(runs[0])["once"]["ready"] and items(runs[0])["web"]["ready"]


@pytest.mark.parametrize(
    ("obj", "status"), [(running("db", kind="StatefulSet"), 503), (config_map("db"), 403)]
)
def test_what_cannot_be_read_again_is_not_ready(user, obj, status):
    user.apply(obj, "--wait")
    plural = f"/{obj['kind'].lower()}s"
    with waiting(user, [obj], "--timeout=5s") as (proxy, runs):
        # Only then is the wait past its first look, whose reads are fresh enough to succeed on.
        eventually(lambda: any("/events" in path for _, path in proxy.requests))
        proxy.rule = lambda exchange: plural in exchange.path and exchange.refuse(status)
    assert runs[0].code == 1 and items(runs[0])["db"]["ready"] is False
