"""diff: the annotation against the file, against the live object, or all three."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.opening import open_input, open_targets
from kubectl_lastapplied.core.config import annotation, hooks, secrets
from kubectl_lastapplied.core.config.applyset_parent import set_of, without_membership
from kubectl_lastapplied.core.diff.against_live import in_the_files_spelling
from kubectl_lastapplied.core.diff.applied_since import as_changed_by_hand
from kubectl_lastapplied.core.diff.drift import (
    NOBODY_ELSE,
    DriftFilter,
    find_drift,
    notes_on_other_versions,
    without_autoscaled,
)
from kubectl_lastapplied.core.diff.exact import Action, changes_between
from kubectl_lastapplied.core.diff.helm import without_helms_own
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Config, Object, same
from kubectl_lastapplied.core.outcome import (
    Detail,
    Drift,
    FileDiff,
    Outcome,
    Outcomes,
    Payload,
    Result,
    ThreeWayDiff,
)
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.ownership.placeholders import as_applied_on_server, left_to_others
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Situation
from kubectl_lastapplied.targets.context import ObjectContext, attempt, attempt_each, autoscaler_of
from kubectl_lastapplied.targets.last_applied import load_last_applied, load_own_last_applied
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target, targets_of, with_live

if TYPE_CHECKING:
    from kubectl_lastapplied.plan.model import Task


def against_file(connection: Connection, query: Query, listener: Listener) -> Outcomes:
    session, targets = _open_files(connection, query, listener, _new_file, metadata_only=True)
    yield from attempt_each(session, targets, _edits, metadata_only=True)


def drift(
    connection: Connection, query: Query, listener: Listener, drift_filter: DriftFilter
) -> Outcomes:
    if query.inputs:
        session, targets = _open_files(connection, query, listener, _deleted)
    else:
        session, targets = open_targets(connection, query, listener, metadata_only=False)
        types = () if targets or query.all_namespaces else query.types
        if any(each.namespaced for name in types for each in session.discovery.for_name(name)):
            session.check_namespace()
    yield from attempt_each(session, targets, partial(_drift, drift_filter=drift_filter))
    _note_unknown_paths(session, drift_filter)


def three_way(
    connection: Connection,
    query: Query,
    listener: Listener,
    drift_filter: DriftFilter,
    how: ApplyOptions,
    options: RunOptions,
) -> Outcomes:
    """Explains the steps of the very plan that an apply would carry out."""
    from kubectl_lastapplied.plan.apply import ApplyPlanner

    session, manifests = open_input(connection, query, listener)
    plan = ApplyPlanner(
        session, manifests, query.selected(manifests, listener), how, options
    ).plan()
    for task in {each.target.ref.key: each for each in plan.tasks}.values():
        yield attempt(
            session, task.target, partial(_three_way, task=task, drift_filter=drift_filter)
        )
    _note_unknown_paths(session, drift_filter)


def _open_files(
    connection: Connection,
    query: Query,
    listener: Listener,
    if_absent: Callable[[Config], Payload | None],
    *,
    metadata_only: bool = False,
) -> tuple[Session, list[Selected]]:
    """Reads the files' objects. One that is absent differs, even if its CRD is absent too.

    A hook does not: it may be for another event, or have been deleted by its policy.
    """
    session, manifests = open_input(connection, query, listener)
    named = targets_of(session, query.selected(manifests, listener), keeps_twins=True)
    found = with_live(session, named, metadata_only=metadata_only)
    # Of the hooks that share a name, the one that is there counts.
    twins = {
        each.ref.key: each
        for each in found
        if isinstance(each, Target)
        and each.live
        and hooks.times_of(each.live) == hooks.times_of(each.config)
    }

    def absent(target: Target) -> Outcome:
        payload = None if hooks.is_hook(target.config) else if_absent(target.config)
        return Outcome(target.ref, Result.DIFFERS if payload else Result.UNCHANGED, payload)

    return session, [
        absent(each) if isinstance(each, Target) and each.live is None else each
        for each in {e.ref.key: twins.get(e.ref.key, e) for e in found}.values()
    ]


def _note_unknown_paths(session: Session, drift_filter: DriftFilter) -> None:
    for note in drift_filter.notes(session.schemas.in_use()):
        session.listener.note(note)


def _deleted(config: Config) -> Drift | None:
    return None if may_be_absent(config) else Drift(is_deleted=True)


def _new_file(config: Config) -> FileDiff:
    return FileDiff(None, config)


def _edits(context: ObjectContext) -> Outcome:
    found = load_last_applied(context, stand_in=True)
    assert found, "a file names its object"
    config: Object = context.target.config
    live = context.target.existing
    last_applied: Object = annotation.completed(found.config, context.target.ref.namespace)
    if set_of(last_applied) and not set_of(config):
        last_applied = without_membership(last_applied, config)
    if apply_manager(live) and not same(last_applied, config):
        # A server-side apply records what it sends.
        live = live if found.stand_in else context.read_whole()
        blanks = left_to_others(last_applied, config, live, context.schema)
        sides = (as_applied_on_server(e, blanks, context.schema) for e in (last_applied, config))
        last_applied, config = sides
    last_applied = secrets.spelled_like(last_applied, config)
    if unknown := secrets.masked_paths(last_applied):
        context.note(f"{listed(unknown)} has drifted, and its old value is not on record")
    if found.stand_in:
        last_applied = in_the_files_spelling(last_applied, config, live, context.schema)
    if same(last_applied, config):
        return context.outcome(Result.UNCHANGED)
    is_wanted = context.session.listener.detail is Detail.CHANGES
    changes = tuple(changes_between(last_applied, config, context.schema)) if is_wanted else ()
    return context.outcome(Result.DIFFERS, FileDiff(last_applied, config, changes))


def _drift(context: ObjectContext, drift_filter: DriftFilter) -> Outcome:
    if context.target.applyset and context.target.live is None:
        return context.outcome(Result.DIFFERS, Drift(is_deleted=True))
    if deployed := context.target.deployed:
        live, _ = as_changed_by_hand(context.target.existing, deployed, context.schema)
        context = context.about(live)
    last_applied = load_own_last_applied(context, stand_in=True)
    if last_applied is None:
        return context.outcome(Result.UNCHANGED)
    config, live, helm = last_applied.config, context.target.existing, last_applied.helm
    live = helm.seen(live) if helm else live
    if (api_version := Ref.of(config).api_version) != (current := context.target.ref.api_version):
        context.warn(f"{annotation.unserved(api_version)}; compared as {current}")
    changes = without_helms_own(find_drift(config, live, context.schema, drift_filter), helm)
    everybodys = find_drift(config, live, context.schema, drift_filter._replace(all_managers=True))
    everybodys = without_helms_own(everybodys, helm)
    is_autoscaled = partial(autoscaler_of, context, live)
    changes, everybodys = (
        without_autoscaled(e, drift_filter, is_autoscaled) for e in (changes, everybodys)
    )
    context.note(*notes_on_other_versions(live, context.schema))
    shown = {change.path for change in changes}
    if names := sorted({str(c.manager) for c in everybodys if c.path not in shown}):
        context.note(f"fields were also added by {', '.join(names)}; --all-managers shows them")
    return context.outcome(Result.DIFFERS if changes else Result.UNCHANGED, Drift(tuple(changes)))


def _three_way(context: ObjectContext, task: "Task", drift_filter: DriftFilter) -> Outcome:
    step = task.step or task.goal.step(
        Situation(context, task.live, FactFinder(context.session, Outlook()))
    )
    plan = step.merge
    if plan is None:
        return context.outcome(Result.UNCHANGED)
    if plan.live is None:
        return context.outcome(Result.DIFFERS, ThreeWayDiff(is_new=True))
    context.note(*step.notes)
    context.warn(*step.warnings)
    for problem in validation.problems(plan.intent.config, context.schema):
        context.warn(f"apply may refuse it: {problem.message}")
    explained = plan.explained(all_managers=drift_filter.all_managers)
    if own := explained.own_differences:
        context.note(f"{listed(own)}: {NOBODY_ELSE}")
    rows = [row for row in explained.rows() if not drift_filter.ignores(row.path, row.manager)]
    has_effects = any(row.action is not Action.LEAVE for row in rows)
    if not (has_effects or plan.changes_records):
        return context.outcome(Result.UNCHANGED, ThreeWayDiff(tuple(rows)))
    return context.outcome(
        Result.DIFFERS, ThreeWayDiff(tuple(rows), annotation_only=not has_effects)
    )
