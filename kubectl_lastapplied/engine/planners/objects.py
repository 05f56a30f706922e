"""Asking the cluster for what the apply of one object needs to know, besides that object."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.diff.leftovers import in_new_version
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Config, Live, dig
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.core.ownership.last_applied import LastApplied, apply_manager, record_for
from kubectl_lastapplied.core.plan.apply import (
    drops_replicas,
    is_unchanged,
    needs_schema_to_create,
    plan_creation,
    plan_update,
    rerun_of,
    step_for_plan,
)
from kubectl_lastapplied.core.plan.object_plan import Facts, Intent, ObjectPlan
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.annotation import comments_to_keep
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.last_applied import other_version
from kubectl_lastapplied.targets.select import Selected, Target


class ObjectPlanner:
    """Plans the objects of one run, whose input may bring autoscalers of its own."""

    def __init__(self, options: WriteOptions, targets: Iterable[Selected] = ()) -> None:
        self._options = options
        # An autoscaler often arrives in the very change that drops replicas.
        self._arriving = [
            each.config
            for each in targets
            if isinstance(each, Target) and each.ref.group_kind == replicas.AUTOSCALER
        ]

    def apply(self, context: ObjectContext, live: Live | None, refused: Sequence[Path]) -> Step:
        """Plans the apply of the object's manifest."""
        intent, options = self._intent(context), self._options
        is_plain = not (options.server_side or intent.comments or intent.version)
        is_member = intent.applyset in (None, set_of(intent.config))
        if live and is_plain and is_member and is_unchanged(intent.config, live, context.schema):
            config, applier = intent.config, options.client_side.manager
            plan = ObjectPlan(intent, live, live, context.schema, config, config, applier)
            return Step(Operation.NONE, live, live, merge=plan)
        return self.step(intent, context, live, refused)

    def run_hook(self, context: ObjectContext, live: Live | None, _: Sequence[Path]) -> Step:
        """Plans a new run of a Job or Pod."""
        intent = self._intent(context)
        if live is None:
            return self.step(intent, context, None, ())
        return rerun_of(intent, live, context.schema, self._options)

    def step(
        self, intent: Intent, context: ObjectContext, live: Live | None, refused: Sequence[Path]
    ) -> Step:
        options = self._options
        if live is None:
            needs_schema = context.target.is_served and needs_schema_to_create(intent)
            plan = plan_creation(intent, context.schema if needs_schema else UNKNOWN, options)
        else:
            on_record = self._on_record(context, intent, live)
            is_dropped = drops_replicas(
                on_record.config if on_record else None, intent.config, live
            )
            facts = Facts(self._autoscaler(context, live) if is_dropped else None, tuple(refused))
            plan = plan_update(intent, live, on_record, context.schema, facts, options)
        return step_for_plan(plan, options)

    def _intent(self, context: ObjectContext) -> Intent:
        target = context.target
        version = dig(target.manifest and target.manifest.value, "metadata", "resourceVersion")
        revision = comments_to_keep(context, self._options) if target.is_served else None
        return Intent(target.config, revision, version, applyset=target.applyset)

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
        config = in_new_version(config, as_applied, intent.config, live, schema)
        return replace(found, config=config)

    def _autoscaler(self, context: ObjectContext, live: Live) -> str | None:
        ref = context.target.ref
        arriving = [each for each in self._arriving if Ref.of(each).namespace == ref.namespace]
        try:
            return replicas.autoscaler_of(live, replicas.scale_targets(arriving)) or (
                replicas.autoscaler_of(live, context.session.scale_targets(ref.namespace))
            )
        except Failure as error:
            return f"whoever scales it, since autoscalers cannot be read ({error.code})"
