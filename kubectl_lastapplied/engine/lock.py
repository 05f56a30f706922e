"""The lock on an ApplySet, so that one run at a time writes to it.

It is an annotation on the parent, which the holder renews from a thread. A lock that has not been
renewed for `_EXPIRY_SECONDS` may be taken. Its holder stops writing well before that, and goes on
only after a renewal. No client's clock is compared with another's.
"""

import contextlib
import os
import platform
import threading
import time
from datetime import datetime
from functools import partial

from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.session import Session, is_outage
from kubectl_lastapplied.cluster.writes import ObjectWrites
from kubectl_lastapplied.core.config.annotation import with_annotation
from kubectl_lastapplied.core.config.applyset_parent import Contents, contents_of, parent_with
from kubectl_lastapplied.core.config.release_state import (
    LOCK,
    STATE,
    ReleaseState,
    encoded,
    lock_on,
)
from kubectl_lastapplied.core.merge import json_patch
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.values import Live, Object, version_of
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.plan.options import WriteOptions, WriteParameters
from kubectl_lastapplied.engine.writer import Conflict, Writer, retrying
from kubectl_lastapplied.local.journal import Journal
from kubectl_lastapplied.state.applyset import ApplySet

# Not the parent's own manager, whose next apply would remove the lock.
_MANAGER = "kubectl-lastapplied-lock"
_RENEWAL_SECONDS = 2
_VALID_SECONDS = 8
_EXPIRY_SECONDS = 12
_POLL_SECONDS = 0.25


