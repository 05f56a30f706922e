"""One field of a three-way diff, and what apply would do about it."""

from enum import StrEnum

from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Json


class Action(StrEnum):
    SET = "set"
    REMOVE = "remove"
    OVERWRITE = "overwrite"
    LEAVE = "leave"


@frozen
class Row:
    path: Path
    action: Action
    last_applied: Json
    live: Json
    file: Json
    wanted: Json
    manager: str | None
    time: str | None

    @property
    def change(self) -> Change:
        return Change(self.path, self.live, self.wanted, self.manager, self.time)
