"""The start of accept and revert. With --applyset, that takes the set's lock."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.drift.choice import Choice, has_drift
from kubectl_lastapplied.core.config.applyset_parent import Contents
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.plan.options import RunOptions
from kubectl_lastapplied.engine.applyset import ApplySet
from kubectl_lastapplied.engine.lock import Lock
from kubectl_lastapplied.engine.sending import begin_journal
from kubectl_lastapplied.targets.members import Members
from kubectl_lastapplied.targets.opening import open_session, open_targets
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected


class Opened(NamedTuple):
    session: Session
    targets: list[Selected]
    members: "Members | None" = None


@contextlib.contextmanager
def opened(
    connection: Connection,
    query: Query,
    listener: Listener,
    run_options: RunOptions,
    choice: Choice,
) -> Iterator[Opened]:
    options = run_options.write
    if query.applyset is None:
        session, targets = open_targets(connection, query, listener, metadata_only=False)
        begin_journal(session, options)
        yield Opened(session, targets)
        return
    session = open_session(connection, listener)
    applyset = ApplySet(session, query.applyset)
    with Lock(session, applyset, run_options) as lock:
        lock.await_turn(options)
        members = Members(session, applyset)
        is_idle = not has_drift(session, members.selected, choice)
        if not (is_idle or lock.take(Contents(), None, options)):
            session.forget()
            members = Members(session, applyset)
        begin_journal(session, options, applyset.parent)
        yield Opened(session, members.selected, members)
