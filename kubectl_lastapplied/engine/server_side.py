"""Server-side apply, after handing the client-side manager's fields over."""

from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import Receipt
from kubectl_lastapplied.core.config import annotation, comments
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, annotations_of
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at, with_values
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Live,
    Object,
    dig,
    is_terminating,
    same,
    uid_of,
    version_of,
    with_metadata,
)
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.ownership import fieldset, transfer
from kubectl_lastapplied.core.ownership.helm import helms_managers
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    annotation_keeper,
    managers_of,
    owned_by,
    owned_part,
)
from kubectl_lastapplied.core.plan.object_plan import ObjectPlan
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.engine.writer import Conflict, Writer


class ServerSide:
    def __init__(self, plan: ObjectPlan, writer: Writer) -> None:
        self._writer, self._context, self._writes = writer, writer.context, writer.requests
        options = writer.options
        self._intent = plan.intent
        self._plan = plan
        self._body = plan.body or {}
        self._options = options
        self._parameters = options.on_server
        # As a fallback it stands in for client-side apply, which overwrites.
        self._force = options.force_conflicts or (not options.server_side and options.overwrite)

    def try_out(self) -> Written:
        """Makes the write as a dry run."""
        if (live := self._plan.live) is None:
            return self._created()
        after = self._preview(live) if self._plan.migrated else self._dry_run(live)
        return self._judged(live, Receipt(after, False))

    def _created(self) -> Written:
        return Written(Result.CREATED, None, self._apply(None).live, Method.SERVER_SIDE)

    def write(self) -> Written | Conflict:
        live, migrated, writer = self._plan.live, self._plan.migrated, self._writer
        if live is None:
            return self._finished(self._created())
        current = live
        if migrated:
            # So that a conflict, or a mistake in the file, leaves the ownership as it was.
            self._preview(live)
            # Ownership is not written by the manager that it is about.
            step = writer.update(live, migrated, manager=CLIENT_SIDE_MANAGER)
            if isinstance(step, Conflict):
                return step
            current = step.after
        receipt = self._apply_versioned(current) if self._intent.version else self._apply(current)
        return self._finished(self._judged(live, receipt, writer.has_lost_answer))

    def _judged(
        self, live: Live, receipt: Receipt, is_migrated_unanswered: bool = False
    ) -> Written:
        after = receipt.live
        # The write had no precondition, so only its answer shows a deletion since the read.
        if is_terminating(after):
            raise Failure(
                Code.TERMINATING, "written, but it is being deleted; apply again once it is gone"
            )
        if uid_of(after) != uid_of(live):
            return Written(Result.CREATED, None, after, Method.SERVER_SIDE)
        was_written = self._plan.migrated or is_migrated_unanswered or receipt.was_repeated
        result = (
            Result.CONFIGURED if was_written or self._differs(live, after) else Result.UNCHANGED
        )
        return Written(result, live, after, Method.SERVER_SIDE)

    def _finished(self, written: Written) -> Written:
        """Writes what is no part of the server-side manager's request, where there is any.

        That is the comments, a record that the server has distorted, and the end of a hold.
        """
        context, intent, plan = self._context, self._intent, self._plan
        record = annotations_of(plan.wanted).get(LAST_APPLIED)
        as_answered = annotations_of(written.after).get(LAST_APPLIED)

        def finished(live: Live) -> Object:
            obj = comments.revise(live, intent.config, plan.schema, intent.comments, context.warn)
            if record and annotations_of(live).get(LAST_APPLIED) == as_answered:
                obj = annotation.with_annotation(obj, LAST_APPLIED, record)
            held = fieldset.of_paths(plan.held, live, plan.schema)
            return transfer.without_owner(obj, CLIENT_SIDE_MANAGER, held) if held else obj

        last = with_annotation_returned(
            self._writer.follow_up(written.after, finished), self._writer
        )
        result = last.result if written.result is Result.UNCHANGED else written.result
        return replace(written, result=result, after=last.after)

    def _preview(self, live: Live) -> Live:
        """Until the object is migrated, the server keeps dropped fields, so we remove them."""
        plan = self._plan
        removed = [row.path for row in plan.effects if row.wanted is MISSING]
        try:
            after = self._dry_run(live)
        except ApiError as error:
            if not (error.is_invalid_object or error.is_version_clash):
                raise
            # Either the file is wrong, or fields or owners that are about to go are in its way.
            wanted = annotation.with_annotation(plan.wanted, LAST_APPLIED, None)
            wanted = with_metadata(wanted, managedFields=dig(live, "metadata", "managedFields"))
            dry = self._options.client_side._replace(dry_run=True)
            return self._writes.patch(json_patch.guarded(live, wanted), dry).live
        kept = {path: value_at(live, path, plan.schema) for path in (*plan.held, *plan.left_alone)}
        return Live(with_values(after, dict.fromkeys(removed, MISSING) | kept, plan.schema))

    def _dry_run(self, live: Live) -> Live:
        """Makes a dry run, in which conflicts with the manager being migrated do not count."""
        api, body = self._writes, self._body
        parameters = self._parameters._replace(dry_run=True)
        try:
            return api.apply(body, parameters, force=self._force).live
        except ApiError as error:
            if not error.has_status(409) or not error.causes:
                raise
            names = [manager.name for manager in transfer.client_side_managers(live)]
            left = {each.name for each in managers_of(self._plan.migrated or live)}
            names += {each.name for each in helms_managers(live)} - left
            # What the server calls the owner of an object that has no managedFields.
            ours = [f'"{name}"' for name in (*names, "before-first-apply")]
            theirs = [c for c in error.causes if not any(n in c["message"] for n in ours)]
            if theirs := [c for c in theirs if LAST_APPLIED not in c.get("field", "")]:
                raise _conflict(theirs) from None
        return api.apply(body, parameters, force=True).live

    def _apply_versioned(self, live: Live) -> Receipt:
        try:
            return self._apply(live, version_of(live))
        except ApiError as error:
            # Our own first attempt, whose answer was lost, may be what moved the version.
            now = self._context.api.get() if error.status == 409 and error.may_be_written else None
            if now is None:
                raise
            # The server puts the request's resourceVersion into the annotation.
            record = annotations_of(now).get(LAST_APPLIED)
            again = Live(annotation.with_annotation(self._dry_run(now), LAST_APPLIED, record))
            if self._differs(now, again):
                raise
            return Receipt(now, was_repeated=True)

    def _apply(self, live: Live | None, version: str | None = None) -> Receipt:
        body = with_metadata(self._body, resourceVersion=version) if version else self._body
        request = partial(self._writes.apply, body, self._parameters, force=self._force)
        try:
            return self._writer.send(
                live, self._plan.wanted, request, manager=self._parameters.manager
            )
        except ApiError as error:
            is_conflict = error.has_status(409) and error.causes
            raise (_conflict(error.causes) if is_conflict else error) from None

    def _differs(self, before: Live, after: Live) -> bool:
        """Compares what this manager owns. Controllers may have changed the rest meanwhile."""
        name, schema = self._parameters.manager, self._plan.schema
        fields = owned_by(name, before)
        if fields != owned_by(name, after):
            return True
        texts = [annotations_of(obj).get(LAST_APPLIED) for obj in (before, after)]
        return texts[0] != texts[1] or (
            bool(fields) and not same(*(owned_part(o, fields, schema) for o in (before, after)))
        )


def _conflict(causes: list[Object]) -> Failure:
    fields = "; ".join(f"{c.get('field', '').removeprefix('.')}: {c['message']}" for c in causes)
    return Failure(
        Code.FIELD_CONFLICT, f"{fields}; drop them from the file, or use --force-conflicts"
    )


def with_annotation_returned(written: Written, writer: Writer) -> Written:
    """Gives the annotation back to the server-side manager whose record it is.

    The server makes us the owner of what we write, so that takes a second write.
    """
    if (keeper := annotation_keeper(written.before or {})) is None:
        return written
    returned = writer.follow_up(written.after, lambda now: transfer.return_annotation(now, keeper))
    return replace(written, after=returned.after)
