"""What a server would say of the types in a dump, from its CRDs and a table of built-in kinds."""

import json
from functools import cache
from importlib.resources import files

from kubectl_lastapplied.core.model.ref import Ref, group_of
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Object, as_list, as_map, dig, omit

TABLE = "built_in_kinds.json"
_METADATA = {"$ref": "io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}
_ENVELOPE = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}, "metadata": _METADATA}


def _without_prose(node: Object) -> Object:
    return omit(node, "description") if isinstance(node.get("type"), str) else node


class DumpTypes:
    def __init__(self) -> None:
        table = json.loads(files(__package__).joinpath(TABLE).read_bytes())
        self._built_in: Object = table["kinds"]
        self._definitions: Object = table["definitions"]
        self._names = {
            (group_of(key.split()[0]), key.split()[1]): entry
            for key, entry in reversed(self._built_in.items())
        }
        self.custom: dict[tuple[str, str], Object] = {}
        """The CRD of each group and kind."""
        self.schema_of = cache(self._schema_of)

    def define(self, definition: Object) -> None:
        """Takes note of a CRD, without the prose that is most of it."""
        spec = json.loads(json.dumps(as_map(definition.get("spec"))), object_hook=_without_prose)
        self.custom[str(spec.get("group")), str(dig(spec, "names", "kind"))] = {"spec": spec}

    def is_built_in(self, ref: Ref) -> bool:
        return ref.group_kind in self._names

    def version(self, api_version: str, kind: str) -> Object:
        """What the kind's CRD says of this version, if anything."""
        group, _, name = api_version.rpartition("/")
        versions = as_list(dig(self.custom.get((group, kind)), "spec", "versions"))
        return next((each for each in versions if dig(each, "name") == name), {})

    def _schema_of(self, api_version: str, kind: str) -> tuple[Schema, bool]:
        """Returns the kind's schema and True, or the best there is in its place and False."""
        exact = self._built_in.get(f"{api_version} {kind}")
        if entry := exact or self._names.get((group_of(api_version), kind)):
            schema = Schema(
                {"$ref": entry["definition"]},
                self._definitions,
                custom=not entry["strategic"],
                has_status_subresource=entry["status"],
            )
            return schema, bool(exact)
        version = self.version(api_version, kind)
        given = as_map(dig(version, "schema", "openAPIV3Schema"))
        root = given or {"x-kubernetes-preserve-unknown-fields": True}
        root = {**root, "properties": as_map(root.get("properties")) | _ENVELOPE}
        has_status = not given or dig(version, "subresources", "status") is not None
        schema = Schema(root, self._definitions, custom=True, has_status_subresource=has_status)
        return schema, bool(given)

    def is_named(self, ref: Ref, word: str) -> bool:
        """Whether a TYPE on the command line means the object's, or a category that has it."""
        names = self._names.get(ref.group_kind) or as_map(
            dig(self.custom.get(ref.group_kind), "spec", "names")
        )
        name, _, suffix = word.lower().partition(".")
        kind, version = ref.kind.lower(), ref.api_version.rpartition("/")[2]
        guesses = f"{kind}s", f"{kind}es", f"{kind[:-1]}ies"
        spellings = [kind, *([names.get("plural")] if names else guesses)]
        spellings += as_list(names.get("shortNames"))
        in_group = ref.group.startswith(suffix) or suffix == f"{version}.{ref.group}"
        return (name in spellings and in_group) or word in as_list(names.get("categories"))

    def knows(self, word: str) -> bool:
        """Whether a TYPE is some kind's, be there an object of it or not."""
        kinds = [*self._names, *self.custom]
        return any(self.is_named(Ref(f"{group}/v1", kind, "", ""), word) for group, kind in kinds)
