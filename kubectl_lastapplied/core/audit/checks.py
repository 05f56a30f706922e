"""The audit's checks of one object."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from kubectl_lastapplied.core.audit.findings import Finding
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, SERVER_FIELDS, SIZE_LIMIT
from kubectl_lastapplied.core.diff.drift import Ignored, find_drift
from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.fields import children, schema_below, schemas_along, value_at
from kubectl_lastapplied.core.model.paths import Item, Path, spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    MISSING,
    Json,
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
    def in_version(self, live: Object, api_version: str) -> tuple[Object, Schema]: ...
    def autoscaler_of(self, ref: Ref) -> str | None: ...


@dataclass(frozen=True)
class Place:
    """The cluster being audited, and the flags with which a remedy reaches it."""

    context: str
    flags: tuple[str, ...] = ()


def origin_of(live: Object) -> str:
    """Who looks after an object that has no annotation of its own."""
    managers = managers_of(live)
    labels = as_map(dig(live, "metadata", "labels"))
    is_helm = "Helm" in (labels.get("app.kubernetes.io/managed-by"), labels.get("heritage"))
    if is_helm or any(manager.name == "helm" for manager in managers):
        return "helm"
    if is_controllers_copy(live):
        return "controller"
    if any(manager.is_server_side for manager in managers):
        return "server-side"
    return "hand" if any(manager.is_declarative for manager in managers) else "system"


def is_controllers_copy(live: Object) -> bool:
    return bool(dig(live, "metadata", "ownerReferences")) or any(
        manager.name == "kube-controller-manager"
        for manager in managers_of(live)
        if manager.owns("metadata", "annotations", LAST_APPLIED)
    )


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


def mended(config: Object, checks: list[str]) -> Object:
    if "nested" in checks:
        config = annotation.with_annotation(config, LAST_APPLIED, None)
    if "server-fields" in checks:
        config = without_metadata(config, *_server_fields_in(config))
    return config


def _server_fields_in(config: Object) -> list[str]:
    return [name for name in SERVER_FIELDS if dig(config, "metadata", name) is not None]


class Inspection:
    def __init__(
        self,
        live: Object,
        place: Place,
        checks: frozenset[str],
        ignored: Ignored,
        world: Surroundings,
    ) -> None:
        self._live = live
        self._ref = Ref.of(live)
        self._place = place
        self._checks = checks
        self._ignored = ignored
        self._world = world
        self._is_applied = bool(annotation.annotations_of(live).get(LAST_APPLIED))

    @property
    def origin(self) -> str:
        """Final once the findings have been read."""
        return "applied" if self._is_applied else origin_of(self._live)

    def findings(self) -> Iterator[Finding]:
        return (finding for finding in self._all() if finding.check in self._checks)

    def _all(self) -> Iterator[Finding]:
        try:
            last = annotation.read(self._live)
        except Failure:
            yield self._finding("corrupt", "the annotation is not a JSON object", "set -f FILE")
        else:
            if last is None:
                if "missing" in self._checks and origin_of(self._live) == "hand":
                    message = "made by hand with kubectl, so apply cannot tell what to remove"
                    yield self._finding("missing", message, "set --create-annotation -f FILE")
            elif annotation.describes(last, self._ref):
                yield from self._of_own_annotation(last)
            elif is_controllers_copy(self._live):
                self._is_applied = False
                return
            else:
                yield self._finding("mismatch", f"the annotation {subject_of(last)}", "set -f FILE")
        if (size := annotation.annotations_size(self._live)) > SIZE_LIMIT * 0.8:
            yield from self._near_limit(size)

    def _near_limit(self, size: int) -> Iterator[Finding]:
        message = f"its annotations take {size * 100 // SIZE_LIMIT}% of the 256 KiB allowed"
        annotations = annotation.annotations_of(self._live)
        largest = max(annotations, key=lambda key: len(annotations[key]))
        if largest != LAST_APPLIED:
            remedy = f"annotate {self._target()} {shlex.quote(f'{largest}-')}"
            path = ("metadata", "annotations", largest)
            yield self._finding("near-limit", message, remedy, path, program="kubectl")
        elif not _is_applied_server_side(self._live):
            yield self._finding("near-limit", message, "apply --server-side -f FILE")

    def _of_own_annotation(self, last: Object) -> Iterator[Finding]:
        api_version = str(last.get("apiVersion") or "")
        if api_version != self._ref.api_version and not (
            api_version and self._world.serves(api_version, self._ref.kind)
        ):
            message = unserved(api_version)
            yield self._finding("unserved-api", message, "set -f FILE", ("apiVersion",))
            api_version = ""
        if LAST_APPLIED in annotation.annotations_of(last):
            path: Path = ("metadata", "annotations", LAST_APPLIED)
            yield self._finding(
                "nested", "the annotation holds a copy of itself", self._fix(), path
            )
        if recorded := _server_fields_in(last):
            message = f"the annotation holds {', '.join(recorded)}, which the server sets"
            yield self._finding("server-fields", message, self._fix(), ("metadata", recorded[0]))
        if secrets.is_secret(self._live):
            yield from self._of_secret(last)
        if "scaled-field" in self._checks and dig(last, *replicas.REPLICAS) is not None:
            scaler = self._world.autoscaler_of(self._ref) or replicas.last_scaler_of(
                self._live, last
            )
            if scaler:
                message = f"apply sets replicas, while {scaler} scales the object"
                remedy = f"forget {self._target()} --field spec.replicas"
                yield self._finding("scaled-field", message, remedy, replicas.REPLICAS)
        if api_version and self._checks & {"drift", "ambiguous-key"}:
            live, schema = self._world.in_version(self._live, api_version)
            if "ambiguous-key" in self._checks and not schema.custom:
                for path in _ambiguous_lists(last, live, schema, ()):
                    if not _is_applied_server_side(live):
                        yield self._of_ambiguous_list(path, last, live, schema)
            if "drift" in self._checks:
                yield from map(self._of_drift, find_drift(last, live, schema, self._ignored))

    def _of_ambiguous_list(self, path: Path, last: Object, live: Object, root: Schema) -> Finding:
        schema = schemas_along(root, path)[-1]
        message = f"items share a {schema.merge_key}, so kubectl apply will mis-merge this list"
        steps = [
            step for obj in (last, live) for step in children(value_at(obj, path, root), schema)
        ]
        # The server tells ports apart by protocol too, but refuses items that are true repeats.
        has_repeats = any(isinstance(step, Item) and step.occurrence for step in steps)
        remedy = f"edit {self._target()} --apply" if has_repeats else "apply --server-side -f FILE"
        return self._finding("ambiguous-key", message, remedy, path)

    def _of_secret(self, last: Object) -> Iterator[Finding]:
        held = {k: v for k, v in as_map(secrets.as_stored(last).get("data")).items() if v}
        if not held:
            return
        message = "the annotation holds the Secret's values"
        if rotated := [key for key in held if dig(self._live, "data", key) != held[key]]:
            message += f"; since rotated: {', '.join(rotated)}"
        fields = [name for name in secrets.VALUE_FIELDS if last.get(name)]
        remedy = f"forget {self._target()} " + " ".join(f"--field {name}" for name in fields)
        yield self._finding("secret-data", message, remedy, (fields[0],))

    def _of_drift(self, change: Change) -> Finding:
        added, removed = change.before is MISSING, change.after is MISSING
        message = f"{'added' if added else 'removed' if removed else 'changed'} outside apply"
        if change.manager:
            message += f" by {change.manager}" + (f" at {change.time}" if change.time else "")
        # Apply leaves an added field alone, so it has to be adopted before it can be dropped.
        remedy = f"edit {self._target()} --apply" if added else "apply -f FILE"
        if added and secrets.is_secret(self._live):
            remedy += " --show-secrets"
        return self._finding("drift", message, remedy, change.path, change)

    def _target(self) -> str:
        return shlex.quote(self._ref.label)

    def _fix(self) -> str:
        return f"audit {self._target()} --fix"

    def _finding(
        self,
        check: str,
        message: str,
        command: str,
        path: Path = (),
        change: Change | None = None,
        program: str = "kubectl lastapplied",
    ) -> Finding:
        namespace = ("-n", self._ref.namespace) if self._ref.namespace else ()
        remedy = f"{program} {command} {shlex.join([*namespace, *self._place.flags])}".rstrip()
        manager, time = (change.manager, change.time) if change else (None, None)
        context = self._place.context
        return Finding(self._ref, context, check, message, remedy, spell(path), manager, time)


def subject_of(config: Object) -> str:
    ref = Ref.of(config)
    return f"describes {ref.described}" if ref.kind and ref.name else "names no object"


def unserved(api_version: str) -> str:
    if not api_version:
        return "the annotation has no apiVersion"
    return f"{api_version} is no longer served, so the source file is probably stale"


def _ambiguous_lists(last: Json, live: Json, schema: Schema, path: Path) -> Iterator[Path]:
    if isinstance(last, list) and (key := schema.merge_key):
        for items in (last, as_list(live)):
            if len(items) > 1 and len({str(dig(item, key)) for item in items}) < len(items):
                yield path
                break
    if isinstance(last, list) and not (schema.has_merge_strategy and any(map(_has_list, last))):
        return
    there = children(live, schema)
    for step, child in children(last, schema).items():
        if isinstance(child, dict | list):
            below = schema_below(schema, step)
            if below.merge_key or below.properties:
                yield from _ambiguous_lists(child, there.get(step), below, (*path, step))


def _has_list(item: Json) -> bool:
    """Spares naming every port and variable in a cluster only to find nothing inside them."""
    return any(isinstance(value, list) or _has_list(value) for value in as_map(item).values())
