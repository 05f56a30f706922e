"""The plan of an apply: the objects' steps, the hooks that are due, the waves, and the prune."""

import contextlib
from collections.abc import Mapping
from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.applyset_parent import Contents, check_no_move, set_of
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.ref import NAMESPACE, Key, Ref, kinds_defined_by
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Object, dig, is_terminating
from kubectl_lastapplied.core.outcome import Outcome, Result
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.model import Operation
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import LateStages, RunPlan, Stage, Task, planned
from kubectl_lastapplied.engine.planners.objects import ObjectPlanner
from kubectl_lastapplied.engine.planners.prune import (
    Leftovers,
    leftovers_by_labels,
    leftovers_of_set,
    prune_stages,
)
from kubectl_lastapplied.engine.planners.release import Release
from kubectl_lastapplied.targets.select import Selected, Target, ref_of, targets_of, with_live

_EVENTS = ("install", "upgrade")


class ApplyPlanner:
    def __init__(
        self,
        session: Session,
        manifests: list[Manifest],
        chosen: list[Manifest],
        how: ApplyOptions,
        options: RunOptions,
    ) -> None:
        """Of the manifests, those not `chosen` are only safe from the prune."""
        self._session, self._manifests, self._how, self._options = session, manifests, how, options
        self._chosen = [each for each in chosen if self._is_applied(each)]
        self._left_out = len(chosen) - len(self._chosen)
        if how.prune and not self._chosen:
            raise Failure(Code.NO_OBJECTS, "the input holds only hooks that an apply does not run")
        parent = how.applyset and how.applyset._replace(namespace=session.namespace)
        self.applyset = ApplySet(session, parent) if parent else None

    def _is_applied(self, manifest: Manifest) -> bool:
        try:
            hook, _ = hooks.hook_of(manifest.value), hooks.wave_of(manifest.value)
        except ValueError as error:
            raise InputError(manifest.place, str(error)) from None
        return hook is None or (self._how.runs_hooks and hook.runs_on(*_EVENTS))

    def plan(self) -> RunPlan:
        session, applyset = self._session, self.applyset
        targets = with_live(session, self._targets())
        planner = ObjectPlanner(self._options.write, targets)
        tasks = [planned(session, target, planner.apply) for target in targets]
        objects = {task.target.ref.key: _as_planned(task) for task in tasks}
        refs = [each.ref for each in targets if isinstance(each, Target)]
        contents = Contents.of(refs, applyset.parent) if applyset else Contents()
        objects |= {applyset.parent.key: {"kind": applyset.parent.kind}} if applyset else {}
        prune = _Prune(
            session, self._manifests, self._how, self._options, applyset, tasks, contents
        )
        prunes = prune.stages(objects) if self._how.prune else []
        home = [
            task
            for task in tasks
            if applyset and _is_new_namespace(task, applyset.parent.namespace)
        ]
        state = applyset.state if applyset else None
        rest = [task for task in tasks if task not in home] if home else tasks
        release = Release(session, rest, planner, state, self._options, prunes=prune.deletes)
        return RunPlan(
            release.stages(),
            prunes,
            home=Stage(tasks=home),
            objects=objects | prune.kept,
            notes=self._notes(),
            warnings=list(self._options.wait.warnings([t.ref for t in targets], self._schema)),
            contents=contents,
            state=release.state,
            final_state=release.final_state
            if self._how.runs_hooks
            else replace(release.final_state, hooks=release.state.hooks),
            needs_lock=prune.changes_parent,
            finish=prune.finish,
        )

    def _targets(self) -> list[Selected]:
        # A hook, or an operator of an earlier wave, may install the CRD of a later object.
        is_staged = any(
            hooks.is_hook(each.value) or hooks.wave_of(each.value) for each in self._chosen
        )
        named = targets_of(self._session, self._chosen, crds_may_appear=is_staged)
        if self.applyset is None:
            return named
        parent, set_id = self.applyset.parent, self.applyset.id
        if any(each.ref.key == parent.key for each in named):
            raise Failure(
                Code.APPLYSET, f"{parent.described} is the set's parent, and cannot be in its input"
            )
        return [e if isinstance(e, Outcome) else replace(e, applyset=set_id) for e in named]

    def _notes(self) -> list[str]:
        count = self._left_out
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


