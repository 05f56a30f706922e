"""The one comparison of a configuration with a live object.

It knows what the server does to a manifest on the way in, so that only real differences are left.
Drift, the three-way diff, the client dry run and --overwrite=false all rest on it.
"""

from collections.abc import Iterable, Iterator

from kubectl_lastapplied.core.diff import as_stored
from kubectl_lastapplied.core.diff.defaults import is_default, is_schema_default, without_defaults
from kubectl_lastapplied.core.diff.exact import Change, is_order, is_reordered
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.alignment import is_shifted
from kubectl_lastapplied.core.model.fields import children, members, with_value
from kubectl_lastapplied.core.model.paths import Path, PathStep
from kubectl_lastapplied.core.model.quantity import rounds_up_to, same_quantity
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Live, Object, is_absent, same
from kubectl_lastapplied.core.ownership.managers import Manager, Owners


class Comparison:
    """Yields changes with the configuration's value as `before` and the live one as `after`."""

    def __init__(
        self, live: Object, schema: Schema, applier: str | None = None, *, defaults: bool = False
    ) -> None:
        """With `defaults`, a value that the schema gives is an extra like any other."""
        self.owners = Owners(live, schema)
        self._live = live
        self._defaults = defaults
        self._schema = schema
        self._applier = applier

    def others(self, path: Path) -> list[Manager]:
        """Who wrote this field other than by applying it, latest first."""
        if not any(map(self._is_other, self.owners.managers)):
            return []
        return list(filter(self._is_other, self.owners.of(path)))

    def _is_other(self, manager: Manager) -> bool:
        return not manager.is_applier(self._applier)

    def is_own(self, path: Path) -> bool:
        """Whether the applier, and nobody else, is on record for the live value."""
        return bool(self.owners.of(path)) and not self.others(path)

    def differences(self, config: Object, live: Object, *, extras: bool) -> Iterator[Change]:
        """With `extras`, also the fields only live has: defaults and additions alike."""
        return self._compare(config, live, self._schema, (), extras)

    def with_items(self, changes: Iterable[Change], *, extras: bool) -> Iterator[Change]:
        """Follows each keyed list that is in another order with what differs in its items."""
        for change in changes:
            yield change
            if is_order(change, self._schema):
                schema = self._schema.at(path := change.path)
                items = self._compare_children(change.before, change.after, schema, path, extras)
                yield from self.with_items(items, extras=extras)

    def _compare(
        self, config: Json, live: Json, schema: Schema, path: Path, extras: bool
    ) -> Iterator[Change]:
        if is_absent(config):
            is_extra = extras and not is_absent(live)
            if is_extra and (self._defaults or not is_schema_default(live, schema)):
                yield Change(path, MISSING, live)
        elif same(config, live):
            return
        elif isinstance(config, dict) and (
            isinstance(live, dict) or (is_absent(live) and _is_left_out_when_empty(schema, path))
        ):
            yield from self._compare_children(config, live, schema, path, extras)
        elif isinstance(config, list) and (isinstance(live, list) or is_absent(live)):
            yield from self._compare_lists(config, live, schema, path, extras)
        elif not self._is_stored_as(config, live, schema, path):
            yield Change(path, config, MISSING if live is None else live)

    def _compare_children(
        self, config: Json, live: Json, schema: Schema, path: Path, extras: bool
    ) -> Iterator[Change]:
        ours, theirs = children(config, schema), children(live, schema)
        for step in ours | theirs if extras else ours:
            mine, there = ours.get(step, MISSING), theirs.get(step, MISSING)
            if mine is there or (there is MISSING and self._was_dropped(step, live, schema, path)):
                continue
            if type(mine) not in (str, int) or type(mine) is not type(there) or mine != there:
                below = schema.below(step)
                yield from self._compare(mine, there, below, (*path, step), extras)

    def _was_dropped(self, step: PathStep, siblings: Json, parent: Schema, path: Path) -> bool:
        """Whether the server left out a field that it was sent.

        One behind a feature gate stays in its writer's managedFields, unlike one that somebody
        removed.
        """
        if parent.is_unknown_field(step) or as_stored.is_dropped_beside(step, siblings):
            return True
        return step in parent.properties and any(
            not self._is_other(manager) for manager in self.owners.naming((*path, step))
        )

    def _compare_lists(
        self, config: list[Json], live: Json, schema: Schema, path: Path, extras: bool
    ) -> Iterator[Change]:
        whole = Change(path, config, MISSING if live is None else live)
        if not config and is_default(path, self._live, self._schema):
            return
        if schema.item_keys and (config or not is_absent(live)):
            if is_reordered(children(config, schema), children(live, schema)):
                yield whole
            else:
                yield from self._compare_children(config, live, schema, path, extras)
        elif is_absent(live):
            if config or not _is_left_out_when_empty(schema, path):
                yield whole
        elif schema.is_merged_list:
            ours, theirs = members(config, schema), members(live, schema)
            if ours.keys() - theirs.keys():
                yield whole
            elif extras:
                for index, key in enumerate(theirs):
                    if key not in ours:
                        yield Change((*path, index), MISSING, theirs[key])
        elif len(config) == len(live):
            if is_shifted(*(without_defaults(e, schema, path, self._live) for e in (config, live))):
                yield whole
            else:
                yield from self._compare_children(config, live, schema, path, extras)
        elif not config or self.others(path) or not self._begins_with(live, config, schema, path):
            yield whole
        elif extras:
            # Admission appends to some lists, such as a Pod's tolerations.
            for index in range(len(config), len(live)):
                yield Change((*path, index), MISSING, live[index])

    def _begins_with(self, live: Json, config: Json, schema: Schema, path: Path) -> bool:
        return not any(self._compare_children(config, live, schema, path, extras=False))

    def _is_stored_as(self, config: Json, live: Json, schema: Schema, path: Path) -> bool:
        if as_stored.is_respelled(config, live, schema):
            return True
        if schema.custom:
            return False
        if schema.is_quantity:
            return same_quantity(config, live) or (
                rounds_up_to(config, live) and not self.others(path)
            )
        if not as_stored.means_unset(path[-1], config) or not self._is_named_field(path):
            return False
        # Unset asks for the default, unless somebody is on record for the live value.
        return is_absent(live) or (config is not False and not self.others(path))

    def _is_named_field(self, path: Path) -> bool:
        """As opposed to a map entry or list item, which is stored even when empty."""
        return path[-1] in self._schema.at(path[:-1]).properties


def _is_left_out_when_empty(schema: Schema, path: Path) -> bool:
    return schema.omits_empty or path[0] == "metadata"


def in_the_files_spelling(owned: Object, file: Object, live: Live, schema: Schema) -> Object:
    """Returns a server-side manager's fields as the file would spell them.

    They have live values, with defaults and respelled quantities that nobody edited.
    """
    ours, theirs = managed_part(file, schema), managed_part(owned, schema)
    spelled = file
    for change in Comparison(live, schema).differences(ours, theirs, extras=True):
        in_whole_list = any(isinstance(step, int) for step in change.path[:-1])
        if change.before is not MISSING or not in_whole_list or schema.custom:
            spelled = with_value(spelled, change.path, change.after, schema)
    return spelled
