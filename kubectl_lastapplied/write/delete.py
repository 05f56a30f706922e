"""Deleting exactly the object that was read."""

from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.model.values import Live, Object, dig
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.result import Moved
from kubectl_lastapplied.write.sending import send
from kubectl_lastapplied.write.update import version_of


def delete(
    context: ObjectContext, live: Live, options: WriteOptions, *, pinned: bool
) -> Moved | None:
    """Deletes the object with that uid and, if `pinned`, only at that version.

    Returns None once the server has agreed, and `Moved` if the object was gone, changed or new.
    """
    if options.dry_run is DryRun.CLIENT:
        return None
    if options.journal and not pinned and not options.is_dry:
        # Only its metadata was listed, and undo needs all of it.
        now = context.api.get(whole=True)
        if now is None or uid_of(now) != uid_of(live):
            return Moved(now)
        live = now
    preconditions = {"uid": uid_of(live)} | (
        {"resourceVersion": version_of(live)} if pinned else {}
    )
    request = partial(context.api.delete, preconditions, options.cascade, dry_run=options.is_dry)
    try:
        send(context, options, live, None, request)
    except ApiError as error:
        if not error.has_status(404, 409):
            raise
        return Moved(context.api.get() if error.status == 409 else None, error.may_be_written)
    return None


def uid_of(obj: Object | None) -> str:
    return str(dig(obj, "metadata", "uid"))


def is_intact(now: Live | None, live: Live) -> bool:
    return uid_of(now) == uid_of(live) and not dig(now, "metadata", "deletionTimestamp")
