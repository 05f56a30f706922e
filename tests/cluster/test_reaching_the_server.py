"""Which server is reached, how it is verified, and through which proxy."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.connecting import client_certificate, identity, kubeconfig, refusal, tunnel
from tests.support.objects import config_map
from tests.support.proxy import Proxy


def test_the_first_kubeconfig_to_say_something_wins(user, lab):
    user.write("empty", "")
    user.write("silent", "current-context: ''\nusers:\ncontexts: []\n")
    user.write("first", "\ufeffcurrent-context: viewer\r\n")
    env = {"KUBECONFIG": "missing::empty:silent:first:kubeconfig"}
    assert identity(user, env=env) == "viewer"
    assert user.kubectl("config", "current-context", env=env).out == "viewer\n"
    assert identity(user, "--context=other", env=env) == "other"
    assert identity(user, "--user=other", env=env) == "other"
    assert identity(user, "--kubeconfig=kubeconfig", env=env) == "admin"


def test_an_empty_variable_means_the_file_in_the_home_folder(user, lab):
    kubeconfig(user, {"token": lab.tokens["other"]}, name=".kube/config")
    assert identity(user, env={"KUBECONFIG": ""}) == "other"


def test_flags_alone_are_enough(user, lab):
    flags = ["-s", f"127.0.0.1:{lab.port}", "--certificate-authority", lab.certificate]
    flags += ["--token", lab.tokens["admin"], "-n", user.namespace]
    user.apply(config_map(), *flags, env={"KUBECONFIG": "missing"})
    assert user.live("configmap/settings")


def test_no_configuration_is_an_error(user, lab):
    with Proxy(lab) as proxy:
        line = refusal(user, env={"KUBECONFIG": "", "KUBERNETES_MASTER": proxy.url})
    assert line.startswith("error: no cluster is configured")
    assert proxy.requests == []


def test_the_server_is_verified_unless_the_user_says_otherwise(user):
    client_certificate(user, "stranger")
    kubeconfig(user, cluster={"certificate-authority": "stranger.crt"})
    assert "certificate verify failed" in refusal(user)
    assert user.apply(config_map(), "--insecure-skip-tls-verify").err == ""
    kubeconfig(user, cluster={"certificate-authority": None})
    assert "certificate verify failed" in refusal(user)


BAD_BLOCKS = (
    "-----BEGIN CERTIFICATE-----\naGVsbG8=\n-----END CERTIFICATE-----\n"
    "-----BEGIN CERTIFICATE-----\n!ü\n-----END CERTIFICATE-----\n"
    "# Zürich\n-----BEGIN CERTIFICATE-----\nMIIB\n"
)


def test_bad_blocks_do_not_void_a_bundle(user, lab):
    text = BAD_BLOCKS + lab.certificate.read_text() + BAD_BLOCKS
    bundle = user.write("bundle.pem", text.replace("\n", "\r\n"))
    kubeconfig(user, cluster={"certificate-authority": "bundle.pem"})
    user.kubectl("get", "configmaps")
    assert identity(user) == "admin"
    kubeconfig(user, cluster={"certificate-authority": None})
    assert identity(user, env={"SSL_CERT_FILE": bundle}) == "admin"
    assert identity(user, env={"SSL_CERT_DIR": f"absent:{bundle.parent}"}) == "admin"
    only_bad = user.write("bad.pem", BAD_BLOCKS)
    assert "not a PEM certificate" in refusal(user, "--certificate-authority", only_bad)


@pytest.mark.parametrize("kind", [None, {"group": "", "version": "", "kind": ""}, {"kind": "X"}])
def test_a_discovery_entry_with_only_subresources_shadows_no_type(user, lab, kind):
    entry = {"resource": "roles", "scope": "Namespaced", "responseKind": kind, "verbs": []}
    entry["subresources"] = [{"subresource": "console", "verbs": ["get"]}]
    versions = [{"version": "v1", "resources": [entry]}]

    def add_group(exchange):
        if exchange.path == "/apis":
            document = json.loads(exchange.upstream()[2])
            document["items"].insert(0, {"metadata": {"name": "sub.test"}, "versions": versions})
            exchange.answer(200, [], json.dumps(document).encode())

    user.kubectl("create", "role", "r", "--verb=get", "--resource=pods", "--save-config")
    with Proxy(lab, add_group) as proxy:
        flags = ("-s", proxy.url, "--disable-compression", "--cache-dir=cache", "-o=json")
        assert user.run("view", "roles/r", *flags).json["kind"] == "Role"


def test_the_tls_server_name_is_the_one_verified(user, lab):
    kubeconfig(user, cluster={"tls-server-name": "wrong.invalid"})
    assert "wrong.invalid" in refusal(user)
    assert identity(user, "--tls-server-name=lab.invalid") == "admin"
    assert identity(user, "--server", lab.url.upper() + "/") == "admin"


def test_a_path_in_the_server_address_is_kept(user, lab):
    def strip_prefix(exchange):
        exchange.path = exchange.path.removeprefix("/clusters/one")

    with Proxy(lab, strip_prefix) as proxy:
        user.apply(config_map(), "--server", f"{proxy.url}/clusters/one")
    assert {path.split("/")[1] for _, path in proxy.requests} == {"clusters"}


def test_no_credential_is_sent_over_plain_http(user):
    seen = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get("Authorization"))
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        line = refusal(user, "--server", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert "403" in line and set(seen) == {None}


@pytest.fixture
def closed_port():
    """Ours for the length of the test, with nothing listening."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def test_a_server_or_proxy_that_is_down_is_named(user, closed_port):
    address = f"127.0.0.1:{closed_port}"
    assert f"{address}: Connection refused" in refusal(user, "--server", f"https://{address}")
    for scheme in ("http", "socks5", "ftp"):
        kubeconfig(user, cluster={"proxy-url": f"{scheme}://me:hunter2@{address}"})
        line = refusal(user)
        assert ("is not an http" if scheme == "ftp" else "refused") in line
        assert "hunter2" not in line


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_proxy_url_is_always_used_and_gets_only_its_own_password(user, lab, scheme):
    with tunnel(lab, secure=scheme == "https") as proxy:
        url = f"{scheme}://me:p%40ss@{proxy.address}"
        kubeconfig(user, cluster={"proxy-url": url, "tls-server-name": "lab.invalid"})
        assert identity(user, env={"NO_PROXY": "*"}) == "admin"
    assert proxy.seen[0].startswith(f"CONNECT 127.0.0.1:{lab.port} ")
    assert "Proxy-Authorization: Basic bWU6cEBzcw==" in proxy.seen[0]
    assert lab.tokens["admin"] not in proxy.seen[0]


