"""From a query to the objects it means, read in as few requests as is reasonable."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import PAGE_SIZE, pages
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import annotation, hooks
from kubectl_lastapplied.core.config.applyset_parent import as_member
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.diff.applied_since import Deployed
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import BUILT_IN_GROUPS, Ref, kinds_defined_by
from kubectl_lastapplied.core.model.values import Config, Live, Object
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
    live: Live | None = None
    is_named: bool = True
    """Asked for by itself, rather than one of a type."""
    is_repeated: bool = False
    is_served: bool = True
    """False until a CRD in the same input has been written."""
    applyset: str | None = None
    """The id of the set that it is applied to."""
    other_sets: frozenset[str] = frozenset()
    """The sets that it may be taken from."""
    deployed: Deployed | None = None
    """What that set's revisions have for it, if its drift goes by them."""

    @cached_property
    def config(self) -> Config:
        """What applying the manifest records."""
        assert self.manifest is not None
        config = annotation.record(self.manifest.value, self.ref.namespace)
        return as_member(config, self.applyset) if self.applyset else config

    @property
    def existing(self) -> Live:
        if self.live is None:
            raise not_found()
        return self.live


Selected = Target | Outcome
"""An object to work on, or the failure to get that far."""


def not_found() -> Failure:
    return Failure(Code.NOT_FOUND, "not found")


def each_once(targets: Iterable[Selected], *, keeps_twins: bool = False) -> list[Selected]:
    """Keeps, of an object that is named twice, only the last, in the place of the first.

    Twins are hooks of one name for different events.
    """
    found: dict[object, Selected] = {}
    for target in targets:
        manifest = target.manifest if isinstance(target, Target) else None
        key = target.ref.key, hooks.times_of(manifest.value) if manifest and keeps_twins else None
        if isinstance(target, Target) and manifest and key in found:
            target = replace(target, is_repeated=True)
        found[key] = target
    return list(found.values())


def select(
    session: Session, query: Query, manifests: list[Manifest], *, metadata_only: bool
) -> list[Selected]:
    if query.inputs:
        found = [
            target_of(session, manifest) for manifest in query.selected(manifests, session.listener)
        ]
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
                resource,
                namespace,
                query.selector,
                metadata_only=metadata_only and resource.has_annotation_with_values,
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
    return _in_its_namespace(session, Target(resource, ref, manifest))


def _in_its_namespace(session: Session, target: Target) -> Target:
    """Stops the whole run, since half of a release must not be written."""
    if target.manifest and not (
        target.ref.namespace in ("", session.namespace) or session.allows_other_namespaces
    ):
        raise Failure(
            Code.NAMESPACE_MISMATCH,
            f"{target.manifest.place}: its namespace is not {session.namespace}, which -n asks "
            "for; --default-namespace allows others",
        )
    return target


def resolved(session: Session, target: Selected) -> Selected:
    """Looks the object's kind up again, now that its CRD has been written."""
    if isinstance(target, Outcome):
        return target
    if target.manifest:
        now = target_of(session, target.manifest)
        return (
            now
            if isinstance(now, Outcome)
            else replace(target, resource=now.resource, ref=now.ref, is_served=True)
        )
    try:
        resource = session.discovery.for_kind(target.ref.api_version, target.ref.kind)
    except Failure as error:
        return failed(target.ref, error)
    return replace(target, resource=resource, is_served=True)


def in_other_version(session: Session, target: Selected) -> Live | None:
    """Reads the metadata of an object whose API version only this run will add."""
    if isinstance(target, Outcome) or target.is_served:
        return None
    resource = session.resource_of(target.ref.group_kind)
    return session.api(resource, target.ref, metadata_only=True).get() if resource else None


def targets_of(
    session: Session,
    manifests: list[Manifest],
    *,
    crds_may_appear: bool = False,
    keeps_twins: bool = False,
    coming: Sequence[Object] = (),
) -> list[Selected]:
    """Resolves each object once. A kind that a CRD among them or `coming` defines is no error."""
    values = [*coming, *(each.value for each in manifests)]
    defined = {kind: scope for each in values for kind, scope in kinds_defined_by(each).items()}

    def found(manifest: Manifest) -> Selected:
        target = target_of(session, manifest)
        kind = target.ref.api_version, target.ref.kind
        error = target.error if isinstance(target, Outcome) else None
        may_come = kind in defined or (crds_may_appear and target.ref.group not in BUILT_IN_GROUPS)
        if not may_come or error is None or error.code is not Code.UNKNOWN_KIND:
            return target
        is_namespaced = defined.get(kind, True)
        ref = ref_of(session, manifest, namespaced=is_namespaced)
        resource = Resource(*kind, "", is_namespaced)
        return _in_its_namespace(session, Target(resource, ref, manifest, is_served=False))

    return each_once(map(found, manifests), keeps_twins=keeps_twins)


def with_live(
    session: Session, found: Sequence[Selected], *, metadata_only: bool = False
) -> list[Selected]:
    groups: dict[tuple[Resource, str], set[Ref]] = {}
    for target in found:
        if isinstance(target, Target) and target.is_served:
            groups.setdefault((target.resource, target.ref.namespace), set()).add(target.ref)

    def list_group(key: tuple[Resource, str]) -> dict[Ref, Live | None]:
        return _listed(session, *key, groups[key], metadata_only)

    def get(pair: tuple[Resource, Ref]) -> Live | Failure | None:
        try:
            return session.api(*pair, metadata_only=metadata_only).get()
        except Failure as error:
            return error

    known: dict[Ref, Live | Failure | None] = {}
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
        live = known.get(target.ref)
        return failed(target.ref, live) if isinstance(live, Failure) else replace(target, live=live)

    return [filled(each) if isinstance(each, Target) else each for each in found]


def _listed(
    session: Session, resource: Resource, namespace: str, refs: set[Ref], metadata_only: bool
) -> dict[Ref, Live | None]:
    """What listing finds out cheaply. The rest is left to single requests."""
    found: dict[Ref, Live | None] = {}
    budget = len(refs) * _LISTED_PER_WANTED
    try:
        for page in pages(
            session.transport,
            resource,
            namespace,
            metadata_only=metadata_only and resource.has_annotation_with_values,
            first_size=min(budget, PAGE_SIZE),
        ):
            wanted = {ref: live for live in page.items if (ref := Ref.of(live)) in refs}
            found |= wanted
            if page.is_last:
                return dict.fromkeys(refs) | found
            # A short page is one of large objects, which are worth reading only if wanted.
            if len(wanted) * 2 < len(page.items) < PAGE_SIZE:
                break
            budget -= len(page.items)
            missing = len(refs) - len(found)
            if budget <= 0 or not missing or (page.remaining or 0) > missing * _LISTED_PER_WANTED:
                break
    except Failure:
        pass  # Listing may be forbidden where getting is not.
    return found
