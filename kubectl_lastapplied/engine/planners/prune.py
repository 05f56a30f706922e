"""The part of a plan that deletes what the input no longer has."""

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, PVC, Key, Ref
from kubectl_lastapplied.core.model.values import Live, Object, dig, is_terminating
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership.authors import labellers
from kubectl_lastapplied.core.plan.guards import Deletion
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.order import CONTAINERS, prune_batches, prune_order, same_kinds
from kubectl_lastapplied.core.plan.prune import plan_prune, was_applied_client_side
from kubectl_lastapplied.core.plan.references import NAMED_BY_PODS
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.dependents import Remaining
from kubectl_lastapplied.engine.plan import Stage, Task, planned
from kubectl_lastapplied.targets.applyset import labelled
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target, with_live

# kubectl's list, less Namespace, PersistentVolume and PersistentVolumeClaim.
_DEFAULT_KINDS = (
    *(("v1", kind) for kind in ("ConfigMap", "Endpoints", "Pod", "ReplicationController")),
    *(("v1", kind) for kind in ("Secret", "Service")),
    *(("batch/v1", kind) for kind in ("Job", "CronJob")),
    ("networking.k8s.io/v1", "Ingress"),
    *(("apps/v1", kind) for kind in ("DaemonSet", "Deployment", "ReplicaSet", "StatefulSet")),
)


class Leftovers(NamedTuple):
    """What a prune has listed."""

    absent: list[Target]
    """The objects that the input lacks."""
    present: list[Target]
    """Of a set, the members that the input has."""


def leftovers_of_set(
    applyset: ApplySet, contents: Contents, spared: set[Key], manager: str, absent: Collection[str]
) -> Leftovers:
    members = applyset.members(contents, manager, absent)
    spared = spared | {applyset.parent.key}
    return Leftovers(
        [each for each in members if each.ref.key not in spared],
        [each for each in members if each.ref.key in spared],
    )


def leftovers_by_labels(
    session: Session, options: ApplyOptions, applied: list[Ref], spared: set[Key]
) -> Leftovers:
    """Lists what the input no longer has, in the namespaces that it is applied to."""
    kinds = options.allowlist or _DEFAULT_KINDS
    # A kind that is applied and is not served has a CRD that is yet to be created.
    unmade = {(ref.api_version, ref.kind) for ref in applied}.intersection(kinds)
    served = [kind for kind in kinds if kind not in unmade or session.serves(*kind)]
    resources = [session.discovery.for_kind(*kind) for kind in served]
    namespaces = {ref.namespace for ref in applied} - {""}
    found = labelled(session, resources, namespaces, options.selector)
    absent = [each for each in found if each.ref.key not in spared]
    return Leftovers([each for each in absent if was_applied_client_side(each.existing)], [])


def prune_stages(
    session: Session,
    found: Leftovers,
    staying: Mapping[Key, Object],
    options: RunOptions,
    deletion: Deletion,
    spare: Callable[[Live], Step | None] = lambda _: None,
) -> list[Stage]:
    """Plans the deletes, each with its guards, and the waits between them.

    `spare` may give an object another step in the place of its delete.
    """
    appliers = {options.write.on_server.manager}
    appliers |= {m.name for each in found.present if found.absent for m in labellers(each.existing)}
    remaining, tasks = Remaining(session, staying), list[Task]()
    for listed, now in zip(found.absent, with_live(session, found.absent), strict=True):
        # Without an undo file, the metadata will do for a kind that the user may not get.
        is_hidden = isinstance(now, Outcome) and now.error and now.error.code == "Forbidden"
        target = listed if is_hidden and not options.write.journal else now
        planner = partial(_step, listed.existing, deletion, appliers, spare)
        tasks.append(planned(session, target, planner))

    def guard_order(task: Task) -> tuple[bool, bool]:
        kind = task.target.ref.group_kind
        return kind in CONTAINERS, kind in NAMED_BY_PODS

    # An object that is kept may in turn need others.
    for task in sorted(tasks, key=guard_order):
        if task.step and task.step.deletion:
            with contextlib.suppress(Failure):
                step = remaining.guarded(task.step)
                task.step = task.step if step.deletion else step
        if task.live and not (task.step and task.step.operation is Operation.DELETE):
            remaining.put(task.target.ref.key, None if is_terminating(task.live) else task.live)

    groups = [
        [
            tasks[i]
            for batch in prune_batches({i: found.absent[i].ref for i in group})
            for i in batch
        ]
        for group in prune_order([each.existing for each in found.absent])
    ]

    def awaits_deletion(index: int) -> bool:
        """Finalizers need their operator, which a later stage may delete."""
        # An operator may yet give a custom resource its finalizer.
        is_held = any(
            (dig(task.live, "metadata", "finalizers") and task.target.ref.group_kind != PVC)
            or task.target.ref.group not in BUILT_IN_GROUPS
            for task in groups[index]
        )
        is_followed = any(task.is_change for group in groups[index + 1 :] for task in group)
        return options.waits or (is_held and is_followed)

    return [
        Stage("prune", group, same_kinds, awaits_deletion=awaits_deletion(index))
        for index, group in enumerate(groups)
    ]


def _step(
    listed: Live,
    deletion: Deletion,
    appliers: set[str],
    spare: Callable[[Live], Step | None],
    _: ObjectContext,
    live: Live | None,
    __: Sequence[Path],
) -> Step:
    step = plan_prune(listed, live, deletion, appliers)
    return (spare(live) if live and step.deletion else None) or step
