"""The writes that a run made to one object, as its undo file has them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.ref import SECRET, Key, Ref
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_list,
    dig,
    omit,
    same,
    with_metadata,
)
from kubectl_lastapplied.core.ownership.secret_record import without_values


@frozen
class Recorded:
    """One write. None stands for no object: before a create, and as what a delete wants."""

    ref: Ref
    manager: str
    before: Live | None
    wanted: Object | None
    after: Live | None = None
    """None also if the file has no answer, so that the write may or may not have landed."""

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


@frozen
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

    def under(self, new_uids: Mapping[str, str]) -> "History":
        """Names its owners by the uids that they came back with, or it would be collected."""
        if not self.former_owners:
            return self
        owners = [{**e, "uid": new_uids.get(e["uid"], e["uid"])} for e in self.former_owners]
        before = Live(with_metadata(self.before or {}, ownerReferences=owners))
        return History(self.ref, (replace(self.writes[0], before=before), *self.writes[1:]))


def owners_first(found: list[History]) -> list[History]:
    """Moves each owner in front of what is to come back under it."""
    by_uid = {dig(each.before, "metadata", "uid"): each for each in found if each.was_deleted}
    seen: set[History] = set()

    def with_owners(history: History | None) -> Iterator[History]:
        if history and history not in seen:
            seen.add(history)
            for owner in history.former_owners:
                yield from with_owners(by_uid.get(owner["uid"]))
            yield history

    return [each for history in found for each in with_owners(history)]


def histories(writes: Iterable[Recorded]) -> list[History]:
    """Groups the writes by object, with the object that was touched last first."""
    by_object: dict[Key, list[Recorded]] = {}
    for write in writes:
        if not write.changed_nothing:
            by_object.setdefault(write.ref.key, []).append(write.without_recorded_values())
    return [History(each[0].ref, tuple(each)) for each in reversed(by_object.values())]
