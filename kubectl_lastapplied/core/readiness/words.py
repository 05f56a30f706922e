"""What the words in a condition's type, its reason or a phase usually mean."""

from enum import Enum, auto

from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json

_WORD = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_BAD = regex(
    r"\b(fail(ed|ing|ures?)?|err(ors?|ored)?|degraded|invalid|stalled|rejected|denied|aborted"
    r"|cancell?ed|broken|unhealthy|unavailable|unready|unreachable|unschedulable"
    r"|exceeded|timeout|timed out|back ?off|red|out of sync|not found)\b"
)
_BUSY = regex(
    r"\b(pending|waiting|queued|progressing|in progress|reconciling|processing|initiali[sz]ing"
    r"|creating|provisioning|installing|deploying|building|preparing|(re)?starting|restoring"
    r"|updating|upgrading|scaling|migrating|stopping|deleting|terminating)\b"
)
_GOOD = regex(
    r"\b(ready|available|healthy|synced|synchronized|reconciled|accepted|admitted|programmed"
    r"|resolved refs|established|deployed|installed|provisioned|applied|valid|up to date"
    r"|succeeded|success(ful)?)$"
)
_GOOD_PHASE = regex(r"\b(running|active|bound|completed?|ok|green)$")
_BAD_PHASE = regex(r"\bwarn(ing)?$")
_NEGATION = regex(r"\b(no|not|non|without)\b")


class Sense(Enum):
    GOOD = auto()
    BAD = auto()
    BUSY = auto()


def words_of(text: Json) -> str:
    """`NotReady` and `NOT_READY` both give `not ready`."""
    return " ".join(_WORD.findall(text)).lower() if isinstance(text, str) else ""


def sense_of(text: Json, *, is_phase: bool = False) -> Sense | None:
    """As a condition, Running is false once the work is done, and Warning is only advice."""
    words = words_of(text)
    if bad := _BAD.search(words) or (is_phase and _BAD_PHASE.search(words)):
        return None if _NEGATION.search(words[: bad.start()]) else Sense.BAD
    if _GOOD.search(words) or (is_phase and _GOOD_PHASE.search(words)):
        return Sense.BAD if _NEGATION.search(words) else Sense.GOOD
    return Sense.BUSY if _BUSY.search(words) and not _NEGATION.search(words) else None
