"""The plan of an undo, or of --rollback-on-failure, from a run's undo file."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session, is_outage
from kubectl_lastapplied.core.config import helm, hooks, secrets
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.applyset_parent import Contents, contents_of, is_parent, set_of
from kubectl_lastapplied.core.config.labels import HELM_RECORD_OF, is_bookkeeping, is_install_record
from kubectl_lastapplied.core.config.release_state import DELETING, ReleaseState
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Live, Object, is_terminating, uid_of
from kubectl_lastapplied.core.outcome import Outcome, Result, failed
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.plan.options import RunOptions, way_back
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.plan.undo import (
    ACCOUNT_UID,
    ObjectUndo,
    UndoFacts,
    check_stored,
    held_by_finalizers,
    held_by_old_pods,
    one_way_fields,
    undo_order,
)
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.undo.history import History, histories
from kubectl_lastapplied.core.undo.reversal import with_former_owners
from kubectl_lastapplied.local.journal import UndoFile
from kubectl_lastapplied.local.unfinished import Journals
from kubectl_lastapplied.plan.facts import Outlook, rolling_among
from kubectl_lastapplied.plan.goal import Goal, Situation
from kubectl_lastapplied.plan.install import deleting_records
from kubectl_lastapplied.plan.model import (
    ListKinds,
    Op,
    Plan,
    RestoreParent,
    Role,
    Stage,
    Task,
    Wait,
)
from kubectl_lastapplied.plan.release import freeing_pods
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.stale_journals import is_superseded
from kubectl_lastapplied.targets.context import ObjectContext, autoscaler_of
from kubectl_lastapplied.targets.select import Selected, Target, with_live

_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts", True)


@dataclass(frozen=True)
class Undo(Goal):
    """Takes back what a run did to one object. Its step depends on how the others have fared."""

    history: History
    options: RunOptions
    is_rollback: bool
    """It has to get the old version running, whoever has scaled it meanwhile."""
    former_owners: Sequence[History] = ()
    finalized: Sequence[Ref] = ()
    """The custom resources that may need this object in order to go away."""
    needs_all: bool = False
    """It goes back only if everything before it has."""

    def step(self, now: Situation) -> Step:
        context, live, history = now.context, now.live, self.history
        context.api.hide(live, history.before, *(each.wanted for each in history.writes))
        if self.needs_all and now.finder.failed:
            raise Failure(Code.UNDO_CONFLICT, "not undone, since Helm must get all back or nothing")
        stuck = [each.label for each in self.finalized if each.key in now.finder.failed]
        if live and stuck:
            raise Failure(Code.TERMINATING, f"not deleted, since {stuck[0]} may need it to go away")
        known = UndoFacts(
            keeps_replicas=self.is_rollback or bool(live and autoscaler_of(context, live)),
            owns_pvcs=bool(live and history.was_deleted and now.finder.owners.pvcs_of(live)),
            account_uid=_account_uid(context.session, history.before),
            refused=now.refused,
            held=now.held,
        )
        # An owner that has come back has a new uid.
        owners = zip(self.former_owners, _read(context.session, self.former_owners, 0), strict=True)
        uids = {
            uid_of(h.before): uid_of(e.live) for h, e in owners if isinstance(e, Target) and e.live
        }
        schema = context.schema if context.target.is_served else UNKNOWN
        purpose = way_back(self.options.write)._replace(
            allowed=self.options.allowed,
            managers={each.manager for each in history.writes},
        )
        return ObjectUndo(history.under(uids), schema, known, purpose).plan(live)

    def refused_fields(
        self, step: Step, causes: list[Object], context: ObjectContext
    ) -> list[Path]:
        return one_way_fields(causes, step, context.schema)

    def owners(self, step: Step, after: Live, before: Live, context: ObjectContext) -> Object:
        if step.operation is Operation.UPDATE:
            return with_former_owners(after, before, self.history.writes)
        if step.operation not in (Operation.CREATE, Operation.REPLACE):
            return after
        manager = self.options.write.client_side.manager
        return transfer.reinstate(after, self.history.before or before, manager)

    def check(self, step: Step, after: Live, before: Live, context: ObjectContext) -> None:
        if step.operation is Operation.UPDATE:
            check_stored(self.history, step, before, after, context.schema)


class UndoPlanner:
    def __init__(
        self,
        session: Session,
        file: UndoFile,
        options: RunOptions,
        applyset: ApplySet | None = None,
        failed_plan: Plan | None = None,
    ) -> None:
        """A rollback gives the set whose lock it holds, and the plan of the run that failed."""
        self._session, self._file, self._options = session, file, options
        self._failed_plan = failed_plan
        found = [_since_deletion(h) if _is_parents(h) else h for h in histories(file.writes)]
        # A parent that the run deleted comes back like a member.
        self._parent = next((h for h in found if _is_parents(h)), None)
        records = [each for each in found if is_install_record(each.writes[0].wanted)]
        self._own_records = [each for each in records if each.before is None]
        self._members = [h for h in found if h is not self._parent and h not in records]
        parent = file.applyset or (self._parent.ref if self._parent else None)
        if parent and not applyset:
            applyset = ApplySet(session, parent)
            # A set that is gone, with all that the run made, is not brought back for its lock.
            applyset = applyset if applyset.live else None
        self.applyset = applyset

    def _read(self, found: Sequence[History]) -> list[Selected]:
        return _read(self._session, found, self._options.write.timeout)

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

    def plan(self) -> Plan:
        if self._failed_plan is None:
            self._check_current()
        applyset, members, parent = self.applyset, self._members, self._parent
        targets, order = self._read(members), undo_order(members)
        lives = [each.live if isinstance(each, Target) else None for each in targets]
        held, postponed = held_by_finalizers(members, lives, order)
        finalized = [members[index].ref for index in held]
        by_uid = {uid_of(each.before): each for each in members}
        tasks = []
        for index, (history, target) in enumerate(zip(members, targets, strict=True)):
            owners = [
                by_uid[each["uid"]] for each in history.former_owners if each["uid"] in by_uid
            ]
            is_rollback, first = self._failed_plan is not None, finalized * (index in postponed)
            goal = Undo(history, self._options, is_rollback, owners, first, _is_helms(history))
            task = Task(target, goal)
            if is_bookkeeping(history.before or {}):
                task = replace(task, role=Role.OPTIONAL, is_journaled=False, hint="not undone")
            tasks.append(task)
        last = held_by_old_pods(members, lives) if self._options.waits else set()

        def stage(indices: set[int]) -> Stage:
            return Stage.in_batches([tasks[i] for i in batch if i in indices] for batch in order)

        ops: list[Op] = (
            [ListKinds(contents_of(parent.before if parent else None))] if applyset else []
        )
        helms = {index for index, each in enumerate(members) if _is_helms(each)}
        ops += [stage(set(range(len(tasks))) - postponed - last - helms), *freeing_pods(tasks)]
        ops += [Wait(gone=finalized), stage(postponed - last), stage(helms)]
        wait = self._wait(tasks)
        closing: list[Op] = [wait] if self._options.waits else []
        if last:
            ops += [wait._replace(gone=()), stage(last)]
            closing = [Wait(gone=wait.gone)]
        ops += deleting_records(self._own_records, members)
        if parent:
            found = applyset.contents if applyset else Contents()
            ops.append(RestoreParent(parent.ref, parent.before, found))
        state = applyset.state if applyset else ReleaseState()
        back = {each.ref.key for each in members if set_of(each.before)}
        final_state = replace(
            state,
            run=None,
            unfinished=None if state.unfinished in DELETING else state.unfinished,
            forgotten=tuple(key for key in state.forgotten if key not in back),
        )
        return Plan(
            ops,
            closing=closing,
            outlook=self._outlook(tasks),
            notes=[] if self._file.writes else ["the run changed nothing"],
            state=state if state.run == self._file.run else replace(state, run=None),
            final_state=final_state,
            needs_lock=True,
            undoes=self._file.run,
            is_undo=True,
        )

    def _check_current(self) -> None:
        """Refuses a leftover journal that is out of date, which it may be after a wait too."""
        session, path = self._session, self._file.path
        if self.applyset:
            self.applyset.require()
            revisions = self.applyset.index.revisions
            is_built_on = any(e.run != self._file.run and not e.undone for e in revisions[-1:])
            if is_built_on and any(map(_is_helms, self._members)):
                raise Failure(
                    Code.UNDO_CONFLICT,
                    "the set has had a release since it was adopted, which Helm's record lacks; "
                    "hand it back with `forget --applyset NAME --all` and `helm install`",
                )
        is_left_over = Journals(self._file.server).holds(path)
        if (
            is_left_over
            and not self._options.write.force_conflicts
            and is_superseded(session, path)
        ):
            raise Failure(
                Code.UNDO_CONFLICT,
                f"a later run has built on what {path} records, or may have, and undoing that "
                "could break it; delete the file, or add --force-conflicts",
            )

    def _outlook(self, tasks: list[Task]) -> Outlook:
        others, members = self._failed_plan.tasks if self._failed_plan else [], self._members
        lives = {task.ref.key: task.live for task in [*others, *tasks] if task.live}
        return Outlook(
            {key: live for key, live in lives.items() if not is_terminating(live)},
            rolling=rolling_among((lives.get(h.ref.key), h.before) for h in members if h.before),
            undone=[write.wanted for h in members for write in h.writes if write.wanted],
            former={each.ref.key: each.before for each in members if each.before},
        )

    def _wait(self, tasks: list[Task]) -> Wait:
        """An undo waits for what it put back, and a rollback for all that had been ready."""
        refs, ready_when = [task.ref for task in tasks], self._options.wait.ready_when
        if self._failed_plan is None:
            return Wait(refs, refs, is_verdict=True)
        were_ready = {
            task.ref.key: task.target
            for task in self._failed_plan.tasks
            if isinstance(task.target, Target)
            and task.live
            and not hooks.is_hook(task.live)
            and rules.can_change(task.live, ready_when)
            and rules.status_of(task.live, ready_when).is_ready
        }
        ready = [ref for ref in refs if were_ready.pop(ref.key, None)]
        # Also objects that were not written, since a ConfigMap can break its readers.
        return Wait(ready, refs, list(were_ready.values()), awaits_all=True)


def _is_helms(history: History) -> bool:
    """Whether it is a record of Helm's that `adopt` has moved, or its copy."""
    created = history.writes[0].wanted or {}
    return helm.is_record(history.before or {}) or bool(helm.label_of(created, HELM_RECORD_OF))


