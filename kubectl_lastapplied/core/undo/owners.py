"""Giving fields back to the managers that had them before a run."""

from collections.abc import Sequence
from typing import TypeAlias

from kubectl_lastapplied.core.model.values import Live, Object, with_metadata
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, difference, union
from kubectl_lastapplied.core.ownership.managers import Manager, managers_of
from kubectl_lastapplied.core.undo.history import Recorded

_Identity: TypeAlias = tuple[object, ...]


def with_former_owners(undone: Live, live: Live, writes: Sequence[Recorded]) -> Object:
    """Returns `undone` with the owners that it would have without the run and its undoing.

    `live` is the object just before its fields were put back, which made us their owner.
    """
    names = {write.manager for write in writes}
    before, after = _by_identity(writes[0].before), _by_identity(writes[-1].after or live)
    earlier, now = _by_identity(live), _by_identity(undone)
    # An applier that is known only by the annotation has since lost it to the run or the undo.
    names |= {m.name for m in (*before.values(), *after.values()) if m.is_applier()}
    entries = []
    for identity, manager in (now | {k: m for k, m in before.items() if k not in now}).items():
        was, became, current = (_fields(each, identity) for each in (before, after, now))
        fields = current
        if manager.is_applier() or manager.name in names:
            fields = difference(_fields(earlier, identity), difference(became, was))
        if manager.subresource != "status":
            fields = union(fields, difference(was, became))
        if difference(fields, current) or difference(current, fields):
            entries.append({**manager.entry, "fieldsV1": fields})
        elif identity in now:
            entries.append(manager.entry)
    return with_metadata(undone, managedFields=entries) if entries else undone


def _by_identity(obj: Object | None) -> dict[_Identity, Manager]:
    return {each.identity: each for each in managers_of(obj or {})}


def _fields(managers: dict[_Identity, Manager], identity: _Identity) -> FieldSet:
    return fieldset.of_manager(managers[identity]) if identity in managers else fieldset.EMPTY
