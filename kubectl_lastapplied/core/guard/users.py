"""Who still needs a ConfigMap, Secret, ServiceAccount or PVC, among a namespace's workloads."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kubectl_lastapplied.core.guard.references import needs_of, pod_spec_of
from kubectl_lastapplied.core.model.ref import (
    DEPLOYMENT,
    PVC,
    STATEFUL_SET,
    GroupKind,
    Key,
    Ref,
    group_of,
)
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_list,
    as_map,
    dig,
    is_terminating,
    uid_of,
)
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

ROLLING = {DEPLOYMENT, STATEFUL_SET, ("apps", "DaemonSet")}
"""The kinds that replace their pods when their template changes."""
_KEEPS_OLD_TEMPLATES = {("apps", "ReplicaSet"), ("", "ReplicationController")}


class Neighbour(NamedTuple):
    """What matters here of a pod or workload, of which a namespace may have thousands."""

    ref: Ref
    uid: str
    owners: list[Object]
    needs: set[Key]

    @classmethod
    def of(cls, live: Live) -> "Neighbour":
        ref, owners = Ref.of(live), as_list(dig(live, "metadata", "ownerReferences"))
        is_at_zero = ref.group_kind in _KEEPS_OLD_TEMPLATES and dig(live, *REPLICAS) == 0
        needs = set() if is_at_zero or is_terminating(live) else all_needs_of(live)
        return cls(ref, uid_of(live), owners, needs)


def all_needs_of(workload: Object) -> set[Key]:
    """Also has the PVCs that a StatefulSet makes from its templates, as `claims_of` names them."""
    namespace = Ref.of(workload).namespace
    return needs_of(workload) | {(*PVC, namespace, name) for name in claims_of(workload)}


def user_in(users: Mapping[Key, Ref], ref: Ref) -> Ref | None:
    return users.get(ref.key) or users.get((*ref.key[:3], re.sub(r"\d+$", "*", ref.name)))


def users_among(
    neighbours: Sequence[Neighbour],
    listed_kinds: Collection[GroupKind],
    deleted: Mapping[str, str | None],
) -> dict[Key, Neighbour]:
    """Finds a user for each object that has one, and prefers a later neighbour to an earlier one.

    `deleted` has the uid and the cascade of each object that goes. What the garbage collector
    takes after it is no user, and nor is what has lost its owners already.
    """
    by_uid = {each.uid: each for each in neighbours}

    def is_collected(neighbour: Neighbour, seen: frozenset[str]) -> bool:
        return bool(neighbour.owners) and all(takes_along(each, seen) for each in neighbour.owners)

    def takes_along(owner: Object, seen: frozenset[str]) -> bool:
        uid = owner["uid"]
        if uid in deleted:
            return deleted[uid] != "orphan"
        if uid in by_uid:
            return uid not in seen and is_collected(by_uid[uid], seen | {uid})
        return (group_of(owner["apiVersion"]), owner["kind"]) in listed_kinds

    staying = (e for e in neighbours if e.uid not in deleted and not is_collected(e, frozenset()))
    return {need: each for each in staying for need in each.needs}


def holds_old_pods(workload: Object) -> bool:
    """Whether pods of an earlier template go on running, because the rollout is held back."""
    strategy = dig(workload, "spec", "updateStrategy")
    is_held = dig(strategy, "type") == "OnDelete" or dig(strategy, "rollingUpdate", "partition")
    return bool(pod_spec_of(workload) and (is_held or dig(workload, "spec", "paused")))


def ordinals_of(stateful_set: Object) -> range:
    start, count = dig(stateful_set, "spec", "ordinals", "start") or 0, dig(stateful_set, *REPLICAS)
    is_valid = type(start) is int and type(count) in (int, type(None))
    return range(start, start + (1 if count is None else count)) if is_valid else range(0)


def claims_of(workload: Object) -> list[str]:
    """Names the PVCs that a StatefulSet makes from its templates. `*` stands for an ordinal."""
    templates = as_list(dig(workload, "spec", "volumeClaimTemplates"))
    return [f"{dig(each, 'metadata', 'name')}-{Ref.of(workload).name}-*" for each in templates]


def declared_pvcs(live: Object) -> list[str]:
    """Names the PVCs that a StatefulSet or Pod says it takes along."""
    if dig(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
        return claims_of(live)
    volumes = map(as_map, as_list(dig(live, "spec", "volumes")))
    return [f"{Ref.of(live).name}-{each.get('name')}" for each in volumes if "ephemeral" in each]


def is_among(name: str, claims: Collection[str]) -> bool:
    return any(re.fullmatch(re.escape(each).replace(r"\*", r"\d+"), name) for each in claims)
