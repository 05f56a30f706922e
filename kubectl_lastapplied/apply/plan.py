"""What apply would make of one object, as a value. Nothing here asks the server or writes."""

from dataclasses import replace
from functools import cached_property

from kubectl_lastapplied.apply import remarks
from kubectl_lastapplied.core.config import annotation, comments, secrets
from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.config.applyset import PART_OF
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.comments import Revision
from kubectl_lastapplied.core.diff import leftovers
from kubectl_lastapplied.core.diff.three_way import Action, Row, ThreeWay
from kubectl_lastapplied.core.edit.edited_fields import check_still_applied, only_edited
from kubectl_lastapplied.core.merge.merge import Merged, as_sent, managed_part, merge
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at, with_value, with_values
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Live,
    Object,
    as_map,
    dig,
    same,
    without_nulls,
)
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.ownership import replicas, transfer
from kubectl_lastapplied.core.ownership.adoption import presumed_dropped
from kubectl_lastapplied.core.ownership.last_applied import LastApplied
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER, owned_by
from kubectl_lastapplied.core.ownership.placeholders import left_to_others, without_say
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.write.options import WriteOptions


@frozen
class Intent:
    """What is to be applied to one object."""

    config: Config
    comments: Revision = None
    version: str | None = None
    """The resourceVersion that the object must have."""
    edit_of: Config | None = None
    """For an edit, the last-applied configuration that was edited. Other fields are left alone."""
    applyset: str | None = None


@frozen
class Facts:
    """What a plan needs to know of the cluster besides the object."""

    autoscaler: str | None = None
    as_applied: Live | None = None
    """The object in the API version of its annotation, if that is not the file's."""
    clashes: tuple[Path, ...] = ()
    """Live-only fields that the server does not allow beside the file's."""


@frozen
class ObjectPlan:
    live: Live | None
    wanted: Object
    schema: Schema
    last_applied: Config
    file: Config
    """This and `last_applied` are the merge's inputs: without the fields left to others."""
    applier: str
    is_server_side: bool = False
    migrated: Object | None = None
    """The object with the owners that a server-side apply needs, if it does not have them yet."""
    keeps_replicas: bool = False
    clashes: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def explained(self, *, all_managers: bool = False) -> ThreeWay:
        assert self.live is not None
        sides = (self.last_applied, self.file, self.live, self.wanted)
        return ThreeWay(*sides, self.schema, self.applier, all_managers=all_managers)

    @cached_property
    def effects(self) -> list[Row]:
        """The fields whose stored value would change."""
        return [] if self.live is None or self.wanted == self.live else self.explained().effects()

    @property
    def changes_records(self) -> bool:
        """Whether the annotation, its comments or the fields' owners would change."""
        old, new = annotations_of(self.live), annotations_of(self.wanted)
        return bool(self.migrated) or any(
            old.get(k) != new.get(k) for k in (LAST_APPLIED, COMMENTS)
        )

    @property
    def result(self) -> Result:
        """The one answer to "would it change?"."""
        if self.live is None:
            return Result.CREATED
        return Result.CONFIGURED if self.changes_records or self.effects else Result.UNCHANGED


def plan_creation(intent: Intent, schema: Schema, options: WriteOptions) -> ObjectPlan:
    """Plans for an object that does not exist. Only comments need the schema."""
    config, warnings = intent.config, list[str]()
    secrets.check_values(config)
    _check_membership(intent, None)
    wanted = annotation.with_config(without_nulls(as_sent(config)), config, None)
    wanted = comments.revise(wanted, config, schema, intent.comments, warnings.append)
    is_server_side = _goes_server_side(wanted, options, warnings)
    if is_server_side:
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, None)
    applier = (options.on_server if is_server_side else options.client_side).manager
    return ObjectPlan(
        None, wanted, schema, Config({}), config, applier, is_server_side, warnings=tuple(warnings)
    )


