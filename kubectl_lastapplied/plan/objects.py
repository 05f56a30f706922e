"""The goals that apply one object's manifest: the input's, a hook's or an old revision's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of, with_annotation
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.comments import FromFile
from kubectl_lastapplied.core.diff.applied_since import as_changed_by_hand
from kubectl_lastapplied.core.diff.leftovers import in_new_version
from kubectl_lastapplied.core.guard.model import Facts
from kubectl_lastapplied.core.merge.exclusive_fields import clashing_field
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.fields import value_at, with_values
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Config, Live, Object, dig
from kubectl_lastapplied.core.ownership import replicas, transfer
from kubectl_lastapplied.core.ownership.helm import taken_from_helm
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
from kubectl_lastapplied.core.plan.object_plan import Circumstances, Intent, ObjectPlan
from kubectl_lastapplied.core.plan.options import WriteOptions, way_back
from kubectl_lastapplied.core.plan.rollback import held_back
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.plan.goal import Goal, Situation
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.last_applied import other_version
from kubectl_lastapplied.targets.select import Selected, Target


@dataclass(frozen=True)
class Apply(Goal):
    options: WriteOptions
    autoscalers: Sequence[Config] = ()
    """Those of the input, since one often arrives in the very change that drops replicas."""
    intent: Intent | None = None
    """What to apply in the place of the object's manifest."""

    def step(self, now: Situation) -> Step:
        context, live, options = now.context, now.live, self.options
        intent = self.intent or self._intent(context)
        is_plain = not (self.intent or options.server_side or intent.comments or intent.version)
        is_member = intent.applyset in (None, set_of(intent.config))
        if live and (
            (hooks.is_create_only(intent.config) and not self.intent)
            or (is_plain and is_member and is_unchanged(intent.config, live, context.schema))
        ):
            config, applier = intent.config, options.client_side.manager
            plan = ObjectPlan(intent, live, live, context.schema, config, config, applier)
            return Step(Operation.NONE, live, live, merge=plan)
        return self._merged(intent, now)

    def refused_fields(
        self, step: Step, causes: list[Object], context: ObjectContext
    ) -> list[Path]:
        plan, may_drop = step.merge, self.options.fallback and self.options.overwrite
        if not (plan and may_drop and step.operation is Operation.UPDATE):
            return []
        found = (clashing_field(each, plan.wanted, plan.file, plan.schema) for each in causes)
        return list(filter(None, found))

    def owners(self, step: Step, after: Live, before: Live, context: ObjectContext) -> Object:
        if not (step.merge and step.live and step.operation is Operation.REPLACE):
            return after
        manager = self.options.client_side.manager
        return transfer.carry_over(after, step.live, step.merge.file, step.merge.schema, manager)

    def _merged(self, intent: Intent, now: Situation) -> Step:
        context, live, options = now.context, now.live, self.options
        if live is None:
            needs_schema = context.target.is_served and needs_schema_to_create(intent)
            plan = plan_creation(intent, context.schema if needs_schema else UNKNOWN, options)
        else:
            deployed, real = context.target.deployed, live
            live, _ = as_changed_by_hand(real, deployed, context.schema)
            if intent.applyset and not set_of(real) and options.field_manager != "helm":
                live = taken_from_helm(live, options.client_side.manager)
            on_record = self._on_record(context, intent, live)
            if on_record and deployed:
                on_record = on_record._replace(config=deployed.with_values(on_record.config))
            is_dropped = drops_replicas(
                on_record.config if on_record else None, intent.config, live
            )
            scaler = self._autoscaler(context, live) if is_dropped else None
            known = Circumstances(scaler, now.refused, now.held)
            plan = plan_update(intent, live, on_record, context.schema, known, options)
            if live is not real:
                # Only the owners change first. Whoever wrote the annotation would own it.
                text = annotations_of(real).get(LAST_APPLIED)
                migrated = with_annotation(plan.migrated or live, LAST_APPLIED, text)
                plan = replace(plan, live=real, migrated=migrated if plan.is_server_side else None)
        return step_for_plan(plan, options)

    def _intent(self, context: ObjectContext) -> Intent:
        target = context.target
        version = dig(target.manifest and target.manifest.value, "metadata", "resourceVersion")
        revision = comments_to_keep(context, self.options) if target.is_served else None
        return Intent(
            target.config, revision, version, applyset=target.applyset, other_sets=target.other_sets
        )

    def _on_record(self, context: ObjectContext, intent: Intent, live: Live) -> LastApplied | None:
        """Reads what was last applied, in the terms of the file's API version."""
        session, schema, ref = context.session, context.schema, context.target.ref
        writer = self.options.on_server.manager
        read = partial(record_for, writer, server_side=self.options.server_side)
        if (found := read(live, schema)) is None:
            return None
        manager = found.stand_in and apply_manager(live, writer)
        version = other_version(session, Config(manager.entry) if manager else found.config, ref)
        if version is None:
            return found
        as_applied, old_schema = session.in_version(live, version)
        config = (read(as_applied, old_schema) or found).config
        config = in_new_version(config, as_applied, intent.config, live, schema)
        return found._replace(config=config)

    def _autoscaler(self, context: ObjectContext, live: Live) -> str | None:
        ref = context.target.ref
        arriving = [each for each in self.autoscalers if Ref.of(each).namespace == ref.namespace]
        try:
            return replicas.autoscaler_of(live, replicas.scale_targets(arriving)) or (
                replicas.autoscaler_of(live, context.session.scale_targets(ref.namespace))
            )
        except Failure as error:
            return f"whoever scales it, since autoscalers cannot be read ({error.code})"


