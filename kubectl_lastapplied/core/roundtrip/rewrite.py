"""Giving a document a new value while changing only the text of what differs.

A loader's own round trip would normalise indentation, long lines and number spellings, so the new
text is put together from slices of the old.
"""

import json
import re
from dataclasses import dataclass

from kubectl_lastapplied.core.config.manifests import Document, Manifest
from kubectl_lastapplied.core.model.alignment import align
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_map, same
from kubectl_lastapplied.core.roundtrip.block_entries import BlockWriter
from kubectl_lastapplied.core.roundtrip.fragments import literal_with
from kubectl_lastapplied.core.roundtrip.line_edits import with_line_ends_of
from kubectl_lastapplied.core.roundtrip.outline import Entry, Node, outline_of
from kubectl_lastapplied.core.text.dump import to_json
from kubectl_lastapplied.core.text.json_reader import read_json
from kubectl_lastapplied.core.text.limits import TextError
from kubectl_lastapplied.core.text.scalars import needs_quotes
from kubectl_lastapplied.core.text.yaml_reader import read_yaml

_SAFE_IN_FLOW = re.compile(r"[A-Za-z0-9_/][A-Za-z0-9_./-]*")


def rewritten(manifest: Manifest, value: Object, schema: Schema) -> str:
    """The text of the manifest's document with this value in the manifest's place."""
    document = manifest.document
    whole: Json = value
    if manifest.within:
        index = int(str(manifest.within[-1]))
        items = list(document.value["items"])
        # Items of a typed List may leave their type to it.
        inherited = {"apiVersion", "kind"} - items[index].keys()
        items[index] = {key: item for key, item in value.items() if key not in inherited}
        whole, schema = {**document.value, "items": items}, UNKNOWN
    if same(whole, document.value):
        return document.text
    for block_scalars in (True, False):
        text = _Rewriter(document, block_scalars=block_scalars).document(whole, schema)
        text = with_line_ends_of(document.text, text)
        if reads_as(text, whole, is_json=document.is_json):
            return text
    raise layout_error()


def reads_as(text: str, value: Json, *, is_json: bool = False) -> bool:
    """Whether the text reads back as the value: the last guard before it is shown or saved."""
    try:
        return same(read_json(text) if is_json else read_yaml(text, lambda *_: None), value)
    except TextError:
        return False


def layout_error() -> Failure:
    return Failure(Code.LAYOUT, "the change does not fit this file's layout; make it by hand")


@dataclass(frozen=True)
class _Piece:
    """One entry of the new collection: its text, and the old entry it came from, if any."""

    text: str
    origin: int | None = None


