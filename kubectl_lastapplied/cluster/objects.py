"""Reading objects as raw JSON."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http import answers
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.messages import JSON, Answer, Overlong, Request
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import Live, Object, as_list, dig

PAGE_SIZE = 500
_EXPIRIES_SURVIVED = 20


def accept_header(metadata_only: bool, shape: str = "PartialObjectMetadata") -> dict[str, str]:
    return {"Accept": f"{JSON};as={shape};g=meta.k8s.io;v=v1,{JSON}"} if metadata_only else {}


def with_type(obj: Object, resource: Resource) -> Live:
    """Says what the object is, which list items and metadata-only answers do not."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
    return Live(obj)


class Page(NamedTuple):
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
        headers = accept_header(metadata_only, "PartialObjectMetadataList")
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
                items.append(with_type(item, resource))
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
        is_urgent: bool = False,
    ) -> None:
        self.warnings: list[str] = []
        self._transport = transport
        self.resource = resource
        self.ref = resource.ref(ref.namespace, ref.name)
        self.metadata_only = metadata_only and resource.has_annotation_with_values
        self._hides_values = ref.group_kind == SECRET and not show_secrets
        self._is_urgent = is_urgent
        self._secrets: list[Object | None] = []

    @property
    def path(self) -> str:
        return self.resource.path(self.ref.namespace, self.ref.name)

    def hide(self, *versions: Object | None) -> None:
        """Keeps the values in these versions of a Secret out of what the server says about it."""
        if self._hides_values:
            self._secrets += versions

    def get(self, *, whole: bool = False) -> Live | None:
        headers = accept_header(self.metadata_only and not whole)
        request = Request("GET", self.path, answers.the_object(self.ref), headers=headers)
        request = replace(request, is_urgent=True) if self._is_urgent else request
        try:
            return with_type(self._transport.send(request).document, self.resource)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def send(self, request: Request) -> Answer:
        request = replace(request, is_urgent=True) if self._is_urgent else request
        try:
            return self._transport.send(request, lambda t: self.warnings.append(self._scrubbed(t)))
        except ApiError as error:
            error.scrub(self._scrubbed)
            raise

    def _scrubbed(self, words: str) -> str:
        """The object's name is no secret, and a gap in its place would give a value away."""
        values = secrets.values_in(*self._secrets) - {self.ref.name, self.ref.namespace}
        return secrets.scrub(words, values)
