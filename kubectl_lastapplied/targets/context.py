"""The work on one object, and the outcome it ends in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.targets.select import Selected, Target


@dataclass(frozen=True)
class Written:
    result: Result
    before: Object | None
    after: Object
    method: str | None = None
    predicted: tuple[Change, ...] | None = None
    """In a client dry run, where `after` lacks what the server would fill in."""


class Job:
    def __init__(self, session: Session, target: Target, *, metadata_only: bool = False) -> None:
        self.session = session
        self.target = target
        self.api = session.api(target.resource, target.ref, metadata_only=metadata_only)
        self._notes: list[str] = []

    @cached_property
    def schema(self) -> Schema:
        return self.session.schemas.of(self.target.resource)

    def warn(self, message: str) -> None:
        self.api.trail.warnings.append(message)

    def note(self, *messages: str) -> None:
        self._notes += messages

    def outcome(self, result: Result) -> Outcome:
        manifest = self.target.manifest
        return Outcome(
            self.target.ref,
            result,
            # A retry makes the same remarks again.
            warnings=tuple(dict.fromkeys(self.api.trail.warnings)),
            notes=tuple(dict.fromkeys(self._notes)),
            secret_values=secrets.values_in(self.target.live, manifest.value if manifest else None),
        )

    def failure(self, cause: Exception) -> Outcome:
        """Even a bug fails only this object, so that the others' writes are still reported."""
        error = as_failure(cause)
        if self.api.trail.answer_lost:
            error = Failure(error.code, f"{error.message}; the write may have been carried out")
        return replace(self.outcome(Result.FAILED), error=error)


def attempt(
    session: Session,
    target: Selected,
    work: Callable[[Job], Outcome],
    *,
    metadata_only: bool = False,
) -> Outcome:
    """One object's failure is its outcome, and does not stop the others."""
    if isinstance(target, Outcome):
        return target
    job = Job(session, target, metadata_only=metadata_only)
    try:
        return work(job)
    except Exception as error:
        return job.failure(error)
