"""JSON with kubectl's reading of numbers, repeated keys and broken surrogates."""

import json
from collections.abc import Callable, Container

from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object
from kubectl_lastapplied.core.text.limits import MAX_DEPTH, TOO_DEEP, TextError
from kubectl_lastapplied.core.text.scalars import as_json_number

_SURROGATE_ESCAPE = regex(r"\\u[dD][89a-fA-F]")
_SURROGATE = regex("[\ud800-\udfff]")
_STRUCTURE = regex(r'("(?:[^"\\]|\\.)*+")\s*(:)?|[{}]')


def _integer(text: str) -> float:
    return (
        int(text)
        if len(text) < 19
        else as_json_number(int(text) if len(text) < 21 else float(text))
    )


def _float(text: str) -> float:
    number = float(text)
    # Only from JSON does kubectl keep the sign of zero.
    return number if str(number) == "-0.0" else as_json_number(number)


def _decoder(pairs: Callable[[list[tuple[str, Json]]], Object] | None = None) -> json.JSONDecoder:
    return json.JSONDecoder(
        parse_int=_integer, parse_float=_float, parse_constant=_float, object_pairs_hook=pairs
    )


_PLAIN_DECODER = _decoder()


def read_json(text: str) -> Json:
    """One whole JSON text. Raises ValueError."""
    value, end = _decode(_PLAIN_DECODER, text, len(text) - len(text.lstrip()))
    if text[end:].strip():
        raise TextError("text follows the JSON value", end)
    return value


def read_json_value(text: str, start: int, warn: Callable[[str, int], None]) -> tuple[Json, int]:
    """The value at `start`, and where it ends."""
    repeats = False

    def to_map(pairs: list[tuple[str, Json]]) -> Object:
        nonlocal repeats
        found = dict(pairs)
        repeats = repeats or len(found) < len(pairs)
        return found

    value, end = _decode(_decoder(to_map), text, start)
    if repeats:
        _warn_of_repeats(text, start, end, warn)
    return value, end


def _decode(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Json, int]:
    try:
        value, end = decoder.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise TextError(f"not valid JSON: {error.msg.removesuffix(' at')}", error.pos) from None
    except RecursionError:
        raise TextError(TOO_DEEP, start) from None
    except ValueError as error:
        raise TextError(str(error), start) from None
    brackets = text.count("{", start, end) + text.count("[", start, end)
    if brackets > MAX_DEPTH and isinstance(value, dict | list):
        _check_depth(value, start)
    if _SURROGATE_ESCAPE.search(text, start, end):
        value = decoder.decode(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value, end


def _check_depth(value: Json, offset: int) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise TextError(TOO_DEEP, offset)


def _warn_of_repeats(text: str, start: int, end: int, warn: Callable[[str, int], None]) -> None:
    """Warns of each repeated key. The decoder gives no positions, so the text is scanned."""
    open_maps: list[tuple[set[str], dict[int, str]]] = []
    for token in _STRUCTURE.finditer(text, start, end):
        if token[0] == "{":
            open_maps.append((set(), {}))
        elif token[0] == "}":
            keys, repeated = open_maps.pop()
            report_repeated_keys(repeated, keys, warn)
        elif token[2]:
            key, (keys, repeated) = json.loads(token[1]), open_maps[-1]
            if key in keys:
                repeated[token.start()] = key
            keys.add(key)


def report_repeated_keys(
    repeated: dict[int, str], keys: Container[str], warn: Callable[[str, int], None]
) -> None:
    """Warns of a map's repeated keys, given by their offsets, since real charts have some.

    Raises if the map is two manifests, because the first would be lost and could be pruned.
    """
    if "kind" in repeated.values() and ("metadata" in repeated.values() or "items" in keys):
        cause = "a second manifest starts here, with no --- or list item of its own"
        raise TextError(cause, min(repeated))
    for offset, key in repeated.items():
        warn(f'the key "{key}" is repeated; the last value wins', offset)
