"""Loading an object's last-applied configuration, for every command that starts from it."""

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.diff.helm import from_helm, release_behind
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.ownership.authors import is_controllers_copy
from kubectl_lastapplied.core.ownership.last_applied import (
    LastApplied,
    apply_manager,
    last_applied_of,
)
from kubectl_lastapplied.targets.context import ObjectContext


def _by_helm(context: ObjectContext) -> LastApplied | None:
    """Reads Helm's record of the object. Without the right to, its fields may still stand in."""
    live = context.target.existing
    if not (key := release_behind(live)):
        return None
    if isinstance(release := context.session.helm_release(key), Failure):
        if release.code != "Forbidden" or annotations_of(live).get(LAST_APPLIED):
            raise Failure(
                release.code, f"it belongs to the Helm release {key[1]}: {release.message}"
            )
        context.note(f"you may not read Helm's record of the release {key[1]}")
        return None
    found = from_helm(live, release, lambda: (context.read_whole(), context.schema))
    return LastApplied.by_helm(found, context.read_whole()) if found else None


def load_last_applied(
    context: ObjectContext, *, stand_in: bool, for_drift: bool = False
) -> LastApplied | None:
    """Returns the last-applied configuration, or None for an object that is skipped with a note.

    Helm's record takes the place of an annotation, and `for_drift` of one that is older than it.
    With `stand_in`, a server-side manager's fields will do, and the whole object is read for them.
    An object that was asked for by itself is not skipped but fails.
    """
    live = context.target.existing
    has_none = not annotations_of(live).get(LAST_APPLIED)
    if not (found := _by_helm(context) if has_none or for_drift else None):
        live = context.read_whole() if stand_in and has_none and apply_manager(live) else live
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


def load_own_last_applied(
    context: ObjectContext, *, stand_in: bool, edits: bool = False
) -> LastApplied | None:
    """As `load_last_applied`, for a command that relates it to the object's fields.

    It must describe this object. The context moves to its API version, since a name finds the
    preferred one, whose fields may be others. A command that `edits` it cannot use Helm's.
    """
    found, ref = load_last_applied(context, stand_in=stand_in, for_drift=True), context.target.ref
    if found is None:
        return None
    if found.helm and edits:
        raise found.helm.refusal()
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
