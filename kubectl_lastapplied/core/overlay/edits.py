"""The edits that might make a kustomization render an object as wanted, the most fitting first."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_lastapplied.core.diff.exact import changes_between
from kubectl_lastapplied.core.edit.drifted_fields import placed
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.model.fields import children, value_at, with_value
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING, Json, Object, as_list, as_map, dig, same
from kubectl_lastapplied.core.overlay.kustomization import Kustomization, Place, Texts
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

_IMAGE = re.compile(r"(?P<newName>[^@]*?)(?::(?P<newTag>[^:/@]+))?(?:@(?P<digest>.*))?", re.DOTALL)


@dataclass(frozen=True)
class Edit:
    texts: Texts
    may_show_nothing: bool = False
    """It takes out a value, and what lies under that may be the same."""


def differences(old: Object, new: Object, schema: Schema) -> list[Path]:
    """The fields that differ. A list that a patch can only replace is one field."""
    found = []
    for change in changes_between(old, new, schema):
        along = schema.along(change.path)
        # Kustomize drops the nulls and some empty maps of whatever it patches.
        blank: list[Json] = [MISSING, None, *([{}, []] if along[-1].omits_empty else [])]
        if along[-1].custom or change.before not in blank or change.after not in blank:
            lists = (n for n, step in enumerate(change.path) if not isinstance(step, str))
            end = next((n for n in lists if not is_merged_by_key(along[n])), None)
            found.append(change.path[:end])
    return list(dict.fromkeys(found))


class Edits:
    def __init__(
        self, kustomization: Kustomization, ref: Ref, old: Object, new: Object, schema: Schema
    ) -> None:
        self._kustomization, self._ref, self._schema = kustomization, ref, schema
        self._old, self._new = old, new
        self._paths = differences(old, new, schema)

    def where_it_is_set(self) -> Iterator[Edit]:
        for path in self._paths:
            yield from self._of_entries(path)
        for place in self._kustomization.places(self._ref):
            paths = [path for path in self._paths if self._belongs_in(place, path)]
            for group in filter(None, [paths, *([path] for path in paths)]):
                yield from self._of_place(place, group)

    def in_patch_file(self) -> Iterator[Edit]:
        for place in self._kustomization.patch_files(self._ref):
            yield from self._of_patch(place, self._new)

    def _of_entries(self, path: Path) -> Iterator[Edit]:
        kustomization = self._kustomization
        old, new = (value_at(each, path, self._schema) for each in (self._old, self._new))
        if path == REPLICAS:
            for index, entry in enumerate(kustomization.entries("replicas")):
                if (name := str(dig(entry, "name"))) in self._ref.name:
                    field: Path = (
                        ("replicas", index) if new is MISSING else ("replicas", index, "count")
                    )
                    is_certain = name == kustomization.name_of(self._ref)
                    yield Edit(kustomization.with_field(field, new), is_certain and new is MISSING)
        elif path[-1] == "image" and isinstance(old, str):
            for index, entry in enumerate(kustomization.entries("images")):
                if (dig(entry, "newName") or dig(entry, "name")) == _parts(old)["newName"]:
                    changed = image_entry(entry, new) if isinstance(new, str) else MISSING
                    yield Edit(kustomization.with_field(("images", index), changed))

    def _belongs_in(self, place: Place, path: Path) -> bool:
        """A resource also takes new fields, unless they are in an item that a patch brings."""
        if not place.is_patch and value_at(self._old, path, self._schema) is MISSING:
            path = path[:-1]
            while path and isinstance(path[-1], str):
                path = path[:-1]
        return value_at(place.value, path, self._schema) is not MISSING

    def _of_place(self, place: Place, paths: list[Path]) -> Iterator[Edit]:
        schema = self._schema
        removed = [path for path in paths if value_at(self._new, path, schema) is MISSING]
        is_removal = place.is_certain and removed == paths
        if not place.is_patch:
            yield Edit(place.changed_to(self._carried_to(place.value, paths), schema), is_removal)
            return
        if stale := removed + [p for p in paths if is_deletion(value_at(place.value, p, schema))]:
            yield Edit(place.changed_to(self._without(place.value, stale), schema), is_removal)
        yield from self._of_patch(place, self._carried_to(self._old, paths))

    def _of_patch(self, place: Place, new: Object) -> Iterator[Edit]:
        for whole in (False, True):
            value = patched(place.value, self._old, new, self._schema, whole=whole)
            yield Edit(place.changed_to(value, self._schema))

    def _carried_to(self, value: Object, paths: list[Path]) -> Object:
        schema = self._schema
        for path in paths:
            old, new, own = (value_at(each, path, schema) for each in (self._old, self._new, value))
            if new is MISSING:
                value = self._without(value, [path])
            else:
                value = placed(
                    value, path, rebase(old, new, own, schema.at(path))[0], self._new, schema
                )
        return value

    def _without(self, value: Object, paths: list[Path]) -> Object:
        """Also takes out the maps and lists that this empties, unless they are wanted empty."""
        schema = self._schema
        for path in paths:
            value = with_value(value, path, MISSING, schema)
            is_emptied = value_at(value, path[:-1], schema) in ({}, [])
            if is_emptied and value_at(self._new, path[:-1], schema) not in ({}, []):
                value = self._without(value, [path[:-1]])
        return value


def _parts(image: str) -> Object:
    match = _IMAGE.fullmatch(image)
    assert match
    return match.groupdict()


def image_entry(entry: Object, image: str) -> Object:
    """Returns the entry of `images`, changed to give this image."""
    parts = _parts(image)
    if parts["newName"] == entry.get("name"):
        parts["newName"] = None
    return {key: value for key, value in (entry | parts).items() if value is not None}


_DIRECTIVE = "$patch"
_REPLACE = {_DIRECTIVE: "replace"}


def is_merged_by_key(schema: Schema) -> bool:
    """Kustomize does not read a custom resource's schema, and replaces its lists whole."""
    return bool(schema.merge_key) and not schema.custom


