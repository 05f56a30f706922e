"""Reading a saved buffer: which document is which object, and what is wrong on which line."""

import contextlib
from collections import Counter

from kubectl_lastapplied.core.config.manifests import Manifest, Source, read_manifests
from kubectl_lastapplied.core.edit.buffer import EditDocument, Version
from kubectl_lastapplied.core.model import validation
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.roundtrip.outline import outline_of

_PROBLEMS_SHOWN = 5
_IDENTITY: tuple[Path, ...] = (
    ("apiVersion",),
    ("kind",),
    ("metadata", "namespace"),
    ("metadata", "name"),
)


class _Buffer(Source):
    def place(self, offset: int) -> str:
        return f"line {super().place(offset).rpartition(':')[2]}"


class BufferReader:
    def __init__(self, opening: str, first_line: int) -> None:
        """`first_line` is where the text will start when it is reopened under an error."""
        self._opening = opening
        self._first_line = first_line

    def _manifests(self, text: str, warnings: list[str]) -> list[Manifest]:
        buffer = _Buffer("", text, first_line=self._first_line, allows_masks=True)
        return read_manifests(buffer, warnings.append)

    def _refuse_new(self, warnings: list[str]) -> None:
        """Text that would be lost is an error here, unless the user's file came with it."""
        inherited: list[str] = []
        with contextlib.suppress(InputError):
            self._manifests(self._opening, inherited)
        added = Counter(map(_cause, warnings)) - Counter(map(_cause, inherited))
        for warning in reversed(warnings):
            if _cause(warning) in added:
                raise Failure(Code.BAD_INPUT, warning)

    def versions(self, text: str, documents: list[EditDocument]) -> dict[Ref, Version]:
        warnings: list[str] = []
        manifests = self._manifests(text, warnings)
        if warnings:
            self._refuse_new(warnings)
        versions: dict[Ref, Version] = {}
        for manifest in manifests:
            document = self._document_of(manifest, documents)
            if document.ref in versions:
                raise InputError(manifest.place, f"{document.ref.label} is there twice")
            _validate(manifest, document)
            versions[document.ref] = document.version_of(manifest)
        return versions

    def _document_of(self, manifest: Manifest, documents: list[EditDocument]) -> EditDocument:
        ref = Ref.of(manifest.value)
        found = [document for document in documents if not _differences(ref, document)]
        if len(found) > 1:
            found = [
                document for document in found if Ref.of(document.as_shown(document.config)) == ref
            ]
            if len(found) != 1:
                raise InputError(manifest.place, f"{ref.label} needs its namespace")
        if found:
            return found[0]
        field, expected = min((_differences(ref, document) for document in documents), key=len)[0]
        raise InputError(
            _place(manifest, field, UNKNOWN),
            f"the {field[-1]} cannot change; "
            + (f"it must be {expected}" if expected else f"a {ref.kind} has none"),
        )


def _cause(warning: str) -> str:
    return warning.partition(": ")[2]


def _differences(ref: Ref, document: EditDocument) -> list[tuple[Path, str]]:
    """The fields that say this is not the document's object, each with its right value."""
    if ref.api_version == Ref.of(document.config).api_version:
        ref = ref._replace(api_version=document.ref.api_version)
    ref = ref._replace(namespace=ref.namespace or document.ref.namespace)
    compared = zip(_IDENTITY, ref, document.ref, strict=True)
    return [(field, expected) for field, given, expected in compared if given != expected]


def _validate(manifest: Manifest, document: EditDocument) -> None:
    # What was wrong before is not this edit's doing, and may be why it was opened.
    old = set(validation.problems(document.config, document.schema))
    if new := [
        each for each in validation.problems(manifest.value, document.schema) if each not in old
    ]:
        placed = [
            f"{_place(manifest, problem.path, document.schema)}: {problem.message}"
            for problem in new[:_PROBLEMS_SHOWN]
        ]
        raise Failure(Code.INVALID, " | ".join(placed))


def _place(manifest: Manifest, path: Path, schema: Schema) -> str:
    """The line of a field, or of the nearest one around it that is written out."""
    document = manifest.document
    node, value = outline_of(document.text).root, document.value
    offset = node.start
    for depth, step in enumerate((*manifest.within, *path)):
        is_inside = depth >= len(manifest.within)
        held = children(value, schema if is_inside else UNKNOWN)
        entry = node.by_step(held).get(step)
        if entry is None:
            break
        node, value, offset = entry.value, held[step], entry.start
        schema = schema.below(step) if is_inside else schema
    return document.source.place(document.start + offset)
