"""An object's part of a plan, from its dry run."""

from dataclasses import replace

from kubectl_lastapplied.core.diff import crds
from kubectl_lastapplied.core.diff.rows import Row
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import overlap
from kubectl_lastapplied.core.model.ref import CRD, Ref
from kubectl_lastapplied.core.model.values import Live, as_map, dig, same
from kubectl_lastapplied.core.outcome import Planned, Result, Write
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.plan.model import Step, Written

_ROLLING = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}
_WITH_PODS = {*_ROLLING, ("apps", "ReplicaSet"), ("batch", "Job"), ("", "Pod")}
_TEMPLATE = ("spec", "template")


def planned_from(step: Step, applied: Written, write: Write, *, orphans: bool) -> Planned:
    """Adds the three-way rows, less those that the server's answer shows to change nothing.

    With `orphans`, a replace leaves the old object's pods for the new one to adopt.
    """
    plan, before, planned = step.merge, applied.before, Planned(**vars(write))
    if plan is None:
        return planned
    if before is None or plan.live is None:
        return replace(planned, obj=plan.file)
    if applied.result is Result.UNCHANGED:
        return planned
    after, schema = applied.after, plan.schema
    rows = tuple(r for r in plan.effects if not same(r.live, value_at(after, r.path, schema)))
    is_crd = Ref.of(before).group_kind == CRD
    return replace(
        planned,
        rows=rows,
        summary=tuple(crds.summary(before, after)) if is_crd else (),
        restarts_pods=_restarts_pods(applied, before, rows, orphans),
    )


def _restarts_pods(applied: Written, before: Live, rows: tuple[Row, ...], orphans: bool) -> bool:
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
