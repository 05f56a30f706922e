"""Planning the apply of one object: the merge, its record, and the step that writes them."""

from collections.abc import Sequence
from dataclasses import replace

from kubectl_lastapplied.core.config import annotation, comments, hooks, secrets
from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.labels import KEPT_BY_DELETE, PART_OF
from kubectl_lastapplied.core.diff import leftovers
from kubectl_lastapplied.core.diff.exact import Row, reordered
from kubectl_lastapplied.core.edit.edited_fields import check_still_applied, only_edited
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.merge import recreate
from kubectl_lastapplied.core.merge.merge import (
    as_sent,
    merge,
    with_storable_nulls,
)
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import item_identity, with_value, with_values
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, SECRET, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Object,
    as_map,
    dig,
    is_terminating,
    omit,
    same,
    without_nulls,
)
from kubectl_lastapplied.core.ownership import replicas, transfer
from kubectl_lastapplied.core.ownership.last_applied import LastApplied
from kubectl_lastapplied.core.ownership.placeholders import (
    as_applied_on_server,
    leaving_alone,
    left_to_others,
)
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.ownership.secret_record import with_record
from kubectl_lastapplied.core.plan import drift, remarks, server_side
from kubectl_lastapplied.core.plan.object_plan import Circumstances, Intent, ObjectPlan
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step


def step_for_plan(plan: ObjectPlan, options: WriteOptions) -> Step:
    """Returns the step that carries the plan out."""

    operation, notes = Operation.UPDATE, plan.notes
    force = options.force or hooks.is_forced(plan.intent.config)
    if plan.is_server_side:
        operation = Operation.SERVER_SIDE
        if plan.live and force:
            notes += ("--force does not replace an object that is applied server-side",)
    elif plan.live is None or plan.wanted is plan.live:
        operation = Operation.NONE if plan.live else Operation.CREATE
    is_forced = force and operation is Operation.UPDATE
    purpose = Purpose(cascade=options.cascade)
    return Step(
        operation,
        plan.live,
        plan.wanted,
        notes,
        plan.warnings,
        plan,
        purpose,
        may_be_forced=is_forced,
    )


def replacement_for(step: Step, cause: str, options: WriteOptions) -> Step:
    """Returns the step that --force or a hook's policy takes once the update is refused."""
    assert step.merge and step.live
    if step.merge.is_server_side:
        return rerun_of(step.merge.intent, step.live, step.merge.schema, options)
    wanted = recreate.successor_of(step.wanted, step.merge.file, step.merge.schema)
    purpose = step.purpose._replace(replaces=True)
    return replace(step, operation=Operation.REPLACE, wanted=wanted, purpose=purpose, cause=cause)


def rerun_of(intent: Intent, live: Live, schema: Schema, options: WriteOptions) -> Step:
    """Returns the step that runs a hook again, from its file alone."""
    _check_membership(intent, live)
    step = step_for_plan(plan_creation(intent, schema, options), options)
    purpose = step.purpose._replace(replaces=True)
    return replace(step, operation=Operation.RERUN, live=live, purpose=purpose)


def needs_schema_to_create(intent: Intent) -> bool:
    """Only comments and a custom resource's nulls need the schema, which takes a request."""
    if intent.comments or Ref.of(intent.config).group in BUILT_IN_GROUPS:
        return bool(intent.comments)
    fields = omit(intent.config, "metadata")
    return not same(without_nulls(fields), fields)


def plan_creation(intent: Intent, schema: Schema, options: WriteOptions) -> ObjectPlan:
    """Plans for an object that does not exist."""
    config, applier, warnings = intent.config, options.client_side.manager, list[str]()
    secrets.check_values(config)
    _check_membership(intent, None)
    sent = with_storable_nulls(as_sent(config), schema)
    wanted, body = with_record(sent, config, None, applier), None
    if not options.server_side:
        wanted = comments.revise(wanted, config, schema, intent.comments, warnings.append)
    if server_side.is_chosen(wanted, options, warnings):
        text = server_side.record_for(sent, as_applied_on_server(config, [], schema), options)
        applier, body = options.on_server.manager, server_side.body_of(sent, text)
        wanted = comments.revise(body, config, schema, intent.comments, warnings.append)
    return ObjectPlan(
        intent, None, wanted, schema, Config({}), config, applier, body, warnings=tuple(warnings)
    )


