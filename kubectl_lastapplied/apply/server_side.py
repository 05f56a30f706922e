"""Server-side apply, after handing the client-side manager's fields over."""

from collections.abc import Callable
from dataclasses import replace

from kubectl_lastapplied.apply.plan import Planned
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.merge.merge import merge
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import with_value
from kubectl_lastapplied.core.model.values import (
    Object,
    dig,
    omit,
    same,
    with_metadata,
    without_metadata,
    without_nulls,
)
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import owned_by, owned_part
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.targets.context import Job, Written
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.update import Writer, version_of

METHOD = "server-side"


class ServerSide:
    def __init__(self, job: Job, config: Object, options: WriteOptions, *, force: bool) -> None:
        self._job = job
        self._config = config
        self._options = options
        self._force = force
        self._parameters = options.on_server

    def _body(self, live: Object | None) -> Object:
        """An empty `annotations` can make every apply a write, so it is sent only where needed."""
        body: Object = without_nulls(secrets.as_stored(self._config))
        if self._options.server_side and self._holds_meaningful_nulls():
            body = {**self._config, "metadata": body["metadata"]}
        owned = owned_by(self._parameters.manager, live or {})
        # A map that its owner drops takes along the entries that nobody owns, such as comments.
        holds_comments = (
            annotation.COMMENTS in annotation.annotations_of(live)
            and dig(owned, "f:metadata", "f:annotations") is not None
        )
        is_needed = holds_comments or annotation.annotations_of(body)
        return body if is_needed else without_metadata(body, "annotations")

    def _holds_meaningful_nulls(self) -> bool:
        """A custom resource can store them, as in a Helm value that turns a default off."""
        fields = omit(self._config, "metadata")
        return without_nulls(fields) != fields and self._job.schema.custom

    def create(self) -> Written:
        return Written(Result.CREATED, None, self._apply(self._body(None)), METHOD)

    def update(
        self, live: Object, planned: Planned, plan: Callable[[Object], Planned], *, pinned: bool
    ) -> Written:
        """`plan` is asked again if the object moves, and `pinned` makes moving a failure."""

        def migrated(current: Object) -> Object:
            now = planned if current is live else plan(current)
            return transfer.migrate(
                current,
                now.last,
                self._config,
                self._job.schema,
                self._parameters.manager,
                keep_replicas=now.keeps_replicas,
            )

        must_migrate = not same(migrated(live), live)
        if self._options.dry_run is not DryRun.NONE:
            after = self._preview(live, planned) if must_migrate else self._rehearse(live)
        else:
            current = live
            if must_migrate:
                # So that a conflict, or a mistake in the file, leaves the ownership as it was.
                self._preview(live, planned)
                # Ownership is not written by the manager that it is about.
                writer = Writer(self._job, replace(self._options, field_manager=None))
                current = writer.converge(live, migrated).after
            after = self._apply_pinned(current) if pinned else self._apply(self._body(current))
        # The write was not pinned, so only its answer shows a deletion since the read.
        if dig(after, "metadata", "deletionTimestamp"):
            raise Failure(
                Code.TERMINATING, "written, but it is being deleted; apply again once it is gone"
            )
        if after["metadata"]["uid"] != live["metadata"]["uid"]:
            return Written(Result.CREATED, None, after, METHOD)
        if must_migrate or self._job.api.trail.answer_lost or self._differs(live, after):
            return Written(Result.CONFIGURED, live, after, METHOD)
        return Written(Result.UNCHANGED, live, after, METHOD)

    def _preview(self, live: Object, planned: Planned) -> Object:
        """Until the object is migrated, the server keeps dropped fields, so we remove them."""

        def merged(current: Object) -> Object:
            wanted = merge(planned.last, self._config, current, self._job.schema).wanted
            if planned.keeps_replicas:
                wanted = with_value(wanted, REPLICAS, dig(live, *REPLICAS), self._job.schema)
            return wanted

        try:
            return merged(self._rehearse(live))
        except ApiError as error:
            if not error.is_invalid_object:
                raise
        # Either the file is wrong, or the fields that are about to go are in its way.
        writer = Writer(self._job, replace(self._options, dry_run=DryRun.SERVER))
        return writer.converge(live, merged).after

    def _rehearse(self, live: Object) -> Object:
        """A dry run, in which conflicts with the manager being migrated do not count."""
        body, parameters = self._body(live), replace(self._parameters, dry_run=True)
        try:
            return self._job.api.apply(body, parameters, force=self._force)
        except ApiError as error:
            ours = [f'"{manager.name}"' for manager in transfer.client_side_managers(live)]
            theirs = [c for c in error.causes if not any(name in c["message"] for name in ours)]
            if error.status != 409 or not error.causes:
                raise
            if theirs:
                raise _conflict(theirs) from None
        return self._job.api.apply(body, parameters, force=True)

    def _apply_pinned(self, live: Object) -> Object:
        try:
            return self._apply(with_metadata(self._body(live), resourceVersion=version_of(live)))
        except ApiError as error:
            # Our own first attempt, whose answer was lost, may be what moved the version.
            may_be_echo = error.status == 409 and self._job.api.trail.answer_lost
            now = self._job.api.get() if may_be_echo else None
            if now is None or self._differs(now, self._rehearse(now)):
                raise
            return now

    def _apply(self, body: Object) -> Object:
        try:
            return self._job.api.apply(body, self._parameters, force=self._force)
        except ApiError as error:
            raise (
                _conflict(error.causes) if error.status == 409 and error.causes else error
            ) from None

    def _differs(self, before: Object, after: Object) -> bool:
        """In what this manager owns. Controllers may have changed the rest since it was read."""
        name, schema = self._parameters.manager, self._job.schema
        fields = owned_by(name, before)
        if fields != owned_by(name, after):
            return True
        texts = [annotation.annotations_of(o).get(annotation.LAST_APPLIED) for o in (before, after)]
        return texts[0] != texts[1] or (
            bool(fields) and not same(*(owned_part(o, fields, schema) for o in (before, after)))
        )


def _conflict(causes: list[Object]) -> Failure:
    fields = "; ".join(f"{c.get('field', '').removeprefix('.')}: {c['message']}" for c in causes)
    return Failure(
        Code.FIELD_CONFLICT, f"{fields}; drop them from the file, or use --force-conflicts"
    )