class Lock:
    """Without a set it does nothing."""

    def __init__(self, session: Session, applyset: ApplySet | None, timeout: float) -> None:
        self.run = os.urandom(8).hex()
        self._session, self._set, self._timeout = session, applyset, timeout
        self._fields: Object = {}
        self._held: Live | None = None
        """The parent as we last wrote it."""
        self._renewed = (0.0, 0.0)
        self._loss: str | None = None
        self._released = threading.Event()
        self._mutex = threading.RLock()

    @property
    def is_held(self) -> bool:
        return self._held is not None and not self.is_lost

    @property
    def is_lost(self) -> bool:
        return self._loss is not None

    def await_turn(self) -> None:
        """If another run has the set, waits and takes the lock, so that nothing is read halfway."""
        if self._set and lock_on(self._set.live):
            self.take(Contents(), None, None)

    def take(self, contents: Contents, state: ReleaseState | None, journal: Journal | None) -> bool:
        """Takes the lock and stores the state. A new parent gets the contents, and is journaled.

        Returns False if the parent has changed since it was read. The plan may then be stale, so
        its state is not stored. A parent that has been deleted since is not created again.
        """
        if (applyset := self._set) is None:
            return True
        with applyset.naming_the_parent():
            if self._held:
                self._write_own(self._text(), state)
                return True
            deadline, is_current = time.monotonic() + self._timeout, True
            has_existed = applyset.live is not None
            while True:
                is_current &= not lock_on(applyset.live)
                self._await_free(applyset, deadline)
                if has_existed and applyset.live is None:
                    return False
                if self._try_to_take(applyset, contents, state if is_current else None, journal):
                    break
                is_current = False
        threading.Thread(target=self._keep_renewing, daemon=True).start()
        return is_current

    def release(self, state: ReleaseState | None) -> None:
        """Gives the lock up if it was taken, and stores the state if there is one."""
        self._released.set()
        try:
            if self.is_held:
                self._write_own(None, state)
        except Failure as error:
            self._session.listener.note(f"the lock will expire by itself: {error.message}")

    def forget(self) -> None:
        """Is told that the run has deleted the parent, and the lock with it."""
        with self._mutex:
            self._released.set()
            self._held = None

    def store(self, key: str, text: str | None) -> None:
        """Writes another annotation of the parent, provided that the lock is still ours."""
        self._write_own(self._text(), None, (key, text))
        self.check()

    def check(self) -> None:
        """Returns once it is safe to write, and raises if it never will be."""
        deadline = time.monotonic() + self._timeout
        while self._held:
            self.check_not_lost()
            # The monotonic clock stands still while the machine sleeps.
            if (
                max(now - then for now, then in zip(_clocks(), self._renewed, strict=True))
                < _VALID_SECONDS
            ):
                return
            if time.monotonic() > deadline:
                self._loss = f"could not be renewed for {self._timeout:g}s"
            time.sleep(_POLL_SECONDS)

    def check_not_lost(self) -> None:
        if self._held and self._set:
            name = f"the lock on the ApplySet {self._set.parent.described}"
            if self._loss or self._released.is_set():
                cause = self._loss or "has been released"
                raise Failure(Code.LOCKED, f"{name} {cause}, so nothing more is written or pruned")

    def _await_free(self, applyset: ApplySet, deadline: float) -> None:
        """Returns once the parent has no lock, or one that has expired."""
        seen, expiry = None, 0.0
        while theirs := lock_on(applyset.live):
            holder = f"{theirs.get('holder')} since {theirs.get('since')}"
            if seen is None:
                self._session.listener.note(
                    f"waiting for the ApplySet {applyset.parent.described}, locked by {holder}"
                )
            if theirs != seen:
                age = self._age(applyset) if seen is None else 0
                seen, expiry = theirs, time.monotonic() + _EXPIRY_SECONDS - age
            if time.monotonic() >= expiry:
                return
            if time.monotonic() >= deadline:
                raise Failure(
                    Code.LOCKED,
                    f"the ApplySet {applyset.parent.described} is still locked after "
                    f"{self._timeout:g}s, by {holder}; try again, or wait longer with --timeout",
                )
            time.sleep(_POLL_SECONDS)
            try:
                applyset.live = applyset.context.api.get()
            except Failure as error:
                if not is_outage(error):
                    raise
                seen = {}  # The holder cannot renew it either, and gets its full time again.

    def _age(self, applyset: ApplySet) -> float:
        """How long ago the lock was renewed at least, by the server's clock, as a dry run shows."""
        live = applyset.live
        assert live
        with contextlib.suppress(Failure, ValueError):
            patch = json_patch.versioned(live, with_annotation(live, LOCK, "{}"))
            answer = ObjectWrites(applyset.context.api).patch(
                patch, WriteParameters(_MANAGER, True)
            )
            then, now = (
                datetime.fromisoformat(
                    max(m.time or "" for m in managers_of(obj) if m.name == _MANAGER)
                )
                for obj in (live, answer.live)
            )
            return max((now - then).total_seconds() - 1, 0)
        return 0

    def _try_to_take(
        self,
        applyset: ApplySet,
        contents: Contents,
        state: ReleaseState | None,
        journal: Journal | None,
    ) -> bool:
        live, context = applyset.live, applyset.context
        contents_of(live)
        self._fields = {"run": self.run, "holder": self._holder(), "since": _now(), "renewals": 0}
        wanted = self._annotated(
            live or parent_with(applyset.parent, None, contents), self._text(), state
        )
        writes, parameters, began = ObjectWrites(context.api), WriteParameters(_MANAGER), _clocks()
        try:
            if live:
                applyset.live = writes.patch(json_patch.versioned(live, wanted), parameters).live
            else:
                request = partial(writes.create, wanted, parameters)
                writer = Writer(context, WriteOptions(), journal)
                applyset.live = writer.send(None, wanted, request, is_shown=False).live
        except ApiError as error:
            if not (error.has_status(409) or (live and error.has_status(404, 422))):
                raise
            applyset.live = context.api.get()
            if live and applyset.live and version_of(applyset.live) == version_of(live):
                raise
        # After a lost answer, the conflict may be with our own first attempt.
        if lock_on(applyset.live).get("run") == self.run:
            self._held, self._renewed = applyset.live, began
        return self._held is not None

    def _keep_renewing(self) -> None:
        pause: float = _RENEWAL_SECONDS
        while not self._released.wait(pause) and not self._loss:
            try:
                with self._mutex:
                    if not self._released.is_set():
                        self._write_own(self._text(), None)
                pause = _RENEWAL_SECONDS
            except Failure:
                pause = _POLL_SECONDS

    def _write_own(
        self,
        text: str | None,
        state: ReleaseState | None,
        other: tuple[str, str | None] | None = None,
    ) -> None:
        """Renews or removes the lock, provided that it is still ours."""
        assert self._set
        applyset = self._set
        api = self._session.api(applyset.context.target.resource, applyset.parent, is_urgent=True)

        def attempt(now: Conflict) -> Conflict | None:
            live, began = now.live, _clocks()
            if live is None or lock_on(live).get("run") != self.run:
                holder = lock_on(live).get("holder", "another run")
                self._loss = f"has been taken by {holder}" if live else "has been deleted with it"
                return None
            wanted = self._annotated(with_annotation(live, *other) if other else live, text, state)
            patch = json_patch.guarded(live, wanted)
            try:
                after = ObjectWrites(api).patch(patch, WriteParameters(_MANAGER)).live
            except ApiError as error:
                if not error.has_status(404, 409, 422) or error.causes:
                    raise
                return Conflict(api.get())
            self._held = applyset.live = after
            self._renewed = began
            return None

        with self._mutex:
            retrying(self._held, attempt)

    def _text(self) -> str:
        self._fields["renewals"] += 1
        return encoded(self._fields)

    def _annotated(self, parent: Object, text: str | None, state: ReleaseState | None) -> Object:
        locked = with_annotation(parent, LOCK, text)
        return with_annotation(locked, STATE, state.text) if state else locked

    def _holder(self) -> str:
        return (
            f"{self._session.user_name or 'somebody'} on {platform.node()} (process {os.getpid()})"
        )


def _clocks() -> tuple[float, float]:
    return time.monotonic(), time.time()


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
