"""How the lower layers speak to the user without printing."""

from collections.abc import Mapping
from typing import Protocol

from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Detail, Outcome
from kubectl_lastapplied.core.readiness.status import Status


class Listener(Protocol):
    detail: Detail
    show_secrets: bool

    def so_far(self, outcome: Outcome) -> None:
        """What to report of an object if the run is interrupted before its outcome is shown."""

    def warn(self, message: str) -> None:
        """Something that --warnings-as-errors should fail on."""

    def note(self, message: str) -> None:
        """Something worth knowing that is no cause for concern."""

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
