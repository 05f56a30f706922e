"""The order of a run: its stages, and within each the batches that go out together."""

from collections.abc import Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.hooks import Hook
from kubectl_lastapplied.core.model.ref import (
    ADMISSION,
    BUILT_IN_GROUPS,
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    PERSISTENT_VOLUME,
    PVC,
    RBAC,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    Ref,
    kinds_defined_by,
)
from kubectl_lastapplied.core.model.values import Object, dig

CONTAINERS = (NAMESPACE, CRD)
"""The kinds whose objects hold others, and so come first and go last."""
_CHECKED_ON_ADMISSION = {
    SERVICE_ACCOUNT,
    ("", "LimitRange"),
    ("", "ResourceQuota"),
    (RBAC, "Role"),
    (RBAC, "ClusterRole"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("node.k8s.io", "RuntimeClass"),
    ("storage.k8s.io", "StorageClass"),
    ("networking.k8s.io", "IngressClass"),
}
_USED_BY_PODS = {
    CONFIG_MAP,
    SECRET,
    SERVICE,
    PERSISTENT_VOLUME,
    PVC,
    (RBAC, "RoleBinding"),
    (RBAC, "ClusterRoleBinding"),
}


def batches(refs: Mapping[int, Ref]) -> list[list[int]]:
    """Groups the objects that do not depend on each other. A kind of unknown needs stands alone."""
    ranks = dict.fromkeys(CONTAINERS, 0)
    ranks |= dict.fromkeys(_CHECKED_ON_ADMISSION, 1) | dict.fromkeys(_USED_BY_PODS, 2)
    found: dict[int, list[int]] = {}
    for index, ref in refs.items():
        found.setdefault(ranks.setdefault(ref.group_kind, len(ranks)), []).append(index)
    return [found[rank] for rank in sorted(found)]


class Phase(IntEnum):
    PRE = 0
    SYNC = 1
    POST = 2
    """Helm's post hooks, which start once the objects are written, or with a wait are ready."""
    READY = 3
    """Argo CD's PostSync hooks, which start once the objects are ready."""
    FAIL = 4
    """Argo CD's SyncFail hooks, which start only after a failure."""


class Slot(NamedTuple):
    """A stage's place in the run. The objects of one slot go out together."""

    phase: Phase
    wave: int = 0
    hook: str = ""
    """Helm goes by name within a weight. A Job and its account often share one, and so a stage."""

    @property
    def name(self) -> str:
        if self.phase is Phase.SYNC:
            return f"wave {self.wave}"
        names = {Phase.READY: "PostSync", Phase.FAIL: "SyncFail"}
        return f"{names.get(self.phase, self.phase.name.lower())} hooks"


def slots_of(ref: Ref, hook: Hook, event: str) -> list[Slot]:
    """Returns the times at which the hook runs on this event."""
    phases = [each for each in Phase if f"{each.name.lower()}-{event}" in hook.times]
    return [Slot(phase, hook.weight, ref.name if hook.is_helms else "") for phase in phases]


def stages(placed: Sequence[tuple[Slot, Ref, Object]]) -> list[tuple[Slot, list[int]]]:
    """Sorts objects into stages, and moves each Namespace and CRD up to the first that needs it."""
    slots = [slot for slot, _, _ in placed]
    if len(set(slots)) > 1:
        first: dict[object, Slot] = {}
        for slot, ref, _ in sorted(placed, key=lambda each: each[0], reverse=True):
            first[ref.namespace] = first[ref.api_version, ref.kind] = slot
        for index, (slot, ref, config) in enumerate(placed):
            provided = [ref.name] if ref.group_kind == NAMESPACE else kinds_defined_by(config)
            slots[index] = min([slot, *(first[each] for each in provided if each in first)])
    found: dict[Slot, list[int]] = {}
    for index, slot in enumerate(slots):
        found.setdefault(slot, []).append(index)
    return sorted(found.items())


def prune_order(objects: Sequence[Object]) -> list[list[int]]:
    """Sorts what is to be deleted into stages, in the reverse of an apply's order.

    Custom resources come first in each wave, so that their operator is there to finalize them. One
    with a finalizer goes before the workloads also if all of those are in later waves.
    """

    workloads = [hooks.wave_of(each) for each in objects if Ref.of(each).group == "apps"]

    def place(obj: Object) -> tuple[bool, int, bool]:
        ref, wave = Ref.of(obj), hooks.wave_of(obj)
        is_held = ref.group not in BUILT_IN_GROUPS and dig(obj, "metadata", "finalizers")
        if is_held and wave < min(workloads, default=wave):
            wave = max(workloads)
        return ref.group_kind in CONTAINERS, -wave, ref.group in BUILT_IN_GROUPS

    found: dict[tuple[bool, int, bool], list[int]] = {}
    for index, obj in enumerate(objects):
        found.setdefault(place(obj), []).append(index)
    return [found[key] for key in sorted(found)]


def prune_batches(refs: Mapping[int, Ref]) -> list[list[int]]:
    """As `batches`, in reverse. Admission comes first, since its webhook may be about to go."""
    admission = {index: ref for index, ref in refs.items() if ref.group == ADMISSION}
    rest = {index: ref for index, ref in refs.items() if index not in admission}
    return batches(admission) + batches(rest)[::-1]
