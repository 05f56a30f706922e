"""Values as YAML or JSON text that kubectl reads back the same."""

import json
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
_MAP_START, _MASK_START = (
    yaml.MappingStartEvent(None, None, True, flow_style=e) for e in (False, True)
)
_LIST_START = yaml.SequenceStartEvent(None, None, True)
_MAP_END, _LIST_END = yaml.MappingEndEvent(), yaml.SequenceEndEvent()


def to_json(value: Json, indent: int | str | None = 2) -> str:
    return _escaped(json.dumps(value, indent=indent, ensure_ascii=False))


def _escaped(text: str) -> str:
    """Escapes the unsafe characters. In JSON and our YAML they are all between double quotes."""
    if text.isascii() and "\x7f" not in text:
        return text
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


@lru_cache(maxsize=4096)
def _natural(key: str) -> tuple[list[str | int], str]:
    parts = _DIGITS.split(key)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], key


@lru_cache(maxsize=1024)
def _sorted(keys: tuple[str, ...]) -> list[str]:
    return sorted(keys, key=_natural)


def in_key_order(value: Json) -> Json:
    """The value with its keys sorted as kubectl prints them: `a2` before `a10`."""
    if type(value) is dict:
        return {key: in_key_order(value[key]) for key in _sorted(tuple(value))}
    if isinstance(value, list):
        return [in_key_order(item) for item in value]
    return value


def to_yaml(value: Json) -> str:
    """The value in block style and kubectl's key order, with multi-line strings as `|` blocks."""
    block_lines: list[str] = []
    events: list[yaml.Event] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    _add_events(value, events, block_lines, sorts=True)
    text = libyaml.emit([*events, yaml.DocumentEndEvent(), yaml.StreamEndEvent()])
    if block_lines:
        lines = iter(block_lines)
        text = _STAND_IN.sub(lambda _: next(lines), text)
    # libyaml marks the end of a document whose last string keeps its trailing blank lines.
    return _escaped(text[:-4] if text.endswith("\n...\n") else text)


def _add_events(value: Json, events: list[yaml.Event], block_lines: list[str], sorts: bool) -> None:
    if isinstance(value, dict):
        sorts = sorts and type(value) is dict
        events.append(_MASK_START if isinstance(value, Mask) else _MAP_START)
        for key in _sorted(tuple(value)) if sorts else value:
            item = value[key]
            if type(item) is str and "\n" not in item:
                events += _string_event(key), _string_event(item)
            else:
                events.append(_string_event(key))
                _add_events(item, events, block_lines, sorts)
        events.append(_MAP_END)
    elif isinstance(value, str):
        is_block = "\n" in value and not _UNFIT_FOR_BLOCK.search(value)
        events.append(_block_event(value, block_lines) if is_block else _string_event(value))
    elif isinstance(value, list):
        events.append(_LIST_START)
        for item in value:
            _add_events(item, events, block_lines, sorts)
        events.append(_LIST_END)
    else:
        events.append(yaml.ScalarEvent(None, None, (True, False), json.dumps(value)))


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
