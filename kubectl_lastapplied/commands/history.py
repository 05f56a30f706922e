"""history, view --applyset and diff --from-revision: reading the revisions of ApplySets."""

import contextlib
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_session
from kubectl_lastapplied.core.config import revisions, secrets
from kubectl_lastapplied.core.config.applyset_parent import OTHER_TOOL
from kubectl_lastapplied.core.config.release_state import lock_on
from kubectl_lastapplied.core.config.revisions import UNFINISHED, Revision
from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import Object, same
from kubectl_lastapplied.core.outcome import Detail, FileDiff, Outcome, Outcomes, Printout, Result
from kubectl_lastapplied.state.applyset import ApplySet, parents_in
from kubectl_lastapplied.state.members import Members
from kubectl_lastapplied.targets.query import Query

# A run renews its lock twice in this time.
_RENEWAL_SECONDS = 4.5


class Release(NamedTuple):
    revision: Revision
    parent: Ref


class History(NamedTuple):
    releases: list[Release]
    """From the oldest."""
    applied_since: str | None = None
    failures: Sequence[tuple[Ref, Failure]] = ()

    def since(self, seconds: float | None) -> "History":
        if seconds is None:
            return self
        start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(max(time.time() - seconds, 0)))
        return self._replace(releases=[e for e in self.releases if e.revision.time >= start])


def history(connection: Connection, parent: Ref, listener: Listener) -> History:
    session = open_session(connection, listener)
    applyset = ApplySet(session, parent)
    applyset.require()
    lock = held_lock(applyset)
    releases, since = _releases(applyset, lock), None
    try:
        if releases and not lock:
            since = Members(session, applyset).applied_since
    except Failure as error:
        listener.note(f"the members were not compared with the revisions: {error.message}")
    if since or not releases:
        listener.note(since or "the set has no revision")
    return History(releases, since)


def history_of_all(connection: Connection, listener: Listener, *, all_namespaces: bool) -> History:
    session, releases = open_session(connection, listener), list[Release]()
    parents, failures = parents_in(session, "" if all_namespaces else session.namespace)
    for parent in parents:
        try:
            applyset = ApplySet(session, parent)
            is_open = any(each.status == UNFINISHED for each in applyset.index.revisions[-1:])
            releases += _releases(applyset, held_lock(applyset) if is_open else {})
        except Failure as error:
            failures += [] if OTHER_TOOL in error.message else [(parent, error)]
    if not (releases or failures):
        if not all_namespaces:
            session.check_namespace()
        listener.note("no revisions found")
    return History(sorted(releases, key=lambda each: each.revision.time), None, failures)


def history_of(sets: Iterable[ApplySet], listener: Listener) -> History:
    releases = [each for applyset in sets for each in _releases(applyset, held_lock(applyset))]
    if not releases:
        listener.note("no revisions found")
    return History(sorted(releases, key=lambda each: each.revision.time))


def _releases(applyset: ApplySet, lock: Object) -> list[Release]:
    return [Release(as_of_now(each, lock), applyset.parent) for each in applyset.index.revisions]


def held_lock(applyset: ApplySet) -> Object:
    """Returns the lock, unless it is no longer renewed because its run was killed."""
    seen = lock_on(applyset.live)

    def has_moved() -> bool:
        applyset.live = applyset.context.api.get()
        return lock_on(applyset.live) != seen

    is_held = bool(seen) and poll_until(has_moved, _RENEWAL_SECONDS, 0.25)
    return lock_on(applyset.live) if is_held else {}


def as_of_now(revision: Revision, lock: Object) -> Revision:
    is_running = revision.status == UNFINISHED and revision.run == lock.get("run")
    return replace(revision, status="running") if is_running else revision


def view_revision(
    connection: Connection, parent: Ref, number: int | None, listener: Listener
) -> Outcomes:
    applyset = ApplySet(open_session(connection, listener), parent)
    applyset.require()
    revision = applyset.index.current if number is None else applyset.index.numbered(number)
    if revision is None:
        raise Failure(Code.REVISION, "the set has no current revision; see `history`")
    for manifest in applyset.snapshot(revision).manifests:
        is_masked = listener.show_secrets and secrets.masked_paths(manifest)
        notes = ("the revision does not store its values",) if is_masked else ()
        yield Outcome(Ref.of(manifest), Result.UNCHANGED, Printout(manifest), notes=notes)


def diff_revisions(
    connection: Connection, query: Query, numbers: tuple[int, int | None], listener: Listener
) -> Outcomes:
    """Compares two revisions, of which the second is by default the newest."""
    assert query.applyset
    session = open_session(connection, listener)
    applyset = ApplySet(session, query.applyset)
    applyset.require()
    index, namespace = applyset.index, applyset.parent.namespace
    first = index.numbered(numbers[0])
    second = index.numbered(numbers[1]) if numbers[1] else index.revisions[-1]
    old, new = (
        {revisions.key_of(each, namespace): each for each in applyset.snapshot(revision).manifests}
        for revision in (first, second)
    )
    sides = (f"revision-{first.number}", f"revision-{second.number}")
    outcomes = []
    for key in new | old:
        before, after = old.get(key), new.get(key)
        ref, schema = Ref.of(after or before or {})._replace(namespace=key[2]), UNKNOWN
        with contextlib.suppress(Failure):
            resource = session.discovery.for_kind(ref.api_version, ref.kind)
            ref = resource.ref(ref.namespace, ref.name)
            schema = session.schemas.of(resource) if listener.detail is Detail.CHANGES else schema
        is_masked = before and after and secrets.masked_paths(after)
        notes = ("its values are not compared, since the revisions do not store them",) * bool(
            is_masked
        )
        if same(before, after):
            outcomes.append(Outcome(ref, Result.UNCHANGED, notes=notes))
        else:
            changes = tuple(changes_between(before, after, schema)) if before and after else ()
            diff = FileDiff(before, after, changes, sides)
            outcomes.append(Outcome(ref, Result.DIFFERS, diff, notes=notes))
    yield from query.among(outcomes)
