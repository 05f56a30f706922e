"""Answers from the server, kept on disk. A cache that is damaged or unwritable is just empty."""

import contextlib
import hashlib
import json
import os
import zlib
from pathlib import Path

from kubectl_lastapplied.core.model.values import Json
from kubectl_lastapplied.local.files import write_atomically


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _checksum(data: bytes) -> bytes:
    return b"%08x" % zlib.crc32(data)


class Cache:
    def __init__(self, directory: str | None, server: str) -> None:
        root = directory or os.environ.get("KUBECACHEDIR") or Path.home() / ".kube" / "cache"
        self._folder = Path(root) / "lastapplied" / "v1" / digest(server)

    def load(self, key: str) -> Json:
        try:
            checksum, _, data = (self._folder / digest(key)).read_bytes().partition(b"\n")
        except OSError:
            return None
        return json.loads(data) if data and checksum == _checksum(data) else None

    def save(self, key: str, value: Json) -> None:
        data = json.dumps(value, separators=(",", ":")).encode()
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            content = _checksum(data) + b"\n" + data
            write_atomically(self._folder / digest(key), content, durable=False)
