"""Reading and writing objects as raw JSON."""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.messages import JSON, Answer, Overlong, Request
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.cluster.parameters import WriteParameters
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import Json, Live, Object, as_list, dig

PAGE_SIZE = 500
_EXPIRIES_SURVIVED = 20


def _accept(metadata_only: bool, shape: str = "PartialObjectMetadata") -> dict[str, str]:
    return {"Accept": f"{JSON};as={shape};g=meta.k8s.io;v=v1,{JSON}"} if metadata_only else {}


def _typed(obj: Object, resource: Resource) -> Live:
    """Says what the object is, which list items and metadata-only answers do not."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
    return Live(obj)


@frozen
class Page:
    items: list[Live]
    is_last: bool
    remaining: int | None
    version: str | None


class Receipt(NamedTuple):
    """The server's answer to a write."""

    live: Live
    was_repeated: bool
    """An earlier attempt may have been carried out, without our being told."""


def pages(
    transport: Transport,
    resource: Resource,
    namespace: str,
    *,
    selector: str | None = None,
    fields: str | None = None,
    metadata_only: bool = False,
    first_size: int = PAGE_SIZE,
    quiet: bool = False,
) -> Iterator[Page]:
    """Lists a type. An expired token does not end the listing, and no object is given twice.

    The server counts a page in objects, so one that turns out too long is asked for again with
    fewer. `quiet` is for a type that the user did not name, whose deprecation is no news to them.
    """
    most_bytes = 6 * 2**20
    expected = answers.the_list(resource.api_version, resource.kind)
    token, size, expiries = None, first_size, 0
    seen: set[str] = set()
    while True:
        query = {"labelSelector": selector, "limit": str(size), "continue": token}
        query["fieldSelector"] = fields
        headers = _accept(metadata_only, "PartialObjectMetadataList")
        room = most_bytes if size > 1 else None
        try:
            path = resource.path(namespace)
            request = Request("GET", path, expected, query, None, headers, most_bytes=room)
            answer = transport.send(request, (lambda _: None) if quiet else None)
        except Overlong as overlong:
            # The list has a version too, and the last object is cut off.
            fitted = overlong.start.count(b'"resourceVersion":') - 2
            # A server that ignores the limit gets to 1, where any length is taken, in few steps.
            size = max(1, fitted if fitted < size else size // 8)
            continue
        except ApiError as error:
            expiries += 1
            if error.status != 410 or not token or expiries > _EXPIRIES_SURVIVED:
                raise
            token = dig(error.answer, "metadata", "continue")
            continue
        listing, items = answer.document, []
        # Taken out, or this page would stay in memory while the next is parsed.
        for item in as_list(listing.pop("items", None)):
            key = f"{item['metadata'].get('namespace')}/{item['metadata'].get('name')}"
            if key not in seen:
                seen.add(key)
                items.append(_typed(item, resource))
        token = dig(listing, "metadata", "continue")
        # Aims at three quarters of the room, as the next objects may be larger.
        size = max(1, min(PAGE_SIZE, size * most_bytes * 3 // (answer.length * 4)))
        version = dig(listing, "metadata", "resourceVersion")
        yield Page(items, not token, dig(listing, "metadata", "remainingItemCount"), version)
        if not token:
            return


class ObjectApi:
    """The requests about one object, and the warnings that the server gave about it."""

    def __init__(
        self,
        transport: Transport,
        resource: Resource,
        ref: Ref,
        *,
        metadata_only: bool = False,
        show_secrets: bool = False,
    ) -> None:
        self.warnings: list[str] = []
        self._transport = transport
        self._resource = resource
        self._ref = resource.ref(ref.namespace, ref.name)
        self._metadata_only = metadata_only and resource.has_annotation_with_values
        self._hides_values = ref.group_kind == SECRET and not show_secrets
        self._secrets: list[Object | None] = []

    @property
    def _path(self) -> str:
        return self._resource.path(self._ref.namespace, self._ref.name)

    def hide(self, *versions: Object | None) -> None:
        """Keeps the values in these versions of a Secret out of what the server says about it."""
        if self._hides_values:
            self._secrets += versions

    def get(self, *, whole: bool = False) -> Live | None:
        headers = _accept(self._metadata_only and not whole)
        request = Request("GET", self._path, answers.the_object(self._ref), headers=headers)
        try:
            return _typed(self._transport.send(request).document, self._resource)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def create(self, obj: Object, parameters: WriteParameters) -> Receipt:
        collection = self._resource.path(self._ref.namespace)
        return self._write("POST", collection, parameters.query, obj, JSON)

    def patch(self, operations: list[Object], parameters: WriteParameters) -> Receipt:
        body, kind = json_patch.serialized(operations), "application/json-patch+json"
        return self._write("PATCH", self._path, parameters.query, body, kind)

    def put(self, obj: Object, parameters: WriteParameters) -> Receipt:
        return self._write("PUT", self._path, parameters.query, obj, JSON)

    def apply(self, obj: Object, parameters: WriteParameters, *, force: bool) -> Receipt:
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
        self._send(Request("DELETE", self._path, answers.the_deletion(self._ref), query, options))

    def _write(
        self, method: str, path: str, query: dict[str, str | None], body: Json, content_type: str
    ) -> Receipt:
        headers = {"Content-Type": content_type, **_accept(self._metadata_only)}
        expected = answers.the_object(self._ref, is_stored=True)
        answer = self._send(Request(method, path, expected, query, body, headers))
        return Receipt(_typed(answer.document, self._resource), answer.was_repeated)

    def _send(self, request: Request) -> Answer:
        try:
            return self._transport.send(request, lambda t: self.warnings.append(self._scrubbed(t)))
        except ApiError as error:
            error.scrub(self._scrubbed)
            raise

    def _scrubbed(self, words: str) -> str:
        """The object's name is no secret, and a gap in its place would give a value away."""
        values = secrets.values_in(*self._secrets) - {self._ref.name, self._ref.namespace}
        return secrets.scrub(words, values)
