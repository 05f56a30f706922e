"""The errors a user is meant to read."""

import traceback
from enum import StrEnum
from typing import NewType, Self


class Code(StrEnum):
    """What went wrong, for scripts. docs/scripting.md explains each."""

    USAGE = "Usage"
    BAD_INPUT = "BadInput"
    NO_OBJECTS = "NoObjects"
    KUBECONFIG = "Kubeconfig"
    CREDENTIALS = "Credentials"
    UNREACHABLE = "Unreachable"
    CONNECTION_LOST = "ConnectionLost"
    TIMEOUT = "Timeout"
    BAD_ANSWER = "BadAnswer"
    SERVICE_UNAVAILABLE = "ServiceUnavailable"
    UNKNOWN_KIND = "UnknownKind"
    NO_SCHEMA = "NoSchema"
    NAMESPACE_MISMATCH = "NamespaceMismatch"
    NOT_FOUND = "NotFound"
    NO_ANNOTATION = "NoAnnotation"
    CORRUPT_ANNOTATION = "CorruptAnnotation"
    MISMATCH = "Mismatch"
    TOO_LARGE = "TooLarge"
    INVALID = "Invalid"
    CONFLICT = "Conflict"
    STALE_VERSION = "StaleVersion"
    WOULD_OVERWRITE = "WouldOverwrite"
    DRIFT_CONFLICT = "DriftConflict"
    FIELD_CONFLICT = "FieldConflict"
    TERMINATING = "Terminating"
    NOT_READY = "NotReady"
    REPLACE_REFUSED = "ReplaceRefused"
    REPLACE_FAILED = "ReplaceFailed"
    RESTORE_FAILED = "RestoreFailed"
    APPLYSET = "ApplySet"
    LOCKED = "Locked"
    REVISION = "Revision"
    SECRET_DIFFERS = "SecretDiffers"
    PLAN_CHANGED = "PlanChanged"
    UNDO_FILE = "UndoFile"
    UNDO_CONFLICT = "UndoConflict"
    ROLLED_BACK = "RolledBack"
    ROLLBACK_FAILED = "RollbackFailed"
    BAD_FIELD = "BadField"
    SECRET_HIDDEN = "SecretHidden"
    WRITE_BACK = "WriteBack"
    LAYOUT = "Layout"
    PROGRAM_FAILED = "ProgramFailed"
    COMPLETION = "Completion"
    WARNINGS = "Warnings"
    INTERRUPTED = "Interrupted"
    INTERNAL = "Internal"


Reason = NewType("Reason", str)
"""The server's own code for a refusal, such as Forbidden."""


class Failure(Exception):
    """One line for the user (the place, the cause, the way out) and a stable code for scripts."""

    def __init__(self, code: Code | Reason, message: str, *, may_be_written: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.may_be_written = may_be_written
        """A write went out, and nobody has said that it was not carried out."""

    def after_lost_answer(self) -> Self:
        """A copy that says a write may have landed. The original may be shared among threads."""
        copy = Exception.__new__(type(self))
        vars(copy).update(vars(self), may_be_written=True)
        copy.__cause__ = self.__cause__
        return copy


class UsageError(Failure):
    def __init__(self, message: str) -> None:
        super().__init__(Code.USAGE, message)


class InputError(Failure):
    def __init__(self, place: str, cause: str) -> None:
        super().__init__(Code.BAD_INPUT, f"{place}: {cause}")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C at a moment that leaves the user something to know."""

    def __init__(self, message: str, code: Code | Reason = Code.INTERRUPTED) -> None:
        super().__init__(message)
        self.failure = Failure(code, message)


def as_failure(error: BaseException) -> Failure:
    """A bug's own text may quote a Secret, so only its type and place are given."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, KeyboardInterrupt):
        return (error if isinstance(error, Interrupted) else Interrupted("interrupted")).failure
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    place = f"{frame.f_globals.get('__name__')}:{line}"
    failure = Failure(Code.INTERNAL, f"internal error: {type(error).__name__} at {place}")
    failure.__cause__ = error
    return failure
