"""Drift and the three-way diff: a short block for each field, made to fit a narrow terminal."""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator

from kubectl_lastapplied.core.diff.exact import Action
from kubectl_lastapplied.core.model.alignment import align
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.values import MISSING, Json, Mask, same
from kubectl_lastapplied.core.outcome import Drift, Outcome, ThreeWayDiff
from kubectl_lastapplied.core.text.dump import to_json, to_yaml
from kubectl_lastapplied.core.text.line_diff import hunks
from kubectl_lastapplied.core.text.scalars import needs_quotes
from kubectl_lastapplied.output.console import LINE_COLORS, Console, counted, printable
from kubectl_lastapplied.output.formats import Format

_VERB_WIDTH = 14
_LABEL_WIDTH = 14
_MOST_LINES = 12
_NARROWEST = 50
_LONGEST_FLAT_LIST = 50
_LONGEST_SHORT_LIST = 3
_BARE_WORD = re.compile(r"\w(?:[\w./:@-]*\w)?", re.ASCII)
_FAINT = "bright_black"
_ACTIONS = {
    Action.OVERWRITE: ("! overwrite", "red"),
    Action.REMOVE: ("- remove", "yellow"),
    Action.SET: ("+ set", "green"),
    Action.LEAVE: ("= leave", "cyan"),
}
_Line = tuple[str, str | None]
"""Text, and a colour if it has one of its own."""


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, _NARROWEST)


def wrapped_path(path: str, width: int) -> list[str]:
    """Broken between steps where it can be."""
    if len(path) <= width:
        return [path]
    lines = [""]
    for step in re.findall(r"\.?[^.\[]+|\[[^\]]*\]?|\.", path):
        if lines[-1].strip() and len(lines[-1] + step) > width:
            lines.append("  ")
        lines[-1] += step
    return [piece for line in lines for piece in _cut(line, width)]


def _cut(text: str, width: int) -> list[str]:
    return [text[start : start + width] for start in range(0, len(text) or 1, width)]


class _FieldView(Format):
    def __init__(self, console: Console) -> None:
        super().__init__(console)
        # In a pipe nothing is cut or wrapped, so that a path or a value can be searched for.
        self._width = terminal_width() if console.is_terminal else sys.maxsize
        self._most_lines = _MOST_LINES if console.is_terminal else sys.maxsize
        self._room = self._width - _VERB_WIDTH - _LABEL_WIDTH
        self._separator = ""

    def _print_object(self, outcome: Outcome, summary: str, blocks: list[str]) -> None:
        name = printable(outcome.ref.described)
        gap = " " if len(name) + len(summary) + 2 <= self._width else "\n  "
        title = f"{self.console.paint(name, None, bold=True)}:{gap}{summary}"
        self.console.print(self._separator + "\n\n".join([title, *blocks]))
        self._separator = "\n"

    def _block(
        self,
        verb: str,
        color: str,
        path: Path,
        values: dict[str, Json],
        author: str | None,
        decisive: str,
    ) -> str:
        """`decisive` labels the value to catch the eye: the one that holds from here on."""
        paint, margin = self.console.paint, " " * _VERB_WIDTH
        steps = wrapped_path(printable(spell(path)), self._width - _VERB_WIDTH)
        heading = f"\n{margin}".join(paint(line, None, bold=True) for line in steps)
        lines = [paint(f"  {verb}".ljust(_VERB_WIDTH), color, bold=True) + heading]
        for (label, value), texts in zip(values.items(), self._values(values), strict=True):
            tint = color if label == decisive else _FAINT if value is MISSING else None
            shown = [paint(text, own or tint) for text, own in texts]
            if label == "live" and author:
                if len(texts) == 1 and len(texts[0][0]) + len(author) + 2 <= self._room:
                    shown[0] += f"  {paint(author, 'magenta')}"
                else:
                    shown += [paint(piece, "magenta") for piece in _cut(author, self._room)]
            lines.append(margin + paint(label.ljust(_LABEL_WIDTH), _FAINT) + shown[0])
            lines += [margin + " " * _LABEL_WIDTH + line for line in shown[1:]]
        return "\n".join(lines)

    def _values(self, values: dict[str, Json]) -> Iterator[list[_Line]]:
        """A long value is told by how it differs from the one above it."""
        labels, raw = list(values), list(values.values())
        texts = [text_of(value) for value in raw]
        are_long = [len(text) > _MOST_LINES for text in texts]
        for n, text in enumerate(texts):
            lines = self._fitted([(line, None) for line in text])
            if n and (len(lines) > 1 or _is_long_list(raw[n])) and same(raw[n], raw[n - 1]):
                yield [(f"(as {labels[n - 1]})", None)]
            elif n and (moves := _moved_items(raw[n - 1], raw[n])):
                yield self._fitted([(f"(as {labels[n - 1]}, except)", None), *moves])
            elif n and are_long[n] and are_long[n - 1] and text != texts[n - 1]:
                changed = [line for line in hunks(texts[n - 1], text) if line[0] in "+-"]
                edits: list[_Line] = [(f"{t[0]} {t[1:]}", LINE_COLORS[t[0]]) for t in changed]
                yield self._fitted([(f"(as {labels[n - 1]}, except)", None), *edits])
            elif are_long[n : n + 2] == [True, True] and texts[n:] != [text] * len(texts[n:]):
                yield [(f"({len(text)} lines)", None)]
            else:
                yield lines

    def _fitted(self, lines: list[_Line]) -> list[_Line]:
        lines = [(piece, color) for text, color in lines for piece in _cut(text, self._room)]
        if len(lines) > self._most_lines:
            hidden = len(lines) - _MOST_LINES + 1
            return [*lines[:-hidden], (f"({hidden} more lines)", _FAINT)]
        return lines


