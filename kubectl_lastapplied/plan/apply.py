"""The plan of an apply: the objects' steps, the hooks that are due, the waves, and the prune."""

import contextlib
from dataclasses import replace

from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.config.applyset_parent import (
    Contents,
    set_of,
)
from kubectl_lastapplied.core.config.manifests import Document, Manifest, Source
from kubectl_lastapplied.core.guard.references import NAMED_BY_PODS
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import JOB, NAMESPACE, Ref, kinds_defined_by
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Object, uid_of
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.core.plan.order import CONTAINERS
from kubectl_lastapplied.core.plan.rollback import Origins
from kubectl_lastapplied.plan import membership
from kubectl_lastapplied.plan.facts import FactFinder, Outlook, rolling_among
from kubectl_lastapplied.plan.install import InstallRecords
from kubectl_lastapplied.plan.model import (
    Op,
    Plan,
    Prune,
    Role,
    Stage,
    Task,
    planned,
    tasks_in,
)
from kubectl_lastapplied.plan.objects import Apply, autoscalers_among
from kubectl_lastapplied.plan.prune import Pruning, pruning
from kubectl_lastapplied.plan.records import SetRecord
from kubectl_lastapplied.plan.release import Release, check_hook_names
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.select import Selected, Target, ref_of, targets_of, with_live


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
        annotated = (each.value for each in self._chosen if annotations_of(each.value))
        self._is_staged = any(hooks.is_hook(each) or hooks.wave_of(each) for each in annotated)
        if self._is_staged:
            check_hook_names(self._chosen, session.namespace)
        self._selected, self._left_out = chosen, len(chosen) - len(self._chosen)
        if how.prune and not self._chosen:
            raise Failure(Code.NO_OBJECTS, "the input holds only hooks that an apply does not run")
        if how.applyset and not applyset:
            taken = membership.named_by(manifests, how.applyset, session)
            applyset = ApplySet(session, how.applyset, taken)
        self.applyset = applyset

    def _is_applied(self, manifest: Manifest) -> bool:
        hook, events = hooks.hook_of(manifest.value), ("install", "upgrade", self.event or "")
        return hook is None or (self._how.runs_hooks and hook.runs_on(*events))

    def _goal(self, targets: list[Selected], origins: Origins | None) -> Apply:
        return Apply(self._options.write, autoscalers_among(targets))

    def _recorded(self, tasks: list[Task]) -> list[Object]:
        return [each.value for each in self._manifests]

    def plan(self, origins: Origins | None = None) -> Plan:
        """A rollback gives the `origins` of the objects that it may prune."""
        session, applyset, options = self._session, self.applyset, self._options
        targets = self._targets()
        goal, finder = self._goal(targets, origins), FactFinder(session, Outlook())
        tasks = [planned(finder, target, goal) for target in targets]
        if not (applyset or self._how.only_compares):
            membership.check_none_leaves(session, tasks)
        record = SetRecord(applyset, self._how, options) if applyset else None
        finder = FactFinder(session, self._outlook(tasks, origins))
        prune = self._prune(tasks, origins, finder) if self._how.prune else []
        # Without a record, a prune of only what pods use may be the end of the last release.
        counted = (t for t in tasks_in(prune) if record or t.ref.group_kind not in NAMED_BY_PODS)
        deletes = any(task.is_change for task in counted)
        deletes &= not (deletes and record and record.repeats([m.value for m in self._manifests]))
        records = self._install_records(tasks, goal)
        keeper = applyset.parent if applyset else records
        home = [task for task in tasks if keeper and _is_new_namespace(task, keeper.namespace)]
        has_home = applyset and applyset.live and applyset.parent.namespace == session.namespace
        is_asked = self._how.creates_namespace and not has_home
        made = self._new_namespace(tasks, finder) if is_asked else []
        release = Release(
            finder,
            [task for task in tasks if task not in home],
            applyset.state if applyset else None,
            options,
            event=self.event,
            prunes=deletes,
            is_staged=self._is_staged,
            records=records,
            is_installed=record.is_installed if record else None,
        )
        is_recorded = records and release.event == "install" and not applyset
        opening = (
            records.opening(runs_hooks=self._how.runs_hooks) if records and is_recorded else []
        )
        final_state = release.final_state
        if not self._how.runs_hooks:
            final_state = replace(final_state, hooks=release.state.hooks)
        plan = Plan(
            release.operations(opening),
            prune,
            on_failure=(on_failure := release.on_failure()),
            closing=records.closing() if records else [],
            home=[Stage.of([*made, *home])] if made or home else [],
            outlook=finder.outlook,
            notes=[
                *self._notes(on_failure),
                *(records.notes if records else ()),
                *(f"{each.ref.label} is created first" for each in made),
            ],
            warnings=list(options.wait.warnings([t.ref for t in targets], self._schema)),
            coming={Ref.of(each).key for each in self._how.coming},
            state=release.state,
            final_state=final_state,
        )
        if record is None or self._how.only_compares:
            return plan
        manifests = self._recorded(tasks_in([*plan.home, *plan.release]))
        return record.added_to(plan, manifests, prunes=deletes, restores=self.restores)

    def _new_namespace(self, tasks: list[Task], finder: FactFinder) -> list[Task]:
        """Plans the run's Namespace, outside the set, unless it exists or may not be read."""
        value = {
            "apiVersion": "v1",
            "kind": "Namespace",
            "metadata": {"name": self._session.namespace},
        }
        manifest = Manifest(value, Document(Source("--create-namespace", ""), 0, 0, value))
        return [
            replace(planned(finder, each, Apply(self._options.write)), role=Role.BOOKKEEPING)
            for each in with_live(self._session, targets_of(self._session, [manifest]))
            if isinstance(each, Target) and not each.live and all(t.ref != each.ref for t in tasks)
        ]

    def _targets(self) -> list[Selected]:
        # A hook, or an operator of an earlier wave, may install the CRD of a later object.
        is_staged = self._is_staged
        named = targets_of(
            self._session,
            self._chosen,
            crds_may_appear=is_staged,
            keeps_twins=is_staged,
            coming=self._how.coming,
        )
        applyset = self.applyset
        if applyset:
            membership.check_parent_is_apart(applyset, named)
        found = with_live(self._session, named)
        if not (applyset or self._how.keeps_membership):
            return found
        heeds_drift = self._options.write.keep_drift or not self._options.write.overwrite

        def as_member(target: Target) -> Target:
            if applyset is None:
                return replace(target, applyset=set_of(target.live))
            deployed = applyset.deployed(target.ref) if heeds_drift else None
            others = self._how.other_sets
            return replace(target, applyset=applyset.id, other_sets=others, deployed=deployed)

        return [as_member(each) if isinstance(each, Target) else each for each in found]

    def _outlook(self, tasks: list[Task], origins: Origins | None) -> Outlook:
        options, staying = self._options, {task.ref.key: _as_planned(task) for task in tasks}
        if self.applyset:
            staying[self.applyset.parent.key] = {"kind": self.applyset.parent.kind}
        # A wait sees an earlier rollout through too, but a reviewed plan has to hold without it.
        finishes = options.waits and not (options.is_plan or options.expected_digest)
        changing = [task for task in tasks if finishes or task.is_change]
        rolling = rolling_among((task.live, _as_planned(task)) for task in changing)
        # The pods of a Job go with it, when it is replaced or its hook runs again.
        rolling |= {
            uid_of(task.live): task.ref
            for task in tasks
            if task.live and (hooks.runs_once(task.config) or _may_be_replaced(task))
        }
        undone = [e for copies in origins.copies.values() for e in copies] if origins else []
        return Outlook(staying, rolling=rolling, undone=undone)

    def _prune(self, tasks: list[Task], origins: Origins | None, finder: FactFinder) -> list[Op]:
        """Lists what the input lacks before the first write, or failing that after the last."""
        session, applyset = self._session, self.applyset
        # A hook or an object that is left out is still in the input, whatever its labels say.
        spared = {task.ref.key for task in tasks}
        if len(tasks) < len(self._manifests):
            spared |= {
                ref_of(session, manifest, namespaced=scope).key
                for manifest in self._manifests
                for scope in (True, False)
            }
        applied = [task.ref for task in tasks if not applyset or isinstance(task.target, Target)]
        searched = Contents()
        if applyset:
            spared |= {applyset.parent.key, *self._how.others}
            searched = applyset.contents | Contents.of(applied, applyset.parent)
        new = [task.ref.name for task in tasks if _is_new_namespace(task)]
        options, shared = self._options, (t for t in tasks if t.ref.group_kind not in CONTAINERS)
        is_known = options.is_plan or options.expected_digest or origins or not applyset
        is_stranger = not (
            is_known or any(applyset and set_of(t.live) == applyset.id for t in shared)
        )
        prune = Prune(self._how, options, applied, spared, new, searched, origins, is_stranger)
        try:
            found = pruning(prune, applyset, finder)
        except Failure as error:
            if error.code is Code.APPLYSET:
                raise
            # The run itself may grant the right to list, or repair the API that is down.
            self._check_no_move(tasks, None)
            return [prune]
        self._check_no_move(tasks, found)
        return found.ops or [Stage.of([])]

    def _check_no_move(self, tasks: list[Task], found: Pruning | None) -> None:
        may_move = self._session.namespace_is_explicit or not self._how.may_not_move
        if self.applyset and self.applyset.live and not may_move:
            membership.check_stays_in_place(self.applyset, tasks, found)

    def _install_records(self, tasks: list[Task], goal: Apply) -> InstallRecords | None:
        """Reads them if they can matter. A set needs them only to take over such an install."""
        found = {
            Ref.of(each.value): hook
            for each in self._selected
            if (hook := hooks.hook_of(each.value)) and hook.depends_on_event
        }
        if not found or self.event or (self.applyset and self.applyset.state.hooks):
            return None
        selected = set(map(id, self._selected))
        unselected = [each for each in self._manifests if id(each) not in selected]
        return InstallRecords(self._session, tasks, goal.options, found, unselected)

    def _notes(self, on_failure: list[Op]) -> list[str]:
        if self.event:
            return []
        annotated = (each for each in self._selected if annotations_of(each.value))
        found = [f"{m.place}: {each}" for m in annotated for each in hooks.unread(m.value)]
        if count := self._left_out:
            hooks_are = "1 hook is" if count == 1 else f"{count} hooks are"
            reason = "for tests or other events" if self._how.runs_hooks else "as --no-hooks asks"
            found.append(f"{hooks_are} left out, {reason}")
        if on_failure and self._options.is_plan:
            names = ", ".join(task.ref.label for task in tasks_in(on_failure))
            found.append(f"if the release fails, these SyncFail hooks run: {names}")
        return found

    def _schema(self, ref: Ref) -> Schema:
        """The kind's schema, unless it cannot be had or the input may change it."""
        kind = ref.api_version, ref.kind
        if not any(kind in kinds_defined_by(each.value) for each in self._manifests):
            with contextlib.suppress(Failure):
                return self._session.schemas.of(self._session.discovery.for_kind(*kind))
        return UNKNOWN


def _is_new_namespace(task: Task, name: str | None = None) -> bool:
    return task.ref.group_kind == NAMESPACE and task.live is None and name in (None, task.ref.name)


def _may_be_replaced(task: Task) -> bool:
    return task.ref.group_kind == JOB and bool(task.step and task.step.may_be_forced)


def _as_planned(task: Task) -> Object:
    if task.step and task.step.wanted:
        return task.step.wanted
    return task.live or task.config or {"kind": task.ref.kind}
