"""The part of an apply's plan that keeps its ApplySet's record true."""

from collections.abc import Sequence
from dataclasses import replace

from kubectl_lastapplied.core.config import hooks, revisions
from kubectl_lastapplied.core.config.applyset_parent import Contents, set_of
from kubectl_lastapplied.core.config.release_state import DELETING
from kubectl_lastapplied.core.config.revisions import Index, Snapshot, for_revision
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.plan.history import Draft, after_failure, as_applied_by
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.plan.model import (
    AddRevision,
    DisownHistory,
    ListKinds,
    MendRevision,
    Op,
    Plan,
    Task,
    UnlistKinds,
    tasks_in,
)
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import Target


class SetRecord:
    """Reads the history once. If that cannot be done, the run goes on without a revision."""

    def __init__(self, applyset: ApplySet, how: ApplyOptions, options: RunOptions) -> None:
        self._set, self._how, self._options = applyset, how, options
        self._notes: list[str] = []
        self._index: Index | None = None
        try:
            self._index = applyset.index
        except Failure as error:
            self._notes.append(f"no revision is recorded: {error.message}")

    @property
    def is_installed(self) -> bool | None:
        """True if a release has succeeded, False if none was ever tried, and None if not known."""
        state = self._set.state
        if state.unfinished in DELETING:
            return False
        if self._index and self._index.last_good:
            return True
        return (
            None
            if state.hooks or state.digest or (self._index and self._index.revisions)
            else False
        )

    def repeats(self, manifests: list[Object]) -> bool:
        """Whether the last release had this input, so that a prune only takes what that kept."""
        digest, index = self._digest(self._as_stored(manifests)), self._index
        if index and index.current and not index.is_behind:
            return index.current.is_good and index.current.digest == digest
        return self._set.state.digest == digest

    def _as_stored(self, manifests: list[Object]) -> list[Object]:
        return [for_revision(each, self._set.parent) for each in manifests]

    def _digest(self, stored: list[Object]) -> str:
        return revisions.digest_of(stored, self._set.parent)

    def added_to(
        self, plan: Plan, manifests: list[Object], *, prunes: bool, restores: int | None
    ) -> Plan:
        """Adds what the parent has to list and remember, and the revision that the run records."""
        how, index, parent = self._how, self._index, self._set.parent
        applied, stored = tasks_in([*plan.home, *plan.release]), self._as_stored(manifests)
        contents = Contents.of((t.ref for t in applied if isinstance(t.target, Target)), parent)
        limit = how.history_limit if how.history_limit is not None or not index else index.limit
        ops = self._revision(plan, stored, prunes, restores) if index and limit else []
        last = (
            plan.prune[-1] if plan.prune else UnlistKinds(self._set.contents, (), contents, False)
        )
        is_listed = isinstance(last, UnlistKinds) and self._set.contents == (
            contents | last.input | Contents.of(last.members, parent)
        )
        plan = self._remembering(plan, stored, applied, has_history=limit != 0)
        return replace(
            plan,
            release=[*ops, ListKinds(contents), *plan.release],
            notes=[*plan.notes, *self._notes],
            history_limit=limit if index else None,
            needs_lock=bool(ops or not is_listed or (index and limit != index.limit)),
        )

    def _remembering(
        self, plan: Plan, stored: list[Object], applied: list[Task], *, has_history: bool
    ) -> Plan:
        before, keys = self._set.state, {task.ref.key for task in applied}
        forgotten = tuple(key for key in before.forgotten if key not in keys)
        delete_hooks = revisions.hash_of_delete_hooks(stored)
        environment = self._how.environment or before.environment
        if self._how.prune:
            final = replace(plan.final_state, digest=None if has_history else self._digest(stored))
        else:
            # The rest of the release stands as it did, and owes what it did.
            delete_hooks = before.delete_hooks or delete_hooks
            final = replace(before, run=None, hooks={**before.hooks, **plan.final_state.hooks})
        return replace(
            plan,
            state=replace(
                plan.state,
                forgotten=forgotten,
                delete_hooks=delete_hooks or before.delete_hooks,
                environment=environment,
            ),
            final_state=replace(
                final, forgotten=forgotten, delete_hooks=delete_hooks, environment=environment
            ),
        )

    def _revision(
        self, plan: Plan, stored: list[Object], prunes: bool, restores: int | None
    ) -> list[Op]:
        index, how, write = self._set.index, self._how, self._options.write
        applied = tasks_in([*plan.home, *plan.release])
        has_work = prunes or any(task.is_change or task.hook for task in applied)
        leftovers: Sequence[Key] = [task.ref.key for task in tasks_in(plan.prune)]
        base = index.revisions[-1] if index.revisions and how.prune else index.current
        old = self._set.readable(base) if base else None
        if not how.prune:
            if not (base and old) or index.is_behind:
                return [AddRevision(None)] if base and has_work else []
            stored, write = self._on_top_of(old, stored), as_applied_by(base, write)
            leftovers = [key for key in old.leftovers if key not in {t.ref.key for t in applied}]
        digest = self._digest(stored)
        is_same = base and base.digest == digest and not index.is_behind
        is_same = is_same and (old is None or revisions.has_same_secrets(old.manifests, stored))
        differs = not (base and is_same and (base.is_good or not how.prune))
        # An object that could not be read has no step, and may well exist.
        joining = [t for t in applied if t.step and t.is_change and set_of(t.live) is None]
        created, adopted = (
            [task.ref.key for task in joining if bool(task.live) is exists]
            for exists in (False, True)
        )
        snapshot = Snapshot(stored, created, adopted, leftovers)
        ops: list[Op] = [DisownHistory()] if base and old and self._set.is_owned(base) else []
        if base and not (differs or has_work):
            is_lost = old is None and self._set.needs_mending(base)
            return [MendRevision(base, snapshot)] if is_lost else ops
        if base and old and not base.is_good:
            snapshot = after_failure(snapshot, old)
        has_failed = bool(base and not how.prune and not base.is_good)
        draft = Draft(snapshot, digest, write, differs, has_failed, how.change_cause, restores)
        return [*ops, AddRevision(draft)]

    def _on_top_of(self, old: Snapshot, stored: list[Object]) -> list[Object]:
        """Returns the old manifests with these replaced or added."""
        namespace = self._set.parent.namespace
        given: dict[Key, list[Object]] = {}
        for each in stored:
            given.setdefault(revisions.key_of(each, namespace), []).append(each)
        staying = (
            each
            for each in self._set.without_forgotten(old.manifests)
            if all(
                hooks.are_apart(each, e) for e in given.get(revisions.key_of(each, namespace), ())
            )
        )
        keys = [*(revisions.key_of(each, namespace) for each in old.manifests), *given]
        places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
        return sorted([*staying, *stored], key=lambda e: places[revisions.key_of(e, namespace)])
