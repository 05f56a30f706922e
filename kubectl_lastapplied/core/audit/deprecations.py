"""API versions that are deprecated: Kubernetes' own from a table, and a CRD's from its words."""

import re
from typing import NamedTuple, Self

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.ref import group_of
from kubectl_lastapplied.core.model.values import Object, as_list, dig


class Release(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"v?([1-9])\.([0-9]{1,3})(\.[0-9]+([-+][\w.+-]+)?)?", text)
        if not match:
            raise UsageError(f'--target-version is a release such as 1.32 or v1.32.4, not "{text}"')
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


class Deprecation(NamedTuple):
    words: str
    removed_in: Release | None = None


KNOWN_UP_TO = Release(1, 34)
_FLOW_CONTROL = "FlowSchema PriorityLevelConfiguration"
_REVIEWS = (
    "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"
)
_WEBHOOKS = "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
_WORKLOADS = "DaemonSet Deployment ReplicaSet"
_NO_SUCCESSOR = "Pod Security Admission"
# From https://kubernetes.io/docs/reference/using-api/deprecation-guide/. The replacement is `v1` of
# the same group unless one is given. Where the guide's own has since gone too, this is the last.
_REMOVALS: list[tuple[int, str, str, str]] = [
    (32, "flowcontrol.apiserver.k8s.io/v1beta3", _FLOW_CONTROL, ""),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2", _FLOW_CONTROL, ""),
    (27, "storage.k8s.io/v1beta1", "CSIStorageCapacity", ""),
    (26, "flowcontrol.apiserver.k8s.io/v1beta1", _FLOW_CONTROL, ""),
    (26, "autoscaling/v2beta2", "HorizontalPodAutoscaler", "autoscaling/v2"),
    (25, "autoscaling/v2beta1", "HorizontalPodAutoscaler", "autoscaling/v2"),
    (25, "batch/v1beta1", "CronJob", ""),
    (25, "discovery.k8s.io/v1beta1", "EndpointSlice", ""),
    (25, "events.k8s.io/v1beta1", "Event", ""),
    (25, "node.k8s.io/v1beta1", "RuntimeClass", ""),
    (25, "policy/v1beta1", "PodDisruptionBudget", ""),
    (25, "policy/v1beta1", "PodSecurityPolicy", _NO_SUCCESSOR),
    (22, "admissionregistration.k8s.io/v1beta1", _WEBHOOKS, ""),
    (22, "apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", ""),
    (22, "apiregistration.k8s.io/v1beta1", "APIService", ""),
    (22, "authentication.k8s.io/v1beta1", "TokenReview", ""),
    (22, "authorization.k8s.io/v1beta1", _REVIEWS, ""),
    (22, "certificates.k8s.io/v1beta1", "CertificateSigningRequest", ""),
    (22, "coordination.k8s.io/v1beta1", "Lease", ""),
    (22, "extensions/v1beta1", "Ingress", "networking.k8s.io/v1"),
    (22, "networking.k8s.io/v1beta1", "Ingress IngressClass", ""),
    (22, "rbac.authorization.k8s.io/v1beta1", "ClusterRole ClusterRoleBinding", ""),
    (22, "rbac.authorization.k8s.io/v1beta1", "Role RoleBinding", ""),
    (22, "scheduling.k8s.io/v1beta1", "PriorityClass", ""),
    (22, "storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", ""),
    (16, "apps/v1beta1", "Deployment ReplicaSet StatefulSet", ""),
    (16, "apps/v1beta2", f"{_WORKLOADS} StatefulSet", ""),
    (16, "extensions/v1beta1", _WORKLOADS, "apps/v1"),
    (16, "extensions/v1beta1", "NetworkPolicy", "networking.k8s.io/v1"),
    (16, "extensions/v1beta1", "PodSecurityPolicy", _NO_SUCCESSOR),
]
BUILT_IN = {
    (api_version, kind): Deprecation(
        f"{api_version} is removed in 1.{minor}; use {instead or group_of(api_version) + '/v1'}",
        Release(1, minor),
    )
    for minor, api_version, kinds, instead in _REMOVALS
    for kind in kinds.split()
}


def from_warning(text: str) -> Deprecation:
    """Reads what a server says of a version. Of its own, it also says when they go."""
    match = re.search(r"is deprecated in v[\d.]+\+, unavailable in v(\d+)\.(\d+)\+", text)
    return Deprecation(text, Release(int(match[1]), int(match[2])) if match else None)


def warning_for(definition: Object, version: str) -> str | None:
    """Returns the warning that a server would give for this version of a CRD."""
    spec = definition.get("spec")
    versions = as_list(dig(spec, "versions"))
    served = {str(dig(each, "name")): each for each in versions if dig(each, "served")}
    if not dig(served.get(version), "deprecated"):
        return None
    if own := served[version].get("deprecationWarning"):
        return str(own)
    group, kind = dig(spec, "group"), dig(spec, "names", "kind")
    current = [name for name, each in served.items() if not each.get("deprecated")]
    best = max([version, *current], key=_maturity)
    instead = f"; use {group}/{best} {kind}" if best != version else ""
    return f"{group}/{version} {kind} is deprecated{instead}"


def _maturity(version: str) -> tuple[int, ...]:
    match = re.fullmatch(r"v(\d+)(?:(alpha|beta)(\d+))?", version)
    if not match:
        return ()
    return ("alpha", "beta", None).index(match[2]), int(match[1]), int(match[3] or 0)
