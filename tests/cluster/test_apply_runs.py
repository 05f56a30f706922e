"""A run of apply: its flags, its order, and what one object's trouble means for the rest."""

import copy

import pytest
import yaml

from tests.support.objects import CustomKind, config_map, main_container, namespace, workload
from tests.support.proxy import Proxy


def names_of(user, kind):
    return [each["metadata"]["name"] for each in user.live(kind)["items"]]


def test_validate_decides_what_an_unknown_field_means(user):
    user.apply(config_map("old"))
    files = [config_map(name, a="1") | {"dataa": {"b": "2"}} for name in ("old", "new")]
    run = user.apply(files, code=1)
    assert run.out == "" and run.err.count('unknown field "dataa"') == 2
    assert names_of(user, "cm") == ["old"] and "data" not in user.live("cm/old")
    run = user.apply(files, "--validate=warn")
    assert run.err.count("Warning") == run.err.count('unknown field "dataa"') == 2
    assert user.live("cm/old")["data"] == user.live("cm/new")["data"] == {"a": "1"}
    assert user.apply(files, "--validate=false", "--fail-when-unchanged", code=2).err == ""


def test_without_overwrite_only_a_collision_with_somebodys_change_fails(user):
    names = ["changed", "dropped", "agreed", "apart"]
    user.apply([config_map(name, colour="blue", size="s") for name in names])
    for name in names[:3]:
        user.kubectl("patch", "cm", name, "-p", '{"data":{"colour":"red"}}')
    user.kubectl("patch", "cm", "apart", "-p", '{"data":{"theirs":"b"}}')
    files = [
        config_map("changed", colour="green", size="s"),
        config_map("dropped", size="s"),
        config_map("agreed", colour="red", size="l"),
        config_map("apart", colour="green"),
    ]
    items = user.apply(files, "--overwrite=false", "-o=report", code=1).json["items"]
    assert [item["result"] for item in items] == ["failed", "failed", "configured", "configured"]
    for item in items[:2]:
        assert item["error"]["code"] == "WouldOverwrite"
        assert "data.colour" in item["error"]["message"]
        assert user.live(f"cm/{item['name']}")["data"]["colour"] == "red"
    assert user.live("cm/apart")["data"] == {"colour": "green", "theirs": "b"}


@pytest.mark.parametrize(
    ("flags", "manager"), [([], "kubectl-client-side-apply"), (["--field-manager=c i&d"], "c i&d")]
)
def test_every_write_uses_one_field_manager(user, flags, manager):
    for command, colour in [("apply", "blue"), ("apply", "green"), ("set", "red")]:
        user.run(command, "-f", user.file(config_map(colour=colour)), *flags)
    entries = user.live("cm/settings")["metadata"]["managedFields"]
    assert [(each["manager"], each["operation"]) for each in entries] == [(manager, "Update")]


def test_a_selector_picks_objects_by_the_files_labels(user):
    files = [config_map(tier, {"labels": {"tier": tier}}) for tier in ("web", "db", "cache")]
    run = user.apply([*files, config_map("bare")], "-l", "tier,tier notin (db)")
    assert run.lines == ["configmap/web created", "configmap/cache created"]
    assert names_of(user, "cm") == ["cache", "web"]


def test_a_server_dry_run_tells_the_result_and_writes_nothing(user):
    user.apply([config_map("same", a="1"), config_map("other", a="1"), config_map("noted", a="1")])
    before = user.live("cm")
    files = [
        config_map("same", a="1"),
        config_map("other", a="2"),
        config_map("noted", {"creationTimestamp": None}, a="1"),
        workload(),
    ]
    assert user.apply(files, "--dry-run=server", "--detailed-exitcode", code=2).lines == [
        "configmap/same unchanged (server dry run)",
        "configmap/other configured (server dry run)",
        "configmap/noted configured (server dry run)",
        "deployment.apps/shop created (server dry run)",
    ]
    shown = list(yaml.safe_load_all(user.apply(files, "--dry-run=server", "-o=yaml").out))
    assert shown[1]["data"] == {"a": "2"}
    assert main_container(shown[3])["imagePullPolicy"] == "IfNotPresent"
    assert user.live("cm") == before and user.live("deploy/shop") is None


