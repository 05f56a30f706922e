"""view prints what was last applied, and says so when there is nothing to print."""

import yaml

from tests.support.objects import config_map, port, service
from tests.support.user import LAST_APPLIED


def names_in(run):
    return [each["metadata"]["name"] for each in yaml.safe_load_all(run.out)]


def test_one_object_prints_as_kubectl_prints_it(user):
    manifest = config_map(a10="yes", a2="two\nlines\n", b="0644")
    user.kubectl("apply", "-f", user.file(manifest))
    user.kubectl("patch", "cm/settings", "-p", '{"data":{"live":"only"}}')
    theirs = user.kubectl("apply", "view-last-applied", "cm/settings")
    assert user.kubectl("lastapplied", "view", "cm/settings") == theirs
    assert user.run("view", "cm", "settings", "-o=json").json == user.last_applied("cm/settings")


def test_several_objects_are_a_stream_or_a_list_in_input_order(user):
    files = [config_map("second", b="2"), config_map("first", a="1")]
    user.apply(files)
    run = user.run("view", "-f", user.file(files))
    assert names_in(run) == ["second", "first"]
    assert user.kubectl("apply", "-f", "-", stdin=run.out).lines == [
        "configmap/second unchanged",
        "configmap/first unchanged",
    ]
    listed = user.run("view", "cm", "second", "first", "-o=json").json
    assert (listed["kind"], listed["items"]) == ("List", list(yaml.safe_load_all(run.out)))


def test_types_are_selected_by_label_and_across_namespaces(user):
    mine = {"labels": {"owner": user.namespace}}
    user.apply([config_map("a", mine), config_map("b"), service(port(53), metadata=mine)])
    selector = f"-l=owner={user.namespace}"
    assert names_in(user.run("view", "cm,svc", selector)) == ["a", "resolver"]
    listed = user.run("view", "cm", selector, "-A", "-n=default", "-o=json").json
    assert (listed["kind"], len(listed["items"])) == ("List", 1)
    run = user.run("view", "cm", "-l=owner=nobody")
    assert run.out == "" and "no objects found" in run.err


def test_a_missing_annotation_is_an_error_by_name_and_a_note_in_a_list(user):
    user.apply(config_map("first"))
    user.kubectl("create", "cm", "handmade")
    run = user.run("view", "cm/first", "cm/handmade", "cm/absent", code=1)
    assert names_in(run) == ["first"]
    unannotated, absent = run.err.splitlines()
    assert "configmap/handmade" in unannotated and "set --create-annotation" in unannotated
    assert "configmap/absent" in absent and "not found" in absent
    run = user.run("view", "cm", "--all")
    assert names_in(run) == ["first"] and run.err.startswith("note: configmap/handmade")


def test_text_in_an_annotation_cannot_steer_the_terminal(user):
    text = "\x1b[2J\x7f\x9b\u202e"
    user.apply(config_map(text=text))
    for style in ("yaml", "json"):
        out = user.run("view", "cm/settings", "-o", style).out
        assert out.isascii() and "\x1b" not in out
        assert yaml.safe_load(out)["data"] == {"text": text}


def test_a_corrupt_annotation_names_set_as_the_repair_and_set_repairs_it(user):
    texts = {"cut": '{"data":', "list": "[]", "null": "null", "deep": "[" * 50_000}
    user.apply([config_map(name, colour="blue") for name in texts])
    for name, text in texts.items():
        user.kubectl("annotate", "--overwrite", "cm", name, f"{LAST_APPLIED}={text}")
    file = user.file([config_map(name, colour="green") for name in texts])
    for command, code in [("view", 1), ("diff", 2), ("apply", 1)]:
        run = user.run(command, "-f", file, code=code)
        assert run.out == ""
        assert ["lastapplied set -f" in line for line in run.err.splitlines()] == [True] * 4
    user.run("set", "-f", file)
    assert user.live("cm/cut")["data"] == {"colour": "blue"}
    assert user.last_applied("cm/cut")["data"] == {"colour": "green"}
    user.run("apply", "-f", file)
    assert user.live("cm/cut")["data"] == {"colour": "green"}
