"""An apply's prune: when it is listed, and what the ApplySet's parent lists afterwards."""

from collections.abc import Callable, Mapping

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config.applyset_parent import Contents, check_no_move, set_of
from kubectl_lastapplied.core.config.manifests import Manifest
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import NAMESPACE, POD, Key, Ref
from kubectl_lastapplied.core.model.values import Live, Object, dig, is_terminating
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.guards import Deletion, Purpose
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.execution import Execution
from kubectl_lastapplied.engine.plan import LateStages, Stage, Task
from kubectl_lastapplied.engine.planners.prune import (
    Leftovers,
    leftovers_by_labels,
    leftovers_of_set,
    prune_stages,
)
from kubectl_lastapplied.targets.select import ref_of


def is_new_namespace(task: Task, name: str | None = None) -> bool:
    ref = task.target.ref
    return ref.group_kind == NAMESPACE and task.live is None and name in (None, ref.name)


def _may_linger(live: Live) -> bool:
    return bool(dig(live, "metadata", "finalizers")) or Ref.of(live).group_kind in (NAMESPACE, POD)


class Prune:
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
        spare: Callable[[Live], Step | None],
    ) -> None:
        self._session, self._manifests, self._how, self._options = session, manifests, how, options
        self._set, self._applied, self._contents = applyset, applied, contents
        self._searched = applyset.contents | contents if applyset else contents
        self._found: Leftovers | None = None
        self._tasks: list[Task] = []
        self._spare = spare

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
            absent = [task.target.ref.name for task in self._applied if is_new_namespace(task)]
            manager = options.write.on_server.manager
            found = leftovers_of_set(self._set, self._searched, spared, manager, absent)
        else:
            refs = [task.target.ref for task in self._applied]
            found = leftovers_by_labels(session, self._how, refs, spared)
        deletion = Deletion(Purpose.PRUNE, options.allowed, options.write.cascade)
        stages = prune_stages(session, found, staying, options, deletion, self._spare)
        self._found, self._tasks = found, [task for stage in stages for task in stage.tasks]
        return stages

    def _check_no_move(self, *, unlisted: bool) -> None:
        applyset = self._set
        if (
            not (applyset and applyset.live and self._how.may_not_move)
            or self._session.namespace_is_explicit
        ):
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
    def leftovers(self) -> list[Key]:
        return [task.target.ref.key for task in self._tasks]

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
        # An object that takes its time to go stays listed, so that a later run can wait for it.
        gone = {
            key
            for key, done in execution.done.items()
            if (done.result is Result.PRUNED or is_terminating(done.after) or done.step.leaves_set)
            and key not in execution.failed
            and (options.waits or done.step.leaves_set or not _may_linger(done.after))
        }
        self._set.shrink_to(self._remainder(gone), self._searched, options.write)
