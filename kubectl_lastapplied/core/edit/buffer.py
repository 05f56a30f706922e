"""One object's document in the editor: what is shown, and what a saved version means."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.comments import ABOVE, BESIDE, Comments, Stored, spelled_paths
from kubectl_lastapplied.core.config.labels import PART_OF
from kubectl_lastapplied.core.config.manifests import Document, Manifest, Source
from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.export.manifest import without_set_label
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import (
    Config,
    Json,
    Object,
    as_map,
    dig,
    without_metadata,
)
from kubectl_lastapplied.core.roundtrip.comments import comments_in, file_comments, with_comments
from kubectl_lastapplied.core.roundtrip.fragments import Indentation, block_yaml
from kubectl_lastapplied.core.roundtrip.line_edits import repeated_in
from kubectl_lastapplied.core.roundtrip.outline import outline_of
from kubectl_lastapplied.core.roundtrip.rewrite import layout_error, reads_as, rewritten
from kubectl_lastapplied.core.text.dump import in_key_order, to_json
from kubectl_lastapplied.core.text.yaml_reader import read_yaml


@dataclass(frozen=True)
class Version:
    """A configuration with its comments, as it stands in the editor."""

    value: Object
    comments: Comments
    text: str = field(default="", compare=False)


@dataclass(frozen=True)
class EditDocument:
    ref: Ref
    schema: Schema
    config: Config
    stored: Stored
    manifest: Manifest | None
    as_json: bool

    @cached_property
    def _from_file(self) -> Comments:
        return file_comments(self.manifest, self.schema) if self.manifest else {}

    @cached_property
    def opening(self) -> Version:
        text = self.render(Version(self.config, _combined(self._from_file, self.stored.comments)))
        value = self.as_shown(self.config)
        return Version(value, {} if self.as_json else comments_in(text, value, self.schema), text)

    def render(self, version: Version) -> str:
        value = self.as_shown(version.value)
        if self.as_json:
            return to_json(value) + "\n"
        # A layout that cannot take the annotation's values is no reason not to edit them.
        with contextlib.suppress(Failure):
            if manifest := self.manifest and _standing_alone(self.manifest):
                text = rewritten(manifest, value, self.schema).replace("\r\n", "\n")
                return self._commented(text.removesuffix("\n"), value, version.comments)
        return self._commented(block_yaml(value, Indentation()), value, version.comments)

    def _commented(self, text: str, value: Object, comments: Comments) -> str:
        text = with_comments(text + "\n", value, self.schema, comments)
        if not reads_as(text, value):
            raise layout_error()
        return text

    def as_shown(self, config: Object) -> Json:
        shown: Object = in_key_order(config)
        if self.manifest is None:
            return shown
        # What recording adds is noise in somebody's own file.
        written = self.manifest.value["metadata"]
        added = [] if written.get("namespace") else ["namespace"]
        if not annotation.annotations_of(config) and "annotations" not in written:
            added.append("annotations")
        return _ordered_like(without_metadata(shown, *added), self.manifest.value)

    def version_of(self, saved: Manifest) -> Version:
        return Version(saved.value, file_comments(saved, self.schema), saved.document.text)

    def config_of(self, version: Version) -> Config:
        return annotation.record(version.value, self.ref.namespace)

    def to_store(self, saved: Version, *, keep_file_comments: bool) -> Stored:
        if self.as_json:
            return self.stored
        private = _without(self._from_file, self.stored.comments)
        typed = _without(saved.comments, private, moved_too=True)
        comments = saved.comments if keep_file_comments else typed
        from_file = frozenset(
            slot
            for slot, lines in comments.items()
            if slot not in typed
            or (slot in self.stored.from_file and lines == self.stored.comments.get(slot))
        )
        return Stored(comments, from_file)

    def written_back(self, current: Manifest, shown: Version, saved: Version) -> str:
        """The text of the file's document with the edit made in it, and no other change."""
        self._refuse_to_overwrite(current, shown, saved)
        value, _ = rebase(shown.value, saved.value, current.value, self.schema)
        # An ApplySet's label is in no file that did not have it.
        if PART_OF not in as_map(dig(current.value, "metadata", "labels")):
            value = without_set_label(value)
        document = current.document
        if document.is_json or self.as_json:
            return rewritten(current, value, self.schema)
        # Where the very lines can be carried over, the user's own spelling is kept.
        has_lines = shown.text and not current.within
        typed = repeated_in(document.text, shown.text, saved.text) if has_lines else None
        if typed is not None and reads_as(typed, value):
            return typed
        text = rewritten(current, value, self.schema)
        cluster_only = _without(self.stored.comments, self._from_file)
        before, after = (
            _without(each.comments, cluster_only, moved_too=True) for each in (shown, saved)
        )
        if before == after:
            return text
        wanted = file_comments(current, self.schema)
        present = spelled_paths(value, self.schema)
        for slot in before | after:
            if before.get(slot) != after.get(slot) and slot[0] in present:
                wanted[slot] = after.get(slot, ())
        commented = with_comments(text, value, self.schema, wanted, current.within)
        if not reads_as(commented, read_yaml(text, lambda *_: None)):
            raise layout_error()
        return commented

    def _refuse_to_overwrite(self, current: Manifest, shown: Version, saved: Version) -> None:
        """Fails if somebody saved another value for an edited field since the file was read."""
        opened = (self.manifest or current).value
        edited, _ = rebase(shown.value, saved.value, opened, self.schema)
        if conflicts := rebase(opened, edited, current.value, self.schema)[1]:
            raise Failure(
                Code.WRITE_BACK,
                f"{listed(conflicts)} changed in the file while the editor was open",
            )


