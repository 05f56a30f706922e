"""A plan for a pull request's comment, in which no value can leave its cell or code block."""

import re
from collections.abc import Iterable

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.output.console import counted, printable
from kubectl_lastapplied.output.plan.content import Marker, PlanEntry, PlanFormat

# GitHub takes 65,536 characters, and a pipeline may add a few of its own.
_LIMIT = 59_000
_TABLE_LIMIT = 25_000
_BLOCK_LIMIT = 6_000
_LONGEST_LINE = 500
_MARKUP = re.compile(r"[^A-Za-z0-9 .,:;/()'=-]")


class MarkdownPlan(PlanFormat):
    def finish(self, error: Failure | None) -> None:
        head = f"### {self._title(error)}"
        order = _fitting(map(_text, self._order()), _BLOCK_LIMIT)
        foot = ["**Order**", "\n".join(order)] if order else []
        foot += map(_text, self._caveats(error))
        foot += [] if error else [f"Digest: `{self.digest}`"]
        entries = self._entries()
        rows = _fitting(map(_row, entries), _TABLE_LIMIT)
        table = "\n".join(["| Action | Object | Namespace | Notes |", "|---|---|---|---|", *rows])
        groups = [] if self._is_stat else [group for group in self._groups() if group[0].lines]
        room = _LIMIT - _size("".join([head, table, *foot]))
        blocks = _fitting(map(_details, groups), room)
        cuts = [
            (len(entries) - len(rows), "from the table"),
            (sum(map(len, groups[len(blocks) :])), "from the details"),
        ]
        if cut := " and ".join(f"{counted(n, 'object')} {where}" for n, where in cuts if n):
            blocks.append(f"**Cut to fit a comment:** {cut}. `kubectl lastapplied plan` shows all.")
        self.console.print("\n\n".join([head, *([table] if rows else []), *blocks, *foot]))


def _size(text: str) -> int:
    """Counts bytes, which is never less than any site's count of characters."""
    return len(text.encode(errors="backslashreplace"))


def _fitting(pieces: Iterable[str], room: int) -> list[str]:
    """The first pieces, as many as fit."""
    taken = []
    for piece in pieces:
        room -= _size(piece) + 2
        if room < 0:
            break
        taken.append(piece)
    return taken


def _text(text: str) -> str:
    """Writes whatever could be markup as a character reference."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", printable(text))


def _row(entry: PlanEntry) -> str:
    ref, step = entry.ref, entry.step
    word = (
        step.word
        if step in (Marker.CHANGE, Marker.CREATE, Marker.KEEP, Marker.LEAVE)
        else f"**{step.word}**"
    )
    notes = ", ".join([counted(entry.fields, "field")] * bool(entry.fields) + list(entry.tags))
    return f"| {word} | <code>{_text(ref.label)}</code> | {_text(ref.namespace)} | {notes} |"


def _details(group: list[PlanEntry]) -> str:
    first = group[0]
    others = f" and {len(group) - 1} more" if len(group) > 1 else ""
    lines = [f"{line.mark} {'  ' * line.is_detail}{line.text}" for line in first.lines]
    lines += [f"# the same for {printable(entry.ref.described)}" for entry in group[1:]]
    lines = [
        each if len(each) <= _LONGEST_LINE else f"{each[:_LONGEST_LINE]}… (cut)" for each in lines
    ]
    shown = _fitting(lines, _BLOCK_LIMIT)
    if hidden := len(lines) - len(shown):
        shown.append(f"# {hidden} more lines were cut")
    body = "\n".join(shown)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    summary = f"{first.step.word} <code>{_text(first.ref.described)}</code>{others}"
    return f"<details><summary>{summary}</summary>\n\n{fence}diff\n{body}\n{fence}\n\n</details>"
