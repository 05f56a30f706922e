"""A kustomization's own files, and the documents in them that may speak of an object."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from kubectl_lastapplied.core.config.manifests import (
    Manifest,
    Source,
    read_documents,
    read_manifests,
)
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.fields import with_value
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import CONFIG_MAP, SECRET, Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.model.values import Json, Object, as_list, dig, omit, with_metadata
from kubectl_lastapplied.core.roundtrip.fragments import Indentation, block_yaml
from kubectl_lastapplied.core.roundtrip.rewrite import rewritten
from kubectl_lastapplied.core.text.limits import TextError

_HASH = re.compile(r"-[2456789bcdfghkmt]{10}$")

Texts = dict[str, str]
"""The text of files, by their names in the kustomization."""


@dataclass(frozen=True)
class Place:
    """A resource or a strategic merge patch."""

    value: Object
    changed_to: Callable[[Object, Schema], Texts]
    file: str = ""
    is_patch: bool = True
    is_certain: bool = True
    """False if it may be about another object, which only a rendering can tell."""


def is_generated(ref: Ref) -> bool:
    return ref.group_kind in (CONFIG_MAP, SECRET) and bool(_HASH.search(ref.name))


def _documents(text: str) -> list[Manifest]:
    """Unlike a manifest, a kustomization or a patch needs no name."""
    with contextlib.suppress(TextError):
        found = read_documents(Source("", text), lambda *_: None)
        return [Manifest(each.value, each) for each in found if isinstance(each.value, dict)]
    return []


def _resources(text: str) -> list[Manifest]:
    with contextlib.suppress(Failure):
        return read_manifests(Source("", text), lambda _: None)
    return []


def _text_with(manifest: Manifest, value: Object, schema: Schema) -> str:
    document, text = manifest.document, manifest.document.source.text
    return text[: document.start] + rewritten(manifest, value, schema) + text[document.end :]


@dataclass(frozen=True)
class Kustomization:
    file: str
    read: Callable[[str], str | None]
    """A file's text. It is "" if the file is not the kustomization's own, and None if absent."""

    def edited(self, texts: Texts) -> "Kustomization":
        return replace(self, read=lambda name: texts[name] if name in texts else self.read(name))

    @cached_property
    def _manifest(self) -> Manifest:
        if found := _documents(self.read(self.file) or ""):
            return found[0]
        raise Failure(Code.WRITE_BACK, f"{self.file} cannot be edited; make the change by hand")

    def entries(self, field: str) -> list[Json]:
        return as_list(self._manifest.value.get(field))

    def with_field(self, path: Path, new: Json) -> Texts:
        value = with_value(self._manifest.value, path, new, UNKNOWN)
        if value[path[0]] == []:
            value = omit(value, str(path[0]))
        return {self.file: _text_with(self._manifest, value, UNKNOWN)}

    def name_of(self, ref: Ref) -> str:
        """The name that an object has before this kustomization adds to it."""
        name = _HASH.sub("", ref.name) if is_generated(ref) else ref.name
        prefix, suffix = (
            self._manifest.value.get(key) or "" for key in ("namePrefix", "nameSuffix")
        )
        return name.removeprefix(str(prefix)).removesuffix(str(suffix))

    def places(self, ref: Ref) -> Iterator[Place]:
        """Those that may be about the object, the last that kustomize applies first."""
        for field in ("patches", "patchesStrategicMerge", "resources"):
            for index, entry in reversed(list(enumerate(self.entries(field)))):
                inline: Path = (
                    (field, index, "patch") if isinstance(entry, dict) else (field, index)
                )
                given = str(dig(entry, "path") or dig(entry, "patch") or entry)
                file = "" if "\n" in given or dig(entry, "patch") else given
                text = (self.read(file) or "") if file else given
                is_patch, target = field != "resources", dig(entry, "target")
                for each in reversed(_documents(text) if is_patch else _resources(text)):
                    about = target or {
                        "kind": each.value.get("kind"),
                        "name": Ref.of(each.value).name,
                    }
                    if _may_select(about, ref):
                        write = partial(self._with_document, each, file, inline)
                        is_certain = about.get("name") == self.name_of(ref)
                        yield Place(each.value, write, file, is_patch, is_certain)

    def _with_document(
        self, manifest: Manifest, file: str, inline: Path, value: Object, schema: Schema
    ) -> Texts:
        text = _text_with(manifest, value, schema)
        return {file: text} if file else self.with_field(inline, text)

    def patch_files(self, ref: Ref) -> Iterator[Place]:
        """The object's patch file if it has one, and then the ways to start one."""
        name = self.name_of(ref)
        stem = re.sub(r"[^a-z0-9.]+", "-", f"{ref.kind}-{name}".lower())[:100].rstrip("-")
        for number in itertools.count(1):
            file = f"{stem}-patch{f'-{number}' if number > 1 else ''}.yaml"
            if self.read(file) is None:
                break
            yield from (each for each in self.places(ref) if each.file == file and each.is_patch)
        head = {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": {"name": name}}
        # A patch has to give the namespace that a base gave. One with a target need not, but is
        # ignored in silence once the object is renamed.
        yield Place(head, partial(self._with_patch, {"path": file}))
        if ref.namespace:
            in_namespace = with_metadata(head, namespace=ref.namespace)
            yield Place(in_namespace, partial(self._with_patch, {"path": file}))
        target = {"kind": ref.kind, "name": re.escape(name).replace("\\-", "-")}
        yield Place(head, partial(self._with_patch, {"path": file, "target": target}))

    def _with_patch(self, entry: Object, value: Object, _: Schema) -> Texts:
        text = block_yaml(value, Indentation()) + "\n"
        if "\r\n" in self._manifest.document.text:
            text = text.replace("\n", "\r\n")
        listed = self.with_field(("patches",), [*self.entries("patches"), entry])
        return {entry["path"]: text, **listed}


def _may_select(target: Object, ref: Ref) -> bool:
    """A target may be a pattern, and any base may have added to the name."""
    kind, name = (str(target.get(key) or "") for key in ("kind", "name"))
    is_pattern = re.search(r"[*+?|(\[\\^$]", kind + name)
    return bool(is_pattern) or (kind in ("", ref.kind) and name in ref.name)
