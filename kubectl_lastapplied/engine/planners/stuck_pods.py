"""The pods that a StatefulSet made from an undone template, and cannot replace by itself."""

import contextlib
from collections.abc import Sequence

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import STATEFUL_SET, Ref
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.references import pod_selector
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.plan.undo import stuck_pods
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import Role, Stage, Task
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target

_PODS = Resource("v1", "Pod", "pods", True)
_CONTROLLER_SECONDS = 10


def stuck_pod_stages(session: Session, write: WriteOptions, execution: Execution) -> list[Stage]:
    """Plans their deletion, once the undo has changed the StatefulSets."""
    tasks = []
    for key, done in list(execution.done.items()):
        is_changed = done.result in (Result.CONFIGURED, Result.REPLACED) and not write.is_dry
        is_observed = dig(done.before, "status", "observedGeneration")
        if key[:2] == STATEFUL_SET and is_changed and is_observed:
            with contextlib.suppress(Failure):
                tasks += _deletions_for(session, execution.targets[key])
    return [Stage(tasks=tasks)]


def _deletions_for(session: Session, target: Target) -> list[Task]:
    api = session.api(target.resource, target.ref)

    def observed() -> Live | None:
        live = api.get()
        seen = dig(live, "status", "observedGeneration")
        return live if seen == dig(live, "metadata", "generation") else None

    if (live := poll_until(observed, _CONTROLLER_SECONDS)) is None:
        return []

    def planner(_: ObjectContext, pod: Live | None, __: Sequence[Path]) -> Step:
        if pod is None or not stuck_pods(live, [pod]):
            return Step(Operation.NONE, pod)
        note = "deleted, since it is stuck on the template that was undone"
        return Step(Operation.DELETE, pod, notes=(note,), deletion=Deletion(Purpose.PRUNE))

    pods = session.objects(_PODS, target.ref.namespace, pod_selector(live))
    found = (Target(_PODS, Ref.of(pod), live=pod) for pod in stuck_pods(live, pods))
    return [
        Task(each, planner, role=Role.OPTIONAL, is_journaled=False, hint="not deleted")
        for each in found
    ]