def test_a_socks_proxy_resolves_the_name(user, lab):
    with tunnel(lab) as proxy:
        server = f"localhost:{lab.port}"
        kubeconfig(user, cluster={"proxy-url": f"socks5://{proxy.address}", "server": server})
        assert identity(user) == "admin"
    assert set(proxy.seen) == {f"SOCKS {server}"}


# 127.1 and 0.0.0.0 reach the lab, and are not known to be loopback. 127.1 counts as a name.
@pytest.mark.parametrize(
    ("host", "variables", "is_proxied"),
    [
        ("127.1", "HTTPS_PROXY=http://@", True),
        ("127.1", "https_proxy=@ NO_PROXY=.example.com", True),
        ("127.1", "HTTPS_PROXY=http://@ no_proxy=a.invalid,127.1", False),
        ("127.1", "HTTPS_PROXY=http://@ NO_PROXY=*.1", False),
        ("127.1", "HTTPS_PROXY=http://@ NO_PROXY=.127.1", True),
        ("0.0.0.0", "HTTPS_PROXY=http://@ NO_PROXY=0.0.0.0/8", False),
        ("0.0.0.0", "HTTPS_PROXY=http://@ NO_PROXY=0.0.0.0:1,10.0.0.0/8", True),
        ("127.1", "HTTP_PROXY=http://@ ALL_PROXY=http://@", False),
        ("127.0.0.1", "HTTPS_PROXY=http://@", False),
        ("localhost", "HTTPS_PROXY=http://@", False),
    ],
)
def test_proxy_variables_are_read_as_kubectl_reads_them(user, lab, host, variables, is_proxied):
    cluster = {"server": f"https://{host}:{lab.port}", "tls-server-name": "lab.invalid"}
    kubeconfig(user, cluster=cluster)
    with tunnel(lab) as proxy:
        env = dict(pair.split("=") for pair in variables.replace("@", proxy.address).split())
        assert identity(user, env=env) == "admin"
        assert bool(proxy.seen) == is_proxied
        if host != "127.1":  # Go would look that up.
            proxy.seen.clear()
            user.kubectl("get", "--raw=/version", env=env)
            assert bool(proxy.seen) == is_proxied
