"""What a write came to: an object's part of a plan, and whether it still holds during a wait."""

from dataclasses import replace

from kubectl_lastapplied.core.diff import crds
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.exact import Row
from kubectl_lastapplied.core.guard.users import ROLLING
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import listed, overlap
from kubectl_lastapplied.core.model.ref import CRD, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Live, as_map, dig, same
from kubectl_lastapplied.core.outcome import Planned, Result, Write
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan
from kubectl_lastapplied.core.plan.step import Step, Written

_WITH_PODS = {*ROLLING, ("apps", "ReplicaSet"), ("batch", "Job"), ("", "Pod")}
_TEMPLATE = ("spec", "template")


def planned_from(step: Step, applied: Written, write: Write) -> Planned:
    """Adds the three-way rows, less those that the server's answer shows to change nothing."""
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
        restarts_pods=_restarts_pods(applied, before, rows, step.purpose.cascade == "orphan"),
    )


def _restarts_pods(applied: Written, before: Live, rows: tuple[Row, ...], orphans: bool) -> bool:
    """With `orphans`, a replace leaves the old object's pods for the new one to adopt."""
    kind, spec = Ref.of(before).group_kind, as_map(applied.after.get("spec"))
    is_replaced = applied.result is Result.REPLACED
    if is_replaced and not (orphans and kind in ROLLING):
        return kind in _WITH_PODS
    if kind == ("", "Pod"):
        return any(row.path[-1] == "image" for row in rows)
    is_held = spec.get("paused") or dig(spec, "updateStrategy", "type") == "OnDelete"
    if kind not in ROLLING or is_held or 0 in (spec.get("replicas"), dig(before, *REPLICAS)):
        return False
    if applied.predicted is None and not is_replaced:
        # Only the server's answer shows what a webhook puts into the template.
        return not same(dig(before, *_TEMPLATE), spec.get("template"))
    return any(overlap(row.path, _TEMPLATE) for row in rows)


def overwritten(written: Written, plan: ObjectPlan, now: Live, schema: Schema) -> str | None:
    """Says who has changed fields that this apply changed, if anybody has.

    An object that becomes ready after that is no proof of this release. An autoscaler's count
    and what the file leaves blank do not count.
    """
    config, after, comparison = (
        managed_part(plan.file, schema),
        written.after,
        Comparison(now, schema),
    )
    admitted = {c.path for c in Comparison(after, schema).differences(config, after, extras=False)}
    paths = [
        change.path
        for change in comparison.differences(config, now, extras=False)
        if change.path not in admitted
        and change.path[0] != "status"
        and change.before not in ("", [], {})
        and not same(*(value_at(obj, change.path, schema) for obj in (written.before, after)))
    ]
    paths += [
        row.path
        for row in plan.effects
        if value_at(after, row.path, schema) is MISSING
        and same(value_at(now, row.path, schema), row.live)
    ]
    authors = {path: comparison.others(path)[:1] for path in paths}
    if not any(each.is_person for each in authors.get(REPLICAS, [])):
        authors.pop(REPLICAS, None)
    if not authors:
        return None
    names = sorted({each.name for found in authors.values() for each in found}) or ["somebody"]
    return f"{' and '.join(names)} changed {listed(authors)} after this run wrote it"
