"""One object's document in the editor: what is shown, and what a saved version means."""

from dataclasses import dataclass
from functools import cached_property

from kubectl_lastapplied.core import annotation
from kubectl_lastapplied.core.comments import ABOVE, BESIDE, Comments, Stored, spelled_paths
from kubectl_lastapplied.core.identity import Ref
from kubectl_lastapplied.core.rebase import rebase
from kubectl_lastapplied.core.schema import Schema
from kubectl_lastapplied.core.text.commenting import file_comments, with_comments
from kubectl_lastapplied.core.text.fragments import Indentation, block_yaml
from kubectl_lastapplied.core.text.manifests import Manifest
from kubectl_lastapplied.core.text.printing import in_key_order, to_json
from kubectl_lastapplied.core.text.rewrite import check_meaning, rewritten
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from kubectl_lastapplied.core.values import Json, Object, as_map, dig, without_metadata


@dataclass(frozen=True)
class Version:
    """A configuration with its comments, as it stands in the editor."""

    value: Object
    comments: Comments


@dataclass(frozen=True)
class Page:
    ref: Ref
    schema: Schema
    config: Object
    stored: Stored
    manifest: Manifest | None
    as_json: bool

    @cached_property
    def _from_file(self) -> Comments:
        return file_comments(self.manifest, self.schema) if self.manifest else {}

    def opening_text(self) -> str:
        return self.render(Version(self.config, _combined(self._from_file, self.stored.comments)))

    def render(self, version: Version) -> str:
        value = self._as_shown(version.value)
        if self.as_json:
            return to_json(value) + "\n"
        manifest = self.manifest
        if manifest and not manifest.within and not manifest.document.is_json:
            text = rewritten(manifest, value, self.schema).replace("\r\n", "\n")
        else:
            text = block_yaml(value, Indentation())
        text = with_comments(text.removesuffix("\n") + "\n", value, self.schema, version.comments)
        check_meaning(text, value)
        return text

    def _as_shown(self, config: Object) -> Json:
        shown: Object = in_key_order(config)
        if self.manifest is None:
            return shown
        # What recording adds is noise in somebody's own file.
        written = self.manifest.value["metadata"]
        added = [name for name in ("namespace",) if not written.get(name)]
        if not annotation.annotations_of(config) and "annotations" not in written:
            added.append("annotations")
        return _ordered_like(without_metadata(shown, *added), self.manifest.value)

    def version_of(self, saved: Manifest) -> Version:
        return Version(saved.value, file_comments(saved, self.schema))

    def config_of(self, version: Version) -> Object:
        return annotation.record(version.value, self.ref.namespace)

    def to_store(self, saved: Version, *, keep_file_comments: bool) -> Stored:
        if self.as_json:
            return self.stored
        private = _lines(self._from_file) - _lines(self.stored.comments)
        comments = saved.comments if keep_file_comments else _without(saved.comments, private)
        from_file = frozenset(
            slot
            for slot, lines in comments.items()
            if set(lines) <= private
            or (slot in self.stored.from_file and lines == self.stored.comments.get(slot))
        )
        return Stored(comments, from_file)

    def written_back(self, current: Manifest, shown: Version, saved: Version) -> str:
        """The text of the file's document with the edit made in it, and no other change."""
        value, _ = rebase(shown.value, saved.value, current.value, self.schema)
        text = rewritten(current, value, self.schema)
        if current.document.is_json or self.as_json:
            return text
        cluster_only = _lines(self.stored.comments) - _lines(self._from_file)
        before, after = (_without(each.comments, cluster_only) for each in (shown, saved))
        wanted = file_comments(current, self.schema)
        present = spelled_paths(value, self.schema)
        for slot in before | after:
            if before.get(slot) != after.get(slot) and slot[0] in present:
                wanted[slot] = after.get(slot, ())
        commented = with_comments(text, value, self.schema, wanted, current.within)
        check_meaning(commented, read_yaml(text, lambda *_: None))
        return commented


def merged_comments(base: Stored, mine: Stored, theirs: Stored) -> Stored:
    """Where both changed a comment, both texts are kept."""
    merged = dict(theirs.comments)
    for slot in base.comments | mine.comments:
        was, ours, others = (each.comments.get(slot, ()) for each in (base, mine, theirs))
        if ours != was:
            merged[slot] = (*(t for t in others if t not in was and t not in ours), *ours)
    comments = {slot: lines for slot, lines in merged.items() if lines}
    return Stored(comments, mine.from_file | (theirs.from_file - base.from_file))


def _combined(from_file: Comments, stored: Comments) -> Comments:
    combined = dict(from_file)
    in_file = _lines(from_file)
    for (path, position), lines in stored.items():
        if position == BESIDE and (path, position) in from_file:
            position = ABOVE
        if extra := tuple(line for line in lines if line not in in_file):
            combined[path, position] = (*combined.get((path, position), ()), *extra)
    return combined


def _lines(comments: Comments) -> set[str]:
    return {line for lines in comments.values() for line in lines}


def _without(comments: Comments, unwanted: set[str]) -> Comments:
    kept = {slot: tuple(t for t in lines if t not in unwanted) for slot, lines in comments.items()}
    return {slot: lines for slot, lines in kept.items() if lines}


def _ordered_like(value: Json, model: Json) -> Json:
    if isinstance(value, dict):
        keys = [key for key in as_map(model) if key in value] + list(value)
        return {key: _ordered_like(value[key], dig(model, key)) for key in dict.fromkeys(keys)}
    if isinstance(value, list) and isinstance(model, list) and model:
        return [_ordered_like(item, model[min(n, len(model) - 1)]) for n, item in enumerate(value)]
    return value
