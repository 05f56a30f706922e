"""What others changed since the last apply."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from kubectl_lastapplied.core.config import labels, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.as_stored import means_unset
from kubectl_lastapplied.core.diff.default_table import BROUGHT_ALONG
from kubectl_lastapplied.core.diff.defaults import is_default
from kubectl_lastapplied.core.diff.exact import Change, changes_between, content
from kubectl_lastapplied.core.merge.merge import COUNTERS, managed_part
from kubectl_lastapplied.core.model.fields import (
    children,
    is_inside_whole_value,
    may_have,
    value_at,
    with_value,
)
from kubectl_lastapplied.core.model.paths import Path, Pattern, is_within, listed, spell
from kubectl_lastapplied.core.model.ref import RBAC, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Json, Live, Object, as_map
from kubectl_lastapplied.core.ownership.handover import hand_to
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.ownership.managers import Manager, Owners, managers_of
from kubectl_lastapplied.core.ownership.placeholders import CA_BUNDLE, RESTARTED_AT, left_to_others
from kubectl_lastapplied.core.ownership.replicas import REPLICAS


class DriftFilter(NamedTuple):
    """Which differences count, as --ignore, --ignore-manager and --all-managers say."""

    paths: tuple[Pattern, ...] = ()
    managers: tuple[str, ...] = ()
    all_managers: bool = False

    def ignores(self, path: Path, manager: str | None) -> bool:
        return manager in self.managers or any(is_within(path, each) for each in self.paths)

    def notes(self, schemas: list[Schema]) -> list[str]:
        """Names each ignored path that none of these kinds has, and so is likely mistyped."""
        return [
            f"--ignore {spell(pattern)} names no field of the kinds that were compared"
            for pattern in self.paths
            if schemas and not any(may_have(schema, pattern) for schema in schemas)
        ]


NOBODY_ELSE = "changed outside apply, though nobody else wrote it: admission did, or `set` ran"


def find_drift(
    last_applied: Config, live: Live, schema: Schema, drift_filter: DriftFilter
) -> list[Change]:
    """Lists what differs from the last-applied configuration, each with its author if known."""
    # Without an annotation a changed field looks added, and may have been changed to its default.
    has_record = LAST_APPLIED in annotations_of(live)
    comparison = Comparison(live, schema, defaults=schema.custom and not has_record)
    managed = managed_part(last_applied, schema)
    outsiders = [each for each in comparison.owners.managers if _is_outsider(each)]
    counted = [each for each in outsiders if drift_filter.all_managers or each.is_person]
    by_hand = {each.name for each in outsiders if each.is_hand_tool}
    found: list[Change] = []
    differences = comparison.differences(managed, content(live, schema), extras=bool(outsiders))
    for change in comparison.with_items(differences, extras=bool(outsiders)):
        path = change.path
        if path[0] == "status":
            continue
        if change.before is MISSING:
            is_cleared = _is_cleared_by_apply(path, managed, schema)
            authors = outsiders if is_cleared or _is_sensitive(path, live, schema) else counted
            for each in _additions(path, change.after, authors, comparison.owners, schema):
                if has_record and _came_along(each, live, comparison.owners, schema):
                    continue
                # A program that creates an object owns all its defaults, and chose none of them.
                is_listed = is_cleared or drift_filter.all_managers or each.manager in by_hand
                if is_listed or not is_default(each.path, live, schema):
                    found.append(each)
        elif not _leaves_a_trace(change, schema):
            found.append(change)
        elif comparison.is_own(path):
            found.append(replace(change, is_own=True))
        else:
            found.append(_attributed(change, comparison.others(path)))
    # A server-side apply leaves no record of the placeholder for an injected bundle.
    if found and apply_manager(live):
        found = [c for c in found if c.path[-1] != CA_BUNDLE or c.before is not MISSING]
    placeholders = left_to_others(managed, managed, live, schema) if found else []
    return [
        change
        for change in found
        if change.path[-1] not in (RESTARTED_AT, *COUNTERS)
        and change.path != ("metadata", "labels", labels.PART_OF)
        and not any(is_within(change.path, each) for each in placeholders)
        and not drift_filter.ignores(change.path, change.manager)
    ]


def without_autoscaled(
    changes: list[Change], drift_filter: DriftFilter, is_autoscaled: Callable[[], object]
) -> list[Change]:
    """A count that the manifest leaves open is the autoscaler's, also after a scale by hand."""
    added = [each for each in changes if each.path == REPLICAS and each.before is MISSING]
    is_theirs = added and not drift_filter.all_managers and is_autoscaled()
    return [each for each in changes if each not in added] if is_theirs else changes


