"""The JSON that scripts read. docs/report.schema.json is its contract."""

from collections import Counter

from kubectl_lastapplied.core.diff.exact import Change, Row
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import MISSING, Json, Object
from kubectl_lastapplied.core.outcome import (
    Drift,
    FileDiff,
    Health,
    Kept,
    Outcome,
    Payload,
    Planned,
    Printout,
    SetSummary,
    ThreeWayDiff,
    Write,
)

API_VERSION = "kubectl-lastapplied/v1"


def applicable(**fields: Json) -> Object:
    """Without the fields that do not apply."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], MISSING)}


def _values(**fields: Json) -> Object:
    """Null and the empty string are values; only an absent field is left out."""
    return {name: value for name, value in fields.items() if value is not MISSING}


def identity(ref: Ref) -> Object:
    return applicable(
        apiVersion=ref.api_version, kind=ref.kind, namespace=ref.namespace, name=ref.name
    )


def error_of(error: Failure | None) -> Object | None:
    return {"code": error.code, "message": error.message} if error else None


def report(
    outcomes: list[Outcome],
    error: Failure | None,
    warnings: list[str],
    dry_run: str | None,
    digest: str | None = None,
) -> Object:
    return {
        "apiVersion": API_VERSION,
        "kind": "Report",
        "changed": any(outcome.changed for outcome in outcomes),
        "summary": dict(Counter(outcome.result.value for outcome in outcomes)),
        **applicable(dryRun=dry_run, digest=digest, error=error_of(error), warnings=warnings),
        "items": [item_of(outcome) for outcome in outcomes],
    }


def item_of(outcome: Outcome) -> Object:
    health, error, notes = outcome.payload, outcome.error, list(outcome.notes)
    if isinstance(health, Health) and outcome.ready is False:
        error = Failure(Code.NOT_READY, health.reason)
    elif isinstance(health, Health) and health.reason:
        notes.append(health.reason)
    return identity(outcome.ref) | applicable(
        result=outcome.result.value,
        app=outcome.app,
        stage=outcome.stage,
        ready=outcome.ready,
        error=error_of(error),
        warnings=list(outcome.warnings),
        notes=notes,
        **_payload(outcome.payload) | ({"deleted": True} if outcome.is_deleted else {}),
    )


def summary_of(applyset: SetSummary) -> Object:
    return applicable(
        revision=applyset.revision,
        status=applyset.status,
        lock=applyset.lock or None,
        appliedSince=applyset.applied_since,
    )


def _payload(payload: Payload | None) -> Object:
    if payload is None or isinstance(payload, Printout):
        return {}
    fields: Object = {}
    match payload:
        case Kept():
            return {"kept": True}
        case Health(_, is_deleted, applyset):
            return {"deleted": is_deleted or None} | (summary_of(applyset) if applyset else {})
        case Write(method, annotation_only=annotation_only):
            fields = {"method": method, "annotationOnly": annotation_only}
            fields["unchecked"] = payload.is_unchecked or None
            if isinstance(payload, Planned):
                fields["restarts"] = payload.restarts_pods or None
                fields["fields"] = [_row(row) for row in payload.rows]
        case FileDiff(last_applied, config):
            fields = {"new": last_applied is None or None, "deleted": config is None or None}
        case Drift(is_deleted=is_deleted):
            fields = {"deleted": is_deleted or None}
        case ThreeWayDiff(rows, annotation_only, is_new):
            fields = {"new": is_new or None, "annotationOnly": annotation_only}
            fields["fields"] = [_row(row) for row in rows]
    return fields | {"changes": [_change(change) for change in payload.changes]}


def _change(change: Change) -> Object:
    values = _values(path=spell(change.path), before=change.before, after=change.after)
    return values | applicable(manager=change.manager, time=change.time, own=change.is_own or None)


def _row(row: Row) -> Object:
    values = _values(lastApplied=row.last_applied, live=row.live, file=row.file)
    named = {"path": spell(row.path), "action": row.action.value}
    return named | values | applicable(manager=row.manager, time=row.time)
