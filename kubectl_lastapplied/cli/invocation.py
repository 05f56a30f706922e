"""What one run has set up so far, so that an error at any point can still end its output."""

import contextlib

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.outcome import Outcomes
from kubectl_lastapplied.output.console import Console
from kubectl_lastapplied.output.formats import Format
from kubectl_lastapplied.output.presenter import Presenter, Verdict

PROGRAM = "kubectl lastapplied"


class Invocation:
    def __init__(self) -> None:
        self.console = Console()
        self.output: Format | None = None
        self.given: dict[str, object] = {}
        """The flags of the command line, by the names of the command's parameters."""
        self.help_command = f"{PROGRAM} --help"

    def sink_for(self, output: Format) -> Presenter:
        self.output, self.console.detail = output, output.detail
        return Presenter(output)

    def present(self, outcomes: Outcomes, output: Format) -> Verdict:
        """Shows the outcomes of a command that only reads."""
        sink = self.sink_for(output)
        with contextlib.closing(outcomes):
            for outcome in outcomes:
                sink.report(outcome)
        return sink.verdict()

    def finish(self, error: Failure | None) -> None:
        output, self.output = self.output, None
        self.console.show_remarks()
        if output:
            output.finish(error)
