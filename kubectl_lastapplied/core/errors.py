"""The errors a user is meant to read."""

import traceback


class Failure(Exception):
    """One line for the user (the place, the cause, the way out) and a stable code for scripts."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class UsageError(Failure):
    def __init__(self, message: str) -> None:
        super().__init__("Usage", message)


class InputError(Failure):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__("BadInput", f"{place}: {cause}")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C at a moment that leaves the user something to know."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


def as_failure(error: Exception) -> Failure:
    """A bug's own text may quote a Secret, so only its type and place are given."""
    if isinstance(error, Failure):
        return error
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{frame.f_globals.get('__name__')}:{line}"
    failure = Failure("Internal", f"internal error: {type(error).__name__} at {place}")
    failure.__cause__ = error
    return failure
