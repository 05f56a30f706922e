"""Reading within the size limit, and writing so that a crash leaves the old content or the new."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from kubectl_lastapplied.core.config.manifests import decode_manifests
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.text.limits import MAX_SOURCE_BYTES


def read_text(stream: IO[bytes], name: str, advice: str = "split it into several files") -> str:
    data = stream.read(MAX_SOURCE_BYTES + 1)
    if len(data) > MAX_SOURCE_BYTES:
        raise InputError(name, f"over the limit of 64 MiB; {advice}")
    return decode_manifests(data, name)


def no_temporary_file(code: Code, purpose: str, error: OSError) -> Failure:
    """The error for a temporary folder that is missing, read-only or full."""
    return Failure(
        code,
        f"no temporary file can be written for {purpose}: {error.strerror}; "
        "set TMPDIR to a writable folder",
    )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits until no other run is changing the file, and keeps the others waiting.

    The lock is on its folder, since a rename replaces the file and a lock file would be litter.
    """
    import fcntl  # Windows has none, and needs it for nothing else.

    folder = os.open(path.resolve().parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def write_atomically(path: Path, data: bytes, *, durable: bool = True) -> None:
    """Replaces a file in one step, keeping its mode, owner and symlinks. A new one is private."""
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
