"""The audit's checks of one object."""

import shlex
from collections.abc import Iterator
from functools import lru_cache

from kubectl_lastapplied.core.audit.api_versions import deprecated_api, unserved_api
from kubectl_lastapplied.core.audit.drift import autoscaler, drift, forgetting_replicas
from kubectl_lastapplied.core.audit.findings import Severity
from kubectl_lastapplied.core.audit.subject import Check, Fault, Subject
from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED, SERVER_FIELDS, SIZE_LIMIT
from kubectl_lastapplied.core.model.fields import children, value_at
from kubectl_lastapplied.core.model.paths import Item, Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Config,
    Json,
    Object,
    as_list,
    as_map,
    dig,
    without_metadata,
)
from kubectl_lastapplied.core.ownership.managers import (
    CLIENT_SIDE_MANAGER,
    SERVER_SIDE_MANAGER,
    annotation_keeper,
    managers_of,
)
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

NEED_WHOLE_OBJECT = frozenset({"drift", "secret-data", "ambiguous-key"})
NEAR_LIMIT = SIZE_LIMIT * 0.8
_KAPP_COPY = "kapp.k14s.io/original"
_STAY_SERVER_SIDE = "apply it with --server-side from now on"


def _is_applied_server_side(live: Object) -> bool:
    """The server then merges lists by all their keys, and drops an annotation that cannot fit."""
    if annotation_keeper(live):
        return True
    managers = managers_of(live)
    # After a move, the client-side manager is left owning the annotation and nothing else.
    is_mixed = any(
        m.name == CLIENT_SIDE_MANAGER and set(m.fields) - {"f:metadata"} for m in managers
    )
    return not is_mixed and any(
        m.is_server_side and m.name == SERVER_SIDE_MANAGER for m in managers
    )


def fixed_config(last_applied: Config, checks: list[str]) -> Config:
    """Returns the configuration without the faults of these checks."""
    config: Object = last_applied
    if "nested" in checks:
        config = annotation.with_annotation(config, LAST_APPLIED, None)
    if "server-fields" in checks:
        config = without_metadata(config, *_server_fields_in(config))
    return Config(config)


def _server_fields_in(config: Object) -> list[str]:
    metadata = as_map(config.get("metadata"))
    return [name for name in SERVER_FIELDS if metadata.get(name) is not None]


def _near_limit(subject: Subject) -> Iterator[Fault]:
    size = annotation.annotations_size(subject.live)
    if size <= NEAR_LIMIT:
        return
    message = f"its annotations take {size * 100 // SIZE_LIMIT}% of the 256 KiB allowed"
    annotations = subject.annotations
    largest = max(annotations, key=lambda key: len(annotations[key]))
    if largest != LAST_APPLIED:
        advice = "stop whatever writes that annotation, the manifest included"
        path = ("metadata", "annotations", largest)
        yield Fault(message, _unannotate(subject, largest), advice, path)
    elif not _is_applied_server_side(subject.live):
        yield Fault(message, subject.server_side_apply(), _STAY_SERVER_SIDE)


def _unannotate(subject: Subject, key: str) -> str:
    return subject.command(f"annotate {subject.name} {shlex.quote(f'{key}-')}", "kubectl")


def _saved_from_get(subject: Subject, message: str, path: Path) -> Fault:
    """One cause gives both findings, so one remedy fixes both."""
    checks = ",".join(c for c in ("nested", "server-fields") if c in subject.settings.checks)
    advice = "take that out of the manifest, which was saved from `kubectl get`"
    return Fault(
        message, subject.command(f"audit {subject.name} --fix --check {checks}"), advice, path
    )


def _nested(subject: Subject) -> Iterator[Fault]:
    if LAST_APPLIED in annotation.annotations_of(subject.last_applied):
        path = ("metadata", "annotations", LAST_APPLIED)
        yield _saved_from_get(subject, "the annotation holds a copy of itself", path)


def _server_fields(subject: Subject) -> Iterator[Fault]:
    if names := _server_fields_in(subject.last_applied):
        message = f"the annotation holds {', '.join(names)}, which the server sets"
        yield _saved_from_get(subject, message, ("metadata", names[0]))


