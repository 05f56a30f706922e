"""What urllib3 leaves open about time: a deadline for a whole exchange, and idle connections."""

import contextlib
import socket
import threading
import time
from contextvars import ContextVar
from typing import Any, Self

import urllib3
from urllib3.connection import HTTPConnection

# A NAT forgets an idle connection without a word, and a new one costs only a handshake.
IDLE_SECONDS = 2


class Deadline:
    """Shuts the socket that this thread is using when the time is up.

    A socket's own timeout starts again with every byte, so a trickle outlasts it.
    """

    def __init__(self, seconds: float | None) -> None:
        self.has_cut = False
        self._is_due = False
        self._timer = None if seconds is None else threading.Timer(seconds, self._expire)
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        if self._timer:
            _DEADLINE.set(self)
            self._timer.daemon = True
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            _DEADLINE.set(None)
            self._timer.cancel()
            self.watch(None)

    def watch(self, descriptor: int | None) -> None:
        """Holds a duplicate, which outlives TLS taking the socket over and is never reused."""
        with self._lock:
            if self._socket:
                self._socket.close()
            self._socket = None
            if descriptor is not None:
                self._socket = socket.socket(fileno=socket.dup(descriptor))
        if self._is_due:
            self._expire()

    def _expire(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self._is_due = True
            if self._socket:
                self.has_cut = True
                self._socket.shutdown(socket.SHUT_RDWR)


_DEADLINE: ContextVar[Deadline | None] = ContextVar("deadline", default=None)


class _Timed(HTTPConnection):
    """Shows its socket to the deadline, and counts as dropped once it has been idle."""

    _answered = 0.0

    @property
    def is_connected(self) -> bool:
        return time.monotonic() - self._answered < IDLE_SECONDS and super().is_connected

    def _new_conn(self) -> socket.socket:
        opened = super()._new_conn()
        if deadline := _DEADLINE.get():
            deadline.watch(opened.fileno())
        return opened

    def putrequest(self, *arguments: Any, **options: Any) -> None:
        if self.sock and (deadline := _DEADLINE.get()):
            deadline.watch(self.sock.fileno())
        super().putrequest(*arguments, **options)

    def getresponse(self) -> urllib3.HTTPResponse:  # type: ignore[override]
        response = super().getresponse()
        self._answered = time.monotonic()
        return response


def keep_time(pool: urllib3.HTTPConnectionPool) -> None:
    """Gives both to the pool's connections, be they plain, TLS or SOCKS."""
    kind: type = pool.ConnectionCls
    pool.ConnectionCls = type(kind.__name__, (_Timed, kind), {})
