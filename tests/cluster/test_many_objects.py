"""What makes many objects quick must not change what happens to them."""

import json
import os
import pty
import threading
import time

import pytest

from tests.support.objects import config_map, secret
from tests.support.proxy import Proxy


def maps(count, colour="blue", prefix="map"):
    return [config_map(f"{prefix}-{n:03}", colour=colour) for n in range(count)]


def colours(user):
    items = user.kubectl("get", "configmaps", "-o=json").json["items"]
    return {item["metadata"]["name"]: item["data"]["colour"] for item in items}


def reads_of_maps(proxy):
    return [path for method, path in proxy.requests if method == "GET" and "/configmaps" in path]


def test_unchanged_objects_cost_one_list_and_no_write(user):
    user.apply(maps(40))
    with Proxy(user.lab) as proxy:
        user.apply(maps(40), "--server", proxy.url, "--fail-when-unchanged", code=2)
    assert len(reads_of_maps(proxy)) == 1
    assert {method for method, _ in proxy.requests} == {"GET"}


def test_a_few_objects_are_fetched_without_listing_a_crowded_namespace(user):
    user.apply(maps(120, prefix="crowd") + maps(6, prefix="mine"))
    listed = []

    def count_items(exchange):
        status, headers, body = exchange.upstream()
        if "/configmaps?" in exchange.path and exchange.command == "GET":
            listed.extend(json.loads(body)["items"])
        exchange.answer(status, headers, body)

    with Proxy(user.lab, count_items) as proxy:
        user.apply(maps(6, "green", "mine"), "--server", proxy.url, "--disable-compression")
    assert 0 < len(listed) <= 24
    assert [name for name, colour in colours(user).items() if colour == "green"] == [
        f"mine-{n:03}" for n in range(6)
    ]


def test_objects_are_read_one_by_one_where_listing_is_forbidden(user):
    user.apply(maps(8))
    user.grant("get,patch,create", "configmaps")
    run = user.apply(maps(10, "green"), "--context=viewer", "-o=report")
    assert run.json["summary"] == {"configured": 8, "created": 2}
    assert set(colours(user).values()) == {"green"}


@pytest.mark.parametrize("command", ["view", "diff", "set"])
def test_only_metadata_is_asked_for_where_the_annotation_is_enough(user, command):
    user.apply(maps(6))
    asked = []
    with Proxy(user.lab, lambda each: asked.append((each.path, each.headers))) as proxy:
        user.run(command, "-f", "input.yaml", "--server", proxy.url)
    [headers] = [headers for path, headers in asked if "/configmaps" in path]
    assert "as=PartialObjectMetadataList" in headers["Accept"]
    assert headers["Accept-Encoding"] == "gzip"


@pytest.mark.parametrize("limit", [1, 3])
def test_concurrency_bounds_the_load_and_output_keeps_the_order(user, limit):
    lock, in_flight, seen = threading.Lock(), [], []

    def slow_down_early_writes(exchange):
        with lock:
            in_flight.append(exchange)
            seen.append(len(in_flight))
        if exchange.is_write:
            time.sleep(0.4 if b"map-000" in exchange.body else 0.05)
        answer = exchange.upstream()
        in_flight.remove(exchange)
        exchange.answer(*answer)

    with Proxy(user.lab, slow_down_early_writes) as proxy:
        run = user.apply(maps(12), "--server", proxy.url, f"--concurrency={limit}")
    assert max(seen) == limit
    assert run.lines == [f"configmap/map-{n:03} created" for n in range(12)]


def test_a_429_holds_back_the_other_writers_too(user):
    writes = []

    def throttle_the_first(exchange):
        if exchange.is_write:
            writes.append(exchange.body)
            if exchange.body is writes[0]:
                exchange.refuse(429, retry_after=3)
            else:
                time.sleep(0.1)

    with Proxy(user.lab, throttle_the_first) as proxy:
        user.apply(maps(12), "--server", proxy.url, "--concurrency=2")
    # Left alone, the second writer would have sent the other eleven before the retry.
    assert writes.index(writes[0], 1) < 8
    assert len(colours(user)) == 12


def test_what_a_pod_needs_is_written_first_wherever_it_stands(user):
    container = {
        "name": "main",
        "image": "example.invalid/shop:1",
        "envFrom": [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}],
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "shop"},
        "spec": {"serviceAccountName": "runner", "containers": [container]},
    }
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}}
    with Proxy(user.lab) as proxy:
        objects = [pod, config_map(colour="blue"), secret(word="dummy"), account]
        run = user.apply(objects, "--server", proxy.url, "-o=name")
    assert run.lines == ["pod/shop", "configmap/settings", "secret/login", "serviceaccount/runner"]
    assert "/pods" in proxy.requests[-1][1]
    assert user.live("pod/shop")["spec"]["serviceAccountName"] == "runner"


def test_an_object_named_twice_ends_as_its_last_manifest(user):
    twice = [config_map("map-000", colour="red", size="large"), *maps(6)]
    run = user.apply(twice)
    assert run.lines == [f"configmap/map-00{number} created" for number in range(6)]
    assert user.live("configmap/map-000")["data"] == {"colour": "blue"}


@pytest.mark.parametrize("with_new_token", [True, False])
def test_a_listing_survives_an_expired_continue_token(user, with_new_token):
    user.apply(maps(520))
    expired = []

    def expire_once(exchange):
        if "continue=" in exchange.path and not expired:
            expired.append(exchange.path.partition("continue=")[2].partition("&")[0])
            metadata = {"continue": expired[0]} if with_new_token else {}
            exchange.refuse(410, reason="Expired", metadata=metadata)

    with Proxy(user.lab, expire_once) as proxy:
        audit = user.run("audit", "configmaps", "--server", proxy.url, "-o=json").json
    assert expired
    assert (audit["complete"], audit["objects"]) == (True, {"applied": 520})


def test_progress_is_shown_on_a_terminal_and_nowhere_else(user):
    with Proxy(user.lab, delay=0.1) as proxy:
        command = ["apply", "-f", user.file(maps(10)), "--server", proxy.url, "--concurrency=1"]
        ours, theirs = pty.openpty()
        with user.start("kubectl-lastapplied", *command, stderr=theirs) as process:
            out = process.stdout.read().decode()
        on_terminal = os.read(ours, 65536).decode()
        os.close(ours), os.close(theirs)
        piped = user.run(*command, "--dry-run=server")
    assert "█" in on_terminal and "/10" in on_terminal
    assert on_terminal.endswith("\r\x1b[KTotal: 10 created\r\n")
    assert out.splitlines() == [f"configmap/map-{n:03} created" for n in range(10)]
    assert piped.err == ""
