"""The order of writes. Objects of one wave do not depend on each other, and go out together."""

from collections import Counter

from kubectl_lastapplied.core.model.ref import CLAIM, DEFINITION, NAMESPACE, SECRET, Ref

_RBAC = "rbac.authorization.k8s.io"
FOUNDATIONS = (NAMESPACE, DEFINITION)
_CHECKED_ON_ADMISSION = {
    ("", "ServiceAccount"),
    ("", "LimitRange"),
    ("", "ResourceQuota"),
    (_RBAC, "Role"),
    (_RBAC, "ClusterRole"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("node.k8s.io", "RuntimeClass"),
    ("storage.k8s.io", "StorageClass"),
    ("networking.k8s.io", "IngressClass"),
}
_USED_BY_PODS = {
    ("", "ConfigMap"),
    SECRET,
    ("", "Service"),
    ("", "PersistentVolume"),
    CLAIM,
    (_RBAC, "RoleBinding"),
    (_RBAC, "ClusterRoleBinding"),
}


def waves(refs: dict[int, Ref]) -> list[list[int]]:
    """Any other kind has a wave of its own, in input order, as its needs are not known."""
    ranks = dict.fromkeys(FOUNDATIONS, 0)
    ranks |= dict.fromkeys(_CHECKED_ON_ADMISSION, 1) | dict.fromkeys(_USED_BY_PODS, 2)
    times_named: Counter[tuple[str, ...]] = Counter()
    found: dict[tuple[int, int], list[int]] = {}
    for index, ref in refs.items():
        rank = ranks.setdefault(ref.group_kind, len(ranks))
        found.setdefault((rank, times_named[ref.key]), []).append(index)
        times_named[ref.key] += 1
    return [found[key] for key in sorted(found)]
