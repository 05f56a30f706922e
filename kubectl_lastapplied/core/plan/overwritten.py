"""Whether what an apply wrote still holds while it waits."""

from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Live, same
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.plan.model import Written
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan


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
