"""Other people's work survives, and what a file dropped goes or is named."""

import pytest

from tests.support.by_hand import create, patch, with_annotation
from tests.support.editors import Editor, kept_text, sed
from tests.support.objects import CustomKind, config_map, main_container, pod_spec, secret, workload
from tests.support.writes import items, live_map

KEYED = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
    "items": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}},
}


def test_edit_apply_writes_only_the_edit_and_names_the_drift_it_left(user):
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    user.apply(workload(container={"args": ["--one", "--x", "--two"], "env": env}, replicas=2))
    user.kubectl("scale", "deployment/shop", "--replicas=9")
    user.kubectl("set", "env", "deployment/shop", "B-", "C=3")
    first = "/spec/template/spec/containers/0/args/0"
    patch(user, "deployment/shop", [{"op": "replace", "path": first, "value": "--fixed"}])
    run = Editor(user, sed("s/shop:1/shop:2/", "s/--two/--three/")).edit("deploy/shop", "--apply")
    live = user.live("deployment/shop")
    container = main_container(live)
    assert (live["spec"]["replicas"], container["image"]) == (9, "example.invalid/shop:2")
    assert container["args"] == ["--fixed", "--x", "--three"]
    assert [each["name"] for each in container["env"]] == ["A", "C"]
    assert all(path in run.err for path in ("spec.replicas", "env[name=B]", "args[0]"))
    assert user.last_applied("deployment/shop")["spec"]["replicas"] == 2
    Editor(user, sed("s/replicas: 2/replicas: 4/")).edit("deploy/shop", "--apply")
    assert user.live("deployment/shop")["spec"]["replicas"] == 4


def test_a_field_saved_in_the_file_meanwhile_is_not_overwritten(user):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  colour: blue\n"
    user.apply(text)
    editor = Editor(user, sed("s/blue/red/") + "; sed -i s/blue/green/ input.yaml")
    run = editor.edit("-f", "input.yaml", "--write-back", code=1)
    assert "data.colour changed in the file" in run.err and "red" in kept_text(run)
    assert (user.folder / "input.yaml").read_text() == text.replace("blue", "green")


def test_a_first_apply_keeps_another_managers_items_and_names_them(user):
    tags = {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}}
    kind = CustomKind({"type": "object", "properties": {"parts": KEYED, "tags": tags}})
    name, mine = f"{kind.plural}/office", {"name": "mine"}
    user.apply(kind.definition)
    user.kubectl(
        "create", "-f", user.file(kind.resource(parts=[mine, {"name": "old"}], tags=["a"]))
    )
    additions = [
        {"op": "add", "path": "/spec/parts/-", "value": {"name": "theirs"}},
        {"op": "add", "path": "/spec/tags/-", "value": "theirs"},
    ]
    patch(user, name, additions, "--field-manager=operator")
    run = user.apply(kind.resource(parts=[mine], tags=["a"]))
    parts = [mine, {"name": "old"}, {"name": "theirs"}]
    assert user.live(name)["spec"] == {"parts": parts, "tags": ["a", "theirs"]}
    assert "unmanaged: spec.parts[name=old], spec.parts[name=theirs], spec.tags[1]" in run.err


def test_an_annotation_of_another_object_is_neither_pruned_nor_forgotten(user):
    labels = {"labels": {"app": "shop"}}
    source = config_map("copy", {**labels, "namespace": "source"}, a="1")
    create(user, with_annotation(config_map("copy", labels, a="1"), source))
    before = live_map(user, "copy")
    user.apply(config_map(metadata=labels), "--prune", "-l", "app=shop")
    run = user.run("forget", "configmap/copy", "--field=data.a", "-o=report", code=1)
    assert items(run)["copy"]["error"]["code"] == "Mismatch"
    assert live_map(user, "copy") == before


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_key_that_kubectl_applied_server_side_as_string_data_goes(user, flags):
    user.kubectl("apply", "--server-side", "-f", user.file(secret(keep="a", revoked="b")))
    user.apply(secret(keep="a"), *flags)
    assert list(user.live("secret/login")["data"]) == ["keep"]


@pytest.mark.parametrize("has_applied_before", [True, False])
def test_a_dropped_field_that_another_manager_holds_is_named(user, has_applied_before):
    as_ci = ("--server-side", "--field-manager=ci")
    user.apply(config_map(a="1", old="2"), "--server-side")
    if has_applied_before:
        user.apply(config_map(a="1", old="2"), *as_ci)
    file = user.file(config_map(a="1"))
    forecast = user.run("diff", "--three-way", "-f", file, *as_ci, code=None)
    run = user.apply(config_map(a="1"), *as_ci)
    for said in (forecast.err, run.err):
        assert "data.old left the file but stays, held by manager kubectl" in said
    assert "- remove" not in forecast.out and live_map(user)["data"]["old"] == "2"


