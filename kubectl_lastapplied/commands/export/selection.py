"""The objects that an export takes, and the count of those that it leaves out."""

from collections import Counter

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.opening import members_of
from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.export.left_out import (
    MANAGED,
    LeftOut,
    has_peoples_changes,
    reason_to_leave_out,
)
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import CRD, NAMESPACE, SECRET, Ref
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.outcome import Outcome, failed
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target, each_once, select

# What other objects need in order to be created.
_FIRST = (NAMESPACE, CRD, ("", "ServiceAccount"), ("scheduling.k8s.io", "PriorityClass"))


class Selection:
    def __init__(self, session: Session, query: Query, *, include_managed: bool) -> None:
        self._session = session
        self._query = query
        self._include_managed = include_managed
        self._left_out: Counter[LeftOut] = Counter()

    def targets(self, manifests: list[Manifest]) -> list[Selected]:
        """Objects that are named are all taken. Of the others, only people's own are."""
        session, query = self._session, self._query
        if query.inputs or query.names:
            return each_once(select(session, query, manifests, metadata_only=False))
        if query.applyset:
            return self._members(query.applyset)
        resources = self._resources()
        listings = list(in_order(self._list, resources, session.concurrency))
        found: list[Selected] = []
        for api_version in [] if query.types else session.discovery.unavailable():
            error = Failure(Code.SERVICE_UNAVAILABLE, "not exported: the API is not answering")
            found.append(failed(Ref(api_version, "*", "", "*"), error))
        for resource, listing in zip(resources, listings, strict=True):
            if not isinstance(listing, Failure):
                taken = filter(self._is_taken, listing)
                found += [Target(resource, Ref.of(e), live=e, is_named=False) for e in taken]
            elif all(isinstance(each, Failure) for each in listings):
                raise listing
            elif query.types or not self._is_hidden(resource):
                found.append(failed(resource.ref("", "*"), listing))
        is_empty = not found and not self._left_out
        if is_empty and not query.all_namespaces and any(each.namespaced for each in resources):
            session.check_namespace()
        return found

    def _members(self, parent: Ref) -> list[Selected]:
        """A member that has been deleted fails, as an object that is named does."""
        self._include_managed = True
        return [
            each
            for each in self._query.among(members_of(self._session, parent).selected)
            if isinstance(each, Outcome) or each.live is None or self._is_taken(each.live)
        ]

    def summary(self, exported: int) -> str:
        def part(reason: LeftOut, count: int) -> str:
            if reason is LeftOut.SECRET:
                return f"{count} Secret{'s' * (count != 1)} (add --show-secrets)"
            return f"{count} {reason}" + (" (add --include-managed)" if reason in MANAGED else "")

        parts = [part(each, self._left_out[each]) for each in LeftOut if self._left_out[each]]
        rest = f"; left out {self._left_out.total()}: {', '.join(parts)}" if parts else ""
        return f"exported {exported} object{'s' * (exported != 1)}{rest}"

    def _resources(self) -> list[Resource]:
        discovery, query = self._session.discovery, self._query
        if query.types:
            return list(dict.fromkeys(r for name in query.types for r in discovery.for_name(name)))
        resources = discovery.manifest_types(cluster_scoped=query.all_namespaces)
        return sorted(resources, key=lambda each: (each.group, each.kind) not in _FIRST)

    def _is_hidden(self, resource: Resource) -> bool:
        return (resource.group, resource.kind) == SECRET and not self._session.listener.show_secrets

    def _list(self, resource: Resource) -> list[Live] | Failure:
        session, query = self._session, self._query
        namespace = "" if query.all_namespaces else session.namespace
        try:
            return list(
                session.objects(
                    resource,
                    namespace,
                    query.selector,
                    metadata_only=self._is_hidden(resource),
                    quiet=not query.types,
                )
            )
        except Failure as error:
            return error

    def _is_taken(self, live: Live) -> bool:
        listener = self._session.listener
        reason = reason_to_leave_out(live, include_managed=self._include_managed)
        if reason is None and secrets.is_secret(live) and not listener.show_secrets:
            reason = LeftOut.SECRET
        if reason is LeftOut.CLUSTER and has_peoples_changes(live):
            about = Ref.of(live).described
            listener.note(
                f"{about}: the cluster made it, but somebody changed it; name it to export it"
            )
        if reason:
            self._left_out[reason] += 1
        return reason is None
