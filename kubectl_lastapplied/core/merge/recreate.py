"""What an object that is deleted and created again is created from."""

from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.annotation import SERVER_FIELDS
from kubectl_lastapplied.core.model.ref import JOB, POD, RBAC, SERVICE, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Json,
    Object,
    as_list,
    as_map,
    dig,
    omit,
    with_metadata,
    without_metadata,
)

_JOB_LABELS = [
    prefix + name
    for prefix in ("", "batch.kubernetes.io/")
    for name in ("controller-uid", "job-name")
]
_ADDRESSES = ("clusterIP", "clusterIPs", "healthCheckNodePort")
# Filled in for some types of Service, and invalid for the others.
_TYPE_DEFAULTS = {"externalTrafficPolicy": "Cluster", "allocateLoadBalancerNodePorts": True}
_PLACEMENT = ("nodeName", "priority", "preemptionPolicy", "overhead")


def has_finished(obj: Object) -> bool:
    """Whether it is a Job, Pod or hook that has ended, and so would run again if created again."""
    kind = Ref.of(obj).group_kind
    if hooks.is_custom_run(obj):
        return _end_of_run(obj) is not None
    if kind == POD:
        return dig(obj, "status", "phase") in ("Succeeded", "Failed")
    return kind == JOB and any(
        each.get("type") in ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
        and each.get("status") == "True"
        for each in as_list(dig(obj, "status", "conditions"))
    )


def has_succeeded(obj: Object) -> bool:
    """Whether it is a Job, Pod or hook that has run to a good end."""
    if hooks.is_custom_run(obj):
        return bool(_end_of_run(obj))
    conditions = as_list(dig(obj, "status", "conditions"))
    is_complete = any((e.get("type"), e.get("status")) == ("Complete", "True") for e in conditions)
    return is_complete or dig(obj, "status", "phase") == "Succeeded"


def _end_of_run(obj: Object) -> bool | None:
    """Says whether a custom resource has ended well, by Tekton's condition or by a phase."""
    for each in map(as_map, as_list(dig(obj, "status", "conditions"))):
        if each.get("type") == "Succeeded":
            return {"True": True, "False": False}.get(str(each.get("status")))
    words = {str(dig(obj, "status", key)).lower() for key in ("phase", "stage", "state")}
    if words & {"failed", "error", "errored", "inconclusive", "cancelled", "canceled"}:
        return False
    return True if words & {"succeeded", "successful", "completed", "finished"} else None


def runs_to_completion(obj: Object) -> bool:
    kind, policy = Ref.of(obj).group_kind, dig(obj, "spec", "restartPolicy")
    return kind == JOB or (kind == POD and policy in ("Never", "OnFailure"))


def is_role_binding(ref: Ref) -> bool:
    return ref.group == RBAC and ref.kind.endswith("RoleBinding")


def binds(binding: Object, user: Object) -> bool:
    for subject in as_list(binding.get("subjects")):
        name = subject.get("name")
        if subject.get("kind") == "ServiceAccount":
            namespace = subject.get("namespace") or Ref.of(binding).namespace
            name = f"system:serviceaccount:{namespace}:{name}"
        is_group = subject.get("kind") == "Group"
        if name in (as_list(user.get("groups")) if is_group else [user.get("username")]):
            return True
    return False


def backup_of(live: Object, schema: Schema) -> Object:
    """The live object in a form that can be created again."""
    obj = without_metadata(live, *SERVER_FIELDS)
    if schema.has_status_subresource:
        obj = omit(obj, "status")
    kind, spec = Ref.of(obj).group_kind, as_map(obj.get("spec"))
    if kind == POD:
        labels = as_map(dig(obj, "metadata", "labels"))
        return {**obj, "spec": _unmerged(omit(spec, "ephemeralContainers"), labels)}
    if kind == JOB and not spec.get("manualSelector"):
        # The selector and these labels hold the old uid.
        if dig(obj, "metadata", "labels") == dig(spec, "template", "metadata", "labels"):
            obj = without_metadata(obj, "labels")  # A Job with none is given its template's.
        template = _without_job_labels(as_map(spec.get("template")))
        return {
            **_without_job_labels(obj),
            "spec": {**omit(spec, "selector"), "template": template},
        }
    return obj


def _unmerged(value: Json, labels: Object) -> Json:
    """Takes out of a Pod's selectors what the server adds for label keys, and refuses to get."""
    if isinstance(value, list):
        return [_unmerged(each, labels) for each in value]
    if not isinstance(value, dict):
        return value
    added = [
        {"key": key, "operator": operator, "values": [labels.get(key)]}
        for name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in as_list(value.get(name))
    ]
    if not (added and dig(value, "labelSelector", "matchExpressions")):
        return {name: _unmerged(each, labels) for name, each in value.items()}
    selector = omit(value["labelSelector"], "matchExpressions")
    if own := [each for each in value["labelSelector"]["matchExpressions"] if each not in added]:
        selector["matchExpressions"] = own
    return {**value, "labelSelector": selector}


def _without_job_labels(obj: Object) -> Object:
    return with_metadata(obj, labels=omit(as_map(dig(obj, "metadata", "labels")), *_JOB_LABELS))


def successor_of(wanted: Object, config: Object, schema: Schema) -> Object:
    """The merged object, less what the server chose for the old one."""
    obj = backup_of(wanted, schema)
    chosen = {SERVICE: _ADDRESSES, POD: _PLACEMENT}.get(Ref.of(obj).group_kind, ())
    if Ref.of(obj).group_kind == SERVICE:
        chosen += tuple(n for n, value in _TYPE_DEFAULTS.items() if dig(obj, "spec", n) == value)
    unasked = [name for name in chosen if not dig(config, "spec", name)]
    if not unasked:
        return obj
    obj = {**obj, "spec": omit(obj["spec"], *unasked)}
    return _without_node_ports(obj, _node_ports(obj) - _node_ports(config))


def for_dry_run(obj: Object, live: Object) -> Object:
    """For a dry-run create while `live` still holds its node ports."""
    return _without_node_ports(obj, _node_ports(live))


def _node_ports(obj: Object) -> set[int]:
    if Ref.of(obj).group_kind != SERVICE:
        return set()
    ports = [dig(port, "nodePort") for port in as_list(dig(obj, "spec", "ports"))]
    return {port for port in [*ports, dig(obj, "spec", "healthCheckNodePort")] if type(port) is int}


def _without_node_ports(obj: Object, taken: set[int]) -> Object:
    if not taken:
        return obj

    def without(holder: Object, name: str) -> Object:
        return omit(holder, name) if holder.get(name) in taken else holder

    ports = [without(port, "nodePort") for port in as_list(obj["spec"].get("ports"))]
    return {**obj, "spec": {**without(obj["spec"], "healthCheckNodePort"), "ports": ports}}
