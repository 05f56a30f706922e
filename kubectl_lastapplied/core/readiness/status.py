"""What an object's status amounts to, and reading the parts that all kinds share."""

from enum import StrEnum
from typing import NamedTuple

from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig


class State(StrEnum):
    READY = "ready"
    WAITING = "waiting"
    FAILED = "failed"
    """It will not recover by itself."""
    UNKNOWN = "unknown"
    """It has no status, or one that does not say."""
    GONE = "gone"


class Status(NamedTuple):
    state: State
    reason: str = ""
    """What is missing. For an object that is ready, what it holds back by design."""
    undated: Object | None = None
    """The condition or status that decided this, if it names no generation."""
    override: str = ""
    """The --ready-when, quoted for a shell, with which the object would pass as it is."""

    @property
    def is_ready(self) -> bool:
        return self.state is State.READY


READY = Status(State.READY)
UNSEEN = Status(State.WAITING, "its controller has not seen this version yet")


def waiting(reason: str) -> Status:
    return Status(State.WAITING, reason)


def conditions_of(obj: Object) -> list[Object]:
    return [each for each in as_list(dig(obj, "status", "conditions")) if isinstance(each, dict)]


def condition(obj: Object, name: str, status: str | None = None) -> Object:
    """The condition of that type, and of that status if one is given. Empty if there is none."""
    named = (each for each in conditions_of(obj) if each.get("type") == name)
    return next((each for each in named if status in (None, each.get("status"))), {})


def explanation(source: Object) -> str:
    """The reason and message of a condition, an event or a container's state."""
    return ": ".join(str(source[key]) for key in ("reason", "message") if source.get(key))


def observed_generation(source: Json) -> int | None:
    """Of a status or a condition. Some controllers write it as text."""
    text = str(dig(source, "observedGeneration"))
    return int(text) if len(text) < 20 and text.removeprefix("-").isdecimal() else None


def is_behind(source: Json, obj: Object) -> bool:
    """Whether a status or a condition says that it is about an earlier generation."""
    observed = observed_generation(source)
    return observed is not None and observed < (dig(obj, "metadata", "generation") or 0)
