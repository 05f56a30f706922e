"""Where each key, item, value and comment stands in a document's text, found with ruamel.yaml.

Values always come from `yaml_reader`; the outline gives only positions and styles.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Literal

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path, PathStep
from kubectl_lastapplied.core.model.values import Json
from kubectl_lastapplied.core.text import scalars

_BETWEEN_ENTRIES = re.compile(r"(?:[\s,]+|#[^\n]*)*+")
_BLANKS_AND_COMMENTS = re.compile(r"(?:\s+|#[^\n]*)*+")
_REST_OF_LINE = re.compile(r"[^\r\n]*")
_BLOCK_HEADER = re.compile(r"(?:[&!]\S*\s+)*[|>][-+0-9]*")
_ANCHOR_OR_TAG = re.compile(r"(?:\s+|#[^\n]*)*+[&!]\S*")
_TAB_AFTER_TEXT = re.compile(r"(?<=\S)[ \t]*\t")


@dataclass
class Node:
    kind: Literal["scalar", "alias", "map", "list"]
    start: int
    end: int
    anchor: str | None = None
    """The name it defines or, for an alias, uses."""
    style: str | None = None
    is_flow: bool = False
    entries: list["Entry"] = field(default_factory=list)
    has_links: bool = False
    """Whether it is or holds an anchor or alias."""

    @property
    def is_block_collection(self) -> bool:
        return self.kind in ("map", "list") and not self.is_flow

    @property
    def is_block_scalar(self) -> bool:
        return self.style in ("|", ">")

    @property
    def anchor_prefix(self) -> str:
        """The `&name ` that a value in its place needs, so that aliases still find it."""
        return f"&{self.anchor} " if self.anchor and self.kind != "alias" else ""

    def by_step(self, held: dict[PathStep, Json]) -> dict[PathStep, "Entry"]:
        """The entries that stand for the value's children. Those that `<<` brings have none."""
        if self.kind == "list":
            return dict(zip(held, self.entries, strict=False))
        return {
            each.key: each for each in self.entries if each.key is not None and each.key in held
        }


@dataclass
class Entry:
    """A key with its value, or a list item."""

    lead: int
    """Where the space and comments before it begin."""
    start: int
    head_end: int
    """Just after the colon or dash."""
    value: Node
    key: str | None = None
    is_merge: bool = False


@dataclass(frozen=True)
class Outline:
    text: str
    root: Node
    comments: list[tuple[int, int]]

    @property
    def newline(self) -> str:
        return "\r\n" if "\r\n" in self.text else "\n"

    def item(self, within: Path) -> Entry:
        """An object's entry in a List."""
        items = [entry for entry in self.root.entries if entry.key == within[0]][-1].value
        if items.kind != "list":
            raise _unfollowable()
        return items.entries[int(str(within[1]))]

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def line_end(self, offset: int) -> int:
        return _end_of(_REST_OF_LINE, self.text, offset)

    def column(self, offset: int) -> int:
        return offset - self.line_start(offset)

    def before_on_line(self, offset: int) -> str:
        return self.text[self.line_start(offset) : offset]

    def comment_after(self, offset: int) -> str:
        """The comment on the rest of this line, with the blanks before it."""
        for start, end in self.comments:
            if offset <= start < self.line_end(offset):
                return self.text[len(self.text[:start].rstrip(" \t")) : end]
        return ""


def _unfollowable() -> Failure:
    return Failure(Code.LAYOUT, "the layout of this YAML cannot be followed")


