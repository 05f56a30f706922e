"""What a wait shows: a live view for a terminal, and a line for each change for a pipe."""

from collections.abc import Iterator, Mapping, Sequence

from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.readiness.status import State, Status

MOST_LINES = 20
_MOST_ALIKE = 3
_PENDING = (State.WAITING, State.UNKNOWN)


def _reason(status: Status) -> str:
    if status.state is State.UNKNOWN:
        return "no controller has reported readiness yet"
    return " ".join(status.reason.split())


def live_view(statuses: Mapping[Ref, Status], seconds: float, height: int) -> list[str]:
    """A heading and what is pending, in at most `height` lines. Nothing if nothing is."""
    pending = {ref: status for ref, status in statuses.items() if status.state in _PENDING}
    if not pending:
        return []
    has_namespaces = len({ref.namespace for ref in statuses} - {""}) > 1
    room = len(pending) if len(pending) < height else max(height - 2, 0)
    names = {ref: ref.described if has_namespaces else ref.label for ref in list(pending)[:room]}
    width = max(map(len, names.values()), default=0)
    lines = [f"Waiting for {len(pending)} of {len(statuses)} ({seconds:.0f}s)"]
    lines += [f"  {name:{width}}  {_reason(pending[ref])}" for ref, name in names.items()]
    if room < len(pending):
        lines.append(f"  and {len(pending) - room} more")
    return lines[:height]


def changes(before: Mapping[Ref, Status], now: Mapping[Ref, Status]) -> Iterator[tuple[str, str]]:
    """A label and a message for each object that is pending anew, or has come through.

    A failure is left to the error line.
    """
    found: dict[tuple[str, str], list[Ref]] = {}
    for ref, status in now.items():
        earlier = before.get(ref)
        if status.state in _PENDING and status != earlier:
            found.setdefault((State.WAITING, f": {_reason(status)}"), []).append(ref)
        elif status.state in (State.READY, State.GONE) and earlier and earlier.state in _PENDING:
            found.setdefault((status.state, ""), []).append(ref)
    for (label, reason), refs in found.items():
        yield from ((label, subject + reason) for subject in subjects(refs))


def subjects(refs: Sequence[Ref]) -> list[str]:
    """Names the objects that one remark holds for: a few one by one, and many with a count."""
    if len(refs) <= _MOST_ALIKE:
        return [ref.described for ref in refs]
    return [f"{len(refs)} objects ({', '.join(ref.label for ref in refs[:_MOST_ALIKE])}, …)"]
