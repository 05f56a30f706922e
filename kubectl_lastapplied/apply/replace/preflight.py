"""--force: deciding whether an object can be deleted and created again without loss."""

from dataclasses import replace

from kubectl_lastapplied.apply.plan import ObjectPlan
from kubectl_lastapplied.apply.replace.recreate import Recreation
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.core.merge import recreate
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.frozen import frozen
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.outcome import Method, Result
from kubectl_lastapplied.core.plan.guards import Deletion, Dependents, Purpose, reason_to_keep
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.dependents import owned_pvcs
from kubectl_lastapplied.write.delete import delete
from kubectl_lastapplied.write.options import WriteOptions
from kubectl_lastapplied.write.result import Moved, Written


@frozen
class Replacement:
    context: ObjectContext
    options: WriteOptions
    plan: ObjectPlan
    live: Live
    refusal: Failure
    """The server's answer to the update."""

    def run(self) -> Written | Moved:
        successor = recreate.successor_of(self.plan.wanted, self.plan.file, self.context.schema)
        original = recreate.backup_of(self.live, self.context.schema)
        # A mistake in the file comes first: it is the real cause, whatever else would be refused.
        error = self._trial_create(successor)
        if error is None:
            return Moved(self.context.api.get())
        if not error.is_name_taken:
            raise error if error.is_invalid_object else self._refused(error.message)
        if reason := self._reason_to_refuse():
            raise self._refused(reason)
        if (error := self._trial_create(original)) and not error.is_name_taken:
            raise self._refused(f"the original could not be restored: {error.message}")
        created: Live | Moved
        if self.options.is_dry:
            created = delete(self.context, self.live, self.options, pinned=True) or Live(successor)
        else:
            created = Recreation(self.context, self.options, self.live, original).run(
                successor, self.plan.file
            )
        if isinstance(created, Moved):
            return created
        return Written(Result.REPLACED, self.live, created, Method.REPLACE)

    def _refused(self, reason: str) -> Failure:
        return Failure(Code.REPLACE_REFUSED, f"not replaced: {reason} ({self.refusal.message})")

    def _trial_create(self, obj: Object) -> ApiError | None:
        """Returns the server's objection to a dry-run create. At best, the name is taken."""
        parameters = replace(self.options.client_side, dry_run=True)
        try:
            self.context.api.create(recreate.for_trial(obj, self.live), parameters)
        except ApiError as error:
            return error
        return None

    def _reason_to_refuse(self) -> str | None:
        dependents = Dependents(
            () if self.options.cascade else owned_pvcs(self.context.session, self.live),
            grants_our_rights=recreate.is_role_binding(self.context.target.ref)
            and self._may_grant_our_rights(),
            is_custom=self.context.schema.custom,
        )
        deletion = Deletion(Purpose.REPLACE, cascade=self.options.cascade)
        return reason_to_keep(self.live, deletion, dependents)

    def _may_grant_our_rights(self) -> bool:
        try:
            return recreate.binds(self.live, self.context.session.who_am_i())
        except ApiError:
            return True
