"""What the transport is given to send, and what it hands back."""

import json
from collections.abc import Mapping
from dataclasses import field
from functools import cached_property
from urllib.parse import urlencode

from kubectl_lastapplied.cluster.http.answers import Expectation
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.values import Json, Object

JSON = "application/json"


@frozen
class Request:
    method: str
    path: str
    expected: Expectation
    query: Mapping[str, str | None] = field(default_factory=dict)
    body: Json = None
    """A value to send as JSON, or the bytes themselves."""
    headers: Mapping[str, str] = field(default_factory=dict)
    tolerated: tuple[int, ...] = ()
    """Statuses that need no body to be understood, such as 304."""
    most_bytes: int | None = None
    """An answer that is longer, once unpacked, is given up with `Overlong`."""

    is_urgent: bool = False
    """It is about the lock, and so waits for no other request and only briefly for its answer."""

    @cached_property
    def target(self) -> str:
        query = urlencode({key: value for key, value in self.query.items() if value})
        return f"{self.path}?{query}" if query else self.path

    @property
    def data(self) -> bytes | None:
        if isinstance(self.body, bytes | None):
            return self.body
        return json.dumps(self.body, ensure_ascii=False, separators=(",", ":")).encode()

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and not self.query.get("dryRun")


@frozen
class Answer:
    status: int
    headers: Mapping[str, str]
    document: Object
    was_repeated: bool
    """An earlier attempt at this write may have been carried out, without our being told."""
    length: int = 0
    """Of the body, in bytes, once unpacked."""


class Overlong(Exception):
    """The answer has more than the request's `most_bytes`. `start` is what was read of it."""

    def __init__(self, start: bytes) -> None:
        super().__init__()
        self.start = start
