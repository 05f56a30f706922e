"""The step that undoes what a run did to one object, and the order of those steps."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.annotation import annotations_of, with_annotation
from kubectl_lastapplied.core.diff.crds import is_narrowed
from kubectl_lastapplied.core.diff.exact import changes_between, content
from kubectl_lastapplied.core.merge.exclusive_fields import server_path
from kubectl_lastapplied.core.merge.recreate import backup_of, has_finished, has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at, with_values
from kubectl_lastapplied.core.model.paths import Path, listed, overlap, spell
from kubectl_lastapplied.core.model.ref import (
    ADMISSION,
    BUILT_IN_GROUPS,
    CONFIG_MAP,
    CRD,
    PERSISTENT_VOLUME,
    PVC,
    SECRET,
    SERVICE_ACCOUNT,
    GroupKind,
    Ref,
)
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.server_messages import IMMUTABLE, QUOTED_OBJECT, UNKNOWN_FIELD
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_list,
    as_map,
    dig,
    is_intact,
    is_terminating,
    omit,
    same,
    uid_of,
)
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.order import CONTAINERS, batches
from kubectl_lastapplied.core.plan.references import pod_spec_of
from kubectl_lastapplied.core.plan.step import Operation, Step, kept
from kubectl_lastapplied.core.readiness.status import condition
from kubectl_lastapplied.core.undo.history import History, Recorded
from kubectl_lastapplied.core.undo.reversal import (
    Reversal,
    changed_since_creation,
    fields_of,
    is_as_created,
    needs_replacing,
    not_stored,
    reversal_of_replace,
    reversal_of_updates,
    stored_by_others,
    with_former_owners,
)

_RESTORE_FIELD = "put that field back into its CRD, as applying the old CRD does, and undo again"
ACCOUNT_UID = "kubernetes.io/service-account.uid"


@dataclass(frozen=True)
class UndoFacts:
    """What the plan needs to know of the cluster besides the object."""

    keeps_replicas: bool = False
    """Somebody else's count of replicas stays, and is no conflict."""
    owns_pvcs: bool = False
    user: str | None = None
    """An object that could not go back, and that needs this one."""
    account_uid: str | None = None
    """For a token Secret, the uid that its ServiceAccount has now."""
    refused: tuple[Path, ...] = ()
    """The fields that the server does not let go back."""


