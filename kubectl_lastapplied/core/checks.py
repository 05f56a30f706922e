"""The audit's checks of one object."""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Protocol

from kubectl_lastapplied.core import annotation, scaling, secrets
from kubectl_lastapplied.core.annotation import LAST_APPLIED, SERVER_FIELDS, SIZE_LIMIT
from kubectl_lastapplied.core.changes import Change
from kubectl_lastapplied.core.drift import Ignored, find_drift
from kubectl_lastapplied.core.errors import Failure
from kubectl_lastapplied.core.fields import children, schema_below
from kubectl_lastapplied.core.findings import Finding
from kubectl_lastapplied.core.identity import Ref
from kubectl_lastapplied.core.ownership import managers_of
from kubectl_lastapplied.core.paths import Path, spell
from kubectl_lastapplied.core.schema import Schema
from kubectl_lastapplied.core.values import MISSING, Json, Object, as_map, dig, without_metadata

NEED_WHOLE_OBJECT = frozenset({"drift", "secret-data", "ambiguous-key"})


class Surroundings(Protocol):
    """What the checks need to know beyond the object. Each is asked only when it matters."""

    def serves(self, api_version: str, kind: str) -> bool: ...
    def in_version(self, live: Object, api_version: str) -> tuple[Object, Schema]: ...
    def autoscaler_of(self, ref: Ref) -> str | None: ...


def origin_of(live: Object) -> str:
    """Who looks after an object that has no annotation."""
    managers = managers_of(live)
    labels = as_map(dig(live, "metadata", "labels"))
    is_helm = "Helm" in (labels.get("app.kubernetes.io/managed-by"), labels.get("heritage"))
    if is_helm or any(manager.name == "helm" for manager in managers):
        return "helm"
    if dig(live, "metadata", "ownerReferences"):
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
        context: str,
        checks: frozenset[str],
        ignored: Ignored,
        world: Surroundings,
    ) -> None:
        self._live = live
        self._ref = Ref.of(live)
        self._context = context
        self._checks = checks
        self._ignored = ignored
        self._world = world

    def findings(self) -> Iterator[Finding]:
        return (finding for finding in self._all() if finding.check in self._checks)

    def _all(self) -> Iterator[Finding]:
        size = annotation.annotations_size(self._live)
        if size > SIZE_LIMIT * 0.8:
            message = f"its annotations take {size * 100 // SIZE_LIMIT}% of the 256 KiB allowed"
            yield self._finding("near-limit", message, "apply --server-side -f FILE")
        try:
            last = annotation.read(self._live)
        except Failure:
            yield self._finding("corrupt", "the annotation is not a JSON object", "set -f FILE")
            return
        if last is None:
            if "missing" in self._checks and origin_of(self._live) == "hand":
                message = "made by hand with kubectl, so apply cannot tell what to remove"
                yield self._finding("missing", message, "set --create-annotation -f FILE")
        elif annotation.describes(last, self._ref):
            yield from self._of_own_annotation(last)
        elif not is_controllers_copy(self._live):
            message = f"the annotation describes {Ref.of(last).described}"
            yield self._finding("mismatch", message, "set -f FILE")

    def _of_own_annotation(self, last: Object) -> Iterator[Finding]:
        api_version = Ref.of(last).api_version
        if api_version != self._ref.api_version and not self._world.serves(
            api_version, last["kind"]
        ):
            message = f"{api_version} is no longer served, so the source file is probably stale"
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
        if "scaled-field" in self._checks and dig(last, *scaling.REPLICAS) is not None:
            scaler = self._world.autoscaler_of(self._ref) or scaling.last_scaler_of(self._live)
            if scaler:
                message = f"apply sets replicas, while {scaler} scales the object"
                remedy = f"forget {self._target()} --field spec.replicas"
                yield self._finding("scaled-field", message, remedy, scaling.REPLICAS)
        if api_version and self._checks & {"drift", "ambiguous-key"}:
            live, schema = self._world.in_version(self._live, api_version)
            if "ambiguous-key" in self._checks and not schema.custom:
                for path, key in _ambiguous_lists(last, live, schema, ()):
                    message = f"items share a {key}, so kubectl apply will mis-merge this list"
                    yield self._finding("ambiguous-key", message, "apply -f FILE", path)
            if "drift" in self._checks:
                yield from map(self._of_drift, find_drift(last, live, schema, self._ignored))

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
        return self._finding("drift", message, remedy, change.path, change)

    def _target(self) -> str:
        return shlex.quote(self._ref.label)

    def _fix(self) -> str:
        return f"audit {self._target()} --fix"

    def _finding(
        self, check: str, message: str, command: str, path: Path = (), change: Change | None = None
    ) -> Finding:
        remedy = f"kubectl lastapplied {command}"
        if self._ref.namespace:
            remedy += f" -n {shlex.quote(self._ref.namespace)}"
        if self._context:
            remedy += f" --context {shlex.quote(self._context)}"
        manager, time = (change.manager, change.time) if change else (None, None)
        return Finding(self._ref, self._context, check, message, remedy, spell(path), manager, time)


def _ambiguous_lists(
    last: Json, live: Json, schema: Schema, path: Path
) -> Iterator[tuple[Path, str]]:
    if isinstance(last, list) and schema.merge_key:
        for items in (last, live if isinstance(live, list) else []):
            counts = Counter(str(dig(item, schema.merge_key)) for item in items)
            if len(counts) < len(items):
                yield path, schema.merge_key
                break
    if isinstance(last, dict) or schema.has_merge_strategy:
        there = children(live, schema)
        for step, child in children(last, schema).items():
            if isinstance(child, dict | list):
                below = schema_below(schema, step)
                yield from _ambiguous_lists(child, there.get(step), below, (*path, step))
