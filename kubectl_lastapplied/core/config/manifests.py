"""From the bytes of a file to the objects in it."""

import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.ref import Ref, is_valid_name
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object, as_map, dig, with_metadata
from kubectl_lastapplied.core.text.json_reader import read_json_value
from kubectl_lastapplied.core.text.limits import (
    MAX_DOCUMENT_CHARACTERS,
    MAX_DOCUMENTS,
    MAX_JSON_MARKS,
    MAX_WARNINGS,
    TextError,
)
from kubectl_lastapplied.core.text.yaml_reader import Expansion, read_yaml

# Looking back for the line's start is many times faster than trying `^` at every character.
_SEPARATOR = regex(r"---(?<![^\n]---)(.*)\n?")
_SEPARATOR_OR_END = regex(r"(?m)^(?:---|\.\.\.(?!\S))(.*)\n?")
_LONE_CR = regex(r"\r(?!\n)")
_JSON_START = regex(r'\{\s*"')
_BLOCK = 4096
_SPACE = regex(r"\s*")
_CONTENT = regex(r"^[ \t]*[^\s#]", re.MULTILINE)


def decode(data: bytes) -> str:
    """Decodes text in which a bad byte does no harm, such as a program's messages."""
    return data.decode(json.detect_encoding(data), errors="replace")


