"""Whose an object and its fields are: people's, or a controller's."""

import re
from enum import Enum, StrEnum, auto

from kubectl_lastapplied.core.config import annotation, applyset
from kubectl_lastapplied.core.merge.recreate import has_finished
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, as_list, as_map, dig, omit
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of

_CONTROLLER = re.compile(r"controller|operator|injector|provisioner|certgen|^manager$|^pilot-")
# They write people's files, whatever their names say.
_DEPLOYER = re.compile(r"helm|argocd|kustomize-controller|flux|terraform|pulumi|kapp", re.I)
_ADDON_MANAGER = "kube-addon-manager"
_INSTALLERS = ("kubeadm", "kube-apiserver")
# People copy these along with an add-on's manifests, so they count only without an author.
_CLUSTER_LABELS = (
    "addonmanager.kubernetes.io/mode",
    "kube-aggregator.kubernetes.io/automanaged",
    "kubernetes.io/bootstrapping",
)
_CLUSTER_KINDS = {
    ("", "Event"),
    ("", "Node"),
    ("certificates.k8s.io", "CertificateSigningRequest"),
    ("coordination.k8s.io", "Lease"),
    ("events.k8s.io", "Event"),
    ("networking.k8s.io", "IPAddress"),
    ("storage.k8s.io", "CSINode"),
    ("storage.k8s.io", "VolumeAttachment"),
}
_CLUSTER_NAMES = re.compile(
    r"""
    serviceaccount/default\ in\ .* | configmap/kube-root-ca\.crt\ in\ .*
    | (service|endpoints)/kubernetes\ in\ default
    | namespace/(default|kube-system|kube-public|kube-node-lease)
    | priorityclass\.scheduling\.k8s\.io/system-.*
    | serviceaccount/(
        ( attachdetach|certificate|clusterrole-aggregation|cronjob|daemon-set|deployment
        | disruption|endpoint|endpointslice|endpointslicemirroring|ephemeral-volume|expand|job
        | leader-election|namespace|node|pv-protection|pvc-protection|replicaset|replication
        | resource-claim|resourcequota|route|selinux-warning|service|service-account
        | service-cidrs|statefulset|ttl|ttl-after-finished|validatingadmissionpolicy-status
        | volumeattributesclass-protection
        )-controller
        | (generic|pod)-garbage-collector | (legacy-service-account-)?token-cleaner
        | bootstrap-signer | cloud-provider | horizontal-pod-autoscaler
        | persistent-volume-binder | root-ca-cert-publisher
      )\ in\ kube-system
    """,
    re.VERBOSE,
)


class Role(Enum):
    """What a manager's owning a field says about it."""

    APPLIER = auto()
    """It applies server-side, and so owns just what its file spells out."""
    AUTHOR = auto()
    """It writes for a person, and owns the defaults too."""
    HAND = auto()
    CONTROLLER = auto()
    KUBERNETES = auto()


PEOPLE = (Role.APPLIER, Role.AUTHOR, Role.HAND)


class LeftOut(StrEnum):
    """Why an object that nobody named is not exported."""

    CONTROLLER = "made by a controller"
    CLUSTER = "made by the cluster"
    BOOKKEEPING = "kept as a record by Helm or an ApplySet"
    TERMINATING = "being deleted"
    FINISHED = "finished, and would run again"
    HELM = "managed by Helm"
    ARGO = "managed by Argo CD"
    FLUX = "managed by Flux"
    SECRET = "secret"


MANAGED = (LeftOut.HELM, LeftOut.ARGO, LeftOut.FLUX)


def role_of(manager: Manager, all_managers: list[Manager]) -> Role:
    """An unknown manager is a person's script, unless its name or its work is a controller's."""
    if manager.is_kubernetes or manager.subresource == "status":
        return Role.KUBERNETES
    if manager.is_hand_tool:
        return Role.HAND
    if not (manager.is_applier() or _DEPLOYER.search(manager.name)) and (
        _CONTROLLER.search(manager.name)
        or (manager.owns("metadata", "finalizers") and not _owns_content(manager))
        or any(each.name == manager.name and each.subresource == "status" for each in all_managers)
    ):
        return Role.CONTROLLER
    return Role.APPLIER if manager.is_server_side else Role.AUTHOR


