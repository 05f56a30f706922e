"""Whether an object may be deleted: the guards, what names it, and whether a prune owns it."""

import pytest

from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import PVC
from kubectl_lastapplied.core.plan import guards, references
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose
from kubectl_lastapplied.core.plan.prune import is_member, plan_prune, was_applied_client_side
from kubectl_lastapplied.core.plan.step import Operation, Step
from tests.support.by_hand import with_annotation
from tests.support.objects import claim, config_map, namespace, service, workload
from tests.support.rollbacks import database
from tests.support.running import job, plain

PRUNE, REPLACE = Deletion(Purpose.PRUNE), Deletion(Purpose.REPLACE)
MAP, PVCS = config_map(), Dependents(pvcs=("data-db-0",))


def marked(key, value, part="annotations"):
    return config_map(metadata={part: {key: value}})


@pytest.mark.parametrize(
    ("live", "deletion", "dependents", "word"),
    [
        (MAP, PRUNE, Dependents(), None),
        (claim(), PRUNE, Dependents(), "--prune-allowlist core/v1/PersistentVolumeClaim"),
        (claim(), Deletion(Purpose.PRUNE, [PVC]), Dependents(), None),
        (claim(), Deletion(Purpose.PRUNE, [PVC]), Dependents(user="db"), "db still uses"),
        (claim(), Deletion(Purpose.REPLACE, [PVC], "orphan"), Dependents(), "destroy its data"),
        (namespace("a"), PRUNE, Dependents(is_needed=True), "objects that stay"),
        (MAP, PRUNE, Dependents(user="web"), "web still uses"),
        (MAP, REPLACE, Dependents(user="web"), None),
        (MAP, PRUNE, PVCS, "data-db-0"),
        (MAP, REPLACE, PVCS, "data-db-0"),
        (MAP, Deletion(Purpose.REPLACE, cascade="orphan"), PVCS, None),
        (MAP, REPLACE, Dependents(grants_our_rights=True), "your own rights"),
        (MAP, REPLACE, Dependents(is_custom=True), "--cascade"),
        (MAP, PRUNE, Dependents(is_custom=True), None),
        (config_map(metadata={"finalizers": ["a/b"]}), REPLACE, Dependents(), "finalizer a/b"),
        (config_map(metadata={"finalizers": ["a/b"]}), PRUNE, Dependents(), None),
        (marked("helm.sh/resource-policy", "keep"), PRUNE, Dependents(), "marked"),
        (marked("helm.sh/resource-policy", "keep"), REPLACE, Dependents(), None),
        (marked("argocd.argoproj.io/sync-options", "A=b, Prune=false"), PRUNE, PVCS, "marked"),
        (marked("argocd.argoproj.io/sync-options", "Prune=true"), PRUNE, Dependents(), None),
        (marked("kustomize.toolkit.fluxcd.io/prune", "disabled", "labels"), PRUNE, PVCS, "marked"),
    ],
)
def test_why_an_object_is_kept(live, deletion, dependents, word):
    reason = guards.reason_to_keep(live, deletion, dependents)
    assert word in reason if word else reason is None


@pytest.mark.parametrize(
    ("cascade", "operation", "notes"),
    [
        (None, Operation.KEEP, 1),
        ("background", Operation.DELETE, 1),
        ("orphan", Operation.DELETE, 0),
    ],
)
def test_pvcs_that_would_go_along_are_named(cascade, operation, notes):
    deletion = Deletion(Purpose.PRUNE, cascade=cascade)
    step = guards.guarded(Step(Operation.DELETE, MAP, deletion=deletion), PVCS)
    assert (step.operation, str(step.notes).count("data-db-0")) == (operation, notes)


@pytest.mark.parametrize(
    ("live", "names"),
    [
        (database(), ["data-db-*"]),
        (database(policy={"whenScaled": "Delete"}), []),
        (plain("v1", "Pod", "p", spec={"volumes": [{"name": "v", "ephemeral": {}}]}), ["p-v"]),
    ],
)
def test_the_pvcs_that_an_object_declares(live, names):
    assert guards.declared_pvcs(live) == names


def needs(obj):
    return {f"{kind}/{name}" for _, kind, _, name in references.needs_of(obj)}


