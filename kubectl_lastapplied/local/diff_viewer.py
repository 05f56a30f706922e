"""Showing two sets of files in the user's diff program, as kubectl does: two directories."""

import tempfile
from pathlib import Path
from urllib.parse import quote

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.local import programs
from kubectl_lastapplied.local.cache import digest


def show(command: str, sides: dict[str, dict[str, str]]) -> None:
    """`sides` maps each directory's name to its files' names and texts."""
    with tempfile.TemporaryDirectory(prefix="kubectl-lastapplied-") as root:
        for side, files in sides.items():
            Path(root, side).mkdir()
            for name, text in files.items():
                safe = quote(name, safe=":")
                safe = safe if len(safe) < 200 else digest(name) + safe[-160:]
                Path(root, side, safe).write_bytes(text.encode())
        status = programs.run("diff viewer", command, [str(Path(root, side)) for side in sides])
    if status not in (0, 1):
        raise Failure(Code.PROGRAM_FAILED, f"the diff viewer `{command}` exited with {status}")
