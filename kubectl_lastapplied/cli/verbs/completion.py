"""The `completion` command: the file that kubectl looks for, which krew cannot install."""

from pathlib import Path
from typing import Annotated

from kubectl_lastapplied.cli.flags import Text, flag
from kubectl_lastapplied.cli.invocation import Invocation
from kubectl_lastapplied.core.model.errors import Code, Failure

_NAME = "kubectl_complete-lastapplied"
_SCRIPT = '#!/bin/sh\nexec kubectl-lastapplied __complete "$@"\n'


def completion(
    run: Invocation,
    install: Annotated[
        Text, flag("--install", "Write it into this directory, which must be on PATH.", "DIR")
    ] = None,
) -> int:
    """Print or install the script that kubectl runs for tab completion.

    \b
    Examples:
      kubectl lastapplied completion --install ~/.krew/bin
      kubectl lastapplied completion > kubectl_complete-lastapplied
    """
    if install is None:
        run.console.write(_SCRIPT)
        return 0
    path = Path(install).expanduser() / _NAME
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(_SCRIPT)
        path.chmod(0o755)
    except OSError as error:
        raise Failure(Code.COMPLETION, f"{path}: {error.strerror}") from None
    run.console.note(f"wrote {path}")
    return 0
