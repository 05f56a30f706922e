"""No output and no error shows a Secret's values unless --show-secrets asks for them."""

import base64
import json

import pytest

from tests.support.objects import config_map, secret
from tests.support.proxy import Proxy
from tests.support.user import LAST_APPLIED

OLD, NEW, SAME, ROTATED = "dummy-one", "dummy-two", "dummy-same", "dummy-rotated"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def hidden(run):
    """Every value here starts alike, and so does its base64."""
    assert "dummy-" not in run.out + run.err and encoded("dummy-") not in run.out + run.err, run
    return run


@pytest.fixture
def changed(user):
    """The next file for a Secret whose annotation, live values and file all differ."""
    user.apply(secret(word=OLD, same=SAME) | {"data": {"raw": encoded(OLD)}})
    user.kubectl("patch", "secret/login", "-p", json.dumps({"stringData": {"word": ROTATED}}))
    return user.file(secret(word=NEW, same=SAME) | {"data": {"raw": encoded(NEW)}})


def test_every_output_names_the_keys_and_hides_the_values(user, changed):
    viewer = user.script("show", 'cat "$1"/* "$2"/*')
    for command in [
        "view",
        "view -o=json",
        "diff -o=json",
        "diff -o=report",
        f"diff --diff-viewer={viewer}",
        "diff --drift",
        "diff --drift -o=report",
        "diff --three-way",
        "diff --three-way -o=report",
        "set --dry-run=server -o=yaml",
        "set --dry-run=client -o=report",
        "apply --dry-run=client -o=json",
        "apply --dry-run=server -o=report",
        "apply -o=yaml -v=9",
    ]:
        run = hidden(user.run(*command.split(), "-f", changed, code=None))
        assert "word" in run.out and "error" not in run.err, command
    assert user.live("secret/login")["data"]["word"] == encoded(NEW)


def test_a_diff_still_tells_changed_from_same(user, changed):
    lines = hidden(user.run("diff", "-f", changed, code=1)).lines
    assert lines[-3:] == [
        "   same: {masked: value}",
        "-  word: {masked: before}",
        "+  word: {masked: after}",
    ]
    patch = hidden(user.run("diff", "-f", changed, "-o=jsonpatch", code=1)).json
    assert sorted(patch, key=lambda each: each["path"]) == [
        {"op": "replace", "path": path, "value": {"masked": "after"}}
        for path in ("/data/raw", "/stringData/word")
    ]


def test_another_tools_copy_of_the_values_is_hidden(user):
    annotations = {"kapp.k14s.io/original": json.dumps(secret(word=OLD)), "team": "shop"}
    run = user.apply(secret(metadata={"annotations": annotations}, word=OLD), "-o=yaml")
    assert "team: shop" in hidden(run).out


def test_show_secrets_shows_them(user, changed):
    shown = user.run("view", "secret/login", "--show-secrets").out
    assert f"same: {SAME}" in shown and "word: {masked: value}" in shown
    assert f"+  word: {NEW}" in user.run("diff", "-f", changed, "--show-secrets", code=1).lines


def test_the_mask_is_refused_by_us_and_by_the_server(user, changed):
    version = user.version("secret/login")
    shown = user.run("view", "secret/login").out
    for command, code in [("apply", 1), ("set", 1), ("diff", 2)]:
        assert "is a mask" in user.run(command, "-f", "-", stdin=shown, code=code).err
    for text in (shown, shown.replace("name: login", "name: copy")):
        run = user.kubectl("apply", "--validate=false", "-f", "-", stdin=text, code=1)
        assert "cannot" in run.err or "unrecognized type" in run.err
    assert user.version("secret/login") == version and user.live("secret/copy") is None


def test_errors_name_the_cause_and_no_value(user):
    mistakes = {
        "stringData.pin must be a string": {"stringData": {"word": NEW, "pin": 1234}},
        "stringData must be a map": {"stringData": NEW},
        "data.word is not base64": {"data": {"word": NEW}},
        'unknown field "stringdata"': {"stringdata": {"word": NEW}},
        "immutable": {"immutable": "yes"},
        "a valid config key": {"stringData": {"a b": NEW}},
        "dockerconfigjson": {
            "type": "kubernetes.io/dockerconfigjson",
            "stringData": {".dockerconfigjson": NEW},
        },
    }
    user.apply([secret(f"old-{n}", word=OLD) for n in range(len(mistakes))])
    for age in ("old", "new"):
        files = [secret(f"{age}-{n}", word=NEW) | each for n, each in enumerate(mistakes.values())]
        run = hidden(user.apply(files, "-o=report", code=1))
        for item, cause in zip(run.json["items"], mistakes, strict=True):
            assert cause in item["error"]["message"] and "1234" not in item["error"]["message"]


def test_a_secret_that_does_not_parse_is_not_quoted(user):
    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n"
    for line in (f'  word: "{NEW}\n', f"  word: *{NEW}\n", f"  word: !!int {NEW}\n"):
        assert "input.yaml:" in hidden(user.apply(head + line, code=1)).err


def test_values_that_an_admission_rule_quotes_are_hidden(user, changed):
    awkward = 'dummy-<"é">'

    def quote_them(exchange):
        if exchange.is_write:
            spellings = [NEW, encoded(NEW), ROTATED, OLD, json.dumps(awkward)]
            spellings.append('"dummy-\\u003c\\"é\\"\\u003e"')
            exchange.refuse(400, message=f"the policy denies {' and '.join(spellings)}")

    with Proxy(user.lab, quote_them) as proxy:
        run = user.apply(secret(word=NEW, odd=awkward), "-s", proxy.url, "-o=report", code=1)
    assert "the policy denies *** and ***" in hidden(run).err


def test_a_secrets_annotation_copied_onto_something_else_is_hidden_too(user):
    user.apply(config_map())
    copied = json.dumps(secret(word=OLD))
    user.kubectl("annotate", "--overwrite", "cm/settings", f"{LAST_APPLIED}={copied}")
    for command in ("view", "diff", "set -o=report"):
        run = user.run(*command.split(), "-f", user.file(config_map()), code=None)
        assert "word" in hidden(run).out, command
