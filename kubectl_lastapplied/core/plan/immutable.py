"""Rewording the server's refusal of a change to a field that cannot change."""

from collections.abc import Iterator

from kubectl_lastapplied.core.merge.exclusive_fields import server_path
from kubectl_lastapplied.core.model.paths import Pattern, is_within, listed, overlap, parse_pattern
from kubectl_lastapplied.core.model.server_messages import (
    IMMUTABLE,
    LISTED_FIELD,
    MUTABLE_FIELDS,
    REFUSED_VALUE,
)
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan


def explained(causes: list[Object], plan: ObjectPlan) -> str | None:
    """Names the changed fields, if the causes of a refusal say that they cannot change."""
    fixed = [cause for cause in causes if IMMUTABLE.search(cause.get("message", ""))]
    places = [server_path(each.get("field", ""), plan.wanted, plan.schema) for each in fixed]
    changed = [row.path for row in plan.effects]
    free = [pattern for each in fixed for pattern in _changeable(each["message"])]
    changed = [p for p in changed if not any(is_within(p, each) for each in free)] or changed
    named = [p for p in changed if any(place and overlap(p, place) for place in places)] or changed
    words = [
        f"{each.get('field')}: {_shortened(each) if each in fixed else each['message']}"
        for each in causes
    ]
    message = f"{listed(named)} cannot be changed as asked ({'; '.join(words)})"
    return message if fixed and named else None


def way_out(plan: ObjectPlan) -> str:
    """Says how to get such a change made."""
    if reason := reason_to_keep(plan.live or {}, Deletion(Purpose.REPLACE), Dependents()):
        return f"--force would not replace it: {reason}"
    if plan.is_server_side:
        return "delete the object first, as --force does for a client-side apply"
    return "--force deletes the object and creates it again"


def _changeable(message: str) -> Iterator[Pattern]:
    """The fields that the refusal of a StatefulSet's or Pod's whole spec lists as exceptions."""
    for name in LISTED_FIELD.findall("".join(MUTABLE_FIELDS.findall(message)[:1])):
        yield parse_pattern(f"spec.{name}")


def _shortened(cause: Object) -> str:
    return REFUSED_VALUE.sub("", cause["message"]).partition("\n")[0]
