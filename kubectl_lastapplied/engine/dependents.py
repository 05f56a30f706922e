"""Looking up what would go with an object, or break without it, for the guards."""

import re
from collections.abc import Mapping

from kubectl_lastapplied.cluster.concurrency import Once
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.ref import NAMESPACE, PVC, Key, Ref
from kubectl_lastapplied.core.model.values import Live, Object, dig, uid_of
from kubectl_lastapplied.core.plan.guards import Dependents, declared_pvcs, guarded
from kubectl_lastapplied.core.plan.order import CONTAINERS
from kubectl_lastapplied.core.plan.references import (
    NAMED_BY_PODS,
    holds_old_pods,
    needs_of,
    pod_selector,
    pod_spec_of,
)
from kubectl_lastapplied.core.plan.step import Step

_PVCS = Resource("v1", PVC[1], "persistentvolumeclaims", True)
_PODS = Resource("v1", "Pod", "pods", True)


class Remaining:
    """The objects of a run that stay, as far as the run has come."""

    def __init__(self, session: Session, objects: Mapping[Key, Object]) -> None:
        self._session = session
        self.objects = dict(objects)
        self._users: dict[Key, Ref] | None = None
        self._old_pods = Once(self._read_old_pods)

    def put(self, key: Key, obj: Object | None) -> None:
        """Notes what the object is now. None is for one that is gone."""
        if pod_spec_of(obj or {}) or pod_spec_of(self.objects.get(key, {})):
            self._users = None
        if obj:
            self.objects[key] = obj
        else:
            self.objects.pop(key, None)

    def guarded(self, step: Step) -> Step:
        """Returns the step that deletes an object, or the one that keeps it."""
        assert step.live
        live, ref = step.live, Ref.of(step.live)
        dependents = Dependents(
            owned_pvcs(self._session, live) if ref.group_kind not in (PVC, *CONTAINERS) else (),
            is_needed=ref.group_kind in CONTAINERS and self._holds_any(live),
            user=self._user_of(ref) if ref.group_kind in NAMED_BY_PODS else None,
        )
        return guarded(step, dependents)

    def _holds_any(self, container: Live) -> bool:
        ref, keys = Ref.of(container), list(self.objects)
        if ref.group_kind == NAMESPACE:
            return any(namespace == ref.name for _, _, namespace, _ in keys)
        group, kind = ref.name.partition(".")[2], dig(container, "spec", "names", "kind")
        return any(key[0] == group and kind in (None, key[1]) for key in keys)

    def _user_of(self, ref: Ref) -> str | None:
        objects = dict(self.objects)
        if (users := self._users) is None:
            users = {need: Ref.of(obj) for obj in objects.values() for need in needs_of(obj)}
            for key in (key for key, obj in objects.items() if holds_old_pods(obj)):
                users |= dict.fromkeys(self._old_pods(key), Ref.of(objects[key]))
            self._users = users
        user = users.get(ref.key) or users.get(("", "*", ref.namespace, "*"))
        return user.label if user else None

    def _read_old_pods(self, key: Key) -> set[Key]:
        """Finds what a held-back workload's pods need. If they cannot be listed, that is all."""
        namespace = key[2]
        try:
            pods = list(self._session.objects(_PODS, namespace, pod_selector(self.objects[key])))
        except ApiError:
            return {("", "*", namespace, "*")}
        return {need for pod in pods for need in needs_of(pod)}


def owned_pvcs(session: Session, live: Live) -> tuple[str, ...]:
    """Names the PVCs that the garbage collector would delete after the object.

    Without the right to list PVCs, the object's own word has to do.
    """
    namespace, declared = Ref.of(live).namespace, declared_pvcs(live)
    pvcs = session.owner_references((_PVCS, namespace))
    # The controller gives a StatefulSet's PVCs their owner a moment after the policy has changed.
    names = [
        name
        for (name, _), found in pvcs.items()
        if uid_of(live) in _ancestors(session, namespace, found)
        or any(re.fullmatch(re.escape(each).replace(r"\*", r"\d+"), name) for each in declared)
    ]
    return tuple(sorted(names) or declared)


def _ancestors(session: Session, namespace: str, owners: list[Object]) -> set[str]:
    """Returns the uids of these owners and of theirs, as far as the user may list them."""
    found, pending = set[str](), list(owners)
    while pending:
        owner = pending.pop()
        if owner["uid"] not in found and session.serves(owner["apiVersion"], owner["kind"]):
            resource = session.discovery.for_kind(owner["apiVersion"], owner["kind"])
            of_kind = session.owner_references((resource, namespace if resource.namespaced else ""))
            pending += of_kind.get((owner["name"], owner["uid"]), [])
        found.add(owner["uid"])
    return found
