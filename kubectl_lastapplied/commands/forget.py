"""forget: stop managing fields, and leave their live values alone."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.core.config import annotation, comments
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.edit.forget import without_fields
from kubectl_lastapplied.core.model.fields import schemas_along, value_at
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.values import MISSING, Object
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.local import write_back as files
from kubectl_lastapplied.targets.context import Job, attempt
from kubectl_lastapplied.targets.last_applied import without_annotation
from kubectl_lastapplied.targets.opening import open_targets
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target
from kubectl_lastapplied.write.annotation import recorded, required_config, write_record
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.recorded_version import in_recorded_version


def forget(
    connection: Connection,
    query: Query,
    listener: Listener,
    options: WriteOptions,
    fields: list[Path],
    *,
    write_back: bool,
) -> Iterator[Outcome]:
    session, targets = open_targets(connection, query, listener, metadata_only=True)
    if write_back:
        for target in targets:
            if isinstance(target, Target):
                files.check_writable(target.manifest)

    def work(job: Job) -> Outcome:
        if annotation.read(job.target.existing) is None:
            return without_annotation(job)
        job = in_recorded_version(job, metadata_only=True)
        return _forget(job, fields, options, job.target.manifest if write_back else None)

    def forget_one(target: Selected) -> Outcome:
        return attempt(session, target, work, metadata_only=True)

    # Objects may share a file, so write-back takes them one by one.
    yield from in_order(forget_one, targets, 1 if write_back else session.concurrency)


def _forget(job: Job, fields: list[Path], options: WriteOptions, file: Manifest | None) -> Outcome:
    def plan(live: Object) -> Object:
        old = required_config(live)
        new = without_fields(old, fields, job.schema)
        if new is old:
            return live
        _warn_of_whole_maps(job, new, fields)
        config = annotation.completed(new, job.target.ref.namespace)

        def with_remaining_comments(obj: Object) -> Object:
            stored = comments.read(obj, job.warn)
            return (
                comments.store(obj, stored.within(config, job.schema), job.warn) if stored else obj
            )

        return recorded(job, live, config, options, with_remaining_comments)

    def without_them(manifest: Manifest) -> str:
        # It loads ruamel.yaml, which is slow to import and needed only here.
        from kubectl_lastapplied.core.roundtrip.rewrite import rewritten

        return rewritten(manifest, without_fields(manifest.value, fields, job.schema), job.schema)

    # Tried first, so that a file that cannot take the change stops it.
    changes_file = file is not None and without_them(file) != file.document.text
    outcome = write_record(job, job.target.existing, plan, options)
    if file is None or not changes_file:
        return outcome
    if options.dry_run is DryRun.NONE:
        files.write_back(file, without_them)
    return replace(outcome, result=Result.CONFIGURED)


def _warn_of_whole_maps(job: Job, remaining: Object, fields: list[Path]) -> None:
    for path in fields:
        for depth, schema in enumerate(schemas_along(job.schema, path[:-1])):
            if (
                schema.is_atomic_map
                and value_at(remaining, path[:depth], job.schema) is not MISSING
            ):
                job.warn(
                    f"server-side apply sets {spell(path[:depth])} as a whole, "
                    f"and would still remove {spell(path)}"
                )
