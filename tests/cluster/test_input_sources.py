"""Every source of manifests, and what a fault in one does to the run."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.connecting import tunnel
from tests.support.objects import config_map
from tests.support.oversize import PAST_A_LIMIT

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n"


def names(run):
    return [line.split()[0].removeprefix("configmap/") for line in run.lines]


def stored(user):
    return names(user.kubectl("get", "configmaps", "-o=name"))


@pytest.fixture
def tree(user):
    files = {
        "d/b.yaml": "b", "d/Z.yml": "z", "d/.dot.json": "dot", "d/a/deep.yaml": "deep",
        "d/.hid/h.yaml": "hid", "d/c.YAML": "upper", "d/e.txt": "text", "elsewhere/l.yaml": "link",
    }  # fmt: skip
    for path, name in files.items():
        user.write(path, config_map(name))
    (user.folder / "d/link").symlink_to("../elsewhere")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-f d/e.txt,d/b.yaml -f elsewhere", "text b link"),
        ("-f d", "dot z b"),
        ("-R -f d/", "dot hid z deep b"),
        ("-f d/*.[tY]* -f d/[^b].y*", "upper text z"),
    ],
)
def test_files_are_chosen_and_ordered_as_by_kubectl(user, tree, flags, expected):
    assert names(user.kubectl("apply", *flags.split(), "--dry-run=server")) == expected.split()
    assert names(user.run("apply", *flags.split())) == expected.split()
    assert stored(user) == sorted(expected.split())


def test_standard_input_in_utf16_beside_a_file(user):
    text = f"{HEAD}data: {{a: é}}\n".replace("\n", "\r\n").encode("utf-16")
    run = user.run("apply", "-f", "-", "-f", user.file(config_map("other")), stdin=text)
    assert names(run) == ["settings", "other"]
    assert user.live("configmap/settings")["data"] == {"a": "é"}


def test_a_kustomization_is_built_and_its_warnings_passed_on(user):
    user.write("k/map.yaml", HEAD)
    user.write("k/kustomization.yaml", "namePrefix: x-\nresources: [map.yaml]\n")
    assert user.run("apply", "-k", "k").err == ""
    user.write("top/kustomization.yaml", "bases: [../k]\nnamePrefix: y-\n")
    assert "Warning: kustomize top: 'bases' is deprecated" in user.run("apply", "-k", "top").err
    assert stored(user) == ["x-settings", "y-x-settings"]


def test_the_kubectl_that_called_us_builds_the_kustomization(user):
    theirs = user.script("my tools/k", f"echo '{json.dumps(config_map('theirs'))}'")
    assert names(user.run("apply", "-k", ".", env={"KUBECTL_PATH": theirs})) == ["theirs"]
    run = user.run("apply", "-k", ".", env={"KUBECTL_PATH": "absent"}, code=1)
    assert "needs kubectl at KUBECTL_PATH (absent)" in run.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-f good.yaml -f missing.yaml", "missing.yaml: no such file"),
        ("-f good.yaml -f *.nothing", "*.nothing: no such file"),
        ("-f good.yaml -f bare", "bare: the directory has no .json, .yaml or .yml file"),
        ("-f good.yaml,bad.yaml", "bad.yaml:10: not valid YAML"),
        ("-f good.yaml -f -", "STDIN:1: not a Kubernetes object"),
        ("-f good.yaml -f /dev/zero", "/dev/zero: over the limit of 64 MiB"),
        ("-f good.yaml -f bomb.yaml", "bomb.yaml:21: more than 300,000 values"),
        ("-f - -f -", "-f - can be given only once"),
        ("-f empty.yaml", "the input holds no objects"),
        ("-k bare", "bare: kubectl kustomize: unable to find"),
        ("-k bare -f good.yaml", "-k cannot be used with -f"),
    ],
)
def test_a_bad_source_stops_the_run_before_any_write(user, flags, message):
    user.write("good.yaml", config_map("good"))
    user.write("bad.yaml", f"{HEAD}---\n{HEAD}data: a: b\n")
    user.write("bomb.yaml", PAST_A_LIMIT["aliased values"][0]())
    user.write("empty.yaml", "# nothing\n---\n")
    user.write("bare/notes.txt", "")
    run = user.run("apply", *flags.split(), "--detailed-exitcode", stdin="words", code=1)
    [line] = run.err.splitlines()
    assert line.startswith(f"error: {message}")
    assert stored(user) == []


def test_an_object_that_the_server_rejects_does_not_stop_the_run(user):
    run = user.apply([config_map("a"), config_map("Not_Valid"), config_map("b")], code=1)
    assert "Not_Valid" in run.err
    assert stored(user) == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "warning", "data"),
    [
        ("data: {shape: round}\ndata: {tone: low}\n", '6: the key "data" is repeated', "low"),
        ("  labels: &all {tone: low}\ndata:\n  tone: high\n  <<: *all\n", "8: << overrides", "low"),
    ],
)
def test_lost_text_is_a_warning_that_can_stop_all_writes(user, text, warning, data):
    flags = ("-f", user.write("first.yaml", config_map("first")), "-f", user.file(HEAD + text))
    refused = user.run("apply", *flags, "--warnings-as-errors", code=1)
    assert stored(user) == []
    for run in (refused, user.run("apply", *flags)):
        assert run.err.startswith(f"Warning: input.yaml:{warning}")
    assert user.live("configmap/settings")["data"] == {"tone": data}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.server.seen.append((path, self.headers.get("Authorization")))
        is_early = len(self.server.seen) < 3
        statuses = {"/gone": 404, "/down": 503, "/moved": 302, "/shaky": 500 if is_early else 200}
        body = json.dumps(config_map("fetched")).encode()
        self.send_response(statuses.get("/" + path.rpartition("/")[2], 200))
        self.send_header("Location", query.removeprefix("to=") if query[:3] == "to=" else "")
        self.send_header("Content-Length", str(len(body) + (path == "/short")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site(request, lab):
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen, server.lab = [], lab
        server.address = f"127.0.0.1:{server.server_port}"
        server.url = f"{getattr(request, 'param', 'http')}://{server.address}"
        if server.url.startswith("https"):
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(lab.certificate, lab.key)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("path", "requests"), [("/é b.yaml", ["/%C3%A9%20b.yaml"]), ("/shaky", ["/shaky"] * 3)]
)
def test_a_url_is_fetched_without_credentials(user, site, path, requests):
    # Used as a proxy, the site would see whole URLs; a loopback address must not be proxied.
    proxy = {"http_proxy": f"http://{site.address}"}
    user.run("apply", "-f", f"http://{site.address}{path}", env=proxy)
    assert site.seen == [(each, None) for each in requests]
    assert stored(user) == ["fetched"]


@pytest.mark.parametrize(("host", "passed_on"), [("127.0.0.1", "Basic bWU6cHc="), ("127.1", None)])
def test_the_password_in_a_url_stays_on_its_origin(user, site, host, passed_on):
    target = f"http://{host}:{site.server_port}/new"
    user.run("apply", "-f", f"http://me:pw@{site.address}/moved?to={target}")
    assert site.seen == [("/moved", "Basic bWU6cHc="), ("/new", passed_on)]


# Both hosts reach the site. It is the proxy too, and as that it sees whole URLs.
@pytest.mark.parametrize(
    ("no_proxy", "proxied"), [("*.1", "0.0.0.0"), ("0.0.0.0/8,.127.1", "127.1"), ("*", None)]
)
def test_no_proxy_is_asked_about_each_address(user, site, no_proxy, proxied):
    hops = {"0.0.0.0": "/moved", "127.1": "/new"}
    urls = {host: f"http://{host}:{site.server_port}{path}" for host, path in hops.items()}
    env = {"HTTP_PROXY": site.address, "NO_PROXY": no_proxy}
    user.run("apply", "-f", "?to=".join(urls.values()), env=env)
    expected = [urls[host] if host == proxied else path for host, path in hops.items()]
    assert [path for path, _ in site.seen] == expected


@pytest.mark.parametrize("site", ["https"], indirect=True)
@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_an_https_url_is_verified_through_any_proxy(user, lab, site, scheme):
    with tunnel(site, secure=scheme == "https") as proxy:
        env = {"HTTPS_PROXY": f"{scheme}://{proxy.address}"}
        command = ("apply", "-f", "https://lab.invalid/new?key=hunter2")
        refused = user.run(*command, env=env, code=1)
        assert "certificate verify failed" in refused.err and "hunter2" not in refused.err
        user.run(*command, env=env | {"SSL_CERT_FILE": lab.certificate})
    assert "lab.invalid:443" in proxy.seen[-1] and stored(user) == ["fetched"]


@pytest.mark.parametrize(
    ("path", "attempts", "cause"),
    [("/gone", 1, "404"), ("/down", 3, "503"), ("/short", 1, "cut short"), ("/moved", 1, "302")],
)
def test_a_failed_download_is_named_without_its_credentials(user, site, path, attempts, cause):
    run = user.run("apply", "-f", f"http://me:hunter2@{site.address}{path}?key=hunter2", code=1)
    assert run.err.startswith(f"error: http://{site.address}{path}: ")
    assert cause in run.err and "hunter2" not in run.err
    assert (len(site.seen), stored(user)) == (attempts, [])
