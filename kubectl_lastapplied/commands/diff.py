"""diff: the annotation against the file, against the live object, or all three."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from kubectl_lastapplied.apply.plan import Planner
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.audit.checks import is_controllers_copy, subject_of, unserved
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.drift import Ignored, find_drift
from kubectl_lastapplied.core.diff.exact import Change, changes_between
from kubectl_lastapplied.core.diff.three_way import Action
from kubectl_lastapplied.core.merge.merge import managed_part
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import with_value
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.model.ref import Ref, kinds_defined_by
from kubectl_lastapplied.core.model.values import MISSING, Object, same
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership.last_applied import apply_manager, baseline_of
from kubectl_lastapplied.targets.context import Job, attempt
from kubectl_lastapplied.targets.last_applied import whole_if_needed, without_annotation
from kubectl_lastapplied.targets.opening import open_input, open_targets
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, config_of_unmade_kind, target_of, with_live
from kubectl_lastapplied.write.options import WriteOptions


def against_file(
    connection: Connection, query: Query, listener: Listener, *, explain: bool
) -> Iterator[Outcome]:
    session, targets = _open_files(connection, query, listener, metadata_only=True)
    yield from _each(session, targets, lambda job: _edits(job, explain))


def drift(
    connection: Connection, query: Query, listener: Listener, ignored: Ignored
) -> Iterator[Outcome]:
    session, targets = open_targets(connection, query, listener, metadata_only=False)
    yield from _each(session, targets, lambda job: _drift(job, ignored))


def three_way(
    connection: Connection,
    query: Query,
    listener: Listener,
    ignored: Ignored,
    options: WriteOptions,
) -> Iterator[Outcome]:
    session, targets = _open_files(connection, query, listener, metadata_only=False)
    planner = Planner(options, targets)
    yield from _each(session, targets, lambda job: _three_way(job, planner, ignored))


def _open_files(
    connection: Connection, query: Query, listener: Listener, *, metadata_only: bool
) -> tuple[Session, list[Selected]]:
    """A resource whose CRD is in the same input is new, not an error."""
    session, manifests = open_input(connection, query, listener)
    defined = {
        kind: scope for each in manifests for kind, scope in kinds_defined_by(each.value).items()
    }
    found: list[Selected] = []
    for manifest in query.selected(manifests):
        target = target_of(session, manifest)
        if config := config_of_unmade_kind(session, manifest, target, defined):
            target = Outcome(Ref.of(config), Result.DIFFERS, after=config, is_new=True)
        found.append(target)
    return session, with_live(session, found, metadata_only=metadata_only)


def _each(
    session: Session, targets: list[Selected], work: Callable[[Job], Outcome]
) -> Iterator[Outcome]:
    session.listener.expect(len(targets))
    for target in targets:
        yield attempt(session, target, work)
        session.listener.advance()


def _new(job: Job) -> Outcome:
    return replace(job.outcome(Result.DIFFERS), after=job.target.config, is_new=True)


def _edits(job: Job, explain: bool) -> Outcome:
    if job.target.live is None:
        return _new(job)
    config, live = job.target.config, whole_if_needed(job)
    baseline = baseline_of(live, lambda: job.schema)
    if baseline is None:
        raise annotation.missing()
    job.note(*baseline.notes)
    last = annotation.completed(baseline.config, job.target.ref.namespace)
    if apply_manager(live):
        # Server-side apply is sent `data`, and records that.
        last, config = secrets.as_stored(last), secrets.as_stored(config)
    if baseline.stand_in:
        last = _in_the_files_spelling(job, last, config, live)
    if same(last, config):
        return job.outcome(Result.UNCHANGED)
    changes = tuple(changes_between(last, config, job.schema)) if explain else ()
    return replace(job.outcome(Result.DIFFERS), before=last, after=config, changes=changes)


def _in_the_files_spelling(job: Job, owned: Object, config: Object, live: Object) -> Object:
    """Owned fields have live values, with defaults and respelled quantities that nobody edited."""
    schema = job.schema
    ours, theirs = managed_part(config, schema), managed_part(owned, schema)
    last = config
    for change in Comparison(live, schema).differences(ours, theirs, extras=True):
        in_whole_list = any(isinstance(step, int) for step in change.path[:-1])
        if change.before is not MISSING or not in_whole_list or schema.custom:
            last = with_value(last, change.path, change.after, schema)
    return last


def _drift(job: Job, ignored: Ignored) -> Outcome:
    live, ref = job.target.existing, job.target.ref
    baseline = baseline_of(live, lambda: job.schema)
    if baseline is None:
        return without_annotation(job)
    job.note(*baseline.notes)
    if not annotation.describes(baseline.config, ref):
        message = f"its annotation {subject_of(baseline.config)}"
        if job.target.is_named or not is_controllers_copy(live):
            raise Failure(
                Code.MISMATCH, f"{message}; repair it with `kubectl lastapplied set -f FILE`"
            )
        job.note(f"skipped: {message}")
        return job.outcome(Result.UNCHANGED)
    api_version = Ref.of(baseline.config).api_version
    if not (api_version and job.session.serves(api_version, ref.kind)):
        job.warn(f"{unserved(api_version)}; compared as {ref.api_version}")
        api_version = ref.api_version
    live, schema = job.session.in_version(live, api_version)
    changes = tuple(find_drift(baseline.config, live, schema, ignored))
    return replace(job.outcome(Result.DIFFERS if changes else Result.UNCHANGED), changes=changes)


def _three_way(job: Job, planner: Planner, ignored: Ignored) -> Outcome:
    live, config = job.target.live, job.target.config
    if live is None:
        return _new(job)
    planned = planner.plan(job, config, live)
    for problem in validation.problems(config, job.schema):
        job.warn(f"apply may refuse it: {problem}")
    rows = planner.explain(job, config, live, planned).rows()
    rows = [row for row in rows if not ignored.covers(row.path, row.manager)]
    effects = [row for row in rows if row.action is not Action.LEAVE]
    was, now = (annotation.annotations_of(obj) for obj in (live, planned.wanted))
    is_recorded_anew = was.get(annotation.LAST_APPLIED) != now.get(annotation.LAST_APPLIED)
    if annotation.annotations_size(planned.wanted) > annotation.SIZE_LIMIT:
        is_recorded_anew = annotation.LAST_APPLIED in was
    differs = bool(effects) or is_recorded_anew
    return replace(
        job.outcome(Result.DIFFERS if differs else Result.UNCHANGED),
        rows=tuple(rows),
        changes=tuple(Change(r.path, r.live, r.wanted, r.manager, r.time) for r in effects),
        annotation_only=not effects if differs else None,
    )
