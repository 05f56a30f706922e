"""The attempts at one write, and the one loop that retries it after a conflict.

An update is a JSON Patch with a resourceVersion precondition. If the object is busy it tests only
the places that it changes, and if a patch is refused it is a PUT.
"""

import random
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import Receipt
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
from kubectl_lastapplied.core.outcome import Method, Result, failed
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.local.journal import Journal
from kubectl_lastapplied.targets.context import ObjectContext

_VERSIONED_ATTEMPTS = 3
_ATTEMPTS = 30
_LONGEST_PAUSE_SECONDS = 0.5

Mutation = Callable[[Live], Object]
"""From the live object to the wanted one."""
_End = TypeVar("_End")


class Conflict(NamedTuple):
    """The object was not as it had been read, so what to write has to be decided again."""

    live: Live | None
    may_be_ours: bool = False
    """A write of ours whose answer was lost may be what changed it."""


def retrying(live: Live | None, attempt: Callable[[Conflict], _End | Conflict]) -> _End:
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


class Writer:
    """Each attempt ends as `Written`, as `Conflict`, or in a failure."""

    def __init__(
        self,
        context: ObjectContext,
        options: WriteOptions,
        journal: Journal | None = None,
        fence: Callable[[], None] | None = None,
    ) -> None:
        self.context, self.options, self._journal, self._fence = context, options, journal, fence
        self.requests = ObjectWrites(context.api, fence)
        self._attempts = 0
        self._patch_refusal: ApiError | None = None
        self._unanswered: Written | None = None
        """What an attempt whose answer was lost will have done, if it was carried out."""

    def retrying(self, live: Live | None, attempt: Callable[[Conflict], _End | Conflict]) -> _End:
        """Whatever fails after an answer was lost says so."""
        try:
            return retrying(live, attempt)
        except Failure as error:
            raise (error.after_lost_answer() if self._unanswered else error) from error.__cause__

    def send(
        self,
        live: Live | None,
        wanted: Object | None,
        request: Callable[[], Receipt | None],
        *,
        manager: str | None = None,
        is_shown: bool = True,
        cascade: str | None = None,
    ) -> Receipt:
        """Makes the request that turns `live` into `wanted`, where None is no object.

        It is announced first, in the undo file and to the report, since its answer may never come.
        """
        self.context.api.hide(live, wanted)
        ref, journal, unreported = (
            self.context.target.ref,
            self._journal,
            self.context.session.unreported,
        )
        manager = manager or self.options.client_side.manager
        number = (
            journal.announce(Recorded(ref, manager, live, wanted, cascade=cascade))
            if journal
            else 0
        )
        if is_shown:
            cut_short = Failure(Code.INTERRUPTED, "interrupted", may_be_written=True)
            unreported[ref.key] = failed(ref, cut_short)
        fate: Object = {}
        try:
            receipt = request()
            fate = {"after": receipt and receipt.live}
        except Failure as error:
            fate = {} if error.may_be_written else {"refused": True}
            if wanted is None and isinstance(error, ApiError) and error.has_status(404):
                # It went with an owner that the run deleted a moment before, and counts as pruned.
                fate = {"after": None}
            if fate and is_shown and live and wanted:
                # A replace may have a long wait for its turn.
                unreported[ref.key] = failed(ref, Failure(Code.INTERRUPTED, "interrupted"))
            raise
        finally:
            if journal:
                journal.record_answer(number, **fate)
        return receipt or Receipt(Live({}), False)

    def create(self, obj: Object) -> Written | Conflict:
        self._attempts += 1
        try:
            receipt = self.send(
                None, obj, partial(self.requests.create, obj, self.options.client_side)
            )
        except ApiError as error:
            if error.may_be_written:
                self._unanswered = Written(Result.CREATED, None, Live(obj), Method.CREATE)
            # A repeated create can trip over its own node port or quota before its own name.
            live = self.context.api.get() if error.is_name_taken or error.may_be_written else None
            if live is None and not error.is_name_taken:
                raise
            return Conflict(live, error.may_be_written)
        return self._finished(Written(Result.CREATED, None, receipt.live, Method.CREATE))

    def update(self, live: Live, wanted: Object, manager: str | None = None) -> Written | Conflict:
        """Makes one attempt, as `manager` if that is not the one that the options name."""
        if same(wanted, live):
            return self._finished(Written(Result.UNCHANGED, live, live))
        self._attempts += 1
        try:
            written = self._patch(live, wanted, manager)
        except ApiError as error:
            if error.may_be_written and not self._unanswered:
                self._unanswered = Written(Result.CONFIGURED, live, Live(wanted), self._method)
            return Conflict(self._after_refusal(error, live), self._unanswered is not None)
        return self._finished(written)

    def follow_up(self, after: Live, mutation: Mutation) -> Written:
        """Writes what has to follow a write that has landed, such as its fields' owners."""
        writer = Writer(self.context, self.options, self._journal, self._fence)

        def attempt(now: Conflict) -> Written | Conflict:
            if now.live is None:
                raise vanished()
            return writer.update(now.live, mutation(now.live))

        return writer.retrying(after, attempt)

    def delete(self, live: Live, cascade: str | None) -> Written | Conflict:
        """Deletes the object as it was read, or just the one with its uid if it is busy."""
        self._attempts += 1
        conflict = self.delete_once(live, cascade, is_versioned=self._is_versioned)
        if conflict and conflict.live and uid_of(conflict.live) != uid_of(live):
            if not conflict.may_be_ours:
                return conflict
            self.context.note("a new object has since taken its name, and was left alone")
        elif conflict and is_intact(conflict.live, live):
            return conflict
        return Written(Result.PRUNED, live, live)

    def delete_once(
        self, live: Live, cascade: str | None, *, is_versioned: bool = True, is_shown: bool = True
    ) -> Conflict | None:
        """Deletes the object with that uid, and by default only at that resourceVersion.

        Returns None once the server has agreed, and a conflict if it was gone, changed or new.
        """
        preconditions = {"uid": uid_of(live)}
        preconditions |= {"resourceVersion": version_of(live)} if is_versioned else {}
        request = partial(self.requests.delete, preconditions, cascade, self.options.client_side)
        try:
            self.send(live, None, request, cascade=cascade, is_shown=is_shown)
        except ApiError as error:
            if not error.has_status(404, 409):
                raise
            now = self.context.api.get() if error.status == 409 else None
            return Conflict(now, error.may_be_written)
        return None

    def is_gone_within(self, live: Live, seconds: float) -> bool:
        return poll_until(lambda: uid_of(self.context.api.get()) != uid_of(live), seconds)

    @property
    def _is_versioned(self) -> bool:
        return self._attempts <= _VERSIONED_ATTEMPTS

    @property
    def has_lost_answer(self) -> bool:
        return self._unanswered is not None

    @property
    def _method(self) -> Method:
        return Method.PUT if self._patch_refusal else Method.PATCH

    def _patch(self, live: Live, wanted: Object, manager: str | None) -> Written:
        parameters = self.options.client_side
        parameters = parameters._replace(manager=manager or parameters.manager)
        if self._patch_refusal:
            request = partial(self.requests.put, wanted, parameters)
        else:
            patch = json_patch.versioned if self._is_versioned else json_patch.guarded
            request = partial(self.requests.patch, patch(live, wanted), parameters)
        after, was_repeated = self.send(live, wanted, request)
        if refusal := self._patch_refusal:
            self.context.note(f"the server refused a patch ({refusal.status}), so PUT was used")
        if was_repeated or self._has_changed(live, wanted, after):
            return Written(Result.CONFIGURED, live, after, self._method)
        return Written(Result.UNCHANGED, after, after)

    def _has_changed(self, live: Live, wanted: Object, after: Live) -> bool:
        if self._patch_refusal or self._is_versioned:
            return version_of(after) != version_of(live)
        return _has_changed_where_meant(live, wanted, after)

    def _after_refusal(self, error: ApiError, live: Live) -> Live | None:
        """Returns the object as it is now, if the refusal is a reason to try again."""
        if error.has_status(404):
            return None
        wants_put = error.is_ungranted or error.has_status(405, 413, 415)
        if wants_put and self.options.fallback and not self._patch_refusal:
            self._patch_refusal = error
            return self.context.api.get(whole=True)
        if error.is_ungranted and self._patch_refusal and self._patch_refusal.is_ungranted:
            raise self._patch_refusal  # The right that the user would ask for.
        # An operation on a path that has since gone is answered with 422, not 409.
        is_conflict = error.has_status(409)
        if not is_conflict and not (error.has_status(422) and not error.causes):
            raise error
        time.sleep(random.uniform(0, min(0.005 * 2**self._attempts, _LONGEST_PAUSE_SECONDS)))
        fresh = self.context.api.get(whole=self._method is Method.PUT)
        # A conflict may also be over a quota, which is worth a few more attempts.
        may_pass = is_conflict and self._attempts < _VERSIONED_ATTEMPTS
        if fresh and version_of(fresh) == version_of(live) and not may_pass:
            raise error
        return fresh

    def _finished(self, written: Written) -> Written:
        """A write whose answer was lost is never reported as `unchanged`."""
        if self._unanswered:
            written = replace(self._unanswered, after=written.after)
        comments = annotations_of(written.after).get(COMMENTS)
        try:
            # The server makes us the owner of what we write, so giving it up takes a second write.
            if comments and comments != annotations_of(written.before).get(COMMENTS):
                self.follow_up(written.after, transfer.release_comments)
        except Failure as error:
            self.context.warn(
                f"`kubectl apply --server-side` may drop its comments: {error.message}"
            )
        return written


