"""An audit as one page that loads nothing."""

import base64
import hashlib
import shlex
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from kubectl_lastapplied.core.audit.findings import Finding, Standing
from kubectl_lastapplied.core.audit.result import Unreadable, id_of
from kubectl_lastapplied.core.audit.scan import described
from kubectl_lastapplied.core.audit.subject import PLUGIN
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.output.audit.renderer import Renderer
from kubectl_lastapplied.output.console import counted, printable

_LEVELS = ("error", "warning", "info", "accepted", "fixed")


class HtmlPage(Renderer):
    def render(self) -> None:
        audit = self.audit
        template, style, script = (
            files(__package__).joinpath(f"page.{ending}").read_text("utf-8")
            for ending in ("html", "css", "js")
        )
        # The worst objects come first. An object's open findings keep the order of their remedies.
        objects: dict[object, list[Finding]] = {}
        for each in audit.findings:
            objects.setdefault((each.context, each.ref, each.is_open), []).append(each)
        groups = sorted(objects.values(), key=lambda g: min(_LEVELS.index(_level(f)) for f in g))
        rows = [_row(each) for group in groups for each in group]
        # Most texts repeat, so the page holds each once and the rows point to them.
        texts: dict[str, int] = {}
        packed = [[texts.setdefault(text, len(texts)) for text in row.values()] for row in rows]
        environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        environment.filters |= {"printable": printable, "counted": counted}
        page = environment.from_string(template).render(
            audit=audit,
            scans=described(audit.scans),
            unreadable=sorted(map(_unreadable, audit.unreadable), key=lambda each: each[0]),
            warnings=self.console.warnings,
            threshold="never" if self.threshold is None else self.threshold.word,
            failing=sum(each.fails(self.threshold) for each in audit.findings),
            data={"columns": list(rows[0]) if rows else [], "texts": list(texts), "rows": packed},
            style=style,
            script=script,
            hashes=[_hash(each) for each in (style, script)],
        )
        self.console.print(page)


def _unreadable(each: Unreadable) -> tuple[bool, str, str]:
    """Returns whether it is less than a whole cluster, file or shard, its name, and the cause."""
    if each.what in ("dump", "report") and ": " in each.message:
        name, _, cause = each.message.partition(": ")
        return False, name, cause
    return each.what.partition(" ")[0] not in ("", "dump", "shard"), each.place, each.message


def _level(finding: Finding) -> str:
    return finding.severity.word if finding.is_open else "fixed" if finding.fixed else "accepted"


def _row(finding: Finding) -> dict[str, str]:
    values = finding.values or {}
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
        "diff": _diff(finding),
        **{
            side: to_json(values[side], None) if side in values else ""
            for side in ("before", "after")
        },
    }
    return {name: printable(text) for name, text in row.items()}


def _diff(finding: Finding) -> str:
    """A report of 0.1 does not have the command."""
    if finding.diff or finding.check != "drift" or not finding.path:
        return finding.diff
    flags = {"-n": finding.ref.namespace, "--context": finding.context}
    words = [word for pair in flags.items() if pair[1] for word in pair]
    return f"{PLUGIN} diff --drift {shlex.join([finding.ref.label, *words])}"


def _hash(text: str) -> str:
    """Lets the page's policy allow this one style or script, and nothing else."""
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
