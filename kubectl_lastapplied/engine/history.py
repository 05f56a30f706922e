"""Recording a run as a revision of its ApplySet. Whatever goes wrong here is only a note."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config import revisions
from kubectl_lastapplied.core.config.revisions import FAILED, INDEX, SUCCEEDED, Index, Revision
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.values import is_terminating, uid_of
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.history import Draft
from kubectl_lastapplied.core.plan.options import WriteOptions, WriteParameters
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.lock import Lock
from kubectl_lastapplied.targets.quotas import check_room

_PARAMETERS = WriteParameters("kubectl-lastapplied-history")


class Recorder:
    """A context manager, inside the lock.

    The manifests are stored before the first write, so that a run that is killed has a revision
    too. How it ended is added on leaving.
    """

    def __init__(self, session: Session, applyset: ApplySet | None, lock: Lock) -> None:
        self._session, self._set, self._lock = session, applyset, lock
        self._execution: Execution | None = None

    def __enter__(self) -> Self:
        return self

    def begin(self, execution: Execution) -> None:
        """Is called once the lock is held."""
        self._execution, draft = execution, execution.plan.draft
        has_work = any(task.is_change or task.hook for task in execution.plan.tasks)
        applyset = self._set
        if not (applyset and draft and draft.limit and (draft.is_news or has_work)):
            return
        index = applyset.index
        with self._noting("no revision was recorded"):
            new = (t.target.ref for t in execution.plan.tasks if t.is_change and not t.live)
            check_room(self._session, applyset.parent, new)
            self._add(applyset, draft, execution.options.write)
        if applyset.index.last == index.last and index.revisions and not index.is_behind:
            with self._noting("the history does not show this run"):
                self._store(applyset, replace(index, last=index.last + 1))

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        applyset, execution = self._set, self._execution
        if not (applyset and execution) or applyset.is_deleted or self._lock.is_lost:
            return
        if execution.plan.draft or execution.plan.undoes:
            with self._noting("the history was not brought up to date"):
                before = applyset.index
                after = _ended(before, self._lock.run, execution, error).trimmed()
                self._store(applyset, after)
                for number in sorted(before.used_slots - after.used_slots):
                    self._free(applyset, number)

    @contextlib.contextmanager
    def _noting(self, consequence: str) -> Iterator[None]:
        try:
            yield
        except Failure as error:
            self._session.listener.note(f"{consequence}: {error.message}")

    def _add(self, applyset: ApplySet, draft: Draft, options: WriteOptions) -> None:
        index = applyset.index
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
            next(number for number in free if self._fill(applyset, number, part))
            for part in revisions.packed(revision, draft.snapshot)
        ]
        added = [*index.revisions, replace(revision, slots=slots)]
        ever = max(index.slots, slots[-1] + 1)
        self._store(applyset, Index(added, draft.limit, revision.number, ever))

    def _fill(self, applyset: ApplySet, number: int, part: bytes) -> bool:
        """Writes a slot, unless another object has its name."""
        api = applyset.slot(number)
        live = api.get()
        if live and (is_terminating(live) or not revisions.is_slot_of(live, applyset.id)):
            return False
        assert applyset.live
        wanted = revisions.slot_with(part, api.ref, applyset.live, live)
        if live:
            ObjectWrites(api).patch(json_patch.versioned(live, wanted), _PARAMETERS)
        else:
            ObjectWrites(api).create(wanted, _PARAMETERS)
        return True

    def _free(self, applyset: ApplySet, number: int) -> None:
        """Deletes a slot, or without that right empties it."""
        api = applyset.slot(number)
        if (live := api.get()) and revisions.is_slot_of(live, applyset.id):
            try:
                ObjectWrites(api).delete({"uid": uid_of(live)}, None, dry_run=False)
            except ApiError:
                self._fill(applyset, number, b"")

    def _store(self, applyset: ApplySet, index: Index) -> None:
        if index.text != applyset.index.text:
            self._lock.store(INDEX, index.text)


def _ended(index: Index, run: str, execution: Execution, error: BaseException | None) -> Index:
    """Returns the index with what came of the run. One that changed nothing leaves no revision."""
    plan, has_failed = execution.plan, bool(error or execution.failed)
    index = replace(index, limit=plan.draft.limit) if plan.draft else index
    if not index.revisions:
        return index
    *earlier, newest = index.revisions
    if newest.run == plan.undoes and not has_failed:
        return replace(index, revisions=[*earlier, replace(newest, undone=True)])
    if newest.run != run or plan.draft is None:
        return index
    has_changed = error or any(e.result is not Result.UNCHANGED for e in execution.done.values())
    if earlier and not has_changed and (has_failed or not plan.draft.is_news):
        return replace(index, revisions=earlier, last=index.last - 1)
    is_undone = bool(error and as_failure(error).code is Code.ROLLED_BACK)
    newest = replace(newest, status=FAILED if has_failed else SUCCEEDED, undone=is_undone)
    return replace(index, revisions=[*earlier, newest])
