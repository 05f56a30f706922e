"""An object's part of a plan, from its dry run."""

from dataclasses import replace

from kubectl_lastapplied.apply.ladder import Applied
from kubectl_lastapplied.apply.preview.fingerprint import fingerprint
from kubectl_lastapplied.core.diff import definitions
from kubectl_lastapplied.core.diff.three_way import Row
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import overlap
from kubectl_lastapplied.core.model.ref import DEFINITION, Ref
from kubectl_lastapplied.core.model.values import Live, as_map, dig, same
from kubectl_lastapplied.core.outcome import Planned, Result, Write
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

_ROLLING = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_WITH_PODS = {*_ROLLING, ("apps", "ReplicaSet"), ("batch", "Job"), ("", "Pod")}
_TEMPLATE = ("spec", "template")


def forecast(applied: Applied, write: Write, *, orphans: bool) -> Planned:
    """Adds the three-way rows, less those that the server's answer shows to change nothing.

    With `orphans`, a replace leaves the old object's pods for the new one to adopt.
    """
    plan, before = applied.plan, applied.before
    planned = Planned(**vars(write), fingerprint=fingerprint(plan))
    if before is None:
        return replace(planned, obj=plan.file)
    if applied.result is Result.UNCHANGED:
        return planned
    after, schema = applied.after, plan.schema
    rows = tuple(r for r in plan.effects if not same(r.live, value_at(after, r.path, schema)))
    is_definition = Ref.of(before).group_kind == DEFINITION
    return replace(
        planned,
        rows=rows,
        summary=tuple(definitions.summary(before, after)) if is_definition else (),
        restarts_pods=_restarts_pods(applied, before, rows, orphans),
    )


def _restarts_pods(applied: Applied, before: Live, rows: tuple[Row, ...], orphans: bool) -> bool:
    kind, spec = Ref.of(before).group_kind, as_map(applied.after.get("spec"))
    is_replaced = applied.result is Result.REPLACED
    if is_replaced and not (orphans and kind in _ROLLING):
        return kind in _WITH_PODS
    if kind == ("", "Pod"):
        return any(row.path[-1] == "image" for row in rows)
    is_held = spec.get("paused") or dig(spec, "updateStrategy", "type") == "OnDelete"
    if kind not in _ROLLING or is_held or 0 in (spec.get("replicas"), dig(before, *REPLICAS)):
        return False
    if applied.predicted is None and not is_replaced:
        # Only the server's answer shows what a webhook puts into the template.
        return not same(dig(before, *_TEMPLATE), spec.get("template"))
    return any(overlap(row.path, _TEMPLATE) for row in rows)
