"""The one namespace of an export, and notes on what it has outside itself."""

from collections.abc import Iterator

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import NAMESPACES, Session
from kubectl_lastapplied.core.config.applyset import PART_OF
from kubectl_lastapplied.core.export.namespace import binds_accounts_of
from kubectl_lastapplied.core.model.errors import Failure, UsageError
from kubectl_lastapplied.core.model.ref import RBAC, Ref
from kubectl_lastapplied.core.model.values import as_map, dig, omit

_BINDINGS = Resource(f"{RBAC}/v1", "ClusterRoleBinding", "clusterrolebindings", False)


def only_namespace(refs: list[Ref], default: str) -> str:
    found = sorted({each.namespace for each in refs} - {""})
    if len(found) > 1:
        raise UsageError(f"--omit-namespace takes one namespace; these are in {', '.join(found)}")
    return found[0] if found else default


def not_included(session: Session, namespace: str, exported: list[Ref]) -> Iterator[str]:
    """Notes on the Namespace's labels and its ServiceAccounts' ClusterRoleBindings."""
    ref = NAMESPACES.ref("", namespace)
    try:
        live = None if ref in exported else session.api(NAMESPACES, ref, metadata_only=True).get()
        labels = omit(
            as_map(dig(live, "metadata", "labels")), "kubernetes.io/metadata.name", PART_OF
        )
        if pairs := [f"{key}={value}" for key, value in labels.items()]:
            yield f"not included: the labels of {ref.label}: {', '.join(pairs)}"
    except Failure as error:
        yield f"could not check the labels of {ref.label} ({error.code})"
    try:
        bindings = session.objects(_BINDINGS, "", quiet=True)
        refs = [Ref.of(each) for each in bindings if binds_accounts_of(each, namespace)]
        if names := ", ".join(each.name for each in refs if each not in exported):
            yield f"not included: ClusterRoleBindings of ServiceAccounts in {namespace}: {names}"
    except Failure as error:
        yield f"could not check for ClusterRoleBindings of its ServiceAccounts ({error.code})"
