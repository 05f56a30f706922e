"""Server-side apply, and moving an object to it and back."""

import pytest

from tests.support.objects import CustomKind, config_map, main_container, secret, workload
from tests.support.user import LAST_APPLIED
from tests.support.writes import items, label, live_map, map_path, meddle, owners

SERVER = "--server-side"
UNCHANGED = "--fail-when-unchanged"


def autoscaler():
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "shop"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 9},
    }


def test_results_and_exit_codes_are_those_of_client_side_apply(user):
    kind = CustomKind()

    def objects(**values):
        return [config_map(**values), secret(**values), kind.resource(**values)]

    def apply(manifests, code, *flags):
        return user.apply(manifests, SERVER, "--detailed-exitcode", "-o=report", *flags, code=code)

    user.apply(kind.definition)
    created = apply(objects(a="1", b="2"), 2).json["items"]
    assert {(item["result"], item["method"]) for item in created} == {("created", "server-side")}
    before = live_map(user)
    assert user.last_applied("configmap/settings")["data"] == {"a": "1", "b": "2"}
    assert apply(objects(a="1", b="2"), 0).json["summary"] == {"unchanged": 3}
    for mode in ("client", "server"):
        assert apply(objects(a="1"), 2, f"--dry-run={mode}").json["summary"] == {"configured": 3}
    assert live_map(user) == before
    changed = items(apply(objects(a="1"), 2))
    assert changed["settings"]["changes"] == [{"path": "data.b", "before": "2"}]
    assert list(user.live("secret/login")["data"]) == ["a"]
    assert user.live(f"{kind.plural}/office")["spec"] == {"a": "1"}


@pytest.mark.parametrize(
    ("first", "then"), [(None, None), ("ci", None), (None, "ci"), ("ci", "ci")], ids=str
)
def test_migration_removes_what_was_dropped_and_nothing_of_others(user, first, then):
    container = {
        "env": [{"name": "OURS", "value": "1"}],
        "livenessProbe": {"httpGet": {"port": 80}},
    }
    old = workload(metadata={"labels": {"ours": "1"}}, container=container, minReadySeconds=5)
    flags = [SERVER, *([f"--field-manager={then}"] if then else [])]
    user.kubectl("apply", "-f", user.file(old), *([f"--field-manager={first}"] if first else []))
    user.kubectl("label", "deployment/shop", "theirs=1")
    user.kubectl("set", "env", "deployment/shop", "THEIRS=1")
    user.kubectl("patch", "deployment/shop", "-p", '{"spec":{"minReadySeconds":9}}')

    new = workload(container={"image": "example.invalid/shop:2"})
    assert user.apply(new, *flags).lines == ["deployment.apps/shop configured"]
    live = user.live("deployment/shop")
    assert live["metadata"]["labels"] == {"theirs": "1"}
    assert main_container(live)["env"] == [{"name": "THEIRS", "value": "1"}]
    assert main_container(live)["image"] == "example.invalid/shop:2"
    assert "livenessProbe" not in main_container(live)
    assert "minReadySeconds" not in live["spec"]
    assert user.last_applied("deployment/shop")["spec"] == new["spec"]
    user.apply(new, *flags, UNCHANGED, code=2)
    assert user.live("deployment/shop") == live


def test_a_field_dropped_after_the_migration_goes_with_its_defaults(user):
    probed = workload(container={"livenessProbe": {"httpGet": {"port": 80}}})
    user.apply(probed)
    user.apply(probed, SERVER)
    user.apply(probed, SERVER, "--dry-run=client", UNCHANGED, code=2)
    user.apply(workload(), SERVER)
    assert "livenessProbe" not in main_container(user.live("deployment/shop"))


def test_fields_that_are_about_to_go_do_not_make_the_migration_invalid(user):
    user.apply(workload(container={"livenessProbe": {"httpGet": {"port": 80}}}))
    before = user.live("deployment/shop")
    probe = {"livenessProbe": {"tcpSocket": {"port": 80}}}
    new = workload(container=probe, strategy={"type": "Recreate"})
    assert "configured" in user.apply(new, SERVER, "--dry-run=server").out
    assert user.live("deployment/shop") == before
    user.apply(new, SERVER)
    live = user.live("deployment/shop")
    assert live["spec"]["strategy"] == {"type": "Recreate"}
    assert "httpGet" not in main_container(live)["livenessProbe"]


