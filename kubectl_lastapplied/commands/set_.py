"""set: record a file as applied, without applying it."""

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.applyset_parent import as_member, set_of
from kubectl_lastapplied.core.config.manifests import note_on_dumps
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.outcome import Detail, Outcome, Result
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.engine.annotation import (
    annotation_outcome_of,
    write_annotation,
    write_each,
)
from kubectl_lastapplied.engine.backend import backend_for
from kubectl_lastapplied.plan.objects import comments_to_keep
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target, each_once


def set_annotation(
    connection: Connection,
    query: Query,
    listener: Listener,
    sink: Sink,
    options: WriteOptions,
    *,
    create: bool,
) -> None:
    metadata_only = listener.detail is not Detail.OBJECT
    session, targets = open_targets(connection, query, listener, metadata_only=metadata_only)
    targets = each_once(targets)
    if note := note_on_dumps([t.manifest for t in targets if isinstance(t, Target) and t.manifest]):
        listener.note(note)

    backend = backend_for(session, options)

    def check(context: ObjectContext) -> Outcome:
        secrets.check_values(context.target.config)
        has_one = annotation.LAST_APPLIED in annotation.annotations_of(context.target.existing)
        if not has_one and not create:
            raise annotation.missing()
        return context.outcome(Result.UNCHANGED)

    def write(context: ObjectContext) -> Outcome:
        target, revision = context.target, comments_to_keep(context, options)

        def config_for(live: Live) -> Config:
            set_id = set_of(annotation.read_own(live))
            return as_member(target.config, set_id) if set_id else target.config

        written = write_annotation(context, target.existing, config_for, revision, backend)
        return annotation_outcome_of(context, written)

    # As in kubectl, one object that cannot be set stops all before the first write.
    if failures := [each for t in targets if (each := attempt(session, t, check)).error]:
        for each in failures:
            sink.report(each)
        if len(failures) < len(targets):
            listener.note("nothing was written")
        return
    write_each(
        session, targets, write, sink, workers=session.concurrency, metadata_only=metadata_only
    )
