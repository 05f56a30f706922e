"""Finding the comments in YAML text by field, and putting comments back."""

import bisect
import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kubectl_lastapplied.core.config.comments import (
    ABOVE,
    BELOW,
    BESIDE,
    Comments,
    Slot,
    clean_line,
    spelled_paths,
)
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object

if TYPE_CHECKING:
    from kubectl_lastapplied.core.roundtrip.outline import Entry, Node

_TOP, _BOTTOM = ("", ABOVE), ("", BELOW)


@dataclass(frozen=True)
class _Field:
    path: str
    entry: "Entry"


def comments_in(text: str, value: Object, schema: Schema, within: Path = ()) -> Comments:
    if "#" not in text:
        return {}
    layout = _Layout(text, value, schema, within)
    return {slot: layout.lines(spans) for slot, spans in layout.spans.items()}


def file_comments(manifest: Manifest, schema: Schema) -> Comments:
    if manifest.document.is_json:
        return {}
    return comments_in(manifest.document.text, manifest.value, schema, manifest.within)


def with_comments(
    text: str, value: Object, schema: Schema, wanted: Comments, within: Path = ()
) -> str:
    """The text with exactly these comments. Those already in place are not touched."""
    if "#" not in text and not wanted:
        return text
    layout = _Layout(text, value, schema, within)
    wanted = layout.placeable(wanted)
    edits = [
        edit for slot in layout.spans | wanted for edit in layout.edits(slot, wanted.get(slot, ()))
    ]
    parts, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[position:start], replacement]
        position = max(position, end)
    return "".join(parts) + text[position:]


class _Layout:
    """Where the fields and comments of one object stand in a document."""

    def __init__(self, text: str, value: Object, schema: Schema, within: Path) -> None:
        # view, set and apply import this module, and seldom meet a comment; ruamel.yaml is slow.
        from kubectl_lastapplied.core.roundtrip.outline import outline_of

        self._text = text
        self._outline = outline = outline_of(text)
        self._is_item = bool(within)
        root, first, last = outline.root, 0, len(text)
        self._top = root.start
        if within:
            item = outline.item(within)
            root, last, self._top = item.value, outline.line_end(item.value.end), item.start
            first = item.lead
        self._holders: dict[str, str] = {}
        self._fields = list(self._walk(root, value, schema, (), ""))
        self._by_path = {field.path: field for field in self._fields}
        self._starts = [field.entry.start for field in self._fields]
        self.spans: dict[Slot, list[tuple[int, int]]] = {}
        for start, end in outline.comments:
            if first <= start < last:
                self.spans.setdefault(self._slot_at(start), []).append((start, end))

    def _walk(
        self, node: "Node", value: Json, schema: Schema, path: Path, holder: str
    ) -> Iterator[_Field]:
        """The fields that have a line to themselves. Any other's comments go to its holder."""
        found = children(value, schema)
        entries = node.by_step(found)
        for step, entry in sorted(entries.items(), key=lambda pair: pair[1].start):
            spelled = spell((*path, step))
            has_line = not node.is_flow or not self._outline.before_on_line(entry.start).strip()
            if has_line:
                yield _Field(spelled, entry)
            else:
                self._holders[spelled] = holder
            below = schema.below(step)
            yield from self._walk(
                entry.value, found[step], below, (*path, step), spelled if has_line else holder
            )
        for step in found.keys() - entries:
            below = schema.below(step)
            self._holders.update(
                dict.fromkeys(spelled_paths(found[step], below, (*path, step)), holder)
            )

    def _slot_at(self, offset: int) -> Slot:
        following = bisect.bisect_right(self._starts, offset)
        if following == 0:
            return _TOP
        if self._outline.before_on_line(offset).strip(" \t-:"):
            return self._fields[following - 1].path, BESIDE
        return (self._fields[following].path, ABOVE) if following < len(self._fields) else _BOTTOM

    def lines(self, spans: list[tuple[int, int]]) -> tuple[str, ...]:
        return tuple(clean_line(self._text[start:end]) for start, end in spans)

    def placeable(self, wanted: Comments) -> Comments:
        """Each comment in the slot it would be read back from. Those of absent fields go."""
        placed: dict[Slot, tuple[str, ...]] = {}
        for (path, position), lines in sorted(wanted.items(), key=lambda pair: pair[0]):
            if path in self._holders:
                path, position = self._holders[path], ABOVE
            if path and path not in self._by_path:
                continue
            in_place = lines == self.lines(self.spans.get((path, position), []))
            if position == BESIDE and not in_place and (len(lines) > 1 or not self._beside(path)):
                position = ABOVE
            is_first = bool(self._fields) and path == self._fields[0].path
            if (position == ABOVE and is_first) or (position == BELOW and self._is_item):
                path, position = _TOP
            placed[path, position] = (*placed.get((path, position), ()), *lines)
        return placed

    def _beside(self, path: str) -> int | None:
        """The end of the line that belongs to this field alone."""
        if path not in self._by_path:
            return None
        entry = self._by_path[path].entry
        node = entry.value
        if node.is_block_scalar:
            end = self._outline.line_end(node.start)
        else:
            end = self._outline.line_end(node.end if node.kind == "scalar" else entry.head_end)
        is_own = self._slot_at(end) == (path, BESIDE)
        return end if is_own and (node.is_block_collection or end >= node.start) else None

    def edits(self, slot: Slot, wanted: tuple[str, ...]) -> Iterator[tuple[int, int, str]]:
        spans = self.spans.get(slot, [])
        matcher = difflib.SequenceMatcher(None, self.lines(spans), wanted, autojunk=False)
        for tag, i1, i2, j1, j2 in matcher.get_opcodes():
            if tag == "equal":
                continue
            old, new = spans[i1:i2], wanted[j1:j2]
            yield from ((*span, line) for span, line in zip(old, new, strict=False))
            yield from (self._removal(*span) for span in old[len(new) :])
            if added := new[len(old) :]:
                yield self._insertion(slot, added, spans[i2][0] if i2 < len(spans) else None)

    def _removal(self, start: int, end: int) -> tuple[int, int, str]:
        before = self._outline.before_on_line(start)
        if not before.strip():
            return start - len(before), self._text.find("\n", end) + 1 or len(self._text), ""
        return start - (len(before) - len(before.rstrip())), end, ""

    def _insertion(
        self, slot: Slot, lines: tuple[str, ...], before: int | None
    ) -> tuple[int, int, str]:
        path, position = slot
        newline = self._outline.newline
        if position == BESIDE:
            end = self._beside(path) or 0
            return end, end, f"  {lines[0]}"
        if position == BELOW and before is None:
            end = len(self._text)
            opening = "" if self._text.endswith("\n") else newline
            return end, end, opening + "".join(line + newline for line in lines)
        if before is None:
            before = self._by_path[path].entry.start if path else self._top
        margin = " " * self._outline.column(before)
        if self._outline.before_on_line(before).strip():
            return before, before, "".join(line + newline + margin for line in lines)
        start = self._outline.line_start(before)
        return start, start, "".join(margin + line + newline for line in lines)
