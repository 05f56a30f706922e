"""Following managedFields down an object, and what owning a field says about who chose it."""

from collections.abc import Sequence
from typing import TypeAlias

from kubectl_lastapplied.core.diff.default_table import BROUGHT_ALONG
from kubectl_lastapplied.core.model.paths import Path, PathStep
from kubectl_lastapplied.core.model.values import Json, Object
from kubectl_lastapplied.core.ownership.authors import Role

FieldOwners: TypeAlias = list[tuple[Role, Object | None]]
"""Who owns a value or part of it, each with its fieldsV1 there: None inside a whole value."""

WHOLE: FieldOwners = [(Role.AUTHOR, None)]

ALLOCATED: dict[str, tuple[str, ...]] = {
    "ServiceSpec": (
        *("clusterIP", "clusterIPs", "healthCheckNodePort", "ipFamilies", "ipFamilyPolicy"),
    ),
    "ServicePort": ("nodePort",),
    "NamespaceSpec": ("finalizers",),
    "PersistentVolumeClaimSpec": ("storageClassName",),
    "IngressSpec": ("ingressClassName",),
}
"""What the server chooses if nobody else does. A dry run cannot tell, as it keeps a chosen one."""


def owners_of(holders: Sequence[tuple[Role, Json]], key: PathStep) -> FieldOwners:
    return [
        (role, fields and fields[key])
        for role, fields in holders
        if fields is None or key in fields
    ]


def was_chosen(name: str, live: Json, holders: FieldOwners, owners: FieldOwners) -> bool:
    """Whether somebody spelled the value out, even if it is the default.

    A server-side applier did; so did a hand tool that changed it in what somebody else made.
    """
    if any(role is Role.APPLIER and fields is not None for role, fields in owners):
        return True
    return (
        not isinstance(live, dict | list)
        and name not in BROUGHT_ALONG
        and any(role is Role.HAND and fields is not None for role, fields in owners)
        and any(role in (Role.AUTHOR, Role.APPLIER) for role, _ in holders)
    )


def is_addition(owners: FieldOwners, path: Path) -> bool:
    """Whether controllers added what only they own, and did not just change a person's value."""
    return (
        all(role is Role.KUBERNETES for role, _ in owners)
        or "metadata" in path
        or any(fields and "." in fields for _, fields in owners)
    )