def plan_update(
    intent: Intent,
    live: Live,
    on_record: LastApplied | None,
    schema: Schema,
    known: Circumstances,
    options: WriteOptions,
) -> ObjectPlan:
    """Plans for an object that exists: merges, records the configuration, and says what stays."""
    if is_terminating(live):
        raise Failure(Code.TERMINATING, "it is being deleted; apply again once it is gone")
    _check_membership(intent, live)
    merged, unlike_kubectl = _merged(intent, live, on_record, schema, known, options)
    if kept := drift.keepable(merged.overwrites) if options.keep_drift else []:
        merged, unlike_kubectl = _merged(intent, live, on_record, schema, known, options, kept)
    warnings, notes = list(merged.warnings), list(merged.notes)
    wanted = merged.wanted
    if not options.server_side:
        wanted = with_record(wanted, intent.config, live, merged.applier)
        wanted = comments.revise(wanted, intent.config, schema, intent.comments, warnings.append)
    if server_side.is_chosen(wanted, options, warnings):
        plan = server_side.corrected(replace(merged, warnings=()), intent, live, options)
        warnings += plan.warnings
        if not on_record:
            held = leftovers.held_by_predecessor(plan.file, live, schema, plan.applier)
            warnings += remarks.on_held_fields(held)
    else:
        plan = replace(merged, wanted=wanted)
        notes += on_record.notes if on_record else ()
        warnings += [] if on_record else remarks.on_adoption(plan.file, live, wanted, schema)
        if on_record and wanted is not live and (keeper := on_record.stand_in):
            held = leftovers.held_by_others(plan.last_applied, live, wanted, schema, keeper)
            notes += [f"with --server-side, {each}" for each in remarks.on_held_fields(held)]
        warnings += remarks.on_kept_items(unlike_kubectl)
    if options.keep_drift and merged.overwrites:
        raise drift.conflict(merged.overwrites, is_secret=secrets.is_secret(live))
    if not options.overwrite and plan.overwrites:
        raise drift.refusal(plan.overwrites)
    return replace(plan, warnings=tuple(warnings), notes=tuple(notes))


def _merged(
    intent: Intent,
    live: Live,
    on_record: LastApplied | None,
    schema: Schema,
    known: Circumstances,
    options: WriteOptions,
    kept: Sequence[Row] = (),
) -> tuple[ObjectPlan, tuple[Path, ...]]:
    """Plans the object's own fields. Also returns the list items that kubectl would remove."""
    applier, notes = options.client_side.manager, list(map(drift.on_kept, kept))
    last_applied, file = on_record.config if on_record else Config({}), intent.config
    if not (on_record and not on_record.stand_in):
        notes += remarks.on_copied_annotation(live)
    if intent.edit_of is not None:
        check_still_applied(intent.edit_of, live)
        last_applied, file, left = only_edited(intent.edit_of, file, live, schema)
        notes += [f"left as it is, though not as last applied: {listed(left)}"] if left else []
        # A Secret's key that was removed has no value to go by, in the edit or anywhere else.
        file = with_values(file, dict.fromkeys(secrets.masked_paths(file), MISSING), schema)
    if intent.applyset and (mark := annotation.annotations_of(live).get(KEPT_BY_DELETE)):
        last_applied = Config(annotation.with_annotation(last_applied, KEPT_BY_DELETE, mark))
    secrets.check_values(file)
    orders = tuple(row.path for row in kept if row.is_order)
    last_applied, file = (Config(reordered(e, orders, live, schema)) for e in (last_applied, file))
    merged = merge(last_applied, file, live, schema)
    # As the very object, which makes each later comparison with it free.
    wanted = live if same(merged.wanted, live) else merged.wanted
    blanks = [] if wanted is live else left_to_others(last_applied, file, live, schema)
    fields = (row.path for row in kept if not row.is_order)
    kept_paths = tuple(drift.extent_of(path, last_applied, file, schema) for path in fields)
    if blanks := [*blanks, *kept_paths, *known.held]:
        sides = (Config(secrets.as_stored(each)) for each in (last_applied, file))
        last_applied, file = (leaving_alone(each, blanks, live, schema) for each in sides)
        merged = merge(last_applied, file, live, schema)
        wanted = live if same(merged.wanted, live) else merged.wanted
    if scaler := _scaler(last_applied, live, wanted, known):
        count, blanks = dig(live, *REPLICAS), [*blanks, REPLICAS]
        wanted = transfer.release_replicas(with_value(wanted, REPLICAS, count, schema), applier)
        notes.append(
            f"spec.replicas left the file and stays at {count}; it now belongs to {scaler}"
        )
    wanted = with_values(wanted, dict.fromkeys(known.clashes, MISSING), schema)
    plan = ObjectPlan(
        *(intent, live, wanted, schema, last_applied, file, applier),
        left_alone=tuple(blanks),
        kept_drift=(*kept_paths, *orders),
        clashes=known.clashes,
        warnings=tuple(remarks.on_clashes(known.clashes)),
        notes=tuple(notes),
    )
    return plan, merged.kept_unlike_kubectl


