"""What only a dry run does: it goes on after a failure, and predicts what the server cannot judge.

The server cannot judge an object that needs something which the real run writes first.
"""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.guard.references import is_own_webhook_down
from kubectl_lastapplied.core.merge.recreate import binds
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import (
    CRD,
    NAMESPACE,
    RBAC,
    GroupKind,
    Key,
    Ref,
    group_of,
    kinds_defined_by,
)
from kubectl_lastapplied.core.model.server_messages import LACKS_A_RIGHT, LIMITS, POD_SECURITY
from kubectl_lastapplied.core.model.values import Live, as_list, as_map, dig
from kubectl_lastapplied.core.outcome import Amendment, Outcome, Result
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.core.plan.step import Step
from kubectl_lastapplied.engine.backend import DryBackend, predicted
from kubectl_lastapplied.engine.execution import Execution, Started
from kubectl_lastapplied.engine.step import Done, StepRunner
from kubectl_lastapplied.plan.goal import Remove
from kubectl_lastapplied.plan.model import (
    HistoryRecord,
    ListKinds,
    Plan,
    Record,
    Remember,
    Role,
    Task,
    UnlistKinds,
    Wait,
)
from kubectl_lastapplied.state.applyset import ApplySet, places_needed
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target, in_other_version

_NAMED_BY_PODS = {
    "serviceAccountName": ("", "ServiceAccount"),
    "serviceAccount": ("", "ServiceAccount"),
    "priorityClassName": ("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": ("node.k8s.io", "RuntimeClass"),
}
_WATCHED_GROUPS = (RBAC, CRD[0])
_WATCHED_KINDS = (NAMESPACE, *LIMITS, *_NAMED_BY_PODS.values())


class DryExecution(Execution):
    backend: DryBackend
    _goes_on = True

    def __init__(
        self,
        session: Session,
        plan: Plan,
        options: RunOptions,
        backend: DryBackend,
        applyset: ApplySet | None,
        report: Callable[[Outcome | Amendment], None],
    ) -> None:
        # What it would make of the parent must not reach the real run that may follow.
        super().__init__(session, plan, options, backend, copy.copy(applyset), report)
        self.prerequisites = Prerequisites(session)

    def _wait(self, wait: Wait) -> None:
        """Nothing has changed that could be waited for."""

    def _record(self, op: Record) -> None:
        """Tries out what shows whether the user may write the parent, once that has a home."""
        is_homeless = isinstance(op, ListKinds) and self.plan.home
        if not (is_homeless or isinstance(op, HistoryRecord | Remember | UnlistKinds)):
            super()._record(op)

    def _start(self, task: Task, runner: StepRunner) -> Started | partial[Started]:
        if task.role is Role.OPTIONAL:
            return Outcome(task.ref, Result.UNCHANGED)
        step = task.step or runner.plan(task.live)
        if not runner.context.target.is_served:
            return runner, self._unchecked(runner, step, "CRD")
        return self._sending(task, runner, step)

    def _excuse(self, task: Task, runner: StepRunner, error: Failure) -> Started | Failure:
        staying = {} if self.plan.is_undo else self.plan.outlook.staying
        cause = "webhook" if is_own_webhook_down(error.message, staying) else None
        if (applyset := self._set) and places_needed(applyset.parent, [task.ref]):
            is_full = LIMITS["", "ResourceQuota"].search(error.message)
            cause = "place in the quota" if is_full and applyset.index.expendable else cause
        if error.code == "NotFound" and (*NAMESPACE, "", task.ref.namespace) in self.plan.coming:
            cause = "Namespace"
        cause = cause or self.prerequisites.explaining(error, runner.context.target)
        return (runner, self._unchecked(runner, runner.plan(task.live), cause)) if cause else error

    def _unchecked(self, runner: StepRunner, step: Step, cause: str) -> Done:
        """Predicts what the server cannot judge before this run has written the `cause`."""
        if cause != "CRD":
            self.backend.validate(step, runner.context)
        done = runner.done(predicted(step), step)
        if in_other_version(self.session, done.target):
            done = replace(done, result=Result.CONFIGURED)
        return _marked_unchecked(runner.context, done, cause)

    def _finish(self, task: Task, runner: StepRunner, result: Done | Step) -> Done:
        try:
            while isinstance(result, Step):
                result = runner.run(result)
        except Failure as error:
            if not isinstance(excuse := self._excuse(task, runner, error), tuple):
                raise
            return self._finish(task, *excuse)
        if result.result is not Result.UNCHANGED and self.prerequisites.redefines(task.ref):
            result = _marked_unchecked(runner.context, result, "CRD")
        self.prerequisites.add(task.ref, result)
        if task.hook and task.hook.is_deleted_on_failure and self.options.is_plan:
            runner.context.note("if it fails, its hook's delete policy deletes it")
        return result

    def _conclude(self, task: Task, stage: str, started: Started) -> Outcome | None:
        outcome = super()._conclude(task, stage, started)
        if (
            (done := self.state.done.get(task.ref.key))
            and task.hook
            and hooks.runs_once(task.config)
        ):
            self.state.finder.goes(task.ref.key, done.step)  # It would have finished by now.
        return outcome

    def _is_running(self, hook: Live) -> bool:
        return False

    def _remove(self, context: ObjectContext, hook: Live) -> Done:
        """Asks only the guard, since the hook may not really exist."""
        goal = Remove(None, Purpose(cascade=self.options.write.cascade))
        runner = StepRunner(context, goal, self.backend, self.state.finder)
        step = runner.plan(hook)
        return runner.done(predicted(step), step)


def _marked_unchecked(context: ObjectContext, done: Done, cause: str) -> Done:
    context.note(f"not checked by the server, since a dry run does not write its {cause}")
    return replace(done, is_unchecked=True)


class Prerequisites:
    """What the dry run has not really written, and other objects may need."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._changed: dict[Key, Done] = {}
        self._redefined: set[GroupKind] = set()

    def add(self, ref: Ref, applied: Done) -> None:
        is_watched = ref.group in _WATCHED_GROUPS or ref.group_kind in _WATCHED_KINDS
        merge = applied.step.merge if is_watched else None
        if not merge or not (applied.before is None or merge.effects):
            return
        self._changed[ref.key] = applied
        if applied.before is None or any(row.path[0] == "spec" for row in merge.effects):
            kinds = kinds_defined_by(applied.after)
            self._redefined.update((group_of(api_version), kind) for api_version, kind in kinds)

    def redefines(self, ref: Ref) -> bool:
        return ref.group_kind in self._redefined

    def explaining(self, error: Failure, target: Target) -> str | None:
        """Names the kind of what this run has yet to write, if that may explain the refusal."""
        ref, is_refusal = target.ref, isinstance(error, ApiError)
        if self.redefines(ref) and (is_refusal or error.code in (Code.INVALID, Code.NO_SCHEMA)):
            return "CRD"
        if not isinstance(error, ApiError) or error.status not in (403, 404):
            return None
        namespace = self._changed.get((*NAMESPACE, "", ref.namespace))
        if namespace and (namespace.before is None or POD_SECURITY.search(error.message)):
            return "Namespace"
        for group, limit, place, _ in list(self._changed):
            words = LIMITS.get((group, limit))
            if words and place == ref.namespace and words.search(error.message):
                return limit
        for kind, name in _needs(target) if target.manifest else ():
            if any((*kind, place, name) in self._changed for place in (ref.namespace, "")):
                return kind[1]
        return "role" if LACKS_A_RIGHT.search(error.message) and self._may_grant(target) else None

    def _may_grant(self, target: Target) -> bool:
        """Whether a role or binding in this run may give the user the right that they lack."""
        for (group, _, namespace, _), applied in list(self._changed.items()):
            if group != RBAC or namespace not in ("", target.ref.namespace):
                continue
            rules = as_list(applied.after.get("rules")) if applied.before else []
            named = {each for rule in rules for each in as_list(rule.get("resources"))}
            if named & {"*", target.resource.plural}:
                return True
            if "subjects" in applied.after and binds(applied.after, self._session.who_am_i()):
                return True
        return False


def _needs(target: Target) -> Iterator[tuple[GroupKind, str]]:
    """What admission looks up for this object."""
    config = target.config
    if role := as_map(config.get("roleRef")):
        yield (RBAC, str(role.get("kind"))), str(role.get("name"))
    if target.ref.group_kind == ("", "Pod"):
        for field, kind in _NAMED_BY_PODS.items():
            yield kind, str(dig(config, "spec", field) or "default")
