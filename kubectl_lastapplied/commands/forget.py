"""forget: stop managing fields, and leave their live values alone."""

from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_targets
from kubectl_lastapplied.commands.overlay import prepare_write_back
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.comments import Edited
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.edit.forget import without_fields
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.fields import value_at
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.ref import SECRET
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Config, Live, Object
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.last_applied import last_applied_of
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.engine.annotation import (
    annotation_outcome_of,
    update,
    write_annotation,
    write_each,
)
from kubectl_lastapplied.engine.backend import Backend, backend_for
from kubectl_lastapplied.local.write_back import write_back
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.last_applied import load_own_last_applied
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import each_once


def forget(
    connection: Connection,
    query: Query,
    listener: Listener,
    sink: Sink,
    options: WriteOptions,
    fields: list[Path],
    *,
    to_file: bool,
) -> None:
    session, targets = open_targets(connection, query, listener, metadata_only=True)
    overlay = prepare_write_back(query, targets, options) if to_file else None
    backend = backend_for(session, options)

    def work(context: ObjectContext) -> Outcome:
        # A Secret that is applied server-side never has the annotation.
        is_secret = context.target.ref.group_kind == SECRET
        if load_own_last_applied(context, stand_in=is_secret, edits=True) is None:
            return context.outcome(Result.UNCHANGED)
        if overlay:
            without_them = partial(without_fields, fields=fields, schema=context.schema)
            with overlay.changed(context, without_them) as changes_files:
                outcome = _forget(context, fields, backend, None)
            # Made anew, since the overlay has added a note.
            result = Result.CONFIGURED if changes_files else outcome.result
            return context.outcome(result, outcome.payload)
        return _forget(context, fields, backend, context.target.manifest if to_file else None)

    # Objects may share a file, so write-back takes them one by one.
    workers = 1 if to_file else session.concurrency
    write_each(session, each_once(targets), work, sink, workers=workers, metadata_only=True)


def _forget(
    context: ObjectContext, fields: list[Path], backend: Backend, file: Manifest | None
) -> Outcome:
    def remaining(live: Live) -> Config | None:
        last_applied = annotation.require(live)
        config = Config(without_fields(last_applied, fields, context.schema))
        if config is last_applied:
            return None
        _warn_of_whole_maps(context, config, fields)
        return annotation.completed(config, context.target.ref.namespace)

    def without_them(manifest: Manifest) -> str:
        # It loads ruamel.yaml, which is slow to import and needed only here.
        from kubectl_lastapplied.core.roundtrip.rewrite import rewritten

        return rewritten(
            manifest, without_fields(manifest.value, fields, context.schema), context.schema
        )

    # Tried first, so that a file that cannot take the change stops it.
    changes_file = file is not None and without_them(file) != file.document.text
    live = context.target.existing
    if annotation.read(live) is None:
        written = update(context, live, partial(_disowned, fields, context.schema), backend)
    else:
        written = write_annotation(context, live, remaining, Edited(), backend)
    outcome = annotation_outcome_of(context, written)
    if file is None or not changes_file:
        return outcome
    if not backend.options.is_dry:
        write_back(file, without_them)
    return replace(outcome, result=Result.CONFIGURED)


def _disowned(fields: list[Path], schema: Schema, live: Live) -> Object:
    """Takes the fields from the server-side manager whose fields are the only record."""
    record = last_applied_of(live, lambda: schema)
    if record is None or record.stand_in is None:
        raise annotation.missing()
    remaining = Config(without_fields(record.config, fields, schema))
    return transfer.release(live, record.config, remaining, schema, record.stand_in)


def _warn_of_whole_maps(context: ObjectContext, remaining: Object, fields: list[Path]) -> None:
    for path in fields:
        for depth, schema in enumerate(context.schema.along(path[:-1])):
            if (
                schema.is_atomic_map
                and value_at(remaining, path[:depth], context.schema) is not MISSING
            ):
                context.warn(
                    f"server-side apply sets {spell(path[:depth])} as a whole, "
                    f"and would still remove {spell(path)}"
                )
