"""What ties a manifest to its namespace."""

import re
from collections.abc import Iterator

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.export.order import InOrder
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.ref import RBAC, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object, as_list, omit, without_metadata

# An application is often called what its namespace is, so in these the bare word is no mention.
_NAME_OR_LABEL = re.compile(r"name$|labels|selector")


def without_namespace(manifest: Object, namespace: str) -> Object:
    """A RoleBinding's ServiceAccount that has no namespace is in that of the binding."""
    moved = without_metadata(manifest, "namespace")
    if Ref.of(manifest).group_kind == (RBAC, "RoleBinding") and moved.get("subjects"):
        moved["subjects"] = [
            omit(each, "namespace") if each.get("namespace") == namespace else each
            for each in moved["subjects"]
        ]
    return InOrder(moved)


def mentions(manifest: Object, namespace: str, schema: Schema) -> list[Path]:
    """The fields whose text has the namespace as a word, as in `db.shop.svc`."""
    word = re.compile(rf"(?<![\w-]){re.escape(namespace)}(?![\w-])")
    is_secret = secrets.is_secret(manifest)

    def search(value: Json, schema: Schema, path: Path) -> Iterator[Path]:
        for step, child in children(value, schema).items():
            yield from search(child, schema.below(step), (*path, step))
        text = secrets.as_text(value) if is_secret and path[:-1] == ("data",) else value
        if isinstance(text, str) and word.search(text):
            where = spell(path).lower()
            is_name = text == namespace and _NAME_OR_LABEL.search(where)
            if "namespace" in where or not (is_name or path[-1] == "image"):
                yield path

    return list(search(manifest, schema, ()))


def binds_accounts_of(binding: Object, namespace: str) -> bool:
    """Whether it names a ServiceAccount of the namespace, its user name, or their group."""
    return any(
        (each["kind"] == "ServiceAccount" and each.get("namespace") == namespace)
        or each["name"] == f"system:serviceaccounts:{namespace}"
        or each["name"].startswith(f"system:serviceaccount:{namespace}:")
        for each in as_list(binding.get("subjects"))
    )
