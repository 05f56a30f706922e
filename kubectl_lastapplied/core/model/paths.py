"""Field paths and their one spelling: `spec.ports[port=53,protocol=UDP].targetPort`."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.regex import regex


@dataclass(frozen=True, slots=True)
class Item:
    """A list item named by its keys. Items that repeat their keys count up in `occurrence`."""

    keys: tuple[tuple[str, str], ...]
    occurrence: int = 0

    def covers(self, other: "Item") -> bool:
        return set(self.keys) <= set(other.keys) and self.occurrence == other.occurrence


@dataclass(frozen=True, slots=True)
class Wildcard:
    """`*` in a pattern: any one step."""


PathStep: TypeAlias = str | int | Item
Path: TypeAlias = tuple[PathStep, ...]
Pattern: TypeAlias = tuple[PathStep | Wildcard, ...]

_MOST_LISTED = 8
_QUOTED = r'"(?:[^"\\]|\\.)*"'
_NAME = r"[A-Za-z0-9_$-]+"
_VALUE = r'[^\s,=\[\]"\\]+'
_KEY = regex(rf"({_NAME}|{_QUOTED})=({_VALUE}|{_QUOTED})")
_STEP = regex(
    rf"\.(?P<name>{_NAME})|\[(?P<quoted>{_QUOTED})\]|\[(?P<index>[0-9]{{1,9}})\]"
    rf"|(?P<any>\.\*|\[\*\])|\[(?P<keys>{_KEY.pattern}(?:,{_KEY.pattern})*)\]"
)


def spell(path: Pattern) -> str:
    return "".join(map(_spell_step, path)).removeprefix(".")


def _spell_step(step: PathStep | Wildcard) -> str:
    if isinstance(step, Wildcard):
        return ".*"
    if isinstance(step, int):
        return f"[{step}]"
    if isinstance(step, str):
        return f".{step}" if re.fullmatch(_NAME, step) else f"[{_quote(step)}]"
    keys = ",".join(f"{_bare(key, _NAME)}={_bare(value, _VALUE)}" for key, value in step.keys)
    return f"[{keys}][{step.occurrence}]" if step.occurrence else f"[{keys}]"


def _bare(text: str, allowed: str) -> str:
    return text if re.fullmatch(allowed, text) else _quote(text)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def parse_pattern(text: str) -> Pattern:
    dotted = text if text.startswith(("[", ".")) else f".{text}"
    steps: list[PathStep | Wildcard] = []
    position = 0
    while position < len(dotted):
        match = _STEP.match(dotted, position)
        if not match:
            raise _unreadable(text)
        try:
            step = _parse_step(match)
        except ValueError:
            raise _unreadable(text) from None
        if isinstance(step, int) and steps and isinstance(item := steps[-1], Item):
            steps[-1] = Item(item.keys, step)
        else:
            steps.append(step)
        position = match.end()
    return tuple(steps)


def parse(text: str) -> Path:
    pattern = parse_pattern(text)
    steps = tuple(step for step in pattern if not isinstance(step, Wildcard))
    if len(steps) < len(pattern):
        raise UsageError(f"{text}: name one field; * works only in --ignore")
    return steps


def _parse_step(match: re.Match[str]) -> PathStep | Wildcard:
    if match["any"]:
        return Wildcard()
    if match["index"]:
        return int(match["index"])
    if match["keys"]:
        return Item(tuple((_unquote(k), _unquote(v)) for k, v in _KEY.findall(match["keys"])))
    return _unquote(match["name"] or match["quoted"])


def _unquote(text: str) -> str:
    return str(json.loads(text)) if text.startswith('"') else text


def _unreadable(text: str) -> UsageError:
    return UsageError(
        f"{_quote(text)} is not a field path; write it like spec.ports[port=53].targetPort, "
        'args[0] or metadata.labels["app.kubernetes.io/name"]'
    )


def is_within(path: Path, pattern: Pattern) -> bool:
    """Whether the pattern names this field or one that holds it."""
    return len(pattern) <= len(path) and all(map(_step_matches, pattern, path))


def _step_matches(wanted: PathStep | Wildcard, step: PathStep) -> bool:
    if isinstance(wanted, Item) and isinstance(step, Item):
        return wanted.covers(step)
    return isinstance(wanted, Wildcard) or wanted == step


def overlap(one: Path, other: Path) -> bool:
    """Whether the two are one field, or one holds the other."""
    return one[: len(other)] == other[: len(one)]


def listed(paths: Iterable[Path]) -> str:
    """Spells the first few paths for a message, and counts the rest."""
    names = [spell(path) for path in paths]
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
