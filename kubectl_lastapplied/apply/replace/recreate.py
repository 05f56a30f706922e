"""The dangerous moment of a replace: delete, create, and put the original back if that fails."""

import shlex
import time

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.model.errors import Code, Failure, Interrupted
from kubectl_lastapplied.core.model.values import Object, dig
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.targets.context import Job
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.update import Plan, Writer, version_of

_POLL_SECONDS = 0.1
_WAIT_AFTER_INTERRUPT_SECONDS = 5
_RESTORED = "the original was restored, with a new uid"


class Moved(Exception):
    """The object changed after it was read, and nothing was deleted."""


def delete_exactly(job: Job, live: Object, options: WriteOptions) -> None:
    """That object at that version, or nothing."""
    preconditions = {"uid": _uid(live), "resourceVersion": version_of(live)}
    try:
        job.api.delete(preconditions, options.cascade, dry_run=options.client_side.dry_run)
    except ApiError as error:
        if error.status not in (404, 409):
            raise
        # If an earlier answer was lost, this may be the echo of our own delete.
        if not job.api.trail.answer_lost or _is_intact(job.api.get(), live):
            raise Moved from None


class Swap:
    def __init__(self, job: Job, options: WriteOptions, live: Object, original: Object) -> None:
        """Saves `original`, which is `live` in a form that can be created."""
        self._job = job
        self._options = options
        self._live = live
        self._original = original
        self._backup = job.session.backups.save(original, _uid(live))
        self._is_deleted: bool | None = None
        """None until the server has said."""

    def run(self, successor: Object, config: Object) -> Object:
        try:
            self._delete()
            if not self._is_gone_within(self._options.timeout):
                raise Failure(Code.TIMEOUT, f"it is still there after {self._options.timeout:g}s")
            created = self._create(successor)
        except Moved:
            self._discard_backup()
            raise
        except (Failure, KeyboardInterrupt) as error:
            raise self._after_restoring(error) from None
        self._discard_backup()
        manager, schema = self._options.client_side.manager, self._job.schema
        return self._reassign(
            created,
            lambda now: transfer.carry_over(now, self._live, config, schema, manager),
            "it was replaced",
        )

    def _delete(self) -> None:
        trail = self._job.api.trail
        trail.answer_lost = False
        try:
            delete_exactly(self._job, self._live, self._options)
        except ApiError:
            self._is_deleted = None if trail.answer_lost else False
            raise
        self._is_deleted = True

    def _is_gone_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while _uid(self._job.api.get()) == _uid(self._live):
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def _create(self, obj: Object) -> Object:
        api = self._job.api
        api.trail.answer_lost = False
        try:
            return api.create(obj, self._options.client_side)
        except ApiError:
            # A repeated create can trip over its own name, node port or quota.
            found = api.get() if api.trail.answer_lost else None
            if found and _record(found) == _record(obj):
                return found
            raise

    def _after_restoring(self, error: Failure | KeyboardInterrupt) -> BaseException:
        seconds = 0 if isinstance(error, Failure) else _WAIT_AFTER_INTERRUPT_SECONDS
        try:
            code, state = Code.REPLACE_FAILED, self._restore(seconds)
        except Failure as failure:
            code, state = Code.RESTORE_FAILED, self._not_restored(failure.message)
        except Interrupted as interrupt:
            return interrupt
        except KeyboardInterrupt as interrupt:
            code, state, error = Code.RESTORE_FAILED, self._not_restored("interrupted"), interrupt
        # The state says all that is known about lost answers.
        self._job.api.trail.answer_lost = False
        if isinstance(error, Failure):
            return Failure(code, f"{state}; the replace failed: {error.message}")
        return self._interrupted(state)

    def _interrupted(self, state: str) -> Interrupted:
        return Interrupted(f"{self._job.target.ref.described}: {state}; interrupted")

    def _restore(self, seconds: float) -> str:
        """What state the object is in now."""
        if self._is_deleted is False:
            self._discard_backup()
            return "nothing was deleted"
        if _is_intact(self._job.api.get(), self._live):
            return (
                "it is still there, but the delete got no answer and may yet be carried out; "
                f"if it goes, {self._way_back()}"
            )
        if not self._is_gone_within(seconds):
            raise Failure(Code.TIMEOUT, "it is still being deleted")
        try:
            restored = self._create(self._original)
        except ApiError:
            if self._job.api.get() is None:
                raise
            return f"it exists again, with a new uid; the original is in {self._backup}"
        self._discard_backup()
        manager = self._options.client_side.manager
        self._reassign(
            restored, lambda now: transfer.reinstate(now, self._live, manager), _RESTORED
        )
        return _RESTORED

    def _reassign(self, created: Object, plan: Plan, state: str) -> Object:
        try:
            return Writer(self._job, self._options).converge(created, plan).after
        except Failure as error:
            self._job.warn(f"other managers' fields are now owned by ours: {error.message}")
            return created
        except KeyboardInterrupt:
            raise self._interrupted(state) from None

    def _discard_backup(self) -> None:
        self._backup.unlink(missing_ok=True)

    def _way_back(self) -> str:
        return f"restore it with `kubectl create -f {shlex.quote(str(self._backup))}`"

    def _not_restored(self, cause: str) -> str:
        state = "DELETED" if self._is_deleted else "POSSIBLY DELETED"
        return f"{state} AND NOT RESTORED: {self._way_back()} ({cause})"


def _uid(obj: Object | None) -> str:
    return str(dig(obj, "metadata", "uid"))


def _record(obj: Object) -> str | None:
    return annotations_of(obj).get(LAST_APPLIED)


def _is_intact(now: Object | None, live: Object) -> bool:
    return _uid(now) == _uid(live) and not dig(now, "metadata", "deletionTimestamp")
