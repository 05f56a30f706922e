"""The sink of a command: each event goes to the chosen format, and its remarks to the console."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.outcome import Amendment, Outcome, StageSummary
from kubectl_lastapplied.output.formats import Format
from kubectl_lastapplied.output.masking import masked


class Verdict(NamedTuple):
    changed: bool
    codes: frozenset[str]
    """Those of the objects' errors."""

    @property
    def failed(self) -> bool:
        return bool(self.codes)


class Presenter:
    def __init__(self, output: Format) -> None:
        self._output = output
        self._console = output.console
        self._changed, self._codes = False, frozenset[str]()

    def report(self, event: Outcome | Amendment) -> None:
        console, output = self._console, self._output
        self._codes |= {event.error.code} if event.error else set()
        if isinstance(event, Amendment):
            self._changed |= event.is_deleted
            if not (output.shows_remarks and console.is_terminal):
                console.remark_on(event.ref, [event.note] if event.note else [], [], event.error)
            output.amend(event)
            return
        self._changed |= event.changed
        if output.shows_remarks and console.is_terminal:
            console.has_warned |= bool(event.warnings)
        else:
            console.remark_on(event.ref, event.notes, event.warnings, event.error)
        output.show(event if console.show_secrets else masked(event))

    def planned(self, digest: str, stages: Sequence[StageSummary]) -> None:
        self._output.digest, self._output.stages = digest, stages

    def begin_rollback(self, cause: Failure | None) -> None:
        if cause:
            self._console.failure(cause)
        self._output = self._output.begin_rollback()

    def verdict(self) -> Verdict:
        """Ends the command, which under --warnings-as-errors may fail only now."""
        self._console.show_remarks()
        self._console.check_warnings()
        return Verdict(self._changed, self._codes)
