"""The rules that the lab's controllers do not reach."""

import pytest

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.readiness.options import ReadyWhen
from kubectl_lastapplied.core.readiness.rules import status_of

CUSTOM = "example.com/v1 Kettle"
NODES = {"observedGeneration": 2, "desiredNumberScheduled": 3, "currentNumberScheduled": 3}


def live(kind, status, **spec):
    api_version, kind = kind.split()
    head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": "a", "generation": 2}}
    return head | {"spec": spec, "status": status}


def having(name, status="True", **fields):
    return {"conditions": [{"type": name, "status": status, **fields}]}


@pytest.mark.parametrize(
    ("kind", "status", "state"),
    [
        (CUSTOM, {}, "unknown"),
        (CUSTOM, {"conditions": ["odd"], "observedGeneration": "c0ffee"}, "unknown"),
        (CUSTOM, {"observedGeneration": 2}, "ready"),
        (CUSTOM, {"observedGeneration": "1"} | having("Ready"), "waiting"),
        (CUSTOM, having("Ready"), "ready"),
        (CUSTOM, having("Ready", "False"), "waiting"),
        (CUSTOM, having("Reconciling"), "waiting"),
        (CUSTOM, having("Stalled"), "failed"),
        (CUSTOM, having("Stalled", observedGeneration=1), "waiting"),
        ("gateway.networking.k8s.io/v1 Gateway", {}, "unknown"),
        ("networking.k8s.io/v1 Ingress", {}, "ready"),
        ("apps/v1 DaemonSet", NODES | {"updatedNumberScheduled": 3, "numberAvailable": 3}, "ready"),
        (
            "apps/v1 DaemonSet",
            NODES | {"updatedNumberScheduled": 2, "numberAvailable": 3},
            "waiting",
        ),
        ("v1 Pod", having("Ready"), "ready"),
        ("v1 Pod", having("Ready") | {"observedGeneration": 1}, "waiting"),
        ("v1 Pod", {"phase": "Succeeded", "observedGeneration": 1}, "ready"),
        ("v1 Pod", {"phase": "Running"}, "waiting"),
        ("v1 Pod", {"phase": "Failed"}, "failed"),
        ("v1 PersistentVolumeClaim", {"phase": "Bound"}, "ready"),
        ("v1 PersistentVolumeClaim", {"phase": "Pending"}, "waiting"),
        ("v1 PersistentVolumeClaim", {"phase": "Lost"}, "failed"),
        ("v1 Service", {"loadBalancer": {"ingress": [{"hostname": "a.invalid"}]}}, "ready"),
    ],
)
def test_states(kind, status, state):
    assert status_of(live(kind, status, type="LoadBalancer")).state == state


@pytest.mark.parametrize(
    ("test", "is_ready"),
    [
        ("kettle:status.conditions[type=Hot].status=True", True),
        ("Kettle.example.com:status.conditions[0].status=False", False),
        ("Kettle:status.conditions[type=Cold].status=*", False),
        ("Kettle:spec.lid=True", True),
        ("Kettle:spec.cups=0", True),
    ],
)
def test_ready_when(test, is_ready):
    obj = live(CUSTOM, having("Hot"), lid=True, cups=0)
    assert status_of(obj, [ReadyWhen.parse(test)]).is_ready == is_ready


@pytest.mark.parametrize(
    ("kind", "status", "is_ready"),
    [
        ("StatefulSet", {"replicas": 3, "availableReplicas": 3}, True),
        ("StatefulSet", {"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}, False),
        ("StatefulSet", {"replicas": 3, "updatedReplicas": 1, "availableReplicas": 2}, False),
        ("DaemonSet", {"numberAvailable": 3}, True),
        ("DaemonSet", {"updatedNumberScheduled": 1, "numberAvailable": 2}, False),
    ],
)
def test_on_delete_excuses_old_pods_but_not_broken_ones(kind, status, is_ready):
    obj = live(f"apps/v1 {kind}", NODES | status, replicas=3, updateStrategy={"type": "OnDelete"})
    assert status_of(obj).is_ready == is_ready


@pytest.mark.parametrize(
    ("status", "is_ready", "is_undated"),
    [
        (having("Hot", observedGeneration=1), False, False),
        (having("Hot", observedGeneration=2), True, False),
        (having("Hot") | {"observedGeneration": 2}, True, False),
        (having("Hot"), True, True),
    ],
)
def test_ready_when_needs_this_generation(status, is_ready, is_undated):
    test = ReadyWhen.parse("Kettle:status.conditions[type=Hot].status=True")
    found = status_of(live(CUSTOM, status), [test])
    assert (found.is_ready, bool(found.undated)) == (is_ready, is_undated)


@pytest.mark.parametrize("text", ["", "Kettle", "Kettle:a", "a=b", "Kettle:a==b", "Kettle:a..b=c"])
def test_a_malformed_test_is_a_usage_error(text):
    with pytest.raises(UsageError):
        ReadyWhen.parse(text)
