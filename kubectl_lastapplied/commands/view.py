"""view: the last-applied configuration of objects."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.config import comments, secrets
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership.last_applied import baseline_of
from kubectl_lastapplied.core.roundtrip.comments import with_comments
from kubectl_lastapplied.core.text.dump import to_yaml
from kubectl_lastapplied.targets.context import Job, attempt
from kubectl_lastapplied.targets.last_applied import whole_if_needed, without_annotation
from kubectl_lastapplied.targets.opening import open_targets
from kubectl_lastapplied.targets.query import Query


def view(
    connection: Connection, query: Query, listener: Listener, *, commented: bool
) -> Iterator[Outcome]:
    session, targets = open_targets(connection, query, listener, metadata_only=True)
    for target in targets:
        yield attempt(session, target, lambda job: _view(job, commented))


def _view(job: Job, commented: bool) -> Outcome:
    live = whole_if_needed(job)
    baseline = baseline_of(live, lambda: job.schema)
    if baseline is None:
        return without_annotation(job)
    job.note(*baseline.notes)
    text = _with_stored_comments(job, live, baseline.config) if commented else None
    return replace(job.outcome(Result.UNCHANGED), after=baseline.config, text=text)


def _with_stored_comments(job: Job, live: Object, config: Object) -> str | None:
    stored = comments.read(live, job.warn)
    if not stored or not stored.comments or secrets.is_secret(live) or secrets.is_secret(config):
        return None
    try:
        return with_comments(to_yaml(config), config, job.schema, stored.comments)
    except Failure as error:
        job.warn(f"its comments are not shown: {error.message}")
        return None
