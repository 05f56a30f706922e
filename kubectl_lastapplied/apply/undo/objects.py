"""Taking back what a run did to one object."""

import contextlib
from dataclasses import dataclass, replace

from kubectl_lastapplied.apply.pruning.common import Kind, kept_outcome, prune
from kubectl_lastapplied.apply.replace.recreate import Recreation
from kubectl_lastapplied.cluster.concurrency import poll_until
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.config.annotation import annotations_of, with_annotation
from kubectl_lastapplied.core.diff.definitions import is_narrowed
from kubectl_lastapplied.core.merge.recreate import backup_of, has_finished
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.ref import CLAIM, DEFINITION, SECRET, VOLUME
from kubectl_lastapplied.core.model.values import Live, Object, as_map, dig, omit, same
from kubectl_lastapplied.core.outcome import Kept, Method, Outcome, Result
from kubectl_lastapplied.core.ownership import transfer
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep
from kubectl_lastapplied.core.undo.history import History, Recorded
from kubectl_lastapplied.core.undo.owners import with_former_owners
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
)
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.write.delete import is_intact, uid_of
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import Moved, Written, outcome_of
from kubectl_lastapplied.write.update import Mutation, Writer, update

_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts", True)
_WIDEN_CRD = "put that field back into its CRD, as applying the old CRD does, and undo again"
_ACCOUNT_UID = "kubernetes.io/service-account.uid"


@dataclass(frozen=True)
class Undone:
    """What undo did to an object. `live` is None if it is gone, or was not to be touched."""

    outcome: Outcome
    live: Live | None = None
    deleted: Live | None = None


