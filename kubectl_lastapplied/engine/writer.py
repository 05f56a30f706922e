"""One write, and the one loop that retries it after a conflict.

An update is a JSON Patch with a resourceVersion precondition. If the object is busy it tests only
the places that it changes, and if a patch is refused it is a PUT.
"""

import random
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Self, TypeVar

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config.annotation import COMMENTS, SERVER_FIELDS, annotations_of
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    is_intact,
    same,
    uid_of,
    version_of,
    without_metadata,
)
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.engine.delete import delete
from kubectl_lastapplied.engine.result import Conflict
from kubectl_lastapplied.engine.sending import send
from kubectl_lastapplied.targets.context import ObjectContext

_VERSIONED_ATTEMPTS = 3
_ATTEMPTS = 30
_LONGEST_PAUSE_SECONDS = 0.5

Mutation = Callable[[Live], Object]
"""From the live object to the wanted one."""


Done = TypeVar("Done")


def retrying(live: Live | None, attempt: Callable[[Conflict], Done | Conflict]) -> Done:
    """Makes attempts until one ends in no conflict. Each is given the object as it is then."""
    conflict = Conflict(live)
    for _ in range(_ATTEMPTS):
        result = attempt(conflict)
        if not isinstance(result, Conflict):
            return result
        conflict = result
    raise Failure(Code.CONFLICT, f"it changed under each of {_ATTEMPTS} attempts; try again")


def vanished() -> Failure:
    return Failure(Code.NOT_FOUND, "it was deleted meanwhile")


def update(
    context: ObjectContext, live: Live, mutation: Mutation, options: WriteOptions
) -> Written:
    """Writes what the mutation makes of the object, anew after each conflict."""

    def attempt(now: Conflict) -> Written | Conflict:
        if now.live is None:
            raise vanished()
        return writer.update(now.live, mutation(now.live))

    with Writer(context, options) as writer:
        return retrying(live, attempt)


