"""An audit's output: the remarks that every format has, around one class for each format."""

from collections import Counter

from kubectl_lastapplied.core.audit.findings import Severity, Standing
from kubectl_lastapplied.core.audit.result import Audit, Unreadable
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.output.audit.as_csv import Csv
from kubectl_lastapplied.output.audit.as_json import JsonReport
from kubectl_lastapplied.output.audit.as_junit import JUnit
from kubectl_lastapplied.output.audit.as_table import Table
from kubectl_lastapplied.output.audit.renderer import Renderer
from kubectl_lastapplied.output.console import Console, counted
from kubectl_lastapplied.output.formats import Format

_UNMATCHED_NAMED = 10


class AuditFormat(Format):
    def __init__(self, console: Console, style: str, threshold: Severity | None = None) -> None:
        super().__init__(console)
        self.audit = Audit()
        self._style = style
        self._threshold = threshold

    def finish(self, error: Failure | None) -> None:
        audit, console = self.audit, self.console
        console.clear_progress()
        for each in audit.unreadable:
            console.error(f"{each.place}: {each.message}")
        if error:
            audit.unreadable.append(Unreadable.of("", "", error))
        _renderer(self._style)(console, audit, self._threshold, error).render()
        for note in audit.notes:
            console.note(note)
        unmatched = audit.unmatched or []
        for entry in unmatched[:_UNMATCHED_NAMED]:
            console.note(f"the baseline's entry {entry} matches nothing")
        if more := unmatched[_UNMATCHED_NAMED:]:
            console.note(f"nor do {len(more)} more; -o json lists them all")
        if audit.origins or not audit.unreadable:
            console.note(_summary(audit))


def _renderer(style: str) -> type[Renderer]:
    """Imports Jinja or the Prometheus client only for the format that needs it."""
    if style == "html":
        from kubectl_lastapplied.output.audit.as_html import HtmlPage

        return HtmlPage
    if style == "prometheus":
        from kubectl_lastapplied.output.audit.as_prometheus import Metrics

        return Metrics
    return {"json": JsonReport, "csv": Csv, "junit": JUnit}.get(style, Table)


def _summary(audit: Audit) -> str:
    origins = ", ".join(f"{count} {origin}" for origin, count in audit.origins.most_common())
    state = "; the audit is incomplete" if audit.unreadable else ""
    found, seen = counted(len(audit.findings), "finding"), counted(audit.origins.total(), "object")
    fixed = sum(finding.fixed for finding in audit.findings)
    found += f", {fixed} of them fixed," if fixed else ""
    if audit.unmatched is not None:
        counts = Counter(each.standing for each in audit.findings)
        state = f": {', '.join(f'{counts[each]} {each}' for each in Standing)}{state}"
    return f"{found} in {seen}{f' ({origins})' if origins else ''}{state}"
