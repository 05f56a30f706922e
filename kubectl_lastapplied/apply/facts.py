"""Asking the cluster for what a plan needs to know besides the object itself."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.apply.plan import (
    Facts,
    Intent,
    ObjectPlan,
    drops_replicas,
    needs_schema_to_create,
    plan_creation,
    plan_update,
)
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.diff.leftovers import in_new_version
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.core.ownership.last_applied import (
    LastApplied,
    apply_manager,
    record_for,
)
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
            needs_schema = context.target.is_served and needs_schema_to_create(intent)
            return plan_creation(intent, context.schema if needs_schema else UNKNOWN, self._options)
        if (copied := annotation.read(live)) is not None and not annotation.read_own(live):
            context.note(f"its annotation {annotation.subject_of(copied)}, and is not used")
        schema, on_record = context.schema, self._on_record(context, intent, live)
        is_dropped = drops_replicas(on_record.config if on_record else None, intent.config, live)
        facts = Facts(self._autoscaler(context) if is_dropped else None, tuple(clashes))
        return plan_update(intent, live, on_record, schema, facts, self._options)

    def _on_record(self, context: ObjectContext, intent: Intent, live: Live) -> LastApplied | None:
        """Reads what was last applied, in the terms of the file's API version."""
        session, schema, ref = context.session, context.schema, context.target.ref
        writer = self._options.on_server.manager
        read = partial(record_for, writer, server_side=self._options.server_side)
        if (found := read(live, schema)) is None:
            return None
        manager = found.stand_in and apply_manager(live, writer)
        version = other_version(session, Config(manager.entry) if manager else found.config, ref)
        if version is None:
            return found
        as_applied, old_schema = session.in_version(live, version)
        config = (read(as_applied, old_schema) or found).config
        return replace(
            found, config=in_new_version(config, as_applied, intent.config, live, schema)
        )

    def _autoscaler(self, context: ObjectContext) -> str | None:
        ref = context.target.ref
        arriving = [each for each in self._arriving if Ref.of(each).namespace == ref.namespace]
        if found := replicas.autoscaler_of(ref, replicas.scale_targets(arriving)):
            return found
        try:
            return replicas.autoscaler_of(ref, context.session.scale_targets(ref.namespace))
        except Failure as error:
            return f"whoever scales it, since autoscalers cannot be read ({error.code})"
