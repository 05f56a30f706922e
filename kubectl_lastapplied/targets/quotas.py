"""Whether a namespace has room for an object of the plugin's own."""

import contextlib
from collections.abc import Iterable

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.plan.history import has_room


def check_room(session: Session, own: Ref, new: Iterable[Ref]) -> None:
    """Fails if one more like `own` would take a place in a quota that a `new` object needs."""
    needed = sum(ref._replace(name=own.name) == own for ref in new)
    quotas: list[Live] = []
    with contextlib.suppress(Failure):
        resource = session.discovery.for_kind("v1", "ResourceQuota")
        quotas += session.objects(resource, own.namespace) if needed else ()
    if full := next((each for each in quotas if not has_room(each, own, needed + 1)), None):
        raise Failure(Code.INVALID, f"the input needs what is left of {Ref.of(full).label}")
