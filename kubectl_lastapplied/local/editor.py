"""The user's editor, on a private temporary file."""

import os
import tempfile
from pathlib import Path

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.local import programs
from kubectl_lastapplied.local.files import no_temporary_file, read_text


class Editor:
    def __init__(self, suffix: str) -> None:
        default = "notepad" if os.name == "nt" else "vi"
        self._command = os.environ.get("KUBE_EDITOR") or os.environ.get("EDITOR") or default
        try:
            descriptor, name = tempfile.mkstemp(prefix="kubectl-lastapplied-", suffix=suffix)
        except OSError as error:
            raise no_temporary_file(Code.PROGRAM_FAILED, "the editor", error) from None
        os.close(descriptor)
        self.path = Path(name)
        self._first: bytes | None = None

    def edit(self, text: str) -> str:
        self._first = self._first or text.encode()
        try:
            self.path.write_bytes(text.encode())
            status = programs.run("editor", self._command, [str(self.path)], needs_keyboard=True)
            # Some editors save by making a new file, with the default mode.
            self.path.chmod(0o600)
            with self.path.open("rb") as stream:
                saved = read_text(stream, str(self.path))
        except OSError as error:
            raise Failure(Code.PROGRAM_FAILED, f"{self.path}: {error.strerror}") from None
        if status != 0:
            raise Failure(Code.PROGRAM_FAILED, f"the editor `{self._command}` exited with {status}")
        return saved.replace("\r\n", "\n")

    def was_changed(self) -> bool:
        try:
            return self.path.read_bytes() != self._first
        except OSError:
            return False

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
