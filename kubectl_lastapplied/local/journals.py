"""The folder in which --rollback-on-failure keeps its undo files."""

import contextlib
import fcntl
import os
import shlex
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.local.backups import state_folder

_SUPERSEDED = ".superseded"


class Journals:
    """The journals of --rollback-on-failure. One outlives its run only if it is still needed."""

    def __init__(self, server: str) -> None:
        self._folder = state_folder("journals", server)

    def new_path(self) -> Path:
        with failing_as(self._folder):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._folder / f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{os.getpid()}.jsonl"

    def holds(self, path: Path) -> bool:
        return path.resolve().parent == self._folder.resolve()

    def left_over(self) -> list[Path]:
        found = sorted(self._folder.glob("*.jsonl")) if os.access(self._folder, os.R_OK) else []
        return [path for path in found if not (_is_in_use(path) or self.is_superseded(path))]

    def is_superseded(self, path: Path) -> bool:
        """Whether a later run on this machine has built on the journal's writes."""
        return path.with_suffix(_SUPERSEDED).exists()

    def mark(self, path: Path, *, superseded: bool) -> None:
        with contextlib.suppress(OSError):
            mark = path.with_suffix(_SUPERSEDED)
            mark.touch() if superseded else mark.unlink()

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)
        self.mark(path, superseded=False)


def undo_command(path: Path, flags: Iterable[str]) -> str:
    return shlex.join(["kubectl", "lastapplied", "undo", str(path), *flags])


def _is_in_use(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError:
        return True
    return False


@contextlib.contextmanager
def failing_as(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(Code.UNDO_FILE, f"{path}: {error.strerror}") from None
