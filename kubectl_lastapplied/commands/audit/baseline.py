"""Judging an audit by a baseline file, and recording it in one."""

from datetime import UTC, datetime
from pathlib import Path

from kubectl_lastapplied.core.audit.baseline import Baseline
from kubectl_lastapplied.core.audit.baseline_file import EMPTY, BaselineFile
from kubectl_lastapplied.core.audit.result import Audit
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError, UsageError
from kubectl_lastapplied.local.files import locked, read_text, write_atomically


class Baselines:
    """The files of --baseline and --write-baseline. A bad one is refused before the scan."""

    def __init__(self, to_read: str | None, to_write: str | None) -> None:
        self._given = None if to_read is None else _read(to_read, is_needed=True).baseline
        self._to_write = to_write
        if to_write is not None:
            _read(to_write, is_needed=False).rewritten(Audit())

    def judge(self, audit: Audit, listener: Listener) -> None:
        """With no --baseline, the file just written is the one that judges."""
        today = datetime.now(UTC).date()
        if self._given:
            self._given.judge(audit, today)
        if self._to_write is None:
            return
        # An audit that read nothing starts no file, which would pass for a clean one's.
        if audit.origins or not audit.unreadable or Path(self._to_write).exists():
            written = _write(self._to_write, audit, listener)
            if not self._given:
                written.judge(audit, today)


def _read(name: str, *, is_needed: bool) -> BaselineFile:
    path = Path(name)
    if not name:
        raise UsageError("a baseline needs a name, not an empty string")
    try:
        # It is read before it is replaced, which on /dev/stdout would wait for ever.
        if not is_needed and path.exists() and not path.is_file():
            raise InputError(name, "a baseline can be written only to a regular file")
        is_new = not is_needed and not path.exists() and path.parent.is_dir()
        text = ""
        if not is_new:
            with path.open("rb") as stream:
                text = read_text(stream, name, "use wildcards for findings that are alike")
    except OSError as error:
        raise InputError(name, error.strerror or str(error)) from None
    return BaselineFile(name, text if text.strip() or is_needed else EMPTY)


def _write(name: str, audit: Audit, listener: Listener) -> Baseline:
    """Reads the file anew, since a person or another shard may have changed it during the scan."""
    path = Path(name)
    try:
        with locked(path):
            old = _read(name, is_needed=False)
            text = old.rewritten(audit)
            new = BaselineFile(name, text).baseline
            if not path.exists():
                path.touch()  # With the usual mode: it is for others to read.
            write_atomically(path, text.encode())
    except OSError as error:
        raise Failure(Code.WRITE_BACK, f"{name} cannot be written: {error.strerror}") from None
    before, after = (
        {(e.context, e.id): e.value_hashes for e in each.entries} for each in (old.baseline, new)
    )
    kept = before.keys() & after.keys()
    changed = sum(bool(before[each]) and before[each] != after[each] for each in kept)
    listener.note(
        f"{name}: {len(after) - len(kept)} added, {len(before) - len(kept)} removed, "
        f"{len(kept)} kept" + f", of which {changed} for a new value" * bool(changed)
    )
    return new
