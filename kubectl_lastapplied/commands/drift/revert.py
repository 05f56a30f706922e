"""revert: put drifted fields back as they were last applied."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.drift.choice import Choice, Drifted, resolve_each
from kubectl_lastapplied.commands.drift.opening import opened
from kubectl_lastapplied.core.config.helm import HelmRelease
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.diff.helm import release_behind
from kubectl_lastapplied.core.edit.drifted_fields import still_drifted
from kubectl_lastapplied.core.edit.file_as_record import excludes
from kubectl_lastapplied.core.edit.revert import (
    added_members,
    guard_of,
    is_surely_added,
)
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path, listed, overlap
from kubectl_lastapplied.core.model.ref import STATEFUL_SET
from kubectl_lastapplied.core.model.values import MISSING, Live, Mask, Object, dig, same
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.plan.history import as_applied_by
from kubectl_lastapplied.core.plan.options import RunOptions, WriteOptions, way_back
from kubectl_lastapplied.core.plan.revert import Revert
from kubectl_lastapplied.core.plan.step import Operation, Step, kept
from kubectl_lastapplied.engine.run import execute
from kubectl_lastapplied.engine.step import carry_out, outcome_of
from kubectl_lastapplied.engine.stuck_pods import free_stuck_pods
from kubectl_lastapplied.engine.writer import vanished
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Goal, Situation
from kubectl_lastapplied.plan.model import Plan, Stage, planned
from kubectl_lastapplied.plan.objects import Restore
from kubectl_lastapplied.targets.context import ObjectContext, autoscaler_of
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target

_NEEDS_FILE = (
    "may have been changed rather than added, and a server-side apply keeps no old value; "
    "give its file with -f"
)


def revert(
    connection: Connection,
    query: Query,
    listener: Listener,
    sink: Sink,
    options: RunOptions,
    choice: Choice,
    *,
    remove_added: bool,
) -> None:
    removes = remove_added or choice.is_hand_picked

    def resolve(drifted: Drifted) -> Outcome:
        _check_helm_is_idle(drifted)
        context, lacking = drifted.context, list[str]()
        chosen = _choose(drifted, choice, lacking, remove_added=remove_added)
        error = Failure(Code.NO_ANNOTATION, "; ".join(lacking)) if lacking else None
        if not chosen:
            if error:
                raise error
            return context.outcome(Result.UNCHANGED)
        goal = _Revert(drifted, chosen, options.write, removes)
        done = carry_out(context, context.target.existing, goal, backend)
        warnings, notes = goal.of(done.step).remarks(done.after) if done.step.wanted else ([], [])
        context.warn(*warnings)
        context.note(*notes)
        templates = (dig(each, "spec", "template") for each in (done.before, done.after))
        if context.target.ref.group_kind == STATEFUL_SET and not same(*templates):
            context.note(*free_stuck_pods(session, done, backend))
        return replace(outcome_of(context, done), error=error)

    with opened(connection, query, listener, options, choice) as (
        session,
        backend,
        targets,
        members,
    ):
        if members:
            deleted = [each for each in targets if isinstance(each, Target) and not each.live]
            targets = [each for each in targets if isinstance(each, Outcome) or each.live]
            if deleted and choice.is_hand_picked:
                listener.note("deleted members are created again only without --field and -i")
            elif deleted and members.revision:
                write = as_applied_by(members.revision, options.write)
                finder = FactFinder(session, Outlook())
                goals = (
                    _CreateAgain(
                        write,
                        obstacle=members.reason_not_to_create(e.ref, is_named=bool(query.only)),
                    )
                    for e in deleted
                )
                plan = Plan(
                    [
                        Stage.of(
                            [planned(finder, *each) for each in zip(deleted, goals, strict=True)]
                        )
                    ]
                )
                execute(session, plan, replace(options, write=write), backend, sink)
        resolve_each(session, targets, choice, resolve, sink)


@dataclass(frozen=True)
class _CreateAgain(Restore):
    """Creates a deleted member from the current revision, as a rollback would."""

    obstacle: str | None = None

    def step(self, now: Situation) -> Step:
        if self.obstacle:
            return kept(now.live, f"not created again: {self.obstacle}")
        return Step(Operation.NONE, now.live) if now.live else super().step(now)


@dataclass(frozen=True)
class _Revert(Goal):
    drifted: Drifted
    chosen: list[Change]
    options: WriteOptions
    removes_added: bool

    def of(self, step: Step) -> Revert:
        assert step.live
        return self._revert(self.drifted.as_seen(step.live), step.held)

    def _revert(self, live: Live, held: Sequence[Path]) -> Revert:
        drifted, schema = self.drifted, self.drifted.context.schema
        chosen = [c for c in self.chosen if not any(overlap(c.path, path) for path in held)]
        last_applied, drift = drifted.afresh(live)
        changes = still_drifted(chosen, drift, live, schema, reverting=True)
        displaced, old = drifted.displaced_by(changes, live), drifted.old_config(last_applied)
        return Revert(last_applied, old, drift, chosen + displaced, changes + displaced, schema)

    def step(self, now: Situation) -> Step:
        if now.live is None:
            raise vanished()
        live = self.drifted.as_seen(now.live)
        if not (revert := self._revert(live, now.held)).chosen:
            return Step(Operation.KEEP, now.live)
        purpose = way_back(self.options)._replace(removes_keys=self.removes_added)
        step = revert.step(live, now.refused, self.options.client_side.manager, purpose)
        if helm := self.drifted.last_applied.helm:
            step = replace(step, wanted=helm.unseen(step.wanted, now.live))
        return replace(step, live=now.live, held=now.held)

    def refused_fields(
        self, step: Step, causes: list[Object], context: ObjectContext
    ) -> list[Path]:
        return self.of(step).clashes(step, causes)

    def owners(self, step: Step, after: Live, before: Live, context: ObjectContext) -> Object:
        return self.of(step).owners(after, before) if step.wanted else after


def _check_helm_is_idle(drifted: Drifted) -> None:
    """Also for an object that only the unfinished revision has."""
    live = drifted.context.target.existing
    key = release_behind(live)
    release = drifted.context.session.helm_release(key) if key else None
    if isinstance(release, HelmRelease) and release.trouble:
        way_on = "finish it, or take it back with `helm rollback`"
        raise Failure(Code.CONFLICT, f"not reverted, since {release.trouble}; {way_on}")


def _choose(
    drifted: Drifted, choice: Choice, lacking: list[str], *, remove_added: bool
) -> list[Change]:
    """Adds to `lacking` what cannot go back without its old value."""
    context, live, schema = drifted.context, drifted.live, drifted.context.schema
    is_asked_for = remove_added or bool(choice.fields)
    offered = _with_known_past(drifted, lacking, is_asked_for=is_asked_for)
    if choice.ask:
        return choice.ask(context.target.ref, offered) if offered else []
    chosen, added, guarded = [], [], []
    restored = [each for each in offered if each.before is not MISSING]
    restored += drifted.displaced_by(offered, live)
    for change in offered:
        guard = guard_of(change, live, lambda: bool(autoscaler_of(context, live)))
        if (drifted.was_applied(change) and change.path not in drifted.named) or (
            guard and len(drifted.named.get(change.path, ())) < len(guard)
        ):
            guarded.append(change.path)
        elif change.before is not MISSING or is_asked_for or excludes(change, restored, schema):
            chosen.append(change)
            added += [] if is_asked_for else added_members(change, live, schema)
        else:
            added.append(change.path)
    if added:
        context.note(f"added, and left as it is: {listed(added)}; --remove-added removes it")
    if guarded:
        context.note(f"left as it is, unless --field or -i names it: {listed(guarded)}")
    return chosen


def _with_known_past(drifted: Drifted, lacking: list[str], *, is_asked_for: bool) -> list[Change]:
    """The drift on offer, less what would be removed for lack of a record of its old value."""
    context, offered = drifted.context, drifted.offered
    if masked := [each.path for each in offered if isinstance(each.before, Mask)]:
        needs_file = f"{listed(masked)} has no old value on record; give its file with -f"
        if any(path in drifted.named for path in masked):
            raise Failure(Code.NO_ANNOTATION, needs_file)
        lacking.append(needs_file)
        offered = [change for change in offered if change.path not in masked]
    if drifted.file or not drifted.last_applied.stand_in:
        return offered
    unknown = [c.path for c in offered if not is_surely_added(c, drifted.live, context.schema)]
    if unknown and is_asked_for:
        raise Failure(Code.NO_ANNOTATION, f"{listed(unknown)} {_NEEDS_FILE}")
    if unknown:
        lacking.append(f"{listed(unknown)} {_NEEDS_FILE}")
    return [change for change in offered if change.path not in unknown]
