"""What a write comes back with, and the outcome that reports it."""

from dataclasses import dataclass, replace

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.diff.exact import changes_between, content
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Live, as_map
from kubectl_lastapplied.core.outcome import Detail, Outcome, Result, Write
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.targets.context import ObjectContext


@dataclass(frozen=True)
class Conflict:
    """The object was not as it had been read, so what to write has to be decided again."""

    live: Live | None
    may_be_ours: bool = False
    """A write of ours whose answer was lost may be what changed it."""


def outcome_of(context: ObjectContext, written: Written) -> Outcome:
    return context.outcome(written.result, write_of(context, written))


def write_of(context: ObjectContext, written: Written) -> Write:
    """Describes a write in as much detail as the output wants."""
    detail = context.session.listener.detail
    write = Write(written.method, obj=written.after if detail is Detail.OBJECT else None)
    if detail is Detail.CHANGES and written.before and written.result is not Result.UNCHANGED:
        changes = written.predicted
        if changes is None:
            schema = _schema_if_known(context)
            before, after = content(written.before, schema), content(written.after, schema)
            changes = tuple(changes_between(before, after, schema))
        is_annotation_only = not changes and written.result is Result.CONFIGURED
        write = replace(write, changes=changes, annotation_only=is_annotation_only)
    return write


def annotation_outcome_of(context: ObjectContext, written: Written) -> Outcome:
    """Reports a write of the annotation by the changes inside it."""
    if context.session.listener.detail is not Detail.CHANGES or written.result is Result.UNCHANGED:
        return outcome_of(context, written)
    before, after = (
        as_map(annotation.read_if_sound(obj or {})) for obj in (written.before, written.after)
    )
    changes = tuple(changes_between(before, after, _schema_if_known(context)))
    return context.outcome(written.result, Write(written.method, changes, annotation_only=True))


def _schema_if_known(context: ObjectContext) -> Schema:
    """The write is done, and paths with indices beat calling it a failure."""
    try:
        return context.schema
    except Failure:
        return UNKNOWN
