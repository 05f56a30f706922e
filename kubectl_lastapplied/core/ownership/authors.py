"""Who wrote an object: a person, a deploy tool or a controller.

`managers.py` reads one entry of managedFields. This judges them together, for export, audit and
prune alike.
"""

import re
from enum import Enum, auto

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.model.values import Live, Object, as_map, dig
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of

_CONTROLLER = re.compile(r"controller|operator|injector|provisioner|certgen|^manager$|^pilot-")
# They write people's files, whatever their names say.
_DEPLOYER = re.compile(r"helm|argocd|kustomize-controller|flux|terraform|pulumi|kapp", re.I)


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


def writes_files(manager: Manager) -> bool:
    """Whether it is kubectl's apply or create, or a deploy tool."""
    return manager.is_declarative or bool(_DEPLOYER.search(manager.name))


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


def deployer_of(live: Object) -> str | None:
    """Names the tool that deploys the object.

    The label `managed-by: Helm` is no proof, since `helm template` prints it too.
    """
    labels, annotations = as_map(dig(live, "metadata", "labels")), annotations_of(live)
    names = [each.name for each in managers_of(live)]
    if any(f"{group}.toolkit.fluxcd.io/name" in labels for group in ("kustomize", "helm")):
        return "Flux"
    if (
        "argocd.argoproj.io/tracking-id" in annotations
        or "argocd.argoproj.io/instance" in labels
        or ("app.kubernetes.io/instance" in labels and any(n.startswith("argocd") for n in names))
    ):
        return "Argo CD"
    is_hook = "helm.sh/hook" in annotations and "helm" in names
    is_marked = "meta.helm.sh/release-name" in annotations or is_hook
    return "Helm" if is_marked and not is_applied_since_helm(live) else None


def is_applied_since_helm(live: Object) -> bool:
    """Whether an apply has taken the object over, so that Helm's marks on it are left over."""
    managers = [each for each in managers_of(live) if not each.subresource]
    appliers = [m for m in managers if m.keeps_the_annotation or m in labellers(live)]
    applied, by_helm = (
        max((each.time or "" for each in group), default="")
        for group in (
            [m for m in appliers if m.name != "helm"],
            [m for m in managers if m.name == "helm"],
        )
    )
    # The times have whole seconds.
    return bool(applied) and (applied > by_helm or (applied == by_helm and bool(labellers(live))))


def is_controllers_copy(live: Object) -> bool:
    """Whether a controller made the object, and so copied any annotation that it has."""
    return bool(dig(live, "metadata", "ownerReferences")) or any(
        manager.name == "kube-controller-manager"
        for manager in managers_of(live)
        if manager.owns("metadata", "annotations", LAST_APPLIED)
    )


def origin_of(live: Object) -> str:
    """Says who looks after an object that has no annotation of its own."""
    managers = managers_of(live)
    if any(manager.name == "helm" for manager in managers):
        return "helm"
    if is_controllers_copy(live):
        return "controller"
    # A controller copies a Helm release's marks to what it makes.
    writers = [each for each in managers if not each.subresource]
    if deployer_of(live) == "Helm" and not (writers and all(m.is_kubernetes for m in writers)):
        return "helm"
    if any(manager.is_server_side for manager in managers):
        return "server-side"
    return "hand" if any(manager.is_declarative for manager in managers) else "system"


def labellers(live: Object) -> list[Manager]:
    """Lists the managers that gave the object its ApplySet's label."""
    return [each for each in managers_of(live) if each.owns("metadata", "labels", PART_OF)]
