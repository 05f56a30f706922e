"""Recording a run as a revision of its ApplySet. Whatever goes wrong here is only a note."""

import contextlib
import itertools
import time
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config import revisions
from kubectl_lastapplied.core.config.revisions import (
    FAILED,
    INDEX,
    SUCCEEDED,
    Index,
    Revision,
    Snapshot,
)
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.server_messages import LIMITS
from kubectl_lastapplied.core.model.values import is_terminating, uid_of, without_metadata
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.history import Draft
from kubectl_lastapplied.core.plan.options import WriteParameters
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.state import RunState
from kubectl_lastapplied.plan.model import AddRevision, HistoryRecord, MendRevision, Plan
from kubectl_lastapplied.state.applyset import ApplySet, no_room, places_needed, tightest_quota

_QUOTA_SECONDS = 10
_PARAMETERS = WriteParameters("kubectl-lastapplied-history")


class Recorder:
    """The manifests are stored before the first write, so that a killed run has a revision too."""

    def __init__(self, applyset: ApplySet, backend: Backend) -> None:
        self._session, self._set, self._lock = applyset.session, applyset, backend.lock

    def record(self, op: HistoryRecord, plan: Plan, state: RunState) -> None:
        index = self._set.index
        if isinstance(op, AddRevision):
            with self._noting("no revision was recorded"):
                if op.draft:
                    state.revision, state.is_recorded = op.draft, False
                    new = (task.ref for task in plan.tasks if task.is_change and not task.live)
                    self._add(op.draft, places_needed(self._set.parent, new), index.expendable)
                    state.is_recorded = True
            index, is_unrecorded = self._set.index, self._set.index.last == index.last
            if is_unrecorded and index.revisions and not index.is_behind:
                with self._noting("the history does not show this run"):
                    self._store(replace(index, last=index.last + 1))
            return
        with self._noting("the history was not repaired"):
            if isinstance(op, MendRevision):
                others = replace(index, revisions=[e for e in index.revisions if e != op.revision])
                self._store(self._with(others, op.revision, op.snapshot, op.revision.slots))
                return
            for slot in self._set.stored_slots():
                api = self._session.api(self._set.context.target.resource, Ref.of(slot))
                patch = json_patch.versioned(slot, without_metadata(slot, "ownerReferences"))
                ObjectWrites(api, self._lock.check).patch(patch, _PARAMETERS)

    def close(self, plan: Plan, state: RunState, error: BaseException | None) -> None:
        """Adds how the run has ended, and drops the revisions that are over the limit."""
        if plan.history_limit is None and not plan.undoes:
            return
        draft = state.revision
        if draft and not (state.is_recorded or error or state.failed or draft.has_failed):
            with contextlib.suppress(Failure):
                # The release has succeeded, so the last good revision may give way to it.
                self._add(draft, 0, self._set.index.revisions)
                self._session.listener.note("the revision has now taken the place of an older one")
        with self._noting("the history was not brought up to date"):
            self._keep_only(_ended(self._set.index, self._lock.run, plan, state, error).trimmed())

    @contextlib.contextmanager
    def _noting(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Failure as error:
            self._session.listener.note(f"{consequence}: {error.message}")

    def _keep_only(self, index: Index, reused: Collection[int] = ()) -> None:
        freed = self._set.index.used_slots - index.used_slots - set(reused)
        self._store(index)
        for number in sorted(freed):
            self._free(number)

    def _add(self, draft: Draft, needed: int, expendable: Sequence[Revision]) -> None:
        """Leaves the `needed` places in a quota to the release, at the cost of old revisions."""
        index, options = self._set.index, draft.options
        revision = Revision(
            *(index.last + 1, time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())),
            *(self._lock.run, draft.digest),
            user=self._session.user_name,
            cause=draft.cause,
            restores=draft.restores,
            server_side=options.server_side,
            save_config=options.save_config,
            field_manager=options.field_manager,
        )
        reused: list[int] = []
        if quota := self._quota():
            parts, dropped = len(revisions.packed(revision, draft.snapshot)), list[Revision]()
            for each in expendable:
                if quota[0] + len(reused) < needed + parts and each.number != draft.restores:
                    dropped, reused = [*dropped, each], [*reused, *each.slots]
            fits = quota[0] + len(reused) >= needed + parts
            if dropped and (fits or quota[0] < needed):
                reused = reused[:parts] if fits else []
                index = replace(index, revisions=[e for e in index.revisions if e not in dropped])
                self._keep_only(index, reused)
                # The quota's controller takes a moment to notice.
                poll_until(
                    lambda: not needed or (self._quota() or (needed,))[0] >= needed, _QUOTA_SECONDS
                )
            if not fits:
                raise no_room(quota[1])
        self._store(
            replace(self._with(index, revision, draft.snapshot, reused), last=revision.number)
        )

    def _quota(self) -> tuple[int, str] | None:
        """Without the right to list quotas, a dry run can at least show that one is used up."""
        with contextlib.suppress(ApiError):
            return tightest_quota(self._session, self._set.parent)
        api = self._set.slot(self._set.index.slots)
        try:
            slot = revisions.slot_with(b"", api.ref, self._set.id, None)
            ObjectWrites(api).create(slot, _PARAMETERS._replace(dry_run=True))
        except ApiError as error:
            return (0, "its quota") if LIMITS["", "ResourceQuota"].search(error.message) else None
        return None

    def _with(
        self, index: Index, revision: Revision, snapshot: Snapshot, first: Sequence[int]
    ) -> Index:
        """Stores the revision, in these slots if it can, and returns the index that has it."""
        taken = {*index.used_slots, *first}
        free = itertools.chain(
            first, (number for number in itertools.count() if number not in taken)
        )
        slots = [
            next(number for number in free if self._fill(number, part))
            for part in revisions.packed(revision, snapshot)
        ]
        added = [*index.revisions, replace(revision, slots=slots)]
        return replace(index, revisions=added, slots=max(index.slots, max(slots) + 1))

    def _fill(self, number: int, part: bytes) -> bool:
        """Writes a slot, unless another object has its name."""
        api = self._set.slot(number)
        live = api.get()
        if live and (is_terminating(live) or not revisions.is_slot_of(live, self._set.id)):
            return False
        wanted = revisions.slot_with(part, api.ref, self._set.id, live)
        if live:
            ObjectWrites(api, self._lock.check).patch(
                json_patch.versioned(live, wanted), _PARAMETERS
            )
        else:
            ObjectWrites(api, self._lock.check).create(wanted, _PARAMETERS)
        return True

    def _free(self, number: int) -> None:
        """Deletes a slot, or without that right empties it."""
        api = self._set.slot(number)
        if (live := api.get()) and revisions.is_slot_of(live, self._set.id):
            try:
                ObjectWrites(api, self._lock.check).delete({"uid": uid_of(live)}, None, _PARAMETERS)
            except ApiError:
                self._fill(number, b"")

    def _store(self, index: Index) -> None:
        if index.text != self._set.index.text:
            self._lock.store(INDEX, index.text)


def _ended(
    index: Index, run: str, plan: Plan, state: RunState, error: BaseException | None
) -> Index:
    """Returns the index with what came of the run. One that changed nothing leaves no revision."""
    has_failed = bool(error or state.failed)
    index = index if plan.history_limit is None else replace(index, limit=plan.history_limit)
    if not index.revisions:
        return index
    *earlier, newest = index.revisions
    if newest.run == plan.undoes and not has_failed:
        return replace(index, revisions=[*earlier, replace(newest, undone=True)])
    if newest.run != run or state.revision is None:
        return index
    has_changed = error or any(e.result is not Result.UNCHANGED for e in state.done.values())
    if earlier and not has_changed and (has_failed or not state.revision.differs):
        return replace(index, revisions=earlier, last=index.last - 1)
    is_undone = bool(error and as_failure(error).code is Code.ROLLED_BACK)
    newest = replace(
        newest,
        status=FAILED if has_failed or state.revision.has_failed else SUCCEEDED,
        undone=is_undone,
    )
    return replace(index, revisions=[*earlier, newest])
