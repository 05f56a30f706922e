"""The part of an apply's plan that remembers an unfinished install without an ApplySet."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import pages
from kubectl_lastapplied.cluster.session import CONFIG_MAPS, Session
from kubectl_lastapplied.core.config.hooks import Hook, is_ordinary, wave_of
from kubectl_lastapplied.core.config.install_record import InstallRecord, namespace_for
from kubectl_lastapplied.core.config.labels import UNFINISHED_INSTALL
from kubectl_lastapplied.core.config.manifests import Document, Manifest, Source
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Object, dig, is_terminating
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Operation, Step
from kubectl_lastapplied.core.undo.history import History
from kubectl_lastapplied.plan.facts import FactFinder, Outlook
from kubectl_lastapplied.plan.goal import Goal, Remove, Situation
from kubectl_lastapplied.plan.model import Op, Role, Stage, Task, planned, tidying
from kubectl_lastapplied.plan.objects import Apply
from kubectl_lastapplied.state.applyset import no_room, places_needed, tightest_quota
from kubectl_lastapplied.targets.select import Target, with_live

_REQUIRED = "without --applyset, a post-install hook needs a ConfigMap that records the install"
_OPTIONAL = "this attempt at the install is not recorded"


class InstallRecords:
    def __init__(
        self,
        session: Session,
        tasks: Sequence[Task],
        options: WriteOptions,
        hooks: Mapping[Ref, Hook],
        unselected: Sequence[Manifest],
    ) -> None:
        """Reads the records about these objects. `hooks` are those that depend on the event."""
        self._session, self._tasks, self._options, self._hooks = session, tasks, options, hooks
        self._unselected = {Ref.of(each.value).label for each in unselected}
        self._ordinary = [task for task in tasks if is_ordinary(task.ref, task.config)]
        self._objects, refs = ([t.ref for t in each] for each in (self._ordinary, tasks))
        # A wave may be what makes the namespace of the later ones.
        wave = min((wave_of(task.config) for task in self._ordinary), default=0)
        first = [task.ref for task in self._ordinary if wave_of(task.config) == wave]
        self.namespace = namespace_for(first) or namespace_for(refs) or session.namespace
        self.notes: list[str] = []
        self._refusal: ApiError | None = None
        namespaces = sorted({self.namespace, *(each.namespace for each in refs)} - {""})
        records = (record for namespace in namespaces for record in self._read(namespace))
        self._records = [each for each in records if each.is_about(self._objects, hooks)]
        labels, current = (
            {ref.label for ref in hooks},
            list(filter(self._is_current, self._records)),
        )
        self.continued = next((each for each in current if each.hooks & labels), None)
        """The record of the install of which this run is a retry."""
        if self.continued:
            name = self.continued.ref.described
            self.notes.append(f"this run continues an unfinished install (see {name})")
        # With none of its hooks, this may be a later release, or a retry that has renamed them.
        self.owed = labels if current else {name for each in self._records for name in each.hooks}
        """An upgrade runs the install hooks among these too, unless they have succeeded."""

    def _read(self, namespace: str) -> list[InstallRecord]:
        transport = self._session.transport
        try:
            listing = pages(transport, CONFIG_MAPS, namespace, selector=UNFINISHED_INSTALL)
            return [InstallRecord.of(live) for page in listing for live in page.items]
        except ApiError as error:
            if error.status != 403:
                raise
            # An upgrade may go on, since this user cannot have left a record.
            self._refusal = error if namespace == self.namespace else self._refusal
            return []

    def _is_current(self, record: InstallRecord) -> bool:
        """Whether the objects are as the attempts at the install have left them."""
        existing = [t.live for t in self._ordinary if t.live and not is_terminating(t.live)]
        upgrades = {ref.label for ref, hook in self._hooks.items() if not hook.runs_on("install")}
        upgrade_hooks = [t.live for t in self._tasks if t.live and t.ref.label in upgrades]
        return any(record.lists(Ref.of(each)) for each in existing) and not record.is_overtaken(
            existing, upgrade_hooks
        )

    def opening(self, *, runs_hooks: bool) -> list[Op]:
        """Returns what has to be written before an install writes its objects."""
        session, old = self._session, self.continued
        if not any(task.is_change for task in self._ordinary):
            return []
        record = (old or InstallRecord.new(self.namespace, self._objects)).with_attempt(
            datetime.now(UTC).isoformat(timespec="milliseconds"),
            self._objects,
            (task.step.wanted for task in self._ordinary if task.step),
            self._hooks,
        )
        [target] = with_live(session, [_target_of(record)])
        task = planned(FactFinder(session, Outlook()), target, Apply(self._options))
        may_be_skipped = runs_hooks and any(e.only_follows_install for e in self._hooks.values())
        # A retry must get on without it, since it may be what repairs a webhook that refuses it.
        is_required = may_be_skipped and not old
        role, hint = (Role.BOOKKEEPING, _REQUIRED) if is_required else (Role.OPTIONAL, _OPTIONAL)
        task = replace(task, role=role, hint=hint, is_journaled=not old)
        try:
            if self._refusal:
                raise self._refusal
            if not task.live:
                self._check_room(record.ref)
        except Failure as error:
            if is_required:
                raise Failure(error.code, f"{task.hint}: {error.message}") from None
            self.notes.append(f"{task.hint}: {error.message}")
            return []
        self._records = [*(each for each in self._records if each.ref != record.ref), record]
        return [Stage.of([task])]

    def _check_room(self, own: Ref) -> None:
        """Fails if the record would take a place in a quota that a new object needs."""
        needed, quota = places_needed(own, (t.ref for t in self._tasks if not t.live)), None
        with contextlib.suppress(Failure):
            quota = tightest_quota(self._session, own) if needed else None
        if quota and quota[0] <= needed:
            raise no_room(quota[1])

    def closing(self) -> list[Op]:
        """Deletes the records after a success, or without that right empties them."""
        ended = [each for each in self._records if each.hooks.isdisjoint(self._unselected)]
        targets = [_target_of(InstallRecord(each.ref)) for each in ended]
        hint = "the apply has succeeded, but the next is an install too unless you delete this"
        goal, role = _Empty(self._options), Role.BOOKKEEPING
        emptying = [Task(each, goal, role=role, is_journaled=False, hint=hint) for each in targets]
        return [Stage.of([tidying(each, Remove()) for each in targets]), Stage.of(emptying)]


class _Empty(Apply):
    def step(self, now: Situation) -> Step:
        return super().step(now) if now.live else Step(Operation.NONE, None)


@dataclass(frozen=True)
class _RemoveUndone(Goal):
    """A record stays with any of its objects, or if a retry has written it since."""

    data: Object
    objects: frozenset[Key]

    def step(self, now: Situation) -> Step:
        stays = now.finder.failed or not self.objects.isdisjoint(now.finder.staying)
        return (Goal() if stays or dig(now.live, "data") != self.data else Remove()).step(now)


def deleting_records(records: Sequence[History], others: Sequence[History]) -> list[Op]:
    """Ends the undo of an install. Each record is read in its turn."""
    created = ((h.ref, h.writes[0].wanted or {}) for h in others if h.before is None)
    objects = frozenset(ref.key for ref, obj in created if is_ordinary(ref, obj))
    tasks = [
        tidying(Target(CONFIG_MAPS, h.ref), _RemoveUndone(dig(h.writes[0].wanted, "data"), objects))
        for h in records
    ]
    return [Stage.of(tasks)]


def _target_of(record: InstallRecord) -> Target:
    document = Document(Source(record.ref.label, ""), 0, 0, record.manifest)
    return Target(CONFIG_MAPS, record.ref, Manifest(record.manifest, document))
