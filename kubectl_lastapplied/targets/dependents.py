"""Looking up what would go with an object if it were deleted."""

import re

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.ref import CLAIM, Ref
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.plan.guards import declared_pvcs

_PVCS = Resource("v1", CLAIM[1], "persistentvolumeclaims", True)
_STATEFUL_SETS = Resource("apps/v1", "StatefulSet", "statefulsets", True)
DECLARES_PVCS = (("apps", "StatefulSet"), ("", "Pod"))


def owned_pvcs(session: Session, live: Live) -> tuple[str, ...]:
    """Names the PVCs that the garbage collector would delete after the object.

    Without the right to list PVCs, the object's own word has to do.
    """
    namespace, declared = Ref.of(live).namespace, declared_pvcs(live)
    pvcs = session.owner_references((_PVCS, namespace))
    owners = {live["metadata"]["uid"]}
    if any(each["kind"] == "StatefulSet" for found in pvcs.values() for each in found):
        sets = session.owner_references((_STATEFUL_SETS, namespace))
        owners |= {uid for (_, uid), found in sets.items() if owners & {e["uid"] for e in found}}
    # The controller gives a StatefulSet's PVCs their owner a moment after the policy has changed.
    names = [
        name
        for (name, _), found in pvcs.items()
        if owners & {each["uid"] for each in found}
        or any(re.fullmatch(re.escape(each).replace(r"\*", r"\d+"), name) for each in declared)
    ]
    return tuple(sorted(names) or declared)
