"""Deleting an object in order to create it again: for --force, an undo or a hook.

Dry runs first show that the new object and the original would both be taken. If the create fails
all the same, the original is put back.
"""

from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import is_outage
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of, with_annotation
from kubectl_lastapplied.core.merge import recreate
from kubectl_lastapplied.core.model.errors import Code, Failure, Interrupted
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_map,
    is_intact,
    is_terminating,
    uid_of,
)
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.secret_record import without_values
from kubectl_lastapplied.core.plan.step import Step, not_replaced
from kubectl_lastapplied.engine.writer import Conflict, Mutation, Writer
from kubectl_lastapplied.local.unfinished import Backups, restore_command
from kubectl_lastapplied.plan.goal import Goal

_WAIT_AFTER_INTERRUPT_SECONDS = 5
_RESTORED = "the original was restored, with a new uid"


def check_successor(step: Step, writer: Writer) -> Conflict | None:
    """Raises unless only its name keeps the server from creating the new object."""
    error = _dry_create(writer, step.wanted, step.live or {})
    if error is None:
        return Conflict(writer.context.api.get())
    if error.is_name_taken:
        return None
    is_its_own = error.is_invalid_object or not step.cause or is_outage(error)
    raise error if is_its_own else not_replaced(step, error.message)


def restorable_copy(step: Step, writer: Writer) -> Object:
    """Returns the step's object in a form that can be created, as a dry run confirms."""
    live = as_map(step.live)
    original = recreate.backup_of(live, writer.context.schema)
    if (error := _dry_create(writer, original, live)) and not error.is_name_taken:
        raise not_replaced(step, f"the original could not be restored: {error.message}")
    return original


def _dry_create(writer: Writer, obj: Object, live: Object) -> ApiError | None:
    """Returns the server's objection to a dry-run create. At best, the name is taken."""
    parameters = writer.options.client_side._replace(dry_run=True)
    try:
        writer.requests.create(recreate.for_dry_run(obj, live), parameters)
    except ApiError as error:
        return error
    return None


def delete_last_run(step: Step, writer: Writer) -> Conflict | None:
    """Deletes a hook that has done its work, and so is neither saved nor restored."""
    if (live := step.live) is None or is_terminating(live):
        return None
    conflict = writer.delete_once(live, step.purpose.cascade, is_versioned=False)
    return (
        conflict if conflict and conflict.live and uid_of(conflict.live) != uid_of(live) else None
    )


class Recreation:
    def __init__(self, step: Step, goal: Goal, writer: Writer) -> None:
        """Saves the original."""
        assert step.live
        live, context, original = step.live, writer.context, restorable_copy(step, writer)
        self._step, self._goal, self._writer = step, goal, writer
        self._context, self._options = context, writer.options
        manager = writer.options.client_side.manager
        self._live = Live(without_values(live, manager))
        self._original = with_annotation(original, LAST_APPLIED, _annotation_of(self._live))
        self._backup = Backups(context.session.transport.server).save(original, uid_of(live))
        self._is_deleted: bool | None = None
        """None until the server has said."""

    def run(self) -> Live | Conflict:
        """Returns the new object, or `Conflict` if the old one had changed and was not deleted."""
        try:
            if conflict := self._delete():
                self._discard_backup()
                return conflict
            if not self._is_gone_within(self._options.timeout):
                raise Failure(Code.TIMEOUT, f"it is still there after {self._options.timeout:g}s")
            created = self._create(self._step.wanted)
        except (Failure, KeyboardInterrupt) as error:
            raise self._after_restoring(error) from None
        self._discard_backup()
        owners = partial(self._goal.owners, self._step, before=self._live, context=self._context)
        return self._reassign(created, owners, "it was replaced")

    def _delete(self) -> Conflict | None:
        try:
            conflict = self._writer.delete_once(self._live, self._step.purpose.cascade)
        except ApiError as error:
            self._is_deleted = None if error.may_be_written else False
            raise
        # After a lost answer, a refusal may be the echo of our own delete.
        if conflict and (not conflict.may_be_ours or is_intact(conflict.live, self._live)):
            return conflict
        self._is_deleted = True
        return None

    def _is_gone_within(self, seconds: float) -> bool:
        return self._writer.is_gone_within(self._live, seconds)

    def _create(self, obj: Object) -> Live:
        api = self._context.api
        request = partial(self._writer.requests.create, obj, self._options.client_side)
        try:
            return self._writer.send(None, obj, request).live
        except ApiError as error:
            # A repeated create can trip over its own name, node port or quota.
            found = api.get() if error.may_be_written else None
            if found and _annotation_of(found) == _annotation_of(obj):
                return found
            raise

    def _after_restoring(self, error: Failure | KeyboardInterrupt) -> BaseException:
        seconds = 0 if isinstance(error, Failure) else _WAIT_AFTER_INTERRUPT_SECONDS
        try:
            if self._step.merge is None and is_outage(error):
                # An undo goes on afterwards, and needs the object to be there.
                self._context.session.await_server(self._options.timeout)
            code, state = Code.REPLACE_FAILED, self._restore(seconds)
        except Failure as failure:
            code, state = Code.RESTORE_FAILED, self._not_restored(failure.message)
        except Interrupted as interrupt:
            return interrupt
        except KeyboardInterrupt as interrupt:
            code, state, error = Code.RESTORE_FAILED, self._not_restored("interrupted"), interrupt
        if isinstance(error, Failure):
            if code is Code.REPLACE_FAILED and error.code is Code.BAD_ANSWER:
                code = Code.BAD_ANSWER
            return Failure(code, f"{state}; the replace failed: {error.message}")
        return self._interrupted(state)

    def _interrupted(self, state: str) -> Interrupted:
        return Interrupted(f"{self._context.target.ref.described}: {state}; interrupted")

    def _restore(self, seconds: float) -> str:
        """What state the object is in now."""
        if self._is_deleted is False:
            self._discard_backup()
            return "nothing was deleted"
        if is_intact(self._context.api.get(), self._live):
            return (
                "it is still there, but the delete got no answer and may yet be carried out; "
                f"if it goes, {self._way_back()}"
            )
        if not self._is_gone_within(seconds):
            raise Failure(Code.TIMEOUT, "it is still being deleted")
        try:
            restored = self._create(self._original)
        except ApiError:
            if self._context.api.get() is None:
                raise
            return f"it exists again, with a new uid; the original is in {self._backup}"
        self._discard_backup()
        manager = self._options.client_side.manager
        self._reassign(
            restored, lambda now: transfer.reinstate(now, self._live, manager), _RESTORED
        )
        return _RESTORED

    def _reassign(self, created: Live, mutation: Mutation, state: str) -> Live:
        try:
            return self._writer.follow_up(created, mutation).after
        except Failure as error:
            self._context.warn(f"other managers' fields are now owned by ours: {error.message}")
            return created
        except KeyboardInterrupt:
            raise self._interrupted(state) from None

    def _discard_backup(self) -> None:
        self._backup.unlink(missing_ok=True)

    def _way_back(self) -> str:
        return f"restore it with `{restore_command(self._backup, self._context.session.flags)}`"

    def _not_restored(self, cause: str) -> str:
        state = "DELETED" if self._is_deleted else "POSSIBLY DELETED"
        return f"{state} AND NOT RESTORED: {self._way_back()} ({cause})"


def _annotation_of(obj: Object) -> str | None:
    return annotations_of(obj).get(LAST_APPLIED)
