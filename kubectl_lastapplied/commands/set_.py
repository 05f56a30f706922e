"""set: record a file as applied, without applying it."""

from collections.abc import Iterator

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.targets.context import Job, attempt
from kubectl_lastapplied.targets.opening import open_targets
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, each_once
from kubectl_lastapplied.write.annotation import file_comments_plan, recorded, write_record
from kubectl_lastapplied.write.options import WriteOptions


def set_annotation(
    connection: Connection, query: Query, listener: Listener, options: WriteOptions, *, create: bool
) -> Iterator[Outcome]:
    metadata_only = not options.keep_objects
    session, targets = open_targets(connection, query, listener, metadata_only=metadata_only)
    targets = each_once(targets)

    def check(job: Job) -> Outcome:
        secrets.check_values(job.target.config)
        has_one = annotation.LAST_APPLIED in annotation.annotations_of(job.target.existing)
        if not has_one and not create:
            raise annotation.missing()
        return job.outcome(Result.UNCHANGED)

    def write(job: Job) -> Outcome:
        def plan(live: Object) -> Object:
            config = job.target.config
            return recorded(job, live, config, options, file_comments_plan(job, config, options))

        return write_record(job, job.target.existing, plan, options)

    def write_one(target: Selected) -> Outcome:
        return attempt(session, target, write, metadata_only=metadata_only)

    # As in kubectl, one object that cannot be set stops all before the first write.
    if failures := [each for t in targets if (each := attempt(session, t, check)).error]:
        yield from failures
        if len(failures) < len(targets):
            listener.note("nothing was written")
        return
    listener.expect(len(targets))
    for outcome in in_order(write_one, targets, session.concurrency):
        listener.advance()
        yield outcome
