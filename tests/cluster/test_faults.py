"""A network and a server that misbehave."""

import os
import threading
import time

import pytest

from tests.support.objects import config_map, port, service
from tests.support.proxy import Proxy
from tests.support.writes import commit_and_drop, drop, items, live_map, on_write

UNSURE = "may have been carried out"


def apply_through(user, rule, objects, *flags, code=0):
    with Proxy(user.lab, rule) as proxy:
        run = user.apply(objects, "-o=report", "--server", proxy.url, *flags, code=code)
    return items(run), [path for method, path in proxy.requests if method != "GET"]


def per_object(faults, times=1):
    """A rule under which the first writes of each named object meet its fault."""
    left = dict.fromkeys(faults, times)

    def rule(exchange):
        for name, fault in faults.items():
            is_about = f"/{name}?" in exchange.path or f'"{name}"'.encode() in exchange.body
            if exchange.is_write and is_about and left[name]:
                left[name] -= 1
                fault(exchange)

    return rule


def refusal(status, retry_after=None, commit=False):
    def fault(exchange):
        if commit:
            exchange.upstream()
        exchange.refuse(status, retry_after)

    return fault


PASSING = {
    "throttled": refusal(429),
    "throttled-with-delay": refusal(429, 1),
    "broken": refusal(500),
    "unavailable-with-delay": refusal(503, 1),
    "gateway-page": lambda exchange: exchange.answer(502, [], b"<html>Bad Gateway</html>"),
    "late-gateway": refusal(504, commit=True),
    "dropped-before": drop,
    "dropped-after": commit_and_drop,
}


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_passing_fault_is_retried_and_the_write_is_reported(user, flags):
    for colour, result in [("blue", "created"), ("red", "configured")]:
        objects = [config_map(name, colour=colour) for name in PASSING]
        found, _ = apply_through(
            user, per_object(PASSING), objects, *flags, "--fail-when-unchanged"
        )
        assert {name: item["result"] for name, item in found.items()} == dict.fromkeys(
            PASSING, result
        )
        assert {live_map(user, name)["data"]["colour"] for name in PASSING} == {colour}


def test_retries_are_bounded_and_one_objects_trouble_spares_the_rest(user):
    faults = {
        "throttled": refusal(429),
        "asked": refusal(503, 0),
        "broken": refusal(500),
        "dropped": drop,
        "committed": refusal(500, commit=True),
    }
    names = [*faults, "healthy"]
    user.apply([config_map(name, colour="blue") for name in names])
    objects = [config_map(name, colour="red") for name in names]
    found, writes = apply_through(user, per_object(faults, 99), objects, code=1)
    attempts = {name: sum(f"/{name}?" in path for path in writes) for name in names}
    assert attempts == {**dict.fromkeys(faults, 5), "asked": 11, "healthy": 1}
    assert found["healthy"]["result"] == "configured"
    assert found["throttled"]["error"]["code"] == "TooManyRequests"
    assert found["dropped"]["error"]["code"] == "ConnectionLost"
    assert UNSURE not in found["throttled"]["error"]["message"]
    assert UNSURE in found["dropped"]["error"]["message"]
    assert UNSURE in found["committed"]["error"]["message"]


def test_the_next_attempt_is_not_sooner_than_retry_after_asks(user):
    times = []

    def throttle(exchange):
        times.append(time.monotonic())
        exchange.refuse(429, 1)

    rule = on_write("POST", throttle, lambda _: times.append(time.monotonic()))
    apply_through(user, rule, config_map())
    assert times[1] - times[0] >= 1


def test_reads_are_retried_too(user):
    user.apply(config_map(colour="blue"))
    seen = set()

    def fail_once(exchange):
        if exchange.command == "GET" and exchange.path not in seen:
            seen.add(exchange.path)
            exchange.drop() if len(seen) % 2 else exchange.refuse(503)

    found, _ = apply_through(user, fail_once, config_map(colour="blue"))
    assert len(seen) > 2
    assert found["settings"]["result"] == "unchanged"


def test_a_repeated_create_that_trips_over_its_own_address_is_still_a_create(user):
    user.apply(service(port(80), name="scout"))
    address = user.live("service/scout")["spec"]["clusterIP"]
    user.kubectl("delete", "service/scout")
    fixed = service(port(80), clusterIP=address)
    found, writes = apply_through(user, on_write("POST", commit_and_drop), fixed)
    assert (found["resolver"]["result"], len(writes)) == ("created", 2)


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_our_own_lost_write_does_not_make_the_files_version_stale(user, flags):
    user.apply(config_map(colour="blue"), *flags)
    pinned = config_map(
        metadata={"resourceVersion": user.version("configmap/settings")}, colour="red"
    )
    found, _ = apply_through(user, on_write("PATCH", commit_and_drop), pinned, *flags)
    assert found["settings"]["result"] == "configured"


def test_a_mistake_that_the_server_answers_with_500_is_not_retried(user):
    found, writes = apply_through(user, None, {**config_map(), "dtaa": {}}, "--server-side", code=1)
    assert len(writes) == 1
    assert UNSURE not in found["settings"]["error"]["message"]


def test_a_hang_ends_at_the_request_timeout(user):
    user.apply(config_map(colour="blue"))
    ended = threading.Event()

    def hang(exchange):
        exchange.upstream()
        ended.wait(120)
        exchange.drop()

    flags = ("--request-timeout=5s", "--fail-when-unchanged")
    found, writes = apply_through(user, on_write("PATCH", hang), config_map(a="1"), *flags, code=1)
    ended.set()
    assert (found["settings"]["error"]["code"], len(writes)) == ("Timeout", 1)
    assert UNSURE in found["settings"]["error"]["message"]


@pytest.mark.parametrize("is_renewable", [True, False])
def test_a_token_that_expires_in_the_middle_of_a_run(user, is_renewable):
    token, expired = user.write("token", "first"), threading.Event()

    def authenticate(exchange):
        is_current = exchange.headers["Authorization"] == "Bearer second" or not expired.is_set()
        if is_current:
            exchange.headers.replace_header("Authorization", f"Bearer {user.lab.tokens['admin']}")
        if exchange.is_write and not expired.is_set():
            expired.set()
            token.write_text("second" if is_renewable else "first")

    status = f'{{"token": "\'$(cat {token})\'"}}'
    version = "client.authentication.k8s.io/v1"
    answer = f'{{"apiVersion": "{version}", "kind": "ExecCredential", "status": {status}}}'
    plugin = user.script("login", f"echo '{answer}'")
    config = user.lab.config(user.namespace)
    login = {"apiVersion": version, "command": str(plugin), "interactiveMode": "Never"}
    config["users"][0]["user"] = {"exec": login}
    flags = ("--kubeconfig", user.write("expiring", config), "--concurrency=1")
    objects = [config_map(name) for name in "abc"]
    found, _ = apply_through(user, authenticate, objects, *flags, code=0 if is_renewable else 1)
    rest = "created" if is_renewable else "failed"
    assert [item["result"] for item in found.values()] == ["created", rest, rest]
    assert is_renewable or found["c"]["error"]["code"] == "Unauthorized"


def test_a_closed_stdout_makes_no_traceback_and_does_not_stop_the_apply(user):
    reader, writer = os.pipe()
    os.close(reader)
    name = user.file([config_map(f"map-{number}") for number in range(20)])
    with user.start("kubectl-lastapplied", "apply", "-f", name, stdout=writer) as process:
        os.close(writer)
        _, err = process.communicate(timeout=120)
    assert (process.returncode, err) == (1, b"")
    assert len(user.kubectl("get", "configmaps", "-o=name").lines) == 20