class DryWriter(Writer):
    """Its options make each request a dry run, so there is nothing to announce or follow up."""

    def send(
        self,
        live: Live | None,
        wanted: Object | None,
        request: Callable[[], Receipt | None],
        **_: object,
    ) -> Receipt:
        self.context.api.hide(live, wanted)
        return request() or Receipt(Live({}), False)

    def follow_up(self, after: Live, mutation: Mutation) -> Written:
        result = Result.UNCHANGED if same(mutation(after), after) else Result.CONFIGURED
        return Written(result, after, after)

    def _has_changed(self, live: Live, wanted: Object, after: Live) -> bool:
        return _has_changed_where_meant(live, wanted, after)


class PredictingWriter(DryWriter):
    """It sends nothing, and takes the server to store what is wanted."""

    def send(
        self,
        live: Live | None,
        wanted: Object | None,
        request: Callable[[], Receipt | None],
        **_: object,
    ) -> Receipt:
        return Receipt(Live(wanted or {}), False)

    def _has_changed(self, live: Live, wanted: Object, after: Live) -> bool:
        return True


def _has_changed_where_meant(live: Live, wanted: Object, after: Live) -> bool:
    """Others move the version too, and a dry run does not, so only the fields can tell."""
    old, new = (without_metadata(obj, *SERVER_FIELDS) for obj in (live, wanted))
    meant = changes_between(old, new, UNKNOWN)
    owners = [[each.fields for each in managers_of(obj)] for obj in (wanted, live, after)]
    return owners[0] != owners[1] != owners[2] or any(
        not same(each.before, value_at(after, each.path, UNKNOWN)) for each in meant
    )
