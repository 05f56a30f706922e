"""adopt, rollback, test, delete and forget --applyset: writing to an ApplySet from a record."""

from dataclasses import replace

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_input, open_session
from kubectl_lastapplied.core.listener import Listener, Sink
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.history import as_applied_by
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions
from kubectl_lastapplied.engine.run import run
from kubectl_lastapplied.plan.adopt import AdoptPlanner
from kubectl_lastapplied.plan.chart_tests import ChartTestPlanner
from kubectl_lastapplied.plan.delete import DeletePlanner
from kubectl_lastapplied.plan.forget import ForgetPlanner
from kubectl_lastapplied.plan.rollback import RollbackPlanner
from kubectl_lastapplied.state.applyset import ApplySet
from kubectl_lastapplied.targets.query import Query


def adopt(
    connection: Connection,
    name: str,
    parent: Ref,
    listener: Listener,
    sink: Sink,
    options: RunOptions,
) -> None:
    session = open_session(connection, listener)
    run(session, AdoptPlanner(session, name, parent, options), options, sink)


def rollback(
    connection: Connection,
    listener: Listener,
    sink: Sink,
    number: int | None,
    secrets_choice: str | None,
    how: ApplyOptions,
    options: RunOptions,
) -> None:
    session = open_session(connection, listener)
    assert how.applyset
    applyset = ApplySet(session, how.applyset)
    applyset.require()
    if current := applyset.index.current:
        options = replace(options, write=as_applied_by(current, options.write))
    planner = RollbackPlanner(session, applyset, number, secrets_choice, how, options)
    run(session, planner, options, sink)


def delete(
    connection: Connection,
    parent: Ref,
    listener: Listener,
    sink: Sink,
    options: RunOptions,
    *,
    runs_hooks: bool,
) -> None:
    session = open_session(connection, listener)
    run(session, DeletePlanner(session, parent, options, runs_hooks=runs_hooks), options, sink)


def test(
    connection: Connection, parent: Ref, listener: Listener, sink: Sink, options: RunOptions
) -> None:
    session = open_session(connection, listener)
    run(session, ChartTestPlanner(session, parent, options), options, sink)


def forget(
    connection: Connection,
    parent: Ref,
    query: Query,
    listener: Listener,
    sink: Sink,
    options: RunOptions,
) -> None:
    session, manifests = open_input(connection, query, listener)
    run(session, ForgetPlanner(session, parent, query, manifests), options, sink)