def _is_parents(history: History) -> bool:
    return is_parent(history.writes[0].wanted or {})


def _since_deletion(history: History) -> History:
    """Leaves out what a run wrote to a parent before it deleted it, since that has its lock."""
    deletions = [index for index, write in enumerate(history.writes) if write.wanted is None]
    return History(history.ref, history.writes[min(deletions, default=0) :])


def _read(session: Session, found: Sequence[History], patience: float) -> list[Selected]:
    def target(history: History) -> Selected:
        ref = history.ref
        try:
            return Target(session.discovery.for_kind(ref.api_version, ref.kind), ref)
        except Failure as error:
            if error.code is not Code.UNKNOWN_KIND:
                return failed(ref, error)
        if history.before is None:
            return Outcome(ref, Result.UNCHANGED)
        # Its CRD may be about to come back.
        resource = Resource(ref.api_version, ref.kind, "", bool(ref.namespace))
        return Target(resource, ref, is_served=False)

    read = with_live(session, list(map(target, found)))
    if outage := next(
        (e.error for e in read if isinstance(e, Outcome) and e.error and is_outage(e.error)), None
    ):
        if not patience:
            raise outage
        session.await_server(patience)
        read = with_live(session, list(map(target, found)))
    return read


def _account_uid(session: Session, secret: Live | None) -> str | None:
    """For a token Secret, finds the uid that its ServiceAccount has now."""
    annotations = annotations_of(secret)
    if not (secret and secrets.is_secret(secret) and ACCOUNT_UID in annotations):
        return None
    name = str(annotations.get("kubernetes.io/service-account.name"))
    with contextlib.suppress(Failure):
        account = session.api(_ACCOUNTS, _ACCOUNTS.ref(Ref.of(secret).namespace, name)).get()
        return uid_of(account) if account else None
    return None
