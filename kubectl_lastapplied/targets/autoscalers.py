"""Finding out whether an autoscaler decides an object's replicas."""

import contextlib

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.targets.context import ObjectContext


def autoscaler_of(context: ObjectContext, live: Live) -> str | None:
    """Names a HorizontalPodAutoscaler, or else a program that last scaled the object.

    The second also serves those who may not list autoscalers.
    """
    if dig(live, *replicas.REPLICAS) is None:
        return None
    ref = context.target.ref
    with contextlib.suppress(Failure):
        if found := replicas.autoscaler_of(ref, context.session.scale_targets(ref.namespace)):
            return found
    scalers = [each for each in managers_of(live) if each.subresource == "scale"]
    return next((each.name for each in scalers if not each.is_hand_tool), None)
