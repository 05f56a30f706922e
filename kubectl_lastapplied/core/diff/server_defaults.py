"""What the server does to a value in a built-in kind, where its schema does not say.

Old APIs have fields that cannot tell zero from unset. The schema shows them just like those that
can, such as allowPrivilegeEscalation and backoffLimit, and new APIs add only the latter sort.
"""

from kubectl_lastapplied.core.model.paths import Path, Step
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, is_absent, same

_UNSET_WHEN_FALSE = frozenset(
    """
    chapAuthDiscovery chapAuthSession deprecated exclusiveMaximum exclusiveMinimum globalDefault
    hostIPC hostNetwork hostPID insecureSkipTLSVerify nullable paused preserveUnknownFields
    publishNotReadyAddresses readOnly sslEnabled stdin stdinOnce tty uniqueItems unschedulable
    x-kubernetes-embedded-resource x-kubernetes-int-or-string
    """.split()  # noqa: SIM905
)
_UNSET_WHEN_ZERO = frozenset(
    """
    count failureThreshold handSize healthCheckNodePort hostPort initialDelaySeconds
    matchingPrecedence minReadySeconds nodePort number partition periodSeconds priority
    queueLengthLimit queues successThreshold targetPort timeoutSeconds
    """.split()  # noqa: SIM905
)
# Whoever changes part of an indivisible value comes to own its defaults too, so there
# managedFields cannot tell these from additions.
_DEFAULTS_IN_WHOLE_VALUES: dict[Step, Json] = {
    "apiGroup": "rbac.authorization.k8s.io",
    "apiVersion": "v1",
    "divisor": "0",
    "expirationSeconds": 3600,
    "kind": "PersistentVolumeClaim",
    "protocol": "TCP",
    "scope": "*",
    "status": {"phase": "Pending"},
    "volumeMode": "Filesystem",
}


def means_unset(name: Step, value: Json) -> bool:
    """Whether the server treats this value of a named field as if it had been left out."""
    if isinstance(value, bool):
        return not value and name in _UNSET_WHEN_FALSE
    return value == "" or (value == 0 and name in _UNSET_WHEN_ZERO)


def is_pruned(name: Step, parent: Schema) -> bool:
    """The server drops a field that it does not know, unless asked to be strict."""
    is_closed = parent.properties and not (parent.keeps_unknown_fields or parent.is_typed_map)
    return bool(is_closed) and name not in parent.properties


def is_usual_default(path: Path, value: Json, schema: Schema) -> bool:
    """For a field inside an indivisible value. A custom resource's are all in its schema."""
    return not schema.custom and same(_DEFAULTS_IN_WHOLE_VALUES.get(path[-1]), value)


def is_schema_default(value: Json, schema: Schema) -> bool:
    return schema.default is not None and same(value, _filled(schema.default, schema))


def _filled(value: Json, schema: Schema) -> Json:
    """A default gets the defaults of its own fields."""
    if isinstance(value, list):
        return [_filled(item, schema.items) for item in value]
    if not isinstance(value, dict) or not schema.custom:
        return value
    given = {name: schema.field(name).default for name in schema.properties} | value
    return {k: _filled(v, schema.field(k)) for k, v in given.items() if not is_absent(v)}