def _is_long_list(value: Json) -> bool:
    return isinstance(value, list) and len(value) > _LONGEST_SHORT_LIST


def _moved_items(before: Json, after: Json) -> list[_Line]:
    """Tells a list by the items that went and came, if most of them stayed."""
    if not (_is_long_list(before) and isinstance(after, list)):
        return []
    stayed = align(before, after)
    if 2 * len(stayed) < len(before):
        return []
    moves = [("-", item) for index, item in enumerate(before) if index not in stayed]
    moves += [("+", after[i]) for i in sorted(set(range(len(after))) - set(stayed.values()))]
    return [(f"{sign} {line}", LINE_COLORS[sign]) for sign, item in moves for line in text_of(item)]


def text_of(value: Json) -> list[str]:
    if value is MISSING:
        return ["(not set)"]
    if isinstance(value, Mask):
        return [f"(masked: {next(iter(value.values()))})"]
    if isinstance(value, str) and "\n" in value.rstrip("\n"):
        return [printable(line.expandtabs(4)) for line in value.removesuffix("\n").split("\n")]
    if isinstance(value, str) and "\n" in value:
        return [printable(to_json(value, None))]
    if isinstance(value, list) and len(flat := to_json(value, None)) < _LONGEST_FLAT_LIST:
        return [printable(flat)]
    if isinstance(value, str) and _BARE_WORD.fullmatch(value) and not needs_quotes(value):
        return [value]  # The usual case, which needs no emitter.
    return to_yaml(value).expandtabs(4).rstrip("\n").split("\n")


def author(manager: str | None, time: str | None) -> str | None:
    when = f", {time[:16].replace('T', ' ')} UTC" if time else ""
    return printable(f"{manager}{when}") if manager else None


def _author(manager: str | None, time: str | None) -> str | None:
    return manager and f"← {author(manager, time)}"


class DriftView(_FieldView):
    def show(self, outcome: Outcome) -> None:
        if not isinstance(drift := outcome.payload, Drift):
            return
        if drift.is_deleted:
            self._print_object(outcome, "deleted, or never applied", [])
        blocks = []
        for change in drift.changes:
            verb, color = "~ changed", "yellow"
            if change.before is MISSING:
                verb, color = "+ added", "green"
            elif change.after is MISSING:
                verb, color = "- removed", "red"
            values = {"last applied": change.before, "live": change.after}
            author = (
                "← nobody else wrote it" if change.is_own else _author(change.manager, change.time)
            )
            blocks.append(self._block(verb, color, change.path, values, author, "live"))
        if blocks:
            self._print_object(outcome, f"{counted(len(blocks), 'field')} drifted", blocks)


class ThreeWayView(_FieldView):
    def show(self, outcome: Outcome) -> None:
        diff = outcome.payload
        if not isinstance(diff, ThreeWayDiff) or not (diff.rows or outcome.changed):
            return
        blocks = [
            self._block(
                *_ACTIONS[action],
                row.path,
                {"last applied": row.last_applied, "live": row.live, "file": row.file},
                _author(row.manager, row.time),
                "live" if action is Action.LEAVE else "file",
            )
            for action in _ACTIONS
            for row in diff.rows
            if row.action is action
        ]
        self._print_object(outcome, f"apply would {_intent(diff)}", blocks)


def _intent(diff: ThreeWayDiff) -> str:
    if diff.is_new:
        return "create it"
    if not diff.changes:
        return "change only the annotation" if diff.annotation_only else "change nothing"
    counts = Counter(row.action for row in diff.rows)
    return ", ".join(f"{action} {counts[action]}" for action in _ACTIONS if counts[action])
