"""Taking back a whole run, last write first."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.apply.definitions import Definitions
from kubectl_lastapplied.apply.order import waves
from kubectl_lastapplied.apply.pruning.applyset import ApplySet
from kubectl_lastapplied.apply.pruning.common import Kind, prune
from kubectl_lastapplied.apply.undo.objects import ObjectUndo, Undone
from kubectl_lastapplied.apply.wait.awaited import Awaited
from kubectl_lastapplied.apply.wait.gone import await_gone
from kubectl_lastapplied.apply.wait.ready import await_ready
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import Scope, is_parent, scope_on
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import DEFINITION, Ref
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.outcome import Amendment, Kept, Outcome, Result, failed
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.undo.history import History, Recorded, histories, owners_first
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.select import Target
from kubectl_lastapplied.write.delete import uid_of
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import Written


class Undo:
    def __init__(
        self, session: Session, writes: list[Recorded], options: WriteOptions, allowlist: list[Kind]
    ) -> None:
        self._session = session
        self._options = options
        self._allowlist = allowlist
        found = histories(writes)
        self._parents = [h for h in found if is_parent(h.writes[0].wanted or {})]
        self._members = owners_first(_in_order([h for h in found if h not in self._parents]))
        self._new_uids: dict[str, str] = {}
        self._refs = [history.ref for history in found]
        self._undone: list[tuple[Resource, Undone]] = []

    def outcomes(self) -> Iterator[Outcome]:
        """One object at a time, since a replace has to hear Ctrl-C."""
        self._session.listener.expect(len(self._members))
        sets = [self._reopened(history) for history in self._parents]
        for history in self._members:
            yield self._undo(history.under(self._new_uids))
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
            definitions = Definitions(self._session, self._options, self._refs)
            live = context.api.get()
            context.target = replace(context.target, live=live)
            definitions.before(context)
            undone = ObjectUndo(context, history, self._options, self._allowlist).run(live)
            self._undone.append((resource, undone))
            if (old := uid_of(history.before)) and (new := uid_of(undone.live)):
                self._new_uids[old] = new
            if undone.outcome.changed and undone.live:
                definitions.after(context, Written(undone.outcome.result, live, undone.live))
                definitions.settle()
            return undone.outcome

        return attempt(self._session, Target(resource, history.ref), work)

    def _resource(self, ref: Ref) -> Resource:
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


def _in_order(found: list[History]) -> list[History]:
    """Moves to the front what others need: changed CRDs, and the pruned in an apply's order."""
    first = {
        index: each.ref
        for index, each in enumerate(found)
        if each.before and (each.ref.group_kind == DEFINITION or not each.since_deletion)
    }
    order = [index for wave in waves(first) for index in wave]
    return [found[index] for index in order] + [h for i, h in enumerate(found) if i not in first]
