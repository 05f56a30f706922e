"""Deleting exactly the object that was read."""

from functools import partial

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.model.values import Live, uid_of, version_of
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.engine.result import Conflict
from kubectl_lastapplied.engine.sending import send
from kubectl_lastapplied.targets.context import ObjectContext


def delete(
    context: ObjectContext,
    live: Live,
    options: WriteOptions,
    cascade: str | None,
    is_versioned: bool = True,
    is_shown: bool = True,
) -> Conflict | None:
    """Deletes the object with that uid, and by default only at that resourceVersion.

    Returns None once the server has agreed, and a conflict if the object was gone, changed or new.
    """
    if options.dry_run is DryRun.CLIENT:
        return None
    preconditions = {"uid": uid_of(live)}
    preconditions |= {"resourceVersion": version_of(live)} if is_versioned else {}
    writes = ObjectWrites(context.api)
    request = partial(writes.delete, preconditions, cascade, dry_run=options.is_dry)
    try:
        send(context, options, live, None, request, cascade=cascade, is_shown=is_shown)
    except ApiError as error:
        if not error.has_status(404, 409):
            raise
        return Conflict(context.api.get() if error.status == 409 else None, error.may_be_written)
    return None


def is_gone_within(context: ObjectContext, live: Live, seconds: float) -> bool:
    return poll_until(lambda: uid_of(context.api.get()) != uid_of(live), seconds)