def plan_update(
    intent: Intent,
    live: Live,
    on_record: LastApplied | None,
    schema: Schema,
    facts: Facts,
    options: WriteOptions,
) -> ObjectPlan:
    """Plans for an object that exists: merges, records the configuration, and says what stays."""
    config, applier = intent.config, options.client_side.manager
    secrets.check_values(config)
    if dig(live, "metadata", "deletionTimestamp"):
        raise Failure(Code.TERMINATING, "it is being deleted; apply again once it is gone")
    _check_membership(intent, live)
    annotated = on_record.config if on_record and not on_record.stand_in else None
    warnings, notes = list[str](), list[str]()

    last_applied = (
        on_record.config if on_record else presumed_dropped(config, live, schema, applier)
    )
    file = config
    if intent.edit_of is not None:
        check_still_applied(intent.edit_of, live)
        last_applied, file, left = only_edited(intent.edit_of, config, live, schema)
        notes += [f"left as it is, though not as last applied: {listed(left)}"] if left else []
    last_applied, file, merged = _merge(last_applied, file, live, schema)
    wanted = merged.wanted
    scaler = _scaler(last_applied, live, wanted, facts)
    if scaler:
        count = dig(live, *REPLICAS)
        wanted = transfer.release_replicas(with_value(wanted, REPLICAS, count, schema), applier)
        notes.append(
            f"spec.replicas left the file and stays at {count}; it now belongs to {scaler}"
        )
    wanted = with_values(wanted, dict.fromkeys(facts.clashes, MISSING), schema)
    warnings += remarks.on_clashes(facts.clashes)
    if facts.as_applied:
        warnings += remarks.on_version_change(last_applied, facts.as_applied, file, wanted, schema)

    wanted = annotation.with_config(wanted, config, annotated)
    wanted = comments.revise(wanted, config, schema, intent.comments, warnings.append)
    plan = ObjectPlan(
        live,
        wanted,
        schema,
        last_applied,
        file,
        applier,
        keeps_replicas=bool(scaler),
        clashes=facts.clashes,
    )
    if _goes_server_side(wanted, options, warnings):
        plan = _for_server_side(plan, live, options.on_server.manager)
        if not on_record:
            held = leftovers.held_by_predecessor(file, live, schema, plan.applier)
            warnings += remarks.on_held_fields(held)
    else:
        notes += on_record.notes if on_record else ()
        warnings += [] if on_record else remarks.on_adoption(file, live, wanted, schema)
        if on_record and on_record.stand_in and wanted != live:
            held = leftovers.held_by_others(last_applied, live, wanted, schema, on_record.stand_in)
            notes += [f"with --server-side, {each}" for each in remarks.on_held_fields(held)]
            notes += remarks.on_recorded_secret(config)
        warnings += remarks.on_kept_items(merged.kept_unlike_kubectl)
    if plan.wanted is not live and set_of(live) and not set_of(plan.wanted):
        notes.append("it leaves its ApplySet, since this apply has no --applyset")
    if not options.overwrite:
        _refuse_to_overwrite(plan)
    return replace(plan, warnings=(*warnings, *plan.warnings), notes=tuple(notes))


def drops_replicas(last_applied: Config | None, config: Config, live: Live) -> bool:
    """Whether `Facts.autoscaler` can matter. Finding it out takes a request."""
    given = as_map(config.get("spec")).get("replicas", MISSING)
    was_applied = dig(last_applied, *REPLICAS) is not None
    return dig(live, *REPLICAS) is not None and (
        given is None or (given is MISSING and was_applied)
    )


def _check_membership(intent: Intent, live: Live | None) -> None:
    if intent.applyset and set_of(intent.config) != intent.applyset:
        raise Failure(Code.APPLYSET, f"its file labels it as part of another set; remove {PART_OF}")
    if intent.applyset and (other := set_of(live)) and other != intent.applyset:
        raise Failure(Code.APPLYSET, remarks.on_other_set(other))


def _merge(
    last_applied: Config, file: Config, live: Live, schema: Schema
) -> tuple[Config, Config, Merged]:
    """Merges, leaving alone what others filled in. Also returns the inputs that this took."""
    merged = merge(last_applied, file, live, schema)
    if same(merged.wanted, live):
        # As the very object, which makes each later comparison with it free.
        return last_applied, file, Merged(live, merged.kept_unlike_kubectl)
    paths = left_to_others(last_applied, file, live, schema)
    if not paths:
        return last_applied, file, merged
    last_applied, file = (without_say(each, paths, live, schema) for each in (last_applied, file))
    return last_applied, file, merge(last_applied, file, live, schema)


def _scaler(last_applied: Config, live: Live, wanted: Object, facts: Facts) -> str | None:
    """Who decides the replicas that the merge removed, if anybody does."""
    spec = wanted.get("spec")
    if dig(live, *REPLICAS) is None or not isinstance(spec, dict) or "replicas" in spec:
        return None
    return facts.autoscaler or replicas.last_scaler_of(live, last_applied)


def _goes_server_side(wanted: Object, options: WriteOptions, warnings: list[str]) -> bool:
    if options.server_side or annotation.fits(wanted):
        return options.server_side
    if not options.fallback:
        raise annotation.too_large(wanted)
    warnings.append("too large for the last-applied annotation (256 KiB), so applied server-side")
    return True


def _for_server_side(plan: ObjectPlan, live: Live, manager: str) -> ObjectPlan:
    """Corrects a plan for what the server's merge does otherwise, and for who owns what."""
    last_applied, file, schema = plan.last_applied, plan.file, plan.schema
    migrated = transfer.migrate(
        live, last_applied, file, schema, manager, keep_replicas=plan.keeps_replicas
    )
    wanted = plan.wanted
    held = leftovers.held_by_others(last_applied, Live(migrated), wanted, schema, manager)
    wanted = with_values(wanted, {path: value_at(live, path, schema) for path in held}, schema)
    # The server keeps an annotation current for its default manager, as long as it fits.
    if LAST_APPLIED not in annotations_of(live) or not annotation.fits(wanted):
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, None)
    elif manager != SERVER_SIDE_MANAGER or same(
        *map(managed_part, (last_applied, file), [schema] * 2)
    ):
        text = annotations_of(live)[LAST_APPLIED]
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, text)
    is_second_party = not owned_by(manager, live) and not leftovers.share_a_field(
        last_applied, file, schema
    )
    return replace(
        plan,
        wanted=wanted,
        applier=manager,
        is_server_side=True,
        migrated=None if same(migrated, live) else migrated,
        warnings=() if is_second_party else tuple(remarks.on_held_fields(held)),
    )


def _refuse_to_overwrite(plan: ObjectPlan) -> None:
    if theirs := [row.path for row in plan.effects if row.action is Action.OVERWRITE]:
        raise Failure(
            Code.WOULD_OVERWRITE,
            f"somebody else changed {listed(theirs)}; "
            "take that into the file, or apply without --overwrite=false",
        )
