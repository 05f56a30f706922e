"""Which object is meant."""

from functools import lru_cache
from typing import NamedTuple, TypeAlias

from kubectl_lastapplied.core.model.values import Object, as_list, as_map, dig


@lru_cache
def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def is_valid_name(name: str) -> bool:
    """Whether a name can be one segment of a URL, which is all that holds for every kind."""
    return name not in ("", ".", "..") and "/" not in name and "%" not in name


class Ref(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> "Ref":
        metadata = as_map(obj.get("metadata"))
        return cls(
            str(obj.get("apiVersion") or ""),
            str(obj.get("kind") or ""),
            str(metadata.get("namespace") or ""),
            str(metadata.get("name") or ""),
        )

    @property
    def group(self) -> str:
        return group_of(self.api_version)

    @property
    def group_kind(self) -> tuple[str, str]:
        return group_of(self.api_version), self.kind

    @property
    def key(self) -> tuple[str, str, str, str]:
        """Equal for one object, whichever version of its API names it."""
        return group_of(self.api_version), self.kind, self.namespace, self.name

    @property
    def label(self) -> str:
        """As kubectl prints it: `deployment.apps/web`."""
        group = group_of(self.api_version)
        return f"{self.kind.lower()}{'.' if group else ''}{group}/{self.name}"

    @property
    def described(self) -> str:
        return f"{self.label} in {self.namespace}" if self.namespace else self.label


NAMESPACE = ("", "Namespace")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")
PVC = ("", "PersistentVolumeClaim")
PERSISTENT_VOLUME = ("", "PersistentVolume")
CONFIG_MAP = ("", "ConfigMap")
SECRET = ("", "Secret")
POD = ("", "Pod")
JOB = ("batch", "Job")
SERVICE = ("", "Service")
SERVICE_ACCOUNT = ("", "ServiceAccount")
DEPLOYMENT = ("apps", "Deployment")
STATEFUL_SET = ("apps", "StatefulSet")
ADMISSION = "admissionregistration.k8s.io"
RBAC = "rbac.authorization.k8s.io"
# Not every group under k8s.io is Kubernetes' own: Gateway API and volume snapshots are CRDs.
BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "policy"} | {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates"),
        *("coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver"),
        *("networking", "node", "rbac.authorization", "resource", "scheduling", "storage"),
    )
}

GroupKind: TypeAlias = tuple[str, str]
Key: TypeAlias = tuple[str, str, str, str]


def kinds_defined_by(obj: Object) -> dict[tuple[str, str], bool]:
    """Each (apiVersion, kind) that a CRD serves, and whether it is namespaced."""
    if obj.get("kind") != CRD[1] or Ref.of(obj).group_kind != CRD:
        return {}
    spec = obj.get("spec")
    kind, is_namespaced = str(dig(spec, "names", "kind")), dig(spec, "scope") == "Namespaced"
    versions = [each.get("name") for each in as_list(dig(spec, "versions")) if dig(each, "served")]
    return {(f"{dig(spec, 'group')}/{version}", kind): is_namespaced for version in versions}
