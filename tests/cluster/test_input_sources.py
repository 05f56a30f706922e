"""Every source of manifests, and what a fault in one does to the run."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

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
        ("data: {tone: high}\n...\ndata: {tone: low}\n", "7: the document has ended", "high"),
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
        path = self.path.partition("?")[0]
        self.server.seen.append((path, self.headers.get("Authorization")))
        is_early = len(self.server.seen) < 3
        statuses = {"/gone": 404, "/down": 503, "/moved": 302, "/shaky": 500 if is_early else 200}
        body = json.dumps(config_map("fetched")).encode()
        self.send_response(statuses.get(path, 200))
        self.send_header("Location", "/new")
        self.send_header("Content-Length", str(len(body) + (path == "/short")))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.seen = []
        server.address = f"127.0.0.1:{server.server_port}"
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


def test_the_password_in_a_url_does_not_follow_a_redirect(user, site):
    user.run("apply", "-f", f"http://me:pw@{site.address}/moved")
    assert site.seen == [("/moved", "Basic bWU6cHc="), ("/new", None)]


@pytest.mark.parametrize(
    ("path", "attempts", "cause"),
    [("/gone", 1, "404"), ("/down", 3, "503"), ("/short", 1, "cut short")],
)
def test_a_failed_download_is_named_without_its_credentials(user, site, path, attempts, cause):
    run = user.run("apply", "-f", f"http://me:hunter2@{site.address}{path}?key=hunter2", code=1)
    assert run.err.startswith(f"error: http://{site.address}{path}: ")
    assert cause in run.err and "hunter2" not in run.err
    assert (len(site.seen), stored(user)) == (attempts, [])
