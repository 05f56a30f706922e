"""--undo-file and undo."""

import base64
import json
import signal
import stat
from pathlib import Path

import pytest

from tests.support.by_hand import create, patch, with_annotation
from tests.support.content import content_of
from tests.support.cutting import cut_short
from tests.support.editors import Editor, sed
from tests.support.objects import CustomKind, claim, config_map, port, secret, service, workload
from tests.support.proxy import Proxy
from tests.support.user import eventually
from tests.support.writes import frozen, items, job, live_map, map_path, meddle, on_write

SET = ("--applyset=shop", "--prune")
RECORD = "--undo-file=run.undo"
SAMPLE = Path(__file__).parents[1] / "samples" / "undo-v1.jsonl"


def undo(user, *flags, code=0):
    return items(user.run("undo", "run.undo", "-o=report", *flags, code=code))


def results(found):
    return {name: "kept" if item.get("kept") else item["result"] for name, item in found.items()}


@pytest.mark.parametrize("before", [[], ["--server-side"]], ids=["client", "server"])
@pytest.mark.parametrize(
    "flags", [["--force"], ["--server-side", "--force-conflicts"]], ids=["client", "server"]
)
def test_a_release_is_undone_whole(user, before, flags):
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    old = workload(container={"env": env}, strategy={"type": "Recreate"})
    user.apply(
        [old, service(port(80)), config_map("old", a="1"), frozen("blue"), secret(a="1")],
        *SET,
        *before,
    )
    user.kubectl("set", "image", "deployment/shop", "main=hot:fix")
    original = content_of(user, with_owners=True)
    probe = {"livenessProbe": {"httpGet": {"port": 80}}, "env": env[1:]}
    new = [
        workload(container=probe, strategy={"type": "RollingUpdate"}),
        service(port(80), port(53, "UDP"), type="NodePort"),
        frozen("red" if "--force" in flags else "blue"),
        secret(a="2"),
        job("a:1"),
    ]
    user.apply(new, *SET, *flags, RECORD)
    assert stat.S_IMODE((user.folder / "run.undo").stat().st_mode) == 0o600
    released = content_of(user, with_owners=True)
    predictions = [results(undo(user, f"--dry-run={mode}")) for mode in ("client", "server")]
    assert content_of(user, with_owners=True) == released
    done = results(undo(user, "--detailed-exitcode", code=2))
    assert predictions == [done, done] and (done["old"], done["once"]) == ("created", "pruned")
    assert content_of(user, with_owners=True) == original
    assert set(results(undo(user, "--detailed-exitcode")).values()) == {"unchanged"}


def test_what_others_changed_since_stays_or_is_a_conflict(user):
    names = ("other-field", "same-field", "applied-since")
    user.apply([config_map(name, a="1", b="1") for name in names])
    user.apply([config_map(name, a="2", b="1") for name in (*names, "new")], RECORD)
    meddle(user, map_path(user, "other-field"), {"data": {"b": "9"}})
    for name in ("same-field", "new"):
        meddle(user, map_path(user, name), {"data": {"a": "9"}}, manager="night-shift")
    user.apply(config_map("applied-since", a="2", b="3"))
    found = undo(user, code=1)
    for name in ("same-field", "new"):
        assert found[name]["error"]["code"] == "UndoConflict"
        assert "night-shift changed data.a" in found[name]["error"]["message"]
    assert [live_map(user, name)["data"] for name in names] == [
        {"a": "1", "b": "9"},
        {"a": "9", "b": "1"},
        {"a": "1", "b": "3"},
    ]
    assert user.last_applied("cm/applied-since")["data"] == {"a": "1", "b": "3"}
    undo(user, "--force-conflicts")
    assert live_map(user, "same-field")["data"]["a"] == "1" and live_map(user, "new") is None


def test_what_cannot_come_back_safely_is_named(user):
    kind = CustomKind({"type": "object", "properties": {"size": {"type": "integer"}}})
    migration = job("a:1")
    migration["spec"]["suspend"] = False
    user.apply([migration, claim("old"), kind.definition], *SET)
    now = "2024-01-01T00:00:00Z"
    conditions = [{"type": name, "status": "True"} for name in ("SuccessCriteriaMet", "Complete")]
    status = {"status": {"conditions": conditions, "startTime": now, "completionTime": now}}
    patch(user, "job/once", status, "--subresource=status", "--type=merge")
    schema = kind.definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["colour"] = {"type": "string"}
    allowed = "--prune-allowlist=core/v1/PersistentVolumeClaim"
    user.apply([claim("new"), kind.definition], *SET, allowed, RECORD)
    found = results(undo(user))
    assert [found[name] for name in ("once", "old", "new", kind.plural)] == ["kept"] * 4
    assert user.live("job/once") is None and "colour" in json.dumps(
        user.live(f"crd/{kind.plural}")["spec"]
    )
    assert results(undo(user, allowed))["new"] == "pruned"