def _is_new_namespace(task: Task, name: str | None = None) -> bool:
    ref = task.target.ref
    return ref.group_kind == NAMESPACE and task.live is None and name in (None, ref.name)


class _Prune:
    """Lists what the input lacks before the first write, or failing that after the last."""

    def __init__(
        self,
        session: Session,
        manifests: list[Manifest],
        how: ApplyOptions,
        options: RunOptions,
        applyset: ApplySet | None,
        applied: list[Task],
        contents: Contents,
    ) -> None:
        self._session, self._manifests, self._how, self._options = session, manifests, how, options
        self._set, self._applied, self._contents = applyset, applied, contents
        self._searched = applyset.contents | contents if applyset else contents
        self._found: Leftovers | None = None
        self._tasks: list[Task] = []

    def stages(self, staying: Mapping[Key, Object]) -> list[Stage | LateStages]:
        try:
            stages = self._stages(staying)
        except Failure:
            # The run itself may grant the right to list, or repair the API that is down.
            self._check_no_move(unlisted=True)
            return [lambda execution: self._stages(execution.remaining.objects)]
        self._check_no_move(unlisted=False)
        return [*stages] or [Stage("prune")]

    def _stages(self, staying: Mapping[Key, Object]) -> list[Stage]:
        session, options = self._session, self._options
        # A hook or an object that is left out is still in the input, whatever its labels say.
        spared = {task.target.ref.key for task in self._applied}
        if len(spared) < len(self._manifests):
            spared |= {
                ref_of(session, manifest, namespaced=scope).key
                for manifest in self._manifests
                for scope in (True, False)
            }
        if self._set:
            absent = [task.target.ref.name for task in self._applied if _is_new_namespace(task)]
            manager = options.write.on_server.manager
            found = leftovers_of_set(self._set, self._searched, spared, manager, absent)
        else:
            refs = [task.target.ref for task in self._applied]
            found = leftovers_by_labels(session, self._how, refs, spared)
        deletion = Deletion(Purpose.PRUNE, options.allowed, options.write.cascade)
        stages = prune_stages(session, found, staying, options, deletion)
        self._found, self._tasks = found, [task for stage in stages for task in stage.tasks]
        return stages

    def _check_no_move(self, *, unlisted: bool) -> None:
        applyset = self._set
        if not (applyset and applyset.live) or self._session.namespace_is_explicit:
            return
        wanted = {task.target.ref.namespace for task in self._applied}
        if unlisted or self._found is None:
            pruned = occupied = set(applyset.contents.namespaces) or {applyset.parent.namespace}
            occupied = occupied | {
                t.target.ref.namespace for t in self._applied if set_of(t.live) == applyset.id
            }
        else:
            pruned = {task.target.ref.namespace for task in self._tasks if task.is_change}
            occupied = {each.ref.namespace for each in (*self._found.absent, *self._found.present)}
        check_no_move(applyset.parent, occupied, pruned, wanted)

    @property
    def deletes(self) -> bool:
        return any(task.is_change for task in self._tasks)

    @property
    def kept(self) -> dict[Key, Object]:
        tasks = (t for t in self._tasks if t.step and t.step.operation is Operation.KEEP)
        return {task.target.ref.key: task.live for task in tasks if task.live}

    @property
    def changes_parent(self) -> bool:
        if self._set is None:
            return False
        return self._found is None or self._set.contents != self._remainder(gone=set())

    def _remainder(self, gone: set[Key]) -> Contents:
        assert self._set and self._found
        members = [*self._found.present, *(e for e in self._found.absent if e.ref.key not in gone)]
        return self._contents | Contents.of((each.ref for each in members), self._set.parent)

    def finish(self, execution: Execution) -> None:
        """Takes the kinds and namespaces that have no members left off the parent."""
        options = execution.options
        if self._set is None or self._found is None or options.write.is_dry:
            return
        # An object with finalizers stays listed, so that a later run can wait for it.
        gone = {
            key
            for key, done in execution.done.items()
            if (done.result is Result.PRUNED or is_terminating(done.after))
            and key not in execution.failed
            and (options.waits or not dig(done.after, "metadata", "finalizers"))
        }
        self._set.shrink_to(self._remainder(gone), self._searched, options.write)
