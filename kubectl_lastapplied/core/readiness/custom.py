"""Readiness of custom resources, by the conventions that many operators share.

Conditions, phases and replica counts are signs for or against, by their words (`words.py`).
One sign against means "not yet". Where the controller sums up with Ready=True, only the main
conditions can contradict it.
"""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from kubectl_lastapplied.core.model.paths import Item, Path, spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object, as_list, as_map
from kubectl_lastapplied.core.readiness.status import (
    READY,
    UNSEEN,
    State,
    Status,
    explanation,
    is_behind,
    observed_generation,
)

_WORD = regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_BAD = regex(
    r"\b(fail(ed|ing|ures?)?|err(ors?|ored)?|degraded|invalid|stalled|rejected|denied|aborted"
    r"|cancell?ed|broken|unhealthy|unavailable|unready|unreachable|unschedulable"
    r"|exceeded|timeout|timed out|back ?off|red|out of sync|not found)\b"
)
_BUSY = regex(
    r"\b(pending|waiting|queued|progressing|in progress|reconciling|processing|initiali[sz]ing"
    r"|creating|provisioning|installing|deploying|building|preparing|(re)?starting|restoring"
    r"|updating|upgrading|scaling|migrating|stopping|deleting|terminating)\b"
)
_GOOD = regex(
    r"\b(ready|available|healthy|synced|synchronized|reconciled|accepted|admitted|programmed"
    r"|resolved refs|established|deployed|installed|provisioned|applied|valid|up to date"
    r"|succeeded|success(ful)?|fulfilled|satisfied)$"
)
_GOOD_PHASE = regex(r"\b(running|active|bound|completed?|ok|green)$")
_BAD_PHASE = regex(r"\bwarn(ing)?$")
_NEGATION = regex(r"\b(no|not|non|without)\b")


class Sense(Enum):
    GOOD = auto()
    BAD = auto()
    BUSY = auto()


def words_of(text: Json) -> str:
    """`NotReady` and `NOT_READY` both give `not ready`."""
    return " ".join(_WORD.findall(text)).lower() if isinstance(text, str) else ""


def sense_of(text: Json, *, is_phase: bool = False) -> Sense | None:
    """As a condition, Running is false once the work is done, and Warning is only advice."""
    words = words_of(text)
    if bad := _BAD.search(words) or (is_phase and _BAD_PHASE.search(words)):
        return None if _NEGATION.search(words[: bad.start()]) else Sense.BAD
    if _GOOD.search(words) or (is_phase and _GOOD_PHASE.search(words)):
        return Sense.BAD if _NEGATION.search(words) else Sense.GOOD
    return Sense.BUSY if _BUSY.search(words) and not _NEGATION.search(words) else None


_NOT_KNOWN = "readiness is not known: {}; see --ready-when"
UNREPORTED = Status(State.UNKNOWN, _NOT_KNOWN.format("no controller reports it"))
_UNCLEAR = Status(State.UNKNOWN, _NOT_KNOWN.format("its status follows no known convention"))
_MAIN = (
    *("Stalled", "Reconciling", "Ready", "NotReady", "Degraded", "Failed", "Error"),
    *("Available", "Healthy", "Synced", "Reconciled", "Accepted", "Programmed", "ResolvedRefs"),
)
"""Of several that are against the object, the first is named."""
_PHASES = {"phase", "state", "status", "health"}
_NOT_THE_PRESENT = {"last", "previous", "history", "desired", "target"}
_ERRORS = ("error", "errorMessage", "failureReason", "failureMessage")
_COUNTS = ("readyReplicas", "availableReplicas", "updatedReplicas")
_NAME: Path = ("metadata", "name")


class _Sign(NamedTuple):
    sense: Sense | None
    """BUSY counts against the object only if nothing is GOOD."""
    path: Path
    text: str
    condition: Object


def custom(obj: Object) -> Status:
    status = as_map(obj.get("status"))
    if all(each in (None, "", [], {}) for each in status.values()):
        return UNREPORTED
    if is_behind(status, obj):
        return UNSEEN
    signs = _conditions(("status",), status)
    true = {e.condition["type"]: e for e in _current(signs, obj) if e.sense is Sense.GOOD}
    if "Ready" in true or "Available" in true:
        # What is only available may still lack something that it needs.
        needs = () if "Ready" in true else ("Fulfilled", "Satisfied")
        signs = [e for e in signs if (n := e.condition["type"]) in _MAIN or n.endswith(needs)]
    if "Ready" not in true:
        parts = list(_parts(status))
        signs += [*_fields(("status",), status), *_counts(obj)]
        signs += [each for part in parts for each in _conditions(*part)]
        if not any(each.sense is Sense.GOOD for each in _current(signs, obj)):
            signs += [each for part in parts for each in _fields(*part)]
    return _verdict(obj, signs, true.get("Ready"))


def prints_status(column_names: Iterable[str]) -> bool:
    """Whether a kind's columns in `kubectl get` show that a controller is meant to report."""
    return any(name.lower() in ("ready", "status", "phase") for name in column_names)


