"""Showing two sets of files in the user's diff program, as kubectl does: two directories."""

import tempfile
from pathlib import Path
from urllib.parse import quote

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.local import programs
from kubectl_lastapplied.local.cache import digest
from kubectl_lastapplied.local.files import no_temporary_file


def show(command: str, sides: dict[str, dict[str, str]]) -> None:
    """Runs the viewer. `sides` maps each directory's name to its files' names and texts."""
    try:
        with tempfile.TemporaryDirectory(prefix="kubectl-lastapplied-") as root:
            folders = [_written(Path(root, side), files) for side, files in sides.items()]
            status = programs.run("diff viewer", command, folders)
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
