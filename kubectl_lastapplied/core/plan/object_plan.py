"""What apply would make of one object, as a value. `apply.py` works it out."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.config.comments import Revision
from kubectl_lastapplied.core.diff.exact import Row
from kubectl_lastapplied.core.diff.three_way import ThreeWay
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object, dig
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan import drift


class Intent(NamedTuple):
    """What is to be applied to one object."""

    config: Config
    comments: Revision = None
    version: str | None = None
    """The resourceVersion that the object must have."""
    edit_of: Config | None = None
    """For an edit, the last-applied configuration that was edited. Other fields are left alone."""
    applyset: str | None = None
    other_sets: frozenset[str] = frozenset()
    """The sets that it may be taken from."""


class Circumstances(NamedTuple):
    """What a plan needs to know of the cluster besides the object."""

    autoscaler: str | None = None
    clashes: tuple[Path, ...] = ()
    """Live-only fields that the server does not allow beside the file's."""
    held: tuple[Path, ...] = ()
    """Fields that keep their live value, as the guard has said."""


@dataclass(frozen=True)
class ObjectPlan:
    intent: Intent
    live: Live | None
    wanted: Object
    schema: Schema
    last_applied: Config
    file: Config
    """This and `last_applied` are the merge's inputs: without the fields left to others."""
    applier: str
    body: Object | None = None
    """What to send, if the write is a server-side apply."""
    migrated: Object | None = None
    """The object with the owners that a server-side apply needs, if it does not have them yet."""
    held: tuple[Path, ...] = ()
    """Fields that have no owner, and are given one for the time of a server-side apply."""
    left_alone: tuple[Path, ...] = ()
    """Fields of the file or the annotation whose live value stays."""
    kept_drift: tuple[Path, ...] = ()
    """The fields and orders that --keep-drift keeps. They are recorded as the file has them."""
    clashes: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def is_server_side(self) -> bool:
        return self.body is not None

    def explained(self, *, all_managers: bool = False) -> ThreeWay:
        assert self.live is not None
        sides = (self.last_applied, self.file, self.live, self.wanted)
        return ThreeWay(*sides, self.schema, self.applier, all_managers=all_managers)

    @cached_property
    def _three_way(self) -> ThreeWay:
        return self.explained()

    @cached_property
    def effects(self) -> list[Row]:
        """The fields whose stored value would change."""
        return [] if self.live is None or self.wanted == self.live else self._three_way.effects()

    @property
    def overwrites(self) -> list[Row]:
        """The effects that undo somebody else's change."""
        may = self.live and self.wanted is not self.live
        if not (may and self.live and drift.may_have_drifted(self.last_applied, self.live)):
            return []
        return list(self._three_way.overwrites(self.effects))

    @property
    def changes_records(self) -> bool:
        """Whether the annotation, its comments or the fields' owners would change."""
        old, new = annotations_of(self.live), annotations_of(self.wanted)
        owners = [dig(obj, "metadata", "managedFields") for obj in (self.live, self.wanted)]
        moves_owners = bool(self.migrated) if self.is_server_side else owners[0] != owners[1]
        return moves_owners or any(old.get(k) != new.get(k) for k in (LAST_APPLIED, COMMENTS))

    @property
    def result(self) -> Result:
        """The one answer to "would it change?"."""
        if self.live is None:
            return Result.CREATED
        return Result.CONFIGURED if self.changes_records or self.effects else Result.UNCHANGED