def decode_manifests(data: bytes, name: str) -> str:
    """Decodes a file of manifests. A lone CR becomes LF, as in YAML, which moves no offset."""
    try:
        return _LONE_CR.sub("\n", data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = decode(error.object[: error.start]).count("\n") + 1
        encoding = error.encoding.upper().removesuffix("-LE").removesuffix("-BE")
        cause = f"the text is not valid {encoding}; save the file as UTF-8"
        raise InputError(f"{name}:{line}", cause) from None


PROJECT = ("kubectl-lastapplied/v1", "Project")
"""What a project file says it is. Among manifests, it is passed over."""


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    is_file: bool = False
    first_line: int = 1
    allows_masks: bool = False
    """In an editor, a mask stands for a Secret's value that has drifted and is left alone."""
    is_only_read: bool = False
    """Nothing of it is applied, so a kustomization or a `generateName` is no mistake."""
    may_be_other: bool = False
    """It was found in a folder, and may be no manifest at all, as a chart's values are not."""

    @cached_property
    def _line_at_block(self) -> list[int]:
        """An entry for every line would take gigabytes for a file of blank lines."""
        starts = range(0, len(self.text), _BLOCK)
        counts = (self.text.count("\n", start, start + _BLOCK) for start in starts)
        return list(itertools.accumulate(counts, initial=self.first_line))

    def place(self, offset: int) -> str:
        block = min(offset, len(self.text)) // _BLOCK
        line = self._line_at_block[block] + self.text.count("\n", block * _BLOCK, offset)
        return f"{self.name}:{line}"


class Document(NamedTuple):
    source: Source
    start: int
    end: int
    value: Json
    is_json: bool = False

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def place(self) -> str:
        content = _CONTENT.search(self.source.text, self.start, self.end)
        return self.source.place(content.start() if content else self.start)


@dataclass(frozen=True)
class Manifest:
    value: Object
    document: Document
    within: Path = ()
    """Where the object is in its document: an item of a List, or the whole of it."""

    @property
    def place(self) -> str:
        return self.document.place + (f": {spell(self.within)}" if self.within else "")


def read_manifests(source: Source, warn: Callable[[str], None]) -> list[Manifest]:
    count = itertools.count(1)

    def warn_at(message: str, offset: int) -> None:
        number = next(count)
        if number <= MAX_WARNINGS:
            warn(f"{source.place(offset)}: {message}")
        elif number == MAX_WARNINGS + 1:
            warn(f"{source.name}: only its first {MAX_WARNINGS} warnings are shown")

    try:
        return [each for document in read_documents(source, warn_at) for each in _objects(document)]
    except TextError as error:
        raise InputError(source.place(error.offset), error.cause) from None


def read_documents(source: Source, warn: Callable[[str, int], None]) -> Iterator[Document]:
    text = source.text
    position = _skip_space(text, 0)
    if not text.startswith("{", position):
        yield from _yaml_documents(source, 0, warn)
        return
    if sum(map(text.count, ",[{")) > MAX_JSON_MARKS:
        raise TextError(f"over the limit of {MAX_JSON_MARKS:,} commas and brackets; split the file")
    count = end = 0
    while position < len(text):
        try:
            value, end = read_json_value(text, position, warn)
        except TextError as json_error:
            # Flow-style YAML starts with a brace too, and so does JSON followed by `---`.
            if count > 1 or not json_error.cause.startswith("not valid JSON"):
                raise
            try:
                yield from _yaml_documents(source, end, warn)
            except TextError as yaml_error:
                is_json = _JSON_START.match(text, position) and "\n---" not in text
                raise (json_error if is_json else yaml_error) from None
            return
        yield Document(source, position, end, value, is_json=True)
        count += 1
        position = _skip_space(text, end)


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _yaml_documents(
    source: Source, start: int, warn: Callable[[str, int], None]
) -> Iterator[Document]:
    expansion = Expansion()
    for span in _spans(source.text, start):
        yield _yaml_document(source, *span, warn, expansion)


def _spans(text: str, start: int) -> list[tuple[int, int]]:
    """Cuts the text at every `---` and `...` before parsing, so anchors never cross documents."""
    spans = []
    for separator in (_SEPARATOR_OR_END if "..." in text else _SEPARATOR).finditer(text, start):
        if separator[1].strip()[:1] not in ("", "#"):
            cause = f"only a comment may follow {separator[0][:3]} on its line"
            raise TextError(cause, separator.start())
        spans.append((start, separator.start()))
        start = separator.end()
        if len(spans) > MAX_DOCUMENTS:
            raise TextError(f"over the limit of {MAX_DOCUMENTS:,} documents; split the file", start)
    spans.append((start, len(text)))
    for start, end in spans:
        if end - start > MAX_DOCUMENT_CHARACTERS:
            raise TextError(
                "the YAML document is over the limit of 8 MiB; split it with ---", start
            )
    return [(start, end) for start, end in spans if end > start]


def _yaml_document(
    source: Source, start: int, end: int, warn: Callable[[str, int], None], expansion: Expansion
) -> Document:
    text = source.text[start:end]
    try:
        value = read_yaml(text, lambda cause, at: warn(cause, start + at), expansion, whole=True)
    except TextError as error:
        raise TextError(error.cause, min(start + error.offset, end - 1)) from None
    return Document(source, start, end, value)


def _objects(document: Document) -> Iterator[Manifest]:
    value = document.value
    if value is None or (dig(value, "apiVersion"), dig(value, "kind")) == PROJECT:
        return
    source, api_version = document.source, dig(value, "apiVersion")
    if source.may_be_other and not (api_version or dig(value, "kind")):
        return
    if source.is_only_read and str(api_version).startswith("kustomize.config.k8s.io/"):
        return
    is_list = isinstance(value, dict) and "items" in value
    if is_list and value["items"] is None and str(value.get("kind")).endswith("List"):
        return
    if not is_list or not isinstance(value["items"], list):
        yield _checked(Manifest(value, document))
        return
    inherited = {
        "apiVersion": value.get("apiVersion"),
        "kind": str(value.get("kind") or "").removesuffix("List"),
    }
    for index, item in enumerate(value["items"]):
        if isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion"):
            item = {**item, **inherited}
        manifest = Manifest(item, document, ("items", index))
        if isinstance(as_map(item).get("items"), list):
            raise InputError(manifest.place, "a List cannot hold another List")
        yield _checked(manifest)


def _checked(manifest: Manifest) -> Manifest:
    if (named := hooks.with_name(manifest.value)) is not manifest.value:
        manifest = replace(manifest, value=named)
    prefix = manifest.document.source.is_only_read and dig(named, "metadata", "generateName")
    if prefix and not Ref.of(named).name:
        manifest = replace(manifest, value=with_metadata(named, name=prefix))
    if problem := _problem(manifest.value):
        raise InputError(manifest.place, problem)
    if not manifest.document.source.allows_masks and (
        masks := secrets.masked_paths(manifest.value)
    ):
        cause = f"{spell(masks[0])} is a mask, not a value; print the Secret with --show-secrets"
        raise InputError(manifest.place, cause)
    return manifest


def _problem(obj: Json) -> str | None:
    if not isinstance(obj, dict):
        return "not a Kubernetes object: expected a map with apiVersion, kind and metadata"
    for field in ("apiVersion", "kind"):
        if not obj.get(field):
            return f"{field} is not set"
        if not isinstance(obj[field], str):
            return f"{field} must be a string"
    metadata = as_map(obj.get("metadata"))
    if metadata.get("name") in (None, ""):
        generated = "; generateName works only with create" if "generateName" in metadata else ""
        return f"metadata.name is not set{generated}"
    for field in ("name", "namespace", "resourceVersion"):
        text = metadata.get(field)
        if not isinstance(text, str | None):
            return f"metadata.{field} must be a string; put it in quotes"
        if text and not is_valid_name(text):
            return f"metadata.{field} may not be . or .. or contain / or %"
    for field in ("labels", "annotations"):
        if not isinstance(metadata.get(field), dict | None):
            return f"metadata.{field} must be a map"
        for key, text in as_map(metadata.get(field)).items():
            if not isinstance(text, str | None):
                return f"{spell(('metadata', field, key))} must be a string; put it in quotes"
    return None


def is_raw_dump(manifest: Object) -> bool:
    """Whether the manifest is what `kubectl get` prints. A resourceVersion alone is a pin."""
    return any(dig(manifest, "metadata", name) for name in ("uid", "creationTimestamp"))


def note_on_dumps(manifests: list[Manifest]) -> str | None:
    dumps = [each for each in manifests if is_raw_dump(each.value)]
    if not dumps:
        return None
    others = f" (and {len(dumps) - 1} more)" if dumps[1:] else ""
    return (
        f"{dumps[0].place}{others} is a raw `kubectl get` dump, so its defaults and allocated "
        "values count as yours; `kubectl lastapplied export` prints a manifest without them"
    )
