"""Who owns which field after each rewrite of managedFields."""

import copy
import json

import pytest

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import with_metadata
from kubectl_lastapplied.core.ownership import migration, transfer

LAST_APPLIED = "metadata annotations kubectl.kubernetes.io/last-applied-configuration"
COMMENTS = "metadata annotations kubectl-lastapplied/comments"
CLIENT, SERVER = "kubectl-client-side-apply", "kubectl/Apply"
A, B, C, REPLICAS = "spec a", "spec b", "spec c", "spec replicas"
PORTS = {
    "type": "array",
    "x-kubernetes-patch-strategy": "merge",
    "x-kubernetes-list-map-keys": ["port"],
}
SCHEMA = Schema({"properties": {"spec": {"properties": {"ports": PORTS}}}})


def port(number):
    """The paths of a list item and its key."""
    return [f"spec ports {number} .", f"spec ports {number} port"]


def fields_v1(paths):
    tree = {}
    for path in paths:
        node = tree
        for step in path.split():
            key = f'k:{{"port":{step}}}' if step.isdigit() else step if step == "." else f"f:{step}"
            node = node.setdefault(key, {})
    return tree


def config(**spec):
    return {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": spec}


def live(spec, owners):
    """An owner is written NAME, NAME/Apply or NAME/SUBRESOURCE."""
    obj = config(**spec)
    for owner, paths in owners.items():
        name, _, how = owner.partition("/")
        entry = {"manager": name, "operation": "Apply" if how == "Apply" else "Update"}
        entry |= {"subresource": how} if how.islower() else {}
        obj["metadata"].setdefault("managedFields", []).append(
            {**entry, "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": fields_v1(paths)}
        )
    return obj


def check(rewrite, spec, before, after):
    """`after` lists the owners that change; nothing else may, nor may the argument."""
    obj = live(spec, before)
    untouched = copy.deepcopy(obj)
    expected = live(spec, before | after)
    assert json.dumps(rewrite(obj), sort_keys=True, indent=1) == json.dumps(
        expected, sort_keys=True, indent=1
    )
    assert obj == untouched


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({CLIENT: [A, B, C]}, {CLIENT: [A, C]}),
        ({SERVER: [A, B], "kubectl-create": [B]}, {SERVER: [A], "kubectl-create": []}),
        ({"ci": [A, B], "ci/Apply": [B]}, {"ci": [A], "ci/Apply": []}),
        ({"ci/scale": [B], "kubectl-edit": [B], "helm/Apply": [B]}, {}),
        ({CLIENT: ["spec .", B]}, {CLIENT: ["spec"]}),
        ({}, {}),
    ],
)
def test_release_takes_a_forgotten_field_only_from_those_who_apply_files(before, after):
    def forget_b(obj):
        return transfer.release(obj, config(a=1, b=2), config(a=1), SCHEMA, "ci")

    check(forget_b, {"a": 1, "b": 2, "c": 3}, before, after)


def test_release_takes_a_list_item_whole():
    both = [{"port": 1}, {"port": 2}]

    def forget_port(obj):
        return transfer.release(obj, config(ports=both), config(ports=both[:1]), SCHEMA, CLIENT)

    owned = [*port(1), *port(2), "spec ports 2 protocol"]
    check(forget_port, {"ports": both}, {CLIENT: owned}, {CLIENT: port(1)})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({CLIENT: [A, REPLICAS], "ci": [REPLICAS]}, {CLIENT: [A], "ci": []}),
        ({"autoscaler/scale": [REPLICAS], "ci/scale": [REPLICAS]}, {}),
        ({CLIENT: ["spec"]}, {}),
    ],
)
def test_release_replicas(before, after):
    check(lambda obj: transfer.release_replicas(obj, "ci"), {"replicas": 2}, before, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({CLIENT: [A, COMMENTS, LAST_APPLIED]}, {CLIENT: [A, LAST_APPLIED]}),
        ({"anybody": [COMMENTS], SERVER: [A]}, {"anybody": []}),
        ({}, {}),
    ],
)
def test_release_comments(before, after):
    check(transfer.release_comments, {"a": 1}, before, after)


def migrating(last, file, name="kubectl", keep_replicas=False):
    released = [("spec", "replicas")] * keep_replicas

    def migrated(obj):
        is_annotated = "last-applied" in json.dumps(obj)
        live = (
            annotation.with_annotation(obj, annotation.LAST_APPLIED, "{}") if is_annotated else obj
        )
        after = migration.migrate(
            live, config(**last), config(**file), SCHEMA, name, released=released
        )
        return with_metadata(obj, managedFields=after["metadata"]["managedFields"])

    return migrated


