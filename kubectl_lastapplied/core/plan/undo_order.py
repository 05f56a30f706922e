"""The order in which the objects of a run are undone."""

from collections.abc import Sequence
from itertools import groupby

from kubectl_lastapplied.core.model.ref import (
    ADMISSION,
    BUILT_IN_GROUPS,
    CONFIG_MAP,
    CRD,
    SECRET,
    SERVICE_ACCOUNT,
    Ref,
)
from kubectl_lastapplied.core.model.values import Live, dig, uid_of
from kubectl_lastapplied.core.plan.order import CONTAINERS, batches
from kubectl_lastapplied.core.plan.references import pod_spec_of
from kubectl_lastapplied.core.undo.history import History


def undo_order(histories: Sequence[History]) -> list[list[int]]:
    """Sorts the objects of a run, last written first, into the batches of its undo.

    The run's own admission rules go first, since they may deny the old version. Changed CRDs and
    pruned objects follow, which the others may need. What pods may name is deleted last, once it
    is known which workloads stay.
    """
    refs = dict(enumerate(each.ref for each in histories))
    admission, needed, rest, named, containers = (dict[int, Ref]() for _ in range(5))
    for index, each in enumerate(histories):
        kind, group = each.ref.group_kind, rest
        if each.ref.group == ADMISSION and each.since_deletion:
            group = admission
        elif each.before and (kind == CRD or not each.since_deletion):
            group = needed
        elif each.before is None and kind in CONTAINERS:
            group = containers
        elif each.before is None and kind in (CONFIG_MAP, SECRET, SERVICE_ACCOUNT):
            group = named
        group[index] = refs[index]
    in_reverse = [list(same_kind) for _, same_kind in groupby(rest, lambda i: refs[i].group_kind)]
    found = [*batches(admission), *batches(needed), *in_reverse, list(named), list(containers)]
    return _owners_first(list(filter(None, found)), histories)


def held_by_finalizers(
    histories: Sequence[History], lives: Sequence[Live | None], order: list[list[int]]
) -> tuple[list[int], set[int]]:
    """Finds the new custom resources that have finalizers, and what is to go only after them.

    That is the new built-in objects, provided that a workload is among them to be the operator.
    """
    created = [i for batch in order for i in batch if histories[i].before is None and lives[i]]
    custom = [i for i in created if histories[i].ref.group not in BUILT_IN_GROUPS]
    held = [i for i in custom if dig(lives[i], "metadata", "finalizers")]
    others = {i for i in created if histories[i].ref.group != ADMISSION} - set(custom)
    has_operator = any(pod_spec_of(lives[i] or {}) for i in others)
    return (held, others) if held and has_operator else ([], set())


def _owners_first(found: list[list[int]], histories: Sequence[History]) -> list[list[int]]:
    """Moves each owner into a batch in front of what is to come back under it."""
    by_uid = {uid_of(each.before): i for i, each in enumerate(histories) if each.was_deleted}
    ordered: list[list[int]] = []
    placed: set[int] = set()

    def place_owners(index: int) -> None:
        for owner in (by_uid.get(each["uid"]) for each in histories[index].former_owners):
            if owner is not None and owner not in placed:
                placed.add(owner)
                place_owners(owner)
                ordered.append([owner])

    for batch in found:
        for index in batch:
            place_owners(index)
        ordered.append([index for index in batch if index not in placed])
        placed.update(batch)
    return list(filter(None, ordered))
