"""Looking up what would break without an object, for the guard."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kubectl_lastapplied.cluster.concurrency import Once
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import PODS, REPLICA_SETS, Session
from kubectl_lastapplied.core.guard.model import Facts
from kubectl_lastapplied.core.guard.references import NAMED_BY_PODS, has_come_to_need, needs_of
from kubectl_lastapplied.core.guard.rules import lost_keys
from kubectl_lastapplied.core.guard.users import (
    ROLLING,
    Neighbour,
    all_needs_of,
    claims_of,
    holds_old_pods,
    is_among,
    user_in,
    users_among,
)
from kubectl_lastapplied.core.merge import recreate
from kubectl_lastapplied.core.model.ref import (
    NAMESPACE,
    PVC,
    SECRET,
    GroupKind,
    Key,
    Ref,
)
from kubectl_lastapplied.core.model.values import Live, Object, dig, omit, uid_of
from kubectl_lastapplied.core.plan.order import CONTAINERS
from kubectl_lastapplied.core.plan.step import Step
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.plan.dependents import PVCS, OwnerReferences
from kubectl_lastapplied.targets.context import ObjectContext

# Each comes before its owners, so that an owner which is not listed is really gone.
_WORKLOADS = (
    PODS,
    REPLICA_SETS,
    Resource("batch/v1", "Job", "jobs", True),
    Resource("v1", "ReplicationController", "replicationcontrollers", True),
    Resource("batch/v1", "CronJob", "cronjobs", True),
    *(Resource("apps/v1", kind, f"{kind.lower()}s", True) for _, kind in sorted(ROLLING)),
)


@dataclass(frozen=True)
class Outlook:
    """What a run is going to leave behind, as far as the guard has to know."""

    staying: Mapping[Key, Object] = field(default_factory=dict)
    deleted: Mapping[str, str | None] = field(default_factory=dict)
    """The uid and the cascade of each object that is due to be deleted."""
    rolling: Mapping[str, Ref] = field(default_factory=dict)
    """By uid, the workloads whose present pods are expected to be gone by the time of a prune."""
    undone: Sequence[Object] = ()
    """For a way back, the objects as the runs that it reverses have written them."""
    former: Mapping[Key, Object] = field(default_factory=dict)
    """For an undo, the objects as they were before the run."""


def rolling_among(workloads: Iterable[tuple[Live | None, Object]]) -> dict[str, Ref]:
    """Of these live objects, each with what it is to become, finds those that get new pods."""
    return {
        uid_of(live): Ref.of(live)
        for live, wanted in workloads
        if live and Ref.of(live).group_kind in ROLLING and not holds_old_pods(wanted)
    }


class _Listing(NamedTuple):
    neighbours: list[Neighbour]
    kinds: list[GroupKind]
    forbidden: list[Resource]
    unfinished: list[Ref]
    """The workloads that may still have pods of an earlier template."""


class FactFinder:
    """Knows what stays and goes as far as a run has come, and asks the cluster for the rest."""

    def __init__(self, session: Session, outlook: Outlook) -> None:
        self.session, self._outlook = session, outlook
        self.staying, self._deleted = dict(outlook.staying), dict(outlook.deleted)
        self.failed: set[Key] = set()
        self._stranded: set[Key] = set()
        """What an undo keeps for the sake of an object that could not go back."""
        self._gone: dict[Key, str] = {}
        self._deleted_pvcs: set[tuple[str, str]] = set()
        self.owners = OwnerReferences(session)
        self._listings = Once(self._read_workloads)
        self._users = Once(self._find_users)

    @property
    def outlook(self) -> Outlook:
        return replace(self._outlook, staying=dict(self.staying), deleted=dict(self._deleted))

    def forget(self) -> None:
        """Has the cluster asked again, since time has passed."""
        for each in (self.owners, self._listings, self._users):
            each.forget()

    def stays(self, key: Key, obj: Object) -> None:
        self._changed(key)
        self.staying[key] = obj
        self._deleted.pop(uid_of(obj), None)

    def goes(self, key: Key, step: Step) -> None:
        self._changed(key)
        self.staying.pop(key, None)
        self._deleted[uid_of(step.live)] = cascade = step.purpose.cascade
        self._gone[key] = uid_of(step.live)
        if cascade != "orphan":
            self._deleted_pvcs |= {(key[2], name) for name in step.facts.pvcs}

    def _changed(self, key: Key) -> None:
        if key[:2] not in NAMED_BY_PODS:
            self._users.forget()

    def about(self, step: Step, context: ObjectContext) -> Facts:
        """Adds to what the step's goal knows. Only a step that loses something takes a request."""
        live, purpose = step.live, step.purpose
        if live and step.wanted and not step.destroys and lost_keys(live, step.wanted):
            return replace(step.facts, volume=self._volume_beside(Ref.of(live)))
        if live is None or not step.destroys:
            return step.facts
        ref = Ref.of(live)
        facts = replace(step.facts, pvcs=self.owners.pvcs_of(live))
        if purpose.replaces:
            binds_us = recreate.is_role_binding(ref) and self._may_bind_us(live)
            return replace(facts, grants_our_rights=binds_us, is_custom=context.schema.custom)
        user, notes = self._user_of(ref) if ref.group_kind in NAMED_BY_PODS else (None, ())
        return replace(
            facts,
            is_needed=ref.group_kind in CONTAINERS and self._holds_any(live),
            user=user or (self._stranded_user(live) if purpose.is_way_back else None),
            volume=self._volume_beside(ref) if ref.group_kind == SECRET else None,
            notes=notes,
        )

    def _may_bind_us(self, binding: Live) -> bool:
        try:
            return recreate.binds(binding, self.session.who_am_i())
        except ApiError:
            return True

    def _holds_any(self, container: Live) -> bool:
        ref, keys = Ref.of(container), list(self.staying)
        if ref.group_kind == NAMESPACE:
            return any(namespace == ref.name for _, _, namespace, _ in keys)
        group, kind = ref.name.partition(".")[2], dig(container, "spec", "names", "kind")
        return any(key[0] == group and kind in (None, key[1]) for key in keys)

    def _user_of(self, ref: Ref) -> tuple[str | None, tuple[str, ...]]:
        """Names a workload or pod that needs the object, or says what is open about that."""
        users, passing = self._users(ref.namespace)
        if user := user_in(users, ref):
            return user.label, ()
        listing, notes = self._listings(ref.namespace), []
        for each in listing.unfinished if PODS in listing.forbidden else ():
            if each.key in self.staying and each not in self._outlook.rolling.values():
                return f"you may not list pods, and an old one of {each.label} perhaps", ()
        if old := user_in(passing, ref):
            notes.append(f"it goes only once {old.label} has gone, as it has after --wait")
        if names := ", ".join(each.plural for each in listing.forbidden):
            notes.append(
                f"not checked whether any of these use it, which you may not list: {names}"
            )
        return None, tuple(notes)

    def _find_users(self, namespace: str) -> tuple[dict[Key, Ref], dict[Key, Ref]]:
        """Finds the users that stay, and those that a rollout is expected to take away."""
        neighbours, kinds, _, _ = self._listings(namespace)
        staying, deleted = dict(self.staying), dict(self._deleted)
        # The run knows better what its own objects are going to name.
        others = [e._replace(needs=set()) if e.ref.key in staying else e for e in neighbours]
        lasting, present = (
            {need: each.ref for need, each in users_among(others, kinds, going).items()}
            for going in (dict.fromkeys(self._outlook.rolling) | deleted, deleted)
        )
        own = {
            need: Ref.of(obj)
            for key, obj in staying.items()
            if key[2] == namespace
            for need in all_needs_of(obj)
        }
        return lasting | own, present

    def _read_workloads(self, namespace: str) -> _Listing:
        listing = _Listing([], [], [], [])
        rolling = {k: v for k, v in dict(self.staying).items() if k[:2] in ROLLING}
        for resource in _WORKLOADS:
            try:
                for live in self.session.objects(resource, namespace, quiet=True):
                    listing.neighbours.append(Neighbour.of(live))
                    rolling |= {key: live} if (key := Ref.of(live).key) in rolling else {}
                listing.kinds.append((resource.group, resource.kind))
            except ApiError as error:
                if error.status != 403:
                    raise
                listing.forbidden.append(resource)
        listing.neighbours.extend(self._links_above(listing, namespace))
        for key, obj in rolling.items():
            if key[2] == namespace and (holds_old_pods(obj) or not rules.status_of(obj).is_ready):
                listing.unfinished.append(Ref.of(obj))
        return listing

    def _links_above(self, listing: _Listing, namespace: str) -> list[Neighbour]:
        """Finds the owners of the types that were not listed, through which a pod may go."""
        known = {each.uid: each for each in listing.neighbours}
        uids, links = self._gone | {each.ref.key: each.uid for each in known.values()}, []
        pending = [owner for each in known.values() for owner in each.owners]
        while pending:
            owner = pending.pop()
            ref = Ref(owner["apiVersion"], owner["kind"], namespace, owner["name"])
            if owner["uid"] in known or ref.group_kind in listing.kinds:
                continue
            above = self.owners.of(namespace, owner)
            # A Deployment names its ReplicaSets after itself.
            parent = Ref("apps/v1", "Deployment", namespace, ref.name.rpartition("-")[0])
            if ref.group_kind == ("apps", "ReplicaSet") and (uid := uids.get(parent.key)):
                above = [{"apiVersion": "apps/v1", "kind": parent.kind, "name": "", "uid": uid}]
            known[owner["uid"]] = link = Neighbour(ref, owner["uid"], above, set())
            links.append(link)
            pending += above
        return links

    def _stranded_user(self, live: Live) -> str | None:
        """Finds an object that could not go back and needs this one, or is in turn needed so."""
        key, staying = Ref.of(live).key, dict(self.staying)
        for other in sorted((self.failed | self._stranded) & staying.keys() - {key}):
            if has_come_to_need(staying[other], self._outlook.former.get(other), live):
                self._stranded.add(key)
                return Ref.of(staying[other]).label
        return None

    def _volume_beside(self, secret: Ref) -> str | None:
        """Finds a PVC that was used with the Secret, and that stays without its workload."""
        namespace = secret.namespace
        for workload in self._outlook.undone:
            if secret.key not in (needs := needs_of(omit(workload, "status"))):
                continue
            now = self.staying.get(Ref.of(workload).key)
            claims = [key[3] for key in needs - needs_of(now or {}) if key[:2] == PVC]
            claims += [] if now else claims_of(workload)
            pvcs = self.owners.pvcs_in(namespace) if claims else {}
            # Without the right to list PVCs, the workload's own word has to do.
            found = (
                claims
                if pvcs is None
                else [
                    name
                    for name, uid in pvcs
                    if is_among(name, claims) and uid not in self._deleted
                ]
            )
            if left := [name for name in found if (namespace, name) not in self._deleted_pvcs]:
                return PVCS.ref(namespace, min(left)).label
        return None
