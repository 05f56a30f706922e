"""A Secret's last-applied annotation, which has its keys and none of its values.

Each value is recorded as `{"masked":"value"}`. Whoever changes a value becomes its owner in
managedFields, so a key that the applier still owns has the value that was applied. `with_record`
writes the annotation and those owners, and `revealed` reads the two together.
"""

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.model.fields import with_values
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.model.values import (
    Config,
    Mask,
    Object,
    as_map,
    dig,
    same,
    with_metadata,
)
from kubectl_lastapplied.core.ownership import fieldset
from kubectl_lastapplied.core.ownership.fieldset import FieldSet, difference, union
from kubectl_lastapplied.core.ownership.managers import managers_of

_ANNOTATION = fieldset.of_field("metadata", "annotations", LAST_APPLIED)


def revealed(config: Config, live: Object) -> Config:
    """Returns the recorded configuration with the live value of each key that has not drifted."""
    if not secrets.is_secret(live) or not secrets.masked_paths(config):
        return config
    found = {}
    for path in secrets.masked_paths(config):
        value = dig(live, "data", str(path[1]))
        is_known = value is not None and _is_as_applied(str(path[1]), live)
        if is_known and path[0] == "stringData":
            value = secrets.as_text(value)
        found[path] = value if is_known and value is not None else Mask()
    return Config(with_values(config, found, UNKNOWN))


def with_file_values(last_applied: Config, file: Object) -> Config:
    """Takes the file's word for the values that are not on record, where it has those keys."""
    given = as_map(secrets.as_stored(file).get("data"))
    known = {
        path: given[key] if field == "data" else secrets.as_text(given[key])
        for path in secrets.masked_paths(last_applied)
        for field, key in [map(str, path)]
        if isinstance(given.get(key), str)
    }
    return Config(with_values(last_applied, known, UNKNOWN))


def _is_as_applied(key: str, live: Object) -> bool:
    """A server-side apply of `stringData` overwrites a value without taking it from its owner."""
    managers = managers_of(live)
    if any(each.owns("stringData", key) and not each.is_applier() for each in managers):
        return False
    return not managers or any(
        each.is_applier() and (each.owns("data", key) or each.owns("stringData", key))
        for each in managers
    )


def with_record(wanted: Object, config: Config, live: Object | None, manager: str) -> Object:
    """Returns the object with `config` as its last-applied configuration.

    This is the one way to write the annotation. An annotation that already says the same, in
    whatever bytes, is left as it is.
    """
    recorded = secrets.for_annotation(config)
    old = annotation.read_if_sound(live or {})
    if old is None or not same(annotation.completed(old, Ref.of(config).namespace), recorded):
        wanted = annotation.with_annotation(wanted, LAST_APPLIED, annotation.encode(recorded))
    if live is None or not secrets.is_secret(live):
        return wanted
    return _with_owners(wanted, config, live, manager)


def without_values(obj: Object, manager: str) -> Object:
    """Returns an old copy of a Secret as it may be written back: with its annotation masked."""
    config = annotation.read_if_sound(obj) if secrets.is_secret(obj) else None
    if config is None or same(config, secrets.for_annotation(config)):
        return obj
    return with_record(obj, revealed(config, obj), obj, manager)


def _with_owners(wanted: Object, config: Config, live: Object, name: str) -> Object:
    """Makes the applier own exactly those keys whose value is the configuration's."""
    given, stored = (as_map(each.get("data")) for each in (secrets.as_stored(config), wanted))
    keys = [key for key in given if key in stored and given[key] is not None]
    equal = [key for key in keys if secrets.is_same_value(given[key], stored[key])]
    is_rewritten = any(wanted.get(k) != live.get(k) for k in ("data", "metadata"))
    if not is_rewritten and equal == [key for key in keys if _is_as_applied(key, live)]:
        return wanted
    # A value that this write changes becomes ours anyway, and one that is unknown has drifted.
    differing = _fields("data", [key for key in keys if key not in equal])
    entries = []
    for each in managers_of(wanted):
        fields = fieldset.of_manager(each)
        is_applier = each.is_applier(name)
        stale = _fields("stringData", [key for key in keys if (key in equal) is not is_applier])
        fields = difference(fields, union(stale, differing) if is_applier else stale)
        entries.append({**each.entry, "fieldsV1": fields})
    wanted = with_metadata(wanted, managedFields=entries) if entries else wanted
    from kubectl_lastapplied.core.ownership.transfer import with_owner

    return with_owner(wanted, name, union(_fields("data", equal), _ANNOTATION))


def _fields(field: str, keys: list[str]) -> FieldSet:
    return union(*(fieldset.of_field(field, key) for key in keys))