def _secret_data(subject: Subject) -> Iterator[Fault]:
    live = subject.live
    if not secrets.is_secret(live):
        return
    last_applied = annotation.read_own(live) or Config({})
    if held := _values_in(last_applied):
        message = "the annotation holds the Secret's values"
        if rotated := [
            key for key in held if secrets.decoded(dig(live, "data", key) or "") != held[key]
        ]:
            message += f"; since rotated: {', '.join(rotated)}"
        field = next(name for name in secrets.VALUE_FIELDS if last_applied.get(name))
        advice = "apply it with this plugin from now on: `kubectl apply` records the values again"
        remedy = subject.command(f"audit {subject.name} --fix --check secret-data")
        yield Fault(message, remedy, advice, (field,))
    copy = subject.annotations.get(_KAPP_COPY)
    if _values_in(annotation.read_if_sound(annotation.with_annotation({}, LAST_APPLIED, copy))):
        yield Fault(
            "kapp's copy of the manifest holds the Secret's values",
            _unannotate(subject, _KAPP_COPY),
            'add the annotation kapp.k14s.io/disable-original: "" to the manifest',
            ("metadata", "annotations", _KAPP_COPY),
            severity=Severity.INFO,
        )


def _values_in(secret: Object | None) -> Object:
    data = as_map(secrets.as_stored(secret or {}).get("data"))
    return {
        key: secrets.decoded(value) for key, value in data.items() if value and type(value) is str
    }


def _scaled_field(subject: Subject) -> Iterator[Fault]:
    if dig(subject.last_applied, *REPLICAS) is not None and (scaler := autoscaler(subject)):
        message = f"apply sets replicas, but the count is decided by {scaler}"
        yield forgetting_replicas(subject, message)


def _ambiguous_key(subject: Subject) -> Iterator[Fault]:
    if not subject.serves(subject.applied_version):
        subject.unchecked.append(("ambiguous-key", ()))
        return
    live, root = subject.as_applied
    for path in [] if root.custom else ambiguous_lists(subject.last_applied, live, root):
        if _is_applied_server_side(live):
            return
        schema = root.at(path)
        lists = [value_at(obj, path, root) for obj in (subject.last_applied, live)]
        steps = [step for items in lists for step in children(items, schema)]
        remedy, advice = subject.server_side_apply(), _STAY_SERVER_SIDE
        # The server tells ports apart by protocol too, but refuses items that are true repeats.
        if any(isinstance(step, Item) and step.occurrence for step in steps):
            remedy = subject.command(f"edit {subject.name} --apply")
            advice = "delete the repeated item in the editor, and in the manifest too"
        message = f"items share a {schema.merge_key}, so kubectl apply will mis-merge this list"
        yield Fault(message, remedy, advice, path)


OF_API_VERSIONS: dict[str, Check] = {"unserved-api": unserved_api, "deprecated-api": deprecated_api}
OF_ANY_OBJECT = {"secret-data": _secret_data, "near-limit": _near_limit} | OF_API_VERSIONS
# In the order in which the remedies can be run: a server-side apply conflicts with drift.
OF_OWN_ANNOTATION: dict[str, Check] = {
    "nested": _nested,
    "server-fields": _server_fields,
    "secret-data": _secret_data,
    "drift": drift,
    "scaled-field": _scaled_field,
    "ambiguous-key": _ambiguous_key,
} | OF_ANY_OBJECT


def ambiguous_lists(last_applied: Json, live: Json, schema: Schema, path: Path = ()) -> list[Path]:
    """Looks at each list of the configuration, and at the same list in the live object."""
    found: list[Path] = []
    if isinstance(last_applied, dict):
        fields, there = _fields_with_lists(schema), as_map(live)
        for name, child in last_applied.items():
            if name in fields:
                found += ambiguous_lists(child, there.get(name), fields[name], (*path, name))
    elif isinstance(last_applied, list) and (key := schema.merge_key):
        if _share(last_applied, key) or _share(as_list(live), key):
            found.append(path)
        # Spares naming every port and variable in a cluster only to find nothing inside them.
        fields = _fields_with_lists(schema.items)
        if schema.has_merge_strategy and any(fields.keys() & as_map(e) for e in last_applied):
            there = children(live, schema)
            for step, item in children(last_applied, schema).items():
                found += ambiguous_lists(item, there.get(step), schema.items, (*path, step))
    return found


def _share(items: list[Json], key: str) -> bool:
    return len(items) > 1 and len({str(dig(item, key)) for item in items}) < len(items)


@lru_cache(maxsize=4096)
def _fields_with_lists(schema: Schema) -> dict[str, Schema]:
    """The fields that are a keyed list, or have fields that may be."""
    fields = {name: schema.field(name) for name in schema.properties}
    return {name: each for name, each in fields.items() if each.merge_key or each.properties}
