"""The writes that a run made to one object, as its undo file has them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import SERVER_FIELDS
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.ref import SECRET, Key, Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_list,
    dig,
    is_intact,
    omit,
    same,
    with_metadata,
    without_metadata,
)
from kubectl_lastapplied.core.ownership.secret_record import without_values


@dataclass(frozen=True)
class Recorded:
    """One write. None stands for no object: before a create, and as what a delete wants."""

    ref: Ref
    manager: str
    before: Live | None
    wanted: Object | None
    after: Live | None = None
    """None also if the file has no answer, so that the write may or may not have landed."""
    is_answered: bool = False
    cascade: str | None = None
    """For a delete, what became of the dependents, if the user chose that."""

    def has_landed(self, live: Live | None) -> bool:
        """Whether the object shows this write, for which there is no answer."""
        if self.before is None or live is None:
            return live is not None or self.before is not None
        if self.wanted is None:
            return not is_intact(live, self.before)
        sides = (without_metadata(obj, *SERVER_FIELDS) for obj in (self.before, self.wanted))
        meant = list(changes_between(next(sides), next(sides), UNKNOWN))
        return not meant or any(not same(c.before, value_at(live, c.path, UNKNOWN)) for c in meant)

    def without_recorded_values(self) -> "Recorded":
        """Masks the annotation in each copy of a Secret, so that no undo writes values back."""
        if self.ref.group_kind != SECRET:
            return self
        before, wanted, after = (
            Live(without_values(obj, self.manager)) if obj else None
            for obj in (self.before, self.wanted, self.after)
        )
        return replace(self, before=before, wanted=wanted, after=after)

    @property
    def changed_nothing(self) -> bool:
        """The version alone cannot tell: it stays when a CRD's change erases a field."""
        if not (self.before and self.after):
            return False
        sides = (self.before, self.after)
        versions = (dig(obj, "metadata", "resourceVersion") for obj in sides)
        return same(*versions) and same(*(omit(obj, "metadata") for obj in sides))


@dataclass(frozen=True)
class History:
    ref: Ref
    writes: tuple[Recorded, ...]

    @property
    def before(self) -> Live | None:
        return self.writes[0].before

    @property
    def was_deleted(self) -> bool:
        return any(write.wanted is None for write in self.writes)

    @property
    def since_deletion(self) -> tuple[Recorded, ...]:
        """The writes that made the object anew, or all of them if it was never deleted."""
        deletions = [index for index, write in enumerate(self.writes) if write.wanted is None]
        return self.writes[max(deletions, default=-1) + 1 :]

    @property
    def former_owners(self) -> list[Object]:
        """The ownerReferences that it would come back with."""
        return as_list(dig(self.before, "metadata", "ownerReferences")) if self.was_deleted else []

    def is_applied_since(self, live: Live) -> bool:
        """Whether the object has an annotation that is neither the run's nor the one before."""
        sides = [obj or {} for w in self.writes for obj in (w.before, w.wanted, w.after)]
        now = annotation.read_if_sound(without_values(live, ""))
        return now is not None and now not in map(annotation.read_if_sound, sides)

    def under(self, new_uids: Mapping[str, str]) -> "History":
        """Names its owners by the uids that they came back with, or it would be collected."""
        if not self.former_owners:
            return self
        owners = [{**e, "uid": new_uids.get(e["uid"], e["uid"])} for e in self.former_owners]
        before = Live(with_metadata(self.before or {}, ownerReferences=owners))
        return History(self.ref, (replace(self.writes[0], before=before), *self.writes[1:]))


def histories(writes: Iterable[Recorded]) -> list[History]:
    """Groups the writes by object, with the object that was touched last first."""
    by_object: dict[Key, list[Recorded]] = {}
    for write in writes:
        if not write.changed_nothing:
            by_object.setdefault(write.ref.key, []).append(write.without_recorded_values())
    return [History(each[0].ref, tuple(each)) for each in reversed(by_object.values())]