def awaiting_status(obj: Object) -> Status:
    """Takes the place of UNREPORTED if the object's kind prints a status."""
    reason = "it has no status yet, though its CRD prints one"
    return Status(State.WAITING, reason, override=_override(obj, _NAME))


def _verdict(obj: Object, signs: list[_Sign], ready: _Sign | None) -> Status:
    current = _current(signs, obj)
    good, bad, busy = (
        [e for e in current if e.sense is s] for s in (Sense.GOOD, Sense.BAD, Sense.BUSY)
    )
    dated = [each for each in current if observed_generation(each.condition) is not None]
    is_dated = observed_generation(obj["status"]) is not None
    if against := next(iter(bad or ([] if good else busy)), None):
        if against.path[1:3] == ("conditions", Item((("type", "Stalled"),))):
            undated = None if is_dated or against in dated else against.condition
            return Status(State.FAILED, _explained("Stalled", against.condition), undated)
        override = _override(obj, ready.path, "True") if ready else _override(obj, against.path)
        return Status(State.WAITING, against.text, override=override)
    # A stale condition says nothing against this version, but something has to speak for it.
    stale = {each.condition["type"] for each in signs if each not in current}
    is_confirmed = any(each in dated for each in ([ready] if ready else good))
    if ("Ready" in stale and not is_confirmed) or (stale and not (good or dated or is_dated)):
        return UNSEEN._replace(override=_override(obj, _NAME))
    if is_dated or is_confirmed:
        return READY
    if not good:
        return _UNCLEAR
    return Status(State.READY, undated=ready.condition if ready else obj["status"])


def _current(signs: list[_Sign], obj: Object) -> list[_Sign]:
    return [each for each in signs if not is_behind(each.condition, obj)]


def _override(obj: Object, path: Path, value: str = "*") -> str:
    ref = Ref.of(obj)
    return shlex.join(["--ready-when", f"{ref.kind}.{ref.group}:{spell(path)}={value}"])


def _parts(status: Object) -> Iterator[tuple[Path, Object]]:
    """The maps in the status, and those in its lists and maps, such as a route's `parents`."""
    for key, value in status.items():
        if key != "conditions" and _NOT_THE_PRESENT.isdisjoint(words_of(key).split()):
            yield ("status", key), as_map(value)
            yield from ((("status", key, n), as_map(e)) for n, e in enumerate(as_list(value)))
            yield from ((("status", key, k), as_map(e)) for k, e in as_map(value).items())


def _conditions(path: Path, part: Object) -> list[_Sign]:
    place = f" in {spell(path)}" if path[1:] else ""
    seen: Counter[str] = Counter()
    # Some controllers keep a log, in which the last entry of a type counts.
    latest = {}
    for each in map(as_map, as_list(part.get("conditions"))):
        name, value = str(each.get("type")), each.get("status")
        field = (*path, "conditions", Item((("type", name),), seen[name]), "status")
        seen[name] += 1
        if each.get("type") == name and value not in (None, ""):
            text = _explained(f"{name} is {value}{place}", each)
            latest[name] = _Sign(_sense(name, str(value), each.get("reason")), field, text, each)
    return [latest[name] for name in sorted(latest, key=lambda name: (*_MAIN, name).index(name))]


def _sense(name: str, value: str, reason: Json) -> Sense | None:
    sense = Sense.BAD if name == "Reconciling" else sense_of(name)
    if value == "True":
        return sense
    has_failed = sense is not Sense.BAD and sense_of(reason) is Sense.BAD
    return Sense.BAD if sense is Sense.GOOD or has_failed else None


def _fields(path: Path, part: Object) -> Iterator[_Sign]:
    for key, value in part.items():
        words, field = words_of(key).split(), (*path, key)
        if key in _ERRORS and value:
            yield _Sign(Sense.BAD, field, f"{spell(field)} is set", {})
        elif key in ("ready", "healthy") and isinstance(value, bool):
            yield _Sign(Sense.GOOD if value else Sense.BAD, field, f"{spell(field)} is false", {})
        elif _PHASES.intersection(words[-1:]) and _NOT_THE_PRESENT.isdisjoint(words):
            sense, text = sense_of(value, is_phase=True), f"{spell(field)} is {value}"
            yield _Sign(
                Sense.BAD if sense is Sense.BUSY else sense, field, _explained(text, part), {}
            )


def _counts(obj: Object) -> Iterator[_Sign]:
    status = obj["status"]
    replicas = as_map(obj.get("spec")).get("replicas", status.get("replicas"))
    wanted = dict.fromkeys(_COUNTS, replicas) | {
        "numberReady": status.get("desiredNumberScheduled")
    }
    for key, total in wanted.items():
        if isinstance(count := status.get(key), int) and isinstance(total, int):
            sense = Sense.GOOD if count >= total else Sense.BAD
            yield _Sign(sense, ("status", key), f"status.{key} is {count} of {total}", {})


def _explained(text: str, source: Object) -> str:
    return ": ".join(filter(None, [text, explanation(source)]))