def with_fields(kind, *names):
    schema = kind.definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in names},
    }
    return kind.definition


@pytest.mark.parametrize("gained", [(), ("shape",)], ids=["dropped", "dropped and gained"])
def test_a_field_that_the_crd_dropped_comes_back_or_is_named(user, gained):
    kind = CustomKind()
    user.apply([with_fields(kind, "size", "colour"), kind.resource(size="1", colour="red")])
    user.apply([with_fields(kind, "size", *gained), kind.resource(size="2")], RECORD)
    found = undo(user, code=1 if gained else 0)
    if gained:
        message = found["office"]["error"]["message"]
        assert "spec.colour" in message and "back into its CRD" in message
        user.apply(with_fields(kind, "size", "colour", *gained))
        eventually(lambda: user.run("undo", "run.undo", code=None).code == 0)
    assert user.live(f"{kind.plural}/office")["spec"] == {"size": "1", "colour": "red"}


def test_an_object_that_a_write_left_as_it_was_is_no_part_of_the_undo(user):
    user.apply([config_map("same", a="1"), config_map(a="1")], "--server-side")
    user.apply([config_map("same", a="1"), config_map(a="2")], "--server-side", RECORD)
    assert results(undo(user)) == {"settings": "configured"}


def test_what_the_run_made_immutable_is_replaced(user):
    user.apply(config_map(colour="blue"))
    original = content_of(user, with_owners=True)
    user.apply(frozen("red"), RECORD)
    assert results(undo(user)) == {"settings": "replaced"}
    assert content_of(user, with_owners=True) == original
    assert results(undo(user)) == {"settings": "unchanged"}


def test_a_pruned_account_comes_back_with_a_token_that_works(user_with_controllers):
    user = user_with_controllers
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "robot"}}
    token = secret("robot", {"annotations": {"kubernetes.io/service-account.name": "robot"}})
    user.apply([token | {"type": "kubernetes.io/service-account-token"}, account], *SET)

    def current():
        return eventually(lambda: user.live("secret/robot").get("data", {}).get("token"))

    old = current()
    user.apply(config_map(), *SET, RECORD)
    undo(user)
    assert current() != old
    flag = f"--token={base64.b64decode(current()).decode()}"
    assert f"{user.namespace}:robot" in user.kubectl("auth", "whoami", flag).out


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_creation_without_an_answer_is_deleted_only_if_its_content_matches(user, is_ours):
    with Proxy(user.lab) as proxy:
        arguments = ("apply", "-f", user.file(config_map(a="1")), RECORD)
        cut_short(user, 0, signal.SIGKILL, *arguments, proxy=proxy, lands=is_ours)
        if not is_ours:
            user.apply(config_map(a="theirs"))
        assert results(undo(user, "-s", proxy.url)) == {"settings": "pruned" if is_ours else "kept"}
    assert (live_map(user) is None) is is_ours


@pytest.mark.parametrize("command", ["set", "forget", "edit", "revert", "accept", "audit"])
def test_every_writing_command_can_be_undone(user, command):
    nested = with_annotation(config_map(a="1", b="1"), "{}")
    create(user, with_annotation(config_map(a="1", b="1"), nested))
    meddle(user, map_path(user), {"data": {"b": "9"}}, manager="kubectl-edit")
    original = content_of(user, with_owners=True)
    arguments = {
        "set": ["-f", user.file(config_map(b="2"))],
        "forget": ["cm/settings", "--field=data.a"],
        "edit": ["cm/settings", "--apply"],
        "audit": ["configmaps", "--fix", "--fail-on=never"],
    }.get(command, ["cm/settings"])
    user.run(
        command, *arguments, RECORD, env={"KUBE_EDITOR": Editor(user, sed('s/a: "1"/a: x/')).path}
    )
    assert content_of(user, with_owners=True) != original
    undo(user)
    assert content_of(user, with_owners=True) == original


