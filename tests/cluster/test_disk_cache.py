"""The cache saves downloads, and never changes a result."""

import json

import pytest

from tests.support.objects import CustomKind, config_map, workload
from tests.support.proxy import Proxy
from tests.support.user import eventually


def cached_files(user):
    return [path for path in (user.folder / "cache").rglob("*") if path.is_file()]


def scale(user, replicas, *flags):
    assert user.apply(workload(replicas=replicas), *flags).err == ""
    assert user.live("deploy/shop")["spec"]["replicas"] == replicas


def test_a_schema_is_downloaded_once_and_again_after_damage(user, lab):
    scale(user, 1)
    with Proxy(lab) as proxy:

        def downloads(replicas):
            proxy.requests.clear()
            scale(user, replicas, "--cache-dir=cache", "--server", proxy.url)
            return sum(path.startswith("/openapi/v3/") for _, path in proxy.requests)

        assert [downloads(2), downloads(3)] == [1, 0]
        damages = [lambda data: data[:-9], lambda data: data.replace(b"merge", b"mergx") + b" "]
        for replicas, damage in enumerate(damages, 4):
            for path in cached_files(user):
                path.write_bytes(damage(path.read_bytes()))
            assert downloads(replicas) == 1
        assert downloads(9) == 0


def test_a_cache_that_cannot_be_written_is_done_without(user):
    user.write("cache", "a file, where a folder should be")
    scale(user, 1, "--cache-dir=cache")
    scale(user, 2, "--cache-dir=cache")


def test_runs_that_fill_the_cache_at_once_do_not_disturb_each_other(user):
    names = ["a", "b", "c", "d"]
    user.apply([config_map(name, k="old") for name in names])
    command = ("kubectl-lastapplied", "apply", "--cache-dir=cache", "-f")
    runs = [user.start(*command, user.write(name, config_map(name, k="new"))) for name in names]
    assert [(run.communicate(timeout=120)[1], run.returncode) for run in runs] == [(b"", 0)] * 4
    assert [item["data"] for item in user.live("configmaps")["items"]] == [{"k": "new"}] * 4
    assert cached_files(user) and not any(path.name[0] == "." for path in cached_files(user))


@pytest.mark.parametrize("discovery_lags", [False, True])
def test_a_kind_installed_a_moment_ago_is_found_and_updated(user, lab, discovery_lags):
    kind = CustomKind()

    def as_before(exchange):
        if discovery_lags and exchange.path == "/apis" and exchange.headers["If-None-Match"]:
            exchange.answer(304, [], b"")

    def is_served():
        definition = json.loads(lab.request("GET", f"{definitions}/{kind.plural}"))
        conditions = definition["status"]["conditions"] or []
        return ("Established", "True") in [(each["type"], each["status"]) for each in conditions]

    definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    with Proxy(lab, as_before) as proxy:
        flags = ("--cache-dir=cache", "--server", proxy.url)
        assert "is its CRD installed?" in user.apply(kind.resource(), *flags, code=1).err
        lab.request("POST", definitions, kind.definition)
        eventually(is_served)
        user.apply(kind.resource(litres=1, lid=True), *flags)
        user.apply(kind.resource(litres=2), *flags)
    assert user.live(f"{kind.plural}/office")["spec"] == {"litres": 2}
