"""Whether an object may be deleted or replaced.

Every delete asks `reason_to_keep`, whichever command it comes from. The engine looks up the
`Dependents` first, and again just before the request.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum, auto

from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.model.ref import (
    CRD,
    NAMESPACE,
    PERSISTENT_VOLUME,
    PVC,
    GroupKind,
    Ref,
)
from kubectl_lastapplied.core.model.values import Object, as_list, as_map, dig
from kubectl_lastapplied.core.plan.step import Step, kept, leaving_set

_HOLDS_DATA = {
    NAMESPACE: "deleting a Namespace deletes everything in it",
    CRD: "deleting a CustomResourceDefinition deletes all its resources",
    PERSISTENT_VOLUME: "deleting a PersistentVolume can destroy its data",
    PVC: "deleting a PersistentVolumeClaim can destroy its data",
}
_ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
_FLUX_PRUNE = "kustomize.toolkit.fluxcd.io/prune"
_KEEP_ANNOTATIONS = {
    "helm.sh/resource-policy": "keep",
    _ARGO_OPTIONS: "Prune=false",
    _FLUX_PRUNE: "disabled",
    "cli-utils.sigs.k8s.io/on-remove": "keep",
    "client.lifecycle.config.k8s.io/deletion": "detach",
    "kapp.k14s.io/delete-strategy": "orphan",
    "kluctl.io/skip-delete": "true",
}
_CHOOSE = "say what should happen to them with --cascade=background or --cascade=orphan"


class Purpose(Enum):
    PRUNE = auto()
    UNINSTALL = auto()
    """The whole ApplySet is deleted, so an object that is kept leaves it."""
    REPLACE = auto()
    """The object is created again at once."""


@dataclass(frozen=True)
class Deletion:
    """Why an object would be deleted, and what the user has allowed."""

    purpose: Purpose
    allowed: Collection[GroupKind] = ()
    """The kinds that may go although they can hold data."""
    cascade: str | None = None


@dataclass(frozen=True)
class Dependents:
    """What would go with an object, or break without it."""

    pvcs: tuple[str, ...] = ()
    is_needed: bool = False
    """It is the Namespace or CRD of an object that stays."""
    user: str | None = None
    """An object that stays, and whose pods name this one."""
    grants_our_rights: bool = False
    is_custom: bool = False


def reason_to_keep(live: Object, deletion: Deletion, dependents: Dependents) -> str | None:
    """Says why the object must not be deleted, or returns None if it may be."""
    ref = Ref.of(live)
    if deletion.purpose is Purpose.REPLACE:
        if reason := _HOLDS_DATA.get(ref.group_kind):
            return reason
        if finalizers := dig(live, "metadata", "finalizers"):
            names = ", ".join(finalizers)
            return f"it has the finalizer {names}, so it may never finish being deleted"
        if dependents.grants_our_rights:
            return "your own rights may depend on this binding; have another user replace it"
        if dependents.is_custom and not deletion.cascade:
            return f"a custom resource may own other objects or data; {_CHOOSE}"
    else:
        if mark := _keep_mark(live, deletion.purpose):
            return f"it is marked {mark}"
        if dependents.is_needed:
            return "objects that stay need it"
        if dependents.user:
            return f"{dependents.user} still uses it"
        if ref.group_kind in _HOLDS_DATA and ref.group_kind not in deletion.allowed:
            kind = f"{'' if ref.group else 'core/'}{ref.api_version}/{ref.kind}"
            return f"it may hold data; --prune-allowlist {kind} deletes it"
    if dependents.pvcs and not deletion.cascade:
        names = ", ".join(dependents.pvcs)
        return f"deleting it deletes its PersistentVolumeClaims ({names}); {_CHOOSE}"
    return None


def guarded(step: Step, dependents: Dependents) -> Step:
    """Returns the step that deletes an object, or the one that keeps it in its place."""
    assert step.live and step.deletion
    if reason := reason_to_keep(step.live, step.deletion, dependents):
        leaves = step.deletion.purpose is Purpose.UNINSTALL and set_of(step.live)
        return (leaving_set if leaves else kept)(step.live, f"kept, since {reason}")
    if dependents.pvcs and step.deletion.cascade != "orphan":
        note = f"its PersistentVolumeClaims go with it: {', '.join(dependents.pvcs)}"
        return replace(step, notes=(*step.notes, note))
    return step


def _keep_mark(live: Object, purpose: Purpose) -> str | None:
    """Finds another tool's annotation against deletion. Flux's may also be a label."""
    label = dig(live, "metadata", "labels", _FLUX_PRUNE)
    for key, text in [*annotations_of(live).items(), (_FLUX_PRUNE, label)]:
        words = [_KEEP_ANNOTATIONS.get(key)]
        words += ["Delete=false"] * (key == _ARGO_OPTIONS and purpose is Purpose.UNINSTALL)
        for word in filter(None, words):
            if word.lower() in (each.strip() for each in str(text).lower().split(",")):
                return f"{key}: {word}"
    return None


def declared_pvcs(live: Object) -> list[str]:
    """Names the PVCs that a StatefulSet or Pod says it takes along. `*` stands for an ordinal."""
    name, spec = Ref.of(live).name, as_map(live.get("spec"))
    if dig(spec, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete":
        templates = as_list(spec.get("volumeClaimTemplates"))
        return [f"{dig(each, 'metadata', 'name')}-{name}-*" for each in templates]
    volumes = map(as_map, as_list(spec.get("volumes")))
    return [f"{name}-{each.get('name')}" for each in volumes if "ephemeral" in each]
