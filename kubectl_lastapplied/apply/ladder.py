"""Applying one object: the write ladder, from create to replace."""

from collections.abc import Callable
from dataclasses import replace

from kubectl_lastapplied.apply.plan import Planned, Planner, listed
from kubectl_lastapplied.apply.replace.preflight import Replacement
from kubectl_lastapplied.apply.replace.recreate import Moved
from kubectl_lastapplied.apply.server_side import ServerSide
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.merge.exclusive_fields import clashing_field
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import with_value
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.values import MISSING, Object, same, without_nulls
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.targets.context import Job, Written
from kubectl_lastapplied.write.annotation import file_comments_plan
from kubectl_lastapplied.write.options import DryRun, WriteOptions
from kubectl_lastapplied.write.update import Plan, Vanished, Writer, version_of

_ROUNDS = 8


class _TooLarge(Exception):
    pass


class Applier:
    def __init__(
        self,
        job: Job,
        config: Object,
        options: WriteOptions,
        planner: Planner,
        *,
        version: str | None = None,
        with_comments: Plan | None = None,
        guard: Callable[[Object], None] = lambda live: None,
    ) -> None:
        """`version` is a precondition. `guard` sees each live object read, and may raise."""
        self._job = job
        self._config = config
        self._options = options
        self._planner = planner
        self._with_comments = with_comments or file_comments_plan(job, config, options)
        self._guard = guard
        self._clashes: list[Path] = []
        self._latest: tuple[Object, Planned] | None = None
        self._version = version

    def apply(self, live: Object | None) -> Written | Replacement:
        """A replace is returned, not run: it belongs on the thread that hears Ctrl-C."""
        secrets.check_values(self._config)
        was_absent = live is None
        for _ in range(_ROUNDS):
            try:
                done = self._create() if live is None else self._update(live)
            except Vanished:
                live = None
            except ApiError as error:
                if live is not None:
                    raise
                live = self._in_the_way(error)
                self._version = None
            else:
                if was_absent and self._job.api.trail.answer_lost and isinstance(done, Written):
                    return replace(done, result=Result.CREATED, before=None, method="create")
                return done
        raise Failure(Code.CONFLICT, "it keeps being created and deleted; try again")

    def _in_the_way(self, refusal: ApiError) -> Object | None:
        """The object that explains a refused create. None if it has gone again."""
        is_taken = refusal.code == "AlreadyExists"
        # A repeated create can trip over its own node port or quota before its own name.
        live = self._job.api.get() if is_taken or self._job.api.trail.answer_lost else None
        if live is None and not is_taken:
            raise refusal
        return live

    def finish(self, done: Written | Replacement) -> Written:
        for _ in range(_ROUNDS):
            if isinstance(done, Written):
                return done
            try:
                return done.run()
            except Moved:
                done = self.apply(self._job.api.get())
        raise Failure(Code.CONFLICT, "it kept changing, so it was not replaced; try again")

    def predict_creation(self) -> Written:
        """Where no server can be asked."""
        if self._options.validation != "Ignore":
            self._validate_locally()
        obj = self._fresh()
        if self._options.server_side or self._falls_back_to_server_side(obj):
            obj = annotation.with_annotation(obj, annotation.LAST_APPLIED, None)
        return Written(Result.CREATED, None, obj)

    def _fresh(self) -> Object:
        obj = without_nulls(secrets.as_stored(self._config))
        return self._with_comments(annotation.with_config(obj, self._config, None))

    def _create(self) -> Written:
        if self._options.dry_run is DryRun.CLIENT:
            return self.predict_creation()
        obj = self._fresh()
        if self._options.server_side or self._falls_back_to_server_side(obj):
            return self._then_comments(self._server_side().create())
        created = self._job.api.create(obj, self._options.client_side)
        written = Written(Result.CREATED, None, created, "create")
        Writer(self._job, self._options).protect_comments(written)
        return written

    def _update(self, live: Object) -> Written | Replacement:
        if self._options.server_side:
            return self._update_on_server(live, self._plan(live))
        for _ in range(_ROUNDS):
            try:
                written = Writer(self._job, self._options).converge(live, self._wanted)
            except _TooLarge:
                assert self._latest
                return self._update_on_server(*self._latest)
            except ApiError as error:
                if not error.is_invalid_object or not self._latest:
                    raise
                live, planned = self._latest
                if not self._learn_clashes(error, planned.wanted):
                    if not self._options.force:
                        raise
                    self._warn_of_clashes()
                    return Replacement(
                        self._job, self._options, self._config, live, planned.wanted, error
                    )
            else:
                self._warn_of_clashes()
                return (
                    self._predicted(written) if self._options.dry_run is DryRun.CLIENT else written
                )
        raise Failure(Code.INVALID, f"it stays invalid even without {listed(self._clashes)}")

    def _warn_of_clashes(self) -> None:
        if self._clashes:
            self._job.warn(
                f"removed {listed(self._clashes)}, which only the live object had "
                "and the server does not allow beside what the file sets"
            )

    def _plan(self, live: Object) -> Planned:
        self._guard(live)
        planned = self._planner.plan(self._job, self._config, live)
        is_own_echo = self._job.api.trail.answer_lost and same(planned.wanted, live)
        if self._version and self._version != version_of(live) and not is_own_echo:
            raise Failure(
                Code.STALE_VERSION,
                f"the file's metadata.resourceVersion is {self._version} and the object is at "
                f"{version_of(live)}; export it again, or remove that field",
            )
        if not self._options.overwrite:
            self._planner.refuse_to_overwrite(self._job, self._config, live, planned)
        return planned

    def _wanted(self, live: Object) -> Object:
        planned = self._plan(live)
        wanted = self._with_comments(planned.wanted)
        for path in self._clashes:
            wanted = with_value(wanted, path, MISSING, self._job.schema)
        self._latest = live, replace(planned, wanted=wanted)
        if self._falls_back_to_server_side(wanted):
            raise _TooLarge
        return wanted

    def _falls_back_to_server_side(self, obj: Object) -> bool:
        if annotation.annotations_size(obj) <= annotation.SIZE_LIMIT:
            return False
        if not self._options.fallback:
            raise annotation.too_large(obj)
        self._job.warn(
            "too large for the last-applied annotation (256 KiB), so applied server-side"
        )
        return True

    def _learn_clashes(self, error: ApiError, wanted: Object) -> bool:
        if not (self._options.fallback and self._options.overwrite):
            return False
        found = [clashing_field(c, wanted, self._config, self._job.schema) for c in error.causes]
        new = [path for path in dict.fromkeys(found) if path and path not in self._clashes]
        self._clashes += new
        return bool(new)

    def _server_side(self) -> ServerSide:
        # As a fallback it stands in for client-side apply, which overwrites.
        force = self._options.force_conflicts or (
            not self._options.server_side and self._options.overwrite
        )
        return ServerSide(self._job, self._config, self._options, force=force)

    def _update_on_server(self, live: Object, planned: Planned) -> Written:
        if self._options.force:
            self._job.note("--force does not replace an object that is applied server-side")
        if self._options.dry_run is DryRun.CLIENT:
            # What becomes of the annotation is the server's decision.
            text = annotation.annotations_of(live).get(annotation.LAST_APPLIED)
            wanted = annotation.with_annotation(planned.wanted, annotation.LAST_APPLIED, text)
            self._latest = live, replace(planned, wanted=wanted)
            return self._predicted(Written(Result.CONFIGURED, live, wanted, "server-side"))
        return self._then_comments(
            self._server_side().update(live, planned, self._plan, pinned=bool(self._version))
        )

    def _then_comments(self, written: Written) -> Written:
        """Comments are no part of what the server-side manager applies."""
        if self._options.dry_run is not DryRun.NONE:
            return written
        commented = Writer(self._job, self._options).converge(written.after, self._with_comments)
        result = commented.result if written.result is Result.UNCHANGED else written.result
        return replace(written, result=result, after=commented.after)

    def _predicted(self, written: Written) -> Written:
        """The merge differs from live in more than the server would keep."""
        assert self._latest
        live, planned = self._latest
        if self._options.validation != "Ignore":
            self._validate_locally()
        effects = self._planner.explain(self._job, self._config, live, planned).effects()
        if not effects and annotation.annotations_of(live) == annotation.annotations_of(
            written.after
        ):
            return Written(Result.UNCHANGED, live, live)
        changes = tuple(Change(row.path, row.live, row.wanted) for row in effects)
        return replace(written, predicted=changes)

    def _validate_locally(self) -> None:
        for problem in validation.problems(self._config, self._job.schema):
            if self._options.validation == "Strict" or not problem.startswith("unknown field"):
                raise Failure(Code.INVALID, problem)
            self._job.warn(problem)
