"""Storing one object's edit, merged with whatever was applied while the editor was open."""

from dataclasses import replace

from kubectl_lastapplied.apply.ladder import Applier
from kubectl_lastapplied.apply.plan import Planner
from kubectl_lastapplied.core.config import annotation, comments, secrets
from kubectl_lastapplied.core.config.comments import Stored
from kubectl_lastapplied.core.edit.buffer import Page, Version, merged_comments
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import Object, same
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.local import write_back as files
from kubectl_lastapplied.targets.context import Job
from kubectl_lastapplied.write.annotation import recorded, required_config, write_record
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.update import Vanished, outcome_of

_ROUNDS = 10


class EditConflict(Exception):
    def __init__(self, paths: list[Path], theirs: Object, merged: Object) -> None:
        self.paths = paths
        self.theirs = theirs
        self.merged = merged


class _AppliedMeanwhile(Exception):
    pass


class Edit:
    def __init__(self, job: Job, options: WriteOptions, *, as_json: bool) -> None:
        self.job = job
        self._options = options
        live = job.target.existing
        stored = comments.read(live, job.warn) or Stored()
        self.base = self._config_on(live)
        """The annotation that the buffer is an edit of."""
        self.is_incomplete = False
        """Whether something that the user typed has been left out."""
        self.page = Page(
            job.target.ref, job.schema, self.base, stored, job.target.manifest, as_json
        )

    def _config_on(self, live: Object) -> Object:
        return annotation.record(required_config(live), self.job.target.ref.namespace)

    def store(self, saved: Version, *, apply: bool) -> Outcome:
        mine = self.page.config_of(saved)
        typed = self.page.to_store(saved, keep_file_comments=self._options.keep_comments)
        self.is_incomplete = self._options.dry_run is not DryRun.NONE
        if self.page.as_json and saved.comments:
            self.job.warn("comments are left out: a JSON buffer has none; edit it as YAML")
            self.is_incomplete = True
        for _ in range(_ROUNDS):
            live = self.job.api.get()
            if live is None:
                raise Vanished
            theirs = self._config_on(live)
            merged, conflicts = rebase(self.base, mine, theirs, self.job.schema)
            if conflicts:
                raise EditConflict(conflicts, theirs, merged)
            if not same(theirs, self.base):
                self.job.note("it was applied while the editor was open; both changes are kept")
            try:
                return self._write(live, theirs, merged, typed, apply)
            except _AppliedMeanwhile:
                continue
        raise Failure(Code.CONFLICT, "its annotation keeps changing; try again")

    def _write(
        self, live: Object, theirs: Object, config: Object, typed: Stored, apply: bool
    ) -> Outcome:
        job, options = self.job, self._options

        def guard(current: Object) -> None:
            if not same(self._config_on(current), theirs):
                raise _AppliedMeanwhile

        def warn_of_omission(message: str) -> None:
            job.warn(message)
            # A Secret's values are not left on disk for the sake of a comment.
            self.is_incomplete |= not secrets.is_secret(config)

        def with_comments(obj: Object) -> Object:
            now = comments.read(obj, job.warn)
            if now is None:
                self.is_incomplete |= bool(typed.comments)
                return obj
            merged = merged_comments(self.page.stored, typed, now).within(config, job.schema)
            return comments.store(obj, merged, warn_of_omission)

        def plan(current: Object) -> Object:
            guard(current)
            return recorded(job, current, config, options, with_comments)

        if apply:
            applier = Applier(
                job, config, options, Planner(options), with_comments=with_comments, guard=guard
            )
            outcome = outcome_of(job, applier.finish(applier.apply(live)), options)
        else:
            outcome = write_record(job, live, plan, options)
        return replace(outcome, secret_values=outcome.secret_values | secrets.values_in(config))

    def write_back(self, shown: Version, saved: Version) -> bool:
        manifest = self.job.target.manifest
        if manifest is None or self._options.dry_run is not DryRun.NONE:
            return False
        return files.write_back(manifest, lambda now: self.page.written_back(now, shown, saved))
