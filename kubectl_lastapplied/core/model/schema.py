"""What the server's OpenAPI v3 says about one place in an object."""

from functools import cached_property

from kubectl_lastapplied.core.model.paths import Path, PathStep
from kubectl_lastapplied.core.model.values import Json, Object, as_map


class Schema:
    """A lazily resolved node. A place the schema does not describe gets an empty one."""

    def __init__(
        self,
        node: Object | None = None,
        definitions: Object | None = None,
        *,
        custom: bool = False,
        has_status_subresource: bool = False,
    ) -> None:
        node = node or {}
        self._definitions = definitions or {}
        reference = node.get("$ref") or (node.get("allOf") or [{}])[0].get("$ref", "")
        name = reference.rpartition("/")[2]
        self._node: Object = {**self._definitions.get(name, {}), **node}
        self._children: dict[str | None, Schema] = {}

        self.custom = custom
        """Inside a custom resource, which kubectl cannot merge."""
        self.has_status_subresource = has_status_subresource
        self.type: str | None = self._node.get("type")
        self.format: str | None = self._node.get("format")
        self.default: Json = self._node.get("default")
        self.properties: Object = self._node.get("properties") or {}
        self.definition: str = name.rpartition(".")[2] if name.startswith("io.k8s.") else ""
        """The name of a built-in type, such as PodSpec."""
        self.is_quantity: bool = name.endswith(".resource.Quantity")
        self.is_metadata: bool = name.endswith(".meta.v1.ObjectMeta")
        self.is_typed_map = isinstance(self._node.get("additionalProperties"), dict)
        self.is_atomic_map: bool = self._node.get("x-kubernetes-map-type") == "atomic"
        self.keeps_unknown_fields = bool(self._node.get("x-kubernetes-preserve-unknown-fields"))

        strategies = self._node.get("x-kubernetes-patch-strategy", "").split(",")
        self.retains_keys = "retainKeys" in strategies
        self.is_replaced = "replace" in strategies
        self.has_merge_strategy = "merge" in strategies
        self.merge_key: str | None = self._node.get("x-kubernetes-patch-merge-key")
        self.item_keys: tuple[str, ...] = tuple(
            self._node.get("x-kubernetes-list-map-keys") or filter(None, [self.merge_key])
        )
        self.is_merged_list = self.has_merge_strategy or (
            custom and self._node.get("x-kubernetes-list-type") in ("map", "set")
        )

    @property
    def is_free_form(self) -> bool:
        """A map whose entries are independent of each other, unlike the fields of a probe."""
        return self.is_metadata or not self.properties

    @property
    def entries_stand_alone(self) -> bool:
        """Each entry has an author of its own, as in labels or env and unlike in a probe."""
        return self.is_typed_map or self.is_metadata or bool(self.item_keys)

    @property
    def omits_empty(self) -> bool:
        """The server stores an empty map or list here as nothing at all."""
        return not self.custom and (self.is_typed_map or self.is_metadata or self.type == "array")

    def field(self, name: str) -> "Schema":
        key = name if name in self.properties else None
        if key not in self._children:
            node = self.properties[name] if key else self._node.get("additionalProperties")
            self._children[key] = self._child(node)
            if key is None:
                # A map's entry is there or not: the "" that the schema offers is no default.
                self._children[key].default = None
        return self._children[key]

    @cached_property
    def items(self) -> "Schema":
        items = self._child(self._node.get("items"))
        # On a list, retainKeys speaks of each item.
        items.retains_keys = self.retains_keys
        items.default = None
        return items

    def below(self, step: PathStep) -> "Schema":
        return self.field(step) if isinstance(step, str) else self.items

    def along(self, path: Path) -> list["Schema"]:
        """This schema, and that of each step after it."""
        found = [self]
        for step in path:
            found.append(found[-1].below(step))
        return found

    def at(self, path: Path) -> "Schema":
        return self.along(path)[-1]

    def lacks(self, path: Path) -> bool:
        return any(map(Schema.is_unknown_field, self.along(path), path))

    def is_unknown_field(self, step: PathStep) -> bool:
        """Whether the server would drop this field, or refuse it if asked to be strict."""
        is_open = not self.properties or self.keeps_unknown_fields or self.is_typed_map
        return not is_open and step not in self.properties

    def stores_null(self, name: str) -> bool:
        """Whether a custom resource keeps a null in this field."""
        if name in self.properties or self.is_typed_map:
            return bool(self.field(name)._node.get("nullable"))
        return self.keeps_unknown_fields or self.type is None

    def _child(self, node: Json) -> "Schema":
        return Schema(as_map(node), self._definitions, custom=self.custom)


UNKNOWN = Schema()
