"""The plan of an undo or a rollback, from a run's undo file."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session, is_outage
from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.applyset_parent import Contents, contents_of, is_parent
from kubectl_lastapplied.core.config.labels import is_bookkeeping, is_install_record
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Live, dig, is_terminating, uid_of
from kubectl_lastapplied.core.outcome import Amendment, Kept, Outcome, Result, failed
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.references import has_come_to_need
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.plan.undo import (
    ACCOUNT_UID,
    ObjectUndo,
    UndoFacts,
    held_by_finalizers,
    undo_order,
)
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.undo.history import History, histories
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.dependents import owned_pvcs
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import Role, RunPlan, Stage, Task
from kubectl_lastapplied.engine.planners.install import deleting_records
from kubectl_lastapplied.engine.planners.stuck_pods import stuck_pod_stages
from kubectl_lastapplied.engine.step import Done
from kubectl_lastapplied.local.journal import UndoFile
from kubectl_lastapplied.targets.context import ObjectContext, attempt, autoscaler_of
from kubectl_lastapplied.targets.select import Selected, Target, with_live

_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts", True)


class UndoPlanner:
    def __init__(
        self,
        session: Session,
        file: UndoFile,
        options: RunOptions,
        applyset: ApplySet | None = None,
        failed_plan: RunPlan | None = None,
    ) -> None:
        """A rollback gives the set whose lock it holds, and the plan of the run that failed."""
        self._session, self._file, self._options = session, file, options
        self._failed_plan = failed_plan
        self._execution: Execution | None = None
        self._seen: dict[Key, tuple[Live, Live | None]] = {}
        """Each object as its step found it, and as it was before the run."""
        self._needed: set[Key] = set()
        self._held: list[Ref] = []
        self._postponed: set[Key] = set()
        """What is deleted only once the `_held` objects are gone."""
        found = histories(file.writes)
        self._parent = next((h for h in found if is_parent(h.writes[0].wanted or {})), None)
        records = [each for each in found if is_install_record(each.writes[0].wanted)]
        self._own_records = [each for each in records if each.before is None]
        self._members = [each for each in found if each is not self._parent and each not in records]
        parent = file.applyset or (self._parent.ref if self._parent else None)
        if parent and not applyset:
            applyset = ApplySet(session, parent)
            # A set that is gone, with all that the run made, is not brought back for its lock.
            applyset = applyset if applyset.live else None
        self.applyset = applyset
        self.before_planning: Callable[[], None] = lambda: None
        """A check that has to be made again after a wait for the lock."""

    def await_unanswered(self, seconds: float) -> list[Ref]:
        """Gives the writes that have no answer time to land, and returns those that have not."""
        pending = [each for each in self._members if not each.writes[-1].is_answered]

        def have_landed() -> bool:
            pending[:] = [
                history
                for history, now in zip(pending, self._read(pending), strict=True)
                if isinstance(now, Outcome) or not history.writes[-1].has_landed(now.live)
            ]
            return not pending

        poll_until(have_landed, seconds, 0.25)
        return [each.ref for each in pending]

    def plan(self) -> RunPlan:
        self.before_planning()
        applyset, members = self.applyset, self._members
        tasks = [
            Task(target, partial(self._step, history))
            for history, target in zip(members, self._read(members), strict=True)
        ]
        for history, task in zip(members, tasks, strict=True):
            if is_bookkeeping(history.before or {}):
                task.role, task.is_journaled, task.hint = Role.OPTIONAL, False, "not undone"
        order = undo_order(members)
        held, postponed = held_by_finalizers(members, [task.live for task in tasks], order)
        self._held = [members[index].ref for index in held]
        self._postponed = {members[index].ref.key for index in postponed}
        first, last = (
            _stage([[tasks[i] for i in batch if (i in postponed) is is_late] for batch in order])
            for is_late in (False, True)
        )
        finalizers = Stage(awaits=self._held, awaits_deletion=bool(held))
        others = self._failed_plan.tasks if self._failed_plan else []
        objects = {t.target.ref.key: t.live for t in [*others, *tasks] if t.live}
        state = applyset.state if applyset else ReleaseState()
        stuck_pods = partial(stuck_pod_stages, self._session, self._options.write)
        records = partial(deleting_records, self._session, self._own_records, members)
        return RunPlan(
            [self._follow, first, stuck_pods, finalizers, last, records],
            checks=[self._waits] if self._options.waits else [],
            objects={key: obj for key, obj in objects.items() if not is_terminating(obj)},
            notes=[] if self._file.writes else ["the run changed nothing"],
            contents=contents_of(self._parent.before if self._parent else None),
            state=state if state.run == self._file.run else replace(state, run=None),
            final_state=replace(state, run=None),
            needs_lock=True,
            finish=partial(self._restore_parent, applyset.contents if applyset else Contents()),
            undoes=self._file.run,
            is_undo=True,
        )

    def _read(self, found: list[History]) -> list[Selected]:
        def target(history: History) -> Selected:
            ref = history.ref
            try:
                return Target(self._session.discovery.for_kind(ref.api_version, ref.kind), ref)
            except Failure as error:
                if error.code is not Code.UNKNOWN_KIND:
                    return failed(ref, error)
            if history.before is None:
                return Outcome(ref, Result.UNCHANGED)
            # Its CRD may be about to come back.
            return Target(
                Resource(ref.api_version, ref.kind, "", bool(ref.namespace)), ref, is_served=False
            )

        targets = list(map(target, found))
        read = with_live(self._session, targets)
        if any(isinstance(each, Outcome) and each.error and is_outage(each.error) for each in read):
            self._session.await_server(self._options.write.timeout)
            read = with_live(self._session, list(map(target, found)))
        return read

    def _step(
        self, history: History, context: ObjectContext, live: Live | None, refused: Sequence[Path]
    ) -> Step:
        context.api.hide(live, history.before, *(each.wanted for each in history.writes))
        failures = self._execution.failed if self._execution else set()
        stuck = [each.label for each in self._held if each.key in failures]
        if live and stuck and history.ref.key in self._postponed:
            raise Failure(Code.TERMINATING, f"not deleted, since {stuck[0]} may need it to go away")
        is_scaled = live is not None and dig(live, *REPLICAS) is not None
        self._seen |= {history.ref.key: (live, history.before)} if live else {}
        facts = UndoFacts(
            # A rollback has to get the old version running, whoever has scaled it meanwhile.
            keeps_replicas=bool(
                self._failed_plan or (live and is_scaled and autoscaler_of(context, live))
            ),
            owns_pvcs=bool(live and history.was_deleted and owned_pvcs(self._session, live)),
            user=self._user_of(live) if live and history.before is None else None,
            account_uid=self._account_uid(history.before),
            refused=tuple(refused),
        )
        history = history.under(self._owner_uids(history))
        schema = context.schema if context.target.is_served else UNKNOWN
        options = self._options
        return ObjectUndo(history, schema, facts, options.write, options.allowed).plan(live)

    def _follow(self, execution: Execution) -> list[Stage]:
        self._execution = execution
        return []

    def _user_of(self, live: Live) -> str | None:
        """Finds an object that could not go back and needs this one, or is in turn needed so."""
        failures, key = self._execution.failed if self._execution else set(), Ref.of(live).key
        for other in sorted((failures | self._needed) & self._seen.keys() - {key}):
            obj, before = self._seen[other]
            if has_come_to_need(obj, before, live):
                self._needed.add(key)
                return Ref.of(obj).label
        return None

    def _owner_uids(self, history: History) -> dict[str, str]:
        """Finds the new uid of each of its owners that an undo has brought back."""
        wanted = {each["uid"] for each in history.former_owners}
        owners = [h for h in self._members if uid_of(h.before) in wanted] if wanted else []
        return {
            uid_of(owner.before): uid_of(now.live)
            for owner, now in zip(owners, self._read(owners), strict=True)
            if isinstance(now, Target) and now.live
        }

    def _account_uid(self, secret: Live | None) -> str | None:
        annotations = annotations_of(secret)
        if not (secret and secrets.is_secret(secret) and ACCOUNT_UID in annotations):
            return None
        name = str(annotations.get("kubernetes.io/service-account.name"))
        with contextlib.suppress(Failure):
            ref = _ACCOUNTS.ref(Ref.of(secret).namespace, name)
            return (
                account["metadata"]["uid"]
                if (account := self._session.api(_ACCOUNTS, ref).get())
                else None
            )
        return None

    def _waits(self, execution: Execution) -> list[Stage]:
        """An undo waits for what it put back, and a rollback for all that had been ready."""
        refs = [execution.targets[key].ref for key in execution.done if key not in execution.failed]
        if self._failed_plan is None:
            return [Stage(awaits=refs, is_verdict=True, awaits_deletion=True)]
        ready_when = self._options.wait.ready_when
        were_ready = {
            task.target.ref.key: task.target
            for task in self._failed_plan.tasks
            if isinstance(task.target, Target)
            and task.live
            and not hooks.is_hook(task.live)
            and rules.can_change(task.live, ready_when)
            and rules.status_of(task.live, ready_when).is_ready
        }
        # Also objects that were not written, since a ConfigMap can break its readers.
        untouched = [
            t
            for k, t in were_ready.items()
            if k not in execution.done and k not in execution.failed
        ]
        for now in with_live(self._session, untouched):
            if isinstance(now, Outcome):
                execution.report(Amendment(now.ref, False, now.error))
            elif now.live:
                execution.targets[now.ref.key] = now
                execution.done[now.ref.key] = Done(
                    Result.UNCHANGED, now.live, now.live, step=Step(Operation.NONE, now.live)
                )
        deleted = [ref for ref in refs if execution.done[ref.key].result is Result.PRUNED]
        awaits = [each.ref for each in were_ready.values()] + deleted
        return [Stage(awaits=awaits, awaits_deletion=True, awaits_all=True)]

    def _restore_parent(self, first: Contents, execution: Execution) -> None:
        """Gives the parent what it listed, and the members that stay. An empty new one goes."""
        history, applyset, options = self._parent, self.applyset, self._options.write
        if history is None:
            return
        if applyset is None or applyset.live is None:
            execution.report(Outcome(history.ref, Result.UNCHANGED))
            return

        def work(context: ObjectContext) -> Outcome:
            searched = applyset.contents
            gone = {key for key, done in execution.done.items() if done.result is Result.PRUNED}
            found = [m for m in applyset.members(searched) if not is_terminating(m.live)]
            members = [each.ref for each in found if each.ref.key not in gone]
            if history.before is None and not members and applyset.delete(options):
                return context.outcome(Result.PRUNED)
            contents = contents_of(history.before) | Contents.of(members, history.ref)
            applyset.shrink_to(contents, searched, options)
            if history.before is None and members:
                context.note("kept, since the set still has members")
            if contents != first:
                return context.outcome(Result.CONFIGURED)
            return context.outcome(Result.UNCHANGED, None if history.before else Kept())

        outcome = attempt(self._session, applyset.context.target, work)
        if outcome.error and is_outage(outcome.error):
            self._session.await_server(options.timeout)
            outcome = attempt(self._session, applyset.context.target, work)
        execution.failed |= {outcome.ref.key} if outcome.error else set()
        execution.report(outcome)


def _stage(batches: list[list[Task]]) -> Stage:
    positions = itertools.count()
    order = [[next(positions) for _ in batch] for batch in batches if batch]
    return Stage(tasks=[task for batch in batches for task in batch], order=lambda _: order)
