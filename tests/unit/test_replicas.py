"""Whether an autoscaler, or anybody through the scale subresource, decides the replicas."""

import pytest

from kubectl_lastapplied.core.ownership.replicas import autoscaler_of, last_scaler_of, scale_targets

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
UNRECORDED = "whoever scaled it last"


@pytest.mark.parametrize(
    ("target", "is_scaled"),
    [
        (WEB, True),
        (WEB | {"apiVersion": "apps/v1beta2"}, True),
        (WEB | {"apiVersion": "example.com/v1"}, False),
        (WEB | {"kind": "StatefulSet"}, False),
        (WEB | {"name": "other"}, False),
        ({"kind": "Deployment", "name": "web"}, False),
        (None, False),
    ],
)
def test_an_autoscaler_is_matched_by_group_kind_and_name(target, is_scaled):
    autoscaler = {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "busy"},
        "spec": {"scaleTargetRef": target},
    }
    live = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    found = autoscaler_of(live, scale_targets([autoscaler]))
    assert found == ("HorizontalPodAutoscaler busy" if is_scaled else None)


def owner(name, field, **others):
    return {"manager": name, "fieldsV1": {"f:spec": {f"f:{field}": {}}}, **others}


@pytest.mark.parametrize(
    ("managers", "recorded", "expected"),
    [
        ([owner("keda", "replicas", subresource="scale")], 2, "keda"),
        ([owner("keda", "replicas", subresource="scale")], 5, "keda"),
        ([owner("kubectl-edit", "replicas")], 2, None),
        ([owner("keda", "paused", subresource="scale"), owner("ci", "replicas")], 2, None),
        ([owner("ci", "paused")], 2, UNRECORDED),
        ([owner("ci", "paused")], 0, UNRECORDED),
        ([owner("ci", "paused")], 5, None),
        ([owner("ci", "paused")], None, None),
        ([], 2, None),
    ],
)
def test_who_scaled_an_object_to_five(managers, recorded, expected):
    live = {"metadata": {"managedFields": managers}, "spec": {"replicas": 5}}
    last = {"spec": {} if recorded is None else {"replicas": recorded}}
    assert last_scaler_of(live, last) == expected
