"""The likely mistakes about which objects belong to an ApplySet, which an apply refuses."""

import shlex

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import revisions
from kubectl_lastapplied.core.config.applyset_parent import (
    check_no_move,
    name_of_set,
    set_of,
)
from kubectl_lastapplied.core.config.labels import ID
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.guard.references import needs_of, pod_spec_of
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import with_metadata
from kubectl_lastapplied.plan.model import (
    Task,
    tasks_in,
)
from kubectl_lastapplied.plan.prune import Pruning
from kubectl_lastapplied.state.applyset import ApplySet, parents_in
from kubectl_lastapplied.targets.select import Selected


def named_by(manifests: list[Manifest], parent: Ref, session: Session) -> set[Key]:
    """Finds the objects that the input has or that its pods need, if one may be the parent."""
    namespace, found = session.namespace, set[Key]()
    for value in (each.value for each in manifests):
        ref = Ref.of(value)
        if ref.name == parent.name:
            found.add(revisions.key_of(value, namespace))
        if ref.group in ("apps", "batch") and parent.name in str(pod_spec_of(value)):
            found |= needs_of(with_metadata(value, namespace=ref.namespace or namespace))
    return found


def check_none_leaves(session: Session, tasks: list[Task]) -> None:
    """Refuses to take an object out of its ApplySet, unless that is known to be gone."""
    leaving = {
        set_id: task.ref
        for task in reversed(tasks)
        if (set_id := set_of(task.live)) and task.step and set_of(task.step.wanted) != set_id
    }
    for set_id, ref in leaving.items():
        parents, refusals = parents_in(session, "", f"{ID}={set_id}")
        if refusals and not parents:
            parents, _ = parents_in(session, ref.namespace or session.namespace, f"{ID}={set_id}")
        if not (parents or refusals):
            continue
        flags = "--applyset NAME"
        if parents:
            flags = shlex.join(["--applyset", name_of_set(parents[0]), "-n", parents[0].namespace])
        raise Failure(
            Code.APPLYSET,
            f"nothing was written, since {ref.described} would leave its ApplySet. Add `{flags}`, "
            f"which without --prune applies only these objects, or first take it out with "
            f"`kubectl lastapplied forget {flags} {shlex.quote(ref.label)}`",
        )


def check_parent_is_apart(applyset: ApplySet, named: list[Selected]) -> None:
    if any(each.ref.key == applyset.parent.key for each in named):
        raise Failure(
            Code.APPLYSET,
            f"{applyset.parent.described} is the set's parent, and cannot be in its input; "
            f"rename it, or apply again after `forget --applyset {applyset.name} --all`",
        )


def check_stays_in_place(applyset: ApplySet, tasks: list[Task], found: Pruning | None) -> None:
    """Refuses a move to another namespace. If the members cannot be listed, the parent tells."""
    if found:
        pruned = {task.ref.namespace for task in tasks_in(found.ops) if task.is_change}
        occupied = {ref.namespace for ref in found.members}
    else:
        pruned = set(applyset.contents.namespaces) or {applyset.parent.namespace}
        occupied = pruned | {t.ref.namespace for t in tasks if set_of(t.live) == applyset.id}
    check_no_move(applyset.parent, occupied, pruned, {task.ref.namespace for task in tasks})
