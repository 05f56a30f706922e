"""The exit codes. Imports nothing, so that even a broken installation fails with the right one."""

INTERRUPTED = 130
DIFFERENT = 1
CHANGED = 2
_COMPARING_COMMANDS = ("diff", "audit")


def for_failure(arguments: list[str]) -> int:
    command = next((word for word in arguments if not word.startswith("-")), None)
    return 2 if command in _COMPARING_COMMANDS else 1
