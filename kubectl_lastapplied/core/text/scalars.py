"""What an unquoted YAML scalar means to kubectl. No mode of a Python loader agrees with it."""

import base64
import math
import struct
from decimal import Decimal
from functools import lru_cache

from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json

_TAG = "tag:yaml.org,2002:"
_INT64 = range(-(2**63), 2**63)
_FLOAT32_DIGITS = 9
_PLAIN_EXPONENTS = range(-4, 6)
_WORDS: dict[str, Json] = {
    spelling: value
    for words, value in [
        (["y", "yes", "true", "on"], True),
        (["n", "no", "false", "off"], False),
        (["", "~", "null"], None),
        ([".inf", "+.inf"], math.inf),
        (["-.inf"], -math.inf),
    ]
    for word in words
    for spelling in (word, word.title(), word.upper())
} | dict.fromkeys([".nan", ".NaN", ".NAN"], math.nan)
_NUMBER_START = frozenset("+-.0123456789")
_INTEGER = regex(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]{0,19})")
_OLD_OCTAL = regex(r"[-+]?0[0-7]+")
_SIGNED_BINARY = regex(r"0b([-+][01]+)")
_FLOAT = regex(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_DOT_FLOAT = regex(r"\.[0-9]+(?:_[0-9]+)*(?:[eE][-+]?[0-9]+(?:_[0-9]+)*)?")
# Strings to kubectl, but times, dates or errors to other readers of what we print.
_RISKY_ELSEWHERE = regex(r"[-+]?[0-9][0-9_]*(:[0-9_.]+)+|[0-9]{4}-[0-9]+-[0-9].*|<<|=|0[xXbB].*")


def resolve_plain(text: str) -> Json:
    """The value of a scalar that has neither quotes nor a tag."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_START:
        return text
    digits = text.replace("_", "")
    if text[0] == "." and not _DOT_FLOAT.fullmatch(text):
        return text
    integer = _integer(digits)
    if integer is not None and (integer in _INT64 or (0 <= integer < 2**64 and text[0] != "+")):
        return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return text


@lru_cache(maxsize=4096)
def is_word(text: str) -> bool:
    """Whether the text is a string, with quotes or without."""
    return text not in _WORDS and text[0] not in _NUMBER_START


def _integer(digits: str) -> int | None:
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _OLD_OCTAL.fullmatch(digits):
        return int(digits, 8)
    match = _SIGNED_BINARY.fullmatch(digits)
    return int(match[1], 2) if match else None


def resolve(text: str, tag: str | None, *, quoted: bool) -> Json:
    """The value of any scalar. Raises ValueError where the tag and the text disagree."""
    if tag is None:
        return text if quoted else resolve_plain(text)
    kind = tag.removeprefix(_TAG)
    if kind == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode()
        except UnicodeDecodeError:
            raise ValueError("the !!binary value is not UTF-8 text; remove the tag") from None
        except ValueError:
            raise ValueError("the !!binary value is not base64") from None
    types = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}.get(kind)
    if types is None:
        return text
    value = resolve_plain(text)
    if type(value) not in types:
        raise ValueError(f"the value is not a !!{kind}")
    return float(value) if kind == "float" else value


def as_json_number(number: float) -> float:
    """The number as an int64, or else a float64. kubectl passes every number through JSON."""
    if isinstance(number, int):
        return number if number in _INT64 else float(number)
    if not math.isfinite(number):
        raise ValueError("infinity and NaN have no JSON form; put the value in quotes")
    if number.is_integer() and (whole := int(Decimal(repr(number)))) in _INT64:
        return whole
    return number


def as_key(value: Json) -> str:
    """The string that a resolved key becomes: `on:` is "true"."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float):
        return _float_key(value)
    raise ValueError("a key must be a string, a number or a boolean; put it in quotes")


def _float_key(number: float) -> str:
    """Spells the nearest 32-bit float as Go's %g does: `1.5`, `0.0001`, `1e-05`, `1e+06`."""
    if math.isnan(number):
        return ".nan"
    rounded = _float32(number)
    if math.isinf(rounded):
        return ".inf" if rounded > 0 else "-.inf"
    scientific = _shortest_scientific(rounded)
    exponent = int(scientific.partition("e")[2])
    return format(Decimal(scientific), "f") if exponent in _PLAIN_EXPONENTS else scientific


def _shortest_scientific(number: float) -> str:
    """The `1.5e+00` spelling with the fewest digits that reads back as this 32-bit float."""
    spellings = (f"{number:.{decimals}e}" for decimals in range(_FLOAT32_DIGITS))
    return next(text for text in spellings if _float32(float(text)) == number)


def _float32(number: float) -> float:
    """Rounds to the nearest 32-bit float."""
    try:
        return float(struct.unpack("<f", struct.pack("<f", number))[0])
    except OverflowError:
        return math.copysign(math.inf, number)


def needs_quotes(text: str) -> bool:
    """Whether the text, written bare, would be read as something else."""
    return resolve_plain(text) is not text or bool(_RISKY_ELSEWHERE.fullmatch(text))