def test_output_is_names_one_object_or_a_list(user):
    files = [workload(), config_map()]
    assert user.apply(files, "-o", "name").lines == ["deployment.apps/shop", "configmap/settings"]
    assert user.apply(config_map(), "-o=json").json["metadata"]["name"] == "settings"
    predicted = user.apply(config_map("new"), "-o=json", "--dry-run=client").json
    assert list(predicted) == ["apiVersion", "data", "kind", "metadata"]
    listed = user.apply(files, "-o=json").json
    assert [listed["kind"], *(e["kind"] for e in listed["items"])] == [
        "List",
        "Deployment",
        "ConfigMap",
    ]


def test_namespaces_and_definitions_go_first_and_output_keeps_input_order(user):
    kind, late = CustomKind(), f"{user.namespace}-late"
    inside = {"namespace": late}
    files = [
        kind.resource(metadata=inside, litres=2),
        config_map(metadata=inside, colour="blue"),
        kind.definition,
        namespace(late),
    ]
    assert user.apply(files).lines == [
        f"kettle.{kind.group}/office created",
        "configmap/settings created",
        f"customresourcedefinition.apiextensions.k8s.io/{kind.plural} created",
        f"namespace/{late} created",
    ]
    assert user.live(f"{kind.plural}/office", "-n", late)["spec"] == {"litres": 2}
    assert user.live("cm/settings", "-n", late)["data"] == {"colour": "blue"}


def test_a_definition_changed_in_the_same_run_guides_the_merge(user):
    tags = {"type": "array", "items": {"type": "string"}}
    kind = CustomKind({"type": "object", "properties": {"tags": tags}})
    name = f"{kind.plural}/office"
    user.apply([kind.definition, kind.resource(tags=["a"])])
    user.apply(kind.resource(tags=["b"]))  # The old schema is now in the cache.
    user.kubectl("patch", name, "--type=merge", "-p", '{"spec":{"tags":["b","theirs"]}}')
    changed = copy.deepcopy(kind.definition)
    schema = changed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    schema["properties"]["tags"]["x-kubernetes-list-type"] = "set"
    schema["properties"]["litres"] = {"type": "integer"}
    user.apply([kind.resource(tags=["c"], litres=2), changed])
    assert user.live(name)["spec"] == {"tags": ["c", "theirs"], "litres": 2}


def test_one_failing_object_does_not_stop_the_others(user):
    files = [
        config_map("first"),
        workload(replicas=-1),
        CustomKind().resource(),
        config_map("lost", {"namespace": f"{user.namespace}-none"}),
        config_map("last"),
    ]
    run = user.apply(files, "--detailed-exitcode", code=1)
    assert run.lines == ["configmap/first created", "configmap/last created"]
    errors = run.err.splitlines()
    assert len(errors) == 3 and all(line.startswith("error: ") for line in errors)
    assert "spec.replicas" in errors[0] and "Kettle" in errors[1] and "not found" in errors[2]
    assert names_of(user, "cm") == ["first", "last"]


def test_an_update_without_its_schema_fails_and_a_create_needs_none(user):
    def no_schema(exchange):
        if exchange.path.startswith("/openapi/v3/apis/apps"):
            exchange.refuse(404)

    user.apply([workload(), config_map()])
    version = user.version("deploy/shop")
    files = [workload(replicas=2), workload("new"), config_map(a="1")]
    with Proxy(user.lab, no_schema) as proxy:
        flags = ["--server", proxy.url, "--cache-dir=empty", "-o=report"]
        items = user.apply(files, *flags, code=1).json["items"]
    assert [item["result"] for item in items] == ["failed", "created", "configured"]
    assert items[0]["error"]["code"] == "NoSchema"
    assert user.version("deploy/shop") == version
