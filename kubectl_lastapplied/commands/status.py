"""status: whether objects are ready, by the rules of --wait."""

from collections.abc import Callable

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.commands.history import as_of_now, held_lock
from kubectl_lastapplied.commands.opening import open_input, open_session
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.config.applyset_parent import OTHER_TOOL
from kubectl_lastapplied.core.listener import Listener
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import as_list, dig, is_terminating
from kubectl_lastapplied.core.outcome import (
    Amendment,
    Health,
    Outcome,
    Outcomes,
    Result,
    SetSummary,
    failed,
)
from kubectl_lastapplied.core.plan.history import may_be_absent
from kubectl_lastapplied.core.readiness import custom, rules
from kubectl_lastapplied.core.readiness.options import ReadyWhen, WaitOptions
from kubectl_lastapplied.core.readiness.status import State
from kubectl_lastapplied.engine.wait.awaited import Awaited
from kubectl_lastapplied.engine.wait.ready import await_ready
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.state.applyset import ApplySet, parents_in
from kubectl_lastapplied.state.members import Members
from kubectl_lastapplied.targets.query import Query
from kubectl_lastapplied.targets.select import Selected, Target, select, targets_of, with_live

_Tests = tuple[ReadyWhen, ...]
_COLUMNS = "additionalPrinterColumns"


def of_objects(
    connection: Connection,
    query: Query,
    listener: Listener,
    tests: _Tests,
    describe: Callable[[SetSummary], None],
) -> Outcomes:
    session, manifests = open_input(connection, query, listener)
    if query.applyset:
        summary, targets, unfinished = _read_set(session, query.applyset)
        describe(summary)
        outcomes = _judged(session, query.among(targets), tests)
        yield from _half_applied(outcomes, summary.parent, unfinished)
        if targets:
            return
    elif query.inputs:
        found = with_live(session, targets_of(session, query.selected(manifests, listener)))
        targets = [
            e for e in found if isinstance(e, Outcome) or e.live or not may_be_absent(e.config)
        ]
    else:
        targets = select(session, query, [], metadata_only=False)
    if not targets:
        _check_namespace(session, query)
        listener.note("no objects found")
    yield from _judged(session, targets, tests)


def of_sets(connection: Connection, query: Query, listener: Listener, tests: _Tests) -> Outcomes:
    session = open_session(connection, listener)
    parents, failures = parents_in(session, "" if query.all_namespaces else session.namespace)
    yield from (failed(*each) for each in failures)
    yield from (_of_set(session.within(ref.namespace), ref, tests) for ref in parents)
    if not parents:
        _check_namespace(session, query)
        listener.note("no ApplySets found")


def _check_namespace(session: Session, query: Query) -> None:
    if not query.all_namespaces:
        session.check_namespace()


def _of_set(session: Session, parent: Ref, tests: _Tests) -> Outcome:
    try:
        summary, targets, unfinished = _read_set(session, parent)
    except Failure as error:
        if OTHER_TOOL in error.message:
            return Outcome(parent, Result.UNCHANGED, Health(error.message.partition(";")[0]))
        return failed(parent, error)
    members = _half_applied(_judged(session, targets, tests), summary.parent, unfinished)
    if broken := next((each for each in members if each.error), None):
        assert broken.error
        return failed(
            parent, Failure(broken.error.code, f"{broken.ref.label}: {broken.error.message}")
        )
    unready = [each.ref.label for each in members if each.ready is False]
    reason = f"{len(members) - len(unready)} of {len(members)} ready"
    reason += f", but not {', '.join(unready[:3])}{', …' * bool(unready[3:])}" if unready else ""
    return _outcome(parent, not unready, Health(reason, applyset=summary))


def _read_set(session: Session, parent: Ref) -> tuple[SetSummary, list[Selected], dict[Key, str]]:
    applyset = ApplySet(session, parent)
    lock = held_lock(applyset)
    members = Members(session, applyset)
    revision = members.revision and as_of_now(members.revision, lock)
    summary = SetSummary(
        applyset.parent,
        revision.number if revision else None,
        revision.status if revision else None,
        {name: lock.get(name) for name in ("holder", "since") if lock},
        members.applied_since,
    )
    # A hook that failed in an earlier release stays for its logs, and says nothing about this one.
    is_good = bool(revision and revision.is_good)
    return (
        summary,
        [
            each
            for each in members.selected
            if not (is_good and isinstance(each, Target) and hooks.is_hook(each.live or {}))
        ],
        members.unfinished,
    )


def _half_applied(
    outcomes: list[Outcome], parent: Ref, unfinished: dict[Key, str]
) -> list[Outcome]:
    """What is ready but not yet as the newest release has it does not count as ready."""
    found = [
        _outcome(each.ref, False, Health(unfinished[each.ref.key]))
        if each.ref.key in unfinished and each.ready is not False and not each.error
        else each
        for each in outcomes
    ]
    if parent.key in unfinished and all(each.ready is not False for each in found):
        found.append(_outcome(parent, False, Health(unfinished[parent.key])))
    return found


def _judged(session: Session, targets: list[Selected], tests: _Tests) -> list[Outcome]:
    """Takes one look, as a wait does when its time is up."""
    present = [each for each in targets if isinstance(each, Target) and each.live]
    awaited = [
        Awaited(each.resource, each.ref, each.existing, ends_wait=False)
        for each in present
        if rules.can_change(each.existing, tests) or is_terminating(each.live)
    ]
    found, _ = await_ready(session, awaited, WaitOptions(0, tests)) if awaited else ([], [])
    verdicts = {each.ref: each for each in found}

    def judged(target: Target) -> Outcome:
        if target.live is None:
            return _outcome(target.ref, False, Health("it is missing", is_deleted=True))
        verdict = verdicts.get(target.ref, Amendment(target.ref, True))
        reason = (
            verdict.error.message.removeprefix("not ready: ") if verdict.error else verdict.note
        )
        return _outcome(target.ref, verdict.ready, Health(reason or ""))

    return [judged(each) if isinstance(each, Target) else each for each in targets]


def _outcome(ref: Ref, ready: bool | None, health: Health) -> Outcome:
    return Outcome(ref, Result.DIFFERS if ready is False else Result.UNCHANGED, health, ready=ready)


def of_dump(
    inputs: Inputs, query: Query, namespace: str | None, listener: Listener, tests: _Tests
) -> Outcomes:
    from kubectl_lastapplied.targets.dump import Dump

    dump = Dump(inputs, listener)
    for live in dump.each_once(query, namespace):
        ref, status = Ref.of(live), rules.status_of(live, tests)
        columns = as_list(dump.types.version(ref.api_version, ref.kind).get(_COLUMNS))
        if status == custom.UNREPORTED and custom.prints_status(
            str(dig(e, "name")) for e in columns
        ):
            status = custom.awaiting_status(live)
        ready = None if status.state is State.UNKNOWN else status.is_ready
        yield _outcome(ref, ready, Health(status.reason))
