"""Reading and writing objects as raw JSON."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.transport import JSON, Request, Trail, Transport
from kubectl_lastapplied.cluster.parameters import WriteParameters
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig

PAGE_SIZE = 500
_EXPIRIES_SURVIVED = 20


def _accept(metadata_only: bool, shape: str = "PartialObjectMetadata") -> dict[str, str]:
    return {"Accept": f"{JSON};as={shape};g=meta.k8s.io;v=v1,{JSON}"} if metadata_only else {}


def _typed(obj: Object, resource: Resource) -> Object:
    """List items and metadata-only answers do not say what they are."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
    return obj


@dataclass(frozen=True)
class Page:
    items: list[Object]
    is_last: bool
    remaining: int | None


def pages(
    transport: Transport,
    resource: Resource,
    namespace: str,
    *,
    selector: str | None = None,
    metadata_only: bool = False,
    first_size: int = PAGE_SIZE,
    trail: Trail | None = None,
) -> Iterator[Page]:
    """An expired token does not end the listing, and no object is given twice."""
    token, size, expiries = None, first_size, 0
    seen: set[str] = set()
    while True:
        query = {"labelSelector": selector, "limit": str(size), "continue": token}
        headers = _accept(metadata_only, "PartialObjectMetadataList")
        try:
            request = Request("GET", resource.path(namespace), query, None, headers)
            listing = transport.send(request, trail).json()
        except ApiError as error:
            expiries += 1
            if error.status != 410 or not token or expiries > _EXPIRIES_SURVIVED:
                raise
            token = dig(error.answer, "metadata", "continue")
            continue
        items = []
        # Taken out, or this page would stay in memory while the next is parsed.
        for item in as_list(listing.pop("items", None)):
            key = f"{item['metadata'].get('namespace')}/{item['metadata'].get('name')}"
            if key not in seen:
                seen.add(key)
                items.append(_typed(item, resource))
        token, size = dig(listing, "metadata", "continue"), PAGE_SIZE
        yield Page(items, not token, dig(listing, "metadata", "remainingItemCount"))
        if not token:
            return


class ObjectApi:
    """The requests about one object, which share a trail of warnings and lost answers."""

    def __init__(
        self, transport: Transport, resource: Resource, ref: Ref, *, metadata_only: bool = False
    ) -> None:
        self.trail = Trail()
        self._transport = transport
        self._resource = resource
        self._ref = ref
        self._metadata_only = metadata_only

    @property
    def _path(self) -> str:
        return self._resource.path(self._ref.namespace, self._ref.name)

    def get(self, *, whole: bool = False) -> Object | None:
        headers = _accept(self._metadata_only and not whole)
        try:
            return self._send(Request("GET", self._path, headers=headers))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def create(self, obj: Object, parameters: WriteParameters) -> Object:
        collection = self._resource.path(self._ref.namespace)
        return self._write("POST", collection, parameters.query, obj, JSON)

    def patch(self, operations: list[Object], parameters: WriteParameters) -> Object:
        kind = "application/json-patch+json"
        return self._write("PATCH", self._path, parameters.query, operations, kind)

    def put(self, obj: Object, parameters: WriteParameters) -> Object:
        return self._write("PUT", self._path, parameters.query, obj, JSON)

    def apply(self, obj: Object, parameters: WriteParameters, *, force: bool) -> Object:
        query = {**parameters.query, "force": "true" if force else None}
        return self._write("PATCH", self._path, query, obj, "application/apply-patch+yaml")

    def delete(self, preconditions: Object, cascade: str | None, *, dry_run: bool) -> None:
        options = {
            "preconditions": preconditions,
            "propagationPolicy": (cascade or "background").title(),
            # With a body, the server reads the options from it alone.
            "dryRun": ["All"] if dry_run else [],
        }
        query = {"dryRun": "All" if dry_run else None}
        self._transport.send(Request("DELETE", self._path, query, options), self.trail)

    def _write(
        self, method: str, path: str, query: dict[str, str | None], body: Json, content_type: str
    ) -> Object:
        headers = {"Content-Type": content_type, **_accept(self._metadata_only)}
        return self._send(Request(method, path, query, body, headers))

    def _send(self, request: Request) -> Object:
        return _typed(self._transport.send(request, self.trail).json(), self._resource)
