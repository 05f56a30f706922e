"""What names an object that is to be deleted, and whether a prune owns it."""

import pytest

from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.guard import references, users
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import PVC
from kubectl_lastapplied.core.plan.prune import is_member, plan_prune, was_applied_client_side
from kubectl_lastapplied.core.plan.step import Operation
from tests.support.by_hand import with_annotation
from tests.support.objects import config_map, service, workload
from tests.support.rollbacks import database
from tests.support.running import job, plain

PRUNE = Purpose()


@pytest.mark.parametrize(
    ("live", "names"),
    [
        (database(), ["data-db-*"]),
        (database(policy={"whenScaled": "Delete"}), []),
        (plain("v1", "Pod", "p", spec={"volumes": [{"name": "v", "ephemeral": {}}]}), ["p-v"]),
    ],
)
def test_the_pvcs_that_an_object_declares(live, names):
    assert users.declared_pvcs(live) == names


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
    assert users.holds_old_pods(workload(**spec)) is is_held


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


def neighbour(kind, uid, owner=None, **fields):
    """Its owner is a kind and a uid."""
    group = {"Pod": "v1", "Kettle": "example.com/v1"}
    owners = [{"apiVersion": group.get(k, "apps/v1"), "kind": k, "uid": u} for k, u in owner or ()]
    metadata = {"uid": uid, "ownerReferences": owners, **fields.pop("metadata", {})}
    obj = workload(uid, kind, metadata, pod={"serviceAccountName": uid}, **fields)
    return users.Neighbour.of(obj | {"apiVersion": group.get(kind, "apps/v1")})


FAMILY = [
    neighbour("Pod", "pod", [("ReplicaSet", "set")]),
    neighbour("ReplicaSet", "set", [("Deployment", "web")]),
    neighbour("Deployment", "web", replicas=0),
]


@pytest.mark.parametrize(
    ("neighbours", "deleted", "needed"),
    [
        (FAMILY, {}, "pod set web"),
        (FAMILY, {"web": None}, ""),
        (FAMILY, {"web": "orphan"}, "pod set"),
        (FAMILY[:2], {}, ""),
        ([neighbour("ReplicaSet", "old", replicas=0)], {}, ""),
        ([neighbour("Pod", "pod", metadata={"deletionTimestamp": "2020-01-01T00:00:00Z"})], {}, ""),
        ([neighbour("Pod", "pod", [("Kettle", "k")])], {}, "pod"),
        ([neighbour("Pod", "pod", [("Kettle", "k")])], {"k": "background"}, ""),
        ([neighbour("Pod", "pod", [("Kettle", "k"), ("Kettle", "l")])], {"k": None}, "pod"),
        ([neighbour("Pod", "a", [("Pod", "b")]), neighbour("Pod", "b", [("Pod", "a")])], {}, "a b"),
    ],
)
def test_who_still_needs_what_it_names(neighbours, deleted, needed):
    listed = [("", "Pod"), ("apps", "ReplicaSet"), ("apps", "Deployment")]
    assert [key[3] for key in users.users_among(neighbours, listed, deleted)] == needed.split()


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
