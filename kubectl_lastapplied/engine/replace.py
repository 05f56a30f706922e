"""Deleting an object in order to create it again: for --force, an undo or a hook."""

from collections.abc import Callable
from dataclasses import replace

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session, is_outage
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.merge import recreate
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, Object, is_terminating, uid_of
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.plan.guards import Dependents, reason_to_keep
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.core.plan.step import Step, Written
from kubectl_lastapplied.engine.delete import delete, is_gone_within
from kubectl_lastapplied.engine.dependents import owned_pvcs
from kubectl_lastapplied.engine.recreate import Recreation
from kubectl_lastapplied.engine.result import Conflict
from kubectl_lastapplied.targets.context import ObjectContext


def replace_object(context: ObjectContext, step: Step, options: WriteOptions) -> Written | Conflict:
    """Replaces the object, if the guards allow it and dry runs show that nothing can be lost."""
    assert step.live and step.deletion
    live, asks_server = step.live, options.dry_run is not DryRun.CLIENT
    original = recreate.backup_of(live, context.schema)
    if asks_server and (conflict := _check_successor(context, step, options)):
        return conflict
    _check_guards(context, step)
    error = _dry_create(context, original, live, options) if asks_server else None
    if error and not error.is_name_taken:
        raise _refused(step, f"the original could not be restored: {error.message}")
    created: Live | Conflict
    if options.is_dry:
        created = delete(context, live, options, step.deletion.cascade) or Live(step.wanted)
    else:
        created = Recreation(context, options, step, original).run()
    if isinstance(created, Conflict):
        return created
    return Written(Result.REPLACED, live, created, Method.REPLACE)


def rerun(
    context: ObjectContext,
    step: Step,
    options: WriteOptions,
    create: Callable[[], Written | Conflict],
) -> Written | Conflict:
    """Runs a hook again. The old one has done its work, so it is neither saved nor restored."""
    assert step.live and step.deletion
    live, created = step.live, Live(step.wanted)
    if conflict := _check_successor(context, step, options):
        return conflict
    if not is_terminating(live):
        _check_guards(context, step)
        conflict = delete(context, live, options, step.deletion.cascade, is_versioned=False)
        if conflict and conflict.live and uid_of(conflict.live) != uid_of(live):
            return conflict
    if not options.is_dry:
        if not is_gone_within(context, live, options.timeout):
            raise Failure(Code.TIMEOUT, f"its last run is still there after {options.timeout:g}s")
        if isinstance(written := create(), Conflict):
            return written
        created = written.after
    return Written(Result.REPLACED, live, created, Method.REPLACE)


def _check_successor(context: ObjectContext, step: Step, options: WriteOptions) -> Conflict | None:
    """A mistake in the file comes first: it is the real cause, whatever else would be refused."""
    error = _dry_create(context, step.wanted, step.live or {}, options)
    if error is None:
        return Conflict(context.api.get())
    if error.is_name_taken:
        return None
    is_its_own = error.is_invalid_object or not step.cause or is_outage(error)
    raise error if is_its_own else _refused(step, error.message)


def _check_guards(context: ObjectContext, step: Step) -> None:
    assert step.live and step.deletion
    live, session = step.live, context.session
    dependents = Dependents(
        () if step.deletion.cascade else owned_pvcs(session, live),
        grants_our_rights=recreate.is_role_binding(Ref.of(live)) and _may_bind_us(session, live),
        is_custom=context.schema.custom,
    )
    if reason := reason_to_keep(live, step.deletion, dependents):
        raise _refused(step, reason)


def _may_bind_us(session: Session, binding: Live) -> bool:
    try:
        return recreate.binds(binding, session.who_am_i())
    except ApiError:
        return True


def _dry_create(
    context: ObjectContext, obj: Object, live: Object, options: WriteOptions
) -> ApiError | None:
    """Returns the server's objection to a dry-run create. At best, the name is taken."""
    parameters = replace(options.client_side, dry_run=True)
    try:
        ObjectWrites(context.api).create(recreate.for_dry_run(obj, live), parameters)
    except ApiError as error:
        return error
    return None


def _refused(step: Step, reason: str) -> Failure:
    cause = f" ({step.cause})" if step.cause else ""
    return Failure(Code.REPLACE_REFUSED, f"not replaced: {reason}{cause}")
