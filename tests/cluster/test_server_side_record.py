"""The last-applied annotation under --server-side."""

import pytest

from tests.support.by_hand import drift, patch
from tests.support.objects import CustomKind, config_map, main_container, workload
from tests.support.user import LAST_APPLIED, eventually
from tests.support.webhook import rewrite, webhook
from tests.support.writes import items, live_map

MANAGERS = pytest.mark.parametrize("manager", ["kubectl", "ci"])


def server_side(manager):
    return "--server-side", f"--field-manager={manager}"


def assert_unchanged(user, name, objects, *flags):
    version = user.version(name)
    for dry_run in ("client", "server", "none"):
        user.apply(objects, *flags, f"--dry-run={dry_run}", "--detailed-exitcode")
    assert user.version(name) == version


@MANAGERS
def test_a_removed_field_is_drift_and_a_pending_edit_is_safe(user, manager):
    file = workload(metadata={"creationTimestamp": None}, container={"args": ["serve"]})
    user.apply(file, *server_side(manager))
    assert_unchanged(user, "deploy/shop", file, *server_side(manager))
    user.run("diff", "-f", "input.yaml")
    path = "/spec/template/spec/containers/0"
    patch(user, "deploy/shop", [{"op": "remove", "path": f"{path}/args"}])
    user.kubectl("set", "image", "deploy/shop", "main=hot:fix", "--field-manager=script")
    assert len(drift(user, "deploy/shop")) == 2
    pending = user.file(workload(container={"args": ["serve"], "image": "pending:2"}))
    assert "change of its own" in user.run("accept", "-f", pending, "--write-back", code=1).err
    user.run("revert", "deploy/shop")
    assert main_container(user.live("deploy/shop"))["args"] == ["serve"]
    assert drift(user, "deploy/shop", code=0) == {}


@MANAGERS
def test_a_second_party_leaves_the_record_also_after_a_forget(user, manager):
    second = "ci" if manager == "kubectl" else "kubectl"
    user.apply(config_map(a="1", b="1", c="1"), *server_side(manager))
    for key in "bc":
        user.run("forget", "cm/settings", f"--field=data.{key}")
    user.apply(config_map(theirs="1"), *server_side(second))
    assert_unchanged(user, "cm/settings", config_map(theirs="1"), *server_side(second))
    assert user.last_applied("cm/settings")["data"] == {"a": "1"}
    user.apply(config_map(a="2"), *server_side(manager))
    assert live_map(user)["data"] == {"a": "2", "b": "1", "c": "1", "theirs": "1"}


@MANAGERS
def test_the_record_can_be_left_out_and_goes_when_it_no_longer_fits(user, manager):
    for file, flags in [
        (config_map(a="2"), ["--save-config=false"]),
        (config_map(a="x" * 270_000), []),
    ]:
        user.apply(config_map(a="1"), *server_side(manager))
        user.apply(file, *server_side(manager), *flags)
        assert LAST_APPLIED not in live_map(user)["metadata"].get("annotations", {})
        assert_unchanged(user, "cm/settings", file, *server_side(manager), *flags)
    assert "needs --server-side" in user.apply(config_map(), "--save-config=false", code=1).err


def test_a_prune_by_labels_passes_over_it(user):
    user.apply(config_map("theirs", a="1"), "--server-side")
    user.apply(config_map(), "--prune", "--all")
    assert live_map(user, "theirs")


@MANAGERS
def test_forgotten_entries_outlive_their_map(user, manager):
    labels = {"labels": {"owner": "billing", "tier": "web"}}
    user.apply(config_map("settings", labels, licence="only", colour="red"), *server_side(manager))
    user.run("forget", "cm/settings", "--field=data.licence", "--field=metadata.labels.owner")
    bare = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}}
    plan = user.run("plan", "-f", user.file(bare), *server_side(manager), "-o=report", code=1)
    planned = [change["path"] for change in items(plan)["settings"]["changes"]]
    assert sorted(planned) == ["data.colour", "metadata.labels.tier"]
    user.apply(bare, *server_side(manager))
    live = live_map(user)
    assert (live["data"], live["metadata"]["labels"]) == ({"licence": "only"}, {"owner": "billing"})
    assert_unchanged(user, "cm/settings", bare, *server_side(manager))


@MANAGERS
def test_a_blank_that_admission_filled_stays_through_later_changes(user, manager):
    def fill(request):
        path, value = "/spec/template/spec/tolerations", [{"key": "gpu", "operator": "Exists"}]
        is_new = request["operation"] == "CREATE"
        return rewrite({"op": "add", "path": path, "value": value}) if is_new else None

    with webhook(user, fill, also=("apps", "deployments")):
        for image in ("a:1", "a:2", "a:3"):
            file = workload(container={"image": image}, pod={"tolerations": []})
            user.apply(file, *server_side(manager))
            assert_unchanged(user, "deploy/shop", file, *server_side(manager))
            assert user.live("deploy/shop")["spec"]["template"]["spec"]["tolerations"]
            user.run("diff", "-f", "input.yaml")
            assert drift(user, "deploy/shop", code=0) == {}


@pytest.mark.parametrize("first", [[], ["--save-config=false"]], ids=["recorded", "unrecorded"])
def test_an_object_moves_to_a_version_with_one_more_default(user, first):
    kind = CustomKind({"type": "object", "properties": {"a": {"type": "string"}}})
    old = kind.definition["spec"]["versions"][0] | {"name": "v1beta1", "storage": False}
    new = CustomKind(
        {"type": "object", "properties": {"a": {"type": "string"}, "b": DEFAULTED}}
    ).definition["spec"]["versions"][0]
    kind.definition["spec"]["versions"] = [old, new]
    user.apply(kind.definition)
    beta = kind.resource(a="1") | {"apiVersion": f"{kind.group}/v1beta1"}
    eventually(lambda: user.apply(beta, "--server-side", *first, code=None).code == 0)
    user.apply(kind.resource(), "--server-side", "--preflight")
    assert user.live(f"{kind.plural}/office")["spec"] == {"b": "deny"}


DEFAULTED = {"type": "string", "default": "deny"}


def autoscaler(version, **spec):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
    return {
        "apiVersion": f"autoscaling/{version}",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "h"},
        "spec": {"scaleTargetRef": target, "maxReplicas": 5, **spec},
    }


@pytest.mark.parametrize(
    "flags", [[], ["--server-side"], ["--server-side", "--save-config=false"]], ids=str
)
@pytest.mark.parametrize("is_shared", [False, True])
def test_what_a_move_to_another_version_drops_goes_or_the_apply_fails(user, flags, is_shared):
    target = {"type": "Utilization", "averageUtilization": 50}
    metric = {"type": "Resource", "resource": {"name": "memory", "target": target}}
    user.apply(autoscaler("v2", metrics=[metric]), *flags)
    if is_shared:
        behavior = {"behavior": {"scaleDown": {"selectPolicy": "Disabled"}}}
        patch(user, "hpa.v2.autoscaling/h", {"spec": behavior})
    run = user.apply(autoscaler("v1", targetCPUUtilizationPercentage=70), *flags, code=is_shared)
    spec = user.live("hpa.v2.autoscaling/h")["spec"]
    names = [each["resource"]["name"] for each in spec["metrics"]]
    assert names == (["memory"] if is_shared else ["cpu"])
    assert ("drop it as autoscaling/v2 first" in run.err) is is_shared
