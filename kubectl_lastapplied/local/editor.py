"""The user's editor, on a private temporary file."""

import os
import tempfile
from pathlib import Path

from kubectl_lastapplied.core.errors import Failure
from kubectl_lastapplied.local import programs
from kubectl_lastapplied.local.files import read_text


class Editor:
    def __init__(self, suffix: str) -> None:
        default = "notepad" if os.name == "nt" else "vi"
        self._command = os.environ.get("KUBE_EDITOR") or os.environ.get("EDITOR") or default
        descriptor, name = tempfile.mkstemp(prefix="kubectl-lastapplied-", suffix=suffix)
        os.close(descriptor)
        self.path = Path(name)

    def edit(self, text: str) -> str:
        self.path.write_bytes(text.encode())
        status = programs.run("editor", self._command, [str(self.path)], needs_keyboard=True)
        # Some editors save by making a new file, with the default mode.
        self.path.chmod(0o600)
        if status != 0:
            raise Failure("ProgramFailed", f"the editor `{self._command}` exited with {status}")
        return self.saved()

    def saved(self) -> str:
        with self.path.open("rb") as stream:
            return read_text(stream, str(self.path)).replace("\r\n", "\n")

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
