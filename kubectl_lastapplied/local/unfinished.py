"""What outlives a run that did not finish: copies of replaced objects, and rollback journals."""

import contextlib
import fcntl
import os
import shlex
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, with_annotation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.local.cache import digest
from kubectl_lastapplied.local.files import write_atomically


def state_folder(name: str, server: str) -> Path:
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state) / "kubectl-lastapplied" / name / digest(server)


class Backups:
    def __init__(self, server: str) -> None:
        self._folder = state_folder("backups", server)

    def save(self, obj: Object, uid: str) -> Path:
        ref = Ref.of(obj)
        name = quote(f"{ref.kind.lower()}_{ref.namespace}_{ref.name}", safe="")[:160]
        path = self._folder / f"{name}_{digest(f'{uid} {os.getpid()}')[:8]}.json"
        # Where there is one, `kubectl create` overwrites the annotation with the whole object,
        # and the next apply would then remove everybody else's fields.
        obj = with_annotation(obj, LAST_APPLIED, None)
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(path, (to_json(obj) + "\n").encode())
        except OSError as error:
            raise Failure(
                Code.REPLACE_REFUSED,
                f"not replaced: no backup can be saved in {self._folder}: {error.strerror}",
            ) from None
        return path

    def left_over(self) -> list[Path]:
        return sorted(self._folder.glob("*.json")) if os.access(self._folder, os.R_OK) else []


def restore_command(backup: Path, flags: Iterable[str]) -> str:
    return shlex.join(["kubectl", "create", "-f", str(backup), *flags])


_SUPERSEDED, PLANNED = ".superseded", ".planned"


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
        path.with_suffix(PLANNED).unlink(missing_ok=True)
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
