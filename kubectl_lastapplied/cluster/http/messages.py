"""What the transport is given to send, which redirects it follows, and what it hands back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from kubectl_lastapplied.cluster.http.answers import Expectation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import Json, Object
from kubectl_lastapplied.local.urls import origin, split_user_info, without_credentials

JSON = "application/json"


@dataclass(frozen=True)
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
    fence: Callable[[], None] | None = None
    """Is called before each attempt, and holds it up or raises unless the lock is still ours."""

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


class Answer(NamedTuple):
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


def after_redirect(method: str, url: str, status: int, target: str) -> str:
    """The URL at which to repeat the request. Raises if the redirect is not to be followed."""
    old, new = urlsplit(url), urlsplit(split_user_info(target)[0])
    place = without_credentials(target)
    if origin(target) != origin(url):
        raise Failure(
            Code.BAD_ANSWER,
            f"the server redirects to {place}, another origin, which gets no credentials; "
            "log in there, or make it the kubeconfig's server if the cluster has moved",
        )
    # Only 307 and 308 ask for the same method. Another may lead a Secret to a login page.
    is_same_name = old.path.split("/")[-2:] == new.path.split("/")[-2:]
    if method != "GET" and not (status in (307, 308) or (status != 303 and is_same_name)):
        raise Failure(
            Code.BAD_ANSWER,
            f"the server redirects a write to {place} ({status}); is a login page in the way?",
            may_be_written=status == 303,
        )
    # Without its query, a dry run would be a write, and a prune would list every object.
    query = dict(parse_qsl(new.query, keep_blank_values=True)) | dict(parse_qsl(old.query))
    return new._replace(query=urlencode(query), fragment="").geturl()
