"""Servers that all of pytest's workers share. The main process starts each on first use."""

import contextlib
import threading
from multiprocessing.connection import Client, Listener

from dev.lab.server import Lab


class SharedLabs:
    def __init__(self):
        self._listener = Listener(family="AF_UNIX")
        self.address = self._listener.address
        self._stack = contextlib.ExitStack()
        self._labs = {}
        self._lock = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        with self._lock:
            self._listener.close()
            self._stack.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                with self._listener.accept() as connection, self._lock:
                    connection.send(self._started(connection.recv()))

    def _started(self, controllers):
        """Returns the lab, or why it did not start."""
        if controllers not in self._labs:
            try:
                self._labs[controllers] = self._stack.enter_context(Lab(controllers))
            except Exception as error:
                self._labs[controllers] = RuntimeError(f"the lab did not start: {error}")
        return self._labs[controllers]


def shared_lab(address, controllers=None):
    with Client(address) as connection:
        connection.send(controllers)
        lab = connection.recv()
    if isinstance(lab, Exception):
        raise lab
    return lab
