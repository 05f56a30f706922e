"""The apps that a command means, each with the way to its set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.opening import open_session
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.config.project import App
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import (
    Amendment,
    Outcome,
    Outcomes,
    Result,
    StageSummary,
    Write,
    failed,
)
from kubectl_lastapplied.local.project import ProjectFolder
from kubectl_lastapplied.local.urls import without_credentials
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.query import Query


@dataclass(frozen=True)
class Place:
    """One app in one environment."""

    app: App
    connection: Connection
    session: Session
    parent: Ref
    """As --applyset would name it."""

    @property
    def members(self) -> Query:
        return Query(applyset=self.parent)


class Selection:
    def __init__(
        self,
        folder: ProjectFolder,
        names: Sequence[str],
        connection: Connection,
        listener: Listener,
        *,
        allows_commands: bool,
    ) -> None:
        """Connects, and refuses another server or a set of another environment."""
        self.folder, self.allows_commands = folder, allows_commands
        environment, apps = folder.environment, folder.project.apps(folder.environment)
        if unknown := [name for name in names if name not in (each.name for each in apps)]:
            raise UsageError(f"the environment {environment} has no app {unknown[0]}")
        if not apps:
            raise UsageError(f"the environment {environment} has no apps")
        entry = folder.project.environments[environment]
        connection = replace(
            connection,
            context=connection.context or entry.get("context"),
            namespace_is_default=True,
        )
        self.session = session = open_session(connection, listener)
        if (server := entry.get("server")) and server.rstrip("/") != session.transport.server:
            raise Failure(
                Code.KUBECONFIG,
                f"the environment {environment} is on {without_credentials(server)}, "
                f"and this run would go to {session.transport.server}",
            )
        session.namespace_is_explicit = True
        every = [
            Place(
                app,
                replace(connection, namespace=app.namespace),
                session.within(app.namespace),
                parent_named(app.applyset),
            )
            for app in apps
        ]
        self.places = [each for each in every if each.app.name in names or not names]
        self.unselected = [each for each in every if names and each.app.name not in names]
        sets = in_order(lambda e: ApplySet(e.session, e.parent), self.places, session.concurrency)
        self.sets = {
            place.app.name: self.checked(each)
            for place, each in zip(self.places, sets, strict=True)
        }

    def checked(self, applyset: ApplySet) -> ApplySet:
        if applyset.state.environment not in (None, ours := self.folder.environment):
            raise Failure(
                Code.APPLYSET,
                f"the ApplySet {applyset.name} in {applyset.parent.namespace} belongs to the "
                f"environment {applyset.state.environment}, not {ours}; check the context",
            )
        return applyset

    def outcomes(self, read: Callable[[Place], Outcomes]) -> Outcomes:
        """Reads app after app. One that fails does not hide the others."""
        for place in self.places:
            try:
                yield from (replace(each, app=place.app.name) for each in read(place))
            except Failure as error:
                yield self._failed(place, error)

    def each(self, sink: Sink, work: Callable[[Place, Sink], object]) -> None:
        """As `outcomes`, for a command that writes."""
        for place in self.places:
            try:
                work(place, AppSink(sink, place.app.name))
            except Failure as error:
                if error.code is Code.INTERRUPTED:
                    raise
                sink.report(self._failed(place, error))

    def _failed(self, place: Place, error: Failure) -> Outcome:
        return replace(failed(self.sets[place.app.name].parent, error), app=place.app.name)


class AppSink:
    """Names the app in each outcome, and remembers how it has fared."""

    def __init__(self, sink: Sink | None, app: str, *, is_unchecked: bool = False) -> None:
        self._sink, self._app, self._is_unchecked = sink, app, is_unchecked
        self.has_failed = self.has_changed = False
        self.digest, self.stages, self.pruned = "", list[StageSummary](), list[Ref]()

    def report(self, event: Outcome | Amendment) -> None:
        self.has_failed |= event.error is not None
        if isinstance(event, Outcome):
            self.has_changed |= event.changed
            self.pruned += [event.ref] * (event.result is Result.PRUNED)
            if self._is_unchecked and isinstance(event.payload, Write):
                event = replace(event, payload=replace(event.payload, is_unchecked=True))
            event = replace(event, app=self._app)
        if self._sink:
            self._sink.report(event)

    def planned(self, digest: str, stages: Sequence[StageSummary]) -> None:
        self.digest = digest
        self.stages += [StageSummary(f"{self._app}: {name}", refs) for name, refs in stages]

    def begin_rollback(self, cause: Failure | None) -> None:
        if self._sink:
            self._sink.begin_rollback(cause)
