"""Sending a request: credentials, bounded retries, and backing off together when told to."""

import contextlib
import json
import random
import re
import threading
import time
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

import urllib3
from urllib3 import exceptions

from kubectl_lastapplied import __version__
from kubectl_lastapplied.cluster.http.answers import Expectation, believed
from kubectl_lastapplied.cluster.http.credentials import (
    Credential,
    Credentials,
    impersonation_headers,
)
from kubectl_lastapplied.cluster.http.kubeconfig import Connection, Settings
from kubectl_lastapplied.cluster.http.pool import open_pool, server_url
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import Json, Object

JSON = "application/json"
_RETRIES_WHEN_ASKED = 10
_RETRIES_OTHERWISE = 4
_LONGEST_WAIT_SECONDS = 30
_CONNECT_SECONDS = 30
# Refusals that come with a status of 429 or more, though asking again would not help.
_FINAL = re.compile(
    rb"failed to create typed (patch|live) object|request is too large"
    rb"|failed calling webhook|admission webhook .{1,300} denied the request"
)
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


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

    @property
    def target(self) -> str:
        query = urlencode({key: value for key, value in self.query.items() if value})
        return f"{self.path}?{query}" if query else self.path

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and not self.query.get("dryRun")


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    document: Object
    was_repeated: bool
    """An earlier attempt at this write may have been carried out, without our being told."""


class _Dropped(Exception):
    """The connection broke after the request may have gone out."""


def _is_transient(response: urllib3.BaseHTTPResponse) -> bool:
    return (response.status == 429 or response.status >= 500) and not _FINAL.search(response.data)


class Transport:
    """Every write we send is conditional or idempotent, so any request may be sent again."""

    def __init__(self, settings: Settings, connection: Connection, listener: Listener) -> None:
        self.server = server_url(settings)
        self._cluster = settings.cluster
        self._connection = connection
        self._listener = listener
        self._credentials = Credentials(
            settings, secure=self.server.startswith("https"), interactive=connection.interactive
        )
        self._headers = [("User-Agent", f"kubectl-lastapplied/{__version__}")]
        self._headers += impersonation_headers(settings.user)
        if not settings.cluster.get("disable-compression"):
            self._headers.append(("Accept-Encoding", "gzip"))
        self._timeout = urllib3.Timeout(
            total=connection.timeout, connect=_CONNECT_SECONDS, read=None
        )
        self._pools: dict[bytes | None, urllib3.PoolManager] = {}
        self._lock = threading.Lock()
        self._slots = threading.Semaphore(connection.concurrency)
        self._quiet_until = 0.0
        self._type_warnings: set[str] = set()

    def send(self, request: Request, warn: Callable[[str], None] | None = None) -> Answer:
        """Returns the API server's answer. Its warnings go to `warn`, or else to the listener."""
        retries, renewed, is_lost = 0, False, False
        while True:
            wait = 0.1 * 2 ** min(retries, 5) * random.uniform(1, 1.5)
            try:
                credential = self._credentials.current()
                response = self._exchange(request, credential)
                if response.status == 401 and not renewed:
                    renewed = True
                    if self._credentials.current(refused=credential) != credential:
                        continue
            except _Dropped:
                is_lost = request.is_write
                if retries >= _RETRIES_OTHERWISE:
                    message = f"{self.server} closed the connection"
                    raise Failure(Code.CONNECTION_LOST, message, may_be_written=is_lost) from None
            except Failure as failure:
                raise (failure.after_lost_answer() if is_lost else failure) from None
            else:
                # A gateway's 502 or the server's own 504 can follow a write that went through.
                is_lost |= request.is_write and _is_transient(response) and response.status != 429
                asked = response.headers.get("Retry-After", "")
                allowed = _RETRIES_WHEN_ASKED if asked.isdecimal() else _RETRIES_OTHERWISE
                if retries >= allowed or not _is_transient(response):
                    self._pass_warnings_on(request, response, warn or self._listener.warn)
                    return _answer(request, response, is_lost)
                wait = min(int(asked), _LONGEST_WAIT_SECONDS) if asked.isdecimal() else wait
                if response.status == 429:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
            retries += 1
            time.sleep(wait)

    def stream(self, request: Request) -> Generator[Object, None, None]:
        """Yields each event of a watch as it arrives. It ends when the connection does."""
        try:
            response = self._exchange(request, self._credentials.current(), is_stream=True)
        except _Dropped:
            return
        with response, contextlib.suppress(exceptions.HTTPError):
            if response.status != 200:
                believed(response.status, response.data, lambda _: False, may_be_written=False)
            for line in response:
                yield believed(200, line, request.expected, may_be_written=False)

    def _pass_warnings_on(
        self, request: Request, response: urllib3.BaseHTTPResponse, warn: Callable[[str], None]
    ) -> None:
        """One that a read brings is about the type, such as its deprecation; writes repeat it."""
        for quoted in _WARNING.findall(response.headers.get("Warning", "")):
            text = re.sub(r"\\(.)", r"\1", quoted.encode("latin-1").decode(errors="replace"))
            if request.method == "GET":
                self._type_warnings.add(text)
            if request.method == "GET" or text not in self._type_warnings:
                warn(text)

    def _exchange(
        self, request: Request, credential: Credential, *, is_stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        headers = urllib3.HTTPHeaderDict(self._headers)
        headers.update({"Accept": JSON, **request.headers})
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        body = request.body
        if body is not None:
            headers.setdefault("Content-Type", JSON)
        if not isinstance(body, bytes | None):
            body = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        url = self.server + request.target
        with self._slots:
            while (pause := self._quiet_until - time.monotonic()) > 0:
                time.sleep(pause)
            started = time.monotonic()
            try:
                answer = self._pool(credential).urlopen(
                    request.method,
                    url,
                    body=body,
                    headers=headers,
                    timeout=self._timeout,
                    retries=False,
                    redirect=False,
                    preload_content=not is_stream,
                )
            except exceptions.HTTPError as error:
                self._listener.trace(f"{request.method} {url} failed")
                raise self._explained(error, request) from None
        elapsed = (time.monotonic() - started) * 1000
        self._listener.trace(f"{request.method} {url} {answer.status} in {elapsed:.0f} ms")
        return answer

    def _pool(self, credential: Credential) -> urllib3.PoolManager:
        certificate = credential.certificate_and_key
        with self._lock:
            if certificate not in self._pools:
                self._pools[certificate] = open_pool(
                    self.server, self._cluster, certificate, self._connection.concurrency
                )
            return self._pools[certificate]

    def _explained(self, error: exceptions.HTTPError, request: Request) -> Exception:
        if isinstance(error, exceptions.ReadTimeoutError):
            limit = self._connection.timeout or _CONNECT_SECONDS
            return Failure(
                Code.TIMEOUT,
                f"{self.server} did not answer within {limit:g}s",
                may_be_written=request.is_write,
            )
        cause = error.__cause__ or error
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


def _answer(request: Request, response: urllib3.BaseHTTPResponse, is_lost: bool) -> Answer:
    status, document = response.status, {}
    if status not in request.tolerated:
        # Whoever says "done" in words that are not the server's may have passed the write on.
        may_be_written = is_lost or (request.is_write and status < 300)
        document = believed(status, response.data, request.expected, may_be_written=may_be_written)
    return Answer(status, response.headers, document, is_lost)
