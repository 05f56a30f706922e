"""Resource quantities, which the server respells: `0.5` is stored as `500m`."""

import math
from fractions import Fraction
from functools import lru_cache

from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json

_QUANTITY = regex(r"([+-]?(?:\d{1,40}\.?\d{0,40}|\.\d{1,40})(?:[eE][+-]?\d{1,2})?)([A-Za-z]*)")
_FACTORS = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate("num", start=-3)},
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate(["", *"kMGTPE"])},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}


@lru_cache(maxsize=1024)
def _amount(text: str) -> Fraction | None:
    match = _QUANTITY.fullmatch(text.strip())
    if not match or match[2] not in _FACTORS:
        return None
    return Fraction(match[1]) * _FACTORS[match[2]]


def same_quantity(left: Json, right: Json) -> bool:
    amount = _amount(str(left))
    return amount is not None and amount == _amount(str(right))


def rounds_up_to(written: Json, stored: Json) -> bool:
    """Requests, limits and quotas are kept in whole thousandths."""
    amount = _amount(str(written))
    return amount is not None and Fraction(math.ceil(amount * 1000), 1000) == _amount(str(stored))


def is_less(left: Json, right: Json) -> bool:
    one, other = _amount(str(left)), _amount(str(right))
    return one is not None and other is not None and one < other
