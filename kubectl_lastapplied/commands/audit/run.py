"""The audit's pipeline, for one cluster or several."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.audit.source import ClusterSource, Examine
from kubectl_lastapplied.core.audit.checks import NEED_WHOLE_OBJECT, mended
from kubectl_lastapplied.core.audit.findings import FIXABLE, Audit, Unreadable
from kubectl_lastapplied.core.audit.inspection import Inspected, Inspector
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.diff.drift import DriftFilter
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target, open_session
from kubectl_lastapplied.write.annotation import write_annotation
from kubectl_lastapplied.write.options import WriteOptions

_CLUSTERS_AT_ONCE = 4


@dataclass(frozen=True)
class AuditOptions:
    checks: frozenset[str]
    drift_filter: DriftFilter
    fix: WriteOptions | None

    @property
    def metadata_only(self) -> bool:
        return not self.checks & NEED_WHOLE_OBJECT


def audit(
    connections: list[Connection],
    query: Query,
    listener: Listener,
    options: AuditOptions,
    total: Audit,
) -> None:
    """Audits each cluster into `total`, which holds all that was found whatever ends the run."""
    manifests = query.manifests(listener)
    listener.check_warnings()
    total.clusters = len(connections)
    scans = [_Scan(connection, query, listener, options) for connection in connections]
    try:
        for _ in in_order(lambda scan: scan.run(manifests), scans, _CLUSTERS_AT_ONCE):
            pass
    finally:
        for scan in scans:
            total.add(scan.found)
    for note in options.drift_filter.notes([each for scan in scans for each in scan.schemas]):
        listener.note(note)


class _Scan:
    """One cluster: source, inspect, fix."""

    def __init__(
        self, connection: Connection, query: Query, listener: Listener, options: AuditOptions
    ) -> None:
        self._connection = connection
        self._query = query
        self._listener = listener
        self._options = options
        self._fixed: dict[str, Inspected] = {}
        """By uid, until the source gets round to them. A fix is reported even after Ctrl-C."""
        self._found = Audit()
        self.schemas: list[Schema] = []

    @property
    def found(self) -> Audit:
        fixes = [finding for each in list(self._fixed.values()) for finding in each.findings]
        return replace(self._found, findings=[*self._found.findings, *fixes])

    def run(self, manifests: list[Manifest]) -> None:
        context, unreadable = self._connection.context or "", {}
        try:
            session = open_session(self._connection, self._listener)
            source = ClusterSource(session, self._query, metadata_only=self._options.metadata_only)
            context, unreadable = session.context, source.unreadable
            self._collect(source.scan(manifests, self._examiner(session, source)))
            self.schemas = session.schemas.in_use()
        except Exception as error:
            unreadable[""] = as_failure(error)
        self._found.unreadable += [
            Unreadable(context, *each) for each in sorted(unreadable.items())
        ]

    def _collect(self, inspected: Iterator[Inspected]) -> None:
        uids: set[str] = set()
        for each in inspected:
            # Events, for one, are served by two API groups.
            if not each.uid or each.uid not in uids:
                uids.add(each.uid)
                self._fixed.pop(each.uid, None)
                self._found.origins[each.origin] += 1
                self._found.findings += each.findings

    def _examiner(self, session: Session, source: ClusterSource) -> Examine:
        options = self._options
        given = {"--kubeconfig": self._connection.kubeconfig, "--context": self._connection.context}
        flags = tuple(word for flag, value in given.items() if value for word in (flag, value))
        inspector = Inspector(options.checks, options.drift_filter, source, session.context, flags)

        def examine(target: Target) -> Inspected:
            if target.live is None and target.manifest and "drift" in options.checks:
                return inspector.deleted(target.ref)
            inspected = inspector.inspect(target.existing)
            for error in inspected.errors:
                # A request fails alike for every object of the type.
                is_bug = error.code is Code.INTERNAL
                source.unreadable[target.ref.described if is_bug else target.resource.name] = error
            if options.fix and any(each.check in FIXABLE for each in inspected.findings):
                try:
                    inspected = self._fixed[inspected.uid] = self._fix(
                        session, target, inspected, options.fix
                    )
                except Failure as error:
                    source.unreadable[target.ref.described] = error
            return inspected

        return examine

    def _fix(
        self, session: Session, target: Target, inspected: Inspected, options: WriteOptions
    ) -> Inspected:
        fixable = [each.check for each in inspected.findings if each.check in FIXABLE]

        def config_for(live: Live) -> Config:
            return mended(annotation.require(live), fixable)

        def write(context: ObjectContext) -> Outcome:
            return context.outcome(
                write_annotation(context, target.existing, config_for, None, options).result
            )

        outcome = attempt(session, target, write, metadata_only=self._options.metadata_only)
        if outcome.error:
            raise Failure(outcome.error.code, f"not fixed: {outcome.error.message}")
        if options.is_dry:
            session.listener.note(f"{target.ref.described}: would be fixed (dry run)")
            return inspected
        findings = tuple(replace(each, fixed=each.check in fixable) for each in inspected.findings)
        return replace(inspected, findings=findings)
