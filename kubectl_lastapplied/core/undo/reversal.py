"""An object without a run's changes, and with all that others have changed since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, SERVER_FIELDS, annotations_of
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.drift import DriftFilter, find_drift
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.merge.merge import COUNTERS, managed_part
from kubectl_lastapplied.core.merge.recreate import backup_of
from kubectl_lastapplied.core.model.fields import value_at, with_values
from kubectl_lastapplied.core.model.paths import Path, is_within, overlap
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Live,
    Object,
    as_map,
    dig,
    omit,
    same,
    with_metadata,
    without_metadata,
)
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, difference, union
from kubectl_lastapplied.core.ownership.managers import Manager, Owners, managers_of
from kubectl_lastapplied.core.undo.history import Recorded

_ANNOTATION = ("metadata", "annotations", LAST_APPLIED)


@dataclass(frozen=True)
class Reversal:
    wanted: Object
    """Where there is a conflict, it has the value from before the run."""
    conflicts: dict[Path, str | None]
    """The fields that both the run and somebody else changed, and who that was."""


def fields_of(obj: Object, schema: Schema) -> Object:
    """What a write can change: no status, no server fields, none of Kubernetes' counters."""
    obj = without_metadata(obj, *SERVER_FIELDS)
    obj = with_metadata(obj, annotations=omit(annotations_of(obj), *COUNTERS))
    return omit(obj, "status") if schema.has_status_subresource else obj


def reversal_of_updates(writes: Sequence[Recorded], live: Live, schema: Schema) -> Reversal:
    updates = [each for each in writes if each.before and each.wanted]
    before = after = fields_of(updates[0].before or {} if updates else live, schema)
    for write in updates:
        start = fields_of(write.before or {}, schema)
        after = rebase(start, _result_of(write, live, schema), after, schema)[0]
    return _reversal(before, after, live, live, schema)


def reversal_of_replace(before: Live, creation: Recorded, live: Live, schema: Schema) -> Reversal:
    """`wanted` is in a form that can be created."""
    created = creation.after or _as_stored(creation.wanted or {}, [()], live, schema)
    old, new = (fields_of(backup_of(obj, schema), schema) for obj in (before, created))
    return _reversal(old, new, backup_of(live, schema), live, schema)


def needs_replacing(live: Live, wanted: Object) -> bool:
    """Whether this is a ConfigMap or Secret that the run made immutable, which no update undoes."""
    is_frozen = live["apiVersion"] == "v1" and live.get("immutable") is True
    return is_frozen and not same(omit(live, "metadata"), omit(wanted, "metadata"))


def not_stored(live: Live, wanted: Object, after: Live, schema: Schema) -> list[Path]:
    """The fields that were to come back, and that the server dropped for lack of a schema."""
    return [
        change.path
        for change in changes_between(live, wanted, schema)
        if change.before is MISSING
        and change.after
        and change.path[0] != "metadata"
        and value_at(after, change.path, schema) is MISSING
    ]


def changed_since_creation(
    creation: Recorded, live: Live, schema: Schema
) -> dict[Path, str | None]:
    """Finds what would be lost with an object that the run created, and who changed it."""
    wanted = Config(creation.wanted or {})
    kubernetes = {manager.name for manager in managers_of(live) if manager.is_kubernetes}
    people = {manager.name for manager in managers_of(live) if manager.is_person}
    owners = Owners(live, schema)
    found = {
        change.path: change.manager
        or (None if change.after is MISSING else _last_writer(owners, change.path))
        for change in find_drift(Config(creation.after or wanted), live, schema, DriftFilter())
        if change.manager not in kubernetes
        and (
            change.manager in people
            if change.before is MISSING
            else value_at(wanted, change.path, schema) is not MISSING
        )
    }
    if annotation.read_if_sound(creation.after or wanted) != annotation.read_if_sound(live):
        return found or {_ANNOTATION: _last_writer(owners, _ANNOTATION)}
    return found


def is_as_created(creation: Recorded, live: Live, schema: Schema) -> bool:
    """Whether this is the object that the run created. Without its uid, only content can tell."""
    if creation.after:
        return same(*(dig(obj, "metadata", "uid") for obj in (creation.after, live)))
    wanted = creation.wanted or {}
    if annotations_of(wanted).get(LAST_APPLIED) != annotations_of(live).get(LAST_APPLIED):
        return False
    comparison = Comparison(live, schema, creation.manager)
    changes = comparison.differences(managed_part(wanted, schema), live, extras=False)
    # With our annotation on it, a value that nobody else wrote is admission's doing.
    is_ours = LAST_APPLIED in annotations_of(live)
    return all(is_ours and comparison.is_own(change.path) for change in changes)


