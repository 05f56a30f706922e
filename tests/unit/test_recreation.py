"""Which role bindings the caller's rights may depend on, and who owns claims."""

import pytest

from kubectl_lastapplied.core.guard.users import declared_pvcs
from kubectl_lastapplied.core.merge import recreate

ROBOT = {"username": "system:serviceaccount:ci:robot", "groups": ["system:serviceaccounts"]}


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ({"kind": "ServiceAccount", "name": "robot", "namespace": "ci"}, True),
        ({"kind": "ServiceAccount", "name": "robot"}, True),
        ({"kind": "ServiceAccount", "name": "robot", "namespace": "other"}, False),
        ({"kind": "User", "name": "system:serviceaccount:ci:robot"}, True),
        ({"kind": "Group", "name": "system:serviceaccounts"}, True),
        ({"kind": "User", "name": "system:serviceaccounts"}, False),
    ],
)
def test_whom_a_binding_binds(subject, expected):
    binding = {"metadata": {"namespace": "ci"}, "subjects": [subject]}
    assert recreate.binds(binding, ROBOT) is expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}, True),
        ({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}, False),
        ({"volumes": [{"name": "scratch", "ephemeral": {}}]}, True),
        ({"volumes": [{"name": "data", "persistentVolumeClaim": {}}]}, False),
    ],
)
def test_which_specs_take_claims_with_them(spec, expected):
    templates = [{"metadata": {"name": "data"}}]
    assert bool(declared_pvcs({"spec": {**spec, "volumeClaimTemplates": templates}})) is expected
