"""Which objects are ours to prune, and the step that prunes one."""

from collections.abc import Collection

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import Live, is_terminating, uid_of
from kubectl_lastapplied.core.ownership.authors import is_controllers_copy, labellers
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER, managers_of
from kubectl_lastapplied.core.plan.step import Operation, Step, kept


def is_member(live: Live, own_manager: str) -> bool:
    """Whether the object was put into the set, and did not inherit the label from one that was."""
    if last_applied := annotation.read_if_sound(live):
        return annotation.is_own(last_applied, live)
    owners = labellers(live)
    if any(each.is_applier(own_manager) or each.is_hand_tool for each in owners):
        return True
    is_by_a_tool = all(each.is_server_side and not each.is_kubernetes for each in owners)
    return is_by_a_tool and not is_controllers_copy(live)


def was_applied_server_side(live: Live, manager: str = SERVER_SIDE_MANAGER) -> bool:
    """Whether a server-side manager has the annotation, or has applied the object without one."""
    if LAST_APPLIED not in annotations_of(live):
        return apply_manager(live, manager) is not None
    return any(each.is_server_side and each.keeps_the_annotation for each in managers_of(live))


def was_applied_client_side(live: Live) -> bool:
    """Whether a prune by labels may take it. An annotation of another object was copied."""
    if LAST_APPLIED not in annotations_of(live) or was_applied_server_side(live):
        return False
    last_applied = annotation.read_if_sound(live)
    return last_applied is None or annotation.is_own(last_applied, live)


def plan_prune(
    listed: Live, live: Live | None, purpose: Purpose, appliers: Collection[str]
) -> Step:
    """Plans for an object that the input lacks, given as it was listed and as it is now.

    `appliers` are the managers that applied the rest of its set. The guard comes afterwards.
    """
    if live is None:
        return Step(Operation.DELETE, None)
    if uid_of(live) != uid_of(listed):
        raise Failure(Code.CONFLICT, "not pruned: it was created anew after it was listed")
    if is_terminating(live):
        return Step(Operation.NONE, live)
    if set_of(live) != set_of(listed):
        return kept(live, "kept, since it has left the set meanwhile")
    owners = labellers(live)
    is_known = any(m.name in appliers or m.is_applier() or m.is_hand_tool for m in owners)
    if owners and not is_known and not annotation.read_if_sound(live):
        return kept(
            live,
            f"kept, since {owners[0].name} applied it and nothing else of the set; "
            "if it is no copy, delete it yourself",
        )
    return Step(Operation.DELETE, live, purpose=purpose)
