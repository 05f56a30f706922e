"""One YAML document as kubectl reads it, built from libyaml's events."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object
from kubectl_lastapplied.core.text import libyaml, scalars
from kubectl_lastapplied.core.text.json_reader import report_repeated_keys
from kubectl_lastapplied.core.text.limits import (
    MAX_ALIASED_VALUES,
    MAX_DEPTH,
    MAX_DOCUMENT_CHARACTERS,
    MAX_SOURCE_BYTES,
    MAX_VALUES,
    TOO_DEEP,
    TextError,
)

_CONTENT_LINE = regex(r"^[ \t]*(?!\.\.\.\s)[^\s#]", re.MULTILINE)
_NO_BREAK_SPACE = regex("[:\\n-]\xa0")
_TOO_MANY = f"more than {MAX_VALUES:,} values in one document, aliases expanded, which is the limit"


class _Anchored(NamedTuple):
    value: Json
    values: int
    characters: int
    depth: int


@dataclass
class Expansion:
    """What aliases have added so far to the documents of one file."""

    values: int = 0
    characters: int = 0


def read_yaml(
    text: str,
    warn: Callable[[str, int], None],
    expansion: Expansion | None = None,
    *,
    whole: bool = False,
) -> Json:
    """Returns the first document's value. With `whole`, no text may follow it.

    A TextError never quotes the text, which may be a Secret's.
    """
    if not text.endswith("\n"):
        text += "\n"
    try:
        return _Reader(text, warn, expansion or Expansion()).document(whole=whole)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        # A missing colon, quote or bracket is noticed later than where it can be fixed.
        is_noticed_late = mark is None or mark.index >= len(text) or "simple key" in str(error)
        if error.context_mark and is_noticed_late:
            mark = error.context_mark
        offset = mark.index if mark else 0
        if "nesting depth" in str(error.problem):
            raise TextError(TOO_DEEP, offset) from None
        raise TextError(f"not valid YAML: {error.problem}{_hint(text, offset)}", offset) from None
    except yaml.reader.ReaderError as error:
        offset = len(text.encode()[: error.position].decode(errors="ignore"))
        raise TextError(f"not valid YAML: {error.reason}", offset) from None


def _hint(text: str, offset: int) -> str:
    """Advice on the mistakes that libyaml's own words do not lead to."""
    if text.startswith("\t", offset):
        return "; indent with spaces, not tabs"
    if text.startswith("```", offset):
        return "; remove the Markdown fence"
    if text.startswith("%"):
        return "; remove the % directive, which kubectl does not take either"
    if _NO_BREAK_SPACE.search(text):
        return "; the document has no-break spaces (U+00A0) where YAML needs plain ones"
    return ""


