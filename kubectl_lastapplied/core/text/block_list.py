"""Cutting a long top-level YAML list into its items, so that each is read and kept by itself."""

import re
from dataclasses import dataclass

_FILLER = r"(?:[ \t]*(?:#.*)?\r?\n)*+"


@dataclass(frozen=True)
class BlockList:
    indent: int
    items: list[tuple[int, int]]
    """Where each starts and ends, with the comment lines that are right above it."""

    def standing_alone(self, text: str, item: tuple[int, int]) -> str:
        """An item's text without its dash, which makes it a document with the same offsets."""
        dash = f"(?m)^( {{{self.indent}}})-"
        return re.sub(dash, r"\1 ", text[item[0] : item[1]], count=1)


def block_list(text: str, key: str, start: int = 0) -> BlockList | None:
    """Finds the first list in block style under this top-level key.

    Lines are enough to tell: whatever is inside an item is indented further than its dash.
    """
    head = re.compile(rf"^{key}:(?=\s)(?={_FILLER}( *)-\s).*\n", re.MULTILINE).search(text, start)
    if not head:
        return None
    indent = len(head[1])
    inner = rf" {{{indent + 1}}}.*(?:\n|\Z)"
    above = rf"(?: {{0,{indent}}}#.*\n)*+"
    # A comment that a blank line sets apart from the next item belongs to neither.
    item = re.compile(
        rf"(?:[ \t]*\r?\n|{above}(?<=\n)[ \t]*(?:#.*\n|\r?\n))*+"
        rf"(?P<item>{above} {{{indent}}}-(?=\s).*(?:\n|\Z)"
        rf"(?:{inner}|{_FILLER}(?= {{{indent + 1}}}))*+)"
    )
    items, position = [], head.end()
    while match := item.match(text, position):
        items.append(match.span("item"))
        position = match.end()
    return BlockList(indent, items) if items else None
