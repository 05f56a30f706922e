"""How the lower layers speak to the user without printing."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Amendment, Detail, Outcome, StageSummary
from kubectl_lastapplied.core.readiness.status import Status


class Listener(Protocol):
    detail: Detail
    show_secrets: bool

    def warn(self, message: str) -> None:
        """Something that --warnings-as-errors should fail on."""

    def note(self, message: str) -> None:
        """Something worth knowing that is no cause for concern."""

    def log(self, source: str, line: str) -> None:
        """A line of a container's log, for --logs."""

    def show_diff(self, lines: Sequence[str]) -> None:
        """What a dry run would change in a local file."""

    def check_warnings(self) -> None:
        """Raises if the warnings so far should end the run."""

    def trace(self, message: str) -> None:
        """A request, for -v."""

    def expect(self, steps: int) -> None:
        """This many more steps of work lie ahead."""

    def advance(self) -> None:
        """One step is done."""

    def awaiting(self, statuses: Mapping[Ref, Status]) -> None:
        """How the objects of a wait stand now. With none, the wait is over."""


class Sink(Protocol):
    """Where a command sends what becomes of each object."""

    def report(self, event: Outcome | Amendment) -> None: ...

    def planned(self, digest: str, stages: Sequence[StageSummary]) -> None:
        """Comes once, in a `plan`."""

    def begin_rollback(self, cause: Failure | None) -> None:
        """The events from here on are those of the rollback. `cause` cut the run short."""