def test_a_setting_dropped_along_with_the_api_version_goes(user):
    def autoscaler(version, **spec):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
        return {
            "apiVersion": f"autoscaling/{version}",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "shop"},
            "spec": {"scaleTargetRef": target, "maxReplicas": 5, **spec},
        }

    def metric(name):
        target = {"type": "Utilization", "averageUtilization": 55}
        return {"type": "Resource", "resource": {"name": name, "target": target}}

    old = autoscaler("v1", targetCPUUtilizationPercentage=55)
    user.apply(old)
    user.apply(autoscaler("v2", metrics=[metric("cpu")]), "--warnings-as-errors")
    user.apply(old, "--warnings-as-errors")
    user.apply(autoscaler("v2"))
    assert metric("cpu") not in user.live("hpa/shop")["spec"]["metrics"]
    user.apply(autoscaler("v2", metrics=[metric("cpu"), metric("memory")]))
    user.apply(old)
    assert user.live("hpa/shop")["spec"]["metrics"] == [metric("cpu")]


def test_the_move_to_server_side_needs_no_managed_fields(user):
    user.apply(config_map(a="1", b="1", c="1"))
    patch(user, "configmap/settings", {"metadata": {"managedFields": [{}]}}, "--type=merge")
    user.apply(config_map(a="1", c="2"), "--server-side")
    assert live_map(user)["data"] == {"a": "1", "c": "2"}


def test_misplaced_secret_values_are_masked_at_any_depth(user):
    user.apply(secret(word="dummy-1"))
    owner = {"apiVersion": "v1", "kind": "A", "name": "a", "uid": "u", "word": "dummy-3"}
    misplaced = {"stringData": {"word": "dummy-2"}, "ownerReferences": [owner], "x": ["dummy-4"]}
    file = user.file({**secret(metadata=misplaced), "type": {"word": "dummy-5"}})
    for command in ("diff", "diff --three-way", "diff -o=report", "diff -o=jsonpatch", "apply"):
        run = user.run(*command.split(), "-f", file, code=None)
        assert "dummy-" not in run.out + run.err and (run.out or run.err)


def test_our_own_words_are_never_masked(user):
    words = secret(a="server", b="one", c="annotation", d="login", e="found")
    user.apply(words, "--server-side")
    run = user.run("diff", "--drift", "-f", "input.yaml")
    assert "server-side manager kubectl owns stand in for one" in run.err
    assert "***" not in user.run("set", "-f", "input.yaml", code=1).err


def test_copies_from_another_group_or_from_a_dump_are_not_pruned(user):
    labelled = {"labels": {"app": "shop"}}
    user.apply(config_map("stays", labelled))
    foreign = config_map("child", labelled) | {"apiVersion": "serving.example.com/v1"}
    create(user, with_annotation(config_map("child", labelled), foreign))
    dump = user.kubectl("get", "cm/stays", "-o=yaml").out
    user.kubectl("create", "-f", "-", stdin=dump.replace("name: stays", "name: backup"))
    user.apply(config_map("stays", labelled), "--prune", "-l", "app=shop")
    assert live_map(user, "child") and live_map(user, "backup")
    assert "describes" in user.run("forget", "cm/child", "--field=metadata.labels", code=1).err


def test_a_secrets_annotation_on_another_kind_is_neither_shown_nor_obeyed(user):
    create(user, with_annotation(config_map("login", a="1", word="x"), secret(word="hunter2")))
    file = user.file(config_map("login", a="2"))
    for command in (("diff", "--three-way"), ("plan",)):
        run = user.run(*command, "-f", file, "-o=report", code=1)
        assert "aHVudGVyMg" not in run.out and "hunter2" not in run.out
    assert "its annotation describes secret/login" in user.run("apply", "-f", file).err
    assert live_map(user, "login")["data"] == {"a": "2", "word": "x"}


@pytest.mark.parametrize("name", ["serviceAccountName", "serviceAccount"])
def test_a_service_account_changes_and_goes_under_server_side_apply(user, name):
    for account in ("admin", "reader", None):
        shop = workload(pod={name: account} if account else {})
        user.apply(shop, "--server-side")
        pod = pod_spec(user.live("deployment/shop"))
        assert pod.get("serviceAccountName") == pod.get("serviceAccount") == account
        user.apply(shop, "--server-side", "--detailed-exitcode")


def test_a_new_server_side_manager_is_told_what_the_former_one_holds(user):
    objects = [config_map(keep="1", old="2"), config_map("shared", a="1", b="2", c="3")]
    user.apply(objects, "--server-side", "--field-manager=ci")
    objects = [config_map(keep="1"), config_map("shared", a="1", mine="4")]
    found = items(user.apply(objects, "--server-side", "--field-manager=cd", "-o=report"))
    assert found["settings"]["warnings"] == ["data.old left the file but stays, held by manager ci"]
    assert "warnings" not in found["shared"]


def test_a_first_apply_names_a_whole_list_whose_item_it_overwrites(user):
    user.kubectl("create", "-f", user.file(workload(container={"args": ["-a"]})))
    theirs = {
        "spec": {"template": {"spec": {"tolerations": [{"key": "gpu", "operator": "Exists"}]}}}
    }
    patch(user, "deployment/shop", theirs, "--field-manager=operator")
    ours = {"tolerations": [{"key": "spot", "operator": "Exists"}]}
    run = user.apply(workload(container={"args": ["-b"]}, pod=ours))
    assert "the file replaces all of spec.template.spec.tolerations" in run.err
