"""The undo file: a line on disk before each write, and one after it.

docs/contributing/formats.md describes it.
"""

import contextlib
import errno
import fcntl
import json
import os
import threading
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kubectl_lastapplied.core.config.manifests import decode
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Json, Object, as_map
from kubectl_lastapplied.core.text.limits import MAX_UNDO_FILE_BYTES
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.local.unfinished import failing_as

VERSION = 1
_KIND = "UndoFile"
_COUNT_WIDTH = 10
_REF_FIELDS = ("apiVersion", "kind", "namespace", "name")


class Journal:
    """Records a run's writes in the user's undo file, one for its own rollback, or both."""

    def __init__(self, header: Object, undo_file: Path | None, for_rollback: Path | None) -> None:
        """Creates the files. Each stays locked, so that other runs can tell that it is in use."""
        self.for_rollback = for_rollback
        self._paths = list(filter(None, [undo_file, for_rollback]))
        self._files: list[int] = []
        head = {"apiVersion": "kubectl-lastapplied/v1", "kind": _KIND, "version": VERSION}
        self._header = json.dumps(head | header)[:-1].encode() + b', "lines": '
        self._lines = 0
        self._under_way: set[int] = set()
        self._is_sealed = False
        self._lock = threading.Condition()
        try:
            for path in self._paths:
                self._create(path)
        except BaseException:
            self.discard()
            raise

    def _create(self, path: Path) -> None:
        with failing_as(path):
            self._files.append(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
            fcntl.flock(self._files[-1], fcntl.LOCK_EX)
            os.write(self._files[-1], self._header + b"0".ljust(_COUNT_WIDTH) + b"}\n")
            os.fsync(self._files[-1])
            folder = os.open(path.parent, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)

    def discard(self) -> None:
        """Removes the file for a rollback that will not be needed."""
        if self.for_rollback:
            self.for_rollback.unlink(missing_ok=True)

    def announce(self, write: Recorded) -> int:
        """Puts a write on disk before it is sent, and returns its number."""
        with self._lock:
            if self._is_sealed:
                raise Failure(Code.INTERRUPTED, "not written, since the run is being rolled back")
            number = self._lines + 1
            record = {
                "write": number,
                "object": dict(zip(_REF_FIELDS, write.ref, strict=True)),
                "manager": write.manager,
            }
            record |= {"cascade": write.cascade} if write.cascade else {}
            self._append(record | {"before": write.before, "wanted": write.wanted})
            self._under_way.add(number)
        self._sync()
        return number

    def record_answer(self, number: int, **answer: Json) -> None:
        """Adds what became of a write, if that is known. Undo can do without it."""
        with self._lock:
            if answer:
                with contextlib.suppress(Failure):
                    self._append({"write": number, **answer})
            self._under_way.discard(number)
            self._lock.notify_all()

    def seal(self, seconds: float) -> None:
        """Lets no more writes start, and gives those under way that long to end."""
        with self._lock:
            self._is_sealed = True
            self._lock.wait_for(lambda: not self._under_way, seconds)

    def _append(self, record: Object) -> None:
        line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
        for path, file in zip(self._paths, self._files, strict=True):
            with failing_as(path):
                end = os.lseek(file, 0, os.SEEK_END)
                if end + len(line) > MAX_UNDO_FILE_BYTES:
                    raise OSError(errno.EFBIG, "it would be over the limit of 1 GiB")
                try:
                    if os.write(file, line) < len(line):
                        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                except OSError:
                    os.ftruncate(file, end)
                    raise
        self._lines += 1

    def _sync(self) -> None:
        """The header counts the lines known to be on disk, which tells a cut file from a crash."""
        count = self._lines
        for path, file in zip(self._paths, self._files, strict=True):
            with failing_as(path):
                os.fsync(file)
                os.pwrite(file, str(count).encode().ljust(_COUNT_WIDTH), len(self._header))


class UndoFile(NamedTuple):
    path: Path
    server: str
    writes: list[Recorded]
    """Those that were not refused, in their order."""
    applyset: Ref | None
    run: str | None
    """The id under which the ApplySet's parent remembers the run until a later one."""


def read_journal(path: Path) -> UndoFile:
    with failing_as(path), path.open("rb") as file:
        data = (
            file.read(MAX_UNDO_FILE_BYTES + 1)
            if path.stat().st_size <= MAX_UNDO_FILE_BYTES
            else None
        )
    if data is None or len(data) > MAX_UNDO_FILE_BYTES:
        raise Failure(Code.UNDO_FILE, f"{path} is over the limit of 1 GiB for an undo file")
    first, *lines = decode(data).split("\n")
    header = _parsed(first)
    version, count = header.get("version"), header.get("lines")
    if header.get("kind") != _KIND or type(version) is not int:
        raise Failure(Code.UNDO_FILE, f"{path} is not an undo file, or its first line is damaged")
    if version > VERSION:
        raise Failure(
            Code.UNDO_FILE, f"{path} is in the newer format {version}; upgrade the plugin"
        )
    # What follows the last line end is nothing, or the start of a line that a crash cut short.
    lines = lines if lines and _parsed(lines[-1]) else lines[:-1]
    if type(count) is not int or len(lines) < count or not isinstance(header.get("server"), str):
        raise Failure(Code.UNDO_FILE, f"{path} is damaged: it has been cut short")
    writes: dict[int, Recorded] = {}
    for number, line in enumerate(lines, 2):
        try:
            _take(_parsed(line), writes)
        except (KeyError, TypeError):
            raise Failure(Code.UNDO_FILE, f"{path}:{number} is damaged") from None
    parent = as_map(header.get("applyset"))
    applyset = Ref(*(str(parent.get(name)) for name in _REF_FIELDS)) if parent else None
    return UndoFile(path, header["server"], list(writes.values()), applyset, header.get("run"))


def header_for(server: str, applyset: Ref | None = None, run: str | None = None) -> Object:
    parent = {"applyset": dict(zip(_REF_FIELDS, applyset, strict=True))} if applyset else {}
    return {"server": server, **parent, **({"run": run} if applyset and run else {})}


def _parsed(line: str) -> Object:
    try:
        return as_map(json.loads(line))
    except (ValueError, RecursionError):
        return {}


def _take(record: Object, writes: dict[int, Recorded]) -> None:
    number = record["write"]
    if "object" in record:
        writes[number] = Recorded(
            Ref(*(str(record["object"][name]) for name in _REF_FIELDS)),
            record["manager"],
            record["before"],
            record["wanted"],
            cascade=record.get("cascade"),
        )
    elif record.get("refused"):
        del writes[number]
        return
    else:
        writes[number] = replace(writes[number], after=record["after"], is_answered=True)
    write = writes[number]
    sides = [side for side in (write.before, write.wanted, write.after) if side is not None]
    if not sides or any(Ref.of(as_map(side)).name != write.ref.name for side in sides):
        raise TypeError
