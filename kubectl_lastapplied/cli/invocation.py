"""What one run has set up so far, so that an error at any point can still end its output."""

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.outcome import Outcomes
from kubectl_lastapplied.output.console import Console
from kubectl_lastapplied.output.formats import Format, Verdict, present

PROGRAM = "kubectl lastapplied"


class Invocation:
    def __init__(self) -> None:
        self.console = Console()
        self.output: Format | None = None
        self.help_command = f"{PROGRAM} --help"

    def present(self, outcomes: Outcomes, output: Format) -> Verdict:
        self.output, self.console.detail = output, output.detail
        return present(outcomes, output)

    def finish(self, error: Failure | None) -> None:
        output, self.output = self.output, None
        if output:
            output.finish(error)
