"""Dropping `replicas` from the file must not scale down what something else scales."""

from tests.support.objects import workload


def autoscaler(name, kind="Deployment"):
    target = {"apiVersion": "apps/v1", "kind": kind, "name": name}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 9},
    }


def test_replicas_stay_only_where_something_else_decides_them(user):
    names = ["both", "targeted", "arriving", "scaled", "other-kind", "alone"]
    existing = [autoscaler("both"), autoscaler("targeted"), autoscaler("other-kind", "StatefulSet")]
    user.apply([workload(name, replicas=3) for name in names] + existing)
    user.kubectl("scale", "deploy/both", "deploy/scaled", "--replicas=7")
    files = [workload(name) for name in names] + [autoscaler("arriving")]
    items = user.apply(files, "-o=report").json["items"]
    counts = {e["metadata"]["name"]: e["spec"]["replicas"] for e in user.live("deploy")["items"]}
    assert [counts[name] for name in names] == [7, 3, 3, 7, 1, 1]
    notes = {item["name"]: " ".join(item.get("notes", [])) for item in items[:-1]}
    assert "stays at 7; it now belongs to HorizontalPodAutoscaler both" in notes["both"]
    assert "belongs to HorizontalPodAutoscaler arriving" in notes["arriving"]
    assert "it now belongs to kubectl" in notes["scaled"]
    assert notes["alone"] == notes["other-kind"] == ""
    assert user.apply(files, "--fail-when-unchanged", code=2).err == ""


def test_replicas_in_the_file_still_win(user):
    user.apply([workload(replicas=3), autoscaler("shop")])
    user.kubectl("scale", "deploy/shop", "--replicas=7")
    user.apply(workload(replicas=3))
    assert user.live("deploy/shop")["spec"]["replicas"] == 3


def test_the_count_stays_if_autoscalers_cannot_be_read(user):
    user.apply(workload(replicas=3))
    user.grant("get,patch", "deployments")
    run = user.apply(workload(), "--context=viewer")
    assert "Warning" not in run.err and "autoscalers cannot be read" in run.err
    assert user.live("deploy/shop")["spec"]["replicas"] == 3


def test_a_scale_that_the_server_did_not_record_is_kept_too(user):
    user.apply(workload(replicas=3))
    user.run("forget", "deploy/shop", "--field=spec.replicas")
    user.apply(workload(replicas=3))
    user.kubectl("scale", "deploy/shop", "--replicas=6")
    assert "stays at 6" in user.apply(workload()).err
    assert user.live("deploy/shop")["spec"]["replicas"] == 6


def test_a_spec_of_the_wrong_type_fails_that_object_alone(user):
    user.apply(workload(replicas=3))
    run = user.apply([workload() | {"spec": 3}, workload("other")], "-o=report", code=1)
    assert [item["result"] for item in run.json["items"]] == ["failed", "created"]
    assert user.live("deploy/shop")["spec"]["replicas"] == 3