def test_a_file_is_never_overwritten_and_serves_one_server(user):
    user.apply(config_map(a="1"), RECORD, "--dry-run=server")
    assert not (user.folder / "run.undo").exists()
    user.apply(config_map(a="1"), RECORD)
    text = (user.folder / "run.undo").read_text()
    assert "never overwritten" in user.apply(config_map(a="2"), RECORD, code=1).err
    assert "No such file" in user.apply(config_map(a="2"), "--undo-file=no/folder", code=1).err
    with Proxy(user.lab) as proxy:
        assert (
            f"is about {user.lab.url}" in user.run("undo", "run.undo", "-s", proxy.url, code=1).err
        )
    for damaged, cause in [
        ("", "not an undo file"),
        (text.replace('"version": 1', '"version": 2'), "newer format 2"),
        (text[: len(text) // 3], "cut short"),
        (text.replace('"wanted"', '"wnated"'), "damaged.undo:2 is damaged"),
    ]:
        assert cause in user.run("undo", user.write("damaged.undo", damaged), code=1).err
    assert live_map(user)["data"] == {"a": "1"}
    saved = user.write(
        "saved.undo", (text + '{"write": 3, "obj').replace("\n", "\r\n").encode("utf-16")
    )
    assert user.run("undo", saved).lines == ["configmap/settings pruned"]


def test_the_released_format_is_still_read(user):
    user.apply(config_map(colour="red"))
    text = SAMPLE.read_text().replace("https://127.0.0.1:6443", user.lab.url)
    user.write("run.undo", text.replace("sample-namespace", user.namespace))
    assert results(undo(user)) == {"old": "created", "settings": "configured"}
    assert live_map(user)["data"] == user.last_applied("cm/settings")["data"] == {"colour": "blue"}


def test_keys_that_a_program_stored_keep_a_created_object(user):
    user.apply([config_map("filled", a="1"), config_map("marked", a="1")], RECORD)
    patch(user, "cm/filled", {"data": {"theirs": "2"}}, "--field-manager=script")
    patch(user, "cm/marked", {"metadata": {"labels": {"seen": "yes"}}}, "--field-manager=operator")
    done = undo(user)
    assert results(done) == {"filled": "kept", "marked": "pruned"}
    assert "script has stored data.theirs" in done["filled"]["notes"][0]
    assert user.live("cm/filled")["data"] == {"a": "1", "theirs": "2"}
    assert results(undo(user, "--force-conflicts"))["filled"] == "pruned"


def test_a_conflict_on_a_created_object_names_a_later_applier(user):
    user.apply(config_map(a="1"), RECORD)
    user.kubectl("apply", "-f", user.file(config_map(a="2")))
    message = undo(user, code=1)["settings"]["error"]["message"]
    assert message.startswith("kubectl-client-side-apply changed data.a")


@pytest.mark.parametrize("owner", ["a-first", "z-last"])
def test_a_pruned_child_comes_back_under_its_owners_new_uid(user, owner):
    user.apply([config_map(owner), config_map("child"), config_map("stays")], *SET)
    uid = user.live(f"cm/{owner}")["metadata"]["uid"]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": uid}
    patch(user, "cm/child", {"metadata": {"ownerReferences": [reference]}})
    user.apply(config_map("stays"), *SET, RECORD)
    undo(user)
    reference["uid"] = user.live(f"cm/{owner}")["metadata"]["uid"]
    assert user.live("cm/child")["metadata"]["ownerReferences"] == [reference]
    assert set(results(undo(user)).values()) == {"unchanged"}


def test_a_field_that_somebody_removes_during_the_undo_is_not_called_lost(user):
    user.apply(config_map(a="1"))
    user.apply(config_map(a="2"), RECORD)
    meddle(user, map_path(user), {"data": {"theirs": "1"}})
    removal = on_write("PATCH", lambda _: meddle(user, map_path(user), {"data": {"theirs": None}}))
    with Proxy(user.lab, removal) as proxy:
        file = user.folder / "run.undo"
        file.write_text(file.read_text().replace(user.lab.url, proxy.url, 1))
        assert results(undo(user, "--server", proxy.url)) == {"settings": "configured"}
    assert live_map(user)["data"] == {"a": "1"}


def test_what_a_controller_deleted_just_before_the_prune_comes_back(user):
    user.apply([config_map("stays"), config_map("old", a="1")], *SET)
    collect = on_write("DELETE", lambda _: user.lab.request("DELETE", map_path(user, "old")))
    with Proxy(user.lab, collect) as proxy:
        assert "old pruned" in user.apply(config_map("stays"), *SET, RECORD, "-s", proxy.url).out
        assert results(undo(user, "-s", proxy.url))["old"] == "created"
    assert live_map(user, "old")["data"] == {"a": "1"}
