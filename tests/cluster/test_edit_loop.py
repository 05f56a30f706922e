"""The loop around the editor: what reopens it, what cancels, and what is kept."""

import json
import re

import pytest

from tests.support.editors import Editor, kept_text, leftovers, sed
from tests.support.objects import config_map, namespace, port, secret, service, workload
from tests.support.user import LAST_APPLIED

GREEN = sed("s/colour: blue/colour: green/")


@pytest.fixture
def settings(user):
    user.kubectl("apply", "-f", user.file(config_map(colour="blue")))
    return "cm/settings"


def blamed(buffer):
    """The error on top of a reopened buffer, and the line it points at."""
    number, cause = re.match(r"#\| error: line (\d+): (.*)", buffer).groups()
    return cause, buffer.splitlines()[int(number) - 1].strip()


def test_an_edit_changes_the_annotation_alone_in_kubectls_bytes(user, settings):
    editor = Editor(user, GREEN)
    assert editor.edit(settings, "--detailed-exitcode", code=2).out == (
        "configmap/settings configured\n"
    )
    live = user.live(settings)
    assert live["data"] == {"colour": "blue"}
    assert editor.copies[0].stat().st_mode & 0o777 == 0o600
    assert leftovers(user) == []
    user.kubectl("apply", "-f", user.file(config_map(colour="green")))
    assert user.live(settings)["metadata"]["annotations"] == live["metadata"]["annotations"]


@pytest.mark.parametrize("command", [":", ': > "$1"', sed("/^[^#]/d"), sed("s/blue/'blue'/")])
def test_an_untouched_or_emptied_buffer_cancels(user, settings, command):
    version = user.version(settings)
    assert "edit cancelled" in Editor(user, command).edit(settings).err
    assert user.version(settings) == version
    assert leftovers(user) == []


def test_a_misspelt_field_reopens_and_saving_it_again_gives_up(user):
    user.kubectl("apply", "-f", user.file(workload(replicas=3)))
    version = user.version("deploy/shop")
    editor = Editor(user, sed("s/replicas: 3/replcas: 3/"))
    run = editor.edit("deploy/shop", code=1)
    cause = "unknown field spec.replcas; did you mean spec.replicas?"
    assert [blamed(each) for each in editor.seen[1:]] == [(cause, "replcas: 3")]
    assert cause in run.err and blamed(kept_text(run))[1] == "replcas: 3"
    assert user.version("deploy/shop") == version


def test_each_mistake_is_named_with_its_line_until_it_is_right(user):
    user.kubectl("apply", "-f", user.file([config_map(colour="blue"), workload(replicas=3)]))
    editor = Editor(
        user,
        sed("s/replicas: 3/replicas: a: b/", "1i # typed above the header"),
        sed("s/replicas: a: b/replicas: many/"),
        sed("s/replicas: many/replicas: 4/", "s/^  name: shop/  name: other/"),
        sed("s/name: other/name: shop/", "s/kind: Deployment/kind: StatefulSet/"),
        sed("s/StatefulSet/Deployment/", "s/namespace: .*/namespace: default/"),
        sed("/namespace:/d", "s/replicas: 4/replicas: 4\\n  replicas: 5/"),
        sed("/replicas: 5/d", "s,apps/v1,apps/v9,"),
        sed("s,apps/v9,apps/v1,"),
    )
    run = editor.edit("cm/settings", "deploy/shop")
    expected = [
        ("not valid YAML", "replicas: a: b"),
        ("spec.replicas must be a whole number", "replicas: many"),
        ("the name cannot change; it must be shop", "name: other"),
        ("the kind cannot change; it must be Deployment", "kind: StatefulSet"),
        (f"the namespace cannot change; it must be {user.namespace}", "namespace: default"),
        ("replicas", "replicas: 5"),
        ("the apiVersion cannot change", "apiVersion: apps/v9"),
    ]
    for buffer, (cause, line) in zip(editor.seen[1:], expected, strict=True):
        assert cause in blamed(buffer)[0] and blamed(buffer)[1] == line
        assert buffer.count("\n#|") == 1
    assert run.lines == ["configmap/settings configured", "deployment.apps/shop configured"]
    recorded = user.last_applied("deploy/shop")
    assert (recorded["spec"]["replicas"], recorded["metadata"]["namespace"]) == (4, user.namespace)
    assert user.run("view", "cm/settings").out.startswith("# typed above the header\napiVersion")


