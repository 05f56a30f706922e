"""What server-side apply changes in the plan for one object: its body, record and owners."""

from dataclasses import replace

from kubectl_lastapplied.core.config import annotation, comments, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.diff import leftovers
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.merge.merge import (
    as_sent,
    managed_part,
    with_storable_nulls,
)
from kubectl_lastapplied.core.model.fields import leaves, value_at, with_values
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Config,
    Live,
    Object,
    is_absent,
    omit,
    same,
    without_metadata,
)
from kubectl_lastapplied.core.ownership import fieldset, migration, transfer
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    SERVER_SIDE_MANAGER,
    managers_of,
    may_record,
    owned_by,
    owned_part,
)
from kubectl_lastapplied.core.ownership.placeholders import (
    as_applied_on_server,
)
from kubectl_lastapplied.core.plan import remarks
from kubectl_lastapplied.core.plan.object_plan import Intent, ObjectPlan
from kubectl_lastapplied.core.plan.options import WriteOptions


def is_chosen(wanted: Object, options: WriteOptions, warnings: list[str]) -> bool:
    """Whether the flag or the object's size asks for server-side apply."""
    if options.server_side or annotation.fits(wanted):
        return options.server_side
    if not options.fallback:
        raise annotation.too_large(wanted)
    warnings.append("too large for the last-applied annotation (256 KiB), so applied server-side")
    return True


def record_for(obj: Object, config: Config, options: WriteOptions) -> str | None:
    """Returns the annotation's text. A Secret gets none, since the server would fill in values."""
    if not (options.server_side and options.save_config) or secrets.is_secret(config):
        return None
    text = annotation.encode(config)
    return text if annotation.fits(annotation.with_annotation(obj, LAST_APPLIED, text)) else None


def body_of(sent: Object, record: str | None) -> Object:
    """An empty `annotations` can make every apply a write, so it is not sent."""
    body = annotation.with_annotation(sent, LAST_APPLIED, record)
    return body if annotations_of(body) else without_metadata(body, "annotations")


def corrected(plan: ObjectPlan, intent: Intent, live: Live, options: WriteOptions) -> ObjectPlan:
    """Corrects a plan for what the server's merge does otherwise, and for who owns what."""
    last_applied, file, schema = plan.last_applied, plan.file, plan.schema
    manager, blanks, warnings = options.on_server.manager, list(plan.left_alone), list[str]()
    unrecorded = [path for path in blanks if path not in plan.kept_drift]
    config = as_applied_on_server(intent.config, unrecorded, schema)
    is_ours = may_record(manager, live) or secrets.is_secret(live)
    record = record_for(plan.wanted, config, options) if is_ours else None
    old_text, old = annotations_of(live).get(LAST_APPLIED), annotation.read_own(live)

    def revised(obj: Object) -> Object:
        return comments.revise(obj, intent.config, schema, intent.comments, warnings.append)

    # These requests would have the server rewrite a record that is right, and change nothing else.
    is_distorted = (
        blanks
        or plan.kept_drift
        or (manager == SERVER_SIDE_MANAGER and (intent.version or not is_ours))
    )
    if (
        (is_distorted or annotation.is_revised(live))
        and not plan.effects
        and owned_by(manager, live)
    ):
        is_current = record and old and same(as_applied_on_server(old, unrecorded, schema), config)
        if is_current or not is_ours or record == old_text:
            return replace(plan, wanted=revised(live), applier=manager, warnings=tuple(warnings))

    # Without a record, the fields that the manager owns say whether anything would change.
    if not (record or old_text or plan.effects or intent.version) and _owns_all(
        plan, live, manager
    ):
        return replace(plan, wanted=revised(live), applier=manager, warnings=tuple(warnings))

    unsent = [path for path in blanks if is_absent(value_at(file, path, schema))]
    migrated = migration.migrate(live, last_applied, file, schema, manager, released=unsent)
    shared = leftovers.held_by_others(last_applied, Live(migrated), plan.wanted, schema, manager)
    wanted = with_values(plan.wanted, {p: value_at(live, p, schema) for p in shared}, schema)
    wanted = annotation.with_annotation(wanted, LAST_APPLIED, record if is_ours else old_text)
    body = body_of(with_storable_nulls(as_sent(file), schema), record)
    if held := migration.endangered(Live(migrated), body, wanted, schema, manager):
        fields = fieldset.of_paths(held, live, schema)
        migrated = transfer.with_owner(migrated, CLIENT_SIDE_MANAGER, fields)
    if owned_by(manager, live) or leftovers.share_a_field(last_applied, file, schema):
        warnings += remarks.on_held_fields(shared)
    return replace(
        plan,
        wanted=revised(wanted),
        applier=manager,
        body=body,
        migrated=None if same(migrated, live) else migrated,
        held=tuple(held),
        warnings=tuple(warnings),
    )


def _owns_all(plan: ObjectPlan, live: Live, manager: str) -> bool:
    """Whether the manager owns all that the file sets, with the file's values and API version."""
    versions = {each.entry["apiVersion"] for each in managers_of(live) if each.name == manager}
    fields = owned_by(manager, live)
    if not fields or versions != {live["apiVersion"]} or secrets.is_secret(live):
        return False
    owned, file = owned_part(live, fields, plan.schema), managed_part(plan.file, plan.schema)
    # The comparison takes a null for nothing, but a custom resource may store one.
    if plan.schema.custom:
        sent = with_storable_nulls(as_sent(plan.file), plan.schema)
        if _nulls(sent, plan.schema) != _nulls(owned, plan.schema):
            return False
    return not any(Comparison(live, plan.schema).differences(file, owned, extras=False))


def _nulls(obj: Object, schema: Schema) -> set[Path]:
    return {path for path, value in leaves(omit(obj, "metadata"), schema) if value is None}
