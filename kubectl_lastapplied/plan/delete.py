"""The plan of `delete`: a prune of all members between the delete hooks, and then the parent."""

import contextlib
from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation, hooks, revisions
from kubectl_lastapplied.core.config.applyset_parent import Contents, set_of
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.guard.references import needs_of
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import NAMESPACE, Key, Ref
from kubectl_lastapplied.core.ownership.authors import labellers
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.order import Phase
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.model import (
    DeleteSet,
    ListKinds,
    Op,
    Plan,
    Remember,
    Stage,
    Task,
    Wait,
    tasks_in,
)
from kubectl_lastapplied.plan.prune import deletions, strays
from kubectl_lastapplied.plan.release import running, stored_hooks
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.helm_records import kept_records, notes_on_records
from kubectl_lastapplied.targets.select import Target

_WAY_OUT = "to delete the set without its hooks, give --no-hooks"


class DeletePlanner:
    def __init__(
        self, session: Session, parent: Ref, options: RunOptions, *, runs_hooks: bool
    ) -> None:
        self._session, self._options, self._runs_hooks = session, options, runs_hooks
        self._set = ApplySet(session, parent)
        self.applyset: ApplySet | None = self._set

    def plan(self) -> Plan:
        applyset, options, parent = self._set, self._options, self._set.parent
        applyset.require()
        records = kept_records(applyset)
        finder = FactFinder(self._session, Outlook({Ref.of(each).key: each for each in records}))
        state = applyset.state
        tasks = self._hooks(finder) if self._runs_hooks and state.unfinished != "deleted" else []
        before, after = (running(tasks, e, "delete", _WAY_OUT) for e in (Phase.PRE, Phase.POST))
        newest = None
        with contextlib.suppress(Failure):
            newest = applyset.index.current
        manager = (newest and newest.field_manager) or options.write.on_server.manager
        spared = {
            parent.key,
            *(t.ref.key for t in tasks if t.hook and t.hook.is_deleted_on_success),
        }
        found = applyset.members(applyset.contents, manager)
        # Members with a record show who applied the set, and so speak for those without one.
        witnesses = [e for e in found if e.ref.key in spared or annotation.read_own(e.existing)]
        witnesses = witnesses or self._sole_appliers(found, manager)
        unlabelled, is_whole = self._strays(finder, found, spared)
        notes = []
        if state.unfinished == "delete" and before and not is_whole:
            # They may need what has gone since.
            before, notes = [], ["the pre-delete hooks ran in the `delete` that this one finishes"]
        purpose = Purpose(is_uninstall=True, allowed=options.allowed, cascade=options.write.cascade)
        # What the post-delete hooks are, what their pods name and where they run goes after them.
        late = {task.ref.key for task in tasks_in(after)}
        late |= {need for t in tasks_in(after) if t.step for need in needs_of(t.step.wanted)}
        late |= {(*NAMESPACE, "", key[2]) for key in late}
        home = (*NAMESPACE, "", parent.namespace)

        def prune(keys: set[Key], *, waits: bool) -> list[Op]:
            write = replace(options.write, field_manager=manager)
            members = [each for each in found if each.ref.key in keys - spared]
            return deletions(
                finder, members, witnesses, replace(options, waits=waits, write=write), purpose
            )

        # A post-delete hook starts once the members are gone.
        waits = options.waits or bool(after)
        ops: list[Op] = [Remember(replace(state, unfinished="delete"))] if before else []
        ops += prune({each.ref.key for each in found} - late - {home}, waits=waits)
        ops += [*after, Remember(replace(state, unfinished="deleted"))]
        ops += [*prune(late - {home}, waits=waits), Stage.of(unlabelled)]
        # The parent would go with its Namespace, so it is deleted at once, and the wait comes last.
        last = prune({home}, waits=False)
        ops += [*last, DeleteSet(parent)]
        ops += [Wait(gone=[task.ref for task in tasks_in(last)])] if options.waits else []
        return Plan(
            [ListKinds(Contents.of((task.ref for task in tasks), parent)), *before],
            ops,
            outlook=finder.outlook,
            notes=[*notes, *notes_on_records(applyset, records)],
            state=state,
            final_state=state,
            needs_lock=True,
        )

    def _sole_appliers(self, members: list[Target], manager: str) -> list[Target]:
        """Where no member has an annotation, takes the one manager that applied them all."""
        names = {each.name for member in members for each in labellers(member.existing)}
        known = [
            m for m in members if any(each.is_applier(manager) for each in labellers(m.existing))
        ]
        if len(names) > 1 and not known:
            raise Failure(
                Code.APPLYSET,
                f"it is not known which of {', '.join(sorted(names))} applied the set; name it "
                "with --field-manager, or let the members go with `forget --applyset NAME --all`",
            )
        return known or members

    def _strays(
        self, finder: FactFinder, members: list[Target], spared: set[Key]
    ) -> tuple[list[Task], bool]:
        applyset = self._set
        if dormant := next(filter(None, map(applyset.dormant_crd, applyset.contents.kinds)), None):
            cause = f"its members cannot be listed, since {dormant.label} serves no version"
            raise Failure(Code.APPLYSET, f"the set is not deleted: {cause}")
        return strays(finder, applyset, {each.ref.key for each in members} | spared)

    def _hooks(self, finder: FactFinder) -> list[Task]:
        """Plans the delete hooks of the current revision. None of them outlasts the set."""
        applyset = self._set
        try:
            index, state = applyset.index, applyset.state
            stored = applyset.snapshot(index.current).manifests if index.current else []
            is_other = state.delete_hooks not in (None, revisions.hash_of_delete_hooks(stored))
            if is_other and (index.is_behind or not index.current):
                raise Failure(Code.REVISION, "the input had delete hooks that no revision has")
            if not (index.limit or state.digest or state.unfinished):
                raise Failure(Code.REVISION, "no record says whether the input had delete hooks")
            manifests = applyset.manifests(index.current) if index.current else []
        except Failure as error:
            way_on = "apply the input again with a history, or delete without them with --no-hooks"
            raise Failure(error.code, f"{error.message}; {way_on}") from None
        due = [m for m in manifests if revisions.delete_hooks_among([m.value])]
        tasks = []
        for task in stored_hooks(finder, applyset, due, self._options.write):
            # A Secret or account that is a member already goes with the other members.
            is_pruned = set_of(task.live) == applyset.id and not hooks.runs_once(task.config)
            hook = task.hook and task.hook._replace(is_deleted_on_success=not is_pruned)
            tasks.append(replace(task, hook=hook, hint="a hook that --no-hooks leaves out"))
        return tasks
