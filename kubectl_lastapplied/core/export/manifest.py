"""The manifest for a live object: what people set, in their own spelling where it is on record."""

from collections.abc import Collection
from dataclasses import dataclass

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED
from kubectl_lastapplied.core.config.labels import KEPT_BY_DELETE, PART_OF
from kubectl_lastapplied.core.config.manifests import is_raw_dump
from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.defaults import without_defaults
from kubectl_lastapplied.core.export.fields import FieldFilter
from kubectl_lastapplied.core.export.order import InOrder
from kubectl_lastapplied.core.merge.merge import COUNTERS, managed_part
from kubectl_lastapplied.core.merge.recreate import backup_of
from kubectl_lastapplied.core.model.fields import members, value_at, with_value
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import PERSISTENT_VOLUME, PVC, Ref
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
    omit,
    with_metadata,
    without_metadata,
)
from kubectl_lastapplied.core.ownership.placeholders import RESTARTED_AT, left_to_others
from kubectl_lastapplied.core.ownership.secret_record import revealed

_DELETION = ("deletionTimestamp", "deletionGracePeriodSeconds")
_POD_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute"}
    | {"tolerationSeconds": 300}
    for taint in ("not-ready", "unreachable")
]
_TOKEN_VOLUME = "kube-api-access-"
# An apply that drops what was allocated to these is refused.
_BOUND_FOR_GOOD = (("", "Pod"), ("batch", "Job"), PVC, PERSISTENT_VOLUME)


@dataclass(frozen=True)
class Export:
    manifest: Object
    """With a Secret's values under `data`."""
    in_doubt: list[Path]
    """Kept, though nobody owns them: they were forgotten, or else admission put them there."""
    placeholders: list[Path]
    """Blank as in the annotation, though somebody has filled them in."""


def export_of(
    live: Live,
    schema: Schema,
    *,
    is_autoscaled: bool = False,
    trusted: Collection[str] = (),
    whole_items: bool = False,
) -> Export:
    """Sifts the object's fields. What the `trusted` managers wrote counts as a person's.

    With `whole_items`, new items keep their defaults in a list that is replaced whole. Without
    them, kubectl sends that list on every apply and says `configured`.
    """
    content, last_applied = _content(live, schema), annotation.read_own(live)
    spelled, placeholders = _spelled(last_applied and revealed(last_applied, live), live, schema)
    field_filter = FieldFilter(
        live, schema, is_autoscaled=is_autoscaled, trusted=trusted, whole_items=whole_items
    )
    return Export(
        field_filter.filtered(content, spelled, placeholders), field_filter.in_doubt, placeholders
    )


def as_printed(export: Export, live: Live, schema: Schema, without: Collection[Path]) -> Object:
    """The finished manifest, less the doubtful fields that have proved to be nobody's."""
    manifest = export.manifest
    for path in reversed(list(without)):
        manifest = without_field(manifest, path, schema)
    if secrets.is_secret(live):
        manifest = with_string_data(manifest, annotation.read_own(live) or {})
    return InOrder(manifest)


def without_field(config: Object, path: Path, schema: Schema) -> Object:
    """Removes a field, and the map or list of entries around it if it was the last."""
    rest: Object = with_value(config, path, MISSING, schema)
    holder = schema.at(path[:-1])
    is_collection = holder.entries_stand_alone or holder.is_merged_list
    if len(path) > 1 and is_collection and value_at(rest, path[:-1], schema) in ({}, []):
        return without_field(rest, path[:-1], schema)
    return rest


def without_set_label(config: Object) -> Object:
    """The configuration without the label that makes it part of an ApplySet."""
    labels = as_map(dig(config, "metadata", "labels"))
    if PART_OF not in labels:
        return config
    rest = omit(labels, PART_OF)
    return with_metadata(config, labels=rest) if rest else without_metadata(config, "labels")


