"""Applying many objects: in waves, several at once, with outcomes in input order."""

from collections.abc import Iterator
from dataclasses import replace

from kubectl_lastapplied.apply.crds_and_namespaces import Foundations
from kubectl_lastapplied.apply.ladder import Applier
from kubectl_lastapplied.apply.order import FOUNDATIONS, waves
from kubectl_lastapplied.apply.plan import Planner
from kubectl_lastapplied.apply.replace.preflight import Replacement
from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import dig
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.targets.context import Job, Written
from kubectl_lastapplied.targets.select import Selected, config_of_unmade_kind, target_of, with_live
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.update import outcome_of

_Deferred = tuple[Job, Applier, Replacement]


class Batch:
    def __init__(self, session: Session, manifests: list[Manifest], options: WriteOptions) -> None:
        self._session = session
        self._manifests = manifests
        self._options = options
        self._refs = [Ref.of(manifest.value) for manifest in manifests]
        self._foundations = Foundations(session, options, self._refs)
        self._planner = Planner(options)
        self._started: set[tuple[str, ...]] = set()

    def outcomes(self) -> Iterator[Outcome]:
        self._session.listener.expect(len(self._manifests))
        done: dict[int, Outcome] = {}
        reported = 0
        try:
            for index, outcome in self._as_they_finish():
                self._session.listener.advance()
                done[index] = outcome
                while reported in done:
                    yield done.pop(reported)
                    reported += 1
        except (KeyboardInterrupt, Failure):
            # What was written is reported, even with gaps before it.
            yield from (done[index] for index in sorted(done))
            raise

    def _as_they_finish(self) -> Iterator[tuple[int, Outcome]]:
        first = [index for index, ref in enumerate(self._refs) if ref.group_kind in FOUNDATIONS]
        yield from self._stage(first)
        self._foundations.settle()
        # Only now can the kinds of custom resources be looked up.
        yield from self._stage(sorted(set(range(len(self._refs))).difference(first)))

    def _stage(self, indices: list[int]) -> Iterator[tuple[int, Outcome]]:
        found = with_live(self._session, [self._resolve(index) for index in indices])
        self._planner = Planner(self._options, found)
        targets = dict(zip(indices, found, strict=True))
        for wave in waves({index: target.ref for index, target in targets.items()}):
            started = in_order(
                self._start, [targets.pop(i) for i in wave], self._session.concurrency
            )
            for index, step in zip(wave, started, strict=True):
                yield index, step if isinstance(step, Outcome) else self._replace(*step)

    def _resolve(self, index: int) -> Selected:
        manifest = self._manifests[index]
        target = target_of(self._session, manifest)
        config = config_of_unmade_kind(
            self._session, manifest, target, self._foundations.unmade_kinds
        )
        if config is None:
            return target
        note = "not checked by the server, since a dry run does not create its CRD"
        obj = annotation.with_config(config, config, None)
        return Outcome(Ref.of(config), Result.CREATED, notes=(note,), after=obj)

    def _start(self, target: Selected) -> Outcome | _Deferred:
        if isinstance(target, Outcome):
            return target
        job = Job(self._session, target)
        version = (
            dig(target.manifest.value, "metadata", "resourceVersion") if target.manifest else None
        )
        applier = Applier(job, target.config, self._options, self._planner, version=version)
        try:
            done = self._apply(job, applier)
            if isinstance(done, Replacement):
                return job, applier, done
            self._foundations.after(job, done)
            return outcome_of(job, done, self._options)
        except Exception as error:
            return job.failure(error)

    def _apply(self, job: Job, applier: Applier) -> Written | Replacement:
        target = job.target
        if target.ref.key in self._started:
            job.note("the input names it more than once; the last one counts")
            job.target = target = replace(target, live=job.api.get())
        self._started.add(target.ref.key)
        self._foundations.before(job)
        try:
            return applier.apply(target.live)
        except ApiError as error:
            if error.missing_namespace not in self._foundations.unmade_namespaces:
                raise
        job.note("not checked by the server, since a dry run does not create its Namespace")
        return applier.predict_creation()

    def _replace(self, job: Job, applier: Applier, replacement: Replacement) -> Outcome:
        try:
            return outcome_of(job, applier.finish(replacement), self._options)
        except Exception as error:
            return job.failure(error)
