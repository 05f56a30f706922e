"""Writing an ApplySet's parent, which lists the kinds and namespaces of the members."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import is_outage
from kubectl_lastapplied.core.config.annotation import with_annotation
from kubectl_lastapplied.core.config.applyset_parent import Contents, contents_of, parent_with
from kubectl_lastapplied.core.config.release_state import LOCK, STATE
from kubectl_lastapplied.core.guard.model import Allow, Facts, Purpose
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.model.ref import NAMESPACE, POD, GroupKind, Ref
from kubectl_lastapplied.core.model.values import (
    Live,
    dig,
    is_terminating,
    version_of,
    with_metadata,
)
from kubectl_lastapplied.core.outcome import Kept, Outcome, Result
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.state import RunState
from kubectl_lastapplied.engine.writer import Conflict, retrying
from kubectl_lastapplied.plan.model import (
    DeleteSet,
    ListKinds,
    Record,
    Remember,
    RestoreParent,
    UnlistKinds,
)
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.select import Target

# kubectl's, so that it can go on with the same parent without a conflict.
_MANAGER = "kubectl-applyset"


def record(
    op: Record, applyset: ApplySet | None, backend: Backend, state: RunState
) -> Outcome | None:
    """Carries out an operation on the parent, and returns its outcome if it is an item."""
    if applyset is None or (isinstance(op, RestoreParent) and applyset.live is None):
        assert isinstance(op, RestoreParent)
        return Outcome(op.parent, Result.UNCHANGED)
    parent = _Parent(applyset, backend, state)
    match op:
        case ListKinds():
            parent.write(lambda now: now | op.contents)
        case Remember():
            backend.lock.store(STATE, op.state.text)
        case UnlistKinds():
            parent.unlist(op)
        case DeleteSet() if not state.failed:
            return attempt(applyset.session, applyset.context.target, parent.delete_set)
        case RestoreParent():
            work = partial(parent.restore, op)
            outcome = attempt(applyset.session, applyset.context.target, work)
            if not (outcome.error and is_outage(outcome.error)):
                return outcome
            applyset.session.await_server(backend.options.timeout)
            return attempt(applyset.session, applyset.context.target, work)
    return None


class _Parent:
    def __init__(self, applyset: ApplySet, backend: Backend, state: RunState) -> None:
        self._set, self._session, self._backend, self._state = (
            applyset,
            applyset.session,
            backend,
            state,
        )
        self._writer = backend.writer(applyset.context)

    def unlist(self, op: UnlistKinds) -> None:
        """An object that takes its time to go stays listed, so that a later run can wait for it."""

        def is_gone(ref: Ref) -> bool:
            if (done := self._state.done.get(ref.key)) is None:
                return False
            lingers = dig(done.after, "metadata", "finalizers") or ref.group_kind in (
                NAMESPACE,
                POD,
            )
            is_deleted = done.result is Result.PRUNED or is_terminating(done.after)
            return done.step.leaves_set or (is_deleted and (op.is_awaited or not lingers))

        members = Contents.of(itertools.filterfalse(is_gone, op.members), self._set.parent)
        self._shrink_to(op.input | members, op.searched)

    def delete_set(self, context: ObjectContext) -> Outcome:
        if self._delete():
            return context.outcome(Result.PRUNED)
        context.note("kept, since it is marked against deletion or you may not delete it")
        return context.outcome(Result.UNCHANGED, Kept())

    def restore(self, op: RestoreParent, context: ObjectContext) -> Outcome:
        searched, done = self._set.contents, self._state.done
        gone = {key for key in done if done[key].result is Result.PRUNED}
        found = [each for each in self._set.members(searched) if not is_terminating(each.live)]
        members = [each.ref for each in found if each.ref.key not in gone]
        if op.before is None and not members and self._delete():
            return context.outcome(Result.PRUNED)
        contents = contents_of(op.before) | Contents.of(members, op.parent)
        self._shrink_to(contents, searched)
        if op.before is None and members:
            context.note("kept, since the set still has members")
        if contents != op.found:
            return context.outcome(Result.CONFIGURED)
        return context.outcome(Result.UNCHANGED, None if op.before else Kept())

    def _shrink_to(self, contents: Contents, searched: Contents) -> None:
        """Removes what was `searched` and has no members left. That comes after the last delete."""
        contents |= Contents(frozenset(filter(self._is_dormant, searched.kinds - contents.kinds)))
        if any(self._session.resource_of(kind) is None for kind in contents.kinds):
            contents |= Contents(namespaces=searched.namespaces)
        self.write(lambda now: contents | (now - searched))

    def _delete(self) -> bool:
        """Deletes the history and the parent, and with it the lock. Says if that was allowed."""
        live = self._set.live
        if not (live and isinstance(guard(live, None, Purpose(), Facts()), Allow)):
            return False
        try:
            for slot in self._set.stored_slots():
                target = Target(self._set.context.target.resource, Ref.of(slot))
                writer = self._backend.writer(ObjectContext(self._session, target))
                writer.delete_once(slot, None, is_versioned=False, is_shown=False)
            # An undo must bring neither the lock back, nor how far a `delete` had come.
            state = replace(self._set.state, unfinished=None).text
            before = with_annotation(with_annotation(live, LOCK, None), STATE, state)
            self._writer.delete_once(Live(before), None, is_versioned=False)
        except ApiError as error:
            if error.status != 403:
                raise
            return False
        self._backend.lock.forget()
        return True

    def _is_dormant(self, kind: GroupKind) -> bool:
        if crd := self._set.dormant_crd(kind):
            self._session.listener.note(
                f"no {kind[1]} was pruned, since {crd.label} serves no version"
            )
        return crd is not None

    def write(self, change: Callable[[Contents], Contents]) -> None:
        applyset, writer = self._set, self._writer

        def attempt(now: Conflict) -> Conflict | None:
            live, contents = now.live, change(contents_of(now.live))
            # A parent that the lock has just created is not yet applied.
            if live and contents == contents_of(live) and apply_manager(live, _MANAGER):
                return None
            body = parent_with(applyset.parent, live, contents)
            sent = with_metadata(body, resourceVersion=version_of(live)) if live else body
            parameters = writer.options.on_server._replace(manager=_MANAGER, validation=None)
            request = partial(writer.requests.apply, sent, parameters, force=True)
            try:
                after = writer.send(live, body, request, is_shown=False).live
            except ApiError as error:
                if not error.has_status(409):
                    raise
                return Conflict(applyset.context.api.get())
            # A prediction has only the fields that were sent.
            applyset.live = after if "uid" in after["metadata"] else live
            return None

        with applyset.naming_the_parent():
            retrying(applyset.live, attempt)