def test_a_faulty_annotation_can_be_repaired_and_stdout_holds_only_the_report(user, settings):
    faulty = {**config_map(metadata={"labels": {"tier": 1}}, colour="blue"), "typo": True}
    user.kubectl("annotate", "--overwrite", settings, f"{LAST_APPLIED}={json.dumps(faulty)}")
    editor = Editor(user, f"echo screen; {sed('s/tier: 1/tier: web/')}")
    [item] = editor.edit(settings, "-o", "report").json["items"]
    assert "metadata.labels.tier" in [change["path"] for change in item["changes"]]
    assert user.last_applied(settings)["typo"] is True


def test_namesakes_are_told_apart_by_namespace(user, settings):
    other = f"{user.namespace}-b"
    elsewhere = config_map(metadata={"namespace": other}, colour="red")
    user.apply([namespace(other), elsewhere])
    both = user.file([config_map(colour="blue"), elsewhere])
    Editor(user, sed("s/colour: .*/&ish/")).edit("-f", both)
    assert user.last_applied(settings)["data"] == {"colour": "blueish"}
    assert user.last_applied(settings, "-n", other)["data"] == {"colour": "redish"}


def test_json_is_edited_as_json(user, settings):
    editor = Editor(user, sed('s/"blue"/"blue" 1/'), sed('s/"blue" 1/"green"/'))
    editor.edit(settings, "-o", "json")
    assert json.loads(editor.seen[0])["data"] == {"colour": "blue"}
    assert blamed(editor.seen[1])[1] == '"colour": "blue" 1'
    assert user.last_applied(settings)["data"] == {"colour": "green"}


def test_values_keep_the_meaning_kubectl_gives_them(user):
    data = {"a": "0440", "b": "yes", "c": "12:30", "d": "x\n y\n\n", "e": "", "on": "~", "z": "1"}
    volume = {"name": "v", "secret": {"secretName": "s", "defaultMode": 420}}
    objects = [config_map(**data), workload(pod={"volumes": [volume]}, paused=False)]
    user.kubectl("apply", "-f", user.file(objects))
    edits = sed('s/z: "1"/z: 1:30/', "s/Mode: 420/Mode: 0440/", "s/paused: false/paused: yes/")
    Editor(user, edits).edit("cm/settings", "deploy/shop")
    assert user.last_applied("cm/settings")["data"] == {**data, "z": "1:30"}
    spec = user.last_applied("deploy/shop")["spec"]
    assert spec["paused"] is True
    assert spec["template"]["spec"]["volumes"][0]["secret"]["defaultMode"] == 0o440


def test_the_editor_is_found_with_spaces_and_arguments(user, settings):
    body = 'for file; do :; done; sed -i "s/colour: .*/colour: v$#$WORD/" "$file"'
    path = user.script("my tools/my editor", body)
    user.script("bin/vi", body)
    for variables, colour in [
        ({"KUBE_EDITOR": path, "EDITOR": "false"}, "v1"),
        ({"KUBE_EDITOR": f"{path} --wait"}, "v2"),
        ({"KUBE_EDITOR": "", "EDITOR": f"'{path}' -a 'b c'"}, "v3"),
        ({"PATH": f"{user.folder}/bin:{user.env['PATH']}", "WORD": "vi"}, "v1vi"),
    ]:
        user.run("edit", settings, env=variables)
        assert user.last_applied(settings)["data"] == {"colour": colour}


def test_a_failing_editor_stores_nothing_and_keeps_only_real_work(user, settings):
    run = user.run("edit", settings, env={"KUBE_EDITOR": "./absent"}, code=1)
    assert "cannot be run" in run.err and leftovers(user) == []
    run = Editor(user, f"{GREEN}; exit 3").edit(settings, code=1)
    assert "exited with 3" in run.err and "colour: green" in kept_text(run)
    assert "colour: green" in kept_text(
        Editor(user, f"{GREEN}; kill -INT $$").edit(settings, code=130)
    )
    assert user.last_applied(settings)["data"] == {"colour": "blue"}


