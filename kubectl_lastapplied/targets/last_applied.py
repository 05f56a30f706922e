"""Loading an object's last-applied configuration, for every command that starts from it."""

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.ownership.authors import is_controllers_copy
from kubectl_lastapplied.core.ownership.last_applied import (
    LastApplied,
    apply_manager,
    last_applied_of,
)
from kubectl_lastapplied.targets.context import ObjectContext


def load_last_applied(context: ObjectContext, *, stand_in: bool) -> LastApplied | None:
    """Returns the last-applied configuration, or None for an object that is skipped with a note.

    With `stand_in`, a server-side manager's fields will do, and the whole object is read for them.
    An object that was asked for by itself is not skipped but fails.
    """
    live = context.target.existing
    if stand_in and not annotations_of(live).get(LAST_APPLIED) and apply_manager(live):
        live = context.read_whole()
    found = last_applied_of(live, lambda: context.schema) if stand_in else _annotated(live)
    if found:
        context.note(*found.notes)
    elif context.target.is_named:
        raise annotation.missing()
    else:
        context.note("skipped: it has no last-applied annotation")
    return found


def _annotated(live: Live) -> LastApplied | None:
    config = annotation.read(live)
    return None if config is None else LastApplied(config)


def load_own_last_applied(context: ObjectContext, *, stand_in: bool) -> LastApplied | None:
    """As `load_last_applied`, for a command that relates it to the object's fields.

    It must describe this object. The context moves to its API version, since a name finds the
    preferred one, whose fields may be others.
    """
    found, ref = load_last_applied(context, stand_in=stand_in), context.target.ref
    if found is None:
        return None
    if not annotation.describes(found.config, ref):
        if context.target.is_named or not is_controllers_copy(context.target.existing):
            raise annotation.mismatch(found.config)
        context.note(f"skipped: its annotation {annotation.subject_of(found.config)}")
        return None
    if api_version := other_version(context.session, found.config, ref):
        context.switch_version(api_version)
    return found


def other_version(session: Session, last_applied: Config, ref: Ref) -> str | None:
    """The configuration's API version, if it is another than the object's and still served."""
    named = Ref.of(last_applied)
    is_other = named.group == ref.group and named.api_version not in ("", ref.api_version)
    return named.api_version if is_other and session.serves(named.api_version, ref.kind) else None
