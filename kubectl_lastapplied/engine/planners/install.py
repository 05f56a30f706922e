"""The part of an apply's plan that remembers an unfinished install without an ApplySet."""

from collections.abc import Mapping, Sequence

from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.objects import pages
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.bookkeeping import UNFINISHED_INSTALL
from kubectl_lastapplied.core.config.hooks import Hook
from kubectl_lastapplied.core.config.install_record import InstallRecord, namespace_for
from kubectl_lastapplied.core.config.manifests import Document, Manifest, Source
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.plan.model import Operation, Step
from kubectl_lastapplied.core.plan.order import CONTAINERS
from kubectl_lastapplied.engine.execution import Execution, cleanup_of
from kubectl_lastapplied.engine.plan import Planner, Role, Stage, Task, planned
from kubectl_lastapplied.targets.context import ObjectContext
from kubectl_lastapplied.targets.select import Target, with_live

_CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)
_PURPOSE = (
    "without --applyset, an install with such hooks is recorded in a ConfigMap until it succeeds"
)


class InstallRecords:
    def __init__(
        self,
        session: Session,
        tasks: Sequence[Task],
        apply: Planner,
        found: Mapping[Ref, Hook],
        unselected: Sequence[Manifest],
    ) -> None:
        """Reads the records about these objects. `found` has the hooks that depend on the event."""
        self._session, self._apply, self._hooks = session, apply, found
        self._unselected = {Ref.of(each.value).label for each in unselected}
        ordinary = [
            task
            for task in tasks
            if task.target.ref.group_kind not in CONTAINERS and not hooks.is_hook(task.config)
        ]
        self._objects = [task.target.ref for task in ordinary]
        self._absent = [task.target.ref for task in ordinary if task.live is None]
        refs = [task.target.ref for task in tasks]
        self.namespace = namespace_for(self._objects) or namespace_for(refs) or session.namespace
        self._refusal: ApiError | None = None
        namespaces = sorted({self.namespace, *(each.namespace for each in refs)} - {""})
        records = (record for namespace in namespaces for record in self._read(namespace))
        self._records = [each for each in records if each.lists_any(self._objects)]
        existing = [task.target.ref for task in ordinary if task.live]
        continued = (e for e in self._records if e.is_continued_by(existing, self._hooks))
        self.continued = next(continued, None)
        """The record of the install of which this run is a retry."""

    @property
    def notes(self) -> list[str]:
        if self.continued is None:
            return []
        return [f"this run continues an unfinished install (see {self.continued.ref.described})"]

    def _read(self, namespace: str) -> list[InstallRecord]:
        listing = pages(
            self._session.transport, _CONFIG_MAPS, namespace, selector=UNFINISHED_INSTALL
        )
        try:
            return [InstallRecord.of(live) for page in listing for live in page.items]
        except ApiError as error:
            if error.status != 403:
                raise
            # An upgrade may go on, since `opening` has refused any install by this user.
            self._refusal = error if namespace == self.namespace else self._refusal
            return []

    def opening(self) -> list[Stage]:
        """Returns what has to be written before an install creates its first object."""
        if not self._absent:
            return []
        if self._refusal:
            raise Failure(self._refusal.code, f"{self._refusal.message}; {_PURPOSE}")
        record = InstallRecord.new(self.namespace, self._objects, self._absent, self._hooks)
        self._records = [*(each for each in self._records if each.ref != record.ref), record]
        [target] = with_live(self._session, [_target_of(record)])
        task = planned(self._session, target, self._apply)
        task.role, task.hint = Role.BOOKKEEPING, _PURPOSE
        return [Stage(tasks=[task])]

    def closing(self, execution: Execution) -> list[Stage]:
        """Deletes the records after a success, or without that right empties them."""
        ended = [each for each in self._records if each.hooks.isdisjoint(self._unselected)]
        if execution.failed or execution.options.write.is_dry or not ended:
            return []

        def empty(context: ObjectContext, live: Live | None, refused: Sequence[Path]) -> Step:
            return self._apply(context, live, refused) if live else Step(Operation.NONE, None)

        targets = [_target_of(each.emptied()) for each in ended]
        hint = "the install has succeeded, but counts as unfinished until you delete this ConfigMap"
        return [
            Stage(tasks=[cleanup_of(each, is_journaled=False) for each in targets]),
            Stage(tasks=[Task(e, empty, role=Role.BOOKKEEPING, hint=hint) for e in targets]),
        ]


def _target_of(record: InstallRecord) -> Target:
    document = Document(Source(record.ref.label, ""), 0, 0, record.manifest)
    return Target(_CONFIG_MAPS, record.ref, Manifest(record.manifest, document))
