"""From a query to the objects it means, read in as few requests as is reasonable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import PAGE_SIZE, pages
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.outcome import Outcome, failed
from kubectl_lastapplied.targets.query import Query

# A list is worth it from this many objects, while it reads at most so many for each one wanted.
_LIST_FROM = 5
_LISTED_PER_WANTED = 4


@dataclass(frozen=True)
class Target:
    resource: Resource
    ref: Ref
    manifest: Manifest | None = None
    live: Object | None = None
    is_named: bool = True
    """Asked for by itself, rather than one of a type."""

    @cached_property
    def config(self) -> Object:
        """What applying the manifest records."""
        assert self.manifest is not None
        return annotation.record(self.manifest.value, self.ref.namespace)

    @property
    def existing(self) -> Object:
        if self.live is None:
            raise not_found()
        return self.live


Selected = Target | Outcome
"""An object to work on, or the failure to get that far."""


def not_found() -> Failure:
    return Failure(Code.NOT_FOUND, "not found")


def each_once(targets: list[Selected]) -> list[Selected]:
    """Of an object named twice, the last counts, as it would after an apply."""
    return list({target.ref.key: target for target in targets}.values())


def select(
    session: Session, query: Query, manifests: list[Manifest], *, metadata_only: bool
) -> list[Selected]:
    if query.inputs:
        found = [target_of(session, manifest) for manifest in query.selected(manifests)]
    elif query.names:
        found = [
            Target(resource, resource.ref(session.namespace, name))
            for kind, name in query.names
            for resource in session.discovery.for_name(kind)
        ]
    else:
        namespace = "" if query.all_namespaces else session.namespace
        resources = [each for kind in query.types for each in session.discovery.for_name(kind)]
        return [
            Target(resource, Ref.of(live), None, live, is_named=False)
            for resource in dict.fromkeys(resources)
            for live in session.objects(
                resource, namespace, query.selector, metadata_only=metadata_only
            )
        ]
    return with_live(session, found, metadata_only=metadata_only)


def ref_of(session: Session, manifest: Manifest, *, namespaced: bool) -> Ref:
    ref = Ref.of(manifest.value)
    return ref._replace(namespace=(ref.namespace or session.namespace) if namespaced else "")


def target_of(session: Session, manifest: Manifest) -> Selected:
    """Raises when the cluster cannot be used at all, rather than failing every object alike."""
    ref = Ref.of(manifest.value)
    try:
        resource = session.discovery.for_kind(ref.api_version, ref.kind)
    except Failure as error:
        is_this_api = (
            isinstance(error, ApiError) and ref.api_version in session.discovery.unavailable()
        )
        if error.code != Code.UNKNOWN_KIND and not is_this_api:
            raise
        return failed(ref, Failure(error.code, f"{manifest.place}: {error.message}"))
    ref = ref_of(session, manifest, namespaced=resource.namespaced)
    if resource.namespaced and session.namespace_is_explicit and ref.namespace != session.namespace:
        message = f"{manifest.place}: its namespace is not {session.namespace}, which -n asks for"
        return failed(ref, Failure(Code.NAMESPACE_MISMATCH, message))
    return Target(resource, ref, manifest)


def config_of_unmade_kind(
    session: Session, manifest: Manifest, target: Selected, defined: dict[tuple[str, str], bool]
) -> Object | None:
    """What would be recorded, if the manifest lacks only a kind that is among `defined`."""
    namespaced = defined.get((target.ref.api_version, target.ref.kind))
    error = target.error if isinstance(target, Outcome) else None
    if namespaced is None or error is None or error.code != Code.UNKNOWN_KIND:
        return None
    return annotation.record(
        manifest.value, ref_of(session, manifest, namespaced=namespaced).namespace
    )


def with_live(
    session: Session, found: Sequence[Selected], *, metadata_only: bool = False
) -> list[Selected]:
    groups: dict[tuple[Resource, str], set[Ref]] = {}
    for target in found:
        if isinstance(target, Target):
            groups.setdefault((target.resource, target.ref.namespace), set()).add(target.ref)

    def list_group(key: tuple[Resource, str]) -> dict[Ref, Object | None]:
        return _listed(session, *key, groups[key], metadata_only)

    def get(pair: tuple[Resource, Ref]) -> Object | Failure | None:
        api = session.api(*pair, metadata_only=metadata_only)
        try:
            return api.get()
        except Failure as error:
            return error
        finally:
            for warning in api.trail.warnings:
                session.listener.warn(warning)

    known: dict[Ref, Object | Failure | None] = {}
    large = [key for key, refs in groups.items() if len(refs) >= _LIST_FROM]
    for listed in in_order(list_group, large, session.concurrency):
        known.update(listed)
    rest = [
        (resource, ref) for (resource, _), refs in groups.items() for ref in refs - known.keys()
    ]
    known.update(
        zip([ref for _, ref in rest], in_order(get, rest, session.concurrency), strict=True)
    )

    def filled(target: Target) -> Selected:
        live = known[target.ref]
        return failed(target.ref, live) if isinstance(live, Failure) else replace(target, live=live)

    return [filled(each) if isinstance(each, Target) else each for each in found]


def _listed(
    session: Session, resource: Resource, namespace: str, refs: set[Ref], metadata_only: bool
) -> dict[Ref, Object | None]:
    """What listing finds out cheaply. The rest is left to single requests."""
    found: dict[Ref, Object | None] = {}
    budget = len(refs) * _LISTED_PER_WANTED
    try:
        for page in pages(
            session.transport,
            resource,
            namespace,
            metadata_only=metadata_only,
            first_size=min(budget, PAGE_SIZE),
        ):
            found.update((ref, live) for live in page.items if (ref := Ref.of(live)) in refs)
            if page.is_last:
                return dict.fromkeys(refs) | found
            budget -= len(page.items)
            missing = len(refs) - len(found)
            if budget <= 0 or not missing or (page.remaining or 0) > missing * _LISTED_PER_WANTED:
                break
    except Failure:
        pass  # Listing may be forbidden where getting is not.
    return found