class _Rewriter:
    def __init__(self, document: Document, *, block_scalars: bool) -> None:
        self._text, self._old, self._is_json = document.text, document.value, document.is_json
        self._block_scalars = block_scalars
        self._outline = outline_of(self._text)
        self._newline = self._outline.newline
        self._block = BlockWriter(self._outline, block_scalars=block_scalars)
        self._anchors: dict[str, Json] = {}

    def document(self, new: Json, schema: Schema) -> str:
        root = self._outline.root
        inside = self._inside(root, self._old, new, schema)
        return self._text[: root.start] + inside + self._text[root.end :]

    def _kept(self, node: Node, old: Json, new: Json, schema: Schema) -> str | None:
        """The node's text, changed inside as needed. None if it has to be written anew."""
        text = self._text[node.start : node.end]
        if node.kind == "alias":
            return text if same(self._anchors.get(node.anchor or "", MISSING), new) else None
        if node.anchor:
            self._anchors[node.anchor] = new
        if same(old, new) and not (node.has_links and node.entries):
            return text
        if node.entries and new and type(old) is type(new):
            return self._inside(node, old, new, schema)
        if node.style == "|" and self._block_scalars and type(old) is type(new) is str:
            return literal_with(text, old, new, self._newline)
        return None

    def _inside(self, node: Node, old: Json, new: Json, schema: Schema) -> str:
        if node.kind == "map":
            pieces = self._map_pieces(node, old, new, schema)
        else:
            pieces = [
                _Piece(self._fresh(node, [item]))
                if index is None
                else _Piece(self._entry(node, index, old[index], item, schema.items), index)
                for index, item in zip(_origins(old, new, schema), new, strict=True)
            ]
        return (self._join_flow if node.is_flow else self._join_block)(node, pieces)

    def _map_pieces(self, node: Node, old: Object, new: Object, schema: Schema) -> list[_Piece]:
        last_with_key = {entry.key: index for index, entry in enumerate(node.entries)}
        pieces: list[_Piece] = []
        given: Object = {}
        for index, entry in enumerate(node.entries):
            key = entry.key or ""
            if entry.is_merge:
                inherited = self._inherited(entry.value)
                if inherited is not None and inherited.keys() <= new.keys():
                    pieces.append(_Piece(self._untouched(node, entry), index))
                    given.update(inherited)
            elif key in new and last_with_key[entry.key] != index:
                pieces.append(_Piece(self._untouched(node, entry), index))
            elif key in new:
                text = self._entry(node, index, old.get(key, MISSING), new[key], schema.field(key))
                pieces.append(_Piece(text, index))
                given[key] = new[key]
        keys = list(new)
        place = {node.entries[p.origin].key: p for p in pieces if p.origin is not None}
        has_merge = any(entry.is_merge for entry in node.entries)
        for position, key in enumerate(keys):
            if not same(given.get(key, MISSING), new[key]):
                place[key] = _Piece(self._fresh(node, {key: new[key]}))
                if has_merge:
                    pieces.append(place[key])
                else:
                    index = pieces.index(place[keys[position - 1]]) + 1 if position else 0
                    pieces.insert(index, place[key])
        return pieces

    def _inherited(self, node: Node) -> Object | None:
        """What a `<<` brings in now, or None if that cannot be relied on."""
        sources = [entry.value for entry in node.entries] if node.kind == "list" else [node]
        maps = [self._merge_source(source) for source in sources]
        if not all(isinstance(each, dict) for each in maps):
            return None
        return {key: item for each in reversed(maps) for key, item in each.items()}

    def _merge_source(self, node: Node) -> Json:
        if node.kind == "alias":
            return self._anchors.get(node.anchor or "")
        if any(entry.value.has_links for entry in node.entries):
            return None
        value = read_yaml(self._text[node.start : node.end], lambda *_: None)
        self._anchors[node.anchor or ""] = value
        return value

    def _entry_end(self, parent: Node, entry: Entry) -> int:
        return entry.value.end if parent.is_flow else self._outline.line_end(entry.value.end)

    def _untouched(self, parent: Node, entry: Entry) -> str:
        return self._text[entry.start : self._entry_end(parent, entry)]

    def _entry(self, parent: Node, index: int, old: Json, new: Json, schema: Schema) -> str:
        """The text of an old entry, with its new value."""
        entry = parent.entries[index]
        node = entry.value
        value = self._kept(node, old, new, schema)
        if value is None and not parent.is_flow:
            return self._block.entry_with(parent, entry, new)
        if value is None:
            gap = " " if node.start == node.end else ""
            value = gap + node.anchor_prefix + self._flow_value(new, parent, node.style)
        before = self._text[entry.start : node.start]
        return before + value + self._text[node.end : self._entry_end(parent, entry)]

    def _fresh(self, parent: Node, single: Object | list[Json]) -> str:
        """A new entry, given as a collection of one."""
        if not parent.is_flow:
            return self._block.new_entry(parent, single)
        if isinstance(single, list):
            return self._flow_value(single[0], parent, parent.entries[-1].value.style)
        [(key, value)] = single.items()
        return f"{self._flow_value(key, parent, None)}: {self._flow_value(value, parent, None)}"

    def _flow_value(self, value: Json, parent: Node, style: str | None) -> str:
        if isinstance(value, str) and not self._is_json:
            if style == "'" and value.isprintable():
                return "'" + value.replace("'", "''") + "'"
            if not style and _SAFE_IN_FLOW.fullmatch(value) and not needs_quotes(value):
                return value
        margin = self._outline.before_on_line(parent.entries[0].start)
        if margin.strip():
            return to_json(value, None)
        outer = re.sub(r"\S.*", "", self._outline.before_on_line(parent.start))
        return to_json(value, margin.removeprefix(outer)).replace("\n", self._newline + margin)

    def _lead(self, entry: Entry) -> str:
        return self._text[entry.lead : entry.start]

    def _join_block(self, node: Node, pieces: list[_Piece]) -> str:
        line_break = self._newline + " " * self._outline.column(node.entries[0].start)
        kept = {piece.origin for piece in pieces}
        # The comments and blank lines above a removed entry were not edited, so they stay.
        leads, orphaned = {}, ""
        for index, entry in enumerate(node.entries):
            lead = self._lead(entry) or line_break
            if index in kept:
                leads[index], orphaned = orphaned + lead, ""
            else:
                orphaned += lead[: lead.rfind("\n")].removesuffix("\r")
        parts = [(line_break if p.origin is None else leads[p.origin]) + p.text for p in pieces]
        # After a dash, and at the top, the first entry has no line break before it.
        text = "".join(parts) if self._lead(node.entries[0]) else "".join(parts).lstrip()
        return self._text[node.start : node.entries[0].lead] + text + orphaned

    def _join_flow(self, node: Node, pieces: list[_Piece]) -> str:
        margin = self._outline.before_on_line(node.entries[0].start)
        separator = ", " if margin.strip() else f",{self._newline}{margin}"
        if len(node.entries) > 1 and self._lead(node.entries[1]) == ",":
            separator = ","
        text = self._text[node.start : node.entries[0].start] + pieces[0].text
        for previous, piece in zip(pieces, pieces[1:], strict=False):  # noqa: RUF007
            # A comment after a comma belongs to the entry before it.
            following = len(node.entries) if previous.origin is None else previous.origin + 1
            has_own = following < len(node.entries)
            text += (self._lead(node.entries[following]) if has_own else separator) + piece.text
        return text + self._text[node.entries[-1].value.end : node.end]


def _origins(old: list[Json], new: list[Json], schema: Schema) -> list[int | None]:
    """For each new item, the old one whose text it takes over."""
    if schema.item_keys:
        index_of = {step: index for index, step in enumerate(children(old, schema))}
        found = [index_of.get(step) for step in children(new, schema)]
    elif len(old) == len(new) and sum(map(same, old, new)) >= len(old) - 1:
        return list(range(len(old)))
    else:
        stayed = {j: i for i, j in align(old, new).items()}
        found = [stayed.get(j) for j in range(len(new))]
        was, now = ([json.dumps(item, sort_keys=True) for item in side] for side in (old, new))
        for j, text in enumerate(now):
            if found[j] is None:
                found[j] = next(
                    (i for i, t in enumerate(was) if t == text and i not in found), None
                )
    # What is left was changed where it stands, if an unclaimed item stands there.
    for j, origin in enumerate(found):
        previous = found[j - 1] if j else -1
        if origin is None and previous is not None and previous + 1 not in (*found, len(old)):
            is_another = schema.item_keys == ("name",) and _are_unlike(old[previous + 1], new[j])
            found[j] = None if is_another else previous + 1
    return found


def _are_unlike(old: Json, new: Json) -> bool:
    """Whether two named items share no field, so that the comments of one do not fit the other."""
    return not any(same(value, as_map(new).get(key, MISSING)) for key, value in as_map(old).items())
