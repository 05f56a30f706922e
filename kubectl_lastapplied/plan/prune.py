"""The part of a plan that deletes what the input no longer has."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.config.labels import KEPT_BY_DELETE
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.guard.references import NAMED_BY_PODS
from kubectl_lastapplied.core.guard.users import ROLLING
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, PVC, SECRET, Key, Ref
from kubectl_lastapplied.core.model.values import Live, dig, is_terminating
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership.authors import labellers
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.core.plan.options import RunOptions, way_back
from kubectl_lastapplied.core.plan.order import CONTAINERS, prune_batches, prune_order
from kubectl_lastapplied.core.plan.prune import (
    plan_prune,
    was_applied_client_side,
    was_applied_server_side,
)
from kubectl_lastapplied.core.plan.rollback import Origins
from kubectl_lastapplied.core.plan.step import Step, kept
from kubectl_lastapplied.plan.facts import FactFinder
from kubectl_lastapplied.plan.goal import Goal, Situation
from kubectl_lastapplied.plan.model import (
    Op,
    Prune,
    Stage,
    Task,
    UnlistKinds,
    Wait,
    planned,
    tasks_in,
)
from kubectl_lastapplied.state.applyset import ApplySet, labelled
from kubectl_lastapplied.state.members import recorded_members
from kubectl_lastapplied.targets.select import Target, with_live

# kubectl's list, less Namespace, PersistentVolume and PersistentVolumeClaim.
_DEFAULT_KINDS = (
    *(("v1", kind) for kind in ("ConfigMap", "Endpoints", "Pod", "ReplicationController")),
    *(("v1", kind) for kind in ("Secret", "Service")),
    *(("batch/v1", kind) for kind in ("Job", "CronJob")),
    ("networking.k8s.io/v1", "Ingress"),
    *(("apps/v1", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
)


@dataclass(frozen=True)
class Delete(Goal):
    """Deletes an object that a prune has listed, if it is still the same and still ours."""

    listed: Live
    purpose: Purpose
    appliers: Collection[str]
    """The managers that applied the rest of its set."""
    origins: Origins | None = None

    def step(self, now: Situation) -> Step:
        step = plan_prune(self.listed, now.live, self.purpose, self.appliers)
        return self.origins.pruning(step) if self.origins else step


class Pruning(NamedTuple):
    ops: list[Op]
    members: list[Ref]
    """Of a set, all the members that were listed."""


def pruning(prune: Prune, applyset: ApplySet | None, finder: FactFinder) -> Pruning:
    """Lists what the input lacks, and plans its deletion."""
    options, write = prune.options, prune.options.write
    if applyset:
        found = applyset.members(prune.searched, write.on_server.manager, prune.new_namespaces)
    else:
        found = _by_labels(finder.session, prune)
    absent = [each for each in found if each.ref.key not in prune.spared]
    present = [each for each in found if applyset and absent and each.ref.key in prune.spared]
    purpose = Purpose(is_prune=True, allowed=options.allowed, cascade=write.cascade)
    purpose = way_back(write) if prune.origins else purpose
    ops = deletions(finder, absent, present, options, purpose, prune.origins)
    workloads = [t.ref.label for t in tasks_in(ops) if t.deletes and t.ref.group_kind in ROLLING]
    if applyset and prune.is_stranger and workloads:
        raise Failure(
            Code.APPLYSET,
            f"the input shares no object with the ApplySet {applyset.name}, and would prune "
            f"{', '.join(workloads[:3])}. If it is another application, give it a set of its own. "
            "If not, review the run with `plan`, and give its digest with --expect-plan",
        )
    members = [each.ref for each in found]
    if applyset:
        known = {*prune.spared, *(ref.key for ref in members)}
        if left := strays(finder, applyset, known)[0]:
            ops.append(Stage.of(left, "prune"))
        ops.append(
            UnlistKinds(
                Contents.of(prune.applied, applyset.parent), members, prune.searched, options.waits
            )
        )
    return Pruning(ops, members)


class _Stray(Goal):
    def step(self, now: Situation) -> Step:
        return kept(now.live, "kept, since it is no longer labelled as a member")


def strays(
    finder: FactFinder, applyset: ApplySet, known: Collection[Key]
) -> tuple[list[Task], bool]:
    """Reports what else the record has and is no member. Also says whether none of that is gone."""
    expected = []
    with contextlib.suppress(Failure):
        expected = [each for each in recorded_members(applyset) if each.ref.key not in known]
    expected = [e for e in expected if not hooks.is_create_only(e.config)]
    found = with_live(finder.session, [e for e in expected if not may_be_absent(e.config)])
    there = [e for e in found if isinstance(e, Target) and e.live and not is_terminating(e.live)]
    unmarked = (each for each in there if KEPT_BY_DELETE not in annotations_of(each.live))
    return [planned(finder, each, _Stray()) for each in unmarked], len(there) == len(found)


def _by_labels(session: Session, prune: Prune) -> list[Target]:
    """Lists what was applied with these labels, in the namespaces that the input is applied to."""
    kinds = prune.how.allowlist or _DEFAULT_KINDS
    # A kind that is applied and is not served has a CRD that is yet to be created.
    unmade = {(ref.api_version, ref.kind) for ref in prune.applied}.intersection(kinds)
    served = [kind for kind in kinds if kind not in unmade or session.serves(*kind)]
    resources = [session.discovery.for_kind(*kind) for kind in served]
    namespaces = {ref.namespace for ref in prune.applied} - {""}
    found = labelled(session, resources, namespaces, prune.how.selector)
    absent = [each for each in found if each.ref.key not in prune.spared]
    for each in absent:
        if was_applied_server_side(each.existing, prune.options.write.on_server.manager):
            cause = "it was applied server-side; prune it with --applyset, or delete it yourself"
            session.listener.note(f"{each.ref.described} is not pruned, since {cause}")
    return [each for each in absent if was_applied_client_side(each.existing)]


def deletions(
    finder: FactFinder,
    absent: Sequence[Target],
    witnesses: Sequence[Target],
    options: RunOptions,
    purpose: Purpose,
    origins: Origins | None = None,
) -> list[Op]:
    """Plans the deletes, and the waits between them. `witnesses` show who has applied the set."""
    appliers = {options.write.on_server.manager}
    appliers |= {manager.name for each in witnesses for manager in labellers(each.existing)}
    targets, tasks = with_live(finder.session, absent), dict[int, Task]()

    def guard_order(index: int) -> tuple[bool, bool, bool]:
        kind = absent[index].ref.group_kind
        return kind in CONTAINERS, kind == SECRET, kind in NAMED_BY_PODS

    # An object that is kept may in turn need others.
    for index in sorted(range(len(absent)), key=guard_order):
        listed, now = absent[index], targets[index]
        # Without an undo file, the metadata will do for a kind that the user may not get.
        is_hidden = isinstance(now, Outcome) and now.error and now.error.code == "Forbidden"
        target = (
            listed if is_hidden and not (options.write.undo_file or options.rolls_back) else now
        )
        task = planned(finder, target, Delete(listed.existing, purpose, appliers, origins))
        tasks[index] = task
        if task.step and (task.deletes or is_terminating(task.live)):
            finder.goes(task.ref.key, task.step)
        elif task.live:
            finder.stays(task.ref.key, task.live)

    groups = [
        [tasks[i] for batch in prune_batches({i: absent[i].ref for i in group}) for i in batch]
        for group in prune_order([each.existing for each in absent])
    ]
    ops: list[Op] = []
    for index, group in enumerate(groups):
        same_kinds = groupby(group, lambda task: task.ref.group_kind)
        ops.append(Stage.in_batches((list(each) for _, each in same_kinds), "prune"))
        is_followed = any(task.is_change for later in groups[index + 1 :] for task in later)
        if options.waits or (is_followed and any(map(_may_be_finalized, group))):
            ops.append(Wait(gone=[task.ref for task in group]))
    return ops


def _may_be_finalized(task: Task) -> bool:
    """Finalizers need their operator, which may also yet give a custom resource one."""
    has_finalizer = dig(task.live, "metadata", "finalizers") and task.ref.group_kind != PVC
    return bool(has_finalizer) or task.ref.group not in BUILT_IN_GROUPS
