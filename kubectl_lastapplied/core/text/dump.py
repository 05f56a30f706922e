"""Values as YAML or JSON text that kubectl reads back the same."""

import json
from collections.abc import Iterator
from functools import lru_cache

import yaml

from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Mask
from kubectl_lastapplied.core.text import libyaml
from kubectl_lastapplied.core.text.scalars import needs_quotes

# C1 controls, line separators and direction overrides: JSON allows them raw, a terminal obeys them.
UNSAFE_BEYOND_ASCII = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff"
_UNSAFE = regex(f"[{UNSAFE_BEYOND_ASCII}]")
_UNFIT_FOR_BLOCK = regex(f"[\x00-\x08\x0b-\x1f{UNSAFE_BEYOND_ASCII}]")
# Stand-ins for the lines of a block. In any other string these characters are between double
# quotes, and so never end a line.
_LINE, _INDENTED_LINE = "\u202a", " \u202b"
_STAND_IN = regex(f"(?:{_LINE}|{_INDENTED_LINE})(?=\n)")
_DIGITS = regex(r"([0-9]{1,18})")


def to_json(value: Json, indent: int | str | None = 2) -> str:
    return _escaped(json.dumps(value, indent=indent, ensure_ascii=False))


def _escaped(text: str) -> str:
    """Escapes the unsafe characters. In JSON and our YAML they are all between double quotes."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


@lru_cache(maxsize=4096)
def _natural(key: str) -> tuple[list[str | int], str]:
    parts = _DIGITS.split(key)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], key


def in_key_order(value: Json) -> Json:
    """The value with its keys sorted as kubectl prints them: `a2` before `a10`."""
    if type(value) is dict:
        return {key: in_key_order(value[key]) for key in sorted(value, key=_natural)}
    if isinstance(value, list):
        return [in_key_order(item) for item in value]
    return value


def to_yaml(value: Json) -> str:
    """The value in block style and kubectl's key order, with multi-line strings as `|` blocks."""
    block_lines: list[str] = []
    text = libyaml.emit(
        [
            yaml.StreamStartEvent(),
            yaml.DocumentStartEvent(),
            *_events(in_key_order(value), block_lines),
            yaml.DocumentEndEvent(),
            yaml.StreamEndEvent(),
        ]
    )
    lines = iter(block_lines)
    text = _STAND_IN.sub(lambda _: next(lines), text)
    # libyaml marks the end of a document whose last string keeps its trailing blank lines.
    return _escaped(text[:-4] if text.endswith("\n...\n") else text)


def _events(value: Json, block_lines: list[str]) -> Iterator[yaml.Event]:
    if isinstance(value, str):
        is_block = "\n" in value and not _UNFIT_FOR_BLOCK.search(value)
        yield _block_event(value, block_lines) if is_block else _string_event(value)
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=isinstance(value, Mask))
        for key, item in value.items():
            yield _string_event(key)
            yield from _events(item, block_lines)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(item, block_lines)
        yield yaml.SequenceEndEvent()
    else:
        yield yaml.ScalarEvent(None, None, (True, False), json.dumps(value))


def _block_event(text: str, block_lines: list[str]) -> yaml.Event:
    """A `|` block with a stand-in for each line. The lines themselves are added to `block_lines`.

    libyaml reads blocks with tabs, trailing spaces or emoji, but will not write them. From the
    stand-ins it still works out the margin and the header.
    """
    lines = text.split("\n")
    block_lines += filter(None, lines)
    shape = "\n".join(line and (_INDENTED_LINE if line[0] in " \t" else _LINE) for line in lines)
    return yaml.ScalarEvent(None, None, (True, True), shape, style="|")


@lru_cache(maxsize=4096)
def _string_event(text: str) -> yaml.Event:
    is_quoted = "\n" in text or needs_quotes(text) or _UNSAFE.search(text)
    return yaml.ScalarEvent(None, None, (True, True), text, style='"' if is_quoted else None)
