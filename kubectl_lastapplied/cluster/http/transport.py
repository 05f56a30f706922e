"""Sending a request: credentials, bounded retries, and backing off together when told to."""

import contextlib
import errno
import math
import random
import re
import threading
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import urllib3
from urllib3 import exceptions

from kubectl_lastapplied import __version__
from kubectl_lastapplied.cluster.http.answers import believed
from kubectl_lastapplied.cluster.http.credentials import (
    Credential,
    Credentials,
    impersonation_headers,
)
from kubectl_lastapplied.cluster.http.kubeconfig import Connection, Settings
from kubectl_lastapplied.cluster.http.messages import (
    JSON,
    Answer,
    Overlong,
    Request,
    after_redirect,
)
from kubectl_lastapplied.cluster.http.pool import open_pool, server_url
from kubectl_lastapplied.cluster.http.sockets import Deadline
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.server_messages import FINAL
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.local.urls import MOST_REDIRECTS, redirect_target, without_credentials

_PIECE_BYTES = 2**18
_RETRIES_WHEN_ASKED = 10
_RETRIES_OTHERWISE = 4
_LONGEST_WAIT_SECONDS = 30
_CONNECT_SECONDS = 30
_URGENT_SECONDS = 4
_WARNING = regex(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class _Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes
    source: urllib3.BaseHTTPResponse
    """Where the events of a watch are still to be read."""


@dataclass
class _Allowance:
    """What is left of --request-timeout, which covers a request's redirects and retries too."""

    seconds: float


class _Dropped(Exception):
    """The connection broke after the request may have gone out."""


def _is_transient(response: _Response) -> bool:
    is_busy = response.status == 429 or response.status >= 500
    return is_busy and not FINAL.search(response.data.decode(errors="replace"))


class Transport:
    """Every write we send is conditional or idempotent, so any request may be sent again."""

    def __init__(self, settings: Settings, connection: Connection, listener: Listener) -> None:
        self.server = server_url(settings)
        self._cluster = settings.cluster
        self._connection = connection
        self._listener = listener
        self._credentials = Credentials(
            settings, connection, secure=self.server.startswith("https")
        )
        self._headers = [("User-Agent", f"kubectl-lastapplied/{__version__}")]
        self._headers += impersonation_headers(settings.user)
        if not settings.cluster.get("disable-compression"):
            self._headers.append(("Accept-Encoding", "gzip"))
        self._pools: dict[bytes | None, urllib3.PoolManager] = {}
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(connection.concurrency)
        self._quiet_until = 0.0
        self._type_warnings: set[str] = set()

    def send(self, request: Request, warn: Callable[[str], None] | None = None) -> Answer:
        """Returns the API server's answer. Its warnings go to `warn`, or else to the listener."""
        retries, renewed, is_lost = 0, False, False
        limit = self._connection.timeout or math.inf
        left = _Allowance(min(limit, _URGENT_SECONDS) if request.is_urgent else limit)
        while True:
            wait = 0.1 * 2 ** min(retries, 5) * random.uniform(1, 1.5)
            try:
                credential = self._credentials.current()
                response = self._follow(request, credential, left)
                if response.status == 401 and not renewed:
                    renewed = True
                    if self._credentials.current(refused=credential) != credential:
                        continue
            except _Dropped:
                is_lost = request.is_write
                if retries >= _RETRIES_OTHERWISE or wait >= left.seconds:
                    message = f"{self.server} closed the connection"
                    raise Failure(Code.CONNECTION_LOST, message, may_be_written=is_lost) from None
            except Failure as failure:
                raise (failure.after_lost_answer() if is_lost else failure) from None
            else:
                # A gateway's 502 or the server's own 504 can follow a write that went through.
                is_lost |= request.is_write and _is_transient(response) and response.status != 429
                asked = response.headers.get("Retry-After", "")
                allowed = _RETRIES_WHEN_ASKED if asked.isdecimal() else _RETRIES_OTHERWISE
                wait = min(int(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else wait
                if retries >= allowed or wait >= left.seconds or not _is_transient(response):
                    self._pass_warnings_on(request, response, warn or self._listener.warn)
                    return _answer(request, response, is_lost)
                if response.status == 429:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
            retries += 1
            left.seconds -= wait
            time.sleep(wait)

    def read_log(self, path: str, query: Mapping[str, str | None], most_bytes: int) -> bytes:
        """Makes one brief attempt at a container's log, which is no JSON."""
        query = {**query, "limitBytes": str(most_bytes)}
        accept = {"Accept": f"{JSON}, */*"}
        request = Request("GET", path, bool, query, headers=accept, most_bytes=most_bytes)
        try:
            response = self._follow(
                request, self._credentials.current(), _Allowance(_URGENT_SECONDS)
            )
        except Overlong as error:
            return error.start[:most_bytes]
        except _Dropped:
            raise Failure(Code.CONNECTION_LOST, f"{self.server} closed the connection") from None
        if response.status >= 300:
            believed(response.status, response.data, lambda _: False, may_be_written=False)
        return response.data

    def stream(self, request: Request) -> Generator[Object, None, None]:
        """Yields each event of a watch as it arrives. It ends when the connection does.

        A healthy watch may be silent for long, so --request-timeout only ends one that is slow
        to start, and is no error then.
        """
        left = _Allowance(self._connection.timeout or math.inf)
        try:
            response = self._follow(request, self._credentials.current(), left, is_stream=True)
        except _Dropped:
            return
        except Failure as failure:
            if failure.code != Code.TIMEOUT:
                raise
            return
        if response.status != 200:
            believed(response.status, response.data, lambda _: False, may_be_written=False)
        with response.source, contextlib.suppress(exceptions.HTTPError):
            for line in response.source:
                if line.endswith(b"\n"):  # Or the connection ended in the middle of it.
                    yield believed(200, line, request.expected, may_be_written=False)

    def _pass_warnings_on(
        self, request: Request, response: _Response, warn: Callable[[str], None]
    ) -> None:
        """One that a read brings is about the type, such as its deprecation; writes repeat it."""
        for quoted in _WARNING.findall(response.headers.get("Warning", "")):
            text = re.sub(r"\\(.)", r"\1", quoted.encode("latin-1").decode(errors="replace"))
            if request.method == "GET":
                self._type_warnings.add(text)
            if request.method == "GET" or text not in self._type_warnings:
                warn(text)

    def _follow(
        self, request: Request, credential: Credential, left: _Allowance, *, is_stream: bool = False
    ) -> _Response:
        """One attempt at the request, with its redirects."""
        url = self.server + request.target
        for _ in range(MOST_REDIRECTS + 1):
            with contextlib.nullcontext() if request.is_urgent else self._slots:
                while not request.is_urgent and (pause := self._quiet_until - time.monotonic()) > 0:
                    time.sleep(pause)
                if request.fence:
                    request.fence()
                response = self._exchange(request, url, credential, left, is_stream)
            target = redirect_target(url, response.status, response.headers.get("Location"))
            if not target:
                return response
            url = after_redirect(request.method, url, response.status, target)
        message = f"the server redirects in a loop, last to {without_credentials(url)}"
        raise Failure(Code.BAD_ANSWER, message)

    def _exchange(
        self, request: Request, url: str, credential: Credential, left: _Allowance, is_stream: bool
    ) -> _Response:
        headers = urllib3.HTTPHeaderDict(self._headers)
        headers.update({"Accept": JSON, **request.headers})
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        if request.body is not None:
            headers.setdefault("Content-Type", JSON)
        # The query of a redirect's address may hold a gateway's token.
        shown = url if url == self.server + request.target else without_credentials(url)
        pool, started = self._pool(credential), time.monotonic()
        seconds = min(max(left.seconds, 0.001), threading.TIMEOUT_MAX / 2)
        try:
            with Deadline(seconds if left.seconds < math.inf else None) as deadline:
                source = pool.urlopen(
                    request.method,
                    url,
                    body=request.data,
                    headers=headers,
                    timeout=urllib3.Timeout(connect=min(seconds, _CONNECT_SECONDS), read=None),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
                data = b"" if is_stream and source.status == 200 else _read(source, request)
            if deadline.has_cut:  # A body without a length has no other way to show it.
                raise exceptions.ProtocolError
        except exceptions.HTTPError as error:
            self._listener.trace(f"{request.method} {shown} failed")
            raise self._explained(error, request, deadline) from None
        finally:
            left.seconds -= (elapsed := time.monotonic() - started)
        self._listener.trace(f"{request.method} {shown} {source.status} in {elapsed * 1000:.0f} ms")
        if request.most_bytes and len(data) > request.most_bytes:
            raise Overlong(data)
        return _Response(source.status, source.headers, data, source)

    def _pool(self, credential: Credential) -> urllib3.PoolManager:
        certificate = credential.certificate_and_key
        with self._lock:
            if certificate not in self._pools:
                self._pools[certificate] = open_pool(
                    self.server, self._cluster, certificate, self._connection.concurrency
                )
            return self._pools[certificate]

    def _explained(
        self, error: exceptions.HTTPError, request: Request, deadline: Deadline
    ) -> Exception:
        cause = error.__cause__ or error
        is_read_timeout = isinstance(error, exceptions.ReadTimeoutError)
        if is_read_timeout and getattr(cause, "errno", None) == errno.ETIMEDOUT:
            return _Dropped()  # The keep-alive probes got no answer.
        if is_read_timeout or deadline.has_cut:
            usual = _URGENT_SECONDS if request.is_urgent else _CONNECT_SECONDS
            limit = self._connection.timeout or usual
            return Failure(
                Code.TIMEOUT,
                f"{self.server} did not answer within {limit:g}s",
                may_be_written=request.is_write,
            )
        is_cut_tls = isinstance(error, exceptions.SSLError) and "EOF" in str(error)
        if is_cut_tls or isinstance(error, exceptions.ProtocolError | exceptions.DecodeError):
            return _Dropped()
        if isinstance(error, exceptions.ProxyError):
            cause = error.original_error.__cause__ or error.original_error
            return Failure(
                Code.UNREACHABLE, f"cannot reach {self.server} through the proxy: {cause}"
            )
        return Failure(
            Code.UNREACHABLE,
            f"cannot reach {self.server}: {getattr(cause, 'strerror', None) or cause}",
        )


def _read(source: urllib3.BaseHTTPResponse, request: Request) -> bytes:
    """The body, or just enough of it to show that it is longer than the request allows."""
    if not request.most_bytes:
        return source.read()
    pieces, length = [], 0
    while length <= request.most_bytes and (piece := source.read(_PIECE_BYTES)):
        pieces.append(piece)
        length += len(piece)
    if length > request.most_bytes:
        source.close()
        source.release_conn()
    return b"".join(pieces)


def _answer(request: Request, response: _Response, is_lost: bool) -> Answer:
    status, document = response.status, {}
    if status not in request.tolerated:
        # Whoever says "done" in words that are not the server's may have passed the write on.
        may_be_written = is_lost or (request.is_write and status < 300)
        document = believed(status, response.data, request.expected, may_be_written=may_be_written)
    return Answer(status, response.headers, document, is_lost, len(response.data))
