"""Drift and the three-way diff: a short block for each field, made to fit a narrow terminal."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator

from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.paths import Path, spell
from kubectl_lastapplied.core.secrets import Mask
from kubectl_lastapplied.core.text.line_diff import hunks
from kubectl_lastapplied.core.text.printing import to_json, to_yaml
from kubectl_lastapplied.core.three_way import Action
from kubectl_lastapplied.core.values import MISSING, Json
from kubectl_lastapplied.output.console import Console, counted, printable
from kubectl_lastapplied.output.diffs import LINE_COLORS
from kubectl_lastapplied.output.formats import Format

_VERB_WIDTH = 14
_LABEL_WIDTH = 14
_MOST_LINES = 12
_ACTIONS = {
    Action.OVERWRITE: ("! overwrite", "red"),
    Action.REMOVE: ("- remove", "yellow"),
    Action.SET: ("+ set", "green"),
    Action.LEAVE: ("= leave", "cyan"),
}


class _FieldView(Format):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        # In a pipe nothing is cut or wrapped, so that a path can be searched for.
        self._width = max(shutil.get_terminal_size().columns, 50) if console.is_terminal else 10**9
        self._separator = ""

    def _print_object(self, outcome: Outcome, summary: str, blocks: list[str]) -> None:
        name = printable(outcome.ref.described)
        gap = " " if len(name) + len(summary) + 2 <= self._width else "\n  "
        title = f"{self.console.paint(name, None, bold=True)}:{gap}{summary}"
        self.console.print(self._separator + "\n\n".join([title, *blocks]))
        self._separator = "\n"

    def _block(
        self, verb: str, color: str, path: Path, values: dict[str, Json], author: str | None
    ) -> str:
        margin = " " * _VERB_WIDTH
        heading = f"\n{margin}".join(self._wrapped(printable(spell(path))))
        lines = [self.console.paint(f"  {verb}".ljust(_VERB_WIDTH), color, bold=True) + heading]
        previous: tuple[str, Json] | None = None
        for label, value in values.items():
            shown = self._value(value, previous)
            if label == "live" and author:
                shown = self._with_author(shown, author)
            labels = [label, *[""] * (len(shown) - 1)]
            for name, line in zip(labels, shown, strict=True):
                lines.append(f"{margin}{name:{_LABEL_WIDTH}}{self._painted(line, value)}")
            previous = label, value
        return "\n".join(lines)

    @property
    def _room(self) -> int:
        return self._width - _VERB_WIDTH - _LABEL_WIDTH

    def _wrapped(self, path: str) -> Iterator[str]:
        line = ""
        for step in re.findall(r"\.?[^.\[]*(?:\[[^\]]*\]?)*", path):
            if line and len(line + step) > self._width - _VERB_WIDTH:
                yield line
                line = "  "
            line += step
        yield line

    def _value(self, value: Json, previous: tuple[str, Json] | None) -> list[str]:
        lines = _text_of(value)
        earlier = _text_of(previous[1]) if previous else []
        if previous and len(lines) > 2 and lines == earlier:
            return [f"(as {previous[0]})"]
        if previous and len(lines) > _MOST_LINES and len(earlier) > 1:
            changed = [line for line in hunks(earlier, lines) if line[0] in "+-"]
            lines = [f"(as {previous[0]}, except)", *(f"{t[0]}│{t[1:]}" for t in changed)]
        if len(lines) > _MOST_LINES:
            lines = [*lines[: _MOST_LINES - 1], f"({len(lines) - _MOST_LINES + 1} more lines)"]
        pieces = [[t[n : n + self._room] for n in range(0, len(t) or 1, self._room)] for t in lines]
        return [piece for each in pieces for piece in (each if len(each) < 5 else [*each[:3], "…"])]

    def _with_author(self, lines: list[str], author: str) -> list[str]:
        if len(lines) == 1 and len(lines[0]) + len(author) + 2 <= self._room:
            return [f"{lines[0]}  {author}"]
        return [*lines, author]

    def _painted(self, line: str, value: Json) -> str:
        if value is MISSING:
            return self.console.paint(line, "bright_black")
        text, arrow, author = line.partition("← ")
        color = LINE_COLORS.get(text[0]) if text[1:2] == "│" else None
        return self.console.paint(text, color) + (
            arrow and self.console.paint(arrow + author, "magenta")
        )


def _text_of(value: Json) -> list[str]:
    if value is MISSING:
        return ["(not set)"]
    if isinstance(value, Mask):
        return [f"(masked: {next(iter(value.values()))})"]
    if isinstance(value, str) and "\n" in value.rstrip("\n"):
        return [printable(line) for line in value.removesuffix("\n").split("\n")]
    if isinstance(value, list) and len(flat := to_json(value, None)) < 50:
        return [flat]
    return to_yaml(value).rstrip("\n").split("\n")


def _author(manager: str | None, time: str | None) -> str | None:
    when = f", {time[:16].replace('T', ' ')} UTC" if time else ""
    return printable(f"← {manager}{when}") if manager else None


class DriftView(_FieldView):
    def show(self, outcome: Outcome) -> None:
        blocks = []
        for change in outcome.changes:
            verb, color = "~ changed", "yellow"
            if change.before is MISSING:
                verb, color = "+ added", "green"
            elif change.after is MISSING:
                verb, color = "- removed", "red"
            values = {"last applied": change.before, "live": change.after}
            author = _author(change.manager, change.time)
            blocks.append(self._block(verb, color, change.path, values, author))
        if blocks:
            self._print_object(outcome, f"{counted(len(blocks), 'field')} drifted", blocks)


class ThreeWayView(_FieldView):
    def show(self, outcome: Outcome) -> None:
        if not outcome.rows and not outcome.changed:
            return
        blocks = [
            self._block(
                *_ACTIONS[action],
                row.path,
                {"last applied": row.last, "live": row.live, "file": row.file},
                _author(row.manager, row.time),
            )
            for action in _ACTIONS
            for row in outcome.rows
            if row.action is action
        ]
        self._print_object(outcome, f"apply would {_intent(outcome)}", blocks)


def _intent(outcome: Outcome) -> str:
    if outcome.is_new:
        return "create it"
    if not outcome.changes:
        return "change only the annotation" if outcome.changed else "change nothing"
    counts = Counter(row.action for row in outcome.rows)
    return ", ".join(f"{action} {counts[action]}" for action in _ACTIONS if counts[action])