def drops_replicas(last_applied: Config | None, config: Config, live: Live) -> bool:
    """Whether `Circumstances.autoscaler` can matter. Finding it out takes a request."""
    given = as_map(config.get("spec")).get("replicas", MISSING)
    was_applied = dig(last_applied, *REPLICAS) is not None
    return dig(live, *REPLICAS) is not None and (
        given is None or (given is MISSING and was_applied)
    )


def _check_membership(intent: Intent, live: Live | None) -> None:
    if intent.applyset and set_of(intent.config) != intent.applyset:
        raise Failure(Code.APPLYSET, f"its file labels it as part of another set; remove {PART_OF}")
    if (
        intent.applyset
        and (other := set_of(live))
        and other not in (intent.applyset, *intent.other_sets)
    ):
        raise Failure(Code.APPLYSET, remarks.on_other_set(other))


def _scaler(last_applied: Config, live: Live, wanted: Object, known: Circumstances) -> str | None:
    """Who decides the replicas that the merge removed, if anybody does."""
    spec = wanted.get("spec")
    if dig(live, *REPLICAS) is None or not isinstance(spec, dict) or "replicas" in spec:
        return None
    return known.autoscaler or replicas.last_scaler_of(live, last_applied)


def is_unchanged(config: Config, live: Live, schema: Schema) -> bool:
    """Whether the configuration is recorded in the very same bytes, and live has all of it.

    Most objects of most runs are such, and this takes a fraction of the planner's time. In any
    doubt the answer is no. A property test holds each yes to what the planner says.
    """
    annotations = annotation.annotations_of(live)
    return (
        COMMENTS not in annotations
        and Ref.of(live).group_kind != SECRET
        and not is_terminating(live)
        and annotations.get(LAST_APPLIED) == annotation.encode(config)
        and _holds(config, live, schema)
    )


def _holds(file: Object, live: Json, schema: Schema) -> bool:
    if type(live) is not dict:
        return live is None and not file and schema.omits_empty
    if schema.is_replaced or schema.retains_keys:
        return (
            same(file, live) and same(without_nulls(file), file)
            if file
            else not (live and schema.is_replaced)
        )
    for key, value in file.items():
        theirs = live.get(key)
        if type(value) is dict:
            is_held = _holds(value, theirs, schema.field(key))
        elif type(value) is list:
            is_held = _holds_items(value, theirs, schema.field(key))
        else:
            is_held = value == theirs and type(value) is type(theirs) and value is not None
        if not is_held:
            return False
    # The merge keeps a pod's two names for its ServiceAccount in step.
    if "serviceAccountName" in file or "serviceAccount" in file:
        return bool(
            (name := live.get("serviceAccount")) and same(name, live.get("serviceAccountName"))
        )
    return True


def _holds_items(file: list[Json], live: Json, schema: Schema) -> bool:
    if not (schema.is_merged_list and schema.item_keys and type(live) is list):
        return same(file, live) and not schema.is_merged_list
    return len(file) == len(live) and all(
        (identity := item_identity(ours, schema))
        and identity == item_identity(theirs, schema)
        and _holds(ours, theirs, schema.items)
        for ours, theirs in zip(file, live, strict=True)
    )
