"""revert: put drifted fields back as they were last applied."""

from dataclasses import replace

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.settle.choice import Choice, Drifted, settle_each
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.edit.drifted_fields import still_to_settle, wholly_settled
from kubectl_lastapplied.core.edit.file_as_record import excludes
from kubectl_lastapplied.core.edit.revert import (
    added_members,
    came_back,
    guard_of,
    is_surely_added,
    not_back,
    reverted,
)
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.merge.exclusive_fields import clashing_field
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at, with_value
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Live, Mask, Object, same
from kubectl_lastapplied.core.outcome import Outcome, Outcomes, Result
from kubectl_lastapplied.core.ownership.handover import applier_of, hand_back, hand_over
from kubectl_lastapplied.core.ownership.secret_record import with_file_values, with_record
from kubectl_lastapplied.targets.autoscalers import autoscaler_of
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import open_targets
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import Written, outcome_of
from kubectl_lastapplied.write.sending import begin_journal
from kubectl_lastapplied.write.update import update

_NEEDS_FILE = (
    "may have been changed rather than added, and a server-side apply keeps no old value; "
    "give its file with -f"
)


def revert(
    connection: Connection,
    query: Query,
    listener: Listener,
    options: WriteOptions,
    choice: Choice,
    *,
    remove_added: bool,
) -> Outcomes:
    session, targets = open_targets(connection, query, listener, metadata_only=False)

    removes = remove_added or bool(choice.fields or choice.ask)

    def settle(drifted: Drifted) -> Outcome:
        chosen = _choose(drifted, choice, remove_added=remove_added)
        if not chosen:
            return drifted.context.outcome(Result.UNCHANGED)
        return outcome_of(drifted.context, _write(drifted, chosen, options, remove_added=removes))

    begin_journal(session, options)
    yield from settle_each(session, targets, choice, settle)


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
    config = drifted.old_config(drifted.last_applied)
    clashes: list[Path] = []
    drift: list[Change] = []
    touched: list[Change] = []
    wanted: Object = {}

    def mutation(live: Live) -> Object:
        nonlocal wanted
        last_applied, drift[:] = drifted.afresh(live)
        changes = still_to_settle(chosen, drift, live, schema, reverting=True)
        displaced = drifted.displaced_by(changes, live)
        touched[:] = chosen + displaced
        old = drifted.old_config(last_applied)
        wanted = reverted(live, old, changes + displaced, schema, remove_added=remove_added)
        for path in clashes:
            wanted = with_value(wanted, path, MISSING, schema)
        if secrets.is_secret(live) and not last_applied.stand_in and changes:
            # Only the keys that go back are as last applied again.
            back = {c.path[1]: c.before for c in changes if c.path[0] == "data" and c.path[1:]}
            values = with_file_values(last_applied.config, {"data": back})
            wanted = with_record(wanted, values, live, options.client_side.manager)
        return wanted

    try:
        written = update(context, drifted.live, mutation, options)
    except ApiError as error:
        # As in apply: an `env` value cannot come back beside the `valueFrom` that replaced it.
        found = (clashing_field(cause, wanted, config, schema) for cause in error.causes)
        clashes += filter(None, found)
        if not clashes:
            raise
        written = update(context, drifted.live, mutation, options)
        context.note(f"removed {listed(clashes)}, which had taken the place of a reverted field")
    return _with_owners(context, written, config, touched, drift, options)


def _with_owners(
    context: ObjectContext,
    written: Written,
    config: Config,
    touched: list[Change],
    drift: list[Change],
    options: WriteOptions,
) -> Written:
    """Gives the settled fields their owners, and says what the server did not take."""
    schema, after = context.schema, written.after
    if stuck := not_back(touched, config, after, schema):
        context.warn(f"{listed(stuck)} is still not as last applied: the server changed it again")
    # Without their author these are no longer drift.
    settled = came_back(touched, after, schema)
    if settled:
        context.note(f"{listed(c.path for c in settled)} stays, since the server fills it in")
    if (applier := applier_of(after)) and applier.is_server_side:
        # The server makes us the owner of what we write, which the next apply would conflict with.
        settled += [c for c in touched if c.before is not MISSING and c.path not in stuck]
    whole = wholly_settled(touched, drift, schema)
    in_part = [each.path for each in touched if each.path not in whole]
    if not (settled or in_part) or options.is_dry:
        return written
    paths, stored = [each.path for each in settled if each.path in whole], secrets.as_stored(config)

    def handed_over(live: Live) -> Object:
        obj = hand_over(live, _unmoved(paths, after, live, schema), stored, schema)
        return hand_back(obj, in_part, written.before or live, schema)

    owned = update(context, after, handed_over, options)
    return owned if written.result is Result.UNCHANGED else replace(written, after=owned.after)


def _unmoved(paths: list[Path], written: Live, now: Live, schema: Schema) -> list[Path]:
    return [p for p in paths if same(value_at(written, p, schema), value_at(now, p, schema))]