def _combined(from_file: Comments, stored: Comments) -> Comments:
    combined = dict(from_file)
    for (path, position), lines in _without(stored, from_file).items():
        if position == BESIDE and (path, position) in from_file:
            position = ABOVE
        combined[path, position] = (*combined.get((path, position), ()), *lines)
    return combined


def _without(comments: Comments, unwanted: Comments, *, moved_too: bool = False) -> Comments:
    """Each unwanted line cancels one equal line: at its own field or, failing that, anywhere."""
    left = Counter((slot[0], line) for slot, lines in unwanted.items() for line in lines)
    kept = {slot: _uncounted(lines, left, slot[0]) for slot, lines in comments.items()}
    if moved_too:
        left = Counter(("", line) for _, line in left.elements())
        kept = {slot: _uncounted(lines, left, "") for slot, lines in kept.items()}
    return {slot: lines for slot, lines in kept.items() if lines}


def _uncounted(
    lines: tuple[str, ...], left: Counter[tuple[str, str]], path: str
) -> tuple[str, ...]:
    kept = []
    for line in lines:
        left[path, line] -= 1
        if left[path, line] < 0:
            kept.append(line)
    return tuple(kept)


def _standing_alone(manifest: Manifest) -> Manifest | None:
    """With an item of a List cut out as a document, if it means the same by itself."""
    document = manifest.document
    if document.is_json or not manifest.within:
        return None if document.is_json else manifest
    outline = outline_of(document.text)
    node = outline.item(manifest.within).value
    start = node.entries[0].start if node.is_block_collection else node.start
    margin = re.compile(f"^ {{,{outline.column(start)}}}", re.MULTILINE)
    first, line_break, rest = document.text[start : node.end].partition("\n")
    text = first + line_break + margin.sub("", rest) + "\n"
    value = document.value["items"][manifest.within[-1]]
    if node.is_flow or not reads_as(text, value):
        return None
    return Manifest(value, Document(Source("", text), 0, len(text), value))


def _ordered_like(value: Json, model: Json) -> Json:
    if isinstance(value, dict):
        keys = [key for key in as_map(model) if key in value] + list(value)
        return {key: _ordered_like(value[key], dig(model, key)) for key in dict.fromkeys(keys)}
    if isinstance(value, list) and isinstance(model, list) and model:
        return [_ordered_like(item, model[min(n, len(model) - 1)]) for n, item in enumerate(value)]
    return value