@pytest.mark.parametrize("first", [[], [SERVER]], ids=["client-side", "server-side"])
def test_replicas_left_to_an_autoscaler_stay(user, first):
    user.apply([workload(replicas=4), autoscaler()], *first)
    preview = user.apply(workload(), SERVER, "--dry-run=server", "-o=json")
    assert preview.json["spec"]["replicas"] == 4
    assert "HorizontalPodAutoscaler shop" in user.apply(workload(), SERVER).err
    user.apply(workload(), SERVER, UNCHANGED, code=2)
    assert user.live("deployment/shop")["spec"]["replicas"] == 4


def test_conflicts_and_mistakes_leave_even_the_ownership_untouched(user):
    names = ("settings", "invalid", "typo")
    user.apply([config_map(name, colour="blue", dropped="x") for name in names])
    meddle(user, map_path(user), {"data": {"colour": "green"}})
    before = [live_map(user, name) for name in names]
    changed = [
        config_map(colour="red"),
        config_map("invalid", {"labels": {"a": "has spaces"}}),
        {**config_map("typo"), "dtaa": {}},
    ]
    errors = {
        n: i["error"] for n, i in items(user.apply(changed, SERVER, "-o=report", code=1)).items()
    }
    assert errors["settings"]["code"] == "FieldConflict"
    assert all(
        w in errors["settings"]["message"] for w in ("data.colour", "somebody", "--force-con")
    )
    assert "metadata.labels" in errors["invalid"]["message"]
    assert "dtaa" in errors["typo"]["message"]
    assert [live_map(user, name) for name in names] == before
    user.apply(changed[0], SERVER, "--force-conflicts")
    assert live_map(user)["data"] == {"colour": "red"}


def test_a_second_manager_with_a_file_of_its_own_removes_nothing(user):
    user.apply(config_map(a="1", b="2"))
    user.apply(config_map(a="1", b="2"), SERVER)
    meddle(user, map_path(user), {"data": {"b": "edited"}})
    user.apply(config_map(c="3"), SERVER, "--field-manager=second")
    assert live_map(user)["data"] == {"a": "1", "b": "edited", "c": "3"}


def test_a_version_in_the_file_is_a_precondition(user):
    user.apply(config_map(a="1"))
    pin = {"resourceVersion": user.version("configmap/settings")}
    user.apply(config_map(metadata=pin, a="2"), SERVER)
    assert "resourceVersion" in user.apply(config_map(metadata=pin, a="3"), SERVER, code=1).err
    assert live_map(user)["data"] == {"a": "2"}


def test_owned_fields_stand_in_for_a_missing_annotation(user):
    user.kubectl("apply", SERVER, "-f", user.file(config_map(a="1", b="2")))
    meddle(user, map_path(user), {"data": {"theirs": "3"}})
    view = user.run("view", "configmap/settings", "-o=json")
    assert view.json["data"] == {"a": "1", "b": "2"}
    user.run("diff", "-f", "input.yaml")
    diff = user.run("diff", "-f", user.file(config_map(a="1")), "-o=report", code=1)
    assert diff.json["items"][0]["changes"] == [{"path": "data.b", "before": "2"}]
    applied = user.apply(config_map(a="1"))
    assert all("stand in" in run.err for run in (view, diff, applied))
    assert live_map(user)["data"] == {"a": "1", "theirs": "3"}
    assert user.kubectl("apply", "-f", "input.yaml").out == "configmap/settings unchanged\n"


def test_a_strangers_server_side_fields_are_not_ours_to_remove(user):
    user.kubectl("apply", SERVER, "--field-manager=operator", "-f", user.file(config_map(a="1")))
    user.apply(config_map(b="2"))
    assert live_map(user)["data"] == {"a": "1", "b": "2"}


