"""The columns that `kubectl get` prints for a kind, learnt without the right to read its CRD."""

import time

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.messages import JSON, Request
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import as_list, dig

_RETRY_SECONDS = 1


def column_names(transport: Transport, resource: Resource, ref: Ref) -> list[str]:
    """Gets the object as a Table. A server that has no tables gives no names."""
    path, expected = resource.path(ref.namespace, ref.name), answers.of_kind("Table", ref.kind)
    headers = {"Accept": f"{JSON};as=Table;g=meta.k8s.io;v=v1,{JSON}"}
    request = Request("GET", path, expected, {"includeObject": "None"}, headers=headers)
    table = transport.send(request, lambda _: None).document
    return [str(dig(each, "name")) for each in as_list(table.get("columnDefinitions"))]


class Columns:
    """Asks once for each kind. After a failure there are no names, until it has asked again."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._names: dict[Resource, list[str]] = {}
        self._retry_at: dict[Resource, float] = {}

    @property
    def are_known(self) -> bool:
        """Whether every kind that was asked about has answered."""
        return self._retry_at.keys() <= self._names.keys()

    def of(self, resource: Resource, ref: Ref) -> list[str]:
        if resource not in self._names and time.monotonic() >= self._retry_at.get(resource, 0):
            try:
                self._names[resource] = column_names(self._transport, resource, ref)
            except Failure:
                self._retry_at[resource] = time.monotonic() + _RETRY_SECONDS
        return self._names.get(resource, [])
