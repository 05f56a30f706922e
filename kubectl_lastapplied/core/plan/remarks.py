"""The words for what a plan leaves behind, and for a change that the server does not allow."""

from collections.abc import Iterator, Sequence

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.labels import ID
from kubectl_lastapplied.core.diff import leftovers
from kubectl_lastapplied.core.guard.model import Facts, Purpose, Refuse
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.guard.users import ROLLING
from kubectl_lastapplied.core.merge.exclusive_fields import server_path
from kubectl_lastapplied.core.model.paths import (
    Path,
    Pattern,
    is_within,
    listed,
    overlap,
    parse_pattern,
)
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.server_messages import (
    IMMUTABLE,
    LISTED_FIELD,
    MUTABLE_FIELDS,
    REFUSED_VALUE,
)
from kubectl_lastapplied.core.model.values import Config, Live, Object
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan


def on_adoption(file: Config, live: Live, wanted: Object, schema: Schema) -> list[str]:
    removed = leftovers.removed_items(live, wanted, schema)
    unmanaged = leftovers.unmanaged(file, wanted, schema)
    message = "it had no last-applied annotation, so nothing is removed this time"
    if removed:
        message = f"it had no last-applied annotation; the file replaces all of {listed(removed)}"
    return [message + (f"; left unmanaged: {listed(unmanaged)}" if unmanaged else "")]


def on_other_set(set_id: str) -> str:
    return (
        f"it is a member of another ApplySet, whose parent `kubectl get secret,cm -A -l "
        f"{ID}={set_id}` finds; check --applyset and -n, or to move it, first take it out with "
        "`forget --applyset`"
    )


def on_kept_items(kept: Sequence[Path]) -> list[str]:
    return [f"kept {listed(kept)}, which kubectl apply would remove"] if kept else []


def on_clashes(clashes: Sequence[Path]) -> list[str]:
    cause = "which only the live object had and the server does not allow beside what the file sets"
    return [f"removed {listed(clashes)}, {cause}"] if clashes else []


def on_held_fields(held: dict[Path, list[str]]) -> list[str]:
    by_holders: dict[str, list[Path]] = {}
    for path, holders in held.items():
        by_holders.setdefault(" and ".join(holders), []).append(path)
    return [
        f"{listed(paths)} left the file but stays, held by manager {holders}"
        for holders, paths in by_holders.items()
    ]


def on_copied_annotation(live: Live) -> list[str]:
    config = annotation.read_if_sound(live)
    if config is None or annotation.describes(config, Ref.of(live)):
        return []
    return [f"its annotation {annotation.subject_of(config)}, and is not used"]


def on_immutable_fields(causes: list[Object], plan: ObjectPlan) -> str | None:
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
    verdict = guard(plan.live, plan.wanted, Purpose(replaces=True), Facts())
    if isinstance(verdict, Refuse):
        return f"--force would not replace it: {verdict.reason}"
    if plan.is_server_side:
        return "delete the object first, as --force does for a client-side apply"
    has_pods = Ref.of(plan.wanted).group_kind in ROLLING
    pods = ", and with --cascade=orphan it leaves the pods running" if has_pods else ""
    return f"--force deletes the object and creates it again{pods}"


def _changeable(message: str) -> Iterator[Pattern]:
    """The fields that the refusal of a StatefulSet's or Pod's whole spec lists as exceptions."""
    for name in LISTED_FIELD.findall("".join(MUTABLE_FIELDS.findall(message)[:1])):
        yield parse_pattern(f"spec.{name}")


def _shortened(cause: Object) -> str:
    return REFUSED_VALUE.sub("", cause["message"]).partition("\n")[0]
