"""An audit for a terminal, or for grep."""

import textwrap
from itertools import groupby

from kubectl_lastapplied.core.audit.findings import Finding, Severity, Standing
from kubectl_lastapplied.output.audit.renderer import Renderer
from kubectl_lastapplied.output.console import printable
from kubectl_lastapplied.output.field_diff import terminal_width, wrapped_path

_COLORS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "blue"}
_LEVEL_WIDTH = len("  warning  ")


class Table(Renderer):
    def render(self) -> None:
        findings = [each for each in self.audit.findings if each.standing is not Standing.ACCEPTED]
        if findings:
            self._by_object(findings) if self.console.is_terminal else self._by_line(findings)

    def _by_line(self, findings: list[Finding]) -> None:
        """For grep and awk."""
        contexts = len(self.audit.contexts) > 1
        rows = [["SEVERITY", "CHECK", *["CONTEXT"] * contexts, "NAMESPACE", "OBJECT"]]
        for each in findings:
            where = [*[each.context] * contexts, each.ref.namespace or "-", each.ref.label]
            rows.append([_level(each), each.check, *map(printable, where)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
        self.console.print(f"{next(lines)}  CAUSE  →  REMEDY")
        for line, each in zip(lines, findings, strict=True):
            self.console.print(printable(f"{line}  {_cause(each)}  →  {each.remedy}"))
        # Not on the findings' lines, whose last column is a command to run.
        for check, advice in dict.fromkeys((f.check, f.advice) for f in findings if f.is_open):
            if advice:
                self.console.note(f"{check}: {advice}")

    def _by_object(self, findings: list[Finding]) -> None:
        """A name, a cause and a command do not fit side by side, so each gets its own line."""
        paint = self.console.paint
        check_width = max(len(each.check) for each in findings) + 2
        margin = " " * (_LEVEL_WIDTH + check_width)
        is_fleet = len(self.audit.contexts) > 1
        room = terminal_width() - len(margin)
        for (context, ref), group in groupby(findings, lambda each: (each.context, each.ref)):
            where = f" ({context})" if is_fleet else ""
            lines = [paint(printable(ref.described + where), None, bold=True)]
            by_remedy: dict[str, list[Finding]] = {}
            for each in group:
                by_remedy.setdefault("" if each.fixed else each.remedy, []).append(each)
            for remedy, alike in by_remedy.items():
                for each in alike:
                    color = "green" if each.fixed else _COLORS[each.severity]
                    head = paint(f"  {_level(each)}".ljust(_LEVEL_WIDTH), color, bold=True)
                    cause = f"\n{margin}".join(_cause_lines(each, room))
                    lines.append(f"{head}{each.check:{check_width}}{cause}")
                if remedy:
                    # The terminal wraps a long one itself, so that it can be copied whole.
                    lines.append(paint(printable(f"  $ {remedy}"), "cyan"))
                    advice = printable(alike[0].advice)
                    lines += [f"    {line}" for line in textwrap.wrap(advice, terminal_width() - 4)]
            self.console.print("\n".join(lines) + "\n")


def _level(finding: Finding) -> str:
    return "fixed" if finding.fixed else finding.severity.word


def _cause_lines(finding: Finding, room: int) -> list[str]:
    if len(cause := printable(_cause(finding))) <= room:
        return [cause]
    path = wrapped_path(printable(finding.path), room) if finding.path else []
    return [*path, *textwrap.wrap(printable(_message(finding)), room, break_on_hyphens=False)]


def _cause(finding: Finding) -> str:
    return f"{finding.path}: {_message(finding)}" if finding.path else _message(finding)


def _message(finding: Finding) -> str:
    has_expired = finding.standing is Standing.EXPIRED
    return finding.message + (" (its entry in the baseline has expired)" if has_expired else "")
