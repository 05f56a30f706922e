"""Keeping up with objects as they change: by a watch for each type and namespace, or by polling."""

import contextlib
import threading
import time
from collections.abc import Collection
from typing import NamedTuple, Self

from kubectl_lastapplied.cluster.concurrency import in_order
from kubectl_lastapplied.cluster.discovery import Resource
from kubectl_lastapplied.cluster.http.api_error import ApiError
from kubectl_lastapplied.cluster.http.messages import Request
from kubectl_lastapplied.cluster.objects import pages
from kubectl_lastapplied.cluster.session import Session
from kubectl_lastapplied.core.model.errors import Failure, as_failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Live, Object, dig

_POLL_SECONDS = 1
_POLL_ALL_SECONDS = 5
_RENEW_SECONDS = 60
_BATCH_SECONDS = 0.05
_REFUSALS = (403, 404, 405)


class Place(NamedTuple):
    resource: Resource
    namespace: str


class Feed:
    """The objects of one place, kept up to date by a thread.

    It lists, then watches from that version. However a watch ends (dropped, 410, an expired
    credential), it lists again, so polling is the same loop without the watch.
    """

    def __init__(
        self,
        session: Session,
        place: Place,
        names: Collection[str] | None,
        changed: threading.Event,
        *,
        metadata_only: bool,
    ) -> None:
        self.objects: dict[str, Live] | None = None
        """By name, and None until the first answer. Copy it before iterating."""
        self.last_seen: dict[str, Live] = {}
        """Each named object's last state, which outlasts its deletion."""
        self.problem: Failure | None = None
        """Why `objects` may be out of date."""
        self.has_answered = False
        self._session = session
        self._place = place
        self._names = names
        self._changed = changed
        self._metadata_only = metadata_only
        self._may_list = self._may_watch = True
        self._stopped = threading.Event()
        # This also suits a role that is limited to that name.
        self._fields = f"metadata.name={_escaped(*names)}" if names and len(names) == 1 else None

    def start(self) -> None:
        """Starts afresh. A thread that is stuck in a request ends when that does."""
        self.stop()
        self._stopped, self.has_answered = threading.Event(), False
        threading.Thread(target=self._follow, args=(self._stopped,), daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _follow(self, stopped: threading.Event) -> None:
        interval = _POLL_SECONDS if self._names else _POLL_ALL_SECONDS
        while not stopped.is_set():
            next_read = time.monotonic() + interval
            try:
                objects, version = self._read()
                if stopped.is_set():
                    return
                self.last_seen.update(objects if self._names else {})
                self.objects = objects
                self._answered(None)
                if version and self._may_watch:
                    self._watch(objects, version, stopped)
            except Exception as error:
                self._answered(as_failure(error))
            stopped.wait(next_read - time.monotonic())

    def _answered(self, problem: Failure | None) -> None:
        self.problem, self.has_answered = problem, True
        self._changed.set()

    def _wants(self, name: str) -> bool:
        return self._names is None or name in self._names

    def _read(self) -> tuple[dict[str, Live], str | None]:
        if self._may_list:
            try:
                return self._list()
            except ApiError as error:
                if not error.has_status(*_REFUSALS):
                    raise
                self._may_list = False
        names = list(self._names or ())
        found = in_order(self._get, names, self._session.concurrency)
        return {name: live for name, live in zip(names, found, strict=True) if live}, None

    def _get(self, name: str) -> Live | None:
        resource, namespace = self._place
        ref = resource.ref(namespace, name)
        return self._session.api(resource, ref, metadata_only=self._metadata_only).get()

    def _list(self) -> tuple[dict[str, Live], str | None]:
        objects: dict[str, Live] = {}
        version = None
        for page in pages(
            self._session.transport,
            *self._place,
            fields=self._fields,
            metadata_only=self._metadata_only,
            quiet=True,
        ):
            version = version or page.version
            named = ((Ref.of(live).name, live) for live in page.items)
            objects.update((name, live) for name, live in named if self._wants(name))
        return objects, version

    def _watch(self, objects: dict[str, Live], version: str, stopped: threading.Event) -> None:
        resource, namespace = self._place
        query = {
            "watch": "true",
            "resourceVersion": version,
            "fieldSelector": self._fields,
            "timeoutSeconds": str(_RENEW_SECONDS + 5),
        }
        request = Request("GET", resource.path(namespace), self._is_event, query)
        try:
            with contextlib.closing(self._session.transport.stream(request)) as events:
                for event in events:
                    if stopped.is_set() or event["type"] == "ERROR":
                        return
                    self._take(objects, event["type"], event["object"])
        except Failure as error:
            # The next list says whether anything worse is wrong.
            self._may_watch = not (isinstance(error, ApiError) and error.has_status(*_REFUSALS))

    def _is_event(self, event: Object) -> bool:
        is_change = event.get("type") in ("ADDED", "MODIFIED", "DELETED")
        is_of_kind = dig(event, "object", "kind") == self._place.resource.kind
        return event.get("type") == "ERROR" or (is_change and is_of_kind)

    def _take(self, objects: dict[str, Live], change: str, live: Live) -> None:
        name = Ref.of(live).name
        if not self._wants(name):
            return
        if self._names:
            self.last_seen[name] = live
        if change == "DELETED":
            objects.pop(name, None)
        else:
            objects[name] = live
        self._changed.set()


def _escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")


class Watcher:
    """A context manager for the feeds of one wait. No request of theirs can hold the caller up."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._feeds: list[Feed] = []
        self._changed = threading.Event()
        self._renewal = time.monotonic() + _RENEW_SECONDS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for feed in self._feeds:
            feed.stop()

    def follow(
        self, place: Place, names: Collection[str] | None = None, *, metadata_only: bool = False
    ) -> Feed:
        """Follows the named objects, or all. Without the right to list, all is none."""
        feed = Feed(self._session, place, names, self._changed, metadata_only=metadata_only)
        self._feeds.append(feed)
        feed.start()
        return feed

    def await_change(self, seconds: float) -> None:
        """Returns after a change or that long. Changes that come close together count as one."""
        if time.monotonic() >= self._renewal:
            self.renew()
        if self._changed.wait(seconds):
            time.sleep(_BATCH_SECONDS)
        self._changed.clear()

    def renew(self) -> None:
        """Reads everything again, since a connection can go silent without ending."""
        self._renewal = time.monotonic() + _RENEW_SECONDS
        for feed in self._feeds:
            feed.start()

    def await_answers(self, seconds: float) -> None:
        """Returns once every feed has been answered, or after that long."""
        deadline = time.monotonic() + seconds
        while not all(each.has_answered for each in self._feeds) and time.monotonic() < deadline:
            self.await_change(deadline - time.monotonic())
