"""Last-applied, live and file for each field, and what apply would do about it."""

from collections.abc import Iterable, Iterator

from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.defaults import is_default
from kubectl_lastapplied.core.diff.drift import DriftFilter, find_drift
from kubectl_lastapplied.core.diff.exact import (
    Action,
    Change,
    Row,
    changes_between,
    content,
    is_order,
)
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.fields import children, is_inside_whole_value, value_at
from kubectl_lastapplied.core.model.paths import Path, is_within, spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Object,
    is_absent,
    same,
)


class _Paths:
    """Answers quickly whether a field is one of these, inside one, or holds one."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._exact: set[Path] = set()
        self._holding: set[Path] = set()
        for path in paths:
            self.add(path)

    def add(self, path: Path) -> None:
        self._exact.add(path)
        self._holding.update(path[:length] for length in range(len(path) + 1))

    def overlap(self, path: Path) -> bool:
        return path in self._holding or any(path[:n] in self._exact for n in range(len(path)))


class ThreeWay:
    """Explains a merge, given its three inputs and its result."""

    def __init__(
        self,
        last_applied: Config,
        file: Config,
        live: Live,
        wanted: Object,
        schema: Schema,
        applier: str,
        *,
        all_managers: bool = False,
    ) -> None:
        self._last_applied, self._file = (
            managed_part(last_applied, schema),
            managed_part(file, schema),
        )
        self._live, self._wanted = content(live, schema), content(wanted, schema)
        self._schema = schema
        self._comparison = Comparison(live, schema, applier)
        self._is_adopting = not last_applied
        self._drift = find_drift(last_applied, live, schema, DriftFilter(all_managers=all_managers))
        self._reordered = {change.path for change in self._drift if is_order(change, schema)}
        self._drifted = _Paths(
            each.path for each in self._drift if not (each.is_own or each.path in self._reordered)
        )

    @property
    def own_differences(self) -> list[Path]:
        """The fields that are not as last applied, though nobody else wrote them."""
        return [change.path for change in self._drift if change.is_own]

    def effects(self) -> list[Row]:
        """The fields whose stored value apply would change."""
        return [self._row(path, self._action(path)) for path in self._changing()]

    def overwrites(self, effects: list[Row]) -> Iterator[Row]:
        """The effects that undo somebody's change, with a list's order apart from its items."""
        for row in effects:
            if row.action is not Action.OVERWRITE:
                continue
            if not is_order(row.change, self._schema):
                yield row
                continue
            whole = Change(row.path, row.wanted, row.live)
            for change in self._comparison.with_items([whole], extras=True):
                if is_order(change, self._schema):
                    yield from [self._order(change.path)] * (change.path in self._reordered)
                elif not self._may_come_back(change):
                    rows = (self._row(path, self._action(path)) for path in self._entries(change))
                    yield from (each for each in rows if each.action is Action.OVERWRITE)

    def _order(self, path: Path) -> Row:
        row = self._row(path, Action.OVERWRITE)
        sides = [children(e, self._schema.at(path)) for e in (row.last_applied, row.live, row.file)]
        was, now, file = ([spell((s,)) for s in e if all(s in o for o in sides)] for e in sides)
        return row._replace(last_applied=was, live=now, file=file, wanted=file, is_order=True)

    def rows(self) -> list[Row]:
        """The effects, then the fields where the three differ but apply changes nothing."""
        rows = self.effects()
        shown = _Paths(row.path for row in rows)
        edited = (
            ()
            if self._is_adopting
            else changes_between(self._last_applied, self._file, self._schema)
        )
        for change in [*self._drift, *edited]:
            # What was applied in another API version has no live value in this one.
            is_foreign = change.after is MISSING and self._schema.lacks(change.path)
            if not shown.overlap(change.path) and not is_foreign:
                shown.add(change.path)
                rows.append(self._row(change.path, Action.LEAVE))
        return rows

    def _changing(self) -> Iterator[Path]:
        found = list(self._comparison.differences(self._wanted, self._live, extras=True))
        certain = [each for each in found if not self._may_come_back(each)]
        parents = {change.path[:-1] for change in certain}
        certain_paths = {change.path for change in certain}
        for change in found:
            # A default goes for good with the choice it belonged to: rollingUpdate with its type.
            superseded = (
                change.path[:-1] in parents and self._schema.at(change.path[:-1]).retains_keys
            )
            if change.path in certain_paths or superseded:
                yield from self._entries(change)
        covered = _Paths(change.path for change in found)
        for change in changes_between(self._live, self._wanted, self._schema):
            if self._is_untried(change) and not covered.overlap(change.path):
                yield change.path

    def _is_untried(self, change: Change) -> bool:
        """The comparison excuses a zero and an unknown field, but only once they were applied."""
        path = change.path
        if is_absent(change.after) or same(self._at(self._last_applied, path), change.after):
            return False
        if is_absent(change.before):
            return self._schema.at(path[:-1]).is_unknown_field(path[-1])
        return change.after in (0, "")

    def _may_come_back(self, change: Change) -> bool:
        """Whether this is a default: left out of the write, and filled in again by the server."""
        path = change.path
        if change.before is not MISSING or self._schema.custom:
            return False
        if is_inside_whole_value(path, self._schema):
            if is_default(path, self._live, self._schema):
                return True
            if self._is_adopting:
                return False
        last_applied, file = self._at(self._last_applied, path), self._at(self._file, path)
        # A value that outlived the same omission, or the same null, was put there by the server.
        has_outlived = last_applied is None or (last_applied is MISSING and file is not None)
        return has_outlived and not self._comparison.others(path) and not self._is_typed_in(path)

    def _is_typed_in(self, path: Path) -> bool:
        """Scalar list items are never defaults, and map entries only as the table says."""
        parent = self._schema.at(path[:-1])
        if parent.is_typed_map:
            return not is_default(path, self._live, self._schema)
        return isinstance(path[-1], int) and not parent.items.properties

    def _entries(self, change: Change) -> list[Path]:
        schema = self._schema.at(change.path)
        if change.before is MISSING and change.after and (schema.is_typed_map or schema.item_keys):
            return [(*change.path, step) for step in children(change.after, schema)]
        return [change.path]

    def _action(self, path: Path) -> Action:
        is_theirs = (
            self._at(self._last_applied, path) is MISSING
            and self._at(self._live, path) is not MISSING
        )
        is_reordered = any(is_within(each, path) for each in self._reordered)
        if (
            is_reordered
            or self._drifted.overlap(path)
            or (is_theirs and self._comparison.others(path))
        ):
            return Action.OVERWRITE
        return Action.REMOVE if self._at(self._wanted, path) is MISSING else Action.SET

    def _row(self, path: Path, action: Action) -> Row:
        live = self._at(self._live, path)
        others = [] if live is MISSING else self._comparison.others(path)
        return Row(
            path,
            action,
            self._at(self._last_applied, path),
            live,
            self._at(self._file, path),
            live if action is Action.LEAVE else self._at(self._wanted, path),
            others[0].name if others else None,
            others[0].time if others else None,
        )

    def _at(self, value: Object, path: Path) -> Json:
        return value_at(value, path, self._schema)
