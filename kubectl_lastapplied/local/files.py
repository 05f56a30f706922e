"""Reading within the size limit, and writing so that a crash leaves the old content or the new."""

import os
import tempfile
from pathlib import Path
from typing import IO

from kubectl_lastapplied.core.config.manifests import decode
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.text.limits import MAX_SOURCE_BYTES


def read_text(stream: IO[bytes], name: str) -> str:
    data = stream.read(MAX_SOURCE_BYTES + 1)
    if len(data) > MAX_SOURCE_BYTES:
        raise InputError(name, "over the limit of 64 MiB; split it into several files")
    return decode(data)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """A new file is private to the user. An existing one keeps its mode, owner and symlinks."""
    path = path.resolve()
    descriptor, name = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
            if durable:
                stream.flush()
                os.fsync(descriptor)
        if path.exists():
            old, new = path.stat(), temporary.stat()
            temporary.chmod(old.st_mode)
            if new.st_uid == 0 != old.st_uid:
                os.chown(temporary, old.st_uid, old.st_gid)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
