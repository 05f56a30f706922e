"""An audit as CSV."""

import csv
import io

from kubectl_lastapplied.output.audit.renderer import Renderer, fields_of
from kubectl_lastapplied.output.console import printable

_COLUMNS = (
    *("context", "apiVersion", "kind", "namespace", "name", "check", "severity", "path"),
    *("message", "remedy", "manager", "time", "fixed", "id", "advice", "baseline", "reason"),
)


class Csv(Renderer):
    def render(self) -> None:
        if self.error and not (self.audit.origins or self.audit.findings):
            return
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        for fields in map(fields_of, self.audit.findings):
            fields["fixed"] = "true" if fields.get("fixed") else "false"
            writer.writerow(_cell(fields.get(column, "")) for column in _COLUMNS)
        self.console.write(text.getvalue())


def _cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
