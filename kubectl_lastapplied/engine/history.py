"""Recording a run as a revision of its ApplySet. Whatever goes wrong here is only a note."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config import revisions
from kubectl_lastapplied.core.config.revisions import FAILED, INDEX, SUCCEEDED, Index, Revision
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.values import is_terminating, uid_of
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.history import Draft
from kubectl_lastapplied.core.plan.options import WriteParameters
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.state import RunState
from kubectl_lastapplied.plan.model import Plan
from kubectl_lastapplied.state.applyset import ApplySet, check_room

_PARAMETERS = WriteParameters("kubectl-lastapplied-history")


class Recorder:
    """The manifests are stored before the first write, so that a killed run has a revision too."""

    def __init__(self, applyset: ApplySet, backend: Backend) -> None:
        self._session, self._set, self._lock = applyset.session, applyset, backend.lock
        self._options = backend.options

    def add(self, draft: Draft, plan: Plan, state: RunState) -> None:
        index, state.revision = self._set.index, draft
        with self._noting("no revision was recorded"):
            new = (task.ref for task in plan.tasks if task.is_change and not task.live)
            check_room(self._session, self._set.parent, new)
            self._add(draft)
        if self._set.index.last == index.last and index.revisions and not index.is_behind:
            with self._noting("the history does not show this run"):
                self._store(replace(index, last=index.last + 1))

    def close(self, plan: Plan, state: RunState, error: BaseException | None) -> None:
        """Adds how the run has ended, and drops the revisions that are over the limit."""
        if plan.history_limit is None and not plan.undoes:
            return
        with self._noting("the history was not brought up to date"):
            before = self._set.index
            after = _ended(before, self._lock.run, plan, state, error).trimmed()
            self._store(after)
            for number in sorted(before.used_slots - after.used_slots):
                self._free(number)

    @contextlib.contextmanager
    def _noting(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Failure as error:
            self._session.listener.note(f"{consequence}: {error.message}")

    def _add(self, draft: Draft) -> None:
        index, options = self._set.index, self._options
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
        free = (number for number in itertools.count() if number not in index.used_slots)
        slots = [
            next(number for number in free if self._fill(number, part))
            for part in revisions.packed(revision, draft.snapshot)
        ]
        added = [*index.revisions, replace(revision, slots=slots)]
        ever = max(index.slots, slots[-1] + 1)
        self._store(Index(added, draft.limit, revision.number, ever))

    def _fill(self, number: int, part: bytes) -> bool:
        """Writes a slot, unless another object has its name."""
        api = self._set.slot(number)
        live = api.get()
        if live and (is_terminating(live) or not revisions.is_slot_of(live, self._set.id)):
            return False
        assert self._set.live
        wanted = revisions.slot_with(part, api.ref, self._set.live, live)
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
    newest = replace(newest, status=FAILED if has_failed else SUCCEEDED, undone=is_undone)
    return replace(index, revisions=[*earlier, newest])
