"""The pods that a StatefulSet made from a template that is now undone, and never replaces."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_lastapplied.cluster.session import PODS, Session
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.guard.references import pod_selector
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, dig, uid_of, with_metadata
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.readiness.workloads import stuck_pods
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.step import Done, carry_out
from kubectl_lastapplied.plan.goal import Goal, Remove, Situation
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target


@dataclass(frozen=True)
class _FreePod(Goal):
    stateful_set: Live
    purpose: Purpose

    def step(self, now: Situation) -> Step:
        is_stuck = now.live and stuck_pods(self.stateful_set, [now.live])
        return (Remove(None, self.purpose) if is_stuck else Goal()).step(now)


def free_stuck_pods(session: Session, done: Done, backend: Backend) -> Iterator[str]:
    """Deletes them, once a way back has dealt with the StatefulSet. Yields a note for each."""
    is_observed = dig(done.before, "status", "observedGeneration")
    is_back = done.result is not Result.PRUNED and done.step.operation is not Operation.KEEP
    live, pods = None, list[Live]()
    with contextlib.suppress(Failure):
        context = ObjectContext(session, done.target)
        if is_observed and is_back and (live := backend.as_observed(done, context)):
            # A dry run's replace has no uid.
            live = Live(
                with_metadata(live, uid=dig(live, "metadata", "uid") or uid_of(done.before))
            )
            pods = stuck_pods(
                live, session.objects(PODS, done.target.ref.namespace, pod_selector(live))
            )
    for pod in pods:
        assert live
        ref = Ref.of(pod)
        context = ObjectContext(session, Target(PODS, ref, live=pod))
        try:
            goal = _FreePod(live, Purpose(cascade=backend.options.cascade))
            freed = carry_out(context, pod, goal, backend, is_journaled=False)
        except Failure as error:
            yield f"{ref.label} is stuck, and not deleted: {error.message}"
        else:
            is_deleted = freed.result is Result.PRUNED
            notes = ["deleted, since it is stuck on the template that is undone"] * is_deleted
            yield from (f"{ref.label} is {note}" for note in notes or freed.step.notes)
        session.unreported.pop(ref.key, None)
