"""--force: deleting and creating an object again, without ever losing it."""

import contextlib
import shlex
import time
from dataclasses import dataclass, replace
from pathlib import Path

from kubectl_lastapplied.applying.job import Job, Written
from kubectl_lastapplied.applying.options import DryRun, WriteOptions
from kubectl_lastapplied.applying.writer import Writer, version_of
from kubectl_lastapplied.cluster.api_error import ApiError
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.core import annotation, handover, recreation
from kubectl_lastapplied.core.errors import Failure, Interrupted
from kubectl_lastapplied.core.identity import CLAIM
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.values import Object, as_list, dig

_CLAIMS = Resource("v1", CLAIM[1], "persistentvolumeclaims", True)
_POLL_SECONDS = 0.1
_WAIT_AFTER_INTERRUPT_SECONDS = 5


class Moved(Exception):
    """The object changed after it was read, and nothing was deleted."""


@dataclass(frozen=True)
class Replacement:
    job: Job
    options: WriteOptions
    config: Object
    live: Object
    wanted: Object
    refusal: ApiError
    """The server's answer to the update."""

    def run(self) -> Written:
        successor = recreation.successor_of(self.wanted, self.config, self.job.schema)
        original = recreation.backup_of(self.live, self.job.schema)
        # A mistake in the file comes first: it is the real cause, whatever else would be refused.
        if error := self._why_not_creatable(successor):
            raise error if error.is_invalid_object else self._refused(error.message)
        if reason := self._reason_to_refuse():
            raise self._refused(reason)
        if error := self._why_not_creatable(original):
            raise self._refused(f"the original could not be restored: {error.message}")
        if self.options.dry_run is DryRun.SERVER:
            self._delete(dry_run=True)
            return Written(Result.REPLACED, self.live, successor, "replace")
        backup = self.job.session.backups.save(original, self.live["metadata"]["uid"])
        created = self._swap(successor, original, backup)
        backup.unlink()
        return Written(Result.REPLACED, self.live, self._with_old_owners(created), "replace")

    def _refused(self, reason: str) -> Failure:
        return Failure("ReplaceRefused", f"not replaced: {reason} ({self.refusal.message})")

    def _why_not_creatable(self, obj: Object) -> ApiError | None:
        parameters = replace(self.options.client_side, dry_run=True)
        try:
            self.job.api.create(recreation.for_trial(obj, self.live), parameters)
        except ApiError as error:
            return None if error.code == "AlreadyExists" else error
        raise Moved

    def _reason_to_refuse(self) -> str | None:
        if reason := recreation.reason_never_to_replace(self.live):
            return reason
        if recreation.is_role_binding(self.job.target.ref) and self._may_grant_our_rights():
            return "your own rights may depend on this binding; have another user replace it"
        if self.options.cascade:
            return None
        choose = "say what should happen to them with --cascade=background or --cascade=orphan"
        if self.job.schema.custom:
            return f"a custom resource may own other objects or data; {choose}"
        if self._owns_claims():
            return f"deleting it deletes its PersistentVolumeClaims; {choose}"
        return None

    def _may_grant_our_rights(self) -> bool:
        try:
            return recreation.binds(self.live, self.job.session.who_am_i())
        except ApiError:
            return True

    def _owns_claims(self) -> bool:
        if recreation.declares_owned_claims(self.live):
            return True
        claims = self.job.session.objects(
            _CLAIMS, self.job.target.ref.namespace, metadata_only=True
        )
        # Without the right to list claims, the object's own word has to do.
        with contextlib.suppress(ApiError):
            owners = (o for c in claims for o in as_list(dig(c, "metadata", "ownerReferences")))
            return any(owner["uid"] == self.live["metadata"]["uid"] for owner in owners)
        return False

    def _delete(self, *, dry_run: bool) -> None:
        preconditions = {
            "uid": self.live["metadata"]["uid"],
            "resourceVersion": version_of(self.live),
        }
        try:
            self.job.api.delete(preconditions, self.options.cascade, dry_run=dry_run)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            # If an earlier answer was lost, this may be the echo of our own delete.
            if not self.job.api.trail.answer_lost or _is_intact(self.job.api.get(), self.live):
                raise Moved from None

    def _swap(self, successor: Object, original: Object, backup: Path) -> Object:
        try:
            self._delete(dry_run=False)
            if not self._is_gone_within(self.options.timeout):
                raise Failure("Timeout", f"it is still there after {self.options.timeout:g}s")
            return self._create(successor)
        except Moved:
            backup.unlink()
            raise
        except Failure as error:
            code, state = self._restore(original, backup, 0)
            raise Failure(code, f"{state}; the replace failed: {error.message}") from None
        except KeyboardInterrupt:
            try:
                _, state = self._restore(original, backup, _WAIT_AFTER_INTERRUPT_SECONDS)
            except KeyboardInterrupt:
                state = _not_restored("interrupted again", backup)
            raise Interrupted(f"{self.job.target.ref.described}: interrupted; {state}") from None

    def _is_gone_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while (now := self.job.api.get()) and now["metadata"]["uid"] == self.live["metadata"][
            "uid"
        ]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
        return True

    def _create(self, obj: Object) -> Object:
        trail = self.job.api.trail
        trail.answer_lost = False
        try:
            return self.job.api.create(obj, self.options.client_side)
        except ApiError as error:
            if error.code == "AlreadyExists" and trail.answer_lost and (made := self.job.api.get()):
                return made
            raise

    def _restore(self, original: Object, backup: Path, seconds: float) -> tuple[str, str]:
        """An error code, and what state the object is in now."""
        try:
            now = self.job.api.get()
            if _is_intact(now, self.live):
                backup.unlink()
                return "ReplaceFailed", "nothing was deleted"
            if not self._is_gone_within(seconds):
                return "RestoreFailed", _not_restored("it is still being deleted", backup)
            if now and now["metadata"]["uid"] != self.live["metadata"]["uid"]:
                return (
                    "ReplaceFailed",
                    f"it exists again with a new uid; the original is in {backup}",
                )
            restored = self._create(original)
        except Failure as error:
            return "RestoreFailed", _not_restored(error.message, backup)
        backup.unlink()
        self._with_old_owners(restored)
        return "ReplaceFailed", "the original was restored, with a new uid"

    def _with_old_owners(self, created: Object) -> Object:
        def plan(current: Object) -> Object:
            config = annotation.read(current) or self.config
            return handover.carry_over(current, self.live, config, self.job.schema)

        try:
            return Writer(self.job, self.options).converge(created, plan).after
        except Failure as error:
            self.job.warn(f"other managers' fields are now owned by ours: {error.message}")
            return created


def _is_intact(now: Object | None, live: Object) -> bool:
    is_same = now is not None and now["metadata"]["uid"] == live["metadata"]["uid"]
    return is_same and not dig(now, "metadata", "deletionTimestamp")


def _not_restored(cause: str, backup: Path) -> str:
    command = f"kubectl create -f {shlex.quote(str(backup))}"
    return f"DELETED AND NOT RESTORED ({cause}); restore it with `{command}`"
