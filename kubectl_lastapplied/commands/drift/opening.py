"""The start of accept and revert. With --applyset, that takes the set's lock."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.drift.choice import Choice, has_drift
from kubectl_lastapplied.commands.opening import open_session, open_targets
from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.engine.backend import Backend, backend_for
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.state.members import Members
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected


class Opened(NamedTuple):
    session: Session
    backend: Backend
    targets: list[Selected]
    members: Members | None = None


@contextlib.contextmanager
def opened(
    connection: Connection,
    query: Query,
    listener: Listener,
    options: RunOptions,
    choice: Choice,
) -> Iterator[Opened]:
    """The start of accept and revert. With --applyset, that takes the set's lock."""
    if query.applyset is None:
        session, targets = open_targets(connection, query, listener, metadata_only=False)
        yield Opened(session, backend_for(session, options), targets)
        return
    session = open_session(connection, listener)
    applyset = ApplySet(session, query.applyset)
    applyset.require()
    backend = backend_for(session, options, applyset)
    try:
        backend.lock.await_turn()
        members = Members(session, applyset)
        is_idle = not has_drift(session, query.among(members.selected), choice)
        if not (is_idle or backend.lock.take(Contents(), None, None)):
            session.forget()
            members = Members(session, applyset)
        yield Opened(session, backend, query.among(members.selected), members)
    finally:
        backend.lock.release(None)