def with_blanks_as_drift(obj: Object, old: Config, new: Config, schema: Schema) -> Object:
    """Takes from the applier each value that its record now blanks, though nothing is applied.

    Otherwise the value would look filled in by the cluster, and the next apply would leave it.
    """
    blanked = [
        each.path
        for each in ([] if schema.custom else changes_between(old, new, schema))
        if each.before is not MISSING
        and each.before
        and (each.after == [] or means_unset(each.path[-1], each.after))
        and each.path[-1] in schema.at(each.path[:-1]).properties
    ]
    return hand_to("kubectl-lastapplied-set", obj, blanked, schema) if blanked else obj


def notes_on_other_versions(live: Live, schema: Schema) -> Iterator[str]:
    """Names the fields that people set through an API version that has more than this one."""
    for manager in managers_of(live):
        if manager.is_hand_tool and (version := manager.entry["apiVersion"]) != live["apiVersion"]:
            names = [key.removeprefix("f:") for key in as_map(manager.fields.get("f:spec"))]
            if paths := [("spec", n) for n in names if n != "." and schema.lacks(("spec", n))]:
                yield f"not compared: {listed(paths)}, which {manager.name} set as {version}"


def with_live_values(last_applied: Config, drift: Iterable[Change], schema: Schema) -> Config:
    """Returns the configuration that would have made these changes itself."""
    config = Config(secrets.as_stored(last_applied))
    for change in drift:
        config = with_value(config, change.path, change.after, schema)
    return config


def _is_outsider(manager: Manager) -> bool:
    return not (manager.is_applier() or manager.is_kubernetes or manager.subresource == "status")


def _is_sensitive(path: Path, live: Live, root: Schema) -> bool:
    """Whether the field decides what runs or what is allowed, so that any author counts."""
    ref = Ref.of(live)
    if ref.group == RBAC or ref.group_kind == ("networking.k8s.io", "NetworkPolicy"):
        return path[0] != "metadata"
    return any(each.definition == "PodSpec" for each in root.along(path))


def _is_cleared_by_apply(path: Path, last_applied: Object, root: Schema) -> bool:
    """Whether the configuration has a null here that apply enforces, whoever filled the field."""
    schema = root.at(path)
    is_merged = schema.entries_stand_alone or schema.is_merged_list
    return not is_merged and value_at(last_applied, path, root) is None


def _came_along(addition: Change, live: Live, owners: Owners, schema: Schema) -> bool:
    """Whether it is a default that its manager owns only for having changed something else."""
    path = addition.path
    if not is_default(path, live, schema):
        return False
    follows_a_sibling = path[-1] in BROUGHT_ALONG or isinstance(addition.after, dict)
    return follows_a_sibling or any(owners.added(path[:-1], each) for each in owners.of(path))


def _attributed(change: Change, managers: list[Manager]) -> Change:
    return replace(change, manager=managers[0].name, time=managers[0].time) if managers else change


def _leaves_a_trace(change: Change, schema: Schema) -> bool:
    """Removing or reordering does not, except that it makes its author own a whole value."""
    if is_inside_whole_value(change.path, schema):
        return True
    return change.after is not MISSING and not schema.at(change.path).is_merged_list


def _additions(
    path: Path, value: Json, authors: list[Manager], owners: Owners, root: Schema
) -> Iterator[Change]:
    """Yields what these managers added, at or under a field that only the live object has."""
    found = [manager for manager in owners.of(path) if manager in authors] if authors else []
    # Whoever changes part of an indivisible value comes to own its defaults too.
    if not found or (is_inside_whole_value(path, root) and is_default(path, owners.live, root)):
        return
    schema = root.at(path)
    entries = children(value, schema)
    is_shared_set = schema.is_merged_list and len(owners.of(path)) > 1
    if entries and (
        schema.entries_stand_alone or is_shared_set or not owners.added(path, found[0])
    ):
        for step, entry in entries.items():
            yield from _additions((*path, step), entry, authors, owners, root)
    elif entries or not schema.entries_stand_alone:
        yield _attributed(Change(path, MISSING, value), found)
