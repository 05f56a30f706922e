"""audit: the checks, over a namespace, a cluster or several."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.http.transport import Trail
from kubectl_lastapplied.cluster.objects import PAGE_SIZE, pages
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.audit import checks
from kubectl_lastapplied.core.audit.checks import Inspection, Place
from kubectl_lastapplied.core.audit.findings import FIXABLE, Audit, Finding, Unreadable
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.diff.drift import Ignored
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.listener import Listener
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.targets.context import Job, attempt
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target, not_found, select
from kubectl_lastapplied.write.annotation import recorded, required_config, write_record
from kubectl_lastapplied.write.options import DryRun, WriteOptions

# Each holds a page in memory, and more would only queue for the interpreter.
_TYPES_AT_ONCE = 3
_CLUSTERS_AT_ONCE = 4


@dataclass(frozen=True)
class AuditOptions:
    checks: frozenset[str]
    ignored: Ignored
    fix: WriteOptions | None


def audit(
    connections: list[Connection], query: Query, listener: Listener, options: AuditOptions
) -> Audit:
    manifests = query.manifests(listener)
    listener.check_warnings()

    def of_cluster(connection: Connection) -> Audit:
        scan = None
        try:
            scan = _Scan(connection, listener, query, options)
            scan.run(manifests)
        except Failure as error:
            context = scan.context if scan else connection.context or ""
            found = scan.found if scan else Audit()
            found.unreadable.append(Unreadable(context, "", error))
            return found
        return scan.found

    total = Audit(clusters=len(connections))
    for part in in_order(of_cluster, connections, _CLUSTERS_AT_ONCE):
        total.findings += part.findings
        total.unreadable += part.unreadable
        total.origins += part.origins
    return total


@dataclass(frozen=True, slots=True)
class _Seen:
    uid: str
    origin: str
    findings: tuple[Finding, ...]


class _Scan:
    """One cluster. Objects are checked page by page and not kept."""

    def __init__(
        self, connection: Connection, listener: Listener, query: Query, options: AuditOptions
    ) -> None:
        self._session = session = Session(connection, listener)
        given = {"--kubeconfig": connection.kubeconfig, "--context": connection.context}
        flags = [word for flag, value in given.items() if value for word in (flag, value)]
        self._place = Place(session.context, tuple(flags))
        self._query = query
        self._options = options
        self._metadata_only = not options.checks & checks.NEED_WHOLE_OBJECT
        self._unreadable: dict[str, Failure] = {}
        self.context = session.context
        self.found = Audit()

    def run(self, manifests: list[Manifest]) -> None:
        uids: set[str] = set()
        is_named = self._query.inputs or self._query.names
        for batch in [self._named(manifests)] if is_named else self._listed():
            for seen in batch:
                # Events, for one, are served by two API groups.
                if not seen.uid or seen.uid not in uids:
                    uids.add(seen.uid)
                    self.found.origins[seen.origin] += 1
                    self.found.findings += seen.findings
        if not (uids or is_named or self._query.all_namespaces):
            self._check_namespace()
        for what, error in sorted(self._unreadable.items()):
            self.found.unreadable.append(Unreadable(self.context, what, error))

    def _check_namespace(self) -> None:
        """Lists in a mistyped namespace are empty, which must not pass for a clean audit."""
        namespaces = self._session.discovery.for_kind("v1", "Namespace")
        ref = namespaces.ref("", self._session.namespace)
        # Somebody who may not read the namespace itself gets the benefit of the doubt.
        with contextlib.suppress(ApiError):
            if self._session.api(namespaces, ref, metadata_only=True).get() is None:
                self._unreadable[ref.label] = not_found()

    def _named(self, manifests: list[Manifest]) -> list[_Seen]:
        found = []
        for target in select(self._session, self._query, manifests, metadata_only=False):
            if isinstance(target, Target) and target.live:
                found.append(self._inspect(target.resource, target.live))
            else:
                error = target.error if isinstance(target, Outcome) else None
                self._unreadable[target.ref.described] = error or not_found()
        return found

    def _listed(self) -> Iterator[list[_Seen]]:
        discovery, query = self._session.discovery, self._query
        resources = list(dict.fromkeys(each for name in query.types for each in self._types(name)))
        if not query.types:
            resources = [
                each
                for each in discovery.preferred()
                # What cannot be written cannot have been applied: metrics and the like.
                if {"list", "patch"} <= set(each.verbs)
                and (each.namespaced or query.all_namespaces)
            ]
            for api_version in discovery.unavailable():
                self._unreadable[api_version] = Failure(
                    Code.SERVICE_UNAVAILABLE, "the API is not answering"
                )
        self._session.listener.expect(len(resources))
        return in_order(self._of_type, resources, min(_TYPES_AT_ONCE, self._session.concurrency))

    def _types(self, name: str) -> list[Resource]:
        """One cluster of a fleet may lack a CRD, and its other types still count."""
        try:
            return self._session.discovery.for_name(name)
        except Failure as error:
            if error.code != Code.UNKNOWN_KIND:
                raise
            self._unreadable[name] = error
            return []

    def _of_type(self, resource: Resource) -> list[_Seen]:
        listener = self._session.listener
        found: list[_Seen] = []
        steps_left = 1
        try:
            for page in pages(
                self._session.transport,
                resource,
                "" if self._query.all_namespaces else self._session.namespace,
                selector=self._query.selector,
                metadata_only=self._metadata_only,
                # That a type is deprecated is no news to somebody who did not name it.
                trail=None if self._query.types else Trail(),
            ):
                if not found and page.remaining:
                    steps_left += (more := math.ceil(page.remaining / PAGE_SIZE))
                    listener.expect(more)
                found += [self._inspect(resource, live) for live in page.items]
                page.items.clear()  # Or it would still be held while the next one is read.
                if steps_left > 1:
                    steps_left -= 1
                    listener.advance()
        except Failure as error:
            self._unreadable[resource.name] = error
        for _ in range(steps_left):
            listener.advance()
        return found

    def _inspect(self, resource: Resource, live: Object) -> _Seen:
        options = self._options
        inspection = Inspection(live, self._place, options.checks, options.ignored, self)
        findings: list[Finding] = []
        try:
            for finding in inspection.findings():
                findings.append(finding)
        except Failure as error:
            self._unreadable[resource.name] = error
        if options.fix and any(finding.check in FIXABLE for finding in findings):
            findings = self._fixed(Target(resource, Ref.of(live), live=live), findings, options.fix)
        return _Seen(live["metadata"].get("uid", ""), inspection.origin, tuple(findings))

    def _fixed(
        self, target: Target, findings: list[Finding], options: WriteOptions
    ) -> list[Finding]:
        fixable = [each.check for each in findings if each.check in FIXABLE]

        def fix(job: Job) -> Outcome:
            def plan(live: Object) -> Object:
                config = checks.mended(required_config(live), fixable)
                return recorded(job, live, config, options, lambda obj: obj)

            return write_record(job, target.existing, plan, options)

        outcome = attempt(self._session, target, fix, metadata_only=self._metadata_only)
        if outcome.error:
            message = secrets.scrub(f"not fixed: {outcome.error.message}", outcome.secret_values)
            self._unreadable[target.ref.described] = Failure(outcome.error.code, message)
            return findings
        if options.dry_run is not DryRun.NONE:
            self._session.listener.note(f"{target.ref.described}: would be fixed (dry run)")
            return findings
        return [replace(each, fixed=each.check in fixable) for each in findings]

    def serves(self, api_version: str, kind: str) -> bool:
        return self._session.serves(api_version, kind)

    def in_version(self, live: Object, api_version: str) -> tuple[Object, Schema]:
        return self._session.in_version(live, api_version)

    def autoscaler_of(self, ref: Ref) -> str | None:
        try:
            return replicas.autoscaler_of(ref, self._session.scale_targets(ref.namespace))
        except Failure as error:
            self._unreadable["horizontalpodautoscalers.autoscaling"] = error
            return None
