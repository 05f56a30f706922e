"""One pass over a run's objects, real or dry: in waves, several at once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.apply.definitions import Definitions
from kubectl_lastapplied.apply.facts import Planner
from kubectl_lastapplied.apply.ladder import Applied, Ladder
from kubectl_lastapplied.apply.order import FIRST_STAGE, waves
from kubectl_lastapplied.apply.plan import Intent, ObjectPlan
from kubectl_lastapplied.apply.preview.forecast import forecast
from kubectl_lastapplied.apply.preview.unwritten import Unwritten
from kubectl_lastapplied.apply.replace.preflight import Replacement
from kubectl_lastapplied.cluster.concurrency import completed
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import dig
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Selected, Target, target_of, with_live
from kubectl_lastapplied.write.annotation import comments_to_keep
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import write_of
from kubectl_lastapplied.write.update import version_of

_Step = Outcome | tuple[Ladder, Replacement]
"""How an object's climb ends: for good, or in a replace that is left to the main thread."""


class Pass:
    def __init__(
        self,
        session: Session,
        targets: list[Selected],
        options: WriteOptions,
        *,
        is_forecast: bool = False,
        expected: Mapping[Key, Applied] | None = None,
        stops_at_failure: bool = False,
    ) -> None:
        """A forecast's outcomes say all that is planned. `expected` is what one has said."""
        self._session = session
        self._targets = list(targets)
        self._options = options
        self._is_forecast = is_forecast
        self._expected = expected or {}
        self._stops_at_failure = stops_at_failure
        self._has_stopped = False
        self._planner = Planner(options, targets)
        self._definitions = Definitions(session, options, [target.ref for target in targets])
        self._unwritten = Unwritten(session)
        self.resources: dict[Key, Resource] = {}
        self.applied: dict[Key, Applied] = {}
        """What became of each object that did not fail."""

    def write(self, indices: Iterable[int]) -> Iterator[tuple[int, Outcome]]:
        """Writes these objects, Namespaces and CRDs first, and yields each one's outcome."""
        first, rest = list[int](), list[int]()
        for index in indices:
            (first if self._targets[index].ref.group_kind in FIRST_STAGE else rest).append(index)
        yield from self._in_waves(first)
        self._definitions.settle()
        self._read_redefined(rest)
        yield from self._in_waves(rest)

    def _read_redefined(self, indices: list[int]) -> None:
        """Reads the objects whose kind has only just become what the input says it is."""
        stale: dict[int, Selected] = {}
        for index in indices:
            target = self._targets[index]
            if isinstance(target, Outcome) or target.manifest is None:
                continue
            is_redefined = (
                target.ref.api_version,
                target.ref.kind,
            ) in self._definitions.written_kinds
            if is_redefined or not (target.is_served or self._unwritten.redefines(target.ref)):
                now = target_of(self._session, target.manifest)
                stale[index] = (
                    replace(target, resource=now.resource, is_served=True)
                    if isinstance(now, Target)
                    else now
                )
        for index, target in zip(
            stale, with_live(self._session, list(stale.values())), strict=True
        ):
            self._record_pruning(self._targets[index], target)
            self._targets[index] = target

    def _record_pruning(self, first: Selected, again: Selected) -> None:
        """A CRD that drops a field takes it out of its objects, and undo has to put it back."""
        journal = None if self._options.is_dry else self._options.journal
        old, new = (each.live if isinstance(each, Target) else None for each in (first, again))
        if journal and old and new and old != new and version_of(old) == version_of(new):
            write = Recorded(again.ref, self._options.client_side.manager, old, new)
            journal.settle(journal.announce(write), after=new)

    def _in_waves(self, indices: list[int]) -> Iterator[tuple[int, Outcome]]:
        for wave in waves({index: self._targets[index].ref for index in indices}):
            if self._has_stopped:
                return
            steps = (self._start(self._targets[index]) for index in wave)
            started: Iterator[_Step] = completed(steps, min(self._session.concurrency, len(wave)))
            for index, step in zip(wave, started, strict=True):
                self._session.listener.advance()
                outcome = step if isinstance(step, Outcome) else self._finish(*step)
                self._has_stopped |= self._stops_at_failure and outcome.error is not None
                yield index, outcome

    def _start(self, target: Selected) -> _Step | partial[_Step]:
        """Plans for the object, and returns the rest to be called if that takes a request."""
        if isinstance(target, Outcome):
            return self._reported(target)
        context = ObjectContext(self._session, target)
        try:
            ladder = self._ladder(context)
            if not target.is_served:
                return self._unchecked(ladder, "CRD")
            self._definitions.before(context)
        except Exception as error:
            return self._reported(context.failure(error))
        try:
            plan = ladder.first_plan()
        except Exception as error:
            return self._stopped(ladder, error)
        rest = partial(self._climb, ladder, plan)
        return rest if ladder.needs_server(plan) else rest()

    def _climb(self, ladder: Ladder, plan: ObjectPlan) -> _Step:
        try:
            step = ladder.climb(plan.live, plan)
        except Exception as error:
            return self._stopped(ladder, error)
        return (ladder, step) if isinstance(step, Replacement) else self._finish(ladder, step)

    def _stopped(self, ladder: Ladder, error: Exception) -> Outcome:
        """The object has failed, unless a dry run has left out what it needs."""
        context = ladder.context
        try:
            cause = isinstance(error, Failure) and self._unwritten.behind(error, context.target)
            if cause:
                return self._unchecked(ladder, cause)
        except Exception as another:
            error = another
        return self._reported(context.failure(error))

    def _ladder(self, context: ObjectContext) -> Ladder:
        target = context.target
        version = dig(target.manifest and target.manifest.value, "metadata", "resourceVersion")
        revision = comments_to_keep(context, self._options) if target.is_served else None
        intent = Intent(target.config, revision, version, applyset=target.applyset)
        return Ladder(
            context, intent, self._planner, self._options, self._expected.get(target.ref.key)
        )

    def _finish(self, ladder: Ladder, step: Applied | Replacement) -> Outcome:
        context = ladder.context
        try:
            applied = ladder.finish(step)
            is_redefined = self._unwritten.redefines(context.target.ref)
            has_changed = applied.result is not Result.UNCHANGED
            outcome = self._outcome(
                context, applied, "CRD" if is_redefined and has_changed else None
            )
            self._definitions.after(context, applied)
        except Exception as error:
            self.applied.pop(context.target.ref.key, None)
            outcome = self._reported(context.failure(error))
        return outcome

    def _unchecked(self, ladder: Ladder, cause: str) -> Outcome:
        """Predicts what the server cannot judge before this run has written the `cause`."""
        context = ladder.context
        applied = ladder.predict(validate=cause != "CRD")
        if not context.target.is_served and self._exists_in_another_version(context.target.ref):
            applied = replace(applied, result=Result.CONFIGURED)
        return self._outcome(context, applied, cause)

    def _exists_in_another_version(self, ref: Ref) -> bool:
        resource = self._session.resource_of(ref.group_kind)
        return bool(resource and self._session.api(resource, ref, metadata_only=True).get())

    def _outcome(self, context: ObjectContext, applied: Applied, cause: str | None) -> Outcome:
        ref = context.target.ref
        if cause:
            context.note(f"not checked by the server, since a dry run does not write its {cause}")
            applied = replace(applied, is_unchecked=True)
        self.applied[ref.key] = applied
        self.resources[ref.key] = context.target.resource
        if self._options.is_dry:
            self._unwritten.add(ref, applied)
        write = write_of(context, applied)
        write = replace(write, is_unchecked=True) if cause else write
        orphans = self._options.cascade == "orphan"
        payload = forecast(applied, write, orphans=orphans) if self._is_forecast else write
        return self._reported(context.outcome(applied.result, payload))

    def _reported(self, outcome: Outcome) -> Outcome:
        """Outcomes are shown in input order, and Ctrl-C may come before this one's turn."""
        if not self._options.is_dry:
            self._session.listener.so_far(outcome)
        return outcome
