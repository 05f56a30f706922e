"""How objects depend on each other: what a workload's pods name, and what explains a refusal."""

import re
from collections.abc import Iterable, Iterator, Mapping

from kubectl_lastapplied.core.merge.recreate import has_finished
from kubectl_lastapplied.core.model.ref import (
    ADMISSION,
    CONFIG_MAP,
    CRD,
    PVC,
    SECRET,
    SERVICE_ACCOUNT,
    GroupKind,
    Key,
    Ref,
)
from kubectl_lastapplied.core.model.server_messages import CONVERSION_DOWN, LIMITS, WEBHOOK_DOWN
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map, dig, omit

NAMED_BY_PODS = (CONFIG_MAP, SECRET, SERVICE_ACCOUNT, PVC)
_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAP),
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef", "imagePullSecrets"), SECRET),
    "nodePublishSecretRef": SECRET,
}
_NAMES = {
    **dict.fromkeys(("serviceAccountName", "serviceAccount"), SERVICE_ACCOUNT),
    "secretName": SECRET,
    "claimName": PVC,
}


def pod_spec_of(obj: Object) -> Object:
    """Finds the pod spec of a Pod, a workload, or a custom resource that is shaped like one."""
    spec = obj.get("spec")
    spec = dig(spec, "jobTemplate", "spec") or spec
    spec = as_map(dig(spec, "template", "spec") or spec)
    return spec if "containers" in spec else {}


def needs_of(obj: Object) -> set[Key]:
    """Lists the objects that its pods name. A finished Job or Pod needs nothing any more."""

    def walk(value: Json, field: str) -> Iterator[tuple[GroupKind, Json]]:
        if isinstance(value, list):
            for item in value:
                yield from walk(item, field)
        elif isinstance(value, dict):
            if field in _REFERENCES and "name" in value:
                yield _REFERENCES[field], value["name"]
            for name, child in value.items():
                yield from walk(child, name)
        elif field in _NAMES:
            yield _NAMES[field], value

    namespace = Ref.of(obj).namespace
    found = () if has_finished(obj) else walk(pod_spec_of(obj), "")
    return {(*kind, namespace, str(name)) for kind, name in found}


def has_come_to_need(obj: Object, before: Object | None, other: Object) -> bool:
    """Whether an object of any kind seems to depend on the other, and did not before.

    It does if one of its values has the other's name in it, or that of a binding's subject.
    """
    ref, names = Ref.of(other), [str(dig(each, "name")) for each in as_list(other.get("subjects"))]
    if ref.namespace and Ref.of(obj).namespace not in ("", ref.namespace):
        return False
    mention = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, [ref.name, *names]))})(?![\w-])")

    def mentions(value: Json) -> int:
        if isinstance(value, str):
            return len(mention.findall(value))
        return sum(map(mentions, value.values() if isinstance(value, dict) else as_list(value)))

    now, then = (mentions(omit(each or {}, "metadata", "status")) for each in (obj, before))
    return now > then


def pod_selector(workload: Object) -> str:
    """Returns a label selector that matches the workload's pods, and perhaps others."""
    labels = as_map(dig(workload, "spec", "selector", "matchLabels"))
    return ",".join(f"{name}={value}" for name, value in labels.items())


def in_the_way(message: str, config: Object, doomed: Iterable[Object]) -> list[Ref]:
    """Finds the objects due to be pruned that may be why the server refused this one."""
    ref, found = Ref.of(config), []
    for old in doomed:
        other = Ref.of(old)
        is_sibling = other.group_kind == ref.group_kind
        is_named = re.search(rf"(?<![\w.-]){re.escape(other.name)}(?![\w-])", message)
        fills_quota = other.namespace == ref.namespace and LIMITS["", "ResourceQuota"].search(
            message
        )
        if is_sibling and (_addresses(old) & _addresses(config) or is_named or fills_quota):
            found.append(other)
    return found


def _addresses(service: Object) -> set[str]:
    spec = as_map(service.get("spec"))
    ports = [dig(each, "nodePort") for each in as_list(spec.get("ports"))]
    found = [*ports, spec.get("healthCheckNodePort"), spec.get("clusterIP")]
    return {str(each) for each in found if each and each != "None"}


def is_own_webhook_down(message: str, objects: Mapping[Key, Object]) -> bool:
    """Whether a refusal comes from a webhook that one of these objects configures."""
    names, kinds = WEBHOOK_DOWN.findall(message), CONVERSION_DOWN.findall(message)
    configurations = (obj for key, obj in objects.items() if key[0] == ADMISSION)
    webhooks = (each for obj in configurations for each in as_list(obj.get("webhooks")))
    specs = (obj.get("spec") for key, obj in objects.items() if key[:2] == CRD)
    return any(dig(each, "name") in names for each in webhooks) or any(
        (dig(each, "group"), dig(each, "names", "kind")) in kinds for each in specs
    )