def test_an_edit_that_is_not_stored_is_kept(user, settings):
    user.grant("get", "configmaps")
    version = user.version(settings)
    for flag, code in [("--context=viewer", 1), ("--dry-run=server", 0)]:
        assert "colour: green" in kept_text(Editor(user, GREEN).edit(settings, flag, code=code))
    assert user.version(settings) == version
    run = Editor(user, f"{GREEN}; kubectl delete {settings}").edit(settings, code=1)
    assert "deleted meanwhile" in run.err and "colour: green" in kept_text(run)


def test_the_editor_does_not_open_on_what_cannot_be_edited(user, settings):
    user.kubectl("apply", "-f", user.file(secret(password="hunter2")))
    user.kubectl("create", "configmap", "handmade")
    user.kubectl("annotate", "--overwrite", settings, f"{LAST_APPLIED}={{oops")
    editor = Editor(user)
    run = editor.edit("secret/login", "cm/handmade", settings, "cm/absent", code=1)
    for cause in ("--show-secrets", "--create-annotation", "not a JSON object", "not found"):
        assert cause in run.err
    assert editor.seen == [] and "hunter2" not in run.err


def test_an_apply_made_meanwhile_is_merged(user, settings):
    theirs = user.write("theirs.json", config_map(colour="blue", size="large"))
    editor = Editor(user, f"kubectl apply -f {theirs}; {GREEN}")
    editor.edit(settings)
    assert user.last_applied(settings)["data"] == {"colour": "green", "size": "large"}
    assert len(editor.seen) == 1


@pytest.mark.parametrize(
    ("answer", "colour", "code"),
    [
        (":", "red", 1),
        (sed("s/keep mine: no/keep mine: yes/"), "green", 0),
        (sed("s/colour: green/colour: blue/", "/size/d"), "blue", 0),
    ],
)
def test_a_true_conflict_reopens(user, settings, answer, colour, code):
    theirs = user.write("theirs.json", config_map(colour="red", size="large"))
    editor = Editor(user, f"kubectl apply -f {theirs}; {GREEN}", answer)
    run = editor.edit(settings, code=code)
    assert 'data.colour was set to "red"' in editor.seen[1]
    assert "  colour: green\n  size: large\n" in editor.seen[1]
    assert user.last_applied(settings)["data"]["colour"] == colour
    assert ("is kept in" in run.err) == bool(code)


def test_apply_keeps_both_protocols_of_a_port(user):
    user.kubectl("apply", "-f", user.file(service(port(53), port(80))))
    added = "s/^  ports:/  ports:\\n  - {name: udp-53, port: 53, protocol: UDP} # lookups/"
    Editor(user, sed(added, "/name: tcp-80/,+2d")).edit("svc/resolver", "--apply")
    ports = user.live("svc/resolver")["spec"]["ports"]
    assert [(each["port"], each["protocol"]) for each in ports] == [(53, "UDP"), (53, "TCP")]
    assert "# lookups" in user.run("view", "svc/resolver").out
    assert "unchanged" in user.apply(service(port(53, "UDP"), port(53))).out


def test_apply_that_the_server_refuses_changes_neither_annotation_nor_file(user):
    path = user.write("shop.json", workload(replicas=3))
    user.kubectl("apply", "-f", path)
    version, before = user.version("deploy/shop"), path.read_bytes()
    editor = Editor(user, sed("s/replicas: 3/replicas: -3/"))
    assert "replicas: -3" in kept_text(editor.edit("-f", path, "--apply", "--write-back", code=1))
    assert (user.version("deploy/shop"), path.read_bytes()) == (version, before)


def test_an_annotation_is_edited_in_its_own_api_version(user):
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"},
        "minReplicas": 2,
        "maxReplicas": 5,
        "targetCPUUtilizationPercentage": 50,
    }
    scaler = {"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "spec": spec}
    user.kubectl("apply", "-f", user.file({**scaler, "metadata": {"name": "shop"}}))
    Editor(user, sed("s/Percentage: 50/Percentage: 70/")).edit("hpa/shop", "--apply")
    user.run("forget", "hpa/shop", "--field", "spec.targetCPUUtilizationPercentage")
    [metric] = user.live("hpa/shop")["spec"]["metrics"]
    assert metric["resource"]["target"]["averageUtilization"] == 70
    assert "targetCPUUtilizationPercentage" not in user.last_applied("hpa/shop")["spec"]
