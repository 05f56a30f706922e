"""An audit as one page that loads nothing."""

import base64
import hashlib
from collections import Counter
from datetime import UTC, datetime
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from kubectl_lastapplied.core.audit.findings import Finding, Severity, Standing
from kubectl_lastapplied.core.audit.result import id_of
from kubectl_lastapplied.output.audit.renderer import Renderer
from kubectl_lastapplied.output.console import printable

_BARS = 10
_LEVELS = (*(each.word for each in reversed(Severity)), "accepted", "fixed")


class Bar(NamedTuple):
    name: str
    total: int
    parts: list[tuple[str, int]]


class HtmlPage(Renderer):
    def render(self) -> None:
        audit = self.audit
        template, style, script = (
            files(__package__).joinpath(f"page.{ending}").read_text("utf-8")
            for ending in ("html", "css", "js")
        )
        is_fleet = len(audit.contexts) > 1
        findings = sorted(audit.findings, key=lambda each: _LEVELS.index(_level(each)))
        place = "cluster" if is_fleet else "namespace"
        rows = [_row(each) for each in findings]
        # Most texts repeat, so the page holds each once and the rows point to them.
        texts: dict[str, int] = {}
        packed = [[texts.setdefault(text, len(texts)) for text in row.values()] for row in rows]
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.filters |= {"printable": printable, "number": "{:,}".format}
        page = environment.from_string(template).render(
            audit=audit,
            warnings=self.console.warnings,
            made=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            levels=Counter(row["level"] for row in rows),
            standings=Counter(row["status"] for row in rows),
            failing=sum(each.fails(self.threshold) for each in findings),
            charts={name: _bars(rows, name) for name in ("check", place)},
            bars_shown=_BARS,
            is_fleet=is_fleet,
            data={"columns": list(rows[0]) if rows else [], "texts": list(texts), "rows": packed},
            style=style,
            script=script,
            hashes=[_hash(each) for each in (style, script)],
        )
        self.console.print(page)


def _level(finding: Finding) -> str:
    return finding.severity.word if finding.is_open else "fixed" if finding.fixed else "accepted"


def _row(finding: Finding) -> dict[str, str]:
    row = {
        "id": id_of(finding),
        "level": _level(finding),
        "severity": finding.severity.word,
        "status": "fixed" if finding.fixed else finding.standing or Standing.NEW,
        "check": finding.check,
        "cluster": finding.context,
        "namespace": finding.ref.namespace or "(none)",
        "object": finding.ref.label,
        "path": finding.path,
        "message": finding.message,
        "remedy": finding.remedy,
        "advice": finding.advice,
        "reason": finding.reason,
    }
    return {name: printable(text) for name, text in row.items()}


def _bars(rows: list[dict[str, str]], column: str) -> list[Bar]:
    """The number of findings for each value in a column, largest first."""
    counts = Counter((row[column], row["level"]) for row in rows)
    return [
        Bar(name, total, [(each, counts[name, each]) for each in _LEVELS if counts[name, each]])
        for name, total in Counter(row[column] for row in rows).most_common()
    ]


def _hash(text: str) -> str:
    """Lets the page's policy allow this one style or script, and nothing else."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
