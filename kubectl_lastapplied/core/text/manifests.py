"""From the bytes of a file to the objects in it."""

import bisect
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from kubectl_lastapplied.core import secrets
from kubectl_lastapplied.core.errors import InputError
from kubectl_lastapplied.core.identity import is_valid_name
from kubectl_lastapplied.core.paths import Path, spell
from kubectl_lastapplied.core.text.json_reader import read_json_value
from kubectl_lastapplied.core.text.limits import MAX_DOCUMENT_CHARACTERS, TextError
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from kubectl_lastapplied.core.values import Json, Object, as_map

_SEPARATOR = re.compile(r"^---(.*)\n?", re.MULTILINE)
_SPACE = re.compile(r"\s*")
_CONTENT = re.compile(r"^[ \t]*[^\s#]", re.MULTILINE)


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), errors="replace")


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    is_file: bool = False
    first_line: int = 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    def place(self, offset: int) -> str:
        return f"{self.name}:{bisect.bisect_left(self._line_ends, offset) + self.first_line}"


@dataclass(frozen=True)
class Document:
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
    def warn_at(message: str, offset: int) -> None:
        warn(f"{source.place(offset)}: {message}")

    if (damage := source.text.find("\ufffd")) >= 0:
        warn_at("bytes that are not UTF-8 are read as U+FFFD; save the file as UTF-8", damage)
    try:
        documents = _documents(source, warn_at)
    except TextError as error:
        raise InputError(source.place(error.offset), error.cause) from None
    return [manifest for document in documents for manifest in _objects(document)]


def _documents(source: Source, warn: Callable[[str, int], None]) -> list[Document]:
    text = source.text
    documents: list[Document] = []
    position = _skip_space(text, 0)
    if not text.startswith("{", position):
        return list(_yaml_documents(source, 0, warn))
    while position < len(text):
        try:
            value, end = read_json_value(text, position, warn)
        except TextError as json_error:
            # Flow-style YAML starts with a brace too, and so does JSON followed by `---`.
            if len(documents) > 1 or not json_error.cause.startswith("not valid JSON"):
                raise
            try:
                rest = documents[0].end if documents else 0
                return [*documents, *_yaml_documents(source, rest, warn)]
            except TextError as yaml_error:
                is_json = not documents and re.match(r'\{\s*"', text[position : position + 200])
                raise (json_error if is_json else yaml_error) from None
        documents.append(Document(source, position, end, value, is_json=True))
        position = _skip_space(text, end)
    return documents


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _yaml_documents(
    source: Source, start: int, warn: Callable[[str, int], None]
) -> Iterator[Document]:
    """kubectl cuts at every `---` before parsing, so anchors never cross documents."""
    spans = []
    for separator in _SEPARATOR.finditer(source.text, start):
        if separator[1].strip()[:1] not in ("", "#"):
            raise TextError("only a comment may follow --- on its line", separator.start())
        spans.append((start, separator.start()))
        start = separator.end()
    spans.append((start, len(source.text)))
    for start, end in spans:
        if end - start > MAX_DOCUMENT_CHARACTERS:
            raise TextError(
                "the YAML document is over the limit of 8 MiB; split it with ---", start
            )
    for start, end in spans:
        if end > start:
            yield _yaml_document(source, start, end, warn)


def _yaml_document(
    source: Source, start: int, end: int, warn: Callable[[str, int], None]
) -> Document:
    try:
        value = read_yaml(source.text[start:end], lambda cause, at: warn(cause, start + at))
    except TextError as error:
        raise TextError(error.cause, min(start + error.offset, end - 1)) from None
    return Document(source, start, end, value)


def _objects(document: Document) -> Iterator[Manifest]:
    value = document.value
    if value is None:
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
    if problem := _problem(manifest.value):
        raise InputError(manifest.place, problem)
    return manifest


def _problem(obj: Json) -> str | None:
    if not isinstance(obj, dict):
        return "not a Kubernetes object: expected a map with apiVersion, kind and metadata"
    for field in ("apiVersion", "kind"):
        if not obj.get(field) or not isinstance(obj[field], str):
            return f"{field} is not set"
    metadata = as_map(obj.get("metadata"))
    if not metadata.get("name"):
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
    if path := secrets.masked_path(obj):
        return f"{spell(path)} is a mask, not a value; print the Secret with --show-secrets"
    return None