# The annotation has a and b, the file drops b, and c is a default or somebody else's.
MIGRATIONS = {
    "defaults lose their owner, and the comments keep theirs": (
        "kubectl",
        {CLIENT: [A, B, C, LAST_APPLIED, COMMENTS]},
        {CLIENT: [COMMENTS], SERVER: [A, B, LAST_APPLIED]},
    ),
    "another manager is given the annotation too": (
        "ci",
        {CLIENT: [A, B, LAST_APPLIED, COMMENTS]},
        {CLIENT: [COMMENTS], "ci/Apply": [A, B, LAST_APPLIED]},
    ),
    "whoever keeps the annotation counts as client-side": (
        "kubectl",
        {"ci": [A, C, LAST_APPLIED]},
        {"ci": [], SERVER: [A, B, LAST_APPLIED]},
    ),
    "a hand edit loses only what the file dropped": (
        "kubectl",
        {"kubectl-edit": [A, B, C, LAST_APPLIED]},
        {"kubectl-edit": [A, C], SERVER: [B, LAST_APPLIED]},
    ),
    "a dropped field with no owner is taken": ("kubectl", {"x": [C]}, {SERVER: [B]}),
    "server-side managers and subresources keep all": (
        "kubectl",
        {"helm/Apply": [B], "x/status": [B]},
        {SERVER: [B]},
    ),
    "an entry of the target is added to where it stands": (
        "kubectl",
        {SERVER: [C], CLIENT: [A]},
        {SERVER: [A, B, C], CLIENT: []},
    ),
    "beside kubectl's server-side manager, another takes nothing": (
        "ci",
        {SERVER: [A, LAST_APPLIED], "kubectl-edit": [B]},
        {},
    ),
    "with nothing to take, no entry is made": ("ci", {SERVER: [A, B]}, {}),
}


@pytest.mark.parametrize(("name", "before", "after"), MIGRATIONS.values(), ids=MIGRATIONS)
def test_migrate(name, before, after):
    check(migrating({"a": 1, "b": 2}, {"a": 1}, name), {"a": 1, "b": 2, "c": 3}, before, after)


@pytest.mark.parametrize(("keep", "taken"), [(False, [A, REPLICAS]), (True, [A])])
def test_migrate_can_leave_replicas_without_an_owner(keep, taken):
    spec = {"a": 1, "replicas": 2}
    rewrite = migrating(spec, {"a": 1}, keep_replicas=keep)
    check(rewrite, spec, {CLIENT: [A, REPLICAS]}, {CLIENT: [], SERVER: taken})


def test_migrate_leaves_other_peoples_items_in_a_dropped_list():
    ports = [{"port": 1}, {"port": 2}]
    rewrite = migrating({"a": 1, "ports": ports[:1]}, {"a": 1})
    before = {CLIENT: [A, *port(1)], "injector": port(2)}
    check(rewrite, {"a": 1, "ports": ports}, before, {CLIENT: [], SERVER: [A, *port(1)]})


@pytest.mark.parametrize(
    ("former", "given_back"),
    [
        ({CLIENT: [A], "kubectl-edit": [B]}, {"kubectl-edit": [B]}),
        ({"helm/Apply": [B], "x/scale": [C]}, {"helm/Apply": [B], "x/scale": [C]}),
        ({SERVER: [B], "kubectl-create": [C], "old-ci": [B, LAST_APPLIED], "ci": [B]}, {}),
        ({"controller/status": ["status ready"]}, {}),
    ],
)
def test_carry_over_leaves_the_creator_only_its_configuration(former, given_back):
    spec = {"a": 1, "b": 2, "c": 3}

    def carry_over(created):
        return transfer.carry_over(created, live(spec, former), config(a=1), SCHEMA, "ci")

    before = {"ci": [A, B, C, LAST_APPLIED]}
    check(carry_over, spec, before, {"ci": [A, LAST_APPLIED], **given_back})


@pytest.mark.parametrize(
    ("former", "after"),
    [
        ({"ci": [A], "kubectl-edit": [B]}, {"ci": [A], "kubectl-edit": [B]}),
        ({SERVER: [A], "ci/Apply": [B]}, {"ci": [], SERVER: [A], "ci/Apply": [B]}),
        ({"ci": [A], "controller/status": ["status ready"]}, {"ci": [A]}),
        ({"ci": [A], "quick": [A]}, {"ci": [A]}),
    ],
)
def test_reinstate_gives_every_field_its_former_owner(former, after):
    spec = {"a": 1, "b": 2, "c": 3}

    def reinstate(restored):
        return transfer.reinstate(restored, live(spec, former), "ci")

    # "quick" has written to the restored object already, and that entry stands.
    check(reinstate, spec, {"ci": [A, B], "quick": [C]}, after)
