"""Connections that are forgotten, answers that trickle, and watches that are silent."""

import socket
import ssl
import threading
import time
from types import SimpleNamespace

import pytest

from kubectl_lastapplied.cluster.http.kubeconfig import Connection, resolve
from kubectl_lastapplied.cluster.http.messages import Request
from kubectl_lastapplied.cluster.http.pool import open_pool
from kubectl_lastapplied.cluster.http.sockets import IDLE_SECONDS
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.local.trust import system_context
from tests.support.connecting import kubeconfig, tunnel
from tests.support.objects import config_map
from tests.support.proxy import Proxy


def test_an_edit_outlives_a_connection_that_the_network_forgot(user, lab):
    user.apply(config_map(colour="blue"))
    editor = user.script(
        "editor", f'sleep {IDLE_SECONDS + 0.5}; sed -i s/blue/red/ "$1"; touch saved'
    )
    early, ended = set(), threading.Event()

    def forget(exchange):
        if not (user.folder / "saved").exists():
            early.add(exchange.connection)
        elif exchange.connection in early:
            ended.wait(120)
            exchange.drop()

    with Proxy(lab, forget) as proxy:
        # The timeout only turns a hang into a failure.
        flags = ("--server", proxy.url, "--request-timeout=30s")
        user.run("edit", "configmap/settings", *flags, env={"KUBE_EDITOR": editor})
    ended.set()
    assert user.last_applied("configmap/settings")["data"] == {"colour": "red"}


def test_a_busy_connection_is_kept(user, lab):
    used = []
    with Proxy(lab, lambda exchange: used.append(exchange.connection)) as proxy:
        objects = [config_map(f"m{index}") for index in range(20)]
        user.apply(objects, "--server", proxy.url, "--concurrency=1", "--request-timeout=9999999h")
    assert len(set(used)) * 5 < len(used)


@pytest.mark.parametrize("scheme", [None, "http", "socks5"])
def test_tcp_keep_alive_is_on(lab, scheme):
    with tunnel(lab) as proxy:
        cluster = {"certificate-authority": str(lab.certificate)}
        cluster["proxy-url"] = scheme and f"{scheme}://{proxy.address}"
        server = f"https://localhost:{lab.port}"
        with open_pool(server, cluster, None, 1) as pool:
            answer = pool.request("GET", f"{server}/version", preload_content=False)
            assert answer.connection.sock.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)


HEAD = b"HTTP/1.1 200 OK\r\n"


@pytest.mark.parametrize(
    ("start", "proxy_scheme"),
    [
        (HEAD + b"Content-Length: 9999\r\n\r\n", None),
        (HEAD + b"Transfer-Encoding: chunked\r\n\r\nffff\r\n", "https"),
        (HEAD + b"Connection: close\r\n\r\n", "socks5"),
        (HEAD + b"X-Slow: ", None),
    ],
    ids=["sized", "chunked", "unsized", "headers"],
)
def test_a_trickle_ends_at_the_request_timeout(user, lab, start, proxy_scheme):
    def trickle(exchange):
        if exchange.is_write:
            exchange.upstream()
            exchange.wfile.write(start)
            for _ in range(600):
                exchange.wfile.write(b" ")
                time.sleep(0.1)
            outlasted.append(exchange)
            exchange.drop()

    outlasted = []
    with Proxy(lab, trickle) as gateway, tunnel(gateway, proxy_scheme == "https") as proxy:
        cluster = {"server": gateway.url.replace("127.0.0.1", "localhost")}
        cluster["proxy-url"] = proxy_scheme and f"{proxy_scheme}://{proxy.address}"
        kubeconfig(user, cluster=cluster)
        run = user.apply(config_map(), "--request-timeout=3s", "-o=report", code=1)
    [error] = [item["error"] for item in run.json["items"]]
    assert error["code"] == "Timeout" and "may have been carried out" in error["message"]
    assert not outlasted


def test_the_request_timeout_covers_the_retries(user, lab):
    def throttle(exchange):
        if exchange.is_write:
            exchange.refuse(429, retry_after=2, reason="TooManyRequests")

    with Proxy(lab, throttle) as proxy:
        run = user.apply(config_map(), "-s", proxy.url, "--request-timeout=3.9s", code=1)
    assert "429" in run.err
    assert [method for method, _ in proxy.requests].count("POST") == 2


def test_a_silent_watch_outlives_the_request_timeout(user, lab):
    connection = Connection(kubeconfig=str(user.folder / "kubeconfig"), timeout=2)
    transport = Transport(resolve(connection), connection, SimpleNamespace(trace=print))
    path = f"/api/v1/namespaces/{user.namespace}/configmaps"
    threading.Timer(3, lab.request, ("POST", path, config_map("late"))).start()
    query = {"watch": "true", "resourceVersion": "0", "timeoutSeconds": "60"}
    events = transport.stream(Request("GET", path, lambda event: "type" in event, query))
    assert next(events)["object"]["metadata"]["name"] == "late"
    events.close()


def test_a_watch_that_never_starts_ends_without_an_error(user, lab):
    ended = threading.Event()
    with Proxy(lab, lambda exchange: (ended.wait(120), exchange.drop())) as proxy:
        path = kubeconfig(user, cluster={"server": proxy.url})
        connection, log = Connection(kubeconfig=str(path), timeout=1), []
        transport = Transport(resolve(connection), connection, SimpleNamespace(trace=log.append))
        assert list(transport.stream(Request("GET", "/api/v1/pods", bool, {"watch": "1"}))) == []
        assert log == [f"GET {proxy.url}/api/v1/pods?watch=1 failed"]
    ended.set()


def test_the_systems_roots_are_found_where_openssl_does_not_look(monkeypatch, tmp_path):
    """That is the archive's lot on any system but its builder's."""
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    assert ssl.create_default_context().get_ca_certs() == []
    context = system_context()
    handshake = context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="lab.invalid")
    assert handshake.context.get_ca_certs()
