"""Waiting until all objects are ready at once, one cannot recover, or the time is up."""

import contextlib
import time
from collections.abc import Callable, Iterable, Sequence

from kubectl_lastapplied.cluster.columns import Columns
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.session import PODS, REPLICA_SETS, Session
from kubectl_lastapplied.cluster.watch import Feed, Place, Watcher
from kubectl_lastapplied.core.config import hooks
from kubectl_lastapplied.core.merge.recreate import has_succeeded
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import DEPLOYMENT, JOB, Ref
from kubectl_lastapplied.core.model.values import Live, dig, uid_of
from kubectl_lastapplied.core.outcome import Amendment
from kubectl_lastapplied.core.readiness import custom, rules
from kubectl_lastapplied.core.readiness.causes import POD_OWNERS, Evidence
from kubectl_lastapplied.core.readiness.options import WaitOptions
from kubectl_lastapplied.core.readiness.status import (
    READY,
    State,
    Status,
    conditions_of,
    waiting,
)
from kubectl_lastapplied.engine.wait.awaited import (
    LAST_LOOK_SECONDS,
    TICK_SECONDS,
    Awaited,
    doubt_about,
    follow,
)

_GRACE_SECONDS = 5
"""After a write, an old or missing status is ignored for this long, until it is updated."""
_CAUSES_AFTER_SECONDS = 2
_CAUSES_EVERY_SECONDS = 0.5
_DELETED = Status(State.FAILED, "it was deleted meanwhile")


def await_ready(
    session: Session,
    objects: Sequence[Awaited],
    options: WaitOptions,
    tick: Callable[[], None] = lambda: None,
) -> tuple[list[Amendment], list[Live]]:
    """Returns each object's readiness and last known state. No refusal is ever raised.

    `tick` is called again and again for as long as the wait lasts.
    """
    with Watcher(session) as watcher:
        try:
            return _Wait(session, watcher, objects, options).run(tick)
        finally:
            session.listener.awaiting({})


