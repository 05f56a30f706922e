"""Server-side apply, after handing the client-side manager's fields over."""

from dataclasses import replace

from kubectl_lastapplied.applying.job import Job, Written
from kubectl_lastapplied.applying.options import DryRun, WriteOptions
from kubectl_lastapplied.applying.planning import Planned
from kubectl_lastapplied.applying.writer import Writer
from kubectl_lastapplied.cluster.api_error import ApiError
from kubectl_lastapplied.core import annotation, handover, secrets
from kubectl_lastapplied.core.errors import Failure
from kubectl_lastapplied.core.merge import merge
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.ownership import owned_part
from kubectl_lastapplied.core.values import Object, same, with_metadata, without_nulls

METHOD = "server-side"


class ServerSide:
    def __init__(self, job: Job, config: Object, options: WriteOptions, *, force: bool) -> None:
        self._job = job
        self._config = config
        self._options = options
        self._force = force
        self._parameters = options.on_server
        self._body: Object = without_nulls(secrets.as_stored(config))

    def create(self) -> Written:
        return Written(Result.CREATED, None, self._apply(self._body), METHOD)

    def update(self, live: Object, planned: Planned, version: str | None) -> Written:
        def migrated(current: Object) -> Object:
            return handover.migrate(
                current,
                annotation.read(current) or planned.last,
                self._config,
                self._job.schema,
                self._parameters.manager,
                keep_replicas=planned.keeps_replicas,
            )

        must_migrate = not same(migrated(live), live)
        if self._options.dry_run is not DryRun.NONE:
            after = self._rehearse(live)
            if must_migrate:
                # Unmigrated, the server has kept the dropped fields that the real run removes.
                after = merge(planned.last, self._config, after, self._job.schema).wanted
        else:
            if must_migrate:
                self._check_before_migrating(live)
                # Ownership is not written by the manager that it is about.
                writer = Writer(self._job, replace(self._options, field_manager=None))
                writer.converge(live, migrated)
            is_pinned = version and not must_migrate
            after = self._apply(
                with_metadata(self._body, resourceVersion=version) if is_pinned else self._body
            )
        if must_migrate or self._job.api.trail.answer_lost or self._differs(live, after):
            return Written(Result.CONFIGURED, live, after, METHOD)
        return Written(Result.UNCHANGED, live, after, METHOD)

    def _check_before_migrating(self, live: Object) -> None:
        """So that a conflict, or a mistake in the file, leaves the ownership as it was."""
        try:
            self._rehearse(live)
        except ApiError as error:
            # Fields that are about to go can make the unmigrated object invalid.
            if not error.is_invalid_object:
                raise

    def _rehearse(self, live: Object) -> Object:
        """A dry run, in which conflicts with the manager being migrated do not count."""
        try:
            return self._job.api.apply(
                self._body, replace(self._parameters, dry_run=True), force=self._force
            )
        except ApiError as error:
            ours = [f'"{manager.name}"' for manager in handover.client_side_managers(live)]
            theirs = [c for c in error.causes if not any(name in c["message"] for name in ours)]
            if error.status != 409 or not error.causes:
                raise
            if theirs:
                raise _conflict(theirs) from None
        return self._job.api.apply(self._body, replace(self._parameters, dry_run=True), force=True)

    def _apply(self, body: Object) -> Object:
        try:
            return self._job.api.apply(body, self._parameters, force=self._force)
        except ApiError as error:
            raise (
                _conflict(error.causes) if error.status == 409 and error.causes else error
            ) from None

    def _differs(self, before: Object, after: Object) -> bool:
        """In what this manager owns. Controllers may have changed the rest since it was read."""
        if before["metadata"]["uid"] != after["metadata"]["uid"]:
            return True
        name, schema = self._parameters.manager, self._job.schema
        fields = handover.owned_by(name, before)
        if fields != handover.owned_by(name, after):
            return True
        texts = [annotation.annotations_of(o).get(annotation.LAST_APPLIED) for o in (before, after)]
        return texts[0] != texts[1] or (
            bool(fields) and not same(*(owned_part(o, fields, schema) for o in (before, after)))
        )


def _conflict(causes: list[Object]) -> Failure:
    fields = "; ".join(f"{c.get('field', '').removeprefix('.')}: {c['message']}" for c in causes)
    return Failure("FieldConflict", f"{fields}; drop them from the file, or use --force-conflicts")
