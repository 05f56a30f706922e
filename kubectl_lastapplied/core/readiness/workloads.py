"""The kinds that run pods: ready when `kubectl rollout status` and kstatus both say so."""

from collections.abc import Iterable

from kubectl_lastapplied.core.guard.users import ordinals_of
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, Object, as_list, dig, is_terminating, uid_of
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

_ON_DELETE = "its strategy is OnDelete, so old pods stay until deleted"


def _count(obj: Object, name: str) -> int:
    return int(dig(obj, "status", name) or 0)


def _replicas(obj: Object) -> int:
    replicas = dig(obj, "spec", "replicas")
    return 1 if replicas is None else int(replicas)


def _is_unseen(obj: Object) -> bool:
    return _count(obj, "observedGeneration") < (dig(obj, "metadata", "generation") or 1)


def _rollout(wanted: int, *, updated: int, present: int, available: int) -> Status:
    if updated < wanted:
        return waiting(f"{updated} of {wanted} pods updated")
    if present > updated:
        return waiting(f"{wanted} of {wanted} pods updated, {present - updated} old still there")
    if present > wanted:
        return waiting(f"scaling down from {present} pods to {wanted}")
    if available < wanted:
        return waiting(f"{available} of {wanted} pods available")
    return READY


def _held_back(note: str, wanted: int, *, present: int, available: int) -> Status:
    """Old pods stay by design, but old or new, all have to run."""
    status = _rollout(wanted, updated=max(wanted, present), present=present, available=available)
    return Status(State.READY, note) if status.is_ready else status


def deployment(obj: Object) -> Status:
    if dig(obj, "spec", "paused"):
        return Status(State.READY, "it is paused, so its rollout was not awaited")
    if _is_unseen(obj):
        return UNSEEN
    progress = condition(obj, "Progressing")
    if progress.get("reason") == "ProgressDeadlineExceeded":
        return Status(State.FAILED, "it exceeded its progress deadline", undated=progress)
    return _rollout(
        _replicas(obj),
        updated=_count(obj, "updatedReplicas"),
        present=_count(obj, "replicas"),
        available=_count(obj, "availableReplicas"),
    )


def stateful_set(obj: Object) -> Status:
    if _is_unseen(obj):
        return UNSEEN
    strategy = dig(obj, "spec", "updateStrategy")
    wanted, present = _replicas(obj), _count(obj, "replicas")
    updated, available = _count(obj, "updatedReplicas"), _count(obj, "availableReplicas")
    if dig(strategy, "type") == "OnDelete" and updated < present:
        return _held_back(_ON_DELETE, wanted, present=present, available=available)
    held = min(dig(strategy, "rollingUpdate", "partition") or 0, wanted)
    if held and wanted - held <= updated < wanted:
        note = f"its partition keeps {wanted - updated} of {wanted} pods on the old version"
        return _held_back(note, wanted, present=present, available=available)
    return _rollout(wanted, updated=updated, present=present, available=available)


def daemon_set(obj: Object) -> Status:
    if _is_unseen(obj):
        return UNSEEN
    wanted, updated = _count(obj, "desiredNumberScheduled"), _count(obj, "updatedNumberScheduled")
    has_old_pods = updated < _count(obj, "currentNumberScheduled")
    available = _count(obj, "numberAvailable")
    if has_old_pods and dig(obj, "spec", "updateStrategy", "type") == "OnDelete":
        return _held_back(_ON_DELETE, wanted, present=wanted, available=available)
    return _rollout(wanted, updated=updated, present=wanted, available=available)


def replica_set(obj: Object) -> Status:
    if _is_unseen(obj):
        return UNSEEN
    wanted, present = _replicas(obj), _count(obj, "replicas")
    available = _count(obj, "availableReplicas")
    return _rollout(wanted, updated=max(wanted, present), present=present, available=available)


def job(obj: Object) -> Status:
    if condition(obj, "Complete", "True"):
        return READY
    # FailureTarget comes first, while the remaining pods are being stopped.
    if failure := condition(obj, "Failed", "True") or condition(obj, "FailureTarget", "True"):
        return Status(State.FAILED, explanation(failure) or "it failed")
    if dig(obj, "spec", "suspend"):
        return Status(State.READY, "it is suspended, so it was not awaited")
    completions = dig(obj, "spec", "completions") or 1
    return waiting(f"{_count(obj, 'succeeded')} of {completions} pods completed")


def pod(obj: Object) -> Status:
    phase = dig(obj, "status", "phase")
    if phase == "Failed":
        return Status(State.FAILED, "it failed")
    if phase == "Succeeded":
        return READY
    if ready := condition(obj, "Ready", "True"):
        # A running pod can be given another image. Older kubelets name no generation.
        if is_behind(obj["status"], obj):
            return UNSEEN
        return Status(State.READY, undated=None if observed_generation(obj["status"]) else ready)
    if dig(obj, "spec", "schedulingGates"):
        return Status(State.READY, "it has a scheduling gate, so it was not awaited")
    return waiting(f"it is {phase or 'Pending'}")


def stuck_pods(stateful_set: Live, pods: Iterable[Live]) -> list[Live]:
    """Finds the pods of another revision that are not ready, which Kubernetes never replaces."""
    revision = dig(stateful_set, "status", "updateRevision")
    strategy = dig(stateful_set, "spec", "updateStrategy")
    # The pods below a partition are meant to have another revision.
    first = ordinals_of(stateful_set).start + (dig(strategy, "rollingUpdate", "partition") or 0)
    older = {f"{Ref.of(stateful_set).name}-{n}" for n in ordinals_of(stateful_set) if n < first}
    return [
        pod
        for pod in pods
        if dig(strategy, "type") != "OnDelete"
        and Ref.of(pod).name not in older
        and any(
            each["uid"] == uid_of(stateful_set)
            for each in as_list(pod["metadata"].get("ownerReferences"))
        )
        and dig(pod, "metadata", "labels", "controller-revision-hash") != revision
        and not (condition(pod, "Ready", "True") or is_terminating(pod))
    ]