def with_string_data(secret: Object, model: Object) -> Object:
    """Moves back to `stringData` the values that the model has there, as far as they are text."""
    data, texts = dict(as_map(secret.get("data"))), {}
    for key in as_map(model.get("stringData")):
        if (text := secrets.as_text(data.get(key))) is not None:
            texts[key] = text
            del data[key]
    if not texts:
        return secret
    keeps_data = data or model.get("data") == {}
    return {**omit(secret, "data"), **({"data": data} if keeps_data else {}), "stringData": texts}


def _content(live: Live, schema: Schema) -> Object:
    content = _without_records(backup_of(live, schema))
    if Ref.of(live).group_kind == ("", "Pod"):
        return {**content, "spec": _before_admission(content["spec"])}
    return content


def _without_records(obj: Object) -> Object:
    annotations = omit(
        annotation.annotations_of(obj), LAST_APPLIED, COMMENTS, KEPT_BY_DELETE, *COUNTERS
    )
    obj = without_metadata(without_set_label(obj), "annotations", *_DELETION)
    return with_metadata(obj, annotations=annotations) if annotations else obj


def _before_admission(pod: Object) -> Object:
    """Without what every Pod is given, and is given again by a create or an update."""

    def without_token(holder: Object, name: str) -> Object:
        items = [e for e in as_list(holder.get(name)) if not e["name"].startswith(_TOKEN_VOLUME)]
        return {**holder, name: items} if items else omit(holder, name)

    pod = without_token(pod, "volumes")
    for name in pod.keys() & {"containers", "initContainers"}:
        pod[name] = [without_token(each, "volumeMounts") for each in pod[name]]
    tolerations = as_list(pod.get("tolerations"))
    for default in reversed(_POD_TOLERATIONS):
        tolerations = tolerations[:-1] if tolerations[-1:] == [default] else tolerations
    return {**pod, "tolerations": tolerations} if tolerations else omit(pod, "tolerations")


def _spelled(last_applied: Config | None, live: Live, schema: Schema) -> tuple[Object, list[Path]]:
    """The annotation's fields as they are now, and the placeholders among them."""
    if last_applied is None or _spells_nothing(last_applied):
        return {}, []
    spelled: Object = managed_part(last_applied, schema)
    changes = list(Comparison(live, schema).differences(spelled, live, extras=False))
    blanks = left_to_others(spelled, spelled, live, schema) if changes else []
    blanks = [
        p for p in blanks if p[-1] != RESTARTED_AT and value_at(spelled, p, schema) is not None
    ]
    for change in reversed(changes):
        if change.path in blanks:
            continue
        if change.after is MISSING and not isinstance(change.path[-1], int):
            spelled = without_field(spelled, change.path, schema)
        else:
            now = _still_there(change.before, change.after, schema, change.path, live)
            spelled = with_value(spelled, change.path, now, schema)
    return _without_records(spelled), blanks


def _spells_nothing(last_applied: Config) -> bool:
    """Whether a raw dump was applied. Our own record of one has no uid, so other marks count."""
    is_dump = is_raw_dump(last_applied) or (
        "status" in last_applied
        and (
            dig(last_applied, "status", "observedGeneration")
            or dig(last_applied, "spec", "clusterIPs")
        )
    )
    return bool(is_dump) and Ref.of(last_applied).group_kind not in _BOUND_FOR_GOOD


def _still_there(spelled: Json, live: Json, root: Schema, path: Path, obj: Live) -> Json:
    """What a changed value keeps of its old spelling: the fields and items that it still has."""
    schema = root.at(path)
    if isinstance(live, dict):
        kept = {k: v for k, v in as_map(spelled).items() if k in live}
        return {k: _still_there(v, live[k], root, (*path, k), obj) for k, v in kept.items()}
    if not isinstance(live, list):
        return live

    def likeness(item: Json) -> str:
        return annotation.encode(without_defaults(item, schema.items, (*path, 0), obj))

    if not schema.is_merged_list:
        written = {likeness(each): each for each in as_list(spelled)}
        return [written.get(likeness(item)) for item in live]
    old, new = members(as_list(spelled), schema), members(live, schema)
    return [
        _still_there(old[k], item, root, (*path, 0), obj) for k, item in new.items() if k in old
    ]
