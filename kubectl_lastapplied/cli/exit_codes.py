"""The exit codes. Imports nothing, so that even a broken installation fails with the right one."""

INTERRUPTED = 130
FAILED = 1
DIFFERENT = 1
FAILED_TO_COMPARE = 2
"""Where 1 says that something differs."""
CHANGED = 2
_FOR_FAILURE = dict.fromkeys(("diff", "plan", "audit", "status", "test"), FAILED_TO_COMPARE)
_FOR_FAILURE |= dict.fromkeys(
    ("view", "export", "set", "edit", "forget", "history", "adopt"), FAILED
)
_FOR_FAILURE |= dict.fromkeys(("accept", "revert", "apply", "undo", "rollback", "delete"), FAILED)


def for_failure(arguments: list[str]) -> int:
    """Also for `-n shop diff`, a usage error that must not read as "differs"."""
    return next((_FOR_FAILURE[word] for word in arguments if word in _FOR_FAILURE), FAILED)
