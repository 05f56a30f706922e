"""Sending a request: credentials, bounded retries, and backing off together when told to."""

import json
import random
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlencode

import urllib3
from urllib3 import exceptions

from kubectl_lastapplied import __version__
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.credentials import (
    Credential,
    Credentials,
    impersonation_headers,
)
from kubectl_lastapplied.cluster.http.kubeconfig import Connection, Settings
from kubectl_lastapplied.cluster.http.pool import open_pool, server_url
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.model.values import Json

JSON = "application/json"
_RETRIES_WHEN_ASKED = 10
_RETRIES_OTHERWISE = 4
_LONGEST_WAIT_SECONDS = 30
_CONNECT_SECONDS = 30
# Faults of the object that the server reports as its own, with a 500.
_FINAL = re.compile(rb"failed to create typed (patch|live) object|request is too large")
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


@dataclass
class Trail:
    """What the requests about one object left behind, whether they succeeded or not."""

    warnings: list[str] = field(default_factory=list)
    answer_lost: bool = False
    """A write went out and may have been carried out, without our being told."""


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str | None] = field(default_factory=dict)
    body: Json = None
    headers: Mapping[str, str] = field(default_factory=dict)

    @property
    def target(self) -> str:
        query = urlencode({key: value for key, value in self.query.items() if value})
        return f"{self.path}?{query}" if query else self.path

    @property
    def is_write(self) -> bool:
        return self.method != "GET" and not self.query.get("dryRun")


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    data: bytes

    @property
    def is_transient(self) -> bool:
        return self.status == 429 or (self.status >= 500 and not _FINAL.search(self.data))

    def json(self) -> Json:
        try:
            return json.loads(self.data)
        except ValueError:
            raise Failure(
                Code.BAD_ANSWER, "the answer is not JSON; is this an API server?"
            ) from None


class _Dropped(Exception):
    """The connection broke after the request may have gone out."""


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

    def send(self, request: Request, trail: Trail | None = None) -> Response:
        own_trail = trail or Trail()
        try:
            response = self._send_with_retries(request, own_trail)
        finally:
            if trail is None:
                for warning in own_trail.warnings:
                    self._listener.warn(warning)
        # A redirect is not followed, so a write that gets one was not carried out.
        if response.status >= (400 if request.method == "GET" else 300):
            raise ApiError(response.status, response.data)
        return response

    def _send_with_retries(self, request: Request, trail: Trail) -> Response:
        retries, renewed = 0, False
        while True:
            credential = self._credentials.current()
            wait = 0.1 * 2 ** min(retries, 5) * random.uniform(1, 1.5)
            try:
                response = self._exchange(request, credential, trail)
            except _Dropped:
                trail.answer_lost |= request.is_write
                if retries >= _RETRIES_OTHERWISE:
                    raise Failure(
                        Code.CONNECTION_LOST, f"{self.server} closed the connection"
                    ) from None
            else:
                if response.status == 401 and not renewed:
                    renewed = True
                    if self._credentials.current(refused=credential) != credential:
                        continue
                if not response.is_transient:
                    return response
                # A gateway's 502 or the server's own 504 can follow a write that went through.
                trail.answer_lost |= request.is_write and response.status != 429
                asked = response.headers.get("Retry-After", "")
                is_asked = asked.isdecimal()
                if retries >= (_RETRIES_WHEN_ASKED if is_asked else _RETRIES_OTHERWISE):
                    return response
                wait = min(int(asked), _LONGEST_WAIT_SECONDS) if is_asked else wait
                if response.status == 429:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
            retries += 1
            time.sleep(wait)

    def _exchange(self, request: Request, credential: Credential, trail: Trail) -> Response:
        headers = urllib3.HTTPHeaderDict(self._headers)
        headers.update({"Accept": JSON, **request.headers})
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        body = None
        if request.body is not None:
            headers.setdefault("Content-Type", JSON)
            body = json.dumps(request.body, ensure_ascii=False, separators=(",", ":")).encode()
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
                )
            except exceptions.HTTPError as error:
                self._listener.trace(f"{request.method} {url} failed")
                raise self._explained(error, request, trail) from None
        elapsed = (time.monotonic() - started) * 1000
        self._listener.trace(f"{request.method} {url} {answer.status} in {elapsed:.0f} ms")
        for text in _WARNING.findall(answer.headers.get("Warning", "")):
            text = text.encode("latin-1").decode(errors="replace")
            trail.warnings.append(re.sub(r"\\(.)", r"\1", text))
        return Response(answer.status, answer.headers, answer.data)

    def _pool(self, credential: Credential) -> urllib3.PoolManager:
        certificate = credential.certificate_and_key
        with self._lock:
            if certificate not in self._pools:
                self._pools[certificate] = open_pool(
                    self.server, self._cluster, certificate, self._connection.concurrency
                )
            return self._pools[certificate]

    def _explained(self, error: exceptions.HTTPError, request: Request, trail: Trail) -> Exception:
        if isinstance(error, exceptions.ReadTimeoutError):
            trail.answer_lost |= request.is_write
            limit = self._connection.timeout or _CONNECT_SECONDS
            return Failure(Code.TIMEOUT, f"{self.server} did not answer within {limit:g}s")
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