def _end_of(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


@lru_cache(maxsize=8)
def outline_of(text: str) -> Outline:
    # ruamel.yaml rejects tabs where kubectl takes them; a space in their place keeps the offsets.
    if text.lstrip().startswith("{"):
        spaced = text.replace("\t", " ")
    else:
        spaced = _TAB_AFTER_TEXT.sub(lambda match: " " * len(match[0]), text)
    builder = _Builder(text, YAML(typ="safe", pure=True).parse(spaced))
    try:
        root = builder.root()
    except YAMLError:
        raise _unfollowable() from None
    return Outline(text, root, list(builder.comments()))


class _Builder:
    def __init__(self, text: str, stream: Iterator[Any]) -> None:
        self._text = text
        self._stream = stream
        self._scalar_spans: list[tuple[int, int]] = []

    def root(self) -> Node:
        event = next(each for each in self._stream if isinstance(each, events.NodeEvent))
        return self._node(event, 0)

    def comments(self) -> Iterator[tuple[int, int]]:
        """The span of each comment. Outside the scalars, every # starts one."""
        position = 0
        for start, end in [*self._scalar_spans, (len(self._text), len(self._text))]:
            while (found := self._text.find("#", position, start)) >= 0:
                position = _end_of(_REST_OF_LINE, self._text, found)
                yield found, position
            position = max(position, end)

    def _node(self, event: Any, after: int) -> Node:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            return Node("alias", start, end, event.anchor, has_links=True)
        if isinstance(event, events.ScalarEvent):
            node = self._scalar(event, after)
        else:
            node = self._collection(event)
            if after and not node.is_flow:
                self._claim_lines_above(node, event, after)
        node.has_links = bool(node.anchor) or any(each.value.has_links for each in node.entries)
        return node

    def _claim_lines_above(self, node: Node, event: Any, after: int) -> None:
        """Gives a first entry the comments between it and its key, so that they move with it."""
        for _ in filter(None, (event.anchor, event.tag)):
            after = _end_of(_ANCHOR_OR_TAG, self._text, after)
        lead = _end_of(_REST_OF_LINE, self._text, after)
        if lead < node.entries[0].start:
            node.entries[0].lead = lead
            node.start = min(node.start, lead)

    def _scalar(self, event: Any, after: int) -> Node:
        node = Node("scalar", event.start_mark.index, event.end_mark.index, event.anchor)
        node.style = event.style
        content_start = node.start
        if node.is_block_scalar:
            header_end = _end_of(_BLOCK_HEADER, self._text, node.start)
            content_start = _end_of(_REST_OF_LINE, self._text, header_end)
            body = self._text[content_start : node.end]
            keeps_blank_lines = "+" in self._text[node.start : header_end]
            trailing = r"\r?\n[ ]*\Z" if keeps_blank_lines else r"(?:\r?\n[ ]*)++\Z"
            node.end = content_start + len(re.sub(trailing, "", body))
        elif not (event.value or event.style or event.anchor or event.tag):
            node.start = node.end = content_start = after
        self._scalar_spans.append((content_start, node.end))
        return node

    def _collection(self, event: Any) -> Node:
        is_map = isinstance(event, events.MappingStartEvent)
        position = event.end_mark.index
        node = Node("map" if is_map else "list", event.start_mark.index, position, event.anchor)
        node.is_flow = bool(event.flow_style)
        if not is_map and not node.is_flow and self._text[position : position + 1] != "-":
            position -= 1  # An unindented list's event ends after its first dash.
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            skipped = _BETWEEN_ENTRIES if node.is_flow else _BLANKS_AND_COMMENTS
            start = _end_of(skipped, self._text, position)
            if is_map:
                entry = self._pair(event, position, start)
            else:
                head_end = start if node.is_flow else start + 1
                entry = Entry(position, start, head_end, self._node(event, head_end))
            node.entries.append(entry)
            position = entry.value.end
            if not node.is_flow:
                position = _end_of(_REST_OF_LINE, self._text, position)
        node.end = event.end_mark.index if node.is_flow else position
        return node

    def _pair(self, event: Any, lead: int, start: int) -> Entry:
        head_end = self._node(event, start).end
        colon = _end_of(_BLANKS_AND_COMMENTS, self._text, head_end)
        if self._text[colon : colon + 1] == ":":
            head_end = colon + 1
        entry = Entry(lead, start, head_end, self._node(next(self._stream), head_end))
        if isinstance(event, events.ScalarEvent):
            entry.key = scalars.as_key(
                scalars.resolve(event.value, event.tag, quoted=bool(event.style))
            )
            entry.is_merge = event.value == "<<" and not event.style
        return entry
