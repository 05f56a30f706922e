"""Waiting until the CRDs that a run has written can be used."""

from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import CRD, Ref, kinds_defined_by
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.step import Written
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.readiness.status import UNSEEN, State
from kubectl_lastapplied.targets.context import ObjectContext

_POLL_SECONDS = 0.05


class Crds:
    def __init__(self, session: Session, timeout: float, refs: list[Ref]) -> None:
        self._session = session
        self._timeout = timeout
        self._used = {(ref.api_version, ref.kind) for ref in refs}
        self._old_schemas: dict[str, str | None] = {}
        self._hashes_before: dict[str, str | None] = {}
        self.written_kinds: set[tuple[str, str]] = set()
        """Each (apiVersion, kind) whose CRD has changed."""

    def before(self, context: ObjectContext) -> None:
        live = context.target.live
        if live and context.target.ref.group_kind == CRD:
            for api_version, _ in self._used.intersection(kinds_defined_by(live)):
                self._hashes_before.setdefault(
                    api_version, self._session.schemas.version_of(api_version)
                )

    def after(self, context: ObjectContext, written: Written) -> None:
        if context.target.ref.group_kind != CRD:
            return
        self._await_established(context, written.after)
        if written.result is not Result.UNCHANGED:
            self.written_kinds.update(kinds_defined_by(written.after))
        if (
            written.before
            and written.before["spec"]["versions"] != written.after["spec"]["versions"]
        ):
            for api_version, _ in self._used.intersection(kinds_defined_by(written.before)):
                self._old_schemas[api_version] = self._hashes_before.get(api_version)

    def await_schemas(self) -> None:
        """Fetches the schemas of the CRDs that have changed again, once they are published."""
        while self._old_schemas:
            self._session.schemas.await_change(*self._old_schemas.popitem())

    def _await_established(self, context: ObjectContext, definition: Live) -> None:
        def is_usable_now() -> bool:
            return self._is_usable(context.api.get() or {})

        seconds = self._timeout
        if not (self._is_usable(definition) or poll_until(is_usable_now, seconds, _POLL_SECONDS)):
            raise Failure(Code.TIMEOUT, f"written, but not served after {seconds:g}s")

    def _is_usable(self, definition: Object) -> bool:
        status = rules.status_of(definition) if definition else UNSEEN
        if status.state is State.FAILED:
            raise Failure(Code.INVALID, f"written, but {status.reason}")
        if not status.is_ready:
            return False
        try:
            for kind in self._used.intersection(kinds_defined_by(definition)):
                self._session.discovery.for_kind(*kind)
        except Failure:
            self._session.discovery.refresh()
            return False
        return True
