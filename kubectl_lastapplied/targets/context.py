"""The work on one object, and the outcome it ends in."""

import contextlib
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.outcome import Outcome, Payload, Result, failed
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.targets.select import Selected, Target


class ObjectContext:
    """One object, the way to it, and the remarks made about it so far."""

    def __init__(self, session: Session, target: Target, *, metadata_only: bool = False) -> None:
        self.session = session
        self._metadata_only = metadata_only
        self._warnings: list[str] = []
        self._notes: list[str] = []
        self._aim_at(target)
        if target.is_repeated:
            self.note("the input names it more than once; the last one counts")

    def _aim_at(self, target: Target) -> None:
        self.target = target
        self.api = self.session.api(target.resource, target.ref, metadata_only=self._metadata_only)
        self.api.hide(target.live, target.manifest.value if target.manifest else None)

    def switch_version(self, api_version: str) -> None:
        """Goes on with the object as another served version of its API shows it."""
        resource = self.session.discovery.for_kind(api_version, self.target.ref.kind)
        ref = self.target.ref._replace(api_version=api_version)
        live = self.session.api(resource, ref, metadata_only=self._metadata_only).get()
        self._aim_at(replace(self.target, resource=resource, ref=ref, live=live))

    def about(self, live: Live) -> "ObjectContext":
        return ObjectContext(self.session, replace(self.target, live=live))

    def read_whole(self) -> Live:
        """Returns the object with its own fields, which a metadata-only read has left out."""
        if self._metadata_only:
            self.target = replace(self.target, live=self.api.get(whole=True))
        return self.target.existing

    @property
    def schema(self) -> Schema:
        return self.session.schemas.of(self.target.resource)

    @property
    def schema_if_known(self) -> Schema:
        """For a write that is done, where paths with indices beat calling it a failure."""
        try:
            return self.schema
        except Failure:
            return UNKNOWN

    def warn(self, *messages: str) -> None:
        self._warnings += messages

    def note(self, *messages: str) -> None:
        self._notes += messages

    def outcome(self, result: Result, payload: Payload | None = None) -> Outcome:
        return self._with_remarks(Outcome(self.target.ref, result, payload))

    def failure(self, cause: Exception) -> Outcome:
        """Even a bug fails only this object, so that the others' writes are still reported."""
        return self._with_remarks(failed(self.target.ref, as_failure(cause)))

    def _with_remarks(self, outcome: Outcome) -> Outcome:
        if not (self._warnings or self.api.warnings or self._notes):
            return outcome
        # A retry makes the same remarks again.
        warnings = tuple(dict.fromkeys([*self._warnings, *self.api.warnings]))
        return replace(outcome, warnings=warnings, notes=tuple(dict.fromkeys(self._notes)))


Work = Callable[[ObjectContext], Outcome]


def attempt(
    session: Session, target: Selected, work: Work, *, metadata_only: bool = False
) -> Outcome:
    """Does the work on one object. Its failure is its outcome, and does not stop the others."""
    if isinstance(target, Outcome):
        return target
    context = ObjectContext(session, target, metadata_only=metadata_only)
    try:
        return work(context)
    except Exception as error:
        return context.failure(error)


def attempt_each(
    session: Session,
    targets: Sequence[Selected],
    work: Work,
    *,
    workers: int = 1,
    metadata_only: bool = False,
) -> Generator[Outcome, None, None]:
    """Does the work on every object, and yields the outcomes in the targets' order."""

    def one(target: Selected) -> Outcome:
        outcome = attempt(session, target, work, metadata_only=metadata_only)
        session.listener.advance()
        return outcome

    session.listener.expect(len(targets))
    yield from in_order(one, targets, workers)


def autoscaler_of(context: ObjectContext, live: Live) -> str | None:
    if dig(live, *replicas.REPLICAS) is None:
        return None
    with contextlib.suppress(Failure):
        return replicas.autoscaler_of(live, context.session.scale_targets(Ref.of(live).namespace))
    return replicas.autoscaler_of(live, {})