@pytest.mark.parametrize(
    ("container", "pod", "kind"),
    [
        ({"envFrom": [{"configMapRef": {"name": "a"}}]}, {}, "ConfigMap"),
        ({"env": [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "a"}}}]}, {}, "Secret"),
        ({}, {"initContainers": [{"envFrom": [{"secretRef": {"name": "a"}}]}]}, "Secret"),
        ({}, {"imagePullSecrets": [{"name": "a"}]}, "Secret"),
        ({}, {"volumes": [{"name": "v", "secret": {"secretName": "a"}}]}, "Secret"),
        (
            {},
            {"volumes": [{"projected": {"sources": [{"configMap": {"name": "a"}}]}}]},
            "ConfigMap",
        ),
        ({}, {"volumes": [{"persistentVolumeClaim": {"claimName": "a"}}]}, PVC[1]),
        ({}, {"serviceAccountName": "a"}, "ServiceAccount"),
    ],
)
def test_what_pods_need(container, pod, kind):
    obj = workload(container=container, pod=pod)
    nightly = plain("batch/v1", "CronJob", "n", spec={"jobTemplate": {"spec": obj["spec"]}})
    once = job("once") | {"spec": obj["spec"]}
    assert needs(obj) == needs(nightly) == needs(once) == {f"{kind}/a"}
    assert not needs(once | {"status": {"conditions": [{"type": "Failed", "status": "True"}]}})


@pytest.mark.parametrize(
    ("spec", "is_held"),
    [
        ({}, False),
        ({"paused": True}, True),
        ({"updateStrategy": {"type": "OnDelete"}}, True),
        ({"updateStrategy": {"rollingUpdate": {"partition": 1}}}, True),
        ({"updateStrategy": {"rollingUpdate": {"partition": 0}}}, False),
    ],
)
def test_which_rollouts_are_held_back(spec, is_held):
    assert references.holds_old_pods(workload(**spec)) is is_held


@pytest.mark.parametrize(
    ("before", "now", "other", "is_needed"),
    [
        ("", "http://cache:80", service(name="cache"), True),
        ("cache", "cache", service(name="cache"), False),
        ("", "cache-2", service(name="cache"), False),
        ("", "cache", service(name="cache", metadata={"namespace": "elsewhere"}), False),
        ("", "robot", plain("v1", "RoleBinding", "b", subjects=[{"name": "robot"}]), True),
    ],
)
def test_what_an_object_has_come_to_need(before, now, other, is_needed):
    old, new = (config_map(metadata={"namespace": "shop"}, a=text) for text in (before, now))
    assert references.has_come_to_need(new, old, other) is is_needed


@pytest.mark.parametrize(
    ("message", "node_port", "names"),
    [("refused", 30001, ["old"]), ('clashes with "old"', 1, ["old"]), ("an older one", 1, [])],
)
def test_what_is_in_the_way(message, node_port, names):
    doomed = [service({"nodePort": 30001}, name="old"), config_map("old")]
    found = references.in_the_way(message, service({"nodePort": node_port}), doomed)
    assert [ref.name for ref in found] == names


def member(manager="kubectl", operation="Apply", **metadata):
    fields = {"f:metadata": {"f:labels": {f"f:{PART_OF}": {}}}}
    entry = {"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields}
    own = {"uid": "u", "labels": {PART_OF: "set"}, "managedFields": [entry]}
    return config_map(metadata=own | metadata)


@pytest.mark.parametrize(
    ("live", "is_ours", "is_client_side"),
    [
        (member(), True, False),
        (member("kube-controller-manager", "Update"), False, False),
        (member("operator", "Update"), False, False),
        (with_annotation(member(managedFields=[]), config_map()), True, True),
        (with_annotation(member(managedFields=[]), config_map("original")), False, False),
    ],
)
def test_what_a_prune_may_list(live, is_ours, is_client_side):
    assert (is_member(live, "kubectl"), was_applied_client_side(live)) == (is_ours, is_client_side)


@pytest.mark.parametrize(
    ("live", "operation"),
    [
        (member(), Operation.DELETE),
        (None, Operation.DELETE),
        (member(deletionTimestamp="2024-01-01T00:00:00Z"), Operation.NONE),
        (member(labels={PART_OF: "another"}), Operation.KEEP),
        (member("replicator"), Operation.KEEP),
        (member("pipeline"), Operation.DELETE),
    ],
)
def test_the_step_of_a_prune(live, operation):
    assert plan_prune(member(), live, PRUNE, {"pipeline"}).operation is operation


def test_a_new_object_of_the_same_name_is_not_pruned():
    with pytest.raises(Failure, match="created anew"):
        plan_prune(member(), member(uid="new"), PRUNE, ())
