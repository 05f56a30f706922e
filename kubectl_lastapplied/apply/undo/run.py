"""Taking back a whole run, last write first."""

from collections.abc import Iterator

from kubectl_lastapplied.apply.pruning.applyset import ApplySet
from kubectl_lastapplied.apply.pruning.common import Kind, prune
from kubectl_lastapplied.apply.undo.objects import ObjectUndo, Undone
from kubectl_lastapplied.apply.wait.awaited import Awaited
from kubectl_lastapplied.apply.wait.gone import await_gone
from kubectl_lastapplied.apply.wait.ready import await_ready
from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import Scope, is_parent, scope_on
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import GroupKind, Ref, group_of, kinds_defined_by
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.outcome import Amendment, Kept, Outcome, Result, failed
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.undo.history import History, Recorded, histories
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.select import Target
from kubectl_lastapplied.write.options import WriteOptions

_SERVED_WITHIN_SECONDS = 10


class Undo:
    def __init__(
        self, session: Session, writes: list[Recorded], options: WriteOptions, allowlist: list[Kind]
    ) -> None:
        self._session = session
        self._options = options
        self._allowlist = allowlist
        found = histories(writes)
        self._parents = [h for h in found if is_parent(h.writes[0].wanted or {})]
        self._members = [history for history in found if history not in self._parents]
        self._redefined: set[GroupKind] = set()
        self._undone: list[tuple[Resource, Undone]] = []

    def outcomes(self) -> Iterator[Outcome]:
        """One object at a time, since a replace has to hear Ctrl-C."""
        self._session.listener.expect(len(self._members))
        sets = [self._reopened(history) for history in self._parents]
        for history in self._members:
            yield self._undo(history)
            self._session.listener.advance()
        for history, (applyset, first) in zip(self._parents, sets, strict=True):
            yield self._restored(history, applyset, first)

    def await_ready(self, wait: WaitOptions) -> list[Amendment]:
        """Waits for all that is now as it was, but not for what is kept as the run left it."""
        awaited = [
            Awaited(resource, each.outcome.ref, each.live, each.outcome.changed)
            for resource, each in self._undone
            if each.live
        ]
        return await_ready(self._session, awaited, wait)

    def await_gone(self) -> list[Amendment]:
        deleted = [
            Awaited(resource, each.outcome.ref, each.deleted)
            for resource, each in self._undone
            if each.deleted
        ]
        return await_gone(self._session, deleted, self._options.timeout)

    def _undo(self, history: History) -> Outcome:
        try:
            resource = self._resource(history.ref)
        except Failure as error:
            is_gone = error.code is Code.UNKNOWN_KIND and history.before is None
            return Outcome(history.ref, Result.UNCHANGED) if is_gone else failed(history.ref, error)

        def work(context: ObjectContext) -> Outcome:
            undone = ObjectUndo(context, history, self._options, self._allowlist).run()
            self._undone.append((resource, undone))
            if undone.outcome.result is Result.CREATED and undone.live:
                self._redefined.update((group_of(v), k) for v, k in kinds_defined_by(undone.live))
            return undone.outcome

        return attempt(self._session, Target(resource, history.ref), work)

    def _resource(self, ref: Ref) -> Resource:
        """Waits for a kind whose CRD has only just been created again."""

        def is_served() -> bool:
            self._session.discovery.refresh()
            return self._session.serves(ref.api_version, ref.kind)

        if ref.group_kind in self._redefined and not self._options.is_dry:
            poll_until(is_served, _SERVED_WITHIN_SECONDS)
        return self._session.discovery.for_kind(ref.api_version, ref.kind)

    def _reopened(self, history: History) -> tuple[ApplySet, Live | None]:
        """Widens a set to what it had, before any member comes back."""
        applyset = ApplySet(self._session, history.ref)
        first = applyset.live
        if first and history.before:
            applyset.widen(scope_on(history.before), self._options)
        return applyset, first

    def _restored(self, history: History, applyset: ApplySet, first: Live | None) -> Outcome:
        """Narrows a set to what it had and the members that stay. An empty new one goes."""

        def work(context: ObjectContext) -> Outcome:
            if first is None:
                return context.outcome(Result.UNCHANGED)
            gone = {u.outcome.ref.key for _, u in self._undone if u.deleted}
            members = [m.ref for m in applyset.members(applyset.scope) if m.ref.key not in gone]
            if history.before is None and not members:
                return prune(context, self._options)
            scope = scope_on(history.before) | Scope.of(members, history.ref)
            applyset.narrow(scope, self._options)
            if history.before is None:
                context.note("kept, since the set still has members")
            if scope != scope_on(first):
                return context.outcome(Result.CONFIGURED)
            return context.outcome(Result.UNCHANGED, None if history.before else Kept())

        target = Target(self._resource(history.ref), history.ref, live=applyset.live)
        return attempt(self._session, target, work)
