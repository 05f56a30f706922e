"""Following owner references, to learn what the garbage collector would delete with an object."""

from typing import TypeAlias

from kubectl_lastapplied.cluster.concurrency import Once
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.guard.users import declared_pvcs, is_among
from kubectl_lastapplied.core.model.ref import PVC, Ref
from kubectl_lastapplied.core.model.values import Live, Object, as_list, uid_of
from kubectl_lastapplied.core.plan.order import CONTAINERS

PVCS = Resource("v1", PVC[1], "persistentvolumeclaims", True)

_Owners: TypeAlias = dict[tuple[str, str], list[Object]]
"""The owner references of each object of a type, by its name and uid."""


class OwnerReferences:
    def __init__(self, session: Session) -> None:
        self._session, self._listed = session, Once(self._read)

    def forget(self) -> None:
        self._listed.forget()

    def pvcs_in(self, namespace: str) -> _Owners | None:
        return self._listed((PVCS, namespace))

    def pvcs_of(self, live: Live) -> tuple[str, ...]:
        """Names the PVCs that the garbage collector would delete after the object.

        Without the right to list PVCs, the object's own word has to do.
        """
        ref, declared = Ref.of(live), declared_pvcs(live)
        if ref.group_kind in (PVC, *CONTAINERS):
            return ()
        # The controller gives a StatefulSet's PVCs their owner a moment after the policy changes.
        names = [
            name
            for (name, _), owners in (self.pvcs_in(ref.namespace) or {}).items()
            if uid_of(live) in self._ancestors(ref.namespace, owners) or is_among(name, declared)
        ]
        return tuple(sorted(names) or declared)

    def _ancestors(self, namespace: str, owners: list[Object]) -> set[str]:
        """Returns the uids of these owners and of theirs, as far as the user may list them."""
        found, pending = set[str](), list(owners)
        while pending:
            owner = pending.pop()
            pending += [] if owner["uid"] in found else self.of(namespace, owner)
            found.add(owner["uid"])
        return found

    def of(self, namespace: str, owner: Object) -> list[Object]:
        """Returns the owners of the object that an owner reference names."""
        if not self._session.serves(owner["apiVersion"], owner["kind"]):
            return []
        resource = self._session.discovery.for_kind(owner["apiVersion"], owner["kind"])
        of_kind = self._listed((resource, namespace if resource.namespaced else ""))
        return (of_kind or {}).get((owner["name"], owner["uid"]), [])

    def _read(self, place: tuple[Resource, str]) -> _Owners | None:
        """Returns None if the user may not list the type."""
        try:
            found = [each["metadata"] for each in self._session.objects(*place, metadata_only=True)]
        except ApiError as error:
            if error.status != 403:
                raise
            return None
        return {(e["name"], e["uid"]): as_list(e.get("ownerReferences")) for e in found}