class Writer:
    """The attempts at one write. Each ends as `Written`, as `Conflict`, or in a failure.

    Used as a context manager, so that whatever fails after an answer was lost says so.
    """

    def __init__(self, context: ObjectContext, options: WriteOptions) -> None:
        self._context = context
        self._api = context.api
        self._writes = ObjectWrites(context.api)
        self._options = options
        self._attempts = 0
        self._patch_refusal: ApiError | None = None
        self._unanswered: Written | None = None
        """What an attempt whose answer was lost will have done, if it was carried out."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._unanswered and isinstance(error, Failure):
            raise error.after_lost_answer() from None

    def create(self, obj: Object) -> Written | Conflict:
        self._attempts += 1
        try:
            request = partial(self._writes.create, obj, self._options.client_side)
            receipt = send(self._context, self._options, None, obj, request)
        except ApiError as error:
            if error.may_be_written:
                self._unanswered = Written(Result.CREATED, None, Live(obj), Method.CREATE)
            # A repeated create can trip over its own node port or quota before its own name.
            live = self._api.get() if error.is_name_taken or error.may_be_written else None
            if live is None and not error.is_name_taken:
                raise
            return Conflict(live, error.may_be_written)
        return self._finished(Written(Result.CREATED, None, receipt.live, Method.CREATE))

    def update(self, live: Live, wanted: Object, manager: str | None = None) -> Written | Conflict:
        """Makes one attempt, as `manager` if that is not the one that the options name."""
        if same(wanted, live):
            return self._finished(Written(Result.UNCHANGED, live, live))
        if self._options.dry_run is DryRun.CLIENT:
            return Written(Result.CONFIGURED, live, Live(wanted), self._method)
        self._attempts += 1
        try:
            written = self._send(live, wanted, manager)
        except ApiError as error:
            if error.may_be_written and not self._unanswered:
                self._unanswered = Written(Result.CONFIGURED, live, Live(wanted), self._method)
            return Conflict(self._after_refusal(error, live), self._unanswered is not None)
        return self._finished(written)

    def delete(self, live: Live, cascade: str | None) -> Written | Conflict:
        """Deletes the object as it was read, or just the one with its uid if it is busy."""
        self._attempts += 1
        conflict = delete(self._context, live, self._options, cascade, self._is_versioned)
        if conflict and conflict.live and uid_of(conflict.live) != uid_of(live):
            if not conflict.may_be_ours:
                return conflict
            self._context.note("a new object has since taken its name, and was left alone")
        elif conflict and is_intact(conflict.live, live):
            return conflict
        return Written(Result.PRUNED, live, live)

    @property
    def _is_versioned(self) -> bool:
        return self._attempts <= _VERSIONED_ATTEMPTS

    @property
    def has_lost_answer(self) -> bool:
        return self._unanswered is not None

    @property
    def _method(self) -> Method:
        return Method.PUT if self._patch_refusal else Method.PATCH

    def _send(self, live: Live, wanted: Object, manager: str | None) -> Written:
        parameters = self._options.client_side
        parameters = replace(parameters, manager=manager or parameters.manager)
        is_versioned = bool(self._patch_refusal) or self._is_versioned
        if self._patch_refusal:
            request = partial(self._writes.put, wanted, parameters)
        else:
            operations = (json_patch.versioned if is_versioned else json_patch.guarded)(
                live, wanted
            )
            request = partial(self._writes.patch, operations, parameters)
        after, was_repeated = send(self._context, self._options, live, wanted, request)
        if refusal := self._patch_refusal:
            self._context.note(f"the server refused a patch ({refusal.status}), so PUT was used")
        if is_versioned and not parameters.dry_run:
            has_changed = version_of(after) != version_of(live)
        else:
            has_changed = _has_changed_where_meant(live, wanted, after)
        if has_changed or was_repeated:
            return Written(Result.CONFIGURED, live, after, self._method)
        return Written(Result.UNCHANGED, after, after)

    def _after_refusal(self, error: ApiError, live: Live) -> Live | None:
        """Returns the object as it is now, if the refusal is a reason to try again."""
        if error.has_status(404):
            return None
        wants_put = error.is_ungranted or error.has_status(405, 413, 415)
        if wants_put and self._options.fallback and not self._patch_refusal:
            self._patch_refusal = error
            return self._api.get(whole=True)
        if error.is_ungranted and self._patch_refusal and self._patch_refusal.is_ungranted:
            raise self._patch_refusal  # The right that the user would ask for.
        # An operation on a path that has since gone is answered with 422, not 409.
        is_conflict = error.has_status(409)
        if not is_conflict and not (error.has_status(422) and not error.causes):
            raise error
        time.sleep(random.uniform(0, min(0.005 * 2**self._attempts, _LONGEST_PAUSE_SECONDS)))
        fresh = self._api.get(whole=self._method is Method.PUT)
        # A conflict may also be over a quota, which is worth a few more attempts.
        may_pass = is_conflict and self._attempts < _VERSIONED_ATTEMPTS
        if fresh and version_of(fresh) == version_of(live) and not may_pass:
            raise error
        return fresh

    def _finished(self, written: Written) -> Written:
        """A write whose answer was lost is never reported as `unchanged`."""
        if self._unanswered:
            written = replace(self._unanswered, after=written.after)
        self._release_comments(written)
        return written

    def _release_comments(self, written: Written) -> None:
        """The server makes us the owner of what we write, so giving it up takes a second write."""
        now = annotations_of(written.after).get(COMMENTS)
        if now and now != annotations_of(written.before).get(COMMENTS) and not self._options.is_dry:
            try:
                update(self._context, written.after, transfer.release_comments, self._options)
            except Failure as error:
                self._context.warn(
                    f"`kubectl apply --server-side` may drop its comments: {error.message}"
                )


def _has_changed_where_meant(live: Live, wanted: Object, after: Live) -> bool:
    """Others move the version too, and a dry run does not, so only the fields can tell."""
    old, new = (without_metadata(obj, *SERVER_FIELDS) for obj in (live, wanted))
    meant = changes_between(old, new, UNKNOWN)
    owners = [[each.fields for each in managers_of(obj)] for obj in (wanted, live, after)]
    return owners[0] != owners[1] != owners[2] or any(
        not same(each.before, value_at(after, each.path, UNKNOWN)) for each in meant
    )