class _Wait:
    def __init__(
        self, session: Session, watcher: Watcher, objects: Sequence[Awaited], options: WaitOptions
    ) -> None:
        self._listener = session.listener
        self._watcher, self._schemas = watcher, session.schemas
        self._columns = Columns(session.transport)
        self._objects = objects
        self._options = options
        # A Job that has completed stays so, even if its TTL removes it.
        self._followed = [each for each in objects if not has_succeeded(each.live)]
        self._judged: dict[Ref, tuple[Live, str | None]] = {}
        self._statuses = {e.ref: rules.status_of(e.live, options.ready_when) for e in objects}
        self._feeds: dict[Place, Feed] = {}
        self._evidence_feeds = EvidenceFeeds(watcher)
        self._evidence = self._evidence_feeds.evidence()
        self._doubted_since: dict[Ref, float] = {}
        self._is_last_look = False
        self._is_at_rest = not any(each.was_written for each in objects)
        """Nothing has happened that a controller could be about to report on."""

    def run(self, tick: Callable[[], None]) -> tuple[list[Amendment], list[Live]]:
        deadline = time.monotonic() + self._options.timeout
        # Also if all looked ready: that was read before the run wrote what it depends on.
        self._feeds = follow(self._watcher, self._followed)
        self._watcher.await_answers(LAST_LOOK_SECONDS)
        if not self._watch_until(deadline, tick):
            self._is_last_look = True
            self._watcher.renew()
            self._watcher.await_answers(LAST_LOOK_SECONDS)
            self._judge()
            self._gather_evidence(patience=1)
        self._show()
        culprit = None if self._is_last_look else self._culprit()
        found = [self._readiness(each, culprit) for each in self._objects]
        return found, list(map(self._latest, self._objects))

    def _watch_until(self, deadline: float, tick: Callable[[], None]) -> bool:
        """Returns whether the wait came to an end in time."""
        is_fresh = True
        last_busy = time.monotonic()
        next_evidence = last_busy + _CAUSES_AFTER_SECONDS
        while True:
            self._judge()
            now = time.monotonic()
            if self._having(State.WAITING):
                # The controller that has yet to report may be one of the workloads.
                last_busy, self._is_at_rest = now, False
            if self._is_over(now - last_busy):
                if not (is_fresh or self._culprit()):
                    # A watch can go silent, so a success rests on one more read.
                    self._watcher.renew()
                    self._watcher.await_answers(LAST_LOOK_SECONDS)
                    self._judge()
                is_read = self._culprit() or all(e.has_answered for e in self._feeds.values())
                self._gather_evidence(patience=LAST_LOOK_SECONDS)
                if is_read and self._is_over(now - last_busy):
                    return True
            is_fresh = False
            if now >= deadline:
                return False
            if now >= next_evidence:
                next_evidence = now + _CAUSES_EVERY_SECONDS
                self._gather_evidence(patience=0)
            tick()
            self._show()
            self._watcher.await_change(TICK_SECONDS)

    def _is_over(self, quiet_seconds: float) -> bool:
        is_at_rest = self._is_at_rest and self._columns.are_known
        may_yet_report = self._having(State.UNKNOWN) and (
            (quiet_seconds < _GRACE_SECONDS and not is_at_rest)
            or any(map(doubt_about, self._feeds.values()))
        )
        return bool(self._culprit()) or not (self._having(State.WAITING) or may_yet_report)

    def _having(self, *states: State) -> list[Awaited]:
        return [each for each in self._objects if self._statuses[each.ref].state in states]

    def _culprit(self) -> Ref | None:
        return next((each.ref for each in self._having(State.FAILED) if each.ends_wait), None)

    def _gather_evidence(self, patience: float) -> None:
        if troubled := self._having(State.WAITING, State.FAILED):
            for each in troubled:
                self._evidence_feeds.look_into(each.ref)
            self._watcher.await_answers(patience)
            self._evidence = self._evidence_feeds.evidence()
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
        if reason := self._overwritten(awaited, live):
            return Status(State.FAILED, reason)
        if status == custom.UNREPORTED and self._is_meant_to_report(awaited, live):
            return custom.awaiting_status(live)
        feed = self._feeds[awaited.place]
        if status.is_ready and (
            feed.objects is None or feed.problem or (self._is_last_look and not feed.has_answered)
        ):
            return waiting("it was ready when last read")
        storage_class = rules.unused_pvcs_class(live)
        is_tested = any(each.covers(awaited.ref) for each in self._options.ready_when)
        if storage_class and status.state is State.WAITING and not is_tested:
            is_told = self._evidence.has_event(live, "WaitForFirstConsumer")
            if is_told or self._evidence_feeds.binds_late(storage_class):
                return rules.AWAITS_CONSUMER
        at_the_write = (awaited.live.get("status"), *conditions_of(awaited.live))
        if awaited.was_written and status.undated and status.undated in at_the_write:
            since = self._doubted_since.setdefault(awaited.ref, time.monotonic())
            if time.monotonic() < since + _GRACE_SECONDS and not self._is_last_look:
                return waiting("its status may still be about the version before")
        return status

    def _is_meant_to_report(self, awaited: Awaited, live: Live) -> bool:
        """A controller that has cleared the CRD's default status has said all that it will."""
        with contextlib.suppress(Failure):
            if "status" in live and self._schemas.of(awaited.resource).field("status").default:
                return False
        return custom.prints_status(self._columns.of(awaited.resource, awaited.ref))

    def _overwritten(self, awaited: Awaited, live: Live) -> str | None:
        """Compares each version of an object once, however often it is judged."""
        if awaited.overwritten and self._judged.get(awaited.ref, (None,))[0] is not live:
            self._judged[awaited.ref] = live, awaited.overwritten(live)
        return self._judged.get(awaited.ref, (None, None))[1]

    def _once_gone(self, last_seen: Live, status: Status) -> Status:
        """A Job may be cleaned up as soon as it ends, even before we have seen how."""
        if Ref.of(last_seen).group_kind != JOB and not hooks.is_custom_run(last_seen):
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
        shown = [e for e in self._followed if rules.can_change(e.live, self._options.ready_when)]
        if self._options.timeout:
            self._listener.awaiting({each.ref: self._explained(each) for each in shown})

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
        headline = f"not ready {when}" if self._options.timeout else "not ready"
        override = "" if culprit else self._statuses[ref].override
        hint = override and f"to accept it as it is, add {override}"
        message = "; ".join(filter(None, [f"{headline}: {status.reason}", doubt, hint]))
        return Amendment(ref, False, Failure(Code.NOT_READY, message))


_EVENTS = Resource("v1", "Event", "events", True)
_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)


class EvidenceFeeds:
    """Each type is followed only once it is needed, and what may not be read is done without."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._feeds: dict[Place, Feed] = {}

    def look_into(self, ref: Ref) -> None:
        # Events about an object without a namespace are kept in `default`.
        self._feed(_EVENTS, ref.namespace or "default")
        if ref.group_kind in POD_OWNERS:
            self._feed(PODS, ref.namespace)
        if ref.group_kind == DEPLOYMENT:
            self._feed(REPLICA_SETS, ref.namespace)

    def evidence(self) -> Evidence:
        return Evidence(self._all(PODS, REPLICA_SETS), self._all(_EVENTS))

    def binds_late(self, storage_class: str) -> bool:
        classes = self._feed(_CLASSES, "").objects
        return bool(dig(classes, storage_class, "volumeBindingMode") == "WaitForFirstConsumer")

    def _feed(self, resource: Resource, namespace: str) -> Feed:
        place = Place(resource, namespace)
        if place not in self._feeds:
            self._feeds[place] = self._watcher.follow(place)
        return self._feeds[place]

    def _all(self, *resources: Resource) -> Iterable[Live]:
        for place, feed in self._feeds.items():
            if place.resource in resources:
                yield from (feed.objects or {}).copy().values()
