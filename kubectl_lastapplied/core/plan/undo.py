"""The step that undoes what a run did to one object, and the order of those steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from kubectl_lastapplied.core.config.annotation import annotations_of, with_annotation
from kubectl_lastapplied.core.diff.exact import changes_between, content
from kubectl_lastapplied.core.guard.model import Facts, Purpose
from kubectl_lastapplied.core.guard.references import NAMED_BY_PODS, needs_of, pod_spec_of
from kubectl_lastapplied.core.merge.exclusive_fields import server_path
from kubectl_lastapplied.core.merge.recreate import backup_of
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import value_at, with_values
from kubectl_lastapplied.core.model.paths import Path, listed, overlap, spell
from kubectl_lastapplied.core.model.ref import (
    ADMISSION,
    BUILT_IN_GROUPS,
    CONFIG_MAP,
    CRD,
    PVC,
    SECRET,
    SERVICE_ACCOUNT,
    Ref,
)
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.server_messages import IMMUTABLE, QUOTED_OBJECT, UNKNOWN_FIELD
from kubectl_lastapplied.core.model.values import (
    Live,
    Object,
    as_map,
    dig,
    is_intact,
    is_terminating,
    omit,
    same,
    uid_of,
)
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.ownership.replicas import REPLICAS
from kubectl_lastapplied.core.plan.order import CONTAINERS, batches
from kubectl_lastapplied.core.plan.step import Operation, Step, kept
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
)

_RESTORE_FIELD = "put that field back into its CRD, as applying the old CRD does, and undo again"
ACCOUNT_UID = "kubernetes.io/service-account.uid"


@dataclass(frozen=True)
class UndoFacts:
    """What the plan needs to know of the cluster besides the object."""

    keeps_replicas: bool = False
    """Somebody else's count of replicas stays, and is no conflict."""
    owns_pvcs: bool = False
    account_uid: str | None = None
    """For a token Secret, the uid that its ServiceAccount has now."""
    refused: tuple[Path, ...] = ()
    """The fields that the server does not let go back."""
    held: tuple[Path, ...] = ()
    """The fields that the guard does not let go back."""


@dataclass(frozen=True)
class ObjectUndo:
    history: History
    schema: Schema
    facts: UndoFacts
    purpose: Purpose

    def plan(self, live: Live | None) -> Step:
        before = self.history.before
        if before is None:
            return self._delete(live)
        if self.history.was_deleted and not is_intact(live, before):
            return self._bring_back(before, live)
        if live is None:
            return kept(None, "it has since been deleted, and stays so")
        return self._revert(live)

    def _step(
        self, operation: Operation, live: Live, wanted: Object, conflicts: Mapping[Path, str | None]
    ) -> Step:
        conflicts = {path: who for path, who in conflicts.items() if not self._is_scaled(path)}
        copies = [copy for each in self.history.writes if (copy := each.after or each.wanted)]
        return Step(operation, live, wanted, purpose=self.purpose, facts=Facts(conflicts, copies))

    def _is_scaled(self, path: Path) -> bool:
        return path == REPLICAS and self.facts.keeps_replicas

    def _delete(self, live: Live | None) -> Step:
        """Deletes what the run created."""
        creation = self.history.writes[0]
        if live is None or is_terminating(live):
            return Step(Operation.NONE, live)
        creation = next((w for w in self.history.since_deletion if w.before is None), creation)
        if not is_as_created(creation, live, self.schema):
            return kept(live, "kept, since it is not the object that the run created")
        conflicts = changed_since_creation(creation, live, self.schema)
        return self._step(Operation.DELETE, live, {}, conflicts)

    def _revert(self, live: Live) -> Step:
        """Puts back the fields that the run changed."""
        schema = self.schema
        reversal = reversal_of_updates(self.history.writes, live, schema)
        step = self._without_held(Operation.UPDATE, live, reversal)
        is_partly_kept = bool(self.facts.refused or self.facts.held)
        if is_partly_kept and same(content(step.wanted, schema), content(live, schema)):
            return Step(Operation.KEEP, live, notes=step.notes)
        if needs_replacing(live, step.wanted):
            return self._as_replace(replace(step, wanted=backup_of(step.wanted, schema)))
        return replace(step, is_partly_kept=is_partly_kept)

    def _without_held(self, operation: Operation, live: Live, reversal: Reversal) -> Step:
        """Returns the step in which the fields that do not go back keep their live values."""
        reasons = dict.fromkeys(self.facts.refused, "the server does not let it go back")
        if REPLICAS in reversal.conflicts and self.facts.keeps_replicas:
            reasons[REPLICAS] = "it has been scaled since"
        held = (*reasons, *self.facts.held)
        values = {path: value_at(live, path, self.schema) for path in held}
        wanted = with_values(reversal.wanted, values, self.schema)
        notes = tuple(f"{spell(path)} is kept, since {reason}" for path, reason in reasons.items())
        return replace(
            self._step(operation, live, wanted, reversal.conflicts), notes=notes, held=held
        )

    def _bring_back(self, before: Live, live: Live | None) -> Step:
        """Creates again what the run pruned or replaced."""
        schema, ref = self.schema, self.history.ref
        original = backup_of(before, schema)
        if live is None or is_terminating(live):
            return self._create(original)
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
        return self._as_replace(self._without_held(Operation.REPLACE, live, reversal))

    def _create(self, original: Object) -> Step:
        uid, notes = self.facts.account_uid, tuple[str, ...]()
        if uid and uid != annotations_of(original).get(ACCOUNT_UID):
            # The token of an account that has been created again is void, and would be deleted.
            original = with_annotation(original, ACCOUNT_UID, uid)
            original = {**original, "data": omit(as_map(original.get("data")), "token")}
            notes = ("it gets a new token, since its ServiceAccount has a new uid",)
        return Step(Operation.CREATE, None, original, notes, purpose=self.purpose)

    def _as_replace(self, step: Step) -> Step:
        """Dependents go as they did in the run, except that no PVC ever does."""
        cascade = next(filter(None, (each.cascade for each in self.history.writes)), None)
        if self.facts.owns_pvcs or (self.schema.custom and not cascade):
            cascade = "orphan"
        purpose = self.purpose._replace(replaces=True, cascade=cascade)
        return replace(step, operation=Operation.REPLACE, purpose=purpose)


def check_stored(history: History, step: Step, before: Live, after: Live, schema: Schema) -> None:
    """Raises if the server has dropped a field that was to come back."""
    # The object may have changed meanwhile, so that another write was made.
    meant = reversal_of_updates(history.writes, before, schema).wanted
    if lost := [p for p in not_stored(before, meant, after, schema) if p not in step.held]:
        message = f"all else was undone, but the server no longer stores {listed(lost)}"
        raise Failure(Code.INVALID, f"{message}; {_RESTORE_FIELD}")


def one_way_fields(causes: list[Object], step: Step, schema: Schema) -> list[Path]:
    """Finds the fields whose old value the server refuses now, as it may a selector's."""
    live, wanted = as_map(step.live), step.wanted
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


def held_by_old_pods(histories: Sequence[History], lives: Sequence[Live | None]) -> set[int]:
    """Finds the new objects that can go only once the workloads have their old pods again."""
    going_back = (live for h, live in zip(histories, lives, strict=True) if h.before and live)
    needs = {need for live in going_back for need in needs_of(live)}
    created = {index: each.ref for index, each in enumerate(histories) if each.before is None}
    if not any(ref.key in needs and ref.group_kind != PVC for ref in created.values()):
        return set()
    return {i for i, ref in created.items() if ref.group_kind in (*NAMED_BY_PODS, *CONTAINERS)}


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