@pytest.mark.parametrize("flags", [[], ["--field-manager=ci"]], ids=["default", "custom"])
def test_an_object_outgrows_the_annotation_and_shrinks_back(user, flags):
    blob = "x" * 270_000
    user.apply(config_map(metadata={"labels": {"ours": "1"}}, blob="small", first="1"), *flags)
    label(user, map_path(user), "theirs")
    meddle(user, map_path(user), {"data": {"blob": "edited", "theirs": "1"}})
    before, large = live_map(user), config_map(blob=blob, second="2")

    refused = user.apply(large, "--no-fallback", *flags, code=1)
    assert "262144" in refused.err and SERVER in refused.err
    assert live_map(user) == before

    run = user.apply(large, "-o=report", *flags)
    live = live_map(user)
    assert run.json["items"][0]["method"] == "server-side"
    assert "too large" in run.err
    assert live["data"] == {"blob": blob, "second": "2", "theirs": "1"}
    assert live["metadata"]["labels"] == {"theirs": "yes"}
    assert LAST_APPLIED not in live["metadata"].get("annotations", {})
    user.apply(large, UNCHANGED, *flags, code=2)
    assert live_map(user) == live

    user.apply(config_map(blob="small", third="3"), *flags)
    assert live_map(user)["data"] == {"blob": "small", "third": "3", "theirs": "1"}
    assert user.last_applied("configmap/settings")["data"] == {"blob": "small", "third": "3"}

    user.apply(config_map(blob=blob), *flags)
    assert live_map(user)["data"] == {"blob": blob, "theirs": "1"}
    assert "f:theirs" in owners(live_map(user))["somebody", "Update"]["f:data"]


def test_comments_survive_the_move(user):
    text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n{}data:\n  a: x  # why\n"
    user.apply(text.format("  annotations: {dropped: soon}\n"), "--keep-comments")
    user.apply(text.format(""), SERVER, "--field-manager=ci")
    annotations = live_map(user)["metadata"]["annotations"]
    assert set(annotations) == {"kubectl-lastapplied/comments", LAST_APPLIED}
    user.apply(text.format(""), SERVER, "--field-manager=ci", UNCHANGED, code=2)


def test_a_field_that_lost_its_owner_on_the_way_is_still_removed(user):
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]
    full = [config_map(a="1", b="2"), workload(container={"env": env})]
    less = [config_map(a="1"), workload(container={"env": env[:1]})]
    user.apply(full)
    user.run("set", "-f", user.file(less))
    user.apply(full)
    user.apply(less, SERVER)
    assert user.live("cm/settings")["data"] == {"a": "1"}
    assert main_container(user.live("deploy/shop"))["env"] == env[:1]
    user.apply(less, SERVER, UNCHANGED, code=2)


def test_a_null_that_kubectl_stores_in_a_custom_resource_stays(user):
    kind = CustomKind()
    user.apply(kind.definition)
    file = user.file(kind.resource(values={"probe": None, "size": 1}))
    user.kubectl("apply", SERVER, "-f", file)
    stored = user.live(f"{kind.plural}/office")["spec"]
    user.run("apply", SERVER, "--save-config=false", "-f", file, UNCHANGED, code=2)
    user.run("apply", SERVER, "-f", file)
    assert user.live(f"{kind.plural}/office")["spec"] == stored


def test_a_null_comes_and_goes_in_a_custom_resource_without_a_record(user):
    kind = CustomKind()
    user.apply(kind.definition)
    for values in ({"size": 1}, {"size": 1, "probe": None}, {"size": 1}):
        user.apply(kind.resource(values=values), SERVER, "--save-config=false", UNCHANGED)
        assert user.live(f"{kind.plural}/office")["spec"]["values"] == values
        user.apply(kind.resource(values=values), SERVER, "--save-config=false", UNCHANGED, code=2)


def test_a_secret_recorded_as_data_does_not_differ_from_its_file(user):
    user.apply(secret(word="dummy"))
    user.apply(secret(word="dummy"), SERVER)
    assert user.run("diff", "-f", "input.yaml").out == ""
    user.run("diff", "-f", user.file(secret(word="other")), code=1)
