"""revert: put drifted fields back as they were last applied."""

from collections.abc import Sequence

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.drift.choice import Choice, Drifted, resolve_each
from kubectl_lastapplied.commands.drift.opening import opened
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.edit.drifted_fields import still_drifted
from kubectl_lastapplied.core.edit.file_as_record import excludes
from kubectl_lastapplied.core.edit.revert import (
    added_members,
    guard_of,
    is_surely_added,
)
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.values import MISSING, Live, Mask
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.plan.history import as_applied_by
from kubectl_lastapplied.core.plan.options import RunOptions, WriteOptions
from kubectl_lastapplied.core.plan.revert import Revert
from kubectl_lastapplied.core.plan.step import Operation, Step, Written, kept
from kubectl_lastapplied.engine.events import Events
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import RunPlan, Stage, planned
from kubectl_lastapplied.engine.planners.rollback import OldObjectPlanner
from kubectl_lastapplied.engine.result import outcome_of
from kubectl_lastapplied.engine.step import carry_out
from kubectl_lastapplied.engine.writer import vanished
from kubectl_lastapplied.targets.context import ObjectContext, autoscaler_of
from kubectl_lastapplied.targets.members import Members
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
    run_options: RunOptions,
    choice: Choice,
    *,
    remove_added: bool,
) -> None:
    options = run_options.write
    removes = remove_added or bool(choice.fields or choice.ask)

    def resolve(drifted: Drifted) -> Outcome:
        chosen = _choose(drifted, choice, remove_added=remove_added)
        if not chosen:
            return drifted.context.outcome(Result.UNCHANGED)
        return outcome_of(drifted.context, _write(drifted, chosen, options, remove_added=removes))

    with opened(connection, query, listener, run_options, choice) as (session, targets, members):
        if members:
            deleted = [each for each in targets if isinstance(each, Target) and not each.live]
            targets = [each for each in targets if each not in deleted]
            chosen = [] if choice.fields or choice.ask else deleted
            _create_again(session, chosen, members, options, sink)
            if deleted and not chosen:
                listener.note("deleted members are created again only without --field and -i")
        resolve_each(session, targets, choice, resolve, sink)


def _create_again(
    session: Session, deleted: list[Target], members: "Members", options: WriteOptions, sink: Sink
) -> None:
    """Creates deleted members from the current revision, as a rollback would."""
    if not (deleted and members.revision):
        return
    options = as_applied_by(members.revision, options)
    planner = OldObjectPlanner(options)

    def step(context: ObjectContext, live: Live | None, refused: Sequence[Path]) -> Step:
        if reason := members.reason_not_to_create(context.target.ref):
            return kept(live, f"not created again: {reason}")
        return Step(Operation.NONE, live) if live else planner.apply(context, None, refused)

    plan = RunPlan([Stage(tasks=[planned(session, each, step) for each in deleted])])
    with Events(session, sink) as events:
        Execution(session, plan, RunOptions(options), events.report).run(plan.stages)


def _choose(drifted: Drifted, choice: Choice, *, remove_added: bool) -> list[Change]:
    context, live, schema = drifted.context, drifted.live, drifted.context.schema
    is_asked_for = remove_added or bool(choice.fields)
    offered = _with_known_past(drifted, is_asked_for=is_asked_for)
    if choice.ask:
        return choice.ask(context.target.ref, offered) if offered else []
    chosen, added, guarded = [], [], []
    restored = [each for each in offered if each.before is not MISSING]
    restored += drifted.displaced_by(offered, live)
    for change in offered:
        guard = guard_of(change, live, lambda: bool(autoscaler_of(context, live)))
        if guard and len(drifted.named.get(change.path, ())) < len(guard):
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


def _with_known_past(drifted: Drifted, *, is_asked_for: bool) -> list[Change]:
    """The drift on offer, less what would be removed for lack of a record of its old value."""
    context, offered = drifted.context, drifted.offered
    if masked := [each.path for each in offered if isinstance(each.before, Mask)]:
        needs_file = f"{listed(masked)} has no old value on record; give its file with -f"
        if any(path in drifted.named for path in masked):
            raise Failure(Code.NO_ANNOTATION, needs_file)
        context.note(needs_file)
        offered = [change for change in offered if change.path not in masked]
    if drifted.file or not drifted.last_applied.stand_in:
        return offered
    unknown = [c.path for c in offered if not is_surely_added(c, drifted.live, context.schema)]
    if unknown and is_asked_for:
        raise Failure(Code.NO_ANNOTATION, f"{listed(unknown)} {_NEEDS_FILE}")
    if unknown:
        context.note(f"{listed(unknown)} {_NEEDS_FILE}")
    return [change for change in offered if change.path not in unknown]


def _write(
    drifted: Drifted, chosen: list[Change], options: WriteOptions, *, remove_added: bool
) -> Written:
    context, schema = drifted.context, drifted.context.schema
    manager = options.client_side.manager

    def planner(_: ObjectContext, live: Live | None, refused: Sequence[Path]) -> Step:
        if live is None:
            raise vanished()
        last_applied, drift = drifted.afresh(live)
        changes = still_drifted(chosen, drift, live, schema, reverting=True)
        displaced = drifted.displaced_by(changes, live)
        old = drifted.old_config(last_applied)
        revert = Revert(last_applied, old, drift, chosen + displaced, changes + displaced, schema)
        reverts[:] = [revert]
        return revert.step(live, refused, manager, remove_added=remove_added)

    reverts: list[Revert] = []
    done = carry_out(context, drifted.live, planner, options)
    warnings, notes = reverts[0].remarks(done.after)
    context.warn(*warnings)
    context.note(*notes)
    return done
