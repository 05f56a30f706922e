"""Whether something other than the file decides an object's replicas."""

from collections.abc import Iterable

from kubectl_lastapplied.core.model.ref import Ref, group_of
from kubectl_lastapplied.core.model.values import Object, as_map, dig
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of

AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")
REPLICAS = ("spec", "replicas")

ScaleTargets = dict[tuple[str, str, str], str]
"""The name of the autoscaler for each (group, kind, name) in one namespace."""


def scale_targets(autoscalers: Iterable[Object]) -> ScaleTargets:
    found = {}
    for autoscaler in autoscalers:
        target = as_map(dig(autoscaler, "spec", "scaleTargetRef"))
        group = group_of(str(target.get("apiVersion", "")))
        found[group, str(target.get("kind")), str(target.get("name"))] = Ref.of(autoscaler).name
    return found


def autoscaler_of(live: Object, targets: ScaleTargets) -> str | None:
    """Names a HorizontalPodAutoscaler, or else a program that last scaled the object.

    The second also serves those who may not list autoscalers.
    """
    ref = Ref.of(live)
    if name := targets.get((ref.group, ref.kind, ref.name)):
        return f"HorizontalPodAutoscaler {name}"
    return next((each.name for each in _scalers(live) if not each.is_hand_tool), None)


def _scalers(live: Object) -> list[Manager]:
    owners = (each for each in managers_of(live) if each.owns(*REPLICAS))
    return [each for each in owners if each.subresource == "scale" or each.is_kubernetes]


def last_scaler_of(live: Object, last_applied: Object) -> str | None:
    """Names whoever has scaled the object since it was applied, a person too."""
    managers = managers_of(live)
    if scalers := _scalers(live):
        return scalers[0].name
    # Any other write is recorded, but a scale only if the field had an owner before.
    is_ownerless = bool(managers) and not any(manager.owns(*REPLICAS) for manager in managers)
    has_moved = dig(last_applied, *REPLICAS) not in (None, dig(live, *REPLICAS))
    return "whoever scaled it last" if is_ownerless and has_moved else None
