"""Running a program that the user named in a flag or variable."""

import os
import shlex
import shutil
import signal
import subprocess

from kubectl_lastapplied.core.model.errors import Code, Failure


def _words(command: str) -> list[str]:
    if shutil.which(command):
        return [command]
    # An unquoted path with spaces, then arguments: the longest prefix that is a program.
    for end in reversed([index for index, character in enumerate(command) if character == " "]):
        if shutil.which(command[:end]):
            return [command[:end], *shlex.split(command[end:])]
    return [os.path.expanduser(word) for word in shlex.split(command)]  # noqa: PTH111


def run(role: str, command: str, arguments: list[str], *, needs_keyboard: bool = False) -> int:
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
