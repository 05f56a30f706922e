"""What counts as a mention of a namespace, and as a binding of its ServiceAccounts."""

import pytest

from kubectl_lastapplied.core.export.namespace import binds_accounts_of, mentions, without_namespace
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.schema import UNKNOWN
from tests.support.objects import config_map, secret, workload


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        (workload("shop"), []),
        (config_map(a="workshop", b="shop-2", c="my_shop"), []),
        (config_map(a="shop", b="db.shop:5432", c="--in=shop"), ["data.a", "data.b", "data.c"]),
        ({"spec": {"externalName": "db.shop.svc.cluster.local"}}, ["spec.externalName"]),
        ({"spec": {"ref": {"name": "shop", "namespace": "shop"}}}, ["spec.ref.namespace"]),
        ({"subjects": [{"name": "system:serviceaccounts:shop"}]}, ["subjects[0].name"]),
        ({"data": {"DB_HOSTNAME": "db.shop"}}, ["data.DB_HOSTNAME"]),
        ({"namespaceSelector": {"values": ["shop"]}}, ["namespaceSelector.values[0]"]),
        ({**secret(), "data": {"host": "ZGIuc2hvcA==", "key": "/w=="}}, ["data.host"]),
    ],
)
def test_mentions(manifest, expected):
    assert list(map(spell, mentions(manifest, "shop", UNKNOWN))) == expected


@pytest.mark.parametrize(("kind", "left"), [("RoleBinding", None), ("ClusterRoleBinding", "shop")])
def test_only_a_role_bindings_subjects_can_do_without_their_namespace(kind, left):
    subjects = [{"kind": "ServiceAccount", "name": "app", "namespace": n} for n in ("shop", "b")]
    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "subjects": subjects}
    moved = without_namespace({**binding, "metadata": {"name": "app"}}, "shop")
    assert [each.get("namespace") for each in moved["subjects"]] == [left, "b"]


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ({"kind": "ServiceAccount", "name": "app", "namespace": "shop"}, True),
        ({"kind": "ServiceAccount", "name": "shop", "namespace": "other"}, False),
        ({"kind": "User", "name": "system:serviceaccount:shop:app"}, True),
        ({"kind": "User", "name": "system:serviceaccount:shop-2:app"}, False),
        ({"kind": "Group", "name": "system:serviceaccounts:shop"}, True),
        ({"kind": "Group", "name": "system:serviceaccounts"}, False),
    ],
)
def test_bindings(subject, expected):
    assert binds_accounts_of({"subjects": [subject]}, "shop") is expected
