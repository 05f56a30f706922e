"""Rewording the server's refusal of a change to a field that cannot change."""

import re
from collections.abc import Iterator

from kubectl_lastapplied.apply.plan import ObjectPlan
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.merge.exclusive_fields import server_path
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Pattern, is_within, listed, overlap, parse_pattern
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep

_IMMUTABLE = regex(
    r"immutable|may not change|may not be (changed|updated)|can ?not (be )?change"
    r"|updates to .* are forbidden"
)
_LISTED_FIELD = regex(r"(?:'|`spec\.)([A-Za-z]+(?:\[\*\]\.[A-Za-z]+)?)['`]")
# The server prints the whole value that it refuses, which may take thousands of characters.
_REFUSED_VALUE = regex(r"\AInvalid value: .*: (?=[^:]*\Z)", re.DOTALL)


def refusal(error: ApiError, plan: ObjectPlan) -> Failure:
    """Rewords the error to name the changed fields, if it says that they cannot change."""
    fixed = [cause for cause in error.causes if _IMMUTABLE.search(cause.get("message", ""))]
    if not fixed or plan.live is None or error.is_denial:
        return error
    places = [server_path(each.get("field", ""), plan.wanted, plan.schema) for each in fixed]
    changed = [row.path for row in plan.effects]
    free = [pattern for each in fixed for pattern in _changeable(each["message"])]
    changed = [p for p in changed if not any(is_within(p, each) for each in free)] or changed
    named = [p for p in changed if any(place and overlap(p, place) for place in places)] or changed
    causes = [
        f"{each.get('field')}: {_shortened(each) if each in fixed else each['message']}"
        for each in error.causes
    ]
    message = f"{listed(named)} cannot be changed as asked ({'; '.join(causes)})"
    return Failure(error.code, message, may_be_written=error.may_be_written) if named else error


def with_way_out(failure: Failure, plan: ObjectPlan) -> Failure:
    """Adds, to a refusal that `refusal` has reworded, how to get the change made."""
    if isinstance(failure, ApiError) or plan.live is None:
        return failure
    way_out = "--force deletes the object and creates it again"
    if reason := reason_to_keep(plan.live, Deletion(Purpose.REPLACE), Dependents()):
        way_out = f"--force would not replace it: {reason}"
    elif plan.is_server_side:
        way_out = "delete the object first, as --force does for a client-side apply"
    message = f"{failure.message}; {way_out}"
    return Failure(failure.code, message, may_be_written=failure.may_be_written)


def _changeable(message: str) -> Iterator[Pattern]:
    """The fields that the refusal of a StatefulSet's or Pod's whole spec lists as exceptions."""
    exceptions = message.partition("fields other than")[2].partition("\n")[0]
    for name in _LISTED_FIELD.findall(exceptions):
        yield parse_pattern(f"spec.{name}")


def _shortened(cause: Object) -> str:
    return _REFUSED_VALUE.sub("", cause["message"]).partition("\n")[0]
