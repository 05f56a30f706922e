"""One cluster, as one user, for one run."""

import contextlib
import copy
import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from kubectl_lastapplied.cluster.concurrency import Once, poll_until
from kubectl_lastapplied.cluster.discovery import Discovery, Resource
from kubectl_lastapplied.cluster.http import answers, kubeconfig
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.http.messages import Request
from kubectl_lastapplied.cluster.http.transport import Transport
from kubectl_lastapplied.cluster.objects import ObjectApi, pages
from kubectl_lastapplied.cluster.openapi import Schemas
from kubectl_lastapplied.core.config.labels import is_bookkeeping
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import GroupKind, Key, Ref, group_of, is_valid_name
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Live, Object, as_map, dig
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.local.cache import Cache

if TYPE_CHECKING:
    from kubectl_lastapplied.core.config.helm import HelmRelease

_AUTOSCALERS = Resource("autoscaling/v1", replicas.AUTOSCALER[1], "horizontalpodautoscalers", True)
CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)
NAMESPACES = Resource("v1", "Namespace", "namespaces", False)
PODS = Resource("v1", "Pod", "pods", True)
REPLICA_SETS = Resource("apps/v1", "ReplicaSet", "replicasets", True)
SECRETS = Resource("v1", "Secret", "secrets", True)


def is_outage(error: BaseException) -> bool:
    """Whether the request failed only because the server is away."""
    if isinstance(error, ApiError):
        return error.status in (502, 503, 504) and not error.is_denial
    codes = (Code.UNREACHABLE, Code.CONNECTION_LOST, Code.TIMEOUT, Code.NO_SCHEMA)
    return isinstance(error, Failure) and error.code in codes


class Session:
    def __init__(self, connection: Connection, listener: Listener) -> None:
        self.settings = settings = kubeconfig.resolve(connection)
        if not is_valid_name(settings.namespace):
            raise UsageError(f'"{settings.namespace}" is not a valid namespace')
        self.listener = listener
        self.context = settings.context
        self.flags = connection.flags_for(settings.context)
        self.unreported: dict[Key, Outcome] = {}
        """What to report of each object if the run is cut short before its outcome is shown."""
        self.namespace = settings.namespace
        self.namespace_is_explicit = bool(connection.namespace)
        self.allows_other_namespaces = connection.namespace_is_default or not connection.namespace
        self.concurrency = connection.concurrency
        self.transport = Transport(settings, connection, listener)
        cache = Cache(connection.cache_dir, self.transport.server)
        self.discovery = Discovery(self.transport, cache)
        self.schemas = Schemas(self.transport, cache)
        self.scale_targets = Once(self._read_scale_targets)
        self._helm_releases = Once(self._read_helm_release)

    def api(
        self, resource: Resource, ref: Ref, *, metadata_only: bool = False, is_urgent: bool = False
    ) -> ObjectApi:
        shown = self.listener.show_secrets
        return ObjectApi(
            self.transport,
            resource,
            ref,
            metadata_only=metadata_only,
            show_secrets=shown,
            is_urgent=is_urgent,
        )

    def objects(
        self,
        resource: Resource,
        namespace: str,
        selector: str | None = None,
        *,
        metadata_only: bool = False,
        quiet: bool = False,
    ) -> Iterator[Live]:
        """Lists a type, in every namespace if `namespace` is empty."""
        for page in pages(
            self.transport,
            resource,
            namespace,
            selector=selector,
            metadata_only=metadata_only,
            quiet=quiet,
        ):
            yield from itertools.filterfalse(is_bookkeeping, page.items)

    def serves(self, api_version: str, kind: str) -> bool:
        try:
            self.discovery.for_kind(api_version, kind)
        except Failure as error:
            if error.code != Code.UNKNOWN_KIND:
                raise
            return False
        return True

    def resource_of(self, group_kind: GroupKind) -> Resource | None:
        """The kind in its best version. None only if the server is known not to have it."""
        for resource in self.discovery.preferred():
            if (resource.group, resource.kind) == group_kind:
                return resource
        if down := [v for v in self.discovery.unavailable() if group_of(v) == group_kind[0]]:
            raise Failure(Code.SERVICE_UNAVAILABLE, f"the API {down[0]} is not answering")
        return None

    def in_version(self, live: Live, api_version: str) -> tuple[Live, Schema]:
        """The object as an annotation's own API version shows it, if that is still served."""
        ref = Ref.of(live)
        if api_version != ref.api_version and self.serves(api_version, ref.kind):
            resource = self.discovery.for_kind(api_version, ref.kind)
            if other := self.api(resource, ref).get():
                return other, self.schemas.of(resource)
        return live, self.schemas.of(self.discovery.for_kind(ref.api_version, ref.kind))

    def check_namespace(self) -> None:
        """Raises if the namespace does not exist, since a list in a mistyped one is just empty."""
        # Somebody who may not read the namespace itself gets the benefit of the doubt.
        with contextlib.suppress(ApiError):
            ref = NAMESPACES.ref("", self.namespace)
            if self.api(NAMESPACES, ref, metadata_only=True).get() is None:
                raise Failure(Code.NOT_FOUND, f'namespace "{self.namespace}" not found')

    def within(self, namespace: str) -> "Session":
        """Returns the same connection with another default namespace."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def forget(self) -> None:
        """Has everything read again, since another run may have changed it."""
        for each in (self.discovery, self.schemas, self.scale_targets, self._helm_releases):
            each.forget()

    def await_server(self, seconds: float) -> bool:
        """Waits until the server answers, and says whether it was away."""

        def is_there() -> bool:
            try:
                self.transport.send(Request("GET", "/api", answers.of_kind("APIVersions")))
            except Failure as error:
                return not is_outage(error)
            return True

        was_away = not is_there()
        if was_away:
            poll_until(is_there, seconds, 0.5)
        self.scale_targets.forget()
        self.discovery.forget_failures()
        self.schemas.forget_failures()
        return was_away

    @cached_property
    def user_name(self) -> str | None:
        """Who the server takes us for, if it tells."""
        with contextlib.suppress(Failure):
            return self.who_am_i().get("username")
        return None

    def who_am_i(self) -> Object:
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
        answer = self.transport.send(
            Request("POST", path, answers.of_kind(review["kind"]), {"dryRun": "All"}, review)
        ).document
        return as_map(dig(answer, "status", "userInfo"))

    def secrets(self, namespace: str, selector: str, *, metadata_only: bool = True) -> list[Live]:
        """Lists Secrets by their labels, the plugin's own too."""
        found = pages(
            self.transport, SECRETS, namespace, selector=selector, metadata_only=metadata_only
        )
        return [each for page in found for each in page.items]

    def helm_release(self, key: tuple[str, str]) -> "HelmRelease | Failure | None":
        """Reads a release by its namespace and name, once, or says why that failed."""
        try:
            return self._helm_releases(key)
        except Failure as error:
            return error

    def _read_helm_release(self, key: tuple[str, str]) -> "HelmRelease | None":
        from kubectl_lastapplied.core.config.helm import is_record, release_in

        namespace, name = key
        records = list(filter(is_record, self.secrets(namespace, f"owner=helm,name={name}")))
        return release_in(name, records, lambda each: self.api(SECRETS, Ref.of(each)).get())

    def _read_scale_targets(self, namespace: str) -> replicas.ScaleTargets:
        return replicas.scale_targets(self.objects(_AUTOSCALERS, namespace)) if namespace else {}
