"""Objects that other people are writing to at the same time."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tests.support.objects import CustomKind, config_map, main_container, workload
from tests.support.proxy import Proxy
from tests.support.user import LAST_APPLIED
from tests.support.writes import label, live_map, map_path, meddle, on_write, read


@contextlib.contextmanager
def labelling(user, path):
    """Adds a label 20 times a second. Yields the keys added."""
    keys, stop = [], Event()

    def work():
        due = time.monotonic()
        while not stop.wait(max(0, due - time.monotonic())):
            label(user, path, f"n{len(keys)}")
            keys.append(f"n{len(keys)}")
            due += 0.05

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(work)
        try:
            yield keys
        finally:
            stop.set()
        writer.result()


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "migrating"])
def test_an_apply_gets_through_to_a_busy_object_over_a_slow_link(user, flags):
    path = f"/apis/apps/v1/namespaces/{user.namespace}/deployments/shop"
    user.apply(workload(metadata={"labels": {"ours": "old"}}, minReadySeconds=5))
    new = workload(metadata={"labels": {"ours": "new"}}, container={"image": "example.invalid/a:2"})

    def always_beaten(exchange):
        # So that a loaded machine, which slows the other writer, cannot make this easy.
        if exchange.is_write:
            label(user, path, "beaten", str(len(proxy.requests)))

    with labelling(user, path) as keys, Proxy(user.lab, always_beaten, delay=0.08) as proxy:
        run = user.apply(new, *flags, "--server", proxy.url)
    live = read(user, path)
    assert run.lines == ["deployment.apps/shop configured"]
    assert main_container(live)["image"] == "example.invalid/a:2"
    assert "minReadySeconds" not in live["spec"]
    assert live["metadata"]["labels"].keys() == {*keys, "ours", "beaten"}
    assert live["metadata"]["labels"]["ours"] == "new"


def test_a_guarded_patch_does_not_land_on_a_list_that_has_shifted(user):
    def finalizers(*names):
        return {"finalizers": [f"example.com/{name}" for name in names]}

    path = map_path(user)
    user.apply(config_map(metadata=finalizers("kept", "dropped")))
    noise = [lambda _, key=key: label(user, path, key) for key in "abc"]
    shifted = {"metadata": finalizers("theirs", "kept", "dropped")}
    with Proxy(user.lab, on_write("PATCH", *noise, lambda _: meddle(user, path, shifted))) as proxy:
        user.apply(config_map(metadata=finalizers("kept")), "--server", proxy.url)
    assert live_map(user)["metadata"]["finalizers"] == finalizers("theirs", "kept")["finalizers"]
    assert sum(method == "PATCH" for method, _ in proxy.requests) == 5


@pytest.mark.parametrize("is_custom", [False, True], ids=["built-in", "custom"])
def test_eight_processes_apply_to_one_object_while_another_labels_it(user, is_custom):
    kind = CustomKind()
    make, part = (kind.resource, "spec") if is_custom else (config_map, "data")
    path = map_path(user, "shared")
    if is_custom:
        path = f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles/shared"
    user.apply([*([kind.definition] if is_custom else []), make("shared", first="1")])
    files = [
        user.write(
            f"{n}.json", make("shared", {"labels": {f"by{n}": "1"}}, **{f"k{n}": "1"}, by=f"{n}")
        )
        for n in range(8)
    ]
    arrived, everybody = [], Event()

    def start_together(exchange):
        if exchange.is_write:
            arrived.append(exchange)
            if len(arrived) >= len(files):
                everybody.set()
            everybody.wait(120)

    with (
        labelling(user, path) as keys,
        Proxy(user.lab, start_together) as proxy,
        ThreadPoolExecutor(8) as pool,
    ):
        runs = list(pool.map(lambda f: user.run("apply", "-f", f, "--server", proxy.url), files))
    assert all(run.out.endswith("/shared configured\n") for run in runs)
    live = read(user, path)
    record = json.loads(live["metadata"]["annotations"][LAST_APPLIED])
    assert live[part] == record[part]
    assert live["metadata"]["labels"].keys() == {*keys, *record["metadata"]["labels"]}
