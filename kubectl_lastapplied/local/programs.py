"""Running the programs that the user names: an editor or a diff viewer."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.local.cache import digest
from kubectl_lastapplied.local.files import no_temporary_file, read_text


def _words(command: str) -> list[str]:
    if shutil.which(command):
        return [command]
    # An unquoted path with spaces, then arguments: the longest prefix that is a program.
    for end in reversed([index for index, character in enumerate(command) if character == " "]):
        if shutil.which(command[:end]):
            return [command[:end], *shlex.split(command[end:])]
    return [os.path.expanduser(word) for word in shlex.split(command)]  # noqa: PTH111


def _run(role: str, command: str, arguments: list[str], *, needs_keyboard: bool = False) -> int:
    """Runs the command and returns its exit code. No shell is there to interpret a file's name."""
    try:
        words = _words(command.strip()) or [command]
        # An editor's screen must not end up in a pipe that waits for the report.
        screen = 2 if needs_keyboard and not os.isatty(1) else None
        process = subprocess.Popen(
            [*words, *arguments], stdin=_keyboard(needs_keyboard), stdout=screen
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise Failure(
            Code.PROGRAM_FAILED, f"the {role} `{command}` cannot be run: {cause}"
        ) from None
    # Ctrl-C in the terminal is the program's to handle.
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        status = process.wait()
    finally:
        signal.signal(signal.SIGINT, previous)
    if status == -signal.SIGINT:
        raise KeyboardInterrupt
    return status


def _keyboard(needed: bool) -> int | None:
    """Opens the terminal where standard input is not it, as after `-f -`."""
    if not needed or os.isatty(0) or not (os.isatty(1) or os.isatty(2)):
        return None
    try:
        return os.open("/dev/tty", os.O_RDONLY)
    except OSError:
        return None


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
            status = _run("editor", self._command, [str(self.path)], needs_keyboard=True)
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


def show_in_viewer(command: str, sides: dict[str, dict[str, str]]) -> None:
    """Runs the viewer. `sides` maps each directory's name to its files' names and texts."""
    try:
        with tempfile.TemporaryDirectory(prefix="kubectl-lastapplied-") as root:
            folders = [_written(Path(root, side), files) for side, files in sides.items()]
            status = _run("diff viewer", command, folders)
    except OSError as error:
        raise no_temporary_file(Code.PROGRAM_FAILED, "the diff viewer", error) from None
    if status not in (0, 1):
        raise Failure(Code.PROGRAM_FAILED, f"the diff viewer `{command}` exited with {status}")


def _written(folder: Path, files: dict[str, str]) -> str:
    """Makes the folder with these files in it, and returns its path."""
    folder.mkdir()
    for name, text in files.items():
        safe = quote(name, safe=":")
        safe = safe if len(safe) < 200 else digest(name) + safe[-160:]
        (folder / safe).write_bytes(text.encode())
    return str(folder)
