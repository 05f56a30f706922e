"""What others changed since the last apply."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubectl_lastapplied.core.diff.against_live import Comparison, is_inside_whole_value
from kubectl_lastapplied.core.diff.exact import Change, content
from kubectl_lastapplied.core.diff.server_defaults import is_usual_default
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.fields import children, schemas_along
from kubectl_lastapplied.core.model.paths import Path, Pattern, is_within
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object
from kubectl_lastapplied.core.ownership.managers import Manager, Owners


@dataclass(frozen=True)
class Ignored:
    paths: tuple[Pattern, ...] = ()
    managers: tuple[str, ...] = ()

    def covers(self, path: Path, manager: str | None) -> bool:
        return manager in self.managers or any(is_within(path, each) for each in self.paths)


def find_drift(last: Object, live: Object, schema: Schema, ignored: Ignored) -> list[Change]:
    comparison = Comparison(live, schema)
    touched_by_hand = any(manager.is_hand_tool for manager in comparison.owners.managers)
    found: list[Change] = []
    for change in comparison.differences(
        managed_part(last, schema), content(live, schema), extras=touched_by_hand
    ):
        if change.path[0] == "status":
            continue
        if change.before is MISSING:
            found += _added_by_hand(change.path, change.after, comparison.owners, schema)
        elif _leaves_a_trace(change, schema):
            found.append(_attributed(change, comparison.others(change.path)))
        else:
            found.append(change)
    return [change for change in found if not ignored.covers(change.path, change.manager)]


def _attributed(change: Change, managers: list[Manager]) -> Change:
    return replace(change, manager=managers[0].name, time=managers[0].time) if managers else change


def _leaves_a_trace(change: Change, schema: Schema) -> bool:
    """Removing or reordering does not, except that it makes its author own a whole value."""
    if is_inside_whole_value(change.path, schema):
        return True
    return change.after is not MISSING and not schemas_along(schema, change.path)[-1].is_merged_list


def _added_by_hand(path: Path, value: Json, owners: Owners, root: Schema) -> Iterator[Change]:
    people = [manager for manager in owners.of(path) if manager.is_hand_tool]
    if not people or (is_inside_whole_value(path, root) and is_usual_default(path, value, root)):
        return
    schema = schemas_along(root, path)[-1]
    # Entries of labels or env each have an author; a probe or a container has one as a whole.
    has_own_entries = schema.is_typed_map or schema.is_metadata or bool(schema.item_keys)
    entries = children(value, schema)
    if entries and (has_own_entries or not owners.added(path, people[0])):
        for step, entry in entries.items():
            yield from _added_by_hand((*path, step), entry, owners, root)
    elif entries or not has_own_entries:
        yield _attributed(Change(path, MISSING, value), people)
