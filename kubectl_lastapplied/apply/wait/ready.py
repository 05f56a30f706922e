"""Waiting until all objects are ready at once, one cannot recover, or the time is up."""

import time
from collections.abc import Sequence

from kubectl_lastapplied.apply.wait.awaited import (
    LAST_LOOK_SECONDS,
    TICK_SECONDS,
    Awaited,
    doubt_about,
    follow,
)
from kubectl_lastapplied.apply.wait.surroundings import Surroundings
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.cluster.watch import Feed, Place, Watcher
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, dig
from kubectl_lastapplied.core.outcome import Amendment
from kubectl_lastapplied.core.readiness import rules
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.readiness.status import (
    READY,
    State,
    Status,
    conditions_of,
    waiting,
)
from kubectl_lastapplied.write.delete import uid_of

_GRACE_SECONDS = 5
"""How long a controller has to report, or to take back what it said of an earlier version."""
_CAUSES_AFTER_SECONDS = 2
_CAUSES_EVERY_SECONDS = 0.5
_DELETED = Status(State.FAILED, "it was deleted meanwhile")


def await_ready(
    session: Session, objects: Sequence[Awaited], options: WaitOptions
) -> list[Amendment]:
    """Returns each object's readiness. What the cluster does or refuses is never raised."""
    with Watcher(session) as watcher:
        try:
            return _Wait(session, watcher, objects, options).run()
        finally:
            session.listener.awaiting({})


