"""Several clusters at once, in worker processes, since one interpreter uses only one core."""

import contextlib
import gc
import multiprocessing
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection as Pipe
from typing import NoReturn, cast

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.audit.cluster import ClusterAudit, ClusterResult
from kubectl_lastapplied.commands.audit.options import AuditOptions
from kubectl_lastapplied.core.audit.result import Audit, Unreadable
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code
from kubectl_lastapplied.core.outcome import Detail

# Even on two cores: a worker also waits for its servers, and clusters differ in size.
_FEWEST_WORKERS = 4
_READ_AT_ONCE = 2
"""By each worker. Waiting for a cluster's first answer does not count."""
_DONE = "done"
_SAFE_PATH = "PYTHONSAFEPATH"


class Fleet:
    def __init__(
        self, connections: list[Connection], listener: Listener, options: AuditOptions
    ) -> None:
        self._connections = connections
        self._listener = listener
        self._options = options
        self._results: dict[str | None, ClusterResult] = {}

    def so_far(self) -> list[ClusterResult]:
        return [self._results.get(each.context) or self._lost(each) for each in self._connections]

    def _lost(self, connection: Connection) -> ClusterResult:
        scan = self._options.scan(connection)
        lost = Unreadable(scan.context, "", Code.PROGRAM_FAILED, "its worker process ended early")
        return ClusterResult(Audit(unreadable=[lost], scans=[scan]), None)

    def run(self, manifests: list[Manifest]) -> None:
        """Whatever ends the run, each worker first hands in what it has found and fixed."""
        count = min(len(self._connections), max(os.cpu_count() or 1, _FEWEST_WORKERS))
        # Not fork, which macOS's libraries do not survive.
        spawn = multiprocessing.get_context("spawn")
        listener, workers, relays = self._listener, [], []
        try:
            for share in (self._connections[index::count] for index in range(count)):
                ours, theirs = spawn.Pipe(duplex=False)
                work = (
                    theirs,
                    share,
                    self._options,
                    manifests,
                    listener.detail,
                    listener.show_secrets,
                )
                workers.append(spawn.Process(target=_work, args=work))
                with _safe_start():
                    workers[-1].start()
                theirs.close()
                relays.append(threading.Event())
                threading.Thread(target=self._relay, args=(ours, relays[-1]), daemon=True).start()
            for relay in relays:
                relay.wait()
        finally:
            for worker, relay in zip(workers, relays, strict=False):
                if not relay.is_set():
                    worker.terminate()
            for worker, relay in zip(workers, relays, strict=False):
                relay.wait()
                worker.join()

    def _relay(self, pipe: Pipe, ended: threading.Event) -> None:
        """Passes a worker's remarks on. On a thread, so that no signal cuts a message in two."""
        try:
            with pipe, contextlib.suppress(EOFError, OSError):
                while (message := pipe.recv())[0] != _DONE:
                    getattr(self._listener, message[0])(*message[1])
                self._results.update(message[1])
        finally:
            ended.set()


@contextlib.contextmanager
def _safe_start() -> Iterator[None]:
    """Sets what a worker inherits for the time until its own code runs.

    Ctrl-C would end it with a traceback, and Python would take a `random.py` among the user's
    manifests for its own.
    """
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.environ[_SAFE_PATH] = os.environ.get(_SAFE_PATH) or __name__
    try:
        yield
    finally:
        _restore_environment()
        signal.signal(signal.SIGINT, handler)


def _restore_environment() -> None:
    """Credential plugins get the user's own."""
    if os.environ.get(_SAFE_PATH) == __name__:
        del os.environ[_SAFE_PATH]


class _Relayed:
    """A worker's listener, which has the real one do whatever it is asked to."""

    def __init__(self, pipe: Pipe, detail: Detail, show_secrets: bool) -> None:
        self.detail, self.show_secrets = detail, show_secrets
        self._pipe, self._lock = pipe, threading.Lock()

    def __getattr__(self, name: str) -> Callable[..., None]:
        return lambda *arguments: self.send(name, arguments)

    def send(self, name: str, content: object) -> None:
        with self._lock:
            self._pipe.send((name, content))


def _work(
    pipe: Pipe,
    connections: list[Connection],
    options: AuditOptions,
    manifests: list[Manifest],
    detail: Detail,
    show_secrets: bool,
) -> NoReturn:
    _restore_environment()
    gc.set_threshold(200_000, 20, 20)  # As in the main process.
    relayed, turn = _Relayed(pipe, detail, show_secrets), threading.Semaphore(_READ_AT_ONCE)
    audits = {c.context: ClusterAudit(c, cast(Listener, relayed), options) for c in connections}
    endings = queue.SimpleQueue[None]()  # Unlike an Event, a signal handler may use it.

    def end_after(wait: Callable[[], object]) -> None:
        try:
            wait()
        finally:
            endings.put(None)

    def read_all() -> None:
        list(in_order(lambda each: each.run(manifests, turn), [*audits.values()], len(audits)))

    # The main process hears the terminal too, and decides.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: endings.put(None))
    parent = multiprocessing.parent_process()
    assert parent
    for wait in (read_all, parent.join):
        threading.Thread(target=end_after, args=(wait,), daemon=True).start()
    try:
        endings.get()
        relayed.send(_DONE, {context: each.so_far() for context, each in audits.items()})
    finally:
        os._exit(0)