@dataclass(frozen=True)
class ObjectUndo:
    context: ObjectContext
    history: History
    options: WriteOptions
    allowlist: list[Kind]

    def run(self, live: Live | None) -> Undone:
        before = self.history.before
        self.context.api.hide(live, before, *(each.wanted for each in self.history.writes))
        if before is None:
            return self._delete(live)
        if self.history.was_deleted and not is_intact(live, before):
            return self._bring_back(before, live)
        if live is None:
            return self._kept("it has since been deleted, and stays so")
        return self._revert(live)

    def _kept(self, note: str) -> Undone:
        self.context.note(note)
        return Undone(self.context.outcome(Result.UNCHANGED, Kept()))

    def _done(self, written: Written) -> Undone:
        return Undone(outcome_of(self.context, written), written.after)

    def _check(self, conflicts: dict[Path, str | None]) -> None:
        if not conflicts or self.options.force_conflicts:
            return
        names = sorted({name for name in conflicts.values() if name}) or ["somebody"]
        raise Failure(
            Code.UNDO_CONFLICT,
            f"{' and '.join(names)} changed {listed(conflicts)} since; "
            "--force-conflicts takes it back all the same",
        )

    def _delete(self, live: Live | None) -> Undone:
        """Deletes what the run created, under prune's guards."""
        context, creation = self.context, self.history.writes[0]
        if live is None or dig(live, "metadata", "deletionTimestamp"):
            return Undone(context.outcome(Result.UNCHANGED), deleted=live)
        if not is_as_created(creation, live, context.schema):
            return self._kept("kept, since it is not the object that the run created")
        context.target = replace(context.target, live=live)
        if kept := kept_outcome(context, self.allowlist, self.options):
            return Undone(kept)
        self._check(changed_since_creation(creation, live, context.schema))
        theirs = stored_by_others(creation, live, context.schema)
        if theirs and not self.options.force_conflicts:
            return self._kept(
                f"kept, since {theirs[0].manager} has stored {listed(e.path for e in theirs)} "
                "in it; --force-conflicts deletes it"
            )
        return Undone(prune(context, self.options), deleted=live)

    def _revert(self, live: Live) -> Undone:
        """Puts back the fields that the run changed, and then their owners."""
        context, schema, writes = self.context, self.context.schema, self.history.writes

        def reverted(now: Live) -> Object:
            reversal = reversal_of_updates(writes, now, schema)
            self._check(reversal.conflicts)
            return reversal.wanted

        is_definition = context.target.ref.group_kind == DEFINITION
        if is_definition and is_narrowed(live, reversal_of_updates(writes, live, schema).wanted):
            return self._kept("kept as it is, since its old schema would erase stored fields")
        if needs_replacing(live, wanted := reverted(live)):
            return self._recreate(live, backup_of(wanted, schema), writes[0].before or live)
        try:
            written = update(context, live, reverted, self.options)
        except ApiError as error:
            if "strict decoding error" not in error.message:
                raise
            raise Failure(error.code, f"{error.message}; {_WIDEN_CRD}") from None
        # The object may have moved, as by its controller, so that another write was made.
        before = written.before or live
        wanted = reversal_of_updates(writes, before, schema).wanted
        undone = self._with_owners(written, lambda now: with_former_owners(now, before, writes))
        if not self.options.is_dry and (lost := not_stored(before, wanted, written.after, schema)):
            raise Failure(
                Code.INVALID,
                f"all else was taken back, but the server no longer stores {listed(lost)}; "
                + _WIDEN_CRD,
            )
        return undone

    def _with_owners(self, written: Written, mutation: Mutation) -> Undone:
        if self.options.is_dry:
            moves_owners = (
                written.result is Result.UNCHANGED and mutation(written.after) != written.after
            )
            return self._done(
                replace(written, result=Result.CONFIGURED) if moves_owners else written
            )
        owned = update(self.context, written.after, mutation, self.options)
        is_first = written.result is Result.UNCHANGED
        return self._done(owned if is_first else replace(written, after=owned.after))

    def _bring_back(self, before: Live, live: Live | None) -> Undone:
        """Creates again what the run pruned or replaced."""
        context, ref = self.context, self.context.target.ref
        if ref.group_kind in (CLAIM, VOLUME):
            return self._kept("not created again, since it would come back without its data")
        if has_finished(before):
            return self._kept(
                "the old one is not created again, since it had finished and would run again"
            )
        if dig(live, "metadata", "deletionTimestamp") and not self.options.is_dry:
            gone = uid_of(live)
            if not poll_until(lambda: uid_of(context.api.get()) != gone, self.options.timeout):
                raise Failure(
                    Code.TERMINATING, "it is still being deleted; undo again once it is gone"
                )
            live = context.api.get()
        if live is None or dig(live, "metadata", "deletionTimestamp"):
            return self._create(before)
        return self._replace(before, live)

    def _create(self, before: Live) -> Undone:
        original = self._for_its_account(backup_of(before, self.context.schema))
        if self.options.is_dry:
            return self._done(Written(Result.CREATED, None, Live(original)))
        with Writer(self.context, self.options) as writer:
            step = writer.create(original)
        return self.run(step.live) if isinstance(step, Moved) else self._reinstated(step, before)

    def _for_its_account(self, obj: Object) -> Object:
        """A token of an account that has been created again is void, and would be deleted."""
        annotations, ref = annotations_of(obj), self.context.target.ref
        if ref.group_kind != SECRET or _ACCOUNT_UID not in annotations:
            return obj
        name = str(annotations.get("kubernetes.io/service-account.name"))
        with contextlib.suppress(Failure):
            account = self.context.session.api(_ACCOUNTS, _ACCOUNTS.ref(ref.namespace, name)).get()
            if account and uid_of(account) != annotations[_ACCOUNT_UID]:
                self.context.note("it gets a new token, since its ServiceAccount has a new uid")
                renewed = with_annotation(obj, _ACCOUNT_UID, uid_of(account))
                return {**renewed, "data": omit(as_map(obj.get("data")), "token")}
        return obj

    def _replace(self, before: Live, live: Live) -> Undone:
        context, schema = self.context, self.context.schema
        original = backup_of(before, schema)
        # A replace that failed has created the original again, which is then no change.
        creations = [each for each in self.history.since_deletion if each.before is None]
        if creations:
            reversal = reversal_of_replace(before, creations[-1], live, schema)
        elif is_as_created(Recorded(context.target.ref, "", None, original), live, schema):
            reversal = Reversal(backup_of(live, schema), {})
        else:
            reversal = Reversal(
                original, {("metadata", "uid"): next((m.name for m in managers_of(live)), None)}
            )
        if same(*(fields_of(obj, schema) for obj in (reversal.wanted, backup_of(live, schema)))):
            return self._done(Written(Result.UNCHANGED, live, live))
        self._check(reversal.conflicts)
        return self._recreate(live, reversal.wanted, before)

    def _recreate(self, live: Live, wanted: Object, before: Live) -> Undone:
        context, schema = self.context, self.context.schema
        if reason := reason_to_keep(live, Deletion(Purpose.REPLACE), Dependents()):
            raise Failure(Code.REPLACE_REFUSED, f"not replaced: {reason}")
        if self.options.is_dry:
            return self._done(Written(Result.REPLACED, live, Live(wanted), Method.REPLACE))
        recreation = Recreation(context, self.options, live, backup_of(live, schema))
        created = recreation.run(wanted, backup_of(before, schema))
        if isinstance(created, Moved):
            return self.run(created.live)
        return self._reinstated(Written(Result.REPLACED, live, created, Method.REPLACE), before)

    def _reinstated(self, written: Written, before: Live) -> Undone:
        manager = self.options.client_side.manager
        return self._with_owners(written, lambda now: transfer.reinstate(now, before, manager))