@dataclass(frozen=True)
class ObjectUndo:
    history: History
    schema: Schema
    facts: UndoFacts
    options: WriteOptions
    allowed: Collection[GroupKind] = ()

    def plan(self, live: Live | None) -> Step:
        before = self.history.before
        if before is None:
            return self._delete(live)
        if self.history.was_deleted and not is_intact(live, before):
            return self._bring_back(before, live)
        if live is None:
            return kept(None, "it has since been deleted, and stays so")
        return self._revert(live)

    def _check(self, conflicts: Mapping[Path, str | None]) -> None:
        if not conflicts or self.options.force_conflicts:
            return
        names = sorted({name for name in conflicts.values() if name}) or ["somebody"]
        raise Failure(
            Code.UNDO_CONFLICT,
            f"{' and '.join(names)} changed {listed(conflicts)} since; "
            "--force-conflicts undoes it all the same",
        )

    def _delete(self, live: Live | None) -> Step:
        """Deletes what the run created."""
        creation, deletion = self.history.writes[0], Deletion(Purpose.PRUNE, self.allowed)
        if live is None or is_terminating(live):
            return Step(Operation.NONE, live)
        creation = next((w for w in self.history.since_deletion if w.before is None), creation)
        if not is_as_created(creation, live, self.schema):
            return kept(live, "kept, since it is not the object that the run created")
        if hooks.runs_once(live) and not has_succeeded(live):
            return kept(live, "kept for its logs, since it is a hook that has not succeeded")
        if reason := reason_to_keep(live, deletion, Dependents(user=self.facts.user)):
            return kept(live, f"kept, since {reason}")
        changed = changed_since_creation(creation, live, self.schema)
        self._check({p: who for p, who in changed.items() if not self._is_scaled(p)})
        theirs = stored_by_others(creation, live, self.schema)
        if theirs and not self.options.force_conflicts:
            return kept(
                live,
                f"kept, since {theirs[0].manager} has stored {listed(e.path for e in theirs)} "
                "in it; --force-conflicts deletes it",
            )
        return Step(Operation.DELETE, live, deletion=deletion)

    def _is_scaled(self, path: Path) -> bool:
        return path == REPLICAS and self.facts.keeps_replicas

    def _revert(self, live: Live) -> Step:
        """Puts back the fields that the run changed, and then their owners."""
        schema, writes = self.schema, self.history.writes
        reversal = reversal_of_updates(writes, live, schema)
        if Ref.of(live).group_kind == CRD and is_narrowed(live, reversal.wanted):
            return kept(live, "kept as it is, since its old schema would erase stored fields")
        self._check({p: who for p, who in reversal.conflicts.items() if not self._is_scaled(p)})
        staying = self._staying(live, reversal)
        wanted = with_values(
            reversal.wanted, {p: value_at(live, p, schema) for p in staying}, schema
        )
        notes = tuple(f"{spell(path)} is kept, since {reason}" for path, reason in staying.items())
        is_partly_kept = any(not self._is_scaled(path) for path in staying)
        if is_partly_kept and same(content(wanted, schema), content(live, schema)):
            return Step(Operation.KEEP, live, notes=notes)
        if needs_replacing(live, wanted):
            return self._replace(live, backup_of(wanted, schema), writes[0].before or live)

        def check(after: Live, before: Live) -> None:
            # The object may have changed meanwhile, so that another write was made.
            meant = reversal_of_updates(writes, before, schema).wanted
            if lost := [p for p in not_stored(before, meant, after, schema) if p not in staying]:
                message = f"all else was undone, but the server no longer stores {listed(lost)}"
                raise Failure(Code.INVALID, f"{message}; {_RESTORE_FIELD}")

        return Step(
            *(Operation.UPDATE, live, wanted, notes),
            refused_fields=lambda causes: _one_way(causes, live, wanted, schema),
            owners=lambda now, before: with_former_owners(now, before, writes),
            check=check,
            is_partly_kept=is_partly_kept,
        )

    def _staying(self, live: Live, reversal: Reversal) -> dict[Path, str]:
        """Finds the fields that keep their live value, each with the reason."""
        found = dict.fromkeys(self.facts.refused, "the server does not let it go back")
        if REPLICAS in reversal.conflicts and self.facts.keeps_replicas:
            found[REPLICAS] = "it has been scaled since"
        policy = dig(reversal.wanted, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
        is_shrinking = (dig(reversal.wanted, *REPLICAS) or 0) < (dig(live, *REPLICAS) or 0)
        if policy == "Delete" and is_shrinking and dig(live, "spec", "volumeClaimTemplates"):
            found[REPLICAS] = "scaling down would delete PersistentVolumeClaims"
        return found

    def _bring_back(self, before: Live, live: Live | None) -> Step:
        """Creates again what the run pruned or replaced."""
        schema, ref = self.schema, self.history.ref
        if ref.group_kind in (PVC, PERSISTENT_VOLUME):
            return kept(live, "not created again, since it would come back without its data")
        if has_finished(before) or hooks.runs_once(before):
            return kept(live, "the old one is not created again, since it would run again")
        original = backup_of(before, schema)
        if live is None or is_terminating(live):
            return self._create(original, before)
        # A replace that failed has created the original again, which is then no change.
        creations = [each for each in self.history.since_deletion if each.before is None]
        if creations:
            reversal = reversal_of_replace(before, creations[-1], live, schema)
        elif is_as_created(Recorded(ref, "", None, original), live, schema):
            reversal = Reversal(backup_of(live, schema), {})
        else:
            creator = next((each.name for each in managers_of(live)), None)
            reversal = Reversal(original, {("metadata", "uid"): creator})
        if same(*(fields_of(obj, schema) for obj in (reversal.wanted, backup_of(live, schema)))):
            return Step(Operation.NONE, live)
        self._check({p: who for p, who in reversal.conflicts.items() if not self._is_scaled(p)})
        counts = {path: value_at(live, path, schema) for path in self._staying(live, reversal)}
        return self._replace(live, with_values(reversal.wanted, counts, schema), before)

    def _create(self, original: Object, before: Live) -> Step:
        uid, notes = self.facts.account_uid, tuple[str, ...]()
        if uid and uid != annotations_of(original).get(ACCOUNT_UID):
            # The token of an account that has been created again is void, and would be deleted.
            original = with_annotation(original, ACCOUNT_UID, uid)
            original = {**original, "data": omit(as_map(original.get("data")), "token")}
            notes = ("it gets a new token, since its ServiceAccount has a new uid",)
        return Step(Operation.CREATE, None, original, notes, owners=self._owners_of(before))

    def _replace(self, live: Live, wanted: Object, before: Live) -> Step:
        """Dependents go as they did in the run, except that no PVC ever does."""
        cascade = next(filter(None, (each.cascade for each in self.history.writes)), None)
        if self.facts.owns_pvcs or (self.schema.custom and not cascade):
            cascade = "orphan"
        deletion = Deletion(Purpose.REPLACE, cascade=cascade)
        return Step(
            Operation.REPLACE, live, wanted, deletion=deletion, owners=self._owners_of(before)
        )

    def _owners_of(self, before: Live) -> Callable[[Live, Live], Object]:
        return lambda now, _: transfer.reinstate(now, before, self.options.client_side.manager)


def _one_way(causes: list[Object], live: Live, wanted: Object, schema: Schema) -> list[Path]:
    """Finds the fields whose old value the server refuses now, as it does a PVC's old size."""
    if lost := [
        each["message"] for each in causes if UNKNOWN_FIELD.search(each.get("message", ""))
    ]:
        raise Failure(
            Code.INVALID, f"{QUOTED_OBJECT.sub('', f'patch: {lost[0]}')}; {_RESTORE_FIELD}"
        )
    places = [
        server_path(each.get("field", ""), live, schema)
        for each in causes
        if each.get("reason") == "FieldValueForbidden"
        or IMMUTABLE.search(each.get("message", ""))
        or (schema.custom and each.get("reason") == "FieldValueInvalid")
    ]
    changed = [each.path for each in changes_between(live, wanted, schema)]
    return [path for path in changed if any(place and overlap(path, place) for place in places)]


def stuck_pods(stateful_set: Live, pods: Iterable[Live]) -> list[Live]:
    """Finds the pods of another revision that are not ready, which Kubernetes never replaces."""
    revision = dig(stateful_set, "status", "updateRevision")
    is_rolling = dig(stateful_set, "spec", "updateStrategy", "type") != "OnDelete"
    return [
        pod
        for pod in pods
        if is_rolling
        and any(
            each["uid"] == uid_of(stateful_set)
            for each in as_list(pod["metadata"].get("ownerReferences"))
        )
        and dig(pod, "metadata", "labels", "controller-revision-hash") != revision
        and not (condition(pod, "Ready", "True") or is_terminating(pod))
    ]


def undo_order(histories: Sequence[History]) -> list[list[int]]:
    """Sorts the objects of a run, last written first, into the batches of its undo.

    The run's own admission rules go first, since they may deny the old version. Changed CRDs and
    pruned objects follow, which the others may need. What pods may name is deleted last, once it
    is known which workloads stay.
    """
    refs = dict(enumerate(each.ref for each in histories))
    admission, needed, rest, named, containers = (dict[int, Ref]() for _ in range(5))
    for index, each in enumerate(histories):
        kind, group = each.ref.group_kind, rest
        if each.ref.group == ADMISSION and each.since_deletion:
            group = admission
        elif each.before and (kind == CRD or not each.since_deletion):
            group = needed
        elif each.before is None and kind in CONTAINERS:
            group = containers
        elif each.before is None and kind in (CONFIG_MAP, SECRET, SERVICE_ACCOUNT):
            group = named
        group[index] = refs[index]
    in_reverse = [list(same_kind) for _, same_kind in groupby(rest, lambda i: refs[i].group_kind)]
    found = [*batches(admission), *batches(needed), *in_reverse, list(named), list(containers)]
    return _owners_first(list(filter(None, found)), histories)


def held_by_finalizers(
    histories: Sequence[History], lives: Sequence[Live | None], order: list[list[int]]
) -> tuple[list[int], set[int]]:
    """Finds the new custom resources that have finalizers, and what is to go only after them.

    That is the new built-in objects, provided that a workload is among them to be the operator.
    """
    created = [i for batch in order for i in batch if histories[i].before is None and lives[i]]
    custom = [i for i in created if histories[i].ref.group not in BUILT_IN_GROUPS]
    held = [i for i in custom if dig(lives[i], "metadata", "finalizers")]
    others = {i for i in created if histories[i].ref.group != ADMISSION} - set(custom)
    has_operator = any(pod_spec_of(lives[i] or {}) for i in others)
    return (held, others) if held and has_operator else ([], set())


def _owners_first(found: list[list[int]], histories: Sequence[History]) -> list[list[int]]:
    """Moves each owner into a batch in front of what is to come back under it."""
    by_uid = {uid_of(each.before): i for i, each in enumerate(histories) if each.was_deleted}
    ordered: list[list[int]] = []
    placed: set[int] = set()

    def place_owners(index: int) -> None:
        for owner in (by_uid.get(each["uid"]) for each in histories[index].former_owners):
            if owner is not None and owner not in placed:
                placed.add(owner)
                place_owners(owner)
                ordered.append([owner])

    for batch in found:
        for index in batch:
            place_owners(index)
        ordered.append([index for index in batch if index not in placed])
        placed.update(batch)
    return list(filter(None, ordered))
