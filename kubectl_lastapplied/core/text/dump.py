"""Values as YAML or JSON text that kubectl reads back the same."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache

import yaml

from kubectl_lastapplied.core.model.values import Json, Mask
from kubectl_lastapplied.core.text.scalars import needs_quotes

# C1 controls, line separators and direction overrides: JSON allows them raw, a terminal obeys them.
UNSAFE_BEYOND_ASCII = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ufffe\uffff"
_UNSAFE = re.compile(f"[{UNSAFE_BEYOND_ASCII}]")
_DIGITS = re.compile(r"([0-9]{1,18})")


def to_json(value: Json, indent: int | str | None = 2) -> str:
    return _escaped(json.dumps(value, indent=indent, ensure_ascii=False))


def _escaped(text: str) -> str:
    """In JSON and in our YAML, these characters occur only between double quotes."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


@lru_cache(maxsize=4096)
def _natural(key: str) -> tuple[list[str | int], str]:
    parts = _DIGITS.split(key)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], key


def in_key_order(value: Json) -> Json:
    """Sorted as kubectl prints: `a2` before `a10`."""
    if type(value) is dict:
        return {key: in_key_order(value[key]) for key in sorted(value, key=_natural)}
    if isinstance(value, list):
        return [in_key_order(item) for item in value]
    return value


def to_yaml(value: Json) -> str:
    events = [
        yaml.StreamStartEvent(),
        yaml.DocumentStartEvent(),
        *_events(in_key_order(value)),
        yaml.DocumentEndEvent(),
        yaml.StreamEndEvent(),
    ]
    text: str = yaml.emit(events, Dumper=yaml.CDumper, allow_unicode=True, width=-1)
    # libyaml marks the end of a document whose last string keeps its trailing blank lines.
    return _escaped(text[:-4] if text.endswith("\n...\n") else text)


def _events(value: Json) -> Iterator[yaml.Event]:
    if isinstance(value, str):
        yield _string_event(value)
    elif isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=isinstance(value, Mask))
        for key, item in value.items():
            yield _string_event(key)
            yield from _events(item)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, True)
        for item in value:
            yield from _events(item)
        yield yaml.SequenceEndEvent()
    else:
        yield yaml.ScalarEvent(None, None, (True, False), json.dumps(value))


@lru_cache(maxsize=4096)
def _string_event(text: str) -> yaml.Event:
    style = None
    if needs_quotes(text) or _UNSAFE.search(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    return yaml.ScalarEvent(None, None, (True, True), text, style=style)
