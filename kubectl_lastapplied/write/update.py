"""The write to an existing object: a pinned patch, a guarded one if it is busy, or a PUT."""

import random
import time
from collections.abc import Callable
from dataclasses import replace

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.config.annotation import COMMENTS, SERVER_FIELDS, annotations_of
from kubectl_lastapplied.core.diff.exact import changes_between, content
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Object, same, without_metadata
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.targets.context import Job, Written
from kubectl_lastapplied.write.options import DryRun, WriteOptions

_PINNED_ATTEMPTS = 3
_ATTEMPTS = 30
_LONGEST_PAUSE_SECONDS = 0.5

Plan = Callable[[Object], Object]
"""From the live object to the wanted one. Called again whenever the object has moved."""


class Vanished(Failure):
    def __init__(self) -> None:
        super().__init__(Code.NOT_FOUND, "it was deleted meanwhile")


def version_of(obj: Object) -> str:
    return str(obj["metadata"]["resourceVersion"])


class Writer:
    def __init__(self, job: Job, options: WriteOptions) -> None:
        self._job = job
        self._options = options
        self._patch_refusal: ApiError | None = None

    @property
    def _method(self) -> str:
        return "put" if self._patch_refusal else "patch"

    def converge(self, live: Object, plan: Plan) -> Written:
        written = self._converge(live, plan)
        self.protect_comments(written)
        return written

    def protect_comments(self, written: Written) -> None:
        """The server makes us the owner of what we write, so giving it up takes a second write."""
        now = annotations_of(written.after).get(COMMENTS)
        is_real = self._options.dry_run is DryRun.NONE
        if is_real and now and now != annotations_of(written.before).get(COMMENTS):
            try:
                self._converge(written.after, transfer.release_comments)
            except Failure as error:
                self._job.warn(
                    f"`kubectl apply --server-side` may drop its comments: {error.message}"
                )

    def _converge(self, live: Object, plan: Plan) -> Written:
        first = live
        for attempt in range(_ATTEMPTS):
            wanted = plan(live)
            if same(wanted, live):
                return self._written(first, live, changed=False)
            if self._options.dry_run is DryRun.CLIENT:
                return self._written(live, wanted, changed=True)
            try:
                return self._send(live, wanted, pinned=attempt < _PINNED_ATTEMPTS)
            except ApiError as error:
                if self._method == "patch" and self._should_put(error):
                    self._patch_refusal = error
                    live = self._read_again()
                else:
                    live = self._after_refusal(error, live, attempt)
        raise Failure(Code.CONFLICT, f"it changed under each of {_ATTEMPTS} attempts; try again")

    def _should_put(self, error: ApiError) -> bool:
        return self._options.fallback and (error.is_ungranted or error.status in (405, 413, 415))

    def _after_refusal(self, error: ApiError, live: Object, attempt: int) -> Object:
        """The object as it is now, if its having moved explains the refusal."""
        if error.status == 404:
            raise Vanished
        if error.is_ungranted and self._patch_refusal and self._patch_refusal.is_ungranted:
            raise self._patch_refusal  # The right that the user would ask for.
        # An operation on a path that has since gone is answered with 422, not 409.
        may_have_moved = error.status == 422 and not error.causes
        if error.status != 409 and not may_have_moved:
            raise error
        time.sleep(random.uniform(0, min(0.01 * 2**attempt, _LONGEST_PAUSE_SECONDS)))
        fresh = self._read_again()
        if may_have_moved and version_of(fresh) == version_of(live):
            raise error
        return fresh

    def _read_again(self) -> Object:
        fresh = self._job.api.get(whole=self._method == "put")
        if fresh is None:
            raise Vanished
        return fresh

    def _send(self, live: Object, wanted: Object, *, pinned: bool) -> Written:
        parameters = self._options.client_side
        if refusal := self._patch_refusal:
            after, pinned = self._job.api.put(wanted, parameters), True
            self._job.note(f"the server refused a patch ({refusal.status}), so PUT was used")
        else:
            operations = (json_patch.pinned if pinned else json_patch.guarded)(live, wanted)
            after = self._job.api.patch(operations, parameters)
        if pinned and not parameters.dry_run:
            return self._written(live, after, changed=version_of(after) != version_of(live))
        # Others move the version too, so only the places we meant to change can tell.
        meant = changes_between(
            without_metadata(live, *SERVER_FIELDS),
            without_metadata(wanted, *SERVER_FIELDS),
            UNKNOWN,
        )
        changed = any(not same(each.before, value_at(after, each.path, UNKNOWN)) for each in meant)
        return self._written(live, after, changed=changed)

    def _written(self, before: Object, after: Object, *, changed: bool) -> Written:
        if changed or self._job.api.trail.answer_lost:
            return Written(Result.CONFIGURED, before, after, self._method)
        return Written(Result.UNCHANGED, after, after)


def outcome_of(job: Job, written: Written, options: WriteOptions) -> Outcome:
    outcome = replace(
        job.outcome(written.result),
        method=written.method,
        after=written.after if options.keep_objects else None,
    )
    if not options.explain or written.before is None or not outcome.changed:
        return outcome
    try:
        schema = job.schema
    except Failure:
        schema = UNKNOWN  # The write is done; paths with indices beat calling it a failure.
    before, after = content(written.before, schema), content(written.after, schema)
    changes = written.predicted
    if changes is None:
        changes = tuple(changes_between(before, after, schema))
    is_record_only = not changes and written.result is Result.CONFIGURED
    return replace(outcome, changes=changes, annotation_only=is_record_only)
