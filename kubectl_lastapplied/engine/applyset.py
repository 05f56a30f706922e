"""An ApplySet's parent: the kinds and namespaces that it lists, and its members."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from functools import partial

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config.applyset import PART_OF
from kubectl_lastapplied.core.config.applyset_parent import (
    Contents,
    contents_of,
    id_of,
    parent_with,
)
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import CRD, GroupKind, Ref
from kubectl_lastapplied.core.model.values import uid_of, version_of, with_metadata
from kubectl_lastapplied.core.ownership.managers import SERVER_SIDE_MANAGER
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.model import Operation, Step
from kubectl_lastapplied.core.plan.options import DryRun, WriteOptions
from kubectl_lastapplied.core.plan.parameters import WriteParameters
from kubectl_lastapplied.core.plan.prune import is_member
from kubectl_lastapplied.engine.delete import delete
from kubectl_lastapplied.engine.dependents import Remaining
from kubectl_lastapplied.engine.result import Conflict
from kubectl_lastapplied.engine.sending import send
from kubectl_lastapplied.engine.writer import retrying
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target

# kubectl's, so that it can go on with the same parent without a conflict.
_MANAGER = "kubectl-applyset"
# From this many namespaces, one list of the whole cluster is less work than one for each.
_CLUSTER_WIDE_FROM = 4


class ApplySet:
    def __init__(self, session: Session, parent: Ref) -> None:
        """Reads the parent, and refuses one that is not ours to use."""
        self._session = session
        self.parent = parent
        self.id = id_of(parent)
        resource = session.discovery.for_kind(parent.api_version, parent.kind)
        self.context = ObjectContext(session, Target(resource, parent))
        self.live = self.context.api.get()
        self.is_deleted = False
        contents_of(self.live)

    @property
    def contents(self) -> Contents:
        return contents_of(self.live)

    @property
    def state(self) -> ReleaseState:
        return ReleaseState.on(self.live)

    def add(self, contents: Contents, options: WriteOptions) -> None:
        """Lists more kinds and namespaces. That comes before a member's write."""
        self._record(lambda now: now | contents, options)

    def shrink_to(self, contents: Contents, searched: Contents, options: WriteOptions) -> None:
        """Removes what was `searched` and has no members left. That comes after the last delete."""
        contents |= Contents(frozenset(filter(self._is_dormant, searched.kinds - contents.kinds)))
        if any(self._session.resource_of(kind) is None for kind in contents.kinds):
            contents |= Contents(namespaces=searched.namespaces)
        self._record(lambda now: contents | (now - searched), options)

    def delete(self, options: WriteOptions) -> bool:
        """Deletes the parent, and with it the lock. Says whether that was allowed."""
        assert self.live
        step = Step(Operation.DELETE, self.live, deletion=Deletion(Purpose.PRUNE))
        if Remaining(self._session, {}).guarded(step).operation is Operation.KEEP:
            return False
        try:
            delete(self.context, self.live, options, None, is_versioned=False)
        except ApiError as error:
            if error.status != 403:
                raise
            return False
        self.is_deleted = not options.is_dry
        return True

    def _is_dormant(self, kind: GroupKind) -> bool:
        """Whether its CRD serves no version for now, so that its members could not be listed."""
        crds = self._session.resource_of(CRD)
        if self._session.resource_of(kind) or not crds:
            return False
        with contextlib.suppress(ApiError):
            for live in self._session.objects(crds, ""):
                if (live["spec"]["group"], live["spec"]["names"]["kind"]) == kind:
                    self._session.listener.note(
                        f"no {kind[1]} was pruned, since {Ref.of(live).label} serves no version"
                    )
                    return True
        return False

    def _record(self, change: Callable[[Contents], Contents], options: WriteOptions) -> None:
        def attempt(now: Conflict) -> Conflict | None:
            live, contents = now.live, change(contents_of(now.live))
            if (live and contents == contents_of(live)) or options.dry_run is DryRun.CLIENT:
                return None
            body = parent_with(self.parent, live, contents)
            sent = with_metadata(body, resourceVersion=version_of(live)) if live else body
            parameters = WriteParameters(_MANAGER, options.is_dry)
            request = partial(ObjectWrites(self.context.api).apply, sent, parameters, force=True)
            try:
                receipt = send(self.context, options, live, body, request, is_shown=False)
            except ApiError as error:
                if not error.has_status(409):
                    raise
                return Conflict(self.context.api.get())
            self.live = self.live if options.is_dry else receipt.live
            return None

        with self.naming_the_parent():
            retrying(self.live, attempt)

    @contextlib.contextmanager
    def naming_the_parent(self) -> Iterator[None]:
        try:
            yield
        except Failure as error:
            if error.code in (Code.LOCKED, Code.APPLYSET):
                raise
            message = f"the ApplySet {self.parent.described}: {error.message}"
            raise Failure(error.code, message) from None

    def members(
        self, contents: Contents, manager: str = SERVER_SIDE_MANAGER, absent: Collection[str] = ()
    ) -> list[Target]:
        """Lists the members' metadata, less the copies that inherited the label.

        `absent` are namespaces that do not exist yet.
        """
        resources = filter(None, map(self._session.resource_of, sorted(contents.kinds)))
        namespaces = {self.parent.namespace, *contents.namespaces}.difference(absent)
        found = labelled(self._session, list(resources), namespaces, f"{PART_OF}={self.id}")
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