def _owns_content(manager: Manager) -> bool:
    return bool(manager.fields.keys() - {"f:metadata", "f:status"})


def is_controllers_work(live: Live) -> bool:
    """Whether controllers wrote all of the object but its metadata, or else all there is."""
    managers = managers_of(live)
    if any(each.is_declarative for each in managers):
        return False
    writers = [each for each in managers if not each.subresource]
    makers = list(filter(_owns_content, writers)) or writers
    return bool(makers) and all(role_of(each, managers) not in PEOPLE for each in makers)


def reason_to_leave_out(live: Live, *, include_managed: bool) -> LeftOut | None:
    """Says why the object is not among those that people made and look after, if it is not."""
    ref, metadata = Ref.of(live), live["metadata"]
    labels, managers = as_map(metadata.get("labels")), managers_of(live)
    if metadata.get("deletionTimestamp"):
        return LeftOut.TERMINATING
    if applyset.ID in labels or (labels.get("owner") == "helm" and ref.name.startswith("sh.helm.")):
        return LeftOut.BOOKKEEPING
    if _was_made_for_its_owner(live, managers):
        return LeftOut.CONTROLLER
    if any(each.name == _ADDON_MANAGER for each in managers):
        return LeftOut.CLUSTER
    has_author = any(m.is_declarative or _DEPLOYER.search(m.name) for m in managers)
    if not has_author and not annotation.read_own(live):
        if _is_the_clusters(ref, managers) or labels.keys() & _CLUSTER_LABELS:
            return LeftOut.CLUSTER
        if is_controllers_work(live) or (ref.group_kind == ("", "Endpoints") and not managers):
            return LeftOut.CONTROLLER
    if not include_managed and (deployer := _deployer_of(live, managers)):
        return deployer
    return LeftOut.FINISHED if has_finished(live) else None


def _was_made_for_its_owner(live: Live, managers: list[Manager]) -> bool:
    """As opposed to made by a person, and adopted afterwards or tied to another for clean-up."""
    owners = as_list(live["metadata"].get("ownerReferences"))
    if not owners:
        return False
    authors = [m for m in managers if m.is_declarative or _DEPLOYER.search(m.name)]
    is_controlled = any(dig(each, "controller") for each in owners)
    return not authors or (
        is_controlled and any(each.owns("metadata", "ownerReferences") for each in authors)
    )


def _is_the_clusters(ref: Ref, managers: list[Manager]) -> bool:
    return (
        ref.group_kind in _CLUSTER_KINDS
        or bool(_CLUSTER_NAMES.fullmatch(ref.described))
        or any(
            each.name in _INSTALLERS or each.name.startswith("api-priority-and-fairness")
            for each in managers
            if not each.subresource
        )
    )


def _deployer_of(live: Live, managers: list[Manager]) -> LeftOut | None:
    """`managed-by: Helm` is no mark, since `helm template` prints it too."""
    labels, annotations = as_map(live["metadata"].get("labels")), annotation.annotations_of(live)
    names = [each.name for each in managers]
    if any(f"{group}.toolkit.fluxcd.io/name" in labels for group in ("kustomize", "helm")):
        return LeftOut.FLUX
    if (
        "argocd.argoproj.io/tracking-id" in annotations
        or "argocd.argoproj.io/instance" in labels
        or ("app.kubernetes.io/instance" in labels and any(n.startswith("argocd") for n in names))
    ):
        return LeftOut.ARGO
    is_hook = "helm.sh/hook" in annotations and "helm" in names
    return LeftOut.HELM if "meta.helm.sh/release-name" in annotations or is_hook else None


def has_peoples_changes(live: Live) -> bool:
    """For one of the cluster's objects. The server records no change to a bare ServiceAccount."""
    ref = Ref.of(live)
    if ref.group_kind == ("", "ServiceAccount"):
        settings = omit(live, "apiVersion", "kind", "metadata", "secrets")
        return ref.name == "default" and bool(settings or annotation.annotations_of(live))
    return any(each.is_hand_tool for each in managers_of(live))
