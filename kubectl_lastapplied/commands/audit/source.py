"""A cluster as the source of an audit's objects, and of what the checks ask about them."""

import contextlib
import math
from collections.abc import Callable, Iterator
from functools import partial

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import PAGE_SIZE, pages
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.audit.inspection import Inspected
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Code, Failure, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Target, each_once, not_found, select

# Each holds a page in memory, and more would only queue for the interpreter.
_TYPES_AT_ONCE = 3

Examine = Callable[[Target], Inspected]


class ClusterSource:
    """Objects are handed on page by page and not kept."""

    def __init__(self, session: Session, query: Query, *, metadata_only: bool) -> None:
        self._session = session
        self._query = query
        self._metadata_only = metadata_only
        self.unreadable: dict[str, Failure] = {}
        """What could not be read: a type, an API version or an object."""

    def scan(self, manifests: list[Manifest], examine: Examine) -> Iterator[Inspected]:
        if self._query.inputs or self._query.names:
            yield from self._named(manifests, examine)
            return
        resources, is_empty = self._resources(), True
        self._session.listener.expect(len(resources))
        workers = min(_TYPES_AT_ONCE, self._session.concurrency)
        for batch in in_order(partial(self._of_type, examine), resources, workers):
            is_empty &= not batch
            yield from batch
        if is_empty and not self._query.all_namespaces:
            self._check_namespace()

    def _check_namespace(self) -> None:
        """Lists in a mistyped namespace are empty, which must not pass for a clean audit."""
        namespaces = self._session.discovery.for_kind("v1", "Namespace")
        ref = namespaces.ref("", self._session.namespace)
        # Somebody who may not read the namespace itself gets the benefit of the doubt.
        with contextlib.suppress(ApiError):
            if self._session.api(namespaces, ref, metadata_only=True).get() is None:
                self.unreadable[ref.label] = not_found()

    def _named(self, manifests: list[Manifest], examine: Examine) -> Iterator[Inspected]:
        for target in each_once(select(self._session, self._query, manifests, metadata_only=False)):
            if isinstance(target, Outcome):
                self.unreadable[target.ref.described] = target.error or not_found()
                continue
            try:
                yield examine(target)
            except Failure as error:
                self.unreadable[target.ref.described] = error

    def _resources(self) -> list[Resource]:
        discovery, query = self._session.discovery, self._query
        if query.types:
            return list(dict.fromkeys(each for name in query.types for each in self._types(name)))
        for api_version in discovery.unavailable():
            self.unreadable[api_version] = Failure(
                Code.SERVICE_UNAVAILABLE, "the API is not answering"
            )
        return [
            each
            for each in discovery.preferred()
            # What cannot be written cannot have been applied: metrics and the like.
            if {"list", "patch"} <= set(each.verbs) and (each.namespaced or query.all_namespaces)
        ]

    def _types(self, name: str) -> list[Resource]:
        """One cluster of a fleet may lack a CRD, and its other types still count."""
        try:
            return self._session.discovery.for_name(name)
        except Failure as error:
            if error.code is not Code.UNKNOWN_KIND:
                raise
            self.unreadable[name] = error
            return []

    def _of_type(self, examine: Examine, resource: Resource) -> list[Inspected]:
        listener = self._session.listener
        found: list[Inspected] = []
        steps_left = 1
        try:
            for page in pages(
                self._session.transport,
                resource,
                "" if self._query.all_namespaces else self._session.namespace,
                selector=self._query.selector,
                metadata_only=self._metadata_only,
                quiet=not self._query.types,
            ):
                if not found and page.remaining:
                    steps_left += (more := math.ceil(page.remaining / PAGE_SIZE))
                    listener.expect(more)
                found += [examine(Target(resource, Ref.of(each), live=each)) for each in page.items]
                page.items.clear()  # Or it would still be held while the next one is read.
                if steps_left > 1:
                    steps_left -= 1
                    listener.advance()
        except Exception as error:
            self.unreadable[resource.name] = as_failure(error)
        for _ in range(steps_left):
            listener.advance()
        return found

    def serves(self, api_version: str, kind: str) -> bool:
        return self._session.serves(api_version, kind)

    def in_version(self, live: Live, api_version: str) -> tuple[Live, Schema]:
        return self._session.in_version(live, api_version)

    def autoscaler_of(self, ref: Ref) -> str | None:
        try:
            return replicas.autoscaler_of(ref, self._session.scale_targets(ref.namespace))
        except Failure as error:
            self.unreadable["horizontalpodautoscalers.autoscaling"] = error
            return None
