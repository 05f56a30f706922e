"""Deleting exactly the object that was read."""

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.model.values import Live, Object, dig
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.result import Moved
from kubectl_lastapplied.write.update import announce, version_of


def delete(
    context: ObjectContext, live: Live, options: WriteOptions, *, pinned: bool
) -> Moved | None:
    """Deletes the object with that uid and, if `pinned`, only at that version.

    Returns None once the server has agreed, and `Moved` if the object was gone, changed or new.
    """
    if options.dry_run is DryRun.CLIENT:
        return None
    preconditions = {"uid": uid_of(live)} | (
        {"resourceVersion": version_of(live)} if pinned else {}
    )
    announce(context, options, live, None)
    try:
        context.api.delete(preconditions, options.cascade, dry_run=options.is_dry)
    except ApiError as error:
        if not error.has_status(404, 409):
            raise
        return Moved(context.api.get() if error.status == 409 else None, error.may_be_written)
    return None


def uid_of(obj: Object | None) -> str:
    return str(dig(obj, "metadata", "uid"))


def is_intact(now: Live | None, live: Live) -> bool:
    return uid_of(now) == uid_of(live) and not dig(now, "metadata", "deletionTimestamp")