def _last_writer(owners: Owners, path: Path) -> str | None:
    return next((each.name for each in owners.of(path)), None)


def _result_of(write: Recorded, live: Live, schema: Schema) -> Object:
    """The object after this write alone. The server's answer may also hold other people's."""
    before, wanted = (fields_of(obj or {}, schema) for obj in (write.before, write.wanted))
    meant = [change.path for change in changes_between(before, wanted, schema)]
    if write.after is None:
        return _as_stored(wanted, meant, live, schema)
    touched = {"metadata", *(path[0] for path in meant)}
    comparison = Comparison(write.after, schema, write.manager)
    result = fields_of(write.after, schema)
    foreign = {
        change.path: change.before
        for change in changes_between(before, result, schema)
        # A write of the annotation reads, or is answered with, the metadata alone.
        if change.path[0] not in touched
        or (comparison.others(change.path) and not any(overlap(change.path, p) for p in meant))
    }
    return as_map(with_values(result, foreign, schema))


def _as_stored(wanted: Object, meant: list[Path], live: Live, schema: Schema) -> Object:
    """Guesses at the answer to a write that has none: what was sent, in the server's spelling."""
    comparison, now = Comparison(live, schema), fields_of(live, schema)
    result = fields_of(wanted, schema)
    real = [change.path for change in comparison.differences(result, now, extras=False)]
    # A choice such as a strategy's type brings defaults beside it.
    places = [p[:-1] if p and schema.at(p[:-1]).retains_keys else p for p in meant]
    applied = annotation.read_if_sound(wanted)
    has_landed = applied is not None and applied == annotation.read_if_sound(live)

    def is_dropped(change: Change) -> bool:
        """The server drops what it had allocated for the old choice, such as a node port."""
        is_unasked = has_landed and value_at(applied, change.path, schema) is MISSING
        return is_unasked and change.after is MISSING and change.path[0] == "spec"

    servers = {
        change.path: change.after
        for change in changes_between(result, now, schema)
        if is_dropped(change)
        or (
            any(is_within(change.path, place) for place in places)
            and not any(overlap(change.path, path) for path in real)
            and not comparison.others(change.path)
        )
    }
    return as_map(with_values(result, servers, schema))


def _reversal(before: Object, after: Object, now: Object, live: Live, schema: Schema) -> Reversal:
    text, is_contested = _annotation_without(before, after, now, schema)
    sides = (annotation.with_annotation(obj, LAST_APPLIED, None) for obj in (after, before, now))
    base, mine, theirs = sides
    wanted, paths = rebase(base, mine, theirs, schema)
    owners = Owners(live, schema)

    def author(path: Path) -> Iterator[Manager | None]:
        """Yields who changed what the run had made of this field. Filling more in is no change."""
        was = value_at(base, path, schema)
        for change in changes_between(was, value_at(theirs, path, schema), schema.at(path), path):
            found = owners.of(change.path) if change.after is not MISSING else []
            if was is MISSING or change.before is not MISSING or any(m.is_hand_tool for m in found):
                yield found[0] if found else None

    conflicts = {path: each.name if each else None for path in paths for each in author(path)}
    if is_contested and not conflicts:
        conflicts = {_ANNOTATION: _last_writer(owners, _ANNOTATION)}
    wanted = annotation.with_annotation(wanted, LAST_APPLIED, text)
    if not annotations_of(wanted) and not annotations_of(now):
        wanted = without_metadata(wanted, "annotations")
    return Reversal(wanted, conflicts)


def _annotation_without(
    before: Object, after: Object, now: Object, schema: Schema
) -> tuple[str | None, bool]:
    """Returns the annotation without the run's change, and whether a later apply contests that."""
    old, new, current = (annotations_of(obj).get(LAST_APPLIED) for obj in (before, after, now))
    if old == new:
        return current, False
    if current in (old, new):
        return old, False
    mine, base, theirs = (annotation.read_if_sound(obj) for obj in (before, after, now))
    if mine is None or base is None or theirs is None:
        return old, True
    if same(managed_part(base, schema), managed_part(theirs, schema)):
        return old, False
    merged, conflicts = rebase(base, mine, theirs, schema)
    return (current if same(merged, theirs) else annotation.encode(merged)), bool(conflicts)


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
