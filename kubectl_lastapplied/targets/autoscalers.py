"""Asking the cluster whether an autoscaler decides an object's replicas."""

import contextlib

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.targets.context import ObjectContext


def autoscaler_of(context: ObjectContext, live: Live) -> str | None:
    if dig(live, *replicas.REPLICAS) is None:
        return None
    with contextlib.suppress(Failure):
        return replicas.autoscaler_of(live, context.session.scale_targets(Ref.of(live).namespace))
    return replicas.autoscaler_of(live, {})
