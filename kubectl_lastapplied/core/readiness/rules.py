"""Readiness as a pure function of the object."""

from collections.abc import Callable, Sequence

from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.merge.recreate import has_finished, has_succeeded
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, CRD, DEPLOYMENT, JOB, POD, PVC, Ref
from kubectl_lastapplied.core.model.values import Object, as_map, dig
from kubectl_lastapplied.core.readiness import workloads
from kubectl_lastapplied.core.readiness.custom import custom
from kubectl_lastapplied.core.readiness.options import ReadyWhen
from kubectl_lastapplied.core.readiness.status import (
    READY,
    UNSEEN,
    State,
    Status,
    condition,
    explanation,
    is_behind,
    observed_generation,
    waiting,
)

AWAITS_CONSUMER = Status(State.READY, "it will be bound when a pod first uses it")


def status_of(obj: Object, ready_when: Sequence[ReadyWhen] = ()) -> Status:
    """Judges a whole object, as the server has it."""
    ref = Ref.of(obj)
    rule = _RULES.get(ref.group_kind) or (_stored if ref.group in BUILT_IN_GROUPS else custom)
    status = _custom_run(obj) if hooks.is_custom_run(obj) else rule(obj)
    if status.is_ready and hooks.runs_once(obj) and not has_finished(obj):
        status = waiting("it is still running" if ref.group_kind == POD else "it is suspended")
    has_run = (
        ref.group_kind == JOB or hooks.is_custom_run(obj)
    ) and status.state is not State.WAITING
    if dig(obj, "metadata", "deletionTimestamp") and not has_run:
        return Status(State.FAILED, "it is being deleted")
    tests = [each for each in ready_when if each.covers(ref)]
    if not tests:
        return status
    reported = [value for each in tests if each.path[0] == "status" for value in each.along(obj)]
    if any(is_behind(each, obj) for each in (obj.get("status"), *reported)):
        return UNSEEN
    if unmet := next(filter(None, (each.unmet(obj) for each in tests)), None):
        return status if status.state is State.FAILED else waiting(unmet)
    is_undated = reported and all(observed_generation(each) is None for each in reported)
    return Status(State.READY, undated=obj["status"] if is_undated else None)


def can_change(obj: Object, ready_when: Sequence[ReadyWhen] = ()) -> bool:
    """Whether there is more to this object's readiness than being stored."""
    ref = Ref.of(obj)
    if any(each.covers(ref) for each in ready_when):
        return True
    if ref.group_kind == ("", "Service"):
        return _is_load_balancer(obj)
    return ref.group_kind in _RULES or ref.group not in BUILT_IN_GROUPS


def unused_pvcs_class(obj: Object) -> str | None:
    """The storage class of a pending PVC for which no pod has been given a node."""
    is_pending = Ref.of(obj).group_kind == PVC and dig(obj, "status", "phase") == "Pending"
    has_node = dig(obj, "metadata", "annotations", "volume.kubernetes.io/selected-node")
    is_unused = is_pending and not has_node and not dig(obj, "spec", "volumeName")
    return dig(obj, "spec", "storageClassName") if is_unused else None


def _stored(_: Object) -> Status:
    return READY


def _custom_run(obj: Object) -> Status:
    if has_succeeded(obj):
        return READY
    said = explanation(condition(obj, "Succeeded") or as_map(obj.get("status")))
    if has_finished(obj):
        return Status(State.FAILED, ": ".join(filter(None, ["it has failed", said])))
    return waiting(said or "it has not finished")


def _pvc(obj: Object) -> Status:
    phase = dig(obj, "status", "phase")
    if phase == "Lost":
        return Status(State.FAILED, "it has lost its volume")
    return READY if phase == "Bound" else waiting("it is not bound")


def _is_load_balancer(obj: Object) -> bool:
    return bool(dig(obj, "spec", "type") == "LoadBalancer")


def _service(obj: Object) -> Status:
    if _is_load_balancer(obj) and not dig(obj, "status", "loadBalancer", "ingress"):
        return waiting("its load balancer has no address")
    return READY


def _crd(obj: Object) -> Status:
    if refusal := condition(obj, "NamesAccepted", "False"):
        return Status(State.FAILED, f"its names are not accepted: {explanation(refusal)}", refusal)
    return READY if condition(obj, "Established", "True") else waiting("it is not established")


def _api_service(obj: Object) -> Status:
    if condition(obj, "Available", "True"):
        return READY
    return waiting(explanation(condition(obj, "Available")) or "it is not available")


_RULES: dict[tuple[str, str], Callable[[Object], Status]] = {
    DEPLOYMENT: workloads.deployment,
    ("apps", "StatefulSet"): workloads.stateful_set,
    ("apps", "DaemonSet"): workloads.daemon_set,
    ("apps", "ReplicaSet"): workloads.replica_set,
    ("", "ReplicationController"): workloads.replica_set,
    JOB: workloads.job,
    POD: workloads.pod,
    PVC: _pvc,
    ("", "Service"): _service,
    CRD: _crd,
    ("apiregistration.k8s.io", "APIService"): _api_service,
}
