"""Storing one object's edit, merged with whatever was applied while the editor was open."""

import contextlib
import json
from dataclasses import replace

from kubectl_lastapplied.core.config import annotation, comments, secrets
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.comments import Edited, Stored
from kubectl_lastapplied.core.edit.buffer import EditDocument, Version
from kubectl_lastapplied.core.edit.edited_fields import AppliedMeanwhile, check_still_applied
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Config, Live, Object, same
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.ownership.secret_record import revealed
from kubectl_lastapplied.core.plan.object_plan import Intent
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.engine.annotation import annotation_outcome_of, write_annotation
from kubectl_lastapplied.engine.backend import Backend
from kubectl_lastapplied.engine.server_side import with_annotation_returned
from kubectl_lastapplied.engine.step import carry_out, write_of
from kubectl_lastapplied.engine.writer import Conflict, retrying, vanished
from kubectl_lastapplied.local.write_back import write_back
from kubectl_lastapplied.plan.objects import Apply
from kubectl_lastapplied.targets.context import ObjectContext


class EditConflict(Exception):
    def __init__(self, paths: list[Path], theirs: Config, merged: Object) -> None:
        self.paths = paths
        self.theirs = theirs
        self.merged = merged


class Edit:
    def __init__(self, context: ObjectContext, backend: Backend, *, as_json: bool) -> None:
        self.context = context
        self._backend, self._options = backend, backend.options
        target = context.target
        stored = comments.read(target.existing, context.warn) or Stored()
        self.base = self._last_applied_on(target.existing)
        """The configuration that the buffer is an edit of."""
        self.is_incomplete = False
        """Whether something that the user typed has been left out."""
        self.document = EditDocument(
            target.ref, context.schema, self.base, stored, target.manifest, as_json
        )

    def _last_applied_on(self, live: Live) -> Config:
        # Through JSON, so that a mask is a plain map that the YAML writer knows.
        config = json.loads(json.dumps(revealed(annotation.require(live), live)))
        return annotation.record(config, self.context.target.ref.namespace)

    def store(self, saved: Version, *, apply: bool) -> Outcome:
        context, document = self.context, self.document
        mine = document.config_of(saved)
        typed = document.to_store(saved, keep_file_comments=self._options.keep_comments)
        self.is_incomplete = self._options.is_dry
        if document.as_json and saved.comments:
            context.warn("comments are left out: a JSON buffer has none; edit it as YAML")
            self.is_incomplete = True

        def attempt(_: Conflict) -> Outcome | Conflict:
            live = context.api.get()
            if live is None:
                raise vanished()
            theirs = self._last_applied_on(live)
            merged, conflicts = rebase(self.base, mine, theirs, context.schema)
            if conflicts:
                raise EditConflict(conflicts, theirs, merged)
            if not same(theirs, self.base):
                context.note("it was applied while the editor was open; both changes are kept")
            intent = Intent(Config(merged), Edited(document.stored, typed), edit_of=theirs)
            with contextlib.suppress(AppliedMeanwhile):
                written = self._apply(intent, live) if apply else self._record(intent, live)
                self.is_incomplete |= self._lacks_comments(written.after, intent.config, typed)
                if apply:
                    return context.outcome(written.result, write_of(context, written))
                return annotation_outcome_of(context, written)
            return Conflict(live)

        return retrying(None, attempt)

    def _apply(self, intent: Intent, live: Live) -> Written:
        written = carry_out(self.context, live, Apply(self._options, intent=intent), self._backend)
        writer = self._backend.writer(self.context)
        if set_of(written.after) and written.result is not Result.UNCHANGED:
            written = replace(
                written, after=writer.follow_up(written.after, annotation.as_revised).after
            )
        return with_annotation_returned(written, writer)

    def _record(self, intent: Intent, live: Live) -> Written:
        def config_for(live: Live) -> Config:
            check_still_applied(intent.edit_of or self.base, live)
            return intent.config

        return write_annotation(self.context, live, config_for, intent.comments, self._backend)

    def _lacks_comments(self, live: Live, config: Config, typed: Stored) -> bool:
        """A Secret has none, but its values are not left on disk for the sake of a comment."""
        stored = comments.read(live, lambda _: None) or Stored()
        wanted = typed.within(config, self.context.schema).comments
        new = {slot for slot in wanted if wanted[slot] != self.document.stored.comments.get(slot)}
        return not secrets.is_secret(config) and not new <= stored.comments.keys()

    def write_back(self, shown: Version, saved: Version) -> bool:
        manifest = self.context.target.manifest
        if manifest is None or self._options.is_dry:
            return False
        return write_back(manifest, lambda now: self.document.written_back(now, shown, saved))
