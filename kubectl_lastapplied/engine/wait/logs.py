"""--logs: what the pods of hooks log during a wait, and the end of a failing container's log.

A log can hold anything, so Secret values are masked before a line is shortened or shown.
"""

import contextlib
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence

from kubectl_lastapplied.cluster.session import PODS, SECRETS, Session
from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.guard.references import needs_of, pod_selector
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import POD, SECRET, Key, Ref
from kubectl_lastapplied.core.model.values import Live, Object, dig, omit, uid_of
from kubectl_lastapplied.core.readiness.causes import (
    POD_OWNERS,
    failing_containers,
    is_pod_of,
    started_containers,
)
from kubectl_lastapplied.engine.wait.awaited import Awaited

_EVERY_SECONDS = 1
_MOST_BYTES = 2**18
"""Of one container's log."""
_MOST_PODS = 10
"""Of one hook."""
_LAST_LINES = 20
_LONGEST_LINE = 2000
_SHORTEST_SECRET_LINE = 4


class Logs:
    def __init__(
        self, session: Session, awaited: Sequence[Awaited], known: Iterable[Object]
    ) -> None:
        """`known` are the run's objects, among which are its Secrets."""
        self._session = session
        self._hooks = [each.live for each in awaited if hooks.runs_once(each.live)]
        self._values = _by_line(secrets.values_in(*known))
        self._read_secrets: set[Key] = set()
        self._shown: dict[tuple[str, str, int], int] = {}
        """How many bytes have been printed, of each run of a container."""
        self._unreadable: set[str] = set()
        self._next = 0.0

    def follow(self) -> None:
        """Prints the lines that are new, now and then."""
        if time.monotonic() >= self._next:
            self._print_new(is_last=False)
            self._next = time.monotonic() + _EVERY_SECONDS

    def finish(self, unready: Iterable[Live]) -> None:
        """Prints the rest, and the last lines of one container of each failing workload."""
        self._print_new(is_last=True)
        for workload in unready:
            if not hooks.runs_once(workload) and Ref.of(workload).group_kind in (POD, *POD_OWNERS):
                with self._as_a_note(workload):
                    pods = reversed(self._pods_of(workload))
                    found = ((pod, each) for pod in pods for each in failing_containers(pod))
                    for pod, container in itertools.islice(found, 1):
                        self._print_end(pod, container)

    def _print_new(self, *, is_last: bool) -> None:
        for hook in self._hooks:
            if Ref.of(hook).label in self._unreadable and not is_last:
                continue
            with self._as_a_note(hook):
                for pod in self._pods_of(hook)[:_MOST_PODS]:
                    for container in started_containers(pod):
                        self._print_container(pod, container, is_last=is_last)

    def _print_container(self, pod: Live, container: Object, *, is_last: bool) -> None:
        run = uid_of(pod), container["name"], container.get("restartCount", 0)
        start = self._shown.get(run, 0)
        if start < _MOST_BYTES:
            data = self._read(pod, container)
            is_cut = len(data) >= _MOST_BYTES
            # Half a line may hold half a value, which no mask would find.
            is_whole = is_last and not (is_cut or dig(container, "state", "running"))
            end = len(data) if is_whole else data.rfind(b"\n") + 1
            self._print(pod, container, data[start:end])
            self._shown[run] = _MOST_BYTES if is_cut else max(start, end)
        if is_last and self._shown[run] >= _MOST_BYTES:
            self._session.listener.note(
                f"{Ref.of(pod).described}: its log is cut at 256 KiB, and its last lines follow"
            )
            self._print_end(pod, container)

    def _print_end(self, pod: Live, container: Object) -> None:
        has_crashed = dig(container, "lastState", "terminated") and not dig(
            container, "state", "terminated"
        )
        data = self._read(
            pod, container, tailLines=str(_LAST_LINES), previous="true" if has_crashed else None
        )
        is_cut = len(data) >= _MOST_BYTES
        self._print(pod, container, data[: data.rfind(b"\n") + 1] if is_cut else data)

    def _read(self, pod: Live, container: Object, **query: str | None) -> bytes:
        ref, query = Ref.of(pod), {"container": container["name"], **query}
        path = f"{PODS.path(ref.namespace, ref.name)}/log"
        return self._session.transport.read_log(path, query, _MOST_BYTES)

    def _print(self, pod: Live, container: Object, data: bytes) -> None:
        listener, text = self._session.listener, data.decode(errors="replace")
        if text and not listener.show_secrets:
            text = secrets.scrub(text, self._values_for(pod))
        for line in text.removesuffix("\n").split("\n") if text else ():
            shown = line.removesuffix("\r")[:_LONGEST_LINE] + " …" * (len(line) > _LONGEST_LINE)
            listener.log(f"{Ref.of(pod).label}/{container['name']}", shown)

    def _values_for(self, pod: Live) -> frozenset[str]:
        """Also has the values of the Secrets that the pod names, where the user may read them."""
        for key in {each for each in needs_of(omit(pod, "status")) if each[:2] == SECRET}:
            if key not in self._read_secrets:
                self._read_secrets.add(key)
                with contextlib.suppress(Failure):
                    live = self._session.api(SECRETS, SECRETS.ref(key[2], key[3])).get()
                    self._values |= _by_line(secrets.values_in(live))
        return self._values

    def _pods_of(self, owner: Live) -> list[Live]:
        """Lists them from the oldest on."""
        session, ref = self._session, Ref.of(owner)
        if ref.group_kind == POD:
            pod = session.api(PODS, ref).get()
            return [pod] if pod and uid_of(pod) == uid_of(owner) else []
        pods = session.objects(PODS, ref.namespace, pod_selector(owner))
        own = (each for each in pods if is_pod_of(each, owner))
        return sorted(own, key=lambda pod: dig(pod, "metadata", "creationTimestamp"))

    @contextlib.contextmanager
    def _as_a_note(self, owner: Live) -> Iterator[None]:
        ref = Ref.of(owner)
        try:
            yield
        except Failure as error:
            if ref.label not in self._unreadable:
                self._unreadable.add(ref.label)
                self._session.listener.note(f"{ref.described}: no log: {error.message}")


def _by_line(values: frozenset[str]) -> frozenset[str]:
    """A key of many lines may arrive in pieces, or with a prefix on each line."""
    lines = (line.strip() for each in values for line in each.splitlines())
    return values | {line for line in lines if len(line) >= _SHORTEST_SECRET_LINE}