class _Reader:
    def __init__(self, text: str, warn: Callable[[str, int], None], expansion: Expansion) -> None:
        self._text = text
        self._expansion = expansion
        self._warn = warn
        self._next = libyaml.parser(text)
        self._anchors: dict[str, _Anchored] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0

    def document(self, *, whole: bool) -> Json:
        self._next()
        if isinstance(self._next(), yaml.StreamEndEvent):
            return None
        value = self._value(self._next(), 1)
        end = self._next().end_mark
        if rest := _CONTENT_LINE.search(self._text[end.index :]):
            cause = "the document has ended before this line; indent the line, or put --- above it"
            if whole:
                raise TextError(cause, end.index + rest.start())
            self._warn(cause, end.index + rest.start())
        return value

    def _value(self, event: Any, depth: int) -> Json:
        value = self._node(event, depth)
        if type(value) is float or type(value) is int:
            try:
                return scalars.as_json_number(value)
            except ValueError as error:
                raise TextError(str(error), event.start_mark.index) from None
        return value

    def _node(self, event: Any, depth: int) -> Json:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.anchor is not None:
            return self._anchored(event, depth)
        self._values += 1
        if self._values > MAX_VALUES:
            raise TextError(_TOO_MANY, event.start_mark.index)
        if kind is yaml.ScalarEvent:
            self._characters += len(event.value)
            try:
                return scalars.resolve(event.value, event.tag, quoted=bool(event.style))
            except ValueError as error:
                raise TextError(str(error), event.start_mark.index) from None
        if depth > MAX_DEPTH:
            raise TextError(TOO_DEEP, event.start_mark.index)
        self._deepest = max(self._deepest, depth)
        if kind is yaml.MappingStartEvent:
            return self._map(depth + 1)
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth + 1))
        return items

    def _anchored(self, event: Any, depth: int) -> Json:
        name, event.anchor = event.anchor, None
        self._anchors.pop(name, None)
        self._values += 1
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth - 1
        value = self._node(event, depth)
        size = self._values - values, self._characters - characters, self._deepest - depth
        # The same name inside the value came later in the text, so it wins.
        self._anchors.setdefault(name, _Anchored(value, *size))
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Json:
        offset = event.start_mark.index
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            raise TextError(
                "the alias has no anchor before it in this document; "
                "if it is text that starts with *, put it in quotes",
                offset,
            )
        self._values += anchored.values
        self._characters += anchored.characters
        self._deepest = max(self._deepest, depth + anchored.depth)
        if self._values > MAX_VALUES:
            raise TextError(_TOO_MANY, offset)
        if self._characters > MAX_DOCUMENT_CHARACTERS:
            raise TextError("aliases expand the document past the limit of 8 MiB", offset)
        if self._deepest > MAX_DEPTH:
            raise TextError(TOO_DEEP, offset)
        total = self._expansion
        total.values += anchored.values
        total.characters += anchored.characters
        if total.values > MAX_ALIASED_VALUES or total.characters > MAX_SOURCE_BYTES:
            raise TextError(
                f"aliases expand the file past the limit of {MAX_ALIASED_VALUES:,} values "
                "or 64 MiB",
                offset,
            )
        return anchored.value

    def _map(self, depth: int) -> Object:
        found: Object = {}
        inherited: set[str] = set()
        repeated: dict[int, str] = {}
        read, scalar, end = self._next, yaml.ScalarEvent, yaml.MappingEndEvent
        while type(event := read()) is not end:
            # Most keys and values are plain words, for which the calls would take half the time.
            if type(event) is scalar and event.tag is event.anchor and scalars.is_word(event.value):
                key = event.value
                self._values += 1
                self._characters += len(key)
            else:
                key = self._node(event, depth)
            item = read()
            if type(item) is scalar and item.tag is item.anchor and scalars.is_word(item.value):
                value = item.value
                self._values += 1
                self._characters += len(value)
            else:
                value = self._value(item, depth)
            if self._values > MAX_VALUES:
                raise TextError(_TOO_MANY, event.start_mark.index)
            if key == "<<" and _is_merge_key(event):
                merged = _merged(value, event.start_mark.index)
                for name in merged:
                    if name in found and name not in inherited:
                        message = f'<< overrides the earlier key "{name}"; put << first to keep it'
                        self._warn(message, event.start_mark.index)
                found.update(merged)
                inherited.update(merged)
                continue
            if type(key) is not str:
                try:
                    key = scalars.as_key(key)
                except ValueError as error:
                    raise TextError(str(error), event.start_mark.index) from None
            if key in found:
                if key not in inherited:
                    repeated[event.start_mark.index] = key
                inherited.discard(key)
            found[key] = value
        if repeated:
            report_repeated_keys(repeated, found, self._warn)
        return found


def _is_merge_key(event: Any) -> bool:
    is_scalar = type(event) is yaml.ScalarEvent
    return is_scalar and (event.implicit[0] or event.tag == "tag:yaml.org,2002:merge")


def _merged(value: Json, offset: int) -> Object:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise TextError("<< takes a map or a list of maps", offset)
    return {key: item for source in reversed(sources) for key, item in source.items()}
