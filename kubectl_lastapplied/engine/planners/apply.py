"""The plan of an apply: the objects' steps, the hooks that are due, the waves, and the prune."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks, revisions
from kubectl_lastapplied.core.config.applyset_parent import Contents, set_of
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.config.revisions import Snapshot, for_revision
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.ref import Key, Ref, kinds_defined_by
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Live, Object
from kubectl_lastapplied.core.outcome import Outcome
from kubectl_lastapplied.core.plan.history import Draft, is_news
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.step import Step
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.plan import Planner, RunPlan, Stage, Task, planned
from kubectl_lastapplied.engine.planners.apply_prune import Prune, is_new_namespace
from kubectl_lastapplied.engine.planners.objects import ObjectPlanner
from kubectl_lastapplied.engine.planners.release import Release
from kubectl_lastapplied.targets.select import Selected, Target, targets_of, with_live

if TYPE_CHECKING:
    from kubectl_lastapplied.engine.planners.install import InstallRecords


class ApplyPlanner:
    event: str | None = None
    """None is an install or an upgrade."""
    restores: int | None = None

    def __init__(
        self,
        session: Session,
        manifests: list[Manifest],
        chosen: list[Manifest],
        how: ApplyOptions,
        options: RunOptions,
        applyset: ApplySet | None = None,
    ) -> None:
        """Of the manifests, those not `chosen` are only safe from the prune."""
        self._session, self._manifests, self._how, self._options = session, manifests, how, options
        self._chosen = [each for each in chosen if self._is_applied(each)]
        self._is_staged = any(
            hooks.is_hook(each.value) or hooks.wave_of(each.value) for each in self._chosen
        )
        if self._is_staged:
            _check_hook_names(self._chosen, session.namespace)
        self._selected, self._left_out = chosen, len(chosen) - len(self._chosen)
        if how.prune and not self._chosen:
            raise Failure(Code.NO_OBJECTS, "the input holds only hooks that an apply does not run")
        self.applyset = applyset or (ApplySet(session, how.applyset) if how.applyset else None)

    def _is_applied(self, manifest: Manifest) -> bool:
        try:
            hook, _ = hooks.hook_of(manifest.value), hooks.wave_of(manifest.value)
        except ValueError as error:
            raise InputError(manifest.place, str(error)) from None
        events = ("install", "upgrade", self.event or "")
        return hook is None or (self._how.runs_hooks and hook.runs_on(*events))

    def _object_planner(self, targets: list[Selected]) -> ObjectPlanner:
        return ObjectPlanner(self._options.write, targets)

    def _spare(self, live: Live) -> Step | None:
        """Returns the step for a member that the input lacks, unless it is to be pruned."""
        return None

    def _recorded(self, tasks: list[Task]) -> list[Object]:
        return [each.value for each in self._manifests]

    def plan(self) -> RunPlan:
        session, applyset = self._session, self.applyset
        targets = with_live(session, self._targets())
        if self._how.keeps_membership:
            targets = [
                replace(each, applyset=set_of(each.live)) if isinstance(each, Target) else each
                for each in targets
            ]
        planner = self._object_planner(targets)
        tasks = [planned(session, target, planner.apply) for target in targets]
        objects = {task.target.ref.key: _as_planned(task) for task in tasks}
        refs = [each.ref for each in targets if isinstance(each, Target)]
        contents = Contents.of(refs, applyset.parent) if applyset else Contents()
        objects |= {applyset.parent.key: {"kind": applyset.parent.kind}} if applyset else {}
        prune = Prune(
            *(session, self._manifests, self._how, self._options),
            *(applyset, tasks, contents, self._spare),
        )
        prunes = prune.stages(objects) if self._how.prune else []
        records = self._install_records(tasks, planner.apply)
        keeper = applyset.parent if applyset else records
        home = [task for task in tasks if keeper and is_new_namespace(task, keeper.namespace)]
        state = applyset.state if applyset else None
        rest = [task for task in tasks if task not in home] if home else tasks
        release = Release(
            session,
            rest,
            planner,
            state,
            self._options,
            event=self.event,
            prunes=prune.deletes,
            is_staged=self._is_staged,
            records=records,
        )
        is_recorded = release.event == "install" and not applyset
        opening = (
            records.opening(runs_hooks=self._how.runs_hooks) if records and is_recorded else []
        )
        plan = RunPlan(
            release.stages(opening),
            prunes,
            checks=[records.closing] if records else [],
            home=Stage(tasks=home),
            objects=objects | prune.kept,
            notes=[*self._notes(), *(records.notes if records else ())],
            warnings=list(self._options.wait.warnings([t.ref for t in targets], self._schema)),
            contents=contents,
            state=release.state,
            final_state=release.final_state
            if self._how.runs_hooks
            else replace(release.final_state, hooks=release.state.hooks),
            needs_lock=prune.changes_parent,
            finish=prune.finish,
        )
        return self._with_draft(plan, applyset, prune.leftovers) if applyset else plan

    def _install_records(self, tasks: list[Task], apply: Planner) -> "InstallRecords | None":
        """Reads them if they can matter. A set needs them only to take over such an install."""
        found = {
            Ref.of(each.value): hook
            for each in self._selected
            if (hook := hooks.hook_of(each.value)) and hook.depends_on_event
        }
        if not found or self.event or (self.applyset and self.applyset.state.hooks):
            return None
        from kubectl_lastapplied.engine.planners.install import InstallRecords

        selected = set(map(id, self._selected))
        unselected = [each for each in self._manifests if id(each) not in selected]
        return InstallRecords(self._session, tasks, apply, found, unselected)

    def _with_draft(self, plan: RunPlan, applyset: ApplySet, leftovers: list[Key]) -> RunPlan:
        """Adds the revision that the run records."""
        how, options = self._how, self._options
        if options.write.is_dry or not how.prune:
            return plan
        try:
            index = applyset.index
        except Failure as error:
            return replace(plan, notes=[*plan.notes, f"no revision is recorded: {error.message}"])
        limit = index.limit if how.history_limit is None else how.history_limit
        stored = [for_revision(each, applyset.parent) for each in self._recorded(plan.tasks)]
        # An object that could not be read has no step, and may well exist.
        changed = [t for t in plan.tasks if t.step and t.is_change and set_of(t.live) is None]
        created, adopted = (
            [task.target.ref.key for task in changed if bool(task.live) is exists]
            for exists in (False, True)
        )
        digest = revisions.digest_of(stored, applyset.parent)
        is_new = bool(limit) and is_news(
            index, digest, is_verdict=options.waits or bool(self.restores)
        )
        snapshot = Snapshot(stored, created, adopted, leftovers)
        draft = Draft(snapshot, digest, limit, is_new, how.change_cause, self.restores)
        needs_lock = plan.needs_lock or is_new or limit != index.limit
        return replace(plan, draft=draft, needs_lock=needs_lock)

    def _targets(self) -> list[Selected]:
        # A hook, or an operator of an earlier wave, may install the CRD of a later object.
        named = targets_of(self._session, self._chosen, crds_may_appear=self._is_staged)
        if self.applyset is None:
            return named
        parent, set_id = self.applyset.parent, self.applyset.id
        if any(each.ref.key == parent.key for each in named):
            raise Failure(
                Code.APPLYSET, f"{parent.described} is the set's parent, and cannot be in its input"
            )
        return [e if isinstance(e, Outcome) else replace(e, applyset=set_id) for e in named]

    def _notes(self) -> list[str]:
        count = 0 if self.event else self._left_out
        if not count:
            return []
        hooks_are = "1 hook is" if count == 1 else f"{count} hooks are"
        reason = "for tests or other events" if self._how.runs_hooks else "as --no-hooks asks"
        return [f"{hooks_are} left out, {reason}"]

    def _schema(self, ref: Ref) -> Schema:
        """The kind's schema, unless it cannot be had or the input may change it."""
        kind = ref.api_version, ref.kind
        if not any(kind in kinds_defined_by(each.value) for each in self._manifests):
            with contextlib.suppress(Failure):
                return self._session.schemas.of(self._session.discovery.for_kind(*kind))
        return UNKNOWN


def _as_planned(task: Task) -> Object:
    if task.step:
        return task.step.wanted
    return task.live or (
        task.target.config if isinstance(task.target, Target) else {"kind": task.target.ref.kind}
    )


def _check_hook_names(manifests: list[Manifest], namespace: str) -> None:
    """Of two objects with one name the last counts, which must not drop a hook or an object."""
    first: dict[Key, Manifest] = {}
    for each in manifests:
        ref = Ref.of(each.value)
        other = first.setdefault(ref._replace(namespace=ref.namespace or namespace).key, each)
        times = {hook.times if (hook := hooks.hook_of(m.value)) else None for m in (each, other)}
        if len(times) > 1:
            cause = f"{ref.label} is also at {other.place} with other hook annotations"
            raise InputError(each.place, f"{cause}; give the hook a name of its own")
