"""The exit codes. Imports nothing, so that even a broken installation fails with the right one."""

INTERRUPTED = 130
DIFFERENT = 1
CHANGED = 2
_FOR_FAILURE = {"diff": 2, "audit": 2, "view": 1, "set": 1, "edit": 1, "forget": 1, "apply": 1}


def for_failure(arguments: list[str]) -> int:
    """Also for `-n shop diff`, a usage error that must not read as "differs"."""
    return next((_FOR_FAILURE[word] for word in arguments if word in _FOR_FAILURE), 1)
