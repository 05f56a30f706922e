"""Reading an ApplySet: its parent, its members and its revisions."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from kubectl_lastapplied.cluster.concurrency import Once, in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import ObjectApi, pages
from kubectl_lastapplied.cluster.session import CONFIG_MAPS, SECRETS, Session
from kubectl_lastapplied.core.config import annotation, revisions
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.applyset_parent import (
    Contents,
    as_member,
    beside,
    contents_of,
    id_of,
    is_any_tools_parent,
    is_parent,
    name_of_set,
)
from kubectl_lastapplied.core.config.labels import HISTORY_OF, ID, PART_OF
from kubectl_lastapplied.core.config.manifests import Document, Manifest, Source
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.config.revisions import Index, Revision, Snapshot
from kubectl_lastapplied.core.diff.applied_since import Deployed
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import CRD, SECRET, GroupKind, Key, Ref
from kubectl_lastapplied.core.model.values import Config, Live, Object, dig, uid_of
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER
from kubectl_lastapplied.core.plan.history import in_effect, room_in
from kubectl_lastapplied.core.plan.prune import is_member
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target

# From this many namespaces, one list of the whole cluster is less work than one for each.
_CLUSTER_WIDE_FROM = 3


class ApplySet:
    def __init__(self, session: Session, parent: Ref, taken: Collection[Key] = ()) -> None:
        """Reads the parent, by default in the run's namespace, and refuses one that is not ours.

        A set is named without a namespace. Its parent then has another name if an object that is
        no parent has that one, or if it is among those `taken` by the application.
        """
        self.session = session
        resource = SECRETS if parent.group_kind == SECRET else CONFIG_MAPS
        ref = parent._replace(namespace=parent.namespace or session.namespace)
        live = session.api(resource, ref).get()
        if not (parent.namespace or is_any_tools_parent(live)):
            is_taken, other = bool(live) or ref.key in taken, None
            try:
                other = session.api(resource, beside(ref)).get()
            except ApiError as error:
                # A role may name the one parent that it grants.
                if is_taken or error.status != 403:
                    raise
            if is_taken or is_any_tools_parent(other):
                ref, live = beside(ref), other
        self.parent, self.live, self.id = ref, live, id_of(ref)
        self.context = ObjectContext(session, Target(resource, ref))
        self._slots = Once(self._read_slots)
        self._deployed: dict[str, dict[Key, Deployed]] = {}
        contents_of(live)

    @property
    def name(self) -> str:
        return name_of_set(self.parent)

    def require(self) -> None:
        if self.live is None:
            raise Failure(
                Code.NOT_FOUND, f"there is no ApplySet {self.name} in {self.parent.namespace}"
            )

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

    def _slots_of(self, revision: Revision) -> list[Live | None]:
        return self._slots((revision.run, tuple(revision.slots)))

    def _read_slots(self, key: tuple[str, tuple[int, ...]]) -> list[Live | None]:
        return [self.slot(each).get() for each in key[1]]

    def read_newest(self) -> None:
        """Fetches the revision that every apply compares its input with."""
        for revision in self.index.revisions[-1:]:
            self._slots_of(revision)

    def snapshot(self, revision: Revision) -> Snapshot:
        return revisions.unpacked(revision, self._slots_of(revision))

    def readable(self, revision: Revision) -> Snapshot | None:
        with contextlib.suppress(Failure):
            return self.snapshot(revision)
        return None

    def needs_mending(self, revision: Revision) -> bool:
        """Whether the revision has lost an object or is damaged, and not just hidden or too new."""
        try:
            self.snapshot(revision)
        except Failure as error:
            return error.code is Code.REVISION and revisions.NEWER not in error.message
        return False

    def is_owned(self, revision: Revision) -> bool:
        """Whether its objects name the parent as their owner, as version 0.2 had them do."""
        return any(dig(each, "metadata", "ownerReferences") for each in self._slots_of(revision))

    def without_forgotten(self, manifests: list[Object]) -> list[Object]:
        namespace = self.parent.namespace
        forgotten = {
            (group, kind, place or namespace, name)
            for group, kind, place, name in self.state.forgotten
        }
        return [each for each in manifests if revisions.key_of(each, namespace) not in forgotten]

    def manifests(self, revision: Revision) -> list[Manifest]:
        """Returns a revision's members as input. They may be in other namespaces than -n says."""
        self.session.allows_other_namespaces = True
        source = Source(f"revision {revision.number}", "")
        members = self.without_forgotten(self.snapshot(revision).manifests)
        return [Manifest(each, Document(source, 0, 0, each)) for each in members]

    def deployed(self, ref: Ref) -> Deployed | None:
        """Says what the revisions in effect have for this object, if they are up to date."""
        text = annotations_of(self.live).get(revisions.INDEX, "")
        if text not in self._deployed:
            self._deployed[text] = {}
            with contextlib.suppress(Failure):
                self._deployed[text] = self._read_deployed()
        found = self._deployed[text].get(
            ref._replace(namespace=ref.namespace or self.parent.namespace).key
        )
        if found is None:
            return None
        configs = (annotation.record(each, ref.namespace) for each in found.configs)
        return found._replace(configs=[as_member(each, self.id) for each in configs])

    def _read_deployed(self) -> dict[Key, Deployed]:
        index, configs, attempted = self.index, defaultdict[Key, list[Config]](list), set[str]()
        for revision in [] if index.is_behind else in_effect(index):
            snapshot = self.snapshot(revision)
            attempted.update(() if revision.is_good else snapshot.attempted)
            for manifest in self.without_forgotten(snapshot.manifests):
                configs[revisions.key_of(manifest, self.parent.namespace)].append(Config(manifest))
        return {key: Deployed(each, attempted) for key, each in configs.items()}

    def dormant_crd(self, kind: GroupKind) -> Ref | None:
        """Finds the kind's CRD if that serves no version for now, so that no member is listed."""
        crds = self.session.resource_of(CRD)
        with contextlib.suppress(ApiError):
            for live in (
                self.session.objects(crds, "")
                if crds and not self.session.resource_of(kind)
                else ()
            ):
                if (live["spec"]["group"], live["spec"]["names"]["kind"]) == kind:
                    return Ref.of(live)
        return None

    def stored_slots(self) -> list[Live]:
        """Reads all objects that hold revisions, by their label or else by their names."""
        resource, selector = self.context.target.resource, f"{HISTORY_OF}={self.id}"
        try:
            listing = pages(
                self.session.transport, resource, self.parent.namespace, selector=selector
            )
            return [live for page in listing for live in page.items]
        except ApiError as error:
            if error.status != 403:
                raise
        found = (self.slot(number).get() for number in range(self.index.slots))
        return [live for live in found if live and revisions.is_slot_of(live, self.id)]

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

    def places(resource: Resource) -> list[tuple[Resource, str]]:
        return [(resource, namespace) for namespace in sorted(namespaces)]

    is_wide = len(namespaces) >= _CLUSTER_WIDE_FROM
    first = [
        p for e in resources for p in ([(e, "")] if is_wide or not e.namespaced else places(e))
    ]
    found = dict(zip(first, in_order(listed, first, session.concurrency), strict=True))
    rest = [place for (each, _), got in found.items() if got is None for place in places(each)]
    lists = [*found.values(), *in_order(listed, rest, session.concurrency)]
    # Two API groups may serve one object.
    return list({uid_of(each.live): each for targets in lists for each in targets or ()}.values())


def parents_in(
    session: Session, namespace: str, selector: str = ID
) -> tuple[list[Ref], list[tuple[Ref, Failure]]]:
    """Lists the parents of ApplySets, and the kinds of which they could not be listed."""
    parents, failures = [], list[tuple[Ref, Failure]]()
    for resource in (SECRETS, CONFIG_MAPS):
        try:
            found = session.objects(resource, namespace, selector, metadata_only=True)
            parents += [Ref.of(each) for each in found if is_parent(each)]
        except ApiError as error:
            failures.append((resource.ref(namespace, "*"), error))
    return parents, failures


def tightest_quota(session: Session, own: Ref) -> tuple[int, str] | None:
    """Says how many more objects like this one its namespace allows, and which quota says so."""
    quotas = session.objects(session.discovery.for_kind("v1", "ResourceQuota"), own.namespace)
    rooms = ((room_in(each, own.kind), Ref.of(each).label) for each in quotas)
    return min(((room, label) for room, label in rooms if room is not None), default=None)


def places_needed(own: Ref, new: Iterable[Ref]) -> int:
    return sum(ref._replace(name=own.name) == own for ref in new)


def no_room(quota: str) -> Failure:
    return Failure(Code.INVALID, f"the input needs what is left of {quota}")
