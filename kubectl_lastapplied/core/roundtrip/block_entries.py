"""Writing one entry of a block map or list anew, in the layout of the document around it."""

import re
from dataclasses import replace

from kubectl_lastapplied.core.model.values import Json, Object
from kubectl_lastapplied.core.roundtrip.fragments import (
    Indentation,
    Quoted,
    block_yaml,
    indented,
    with_quoted_lines,
)
from kubectl_lastapplied.core.roundtrip.outline import Entry, Node, Outline


class BlockWriter:
    def __init__(self, outline: Outline, *, block_scalars: bool) -> None:
        self._outline, self._text = outline, outline.text
        self._indentation = Indentation.of(outline)
        self._block_scalars = block_scalars

    def new_entry(self, parent: Node, single: Object | list[Json]) -> str:
        """The text of an added entry, which is given as a collection of one."""
        return self._aligned(self._yaml(single, self._indentation), parent.entries[0])

    def entry_with(self, parent: Node, entry: Entry, new: Json) -> str:
        """The text of an entry with another value. Its key, anchor, quotes and comment stay."""
        node = entry.value
        first, line_break, rest = self._after_head(parent, entry, new).partition("\n")
        value = (node.anchor_prefix + first.lstrip()).rstrip()
        head = self._text[entry.start : entry.head_end]
        gap = self._text[entry.head_end : node.start]
        comment = self._text[node.end : self._outline.line_end(node.end)]

        is_below_head = "\n" in gap and node.kind == "scalar" and not node.is_block_scalar
        if is_below_head and not line_break:
            return head + gap + value + comment

        # On the line of a dash, a comment belongs to the first entry of the item.
        if not comment and not (parent.kind == "list" and node.is_block_collection):
            comment = self._outline.comment_after(entry.head_end)
        if not value:
            spacing = ""
        elif rest and isinstance(new, dict | list) and not node.anchor_prefix:
            # An item's later lines are aligned with its first.
            spacing = first.removesuffix(first.lstrip())
        else:
            spacing = gap if re.fullmatch("[ \t]+", gap) else " "
        return head + self._aligned(spacing + value + comment + line_break + rest, entry)

    def _after_head(self, parent: Node, entry: Entry, new: Json) -> str:
        """The value as it would follow the colon or dash of an entry in column 0."""
        node = entry.value
        if isinstance(new, str) and node.style in ("'", '"'):
            new = Quoted(new, node.style)
        if parent.kind == "map":
            return self._yaml({"k": new}, self._indentation_below(entry)).removeprefix("k:")
        item = self._yaml([new], self._indentation).removeprefix("-")
        # On the same line, the anchor would name the collection's first entry instead.
        needs_own_line = node.anchor_prefix and new and isinstance(new, dict | list)
        return f"\n {item}" if needs_own_line else item

    def _indentation_below(self, entry: Entry) -> Indentation:
        """The document's indentation or, if the entry holds a block scalar, that of its lines."""
        text = self._text[entry.start : entry.value.end]
        if entry.value.is_block_scalar and (line := re.search(r"\n( +)\S", text)):
            step = len(line[1]) - self._outline.column(entry.start)
            return replace(self._indentation, mapping=step)
        return self._indentation

    def _yaml(self, value: Json, indentation: Indentation) -> str:
        return block_yaml(value if self._block_scalars else with_quoted_lines(value), indentation)

    def _aligned(self, text: str, entry: Entry) -> str:
        return indented(text, self._outline.column(entry.start), self._outline.newline)
