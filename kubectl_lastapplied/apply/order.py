"""The order of writes. Objects of one wave do not depend on each other, and go out together."""

from kubectl_lastapplied.core.model.ref import (
    CLAIM,
    CONFIG_MAP,
    DEFINITION,
    NAMESPACE,
    RBAC,
    SECRET,
    VOLUME,
    Ref,
)

FIRST_STAGE = (NAMESPACE, DEFINITION)
_CHECKED_ON_ADMISSION = {
    ("", "ServiceAccount"),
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
    ("", "Service"),
    VOLUME,
    CLAIM,
    (RBAC, "RoleBinding"),
    (RBAC, "ClusterRoleBinding"),
}


def waves(refs: dict[int, Ref]) -> list[list[int]]:
    """Groups the objects into waves. A kind whose needs are not known has one of its own."""
    ranks = dict.fromkeys(FIRST_STAGE, 0)
    ranks |= dict.fromkeys(_CHECKED_ON_ADMISSION, 1) | dict.fromkeys(_USED_BY_PODS, 2)
    found: dict[int, list[int]] = {}
    for index, ref in refs.items():
        found.setdefault(ranks.setdefault(ref.group_kind, len(ranks)), []).append(index)
    return [found[rank] for rank in sorted(found)]
