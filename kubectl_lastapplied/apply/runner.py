"""The phases of an apply: read, plan and write in waves, then prune."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.apply.crds_and_namespaces import CrdsAndNamespaces
from kubectl_lastapplied.apply.facts import Planner
from kubectl_lastapplied.apply.ladder import Ladder
from kubectl_lastapplied.apply.order import FIRST_STAGE, waves
from kubectl_lastapplied.apply.plan import Intent
from kubectl_lastapplied.apply.prune import Pruning, prune
from kubectl_lastapplied.apply.replace.preflight import Replacement
from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import dig
from kubectl_lastapplied.core.outcome import Outcome, Result, Write
from kubectl_lastapplied.targets.context import ObjectContext, attempt_each
from kubectl_lastapplied.targets.select import (
    Selected,
    config_of_unmade_kind,
    each_once,
    ref_of,
    target_of,
    with_live,
)
from kubectl_lastapplied.write.annotation import comments_to_keep
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import Written, outcome_of

_Deferred = tuple[Ladder, Replacement]


class Run:
    def __init__(
        self,
        session: Session,
        manifests: list[Manifest],
        chosen: list[Manifest],
        options: WriteOptions,
        pruning: Pruning | None,
    ) -> None:
        """`chosen` are the manifests to apply. The others are only safe from the prune."""
        self._session = session
        self._manifests = manifests
        self._chosen = chosen
        self._options = options
        self._pruning = pruning
        self._refs = [Ref.of(manifest.value) for manifest in chosen]
        self._first_stage = CrdsAndNamespaces(session, options, self._refs)

    def outcomes(self) -> Iterator[Outcome]:
        """Runs the phases. Outcomes come in input order, then those of pruned objects."""
        applied: list[Outcome] = []
        for outcome in self._in_input_order(self._write_all()):
            applied.append(replace(outcome, payload=None))
            yield outcome
        yield from self._prune(applied)

    def _write_all(self) -> Iterator[tuple[int, Outcome | None]]:
        self._session.listener.expect(len(self._chosen))
        first = [index for index, ref in enumerate(self._refs) if ref.group_kind in FIRST_STAGE]
        yield from self._write_stage(first)
        self._first_stage.settle()
        # Only now can the kinds of custom resources be looked up.
        yield from self._write_stage(sorted(set(range(len(self._refs))).difference(first)))

    def _in_input_order(self, finished: Iterator[tuple[int, Outcome | None]]) -> Iterator[Outcome]:
        waiting: dict[int, Outcome | None] = {}
        position = 0
        for index, outcome in finished:
            self._session.listener.advance()
            waiting[index] = outcome
            while position in waiting:
                yield from filter(None, [waiting.pop(position)])
                position += 1

    def _write_stage(self, indices: list[int]) -> Iterator[tuple[int, Outcome | None]]:
        """Yields each index with its outcome, or with None if its object is named again later."""
        targets = self._read(indices)
        yield from ((index, None) for index in indices if index not in targets)
        planner = Planner(self._options, targets.values())
        for wave in waves({index: target.ref for index, target in targets.items()}):
            work = partial(self._start, planner)
            started = in_order(work, [targets.pop(i) for i in wave], self._session.concurrency)
            for index, step in zip(wave, started, strict=True):
                yield index, step if isinstance(step, Outcome) else self._finish(*step)

    def _read(self, indices: list[int]) -> dict[int, Selected]:
        named = [self._resolve(self._chosen[index]) for index in indices]
        places = {target.ref.key: index for index, target in zip(indices, named, strict=True)}
        return {places[each.ref.key]: each for each in with_live(self._session, each_once(named))}

    def _resolve(self, manifest: Manifest) -> Selected:
        target = target_of(self._session, manifest)
        config = config_of_unmade_kind(
            self._session, manifest, target, self._first_stage.unmade_kinds
        )
        if config is None:
            return target
        note = "not checked by the server, since a dry run does not create its CRD"
        obj = annotation.with_config(config, config, None)
        return Outcome(Ref.of(config), Result.CREATED, Write(obj=obj), notes=(note,))

    def _start(self, planner: Planner, target: Selected) -> Outcome | _Deferred:
        if isinstance(target, Outcome):
            return target
        context = ObjectContext(self._session, target)
        try:
            version = dig(target.manifest and target.manifest.value, "metadata", "resourceVersion")
            intent = Intent(target.config, comments_to_keep(context, self._options), version)
            ladder = Ladder(context, intent, planner, self._options)
            step = self._climb(ladder)
        except Exception as error:
            return self._reported(context.failure(error))
        return (ladder, step) if isinstance(step, Replacement) else self._finish(ladder, step)

    def _climb(self, ladder: Ladder) -> Written | Replacement:
        context = ladder.context
        self._first_stage.before(context)
        try:
            return ladder.climb(context.target.live)
        except ApiError as error:
            if error.missing_namespace not in self._first_stage.unmade_namespaces:
                raise
        context.note("not checked by the server, since a dry run does not create its Namespace")
        return ladder.predict(ladder.planner.plan(context, ladder.intent, None))

    def _finish(self, ladder: Ladder, step: Written | Replacement) -> Outcome:
        context = ladder.context
        try:
            written = ladder.finish(step)
            outcome = self._reported(outcome_of(context, written))
            self._first_stage.after(context, written)
        except Exception as error:
            outcome = self._reported(context.failure(error))
        return outcome

    def _reported(self, outcome: Outcome) -> Outcome:
        """Outcomes are shown in input order, and Ctrl-C may come before this one's turn."""
        self._session.listener.so_far(outcome)
        return outcome

    def _prune(self, applied: list[Outcome]) -> Iterator[Outcome]:
        session = self._session
        if self._pruning and any(outcome.error for outcome in applied):
            session.listener.note("nothing was pruned, because not every object was applied")
        elif self._pruning and applied:
            # An object that -l passed over is still in the input, whatever its live labels say.
            spared = [
                ref_of(session, manifest, namespaced=scope)
                for manifest in self._manifests
                for scope in (True, False)
            ]
            doomed = self._pruning.find(session, [outcome.ref for outcome in applied], spared)
            work = partial(prune, options=self._options)
            yield from attempt_each(session, doomed, work, workers=session.concurrency)
