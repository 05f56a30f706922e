"""What a plan says, in the order of its danger, whichever way it is laid out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from kubectl_lastapplied.core.diff.exact import Action, Row
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import MISSING
from kubectl_lastapplied.core.outcome import Kept, Method, Outcome, Planned, Result
from kubectl_lastapplied.core.text.line_diff import hunks
from kubectl_lastapplied.output.console import Console, one_line, printable
from kubectl_lastapplied.output.field_diff import author, text_of
from kubectl_lastapplied.output.formats import Gathering

UNFORESEEN = (
    "The server was not asked, so this cannot foresee a refusal, a replace, a conflict between "
    "field managers, or what admission changes."
)
_SECRET_DIGEST = "Of a Secret, the digest covers which keys change, and not their values."
_VERSIONS = ("spec", "versions")
_RESTARTS = "restarts its pods"
_MOST_LINES = 10
_MOST_NAMED = 8
_LONGEST_INLINE = 70
_LONGEST_LINE = 200


class Marker(Enum):
    """What happens to an object, the most dangerous first: its mark, word and colour."""

    FAIL = ("x", "fail", "red")
    REPLACE = ("±", "replace", "magenta")
    PRUNE = ("-", "prune", "red")
    DELETE = ("-", "delete", "red")
    OVERWRITE = ("!", "overwrite", "yellow")
    CHANGE = ("~", "change", "cyan")
    CREATE = ("+", "create", "green")
    KEEP = ("=", "keep", "bright_black")
    LEAVE = ("=", "unchanged", "bright_black")

    def __init__(self, mark: str, word: str, color: str) -> None:
        self.mark, self.word, self.color = mark, word, color


class Line(NamedTuple):
    mark: str
    """`+`, `-`, `~` or `!` for a change, and a space for a remark."""
    text: str
    is_detail: bool = False
    """Part of the value of the line above."""


@dataclass(frozen=True)
class PlanEntry:
    ref: Ref
    step: Marker
    tags: tuple[str, ...]
    lines: tuple[Line, ...]
    fields: int


class PlanFormat(Gathering):
    shows_remarks = True

    def __init__(self, console: Console, *, is_local: bool, stat: bool, full: bool) -> None:
        super().__init__(console)
        self._is_local = is_local
        self._is_stat = stat
        self._is_full = full

    def _entries(self) -> list[PlanEntry]:
        """The objects with something to say about them."""
        entries = [_entry(outcome, self._is_full) for outcome in self.outcomes]
        said = [each for each in entries if each.step is not Marker.LEAVE or each.lines]
        order = list(Marker)
        return sorted(said, key=lambda each: (order.index(each.step), _RESTARTS not in each.tags))

    def _groups(self) -> list[list[PlanEntry]]:
        """Objects to which just the same happens, as when a version label moves, come together."""
        groups: dict[tuple[object, ...], list[PlanEntry]] = {}
        for entry in self._entries():
            groups.setdefault((entry.step, entry.tags, entry.lines), []).append(entry)
        return list(groups.values())

    def _order(self) -> list[str]:
        """A numbered line for each stage. Hooks are all named, since they are what runs."""
        lines = []
        for number, (name, refs) in enumerate(self.stages, 1):
            shown = refs if "hooks" in name else refs[:_MOST_NAMED]
            more = f" and {len(refs) - len(shown)} more" if len(refs) > len(shown) else ""
            names = ", ".join(printable(ref.label) for ref in shown)
            lines.append(f"{number}. {name or 'first'}: {names}{more}")
        return lines

    def _caveats(self, error: Failure | None) -> list[str]:
        has_secret = any(o.ref.group_kind == SECRET and o.changed for o in self.outcomes)
        found = [f"This plan is incomplete: {one_line(error.message)}"] if error else []
        return found + [UNFORESEEN] * self._is_local + [_SECRET_DIGEST] * (has_secret and not error)

    def _title(self, error: Failure | None) -> str:
        totals = self._totals()
        if error or any(outcome.error for outcome in self.outcomes):
            return f"Plan: failed ({totals})" if totals else "Plan: failed"
        return f"Plan: {totals or 'none'}"

    def _totals(self) -> str:
        counts = Counter(outcome.result for outcome in self.outcomes)
        planned = [o.payload for o in self.outcomes if isinstance(o.payload, Planned)]
        kept = sum(isinstance(outcome.payload, Kept) for outcome in self.outcomes)
        parts = [
            (counts[Result.FAILED], "to fail"),
            (counts[Result.REPLACED], "to replace"),
            (counts[Result.PRUNED], "to prune"),
            (sum(each.is_deleted for each in self.outcomes), "to delete afterwards"),
            (counts[Result.CONFIGURED], "to change"),
            (counts[Result.CREATED], "to create"),
            (kept, "kept"),
            (counts[Result.UNCHANGED] - kept, "unchanged"),
            (sum(each.restarts_pods for each in planned), "with a restart"),
            (sum(each.is_unchecked for each in planned), "unchecked"),
        ]
        return ", ".join(f"{count} {words}" for count, words in parts if count)


_STEPS = {
    Result.FAILED: Marker.FAIL,
    Result.REPLACED: Marker.REPLACE,
    Result.PRUNED: Marker.PRUNE,
    Result.CONFIGURED: Marker.CHANGE,
    Result.CREATED: Marker.CREATE,
    Result.UNCHANGED: Marker.LEAVE,
}


def _entry(outcome: Outcome, is_full: bool) -> PlanEntry:
    planned = outcome.payload if isinstance(outcome.payload, Planned) else Planned()
    step = Marker.KEEP if isinstance(outcome.payload, Kept) else _STEPS[outcome.result]
    rows = sorted(planned.rows, key=lambda row: row.action is not Action.OVERWRITE)
    if step is Marker.CHANGE and any(row.action is Action.OVERWRITE for row in rows):
        step = Marker.OVERWRITE
    is_annotation_only = step is Marker.CHANGE and not rows and not planned.is_unchecked
    tags = [_RESTARTS] * planned.restarts_pods + ["unchecked"] * planned.is_unchecked
    records = "field owners or annotation" if planned.method is Method.SERVER_SIDE else "annotation"
    tags += [f"only the {records}"] * is_annotation_only
    tags += ["deleted afterwards, by its hook's policy"] * outcome.is_deleted
    if outcome.is_deleted and outcome.result in (Result.CONFIGURED, Result.UNCHANGED):
        step = Marker.DELETE
    is_summed = bool(planned.summary) and not is_full
    shown = [row for row in rows if not (is_summed and row.path[:2] == _VERSIONS)]
    lines = [line for row in shown for line in _row_lines(row, is_full)]
    lines += [Line("~", printable(text)) for text in planned.summary]
    if is_full and planned.obj:
        lines += [Line("+", text, is_detail=True) for text in text_of(planned.obj)]
    remarks = [outcome.error.message] if outcome.error else []
    remarks += [f"warning: {each}" for each in outcome.warnings] + list(outcome.notes)
    lines += [Line(" ", one_line(remark)) for remark in remarks]
    return PlanEntry(outcome.ref, step, tuple(tags), tuple(lines), len(rows))


def _row_lines(row: Row, is_full: bool) -> Iterator[Line]:
    """A field on one line if its values are short, else with the lines that differ below it."""
    path = printable(spell(row.path))
    sides = [[] if value is MISSING else text_of(value) for value in (row.live, row.wanted)]
    is_short = all(len(side) <= 1 and len("".join(side)) <= _LONGEST_INLINE for side in sides)
    mark = "+" if row.live is MISSING else "-" if row.wanted is MISSING else "~"
    values = " → ".join(side[0] for side in sides if side)
    if row.action is Action.OVERWRITE:
        mark, values = "!", " → ".join(side[0] if side else "(not set)" for side in sides)
    yield Line(mark, f"{path}: {values}" if is_short else path)
    if not is_short:
        changed = [line for line in hunks(*sides) if line[0] in "+-"]
        cut = changed if is_full or len(changed) <= _MOST_LINES else changed[: _MOST_LINES - 1]
        texts = [line[1:] for line in cut]
        for line, text in zip(cut, texts if is_full else _clipped(texts), strict=True):
            yield Line(line[0], text, is_detail=True)
        if hidden := len(changed) - len(cut):
            yield Line(" ", f"({hidden} more lines; --full shows them)", is_detail=True)
    if row.action is Action.OVERWRITE:
        before = text_of(row.last_applied)
        applied = f"; last applied: {before[0]}" if is_short and len(before) == 1 else ""
        who = author(row.manager, row.time) or "somebody"
        yield Line(" ", f"overwrites a change by {who}{applied}", is_detail=True)


def _clipped(lines: list[str]) -> Iterator[str]:
    """Of each very long line, the part around the place where they begin to differ."""
    long = [line for line in lines if len(line) > _LONGEST_LINE]
    differing = (at for at, column in enumerate(zip(*long, strict=False)) if len(set(column)) > 1)
    shared = next(differing, min(map(len, long))) if long[1:] else 0
    start = max(shared - _LONGEST_LINE // 4, 0)
    for line in lines:
        if len(line) > _LONGEST_LINE:
            end = start + _LONGEST_LINE
            line = "…" * (start > 0) + line[start:end] + "…" * (end < len(line))
        yield line
