"""Asking the cluster for what a plan needs to know besides the object itself."""

from collections.abc import Iterable, Sequence

from kubectl_lastapplied.apply.plan import (
    Facts,
    Intent,
    ObjectPlan,
    drops_replicas,
    plan_creation,
    plan_update,
)
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.core.ownership.last_applied import last_applied_of
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.last_applied import other_version
from kubectl_lastapplied.targets.select import Selected, Target
from kubectl_lastapplied.write.options import WriteOptions


class Planner:
    """Makes the plans of one run, whose input may bring autoscalers of its own."""

    def __init__(self, options: WriteOptions, targets: Iterable[Selected] = ()) -> None:
        self._options = options
        # An autoscaler often arrives in the very change that drops replicas.
        self._arriving = [
            each.config
            for each in targets
            if isinstance(each, Target) and each.ref.group_kind == replicas.AUTOSCALER
        ]

    def plan(
        self,
        context: ObjectContext,
        intent: Intent,
        live: Live | None,
        clashes: Sequence[Path] = (),
    ) -> ObjectPlan:
        if live is None:
            return plan_creation(
                intent, context.schema if intent.comments else UNKNOWN, self._options
            )
        schema, ref = context.schema, context.target.ref
        on_record = last_applied_of(live, lambda: schema, self._options.on_server.manager)
        if on_record and not annotation.describes(on_record.config, ref):
            context.note(f"its annotation {annotation.subject_of(on_record.config)}")
            # Another kind's fields mean nothing here, and a Secret's must not be shown.
            on_record = None if annotation.is_of_another_kind(on_record.config, ref) else on_record
        last_applied = on_record.config if on_record else None
        is_dropped = drops_replicas(last_applied, intent.config, live)
        version = last_applied and other_version(context.session, last_applied, ref)
        facts = Facts(
            self._autoscaler(context) if is_dropped else None,
            context.session.in_version(live, version)[0] if version else None,
            tuple(clashes),
        )
        return plan_update(intent, live, on_record, schema, facts, self._options)

    def _autoscaler(self, context: ObjectContext) -> str | None:
        ref = context.target.ref
        arriving = [each for each in self._arriving if Ref.of(each).namespace == ref.namespace]
        if found := replicas.autoscaler_of(ref, replicas.scale_targets(arriving)):
            return found
        try:
            return replicas.autoscaler_of(ref, context.session.scale_targets(ref.namespace))
        except Failure as error:
            context.warn(
                f"cannot tell whether an autoscaler decides spec.replicas: {error.message}"
            )
            return None
