"""What the server does to a value in a built-in kind, where its schema does not say.

Old APIs have fields that cannot tell zero from unset. The schema shows them just like those that
can, such as allowPrivilegeEscalation and backoffLimit, and new APIs add only the latter sort.
"""

from datetime import datetime

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.model.paths import PathStep
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, dig

_UNSET_WHEN_FALSE = frozenset(
    """
    chapAuthDiscovery chapAuthSession clusterScope deprecated exclusiveMaximum exclusiveMinimum
    globalDefault hostIPC hostNetwork hostPID insecureSkipTLSVerify nullable paused
    preserveUnknownFields publishNotReadyAddresses readOnly sslEnabled stdin stdinOnce tty
    uniqueItems unschedulable x-kubernetes-embedded-resource x-kubernetes-int-or-string
    """.split()  # noqa: SIM905
)
_UNSET_WHEN_ZERO = frozenset(
    """
    count failureThreshold handSize healthCheckNodePort hostPort initialDelaySeconds
    matchingPrecedence minReadySeconds nodePort number partition periodSeconds priority
    queueLengthLimit queues successThreshold targetPort timeoutSeconds
    """.split()  # noqa: SIM905
)


def means_unset(name: PathStep, value: Json) -> bool:
    """Whether the server treats this value of a named field as if it had been left out."""
    if isinstance(value, bool):
        return not value and name in _UNSET_WHEN_FALSE
    return value == "" or (value == 0 and name in _UNSET_WHEN_ZERO)


def is_dropped_beside(name: PathStep, siblings: Json) -> bool:
    """Whether the server clears this field because of another, before it records an owner."""
    return name == "sessionAffinityConfig" and dig(siblings, "sessionAffinity") == "None"


def is_respelled(written: Json, stored: Json, schema: Schema) -> bool:
    """Whether the two are one number, time or run of bytes to the server."""
    is_float = schema.type == "number" or type(written) is float
    if is_float and all(type(each) in (int, float) for each in (written, stored)):
        return float(written) == float(stored)
    if schema.custom or not (written and isinstance(written, str) and isinstance(stored, str)):
        return False
    if schema.format == "date-time":
        return _is_same_time(written, stored)
    return schema.format == "byte" and bool(secrets.decoded(written) == secrets.decoded(stored))


def _is_same_time(written: str, stored: str) -> bool:
    """Times are stored in UTC, and most in whole seconds."""
    try:
        ours, theirs = datetime.fromisoformat(written), datetime.fromisoformat(stored)
    except ValueError:
        return False
    return theirs == (ours if "." in stored else ours.replace(microsecond=0))
