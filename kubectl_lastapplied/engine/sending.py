"""What surrounds every request that changes an object."""

from collections.abc import Callable
from typing import TypeVar

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import Receipt
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.outcome import failed
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.local.journal import header_for
from kubectl_lastapplied.targets.context import ObjectContext

Reply = TypeVar("Reply", bound=Receipt | None)


def send(
    context: ObjectContext,
    options: WriteOptions,
    live: Live | None,
    wanted: Object | None,
    request: Callable[[], Reply],
    *,
    manager: str | None = None,
    is_shown: bool = True,
    cascade: str | None = None,
) -> Reply:
    """Makes the request that turns `live` into `wanted`, where None is no object.

    It is announced first, in the undo file and to the report, since its answer may never come.
    """
    context.api.hide(live, wanted)
    if options.is_dry:
        return request()
    ref, journal = context.target.ref, options.journal
    write = Recorded(ref, manager or options.client_side.manager, live, wanted, cascade=cascade)
    number = journal.announce(write) if journal else 0
    if is_shown:
        cut_short = Failure(Code.INTERRUPTED, "interrupted", may_be_written=True)
        context.session.unreported[ref.key] = failed(ref, cut_short)
    fate: Object = {}
    try:
        reply = request()
        fate = {"after": reply.live if isinstance(reply, Receipt) else None}
    except Failure as error:
        fate = {} if error.may_be_written else {"refused": True}
        if wanted is None and isinstance(error, ApiError) and error.has_status(404):
            # It went with an owner that the run deleted a moment before, and counts as pruned.
            fate = {"after": None}
        if fate and is_shown and live and wanted:
            # A replace may have a long wait for its turn.
            interrupted = Failure(Code.INTERRUPTED, "interrupted")
            context.session.unreported[ref.key] = failed(ref, interrupted)
        raise
    finally:
        if journal:
            journal.record_answer(number, **fate)
    return reply


def begin_journal(session: Session, options: WriteOptions, applyset: Ref | None = None) -> None:
    """Creates the undo file, if one is asked for, so that even a run without writes has it."""
    if options.journal and not options.is_dry:
        options.journal.begin(header_for(session.transport.server, applyset))