def is_deletion(patch: Json) -> bool:
    return patch is None or as_map(patch).get(_DIRECTIVE) == "delete"


def patched(patch: Json, old: Json, new: Json, schema: Schema, *, whole: bool = False) -> Json:
    """Returns the patch, which rendered `old`, changed to render `new`.

    With `whole`, the lists that differ are replaced and not merged, except those of containers.
    """
    if same(old, new):
        return patch
    if new is MISSING:
        return None
    if isinstance(old, dict) and isinstance(new, dict):
        fields = dict(as_map(patch))
        for key in new | old:
            given, was, now = (each.get(key, MISSING) for each in (fields, old, new))
            fields[key] = patched(given, was, now, schema.field(key), whole=whole)
        return {key: value for key, value in fields.items() if value is not MISSING}
    if not (isinstance(old, list) and isinstance(new, list)):
        return new
    is_replaced = whole and schema.is_merged_list and schema.items.definition != "Container"
    if is_replaced or _REPLACE in as_list(patch):
        return [*new, _REPLACE]
    return _items(patch, old, new, schema, whole) if is_merged_by_key(schema) else new


def _items(patch: Json, old: Json, new: Json, schema: Schema, whole: bool) -> list[Json]:
    """Kustomize moves a patch's items to the front, so those before them are named as well."""

    def keys_of(item: Object) -> Object:
        return {key: item[key] for key in schema.item_keys if key in item}

    given, was, now = (children(each, schema) for each in (patch, old, new))
    kept = [step for step in was if step in now]
    steps = list(now)
    while steps and kept and (last := steps[-1]) == kept[-1] and last not in given:
        if not same(was[last], now[last]):
            break
        del steps[-1], kept[-1]
    items = [
        patched(
            given.get(step, keys_of(now[step])),
            was.get(step, MISSING),
            now[step],
            schema.items,
            whole=whole,
        )
        for step in steps
    ]
    gone = [{**keys_of(was[step]), _DIRECTIVE: "delete"} for step in was if step not in now]
    return items + [given[step] for step in given if step not in was | now] + gone
