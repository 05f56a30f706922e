"""Pasted in the order shown, the remedies succeed, clear their findings and touch nothing else."""

import pytest

from tests.support.auditing import aging_kind, in_version, run_remedy
from tests.support.by_hand import audit, create, found, patch
from tests.support.objects import config_map, secret, service, workload
from tests.support.user import eventually

POD = "/spec/template/spec/containers/0"
MAIN = {
    "ports": [{"name": "http", "containerPort": 80}],
    "resources": {"requests": {"cpu": "1"}, "limits": {"cpu": "1"}},
}
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "other"}


def named(api_version, kind, name, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def replacing(**values):
    return [{"op": "replace", "path": path, "value": value} for path, value in values.items()]


VALID_TOGETHER = [
    (service({"name": "http", "port": 80}), replacing(**{"/spec/ports/0/port": 8080})),
    (workload("port", container=MAIN), replacing(**{f"{POD}/ports/0/containerPort": 8080})),
    (
        workload("cpu", container=MAIN),
        replacing(**{f"{POD}/resources/{side}/cpu": "2" for side in ("requests", "limits")}),
    ),
    (
        named(
            *("autoscaling/v2", "HorizontalPodAutoscaler", "range"),
            scaleTargetRef=TARGET,
            minReplicas=1,
            maxReplicas=2,
        ),
        replacing(**{"/spec/minReplicas": 5, "/spec/maxReplicas": 9}),
    ),
    (
        named("policy/v1", "PodDisruptionBudget", "budget", minAvailable=1, selector={}),
        [{"op": "move", "from": "/spec/minAvailable", "path": "/spec/maxUnavailable"}],
    ),
]


def paste(user, report):
    for each in {each["remedy"]: each for each in report["findings"]}.values():
        run_remedy(user, each)


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_fields_that_are_valid_only_together_get_one_remedy(user, flags):
    user.kubectl("apply", "-f", user.file([each for each, _ in VALID_TOGETHER]), *flags)

    def specs():
        items = user.kubectl("get", "-f=input.yaml", "-o=json").json["items"]
        return [each["spec"] for each in items]

    before = specs()
    for manifest, change in VALID_TOGETHER:
        patch(user, f"{manifest['kind']}/{manifest['metadata']['name']}", change)
    report = audit(user, "-f=input.yaml")
    assert len({each["remedy"] for each in report["findings"]}) == len(VALID_TOGETHER)
    paste(user, report)
    assert specs() == before
    assert audit(user, "-f=input.yaml", code=0)["findings"] == []


def test_a_remedy_leaves_the_files_other_objects_and_other_drift_alone(user):
    file = user.file([workload(name, replicas=2) for name in ("api", "worker")])
    user.kubectl("apply", "--server-side", "-f", file)
    user.kubectl("scale", "-f", file, "--replicas=5")
    user.kubectl("set", "image", "deploy/worker", "main=hot:fix")
    findings = audit(user, "deploy/worker")["findings"]
    run_remedy(user, next(each for each in findings if each["path"] == "spec.replicas"))
    assert [user.live(f"deploy/{name}")["spec"]["replicas"] for name in ("api", "worker")] == [5, 2]
    assert "hot:fix" in str(user.live("deploy/worker")["spec"])


def test_a_scale_gets_one_remedy(user):
    user.apply([workload("auto", replicas=2), workload("plain", replicas=2)])
    user.kubectl("autoscale", "deploy/auto", "--max=9")
    user.kubectl("scale", "deploy", "--all", "--replicas=5")
    report = audit(user, "deploy")
    verbs = {(each["name"], each["remedy"].split()[2]) for each in report["findings"]}
    assert verbs == {("auto", "forget"), ("plain", "revert")}
    paste(user, report)
    assert [user.live(f"deploy/{name}")["spec"]["replicas"] for name in ("auto", "plain")] == [5, 2]
    assert audit(user, "deploy", code=0)["findings"] == []


def test_drift_that_only_all_managers_shows_can_be_seen_and_reverted(user):
    user.apply(config_map(a="1"))
    patch(user, "cm/settings", {"data": {"b": "added"}}, "--field-manager=operator")
    [finding] = audit(user, "cm", "--all-managers")["findings"]
    assert "added" in user.shell("sh", "-c", finding["diff"], code=1).out
    run_remedy(user, finding)
    assert user.live("cm/settings")["data"] == {"a": "1"}


def test_a_remedy_fails_where_its_cluster_is_not_known(user):
    user.apply(config_map(a="1"))
    patch(user, "cm/settings", {"data": {"a": "2"}})
    config = user.lab.config(user.namespace)
    config["contexts"][0]["name"] = config["current-context"] = "eu"
    [finding] = audit(user, "cm")["findings"]
    run_remedy(user, finding, env={"KUBECONFIG": user.write("eu", config)}, code=1)
    assert user.live("cm/settings")["data"] == {"a": "2"}


def test_a_job_that_its_ttl_removed_is_no_drift(user):
    jobs = [named("batch/v1", "Job", "swept", ttlSecondsAfterFinished=0)]
    file = user.file([*jobs, named("batch/v1", "Job", "lost")])
    assert found(audit(user, "-f", file)) == [("lost", "drift")]
    assert "swept" not in user.run("diff", "--drift", "-f", file, code=1).out


def test_every_writer_of_a_version_that_is_no_longer_served_is_found_and_fixed(user):
    kind = aging_kind(user)
    names = ["applied", "chart", "created"]
    kettles = [kind.resource(name, spouts=[{"name": "a"}]) for name in names]
    applied, chart, created = (in_version(each, "v1beta1") for each in kettles)
    user.kubectl("apply", "--server-side", "-f", user.file(applied))
    create(user, chart, flags=["fieldManager=helm"])
    create(user, created, flags=["fieldManager=kubectl-create"])
    patch(user, f"crd/{kind.plural}", replacing(**{"/spec/versions/1/served": False}))
    eventually(lambda: user.read(f"/apis/{kind.group}/v1beta1") is None)

    report = audit(user, kind.plural)
    assert [(each["name"], each["check"], each["severity"]) for each in report["findings"]] == [
        ("applied", "unserved-api", "error"),
        ("chart", "unserved-api", "warning"),
        ("created", "missing", "info"),
        ("created", "unserved-api", "warning"),
    ]
    user.file(kettles)
    paste(user, report)
    assert audit(user, kind.plural, code=0)["findings"] == []
    assert "annotations" not in user.live(f"{kind.plural}/chart")["metadata"]


def test_the_remedies_of_one_object_do_not_get_in_each_others_way(user):
    kind = aging_kind(user)
    kettle = kind.resource(spouts=[{"name": "a", "size": 1}])
    ports = [{"containerPort": 53, "protocol": each} for each in ("TCP", "UDP")]
    manifests = [
        workload(replicas=2, container={"ports": ports}),
        config_map(a="x" * 220_000, b="1"),
    ]
    user.kubectl("apply", "-f", user.file([*manifests, in_version(kettle, "v1beta1")]))
    user.kubectl("autoscale", "deploy/shop", "--max=9")
    user.kubectl("scale", "deploy/shop", "--replicas=5")
    user.kubectl("set", "image", "deploy/shop", "main=hot:fix")
    patch(user, "cm/settings", {"data": {"b": "2"}})
    patch(user, f"kettles.v1beta1.{kind.group}/office", replacing(**{"/spec/spouts/0/size": 2}))

    types = f"deploy,cm,{kind.plural}"
    report = audit(user, types)
    assert len(report["findings"]) == 9
    user.file([workload(container={"ports": ports}), manifests[1], kettle])
    paste(user, report)
    assert audit(user, types, code=0)["findings"] == []
    assert user.live("deploy/shop")["spec"]["replicas"] == 5


def test_a_key_that_moved_to_binary_data_gets_one_remedy(user):
    user.apply(config_map(a="1", b="1"))
    patch(user, "cm/settings", {"data": {"a": None}, "binaryData": {"a": "AA=="}})
    paste(user, audit(user, "cm"))
    assert audit(user, "cm", code=0)["findings"] == []


def test_a_change_that_the_server_would_not_take_back_is_accepted(user):
    size = {"requests": {"storage": "1Gi"}}
    claim = named("v1", "PersistentVolumeClaim", "disk", accessModes=["ReadWriteOnce"])
    claim["spec"]["resources"] = size
    user.apply([config_map(a="1"), secret(a="dummy"), claim])
    patch(user, "cm/settings", {"data": {"a": "2"}, "immutable": True})
    patch(user, "secret/login", {"immutable": True})
    patch(user, "pvc/disk", {"spec": {"volumeName": "by-hand"}})
    user.kubectl("label", "cm/settings", "tier=gold")
    report = audit(user, "cm,secrets,pvc")
    reverted = [each["path"] for each in report["findings"] if " revert " in each["remedy"]]
    assert (reverted, len(report["findings"])) == (["metadata.labels.tier"], 5)
    paste(user, report)
    assert audit(user, "cm,secrets,pvc", code=0)["findings"] == []


def test_the_remedy_for_a_charts_version_leaves_a_hand_edit_alone(user):
    kind = aging_kind(user)
    kettle = kind.resource(spouts=[{"name": "a", "size": 1}])
    create(user, in_version(kettle, "v1beta1"), flags=["fieldManager=helm"])
    patch(user, f"{kind.plural}/office", replacing(**{"/spec/spouts/0/size": 2}))
    user.file(kettle)
    paste(user, audit(user, kind.plural, "--fail-on=info"))
    assert audit(user, kind.plural, code=0)["findings"] == []
    assert user.live(f"{kind.plural}/office")["spec"]["spouts"][0]["size"] == 2


def test_the_remedies_work_after_a_crd_has_dropped_the_version(user):
    kind = aging_kind(user)
    kettles = [kind.resource(name, spouts=[{"name": "a"}]) for name in ("applied", "shared")]
    applied, shared = (in_version(each, "v1beta1") for each in kettles)
    user.apply(applied, "--server-side")
    create(user, shared, flags=["fieldManager=operator"])
    user.kubectl("label", f"kettles.v1beta1.{kind.group}/shared", "tier=gold")
    patch(user, f"crd/{kind.plural}", [{"op": "remove", "path": "/spec/versions/1"}])
    eventually(lambda: user.read(f"/apis/{kind.group}/v1beta1") is None)

    report = audit(user, kind.plural)
    assert len(report["findings"]) == 3
    user.file(kettles)
    paste(user, report)
    assert audit(user, kind.plural, code=0)["findings"] == []
    user.apply(kettles[0], "--server-side")
