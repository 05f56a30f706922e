"""diff -f: from the annotation to the file, whatever the live object has become."""

import json

import jsonpatch
import yaml

from tests.support.objects import CustomKind, config_map, namespace, port, service


def diff(user, objects, *flags, code=1, **options):
    return user.run("diff", "-f", user.file(objects), *flags, code=code, **options)


def edits(run):
    return [line for line in run.lines if line[0] in "+-" and line[:4] not in ("--- ", "+++ ")]


def test_a_reader_gets_a_unified_diff_of_the_files_own_edits(user):
    user.apply([config_map(colour="blue", size="s"), config_map("same")])
    user.kubectl("patch", "cm/settings", "-p", '{"data":{"size":"drifted"}}')
    user.grant("get", "configmaps")
    files = [config_map(colour="green", size="s"), config_map("same")]
    run = diff(user, files, "--context=viewer", "-v=6")
    name = f"v1.ConfigMap.{user.namespace}.settings"
    assert run.lines == [
        f"--- last-applied/{name}",
        f"+++ file/{name}",
        "@@ -1,6 +1,6 @@",
        " apiVersion: v1",
        " data:",
        "-  colour: blue",
        "+  colour: green",
        "   size: s",
        " kind: ConfigMap",
        " metadata:",
    ]
    assert {line.split()[1] for line in run.err.splitlines()} == {"GET"}


def test_key_order_formatting_and_comments_are_no_difference(user):
    user.kubectl("apply", "-f", user.file(config_map(a="1", b="two")))
    text = "# note\ndata: {b: 'two', a: \"1\"}\nmetadata:\n    name: settings\n"
    run = diff(user, text + "kind: ConfigMap\napiVersion: v1\n", code=0)
    assert (run.out, run.err) == ("", "")


def test_objects_are_new_even_if_their_namespace_or_kind_is_too(user):
    kind, fresh = CustomKind(), f"{user.namespace}-fresh"
    inside = {"namespace": fresh}
    files = [namespace(fresh), config_map(metadata=inside), kind.definition, kind.resource()]
    run = diff(user, files)
    assert run.lines.count("--- /dev/null") == 4
    assert all(line.startswith("+") for line in edits(run)) and "+kind: Kettle" in run.lines
    assert user.live(f"ns/{fresh}") is None


def test_a_missing_annotation_names_the_repair_and_the_rest_is_still_shown(user):
    user.kubectl("create", "cm", "handmade")
    run = diff(user, [config_map("handmade"), config_map("new")], code=2)
    assert "set --create-annotation" in run.err and "+  name: new" in run.lines


def test_json_patch_and_report_forms_tell_the_same_change(user):
    user.apply([service(port(53), port(53, "UDP")), config_map()])
    changed = service(port(53), port(53, "UDP") | {"name": "dns"})
    assert [line[0] + line[1:].strip() for line in edits(diff(user, changed, "-o=json"))] == [
        '-"name": "udp-53",',
        '+"name": "dns",',
    ]
    patch = diff(user, changed, "-o=jsonpatch").json
    assert (
        jsonpatch.apply_patch(user.last_applied("svc/resolver"), patch)["spec"] == changed["spec"]
    )
    items = diff(user, [changed, config_map()], "-o=jsonpatch").json["items"]
    assert [(each["name"], each["patch"]) for each in items] == [
        ("resolver", patch),
        ("settings", []),
    ]
    (item,) = diff(user, changed, "-o=report").json["items"]
    path = "spec.ports[port=53,protocol=UDP].name"
    assert item["result"] == "differs"
    assert item["changes"] == [{"path": path, "before": "udp-53", "after": "dns"}]


def test_one_changed_line_of_a_long_text_is_one_line_of_diff(user):
    def texts(word):
        lines = [f"line {n}" if n != 30 else word for n in range(60)]
        return config_map(block="\n".join(lines), tabbed="\t \n".join(lines))

    user.apply(texts("before"))
    found = edits(diff(user, texts("after")))
    assert [("before" in line, "after" in line, "line" in line) for line in found] == [
        (True, False, False),
        (False, True, False),
    ] * 2


def test_colour_comes_only_when_asked_for_off_a_terminal(user):
    assert "\x1b[32m+kind: ConfigMap" in diff(user, config_map(), "--color=always").out


def test_a_viewer_gets_two_directories_that_are_gone_afterwards(user):
    user.apply([config_map(colour="blue"), config_map("same")])
    viewer = user.script("my tools/show", 'echo "$1" > flag; cp -r "$2" "$3" .; exit 1')
    files = [config_map(colour="green"), config_map("same")]
    run = diff(
        user, files, "--diff-viewer", f"{viewer} --wide", env={"KUBECTL_EXTERNAL_DIFF": "no"}
    )
    assert run.out == "" and (user.folder / "flag").read_text() == "--wide\n"
    for side, colour in [("last-applied", "blue"), ("file", "green")]:
        (file,) = (user.folder / side).iterdir()
        assert yaml.safe_load(file.read_text())["data"] == {"colour": colour}
    assert not list(user.folder.glob("kubectl-lastapplied-*"))


def test_the_external_diff_variable_is_used_and_does_not_decide_the_exit_code(user):
    user.apply(config_map(colour="blue"))
    env = {"KUBECTL_EXTERNAL_DIFF": user.script("show", 'cat "$2"/*.json')}
    run = diff(user, config_map(colour="green"), "-o=json", env=env)
    assert json.loads(run.out)["data"] == {"colour": "green"}
    assert diff(user, config_map(colour="blue"), env=env, code=0).err == ""
    assert diff(user, config_map(), "-o=report", env=env).json["kind"] == "Report"


def test_a_viewer_that_is_missing_or_fails_is_a_failure(user):
    broken = user.script("broken", "exit 3")
    assert "exited with 3" in diff(user, config_map(), "--diff-viewer", broken, code=2).err
    assert "cannot be run" in diff(user, config_map(), "--diff-viewer=./absent", code=2).err
