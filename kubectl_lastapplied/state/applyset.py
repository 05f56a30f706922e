"""Reading an ApplySet: its parent, its members and its revisions."""

import contextlib
from collections.abc import Collection, Iterable, Iterator

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import ObjectApi
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import revisions
from kubectl_lastapplied.core.config.applyset_parent import Contents, contents_of, id_of
from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.config.manifests import Document, Manifest, Source
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.config.revisions import Index, Revision, Snapshot
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, uid_of
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER
from kubectl_lastapplied.core.plan.history import has_room
from kubectl_lastapplied.core.plan.prune import is_member
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target

# From this many namespaces, one list of the whole cluster is less work than one for each.
_CLUSTER_WIDE_FROM = 4


class ApplySet:
    def __init__(self, session: Session, parent: Ref) -> None:
        """Reads the parent, by default in the run's namespace, and refuses one that is not ours."""
        self.session = session
        self.parent = parent._replace(namespace=parent.namespace or session.namespace)
        self.id = id_of(self.parent)
        resource = session.discovery.for_kind(parent.api_version, parent.kind)
        self.context = ObjectContext(session, Target(resource, self.parent))
        self.live = self.context.api.get()
        contents_of(self.live)

    def require(self) -> None:
        if self.live is None:
            raise Failure(Code.NOT_FOUND, f"there is no ApplySet {self.parent.described}")

    @property
    def contents(self) -> Contents:
        return contents_of(self.live)

    @property
    def state(self) -> ReleaseState:
        return ReleaseState.on(self.live)

    @property
    def index(self) -> Index:
        return Index.on(self.live)

    @contextlib.contextmanager
    def naming_the_parent(self) -> Iterator[None]:
        try:
            yield
        except Failure as error:
            if error.code in (Code.LOCKED, Code.APPLYSET):
                raise
            message = f"the ApplySet {self.parent.described}: {error.message}"
            raise Failure(error.code, message) from None

    def slot(self, number: int) -> ObjectApi:
        """Returns the way to one of the objects that hold the revisions."""
        ref = revisions.slot_of(self.parent, number)
        return self.session.api(self.context.target.resource, ref)

    def snapshot(self, revision: Revision) -> Snapshot:
        return revisions.unpacked(revision, [self.slot(each).get() for each in revision.slots])

    def manifests(self, revision: Revision, snapshot: Snapshot) -> list[Manifest]:
        """Returns a revision's objects as input. They may be in other namespaces than -n says."""
        self.session.namespace_is_explicit = False
        source = Source(f"revision {revision.number}", "")
        return [Manifest(each, Document(source, 0, 0, each)) for each in snapshot.manifests]

    def members(
        self, contents: Contents, manager: str = SERVER_SIDE_MANAGER, absent: Collection[str] = ()
    ) -> list[Target]:
        """Lists the members' metadata, less the copies that inherited the label.

        `absent` are namespaces that do not exist yet.
        """
        resources = filter(None, map(self.session.resource_of, sorted(contents.kinds)))
        namespaces = {self.parent.namespace, *contents.namespaces}.difference(absent)
        found = labelled(self.session, list(resources), namespaces, f"{PART_OF}={self.id}")
        return [each for each in found if is_member(each.existing, manager)]


def labelled(
    session: Session, resources: list[Resource], namespaces: set[str], selector: str | None
) -> list[Target]:
    """Lists the metadata of these types in these namespaces: once a type, where rights allow."""

    def listed(place: tuple[Resource, str]) -> list[Target] | None:
        resource, namespace = place
        try:
            found = list(session.objects(*place, selector, metadata_only=True, quiet=True))
        except ApiError as error:
            if error.status == 403 and resource.namespaced and not namespace:
                return None
            raise
        targets = (Target(resource, Ref.of(live), live=live) for live in found)
        return [
            each for each in targets if each.ref.namespace in namespaces or not resource.namespaced
        ]

    is_wide = len(namespaces) >= _CLUSTER_WIDE_FROM
    wide = [(each, "") for each in resources if is_wide or not each.namespaced]
    found = dict(zip(wide, in_order(listed, wide, session.concurrency), strict=True))
    rest = [
        (resource, namespace)
        for resource in resources
        if found.get((resource, "")) is None
        for namespace in sorted(namespaces)
    ]
    lists = [*found.values(), *in_order(listed, rest, session.concurrency)]
    # Two API groups may serve one object.
    return list({uid_of(each.live): each for targets in lists for each in targets or ()}.values())


def check_room(session: Session, own: Ref, new: Iterable[Ref]) -> None:
    """Fails if one more like `own` would take a place in a quota that a `new` object needs."""
    needed = sum(ref._replace(name=own.name) == own for ref in new)
    quotas: list[Live] = []
    with contextlib.suppress(Failure):
        resource = session.discovery.for_kind("v1", "ResourceQuota")
        quotas += session.objects(resource, own.namespace) if needed else ()
    if full := next((each for each in quotas if not has_room(each, own, needed + 1)), None):
        raise Failure(Code.INVALID, f"the input needs what is left of {Ref.of(full).label}")