class RunHook(Apply):
    """Starts a new run of a hook that runs to an end."""

    def step(self, now: Situation) -> Step:
        intent = self._intent(now.context)
        if now.live is None:
            return self._merged(intent, now)
        return rerun_of(intent, now.live, now.context.schema, self.options)


@dataclass(frozen=True)
class Restore(Apply):
    """Applies the manifest of an old revision, as a way back."""

    secrets_choice: str | None = None
    """`restore` or `keep`, for a Secret whose values have changed since."""
    copies: Mapping[Key, Sequence[Object]] = field(default_factory=dict)
    """The manifests that the later revisions have."""

    def step(self, now: Situation) -> Step:
        intent, live = self._intent(now.context), now.live
        config = intent.config
        if hooks.runs_once(config) or (live and hooks.is_create_only(config)):
            return super().step(now)
        if step := held_back(config, live, self.secrets_choice):
            return step
        # A count or a size that stays is recorded as it is, so that it is no drift.
        values = {p: value_at(live, p, UNKNOWN) for p in now.held if not secrets.is_secret(config)}
        intent = intent._replace(config=Config(with_values(config, values, UNKNOWN)))
        step = self._merged(intent, now._replace(held=() if values else now.held))
        if live is None and secrets.is_secret(config) and not hooks.is_hook(config):
            note = "it comes back with its old values; check that they are still valid"
            step = replace(step, notes=(*step.notes, note))
        purpose = way_back(self.options)._replace(removes_keys=self.secrets_choice == "restore")
        facts = Facts(copies=self.copies.get(now.context.target.ref.key, ()))
        return replace(step, purpose=purpose, facts=facts)


def autoscalers_among(targets: Iterable[Selected]) -> list[Config]:
    found = (each for each in targets if each.ref.group_kind == replicas.AUTOSCALER)
    return [each.config for each in found if isinstance(each, Target)]


def comments_to_keep(context: ObjectContext, options: WriteOptions) -> FromFile | None:
    manifest = context.target.manifest
    if not (options.keep_comments and manifest):
        return None
    from kubectl_lastapplied.core.roundtrip.comments import file_comments

    return FromFile(file_comments(manifest, context.schema))