class _Wait:
    def __init__(
        self, session: Session, watcher: Watcher, objects: Sequence[Awaited], options: WaitOptions
    ) -> None:
        self._listener = session.listener
        self._watcher = watcher
        self._objects = objects
        self._options = options
        self._followed = [
            each for each in objects if rules.can_change(each.live, options.ready_when)
        ]
        self._statuses = {e.ref: rules.status_of(e.live, options.ready_when) for e in objects}
        self._feeds: dict[Place, Feed] = {}
        self._surroundings = Surroundings(watcher)
        self._evidence = self._surroundings.evidence()
        self._doubted_since: dict[Ref, float] = {}
        self._is_last_look = False

    def run(self) -> list[Amendment]:
        deadline = time.monotonic() + self._options.timeout
        # Also if all looked ready: that was read before the run wrote what it depends on.
        self._feeds = follow(self._watcher, self._followed)
        self._watcher.await_answers(LAST_LOOK_SECONDS)
        if not self._watch_until(deadline):
            self._is_last_look = True
            self._watcher.renew()
            self._watcher.await_answers(LAST_LOOK_SECONDS)
            self._judge()
            self._gather_evidence(patience=1)
        self._show()
        culprit = None if self._is_last_look else self._culprit()
        return [self._readiness(each, culprit) for each in self._objects]

    def _watch_until(self, deadline: float) -> bool:
        """Returns whether the matter was settled in time."""
        last_busy = time.monotonic()
        next_evidence = last_busy + _CAUSES_AFTER_SECONDS
        while True:
            self._judge()
            now = time.monotonic()
            if self._having(State.WAITING):
                # The controller that has yet to report may be one of the workloads.
                last_busy = now
            if self._is_settled(now - last_busy):
                self._gather_evidence(patience=LAST_LOOK_SECONDS)
                if self._is_settled(now - last_busy):
                    return True
            if now >= deadline:
                return False
            if now >= next_evidence:
                next_evidence = now + _CAUSES_EVERY_SECONDS
                self._gather_evidence(patience=0)
            self._show()
            self._watcher.await_change(TICK_SECONDS)

    def _is_settled(self, quiet_seconds: float) -> bool:
        may_yet_report = self._having(State.UNKNOWN) and (
            quiet_seconds < _GRACE_SECONDS or any(map(doubt_about, self._feeds.values()))
        )
        return bool(self._culprit()) or not (self._having(State.WAITING) or may_yet_report)

    def _having(self, *states: State) -> list[Awaited]:
        return [each for each in self._objects if self._statuses[each.ref].state in states]

    def _culprit(self) -> Ref | None:
        return next((each.ref for each in self._having(State.FAILED) if each.ends_wait), None)

    def _gather_evidence(self, patience: float) -> None:
        if troubled := self._having(State.WAITING, State.FAILED):
            for each in troubled:
                self._surroundings.look_into(each.ref)
            self._watcher.await_answers(patience)
            self._evidence = self._surroundings.evidence()
            self._judge()

    def _judge(self) -> None:
        for each in self._followed:
            self._statuses[each.ref] = self._status(each)

    def _latest(self, awaited: Awaited) -> Live:
        feed = self._feeds.get(awaited.place)
        live = feed.last_seen.get(awaited.ref.name) if feed else None
        return live if live and uid_of(live) == uid_of(awaited.live) else awaited.live

    def _is_gone(self, awaited: Awaited) -> bool:
        feed = self._feeds.get(awaited.place)
        if feed is None or feed.objects is None:
            return False
        return uid_of(feed.objects.get(awaited.ref.name)) != uid_of(awaited.live)

    def _status(self, awaited: Awaited) -> Status:
        is_gone, live = self._is_gone(awaited), self._latest(awaited)
        status = rules.status_of(live, self._options.ready_when)
        if is_gone:
            return self._once_gone(live, status)
        if status.is_ready and self._feeds[awaited.place].objects is None:
            return waiting("it was ready when last read")
        storage_class = rules.unused_claims_class(live)
        is_tested = any(each.covers(awaited.ref) for each in self._options.ready_when)
        if storage_class and status.state is State.WAITING and not is_tested:
            is_told = self._evidence.has_event(live, "WaitForFirstConsumer")
            if is_told or self._surroundings.binds_late(storage_class):
                return rules.AWAITS_CONSUMER
        at_the_write = (awaited.live.get("status"), *conditions_of(awaited.live))
        if awaited.was_written and status.undated and status.undated in at_the_write:
            since = self._doubted_since.setdefault(awaited.ref, time.monotonic())
            if time.monotonic() < since + _GRACE_SECONDS and not self._is_last_look:
                return waiting("its status may still be about the version before")
        return status

    def _once_gone(self, last_seen: Live, status: Status) -> Status:
        """A Job may be cleaned up as soon as it ends, even before we have seen how."""
        if Ref.of(last_seen).group_kind != rules.JOB:
            return _DELETED
        if status.state is not State.WAITING:
            return status
        if dig(last_seen, "spec", "ttlSecondsAfterFinished") is None:
            return _DELETED
        if self._evidence.has_event(last_seen, "Completed"):
            return READY
        return Status(State.FAILED, "it was deleted, and no event says that it completed")

    def _explained(self, awaited: Awaited) -> Status:
        status = self._statuses[awaited.ref]
        if status.state not in (State.WAITING, State.FAILED):
            return status
        cause = self._evidence.cause(self._latest(awaited))
        return Status(status.state, f"{status.reason}; {cause}") if cause else status

    def _show(self) -> None:
        self._listener.awaiting({each.ref: self._explained(each) for each in self._followed})

    def _readiness(self, awaited: Awaited, culprit: Ref | None) -> Amendment:
        ref, status = awaited.ref, self._explained(awaited)
        doubt = doubt_about(self._feeds.get(awaited.place))
        if status.is_ready:
            return Amendment(ref, True, note=status.reason or None)
        if status.state is State.UNKNOWN and not doubt:
            return Amendment(ref, note=status.reason)
        if status.state is State.FAILED:
            return Amendment(ref, False, Failure(Code.NOT_READY, f"not ready: {status.reason}"))
        when = f"when {culprit.label} failed" if culprit else f"after {self._options.timeout:g}s"
        message = "; ".join(filter(None, [f"not ready {when}: {status.reason}", doubt]))
        return Amendment(ref, False, Failure(Code.NOT_READY, message))
