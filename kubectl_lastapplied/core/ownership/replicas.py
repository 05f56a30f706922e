"""Whether something other than the file decides an object's replicas."""

from collections.abc import Iterable

from kubectl_lastapplied.core.model.ref import Ref, group_of
from kubectl_lastapplied.core.model.values import Object, as_map, dig
from kubectl_lastapplied.core.ownership.managers import managers_of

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


def autoscaler_of(ref: Ref, targets: ScaleTargets) -> str | None:
    name = targets.get((ref.group, ref.kind, ref.name))
    return f"HorizontalPodAutoscaler {name}" if name else None


def last_scaler_of(live: Object, last_applied: Object) -> str | None:
    managers = managers_of(live)
    for manager in managers:
        if manager.subresource == "scale" and manager.owns(*REPLICAS):
            return f"{manager.name} (through scale)"
    # Any other write is recorded, but a scale only if the field had an owner before.
    is_ownerless = bool(managers) and not any(manager.owns(*REPLICAS) for manager in managers)
    has_moved = dig(last_applied, *REPLICAS) not in (None, dig(live, *REPLICAS))
    return "whoever scaled it last" if is_ownerless and has_moved else None
