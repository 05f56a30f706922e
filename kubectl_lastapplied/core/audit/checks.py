"""The audit's checks of one object."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, SERVER_FIELDS, SIZE_LIMIT
from kubectl_lastapplied.core.diff.drift import NOBODY_ELSE, DriftFilter, find_drift
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.fields import children, value_at
from kubectl_lastapplied.core.model.paths import Item, Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Config,
    Json,
    Live,
    Object,
    as_list,
    as_map,
    dig,
    without_metadata,
)
from kubectl_lastapplied.core.ownership import replicas
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    SERVER_SIDE_MANAGER,
    managers_of,
)

NEED_WHOLE_OBJECT = frozenset({"drift", "secret-data", "ambiguous-key"})


class Surroundings(Protocol):
    """What the checks need to know beyond the object. Each is asked only when it matters."""

    def serves(self, api_version: str, kind: str) -> bool: ...
    def in_version(self, live: Live, api_version: str) -> tuple[Live, Schema]: ...
    def autoscaler_of(self, ref: Ref) -> str | None: ...


@dataclass(frozen=True)
class Subject:
    """One object under audit."""

    live: Live
    last_applied: Config
    drift_filter: DriftFilter
    world: Surroundings

    @cached_property
    def ref(self) -> Ref:
        return Ref.of(self.live)

    @property
    def name(self) -> str:
        """As a word of a remedy."""
        return shlex.quote(self.ref.label)

    @cached_property
    def is_served(self) -> bool:
        """Whether the server has the API version of the last-applied configuration."""
        named = Ref.of(self.last_applied).api_version
        return named == self.ref.api_version or bool(
            named and self.world.serves(named, self.ref.kind)
        )

    @cached_property
    def as_applied(self) -> tuple[Live, Schema]:
        return self.world.in_version(self.live, Ref.of(self.last_applied).api_version)


class Fault(NamedTuple):
    """What a check found, and the command that mends it."""

    message: str
    command: str
    path: Path = ()
    change: Change | None = None
    program: str = "kubectl lastapplied"


Check = Callable[[Subject], Iterator[Fault]]


def _is_applied_server_side(live: Object) -> bool:
    """The server then merges lists by all their keys, and drops an annotation that cannot fit."""
    managers = managers_of(live)
    # After a move, the client-side manager is left owning the annotation and nothing else.
    is_mixed = any(
        m.name == CLIENT_SIDE_MANAGER and set(m.fields) - {"f:metadata"} for m in managers
    )
    return not is_mixed and any(
        m.is_server_side and m.name == SERVER_SIDE_MANAGER for m in managers
    )


def mended(last_applied: Config, checks: list[str]) -> Config:
    """Returns the configuration without the faults of these checks."""
    config: Object = last_applied
    if "nested" in checks:
        config = annotation.with_annotation(config, LAST_APPLIED, None)
    if "server-fields" in checks:
        config = without_metadata(config, *_server_fields_in(config))
    return Config(config)


def _server_fields_in(config: Object) -> list[str]:
    return [name for name in SERVER_FIELDS if dig(config, "metadata", name) is not None]


def _near_limit(subject: Subject) -> Iterator[Fault]:
    size = annotation.annotations_size(subject.live)
    if size <= SIZE_LIMIT * 0.8:
        return
    message = f"its annotations take {size * 100 // SIZE_LIMIT}% of the 256 KiB allowed"
    annotations = annotation.annotations_of(subject.live)
    largest = max(annotations, key=lambda key: len(annotations[key]))
    if largest != LAST_APPLIED:
        command = f"annotate {subject.name} {shlex.quote(f'{largest}-')}"
        yield Fault(message, command, ("metadata", "annotations", largest), program="kubectl")
    elif not _is_applied_server_side(subject.live):
        yield Fault(message, "apply --server-side -f FILE")


def _unserved_api(subject: Subject) -> Iterator[Fault]:
    if not subject.is_served:
        message = annotation.unserved(Ref.of(subject.last_applied).api_version)
        yield Fault(message, "set -f FILE", ("apiVersion",))


def _nested(subject: Subject) -> Iterator[Fault]:
    if LAST_APPLIED in annotation.annotations_of(subject.last_applied):
        path = ("metadata", "annotations", LAST_APPLIED)
        yield Fault("the annotation holds a copy of itself", f"audit {subject.name} --fix", path)


def _server_fields(subject: Subject) -> Iterator[Fault]:
    if names := _server_fields_in(subject.last_applied):
        message = f"the annotation holds {', '.join(names)}, which the server sets"
        yield Fault(message, f"audit {subject.name} --fix", ("metadata", names[0]))


def _secret_data(subject: Subject) -> Iterator[Fault]:
    live, last_applied = subject.live, subject.last_applied
    data = as_map(secrets.as_stored(last_applied).get("data")) if secrets.is_secret(live) else {}
    held = {key: secrets.decoded(value) for key, value in data.items() if value}
    if not held:
        return
    message = "the annotation holds the Secret's values"
    if rotated := [
        key for key in held if secrets.decoded(dig(live, "data", key) or "") != held[key]
    ]:
        message += f"; since rotated: {', '.join(rotated)}"
    fields = [name for name in secrets.VALUE_FIELDS if last_applied.get(name)]
    flags = " ".join(f"--field {name}" for name in fields)
    yield Fault(message, f"forget {subject.name} {flags}", (fields[0],))


def _scaled_field(subject: Subject) -> Iterator[Fault]:
    if dig(subject.last_applied, *replicas.REPLICAS) is None:
        return
    scaler = subject.world.autoscaler_of(subject.ref)
    if scaler := scaler or replicas.last_scaler_of(subject.live, subject.last_applied):
        message = f"apply sets replicas, while {scaler} scales the object"
        yield Fault(message, f"forget {subject.name} --field spec.replicas", replicas.REPLICAS)


def _ambiguous_key(subject: Subject) -> Iterator[Fault]:
    if not subject.is_served or subject.as_applied[1].custom:
        return
    live, root = subject.as_applied
    for path in _ambiguous_lists(subject.last_applied, live, root, ()):
        if _is_applied_server_side(live):
            return
        schema = root.at(path)
        lists = [value_at(obj, path, root) for obj in (subject.last_applied, live)]
        steps = [step for items in lists for step in children(items, schema)]
        # The server tells ports apart by protocol too, but refuses items that are true repeats.
        has_repeats = any(isinstance(step, Item) and step.occurrence for step in steps)
        yield Fault(
            f"items share a {schema.merge_key}, so kubectl apply will mis-merge this list",
            f"edit {subject.name} --apply" if has_repeats else "apply --server-side -f FILE",
            path,
        )


def _drift(subject: Subject) -> Iterator[Fault]:
    if not subject.is_served:
        return
    is_annotated = LAST_APPLIED in annotation.annotations_of(subject.live)
    for change in find_drift(subject.last_applied, *subject.as_applied, subject.drift_filter):
        is_added, is_removed = change.before is MISSING, change.after is MISSING
        verb = "added" if is_added else "removed" if is_removed else "changed"
        # Without a record of old values, a change looks like an addition.
        message = f"{verb if is_annotated else 'set'} outside apply"
        if change.manager:
            message += f" by {change.manager}" + (f" at {change.time}" if change.time else "")
        command = (
            "apply -f FILE" if is_annotated else "apply --server-side --force-conflicts -f FILE"
        )
        if is_added and is_annotated:
            # Apply leaves an added field alone, so it has to be adopted before it can be dropped.
            command = f"edit {subject.name} --apply"
            command += " --show-secrets" if secrets.is_secret(subject.live) else ""
        yield Fault(NOBODY_ELSE if change.is_own else message, command, change.path, change)


OF_ANY_OBJECT: dict[str, Check] = {"near-limit": _near_limit}
OF_STAND_IN: dict[str, Check] = {"drift": _drift}
OF_OWN_ANNOTATION: dict[str, Check] = {
    "unserved-api": _unserved_api,
    "nested": _nested,
    "server-fields": _server_fields,
    "secret-data": _secret_data,
    "scaled-field": _scaled_field,
    "ambiguous-key": _ambiguous_key,
    "drift": _drift,
}


def _ambiguous_lists(last_applied: Json, live: Json, schema: Schema, path: Path) -> Iterator[Path]:
    if isinstance(last_applied, list) and (key := schema.merge_key):
        for items in (last_applied, as_list(live)):
            if len(items) > 1 and len({str(dig(item, key)) for item in items}) < len(items):
                yield path
                break
    if isinstance(last_applied, list) and not (
        schema.has_merge_strategy and any(map(_has_list, last_applied))
    ):
        return
    there = children(live, schema)
    for step, child in children(last_applied, schema).items():
        if isinstance(child, dict | list):
            below = schema.below(step)
            if below.merge_key or below.properties:
                yield from _ambiguous_lists(child, there.get(step), below, (*path, step))


def _has_list(item: Json) -> bool:
    """Spares naming every port and variable in a cluster only to find nothing inside them."""
    return any(isinstance(value, list) or _has_list(value) for value in as_map(item).values())
