"""The audit of one cluster: source, inspect, fix."""

import contextlib
import threading
from dataclasses import replace
from typing import NamedTuple

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.audit.cluster_source import ClusterSource, Examine
from kubectl_lastapplied.commands.audit.deleted_members import (
    deleted_from_releases,
    deleted_members,
)
from kubectl_lastapplied.commands.audit.options import AuditOptions
from kubectl_lastapplied.commands.audit.tally import Tally
from kubectl_lastapplied.commands.opening import open_session
from kubectl_lastapplied.core.audit.checks import fixed_config
from kubectl_lastapplied.core.audit.inspection import Inspected
from kubectl_lastapplied.core.audit.result import Audit
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.ref import SECRET
from kubectl_lastapplied.core.model.values import Config, Live
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.engine.annotation import write_annotation
from kubectl_lastapplied.engine.backend import Backend, backend_for
from kubectl_lastapplied.targets.context import ObjectContext, attempt
from kubectl_lastapplied.targets.select import Target


class ClusterResult(NamedTuple):
    audit: Audit
    unknown_paths: list[str] | None
    """A note for each --ignore path that no kind here has. None if no kind was compared."""


class ClusterAudit:
    def __init__(self, connection: Connection, listener: Listener, options: AuditOptions) -> None:
        self._connection = connection
        self._listener = listener
        self._options = options
        self._tally = Tally(options.scan(connection))
        self._unknown_paths: list[str] | None = None
        self._has_ended = False

    def so_far(self) -> ClusterResult:
        if not self._has_ended:
            self._give_up(Failure(Code.INTERRUPTED, "interrupted"))
        return ClusterResult(self._tally.so_far(), self._unknown_paths)

    def run(self, manifests: list[Manifest], turn: threading.Semaphore | None = None) -> None:
        """Takes its `turn` only once the cluster has answered, so a dead one keeps none waiting."""
        tally, uids = self._tally, set[str]()
        try:
            session = open_session(self._connection, self._listener)
            tally.scan.context = session.context
            if self._options.query.names:
                tally.scan.namespace = session.namespace
            session.discovery.for_kind("v1", "Namespace")
            fixer = backend_for(session, self._options.fix) if self._options.fix else None
            source = ClusterSource(session, self._options, tally)
            with turn or contextlib.nullcontext():
                for each in source.scan(manifests, self._examiner(session, source, fixer)):
                    # Some distributions serve one object in two API groups.
                    if not each.uid or each.uid not in uids:
                        uids.add(each.uid)
                        tally.add(each)
            options, query = self._options, self._options.query
            if "drift" in options.settings.checks and not (query.inputs or query.names):
                inspector = options.inspector(source, self._connection, session.context)
                for each in deleted_members(session, tally.scan, query, source.members, inspector):
                    tally.add(each)
                for each in deleted_from_releases(
                    session, tally.scan, query, source.helms, inspector
                ):
                    tally.add(each)
            if schemas := session.schemas.in_use():
                self._unknown_paths = self._options.settings.drift_filter.notes(schemas)
        except Exception as error:
            self._give_up(as_failure(error))
        self._has_ended = True

    def _give_up(self, error: Failure) -> None:
        self._tally.unreadable[""] = error
        self._tally.scan.unread.update(self._tally.scan.types)

    def _examiner(self, session: Session, source: ClusterSource, fixer: Backend | None) -> Examine:
        options, tally = self._options, self._tally
        inspector = options.inspector(source, self._connection, session.context)

        def examine(target: Target) -> Inspected:
            if target.live is None and target.manifest and "drift" in options.settings.checks:
                is_expected = may_be_absent(target.manifest.value)
                return (
                    Inspected("", "deleted", ()) if is_expected else inspector.deleted(target.ref)
                )
            inspected = inspector.inspect(target.existing, target.ref)
            tally.fail(target.ref, target.resource.name, *inspected.errors)
            if fixer and any(each.is_fixable for each in inspected.findings):
                try:
                    inspected = tally.fixed[inspected.uid] = self._fix(
                        session, target, inspected, fixer
                    )
                except Failure as error:
                    tally.unreadable[target.ref.described] = error
            return inspected

        return examine

    def _fix(
        self, session: Session, target: Target, inspected: Inspected, backend: Backend
    ) -> Inspected:
        fixable = [each.check for each in inspected.findings if each.is_fixable]

        def config_for(live: Live) -> Config:
            return fixed_config(annotation.require(live), fixable)

        def write(context: ObjectContext) -> Outcome:
            live = context.read_whole() if target.ref.group_kind == SECRET else target.existing
            return context.outcome(
                write_annotation(
                    context, live, config_for, None, backend, is_on_purpose=False
                ).result
            )

        outcome = attempt(session, target, write, metadata_only=self._options.metadata_only)
        if outcome.error:
            raise Failure(outcome.error.code, f"not fixed: {outcome.error.message}")
        if backend.options.is_dry:
            session.listener.note(f"{target.ref.described}: would be fixed (dry run)")
            return inspected
        findings = tuple(replace(each, fixed=each.is_fixable) for each in inspected.findings)
        return inspected._replace(findings=findings)
