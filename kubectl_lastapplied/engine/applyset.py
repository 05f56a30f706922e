"""Writing an ApplySet's parent, which lists the kinds and namespaces of the members."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config.annotation import with_annotation
from kubectl_lastapplied.core.config.applyset_parent import (
    Contents,
    contents_of,
    parent_with,
)
from kubectl_lastapplied.core.config.release_state import LOCK, ReleaseState
from kubectl_lastapplied.core.config.revisions import is_slot_of
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import CRD, GroupKind, Ref
from kubectl_lastapplied.core.model.values import Live, version_of, with_metadata
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions, WriteParameters
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.delete import delete
from kubectl_lastapplied.engine.dependents import Remaining
from kubectl_lastapplied.engine.result import Conflict
from kubectl_lastapplied.engine.sending import send
from kubectl_lastapplied.engine.writer import retrying
from kubectl_lastapplied.targets.applyset import StoredSet
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target

# kubectl's, so that it can go on with the same parent without a conflict.
_MANAGER = "kubectl-applyset"


class ApplySet(StoredSet):
    is_deleted = False

    @property
    def state(self) -> ReleaseState:
        return ReleaseState.on(self.live)

    def add(self, contents: Contents, options: WriteOptions) -> None:
        """Lists more kinds and namespaces. That comes before a member's write."""
        self._record(lambda now: now | contents, options)

    def shrink_to(self, contents: Contents, searched: Contents, options: WriteOptions) -> None:
        """Removes what was `searched` and has no members left. That comes after the last delete."""
        contents |= Contents(frozenset(filter(self._is_dormant, searched.kinds - contents.kinds)))
        if any(self._session.resource_of(kind) is None for kind in contents.kinds):
            contents |= Contents(namespaces=searched.namespaces)
        self._record(lambda now: contents | (now - searched), options)

    def delete(self, options: WriteOptions) -> bool:
        """Deletes the history and the parent, and with it the lock. Says if that was allowed."""
        assert self.live
        step = Step(Operation.DELETE, self.live, deletion=Deletion(Purpose.PRUNE))
        if Remaining(self._session, {}).guarded(step).operation is Operation.KEEP:
            return False
        try:
            self._delete_history(options)
            # An undo must not bring the lock back.
            unlocked = Live(with_annotation(self.live, LOCK, None))
            delete(self.context, unlocked, options, None, is_versioned=False)
        except ApiError as error:
            if error.status != 403:
                raise
            return False
        self.is_deleted = not options.is_dry
        return True

    def _delete_history(self, options: WriteOptions) -> None:
        """What cannot be found or deleted here is left to the garbage collector."""
        with contextlib.suppress(Failure):
            for api in map(self.slot, range(self.index.slots)):
                if (live := api.get()) and is_slot_of(live, self.id):
                    context = ObjectContext(self._session, Target(api.resource, api.ref))
                    delete(context, live, options, None, is_shown=False)

    def _is_dormant(self, kind: GroupKind) -> bool:
        """Whether its CRD serves no version for now, so that its members could not be listed."""
        crds = self._session.resource_of(CRD)
        if self._session.resource_of(kind) or not crds:
            return False
        with contextlib.suppress(ApiError):
            for live in self._session.objects(crds, ""):
                if (live["spec"]["group"], live["spec"]["names"]["kind"]) == kind:
                    self._session.listener.note(
                        f"no {kind[1]} was pruned, since {Ref.of(live).label} serves no version"
                    )
                    return True
        return False

    def _record(self, change: Callable[[Contents], Contents], options: WriteOptions) -> None:
        def attempt(now: Conflict) -> Conflict | None:
            live, contents = now.live, change(contents_of(now.live))
            # A parent that the lock has just created is not yet applied.
            is_current = live and contents == contents_of(live) and apply_manager(live, _MANAGER)
            if is_current or options.dry_run is DryRun.CLIENT:
                return None
            body = parent_with(self.parent, live, contents)
            sent = with_metadata(body, resourceVersion=version_of(live)) if live else body
            parameters = WriteParameters(_MANAGER, options.is_dry)
            request = partial(ObjectWrites(self.context.api).apply, sent, parameters, force=True)
            try:
                receipt = send(self.context, options, live, body, request, is_shown=False)
            except ApiError as error:
                if not error.has_status(409):
                    raise
                return Conflict(self.context.api.get())
            self.live = self.live if options.is_dry else receipt.live
            return None

        with self.naming_the_parent():
            retrying(self.live, attempt)

    @contextlib.contextmanager
    def naming_the_parent(self) -> Iterator[None]:
        try:
            yield
        except Failure as error:
            if error.code in (Code.LOCKED, Code.APPLYSET):
                raise
            message = f"the ApplySet {self.parent.described}: {error.message}"
            raise Failure(error.code, message) from None
