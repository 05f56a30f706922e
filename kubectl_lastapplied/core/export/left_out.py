"""Which objects an export leaves out, since people did not make them or do not manage them."""

import re
from enum import StrEnum

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.labels import ID
from kubectl_lastapplied.core.merge.recreate import has_finished
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, as_list, as_map, dig, omit
from kubectl_lastapplied.core.ownership.authors import (
    deployer_of,
    is_controllers_work,
    writes_files,
)
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of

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


def reason_to_leave_out(live: Live, *, include_managed: bool) -> LeftOut | None:
    """Says why the object is not among those that people made and look after, if it is not."""
    ref, metadata = Ref.of(live), live["metadata"]
    labels, managers = as_map(metadata.get("labels")), managers_of(live)
    if metadata.get("deletionTimestamp"):
        return LeftOut.TERMINATING
    if ID in labels or (labels.get("owner") == "helm" and ref.name.startswith("sh.helm.")):
        return LeftOut.BOOKKEEPING
    if _was_made_for_its_owner(live, managers):
        return LeftOut.CONTROLLER
    if any(each.name == _ADDON_MANAGER for each in managers):
        return LeftOut.CLUSTER
    has_author = any(map(writes_files, managers))
    if not has_author and not annotation.read_own(live):
        if _is_the_clusters(ref, managers) or labels.keys() & _CLUSTER_LABELS:
            return LeftOut.CLUSTER
        if is_controllers_work(live) or (ref.group_kind == ("", "Endpoints") and not managers):
            return LeftOut.CONTROLLER
    if not include_managed and (deployer := deployer_of(live)):
        return LeftOut(f"managed by {deployer}")
    return LeftOut.FINISHED if has_finished(live) else None


def _was_made_for_its_owner(live: Live, managers: list[Manager]) -> bool:
    """As opposed to made by a person, and adopted afterwards or tied to another for clean-up."""
    owners = as_list(live["metadata"].get("ownerReferences"))
    if not owners:
        return False
    authors = list(filter(writes_files, managers))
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


def has_peoples_changes(live: Live) -> bool:
    """For one of the cluster's objects. The server records no change to a bare ServiceAccount."""
    ref = Ref.of(live)
    if ref.group_kind == ("", "ServiceAccount"):
        settings = omit(live, "apiVersion", "kind", "metadata", "secrets")
        return ref.name == "default" and bool(settings or annotation.annotations_of(live))
    return any(each.is_person for each in managers_of(live))
