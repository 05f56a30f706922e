"""Carrying an edit over to a configuration that differs from the one that was edited."""

from kubectl_lastapplied.core.diff.exact import is_reordered
from kubectl_lastapplied.core.model.alignment import align
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, same


def rebase(base: Object, mine: Object, theirs: Object, schema: Schema) -> tuple[Object, list[Path]]:
    """`theirs` with the change from `base` to `mine`, and the conflicts, in which mine won."""
    conflicts: list[Path] = []
    return _rebase(base, mine, theirs, schema, (), conflicts), conflicts


def _rebase(
    base: Json, mine: Json, theirs: Json, schema: Schema, path: Path, conflicts: list[Path]
) -> Json:
    if same(base, mine) or same(mine, theirs):
        return theirs
    sides = [side for side in (base, mine, theirs) if side is not MISSING]
    is_map = all(isinstance(side, dict) for side in sides)
    is_list = all(isinstance(side, list) for side in sides)
    both_have_it = mine is not MISSING and theirs is not MISSING
    if (is_map or (is_list and schema.item_keys)) and (both_have_it or schema.entries_stand_alone):
        was, ours, others = (children(side, schema) for side in (base, mine, theirs))
        merged = {
            step: _rebase(
                was.get(step, MISSING),
                ours.get(step, MISSING),
                others.get(step, MISSING),
                schema.below(step),
                (*path, step),
                conflicts,
            )
            for step in (
                _woven(ours, others)
                if is_list and is_reordered(was, ours)
                else _woven(others, ours)
            )
        }
        merged = {step: value for step, value in merged.items() if value is not MISSING}
        if not merged and not both_have_it:
            return MISSING
        return merged if is_map else list(merged.values())
    if same(base, theirs):
        return mine
    if is_list and len(sides) == 3:
        return _rebase_items(base, mine, theirs, schema, path, conflicts)
    conflicts.append(path)
    return mine


def _woven(leading: dict[Json, Json], other: dict[Json, Json]) -> list[Json]:
    """The steps of `leading`, with each that only `other` has after its predecessor there."""
    after: dict[Json, list[Json]] = {}
    anchor: Json = MISSING
    for step in other:
        if step in leading:
            anchor = step
        else:
            after.setdefault(anchor, []).append(step)
    return after.get(MISSING, []) + [s for step in leading for s in (step, *after.get(step, []))]


def _rebase_items(
    base: list[Json],
    mine: list[Json],
    theirs: list[Json],
    schema: Schema,
    path: Path,
    conflicts: list[Path],
) -> list[Json]:
    """Items without keys are merged like lines of text, between those that neither side touched."""
    in_mine, in_theirs = align(base, mine), align(base, theirs)
    stable = [(i, in_mine[i], in_theirs[i]) for i in sorted(in_mine.keys() & in_theirs.keys())]
    merged: list[Json] = []
    i, j, k = 0, 0, 0
    for next_i, next_j, next_k in [*stable, (len(base), len(mine), len(theirs))]:
        was, ours, others = base[i:next_i], mine[j:next_j], theirs[k:next_k]
        if len(was) == len(ours) == len(others):
            merged += [
                _rebase(was[n], ours[n], others[n], schema.items, (*path, j + n), conflicts)
                for n in range(len(was))
            ]
        elif same(was, ours):
            merged += others
        else:
            if not same(was, others) and not same(ours, others):
                conflicts.append(path)
            merged += ours
        merged += theirs[next_k : next_k + 1]
        i, j, k = next_i + 1, next_j + 1, next_k + 1
    return merged
