"""The first apply to an object, for which no last-applied configuration is on record."""

from kubectl_lastapplied.core.model.fields import members
from kubectl_lastapplied.core.model.paths import Item, Path
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Json, Live, as_list, dig
from kubectl_lastapplied.core.ownership.managers import Owners


def presumed_dropped(file: Json, live: Live, schema: Schema, applier: str) -> Config:
    """Stands in for a last-applied configuration: the list items that the file must have dropped.

    kubectl replaces a custom resource's lists whole. An item that the object was created with and
    the file lacks goes here too; one that another manager owns stays.
    """
    owners = Owners(live, schema)

    def is_creators(item: Path, siblings_in_file: list[Path]) -> bool:
        """Whether only appliers own it, or whoever made the object from a file much like ours."""
        makers = [
            manager
            for sibling in siblings_in_file
            for manager in owners.of(sibling)
            if not manager.is_server_side and owners.added(item[:1], manager)
        ]
        found = owners.of(item)
        return bool(found) and all(each.is_applier(applier) or each in makers for each in found)

    def walk(file: Json, live: Json, schema: Schema, path: Path) -> Json:
        if isinstance(file, dict):
            held = [key for key, value in file.items() if isinstance(value, dict | list)]
            return {k: walk(file[k], dig(live, k), schema.field(k), (*path, k)) for k in held}
        if not schema.is_merged_list or schema.has_merge_strategy:
            return []
        ours, theirs, items = members(file, schema), members(as_list(live), schema), []
        places = {m: (*path, m if isinstance(m, Item) else i) for i, m in enumerate(theirs)}
        shared = [places[member] for member in ours if member in places]
        for member, item in theirs.items():
            place = places[member]
            if member not in ours and is_creators(place, shared[:1]):
                items.append(item)
            elif member in ours and isinstance(member, Item):
                keys = {key: ours[member][key] for key in schema.item_keys if key in ours[member]}
                items.append(walk(ours[member], item, schema.items, place) | keys)
        return items

    return Config(walk(file, live, schema, ()) if schema.custom else {})
