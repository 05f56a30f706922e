"""An audit as a table, JSON, CSV or JUnit."""

import csv
import io
import textwrap
from collections import Counter
from itertools import groupby
from xml.etree import ElementTree

from kubectl_lastapplied.core.audit.findings import Audit, Finding, Severity, Unreadable
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.output.console import Console, counted, printable
from kubectl_lastapplied.output.field_diff import terminal_width, wrapped_path
from kubectl_lastapplied.output.formats import Format
from kubectl_lastapplied.output.report import API_VERSION, applicable, error_of, identity

_COLORS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "blue"}
_LEVEL_WIDTH = len("  warning  ")
_COLUMNS = (
    "context",
    "apiVersion",
    "kind",
    "namespace",
    "name",
    "check",
    "severity",
    "path",
    "message",
    "remedy",
    "manager",
    "time",
    "fixed",
)


class AuditFormat(Format):
    def __init__(self, console: Console, style: str, threshold: Severity | None = None) -> None:
        super().__init__(console)
        self.audit = Audit()
        self._style = style
        self._threshold = threshold

    def fails(self, finding: Finding) -> bool:
        return (
            self._threshold is not None
            and finding.severity >= self._threshold
            and not finding.fixed
        )

    def finish(self, error: Failure | None) -> None:
        audit = self.audit
        self.console.clear_progress()
        for each in audit.unreadable:
            self.console.error(f"{_place(each)}: {each.error.message}")
        if error:
            audit.unreadable.append(Unreadable("", "", error))
        if self._style == "json":
            self._json(error)
        elif self._style == "junit":
            self._junit()
        elif error is None or audit.origins or audit.findings:
            self._csv() if self._style == "csv" else self._table()
        if audit.origins or not audit.unreadable:
            self.console.note(_summary(audit))

    def _json(self, error: Failure | None) -> None:
        audit = self.audit
        unreadable = [
            applicable(context=each.context, resource=each.what, error=error_of(each.error))
            for each in audit.unreadable
        ]
        head = {
            "apiVersion": API_VERSION,
            "kind": "Audit",
            "complete": not audit.unreadable,
            "summary": dict(Counter(each.severity.name.lower() for each in audit.findings)),
            "objects": dict(audit.origins),
            **applicable(error=error_of(error), warnings=self.console.warnings),
            "unreadable": unreadable,
        }
        # A finding a line: there may be tens of thousands, and the whole is never held as text.
        self.console.write(to_json(head).removesuffix("\n}") + ',\n  "findings": [')
        for index, finding in enumerate(audit.findings):
            self.console.write(f"{',' if index else ''}\n    {to_json(_fields(finding), None)}")
        self.console.print("\n  ]\n}" if audit.findings else "]\n}")

    def _csv(self) -> None:
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(_COLUMNS)
        for fields in map(_fields, self.audit.findings):
            fields["fixed"] = "true" if fields.get("fixed") else "false"
            writer.writerow(_cell(fields.get(column, "")) for column in _COLUMNS)
        self.console.write(text.getvalue())

    def _junit(self) -> None:
        audit = self.audit
        suite = ElementTree.Element("testsuite", name="kubectl lastapplied audit")

        def add(group: str, name: str) -> ElementTree.Element:
            return ElementTree.SubElement(
                suite, "testcase", classname=printable(group), name=printable(name.strip())
            )

        for finding in audit.findings:
            case = add(finding.check, f"{finding.context} {finding.ref.described} {finding.path}")
            if finding.fixed:
                continue
            tag = "failure" if self.fails(finding) else "skipped"
            detail = ElementTree.SubElement(case, tag, message=printable(finding.message))
            detail.text = printable(finding.remedy)
        for each in audit.unreadable:
            message = printable(each.error.message)
            ElementTree.SubElement(add("unreadable", _place(each)), "error", message=message)
        if not len(suite):
            add("audit", "no findings")
        suite.set("tests", str(len(suite)))
        for attribute, tag in (
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
        suites = ElementTree.Element("testsuites")
        suites.append(suite)
        ElementTree.indent(suites)
        self.console.write(
            ElementTree.tostring(suites, "utf-8", xml_declaration=True).decode() + "\n"
        )

    def _table(self) -> None:
        findings = self.audit.findings
        if findings:
            self._by_object(findings) if self.console.is_terminal else self._by_line(findings)

    def _by_line(self, findings: list[Finding]) -> None:
        """For grep and awk."""
        contexts = self.audit.clusters > 1
        rows = [["SEVERITY", "CHECK", *["CONTEXT"] * contexts, "NAMESPACE", "OBJECT"]]
        for each in findings:
            where = [*[each.context] * contexts, each.ref.namespace or "-", each.ref.label]
            rows.append([_level(each), each.check, *map(printable, where)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)) for row in rows)
        self.console.print(f"{next(lines)}  CAUSE  →  REMEDY")
        for line, each in zip(lines, findings, strict=True):
            self.console.print(printable(f"{line}  {_cause(each)}  →  {each.remedy}"))

    def _by_object(self, findings: list[Finding]) -> None:
        """A name, a cause and a command do not fit side by side, so each gets its own line."""
        paint = self.console.paint
        check_width = max(len(each.check) for each in findings) + 2
        margin = " " * (_LEVEL_WIDTH + check_width)
        room = terminal_width() - len(margin)
        for (context, ref), group in groupby(findings, lambda each: (each.context, each.ref)):
            where = f" ({context})" if self.audit.clusters > 1 else ""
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
            self.console.print("\n".join(lines) + "\n")


def _level(finding: Finding) -> str:
    return "fixed" if finding.fixed else finding.severity.name.lower()


def _cause_lines(finding: Finding, room: int) -> list[str]:
    if len(cause := printable(_cause(finding))) <= room:
        return [cause]
    path = wrapped_path(printable(finding.path), room) if finding.path else []
    return [*path, *textwrap.wrap(printable(finding.message), room, break_on_hyphens=False)]


def _fields(finding: Finding) -> Object:
    return {
        **identity(finding.ref),
        "context": finding.context,
        "check": finding.check,
        "severity": finding.severity.name.lower(),
        "path": finding.path,
        "message": finding.message,
        "remedy": finding.remedy,
        **applicable(manager=finding.manager, time=finding.time, fixed=finding.fixed or None),
    }


def _cause(finding: Finding) -> str:
    return f"{finding.path}: {finding.message}" if finding.path else finding.message


def _place(unreadable: Unreadable) -> str:
    context = f"context {unreadable.context}" if unreadable.context else ""
    return ", ".join(filter(None, [context, unreadable.what])) or "audit"


def _cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula; an apostrophe makes it text."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _summary(audit: Audit) -> str:
    origins = ", ".join(f"{count} {origin}" for origin, count in audit.origins.most_common())
    state = "; the audit is incomplete" if audit.unreadable else ""
    found, seen = counted(len(audit.findings), "finding"), counted(audit.origins.total(), "object")
    fixed = sum(finding.fixed for finding in audit.findings)
    found += f", {fixed} of them fixed," if fixed else ""
    return f"{found} in {seen}{f' ({origins})' if origins else ''}{state}"
