"""The annotation that holds comments. docs/contributing/formats.md describes it."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.annotation import (
    COMMENTS,
    annotations_of,
    fits,
    with_annotation,
)
from kubectl_lastapplied.core.model.fields import children
from kubectl_lastapplied.core.model.paths import Path, spell
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Json, Object, dig, same
from kubectl_lastapplied.core.text.dump import UNSAFE_BEYOND_ASCII
from kubectl_lastapplied.core.text.json_reader import read_json

VERSION = 1
ABOVE, BESIDE, BELOW = "above", "beside", "below"

Slot: TypeAlias = tuple[str, str]
"""A spelled field path ("" for the document) and a position."""
Comments: TypeAlias = dict[Slot, tuple[str, ...]]
Warn: TypeAlias = Callable[[str], None]

# A stored line is printed into YAML, so it must not be able to end the comment.
_UNSAFE = regex(f"[\x00-\x08\x0a-\x1f{UNSAFE_BEYOND_ASCII}]")


@dataclass(frozen=True)
class Stored:
    comments: Comments = field(default_factory=dict)
    from_file: frozenset[Slot] = frozenset()
    """The slots that --keep-comments filled, and empties again when the file has none there."""

    def within(self, config: Object, schema: Schema) -> "Stored":
        """Without the comments of fields that the configuration no longer has."""
        if not self.comments:
            return self
        present = spelled_paths(config, schema)
        kept = {slot: lines for slot, lines in self.comments.items() if slot[0] in present}
        return Stored(kept, self.from_file)


class FromFile(NamedTuple):
    """A file's comments, which replace those that an earlier file brought."""

    comments: Comments

    def over(self, stored: Stored) -> Stored:
        typed = {s: lines for s, lines in stored.comments.items() if s not in stored.from_file}
        from_file = frozenset(s for s, lines in self.comments.items() if typed.get(s) != lines)
        return Stored(typed | self.comments, from_file)


@dataclass(frozen=True)
class Edited:
    """What an edit made of the comments. Where somebody else changed one too, both texts stay."""

    before: Stored = field(default_factory=Stored)
    after: Stored = field(default_factory=Stored)

    def over(self, stored: Stored) -> Stored:
        merged = dict(stored.comments)
        for slot in self.before.comments | self.after.comments:
            was, ours, others = (
                s.comments.get(slot, ()) for s in (self.before, self.after, stored)
            )
            if ours != was:
                merged[slot] = (*(t for t in others if t not in was and t not in ours), *ours)
        from_file = self.after.from_file | (stored.from_file - self.before.from_file)
        return Stored({slot: lines for slot, lines in merged.items() if lines}, from_file)


Revision: TypeAlias = FromFile | Edited | None
"""What a write does to the stored comments. None leaves them, as far as there is room."""


def spelled_paths(config: Json, schema: Schema, start: Path = ()) -> set[str]:
    def walk(value: Json, schema: Schema, path: Path) -> Iterator[str]:
        yield spell(path)
        for step, child in children(value, schema).items():
            yield from walk(child, schema.below(step), (*path, step))

    return set(walk(config, schema, start))


def clean_line(line: str) -> str:
    return _UNSAFE.sub("\ufffd", line.rstrip())


def read(live: Object, warn: Warn) -> Stored | None:
    """None, with a warning, for data that this version must leave as it is."""
    text = annotations_of(live).get(COMMENTS)
    if text is None:
        return Stored()
    try:
        data = read_json(text)
    except ValueError:
        data = None
    version = dig(data, "version")
    if type(version) is int and version > VERSION:
        warn(f"its comments are in the newer format {version} and are left as they are; upgrade")
        return None
    stored = _decoded(dig(data, "comments")) if same(version, VERSION) else None
    if stored is None:
        warn(f"its {COMMENTS} annotation is damaged and is left as it is; remove it to start anew")
    return stored


def _decoded(by_path: Json) -> Stored | None:
    if not isinstance(by_path, dict) or not all(isinstance(e, dict) for e in by_path.values()):
        return None
    comments: Comments = {}
    from_file = set()
    for path, entry in by_path.items():
        for position in (ABOVE, BESIDE) if path else (ABOVE, BELOW):
            lines, origins = entry.get(position, []), entry.get("fromFile", [])
            if not (isinstance(lines, list) and isinstance(origins, list)):
                return None
            if not all(
                isinstance(t, str) and t[:1] == "#" and not _UNSAFE.search(t) for t in lines
            ):
                return None
            if lines:
                comments[path, position] = tuple(lines)
            if position in origins:
                from_file.add((path, position))
    return Stored(comments, frozenset(from_file))


def _encoded(stored: Stored, slots: list[Slot]) -> str | None:
    by_path: dict[str, Object] = {}
    for path, position in sorted(slots):
        entry = by_path.setdefault(path, {})
        entry[position] = stored.comments[path, position]
        if (path, position) in stored.from_file:
            entry.setdefault("fromFile", []).append(position)
    data = {"version": VERSION, "comments": by_path}
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")) if slots else None


def store(obj: Object, stored: Stored, warn: Warn) -> Object:
    """The object with these comments, or as many of them as it has room for."""
    if secrets.is_secret(obj):
        if stored.comments:
            warn("comments are left out: a Secret's would be printed by `kubectl describe`")
        return obj
    slots = sorted(stored.comments, key=lambda slot: len("".join(stored.comments[slot])))

    def with_shortest(count: int) -> Object:
        return with_annotation(obj, COMMENTS, _encoded(stored, slots[:count]))

    fitting, too_many = 0, len(slots)
    if not slots or fits(with_shortest(too_many)):
        return with_shortest(too_many)
    while too_many - fitting > 1:
        middle = (fitting + too_many) // 2
        if fits(with_shortest(middle)):
            fitting = middle
        else:
            too_many = middle
    warn(
        f"{len(slots) - fitting} of {len(slots)} comments are left out: "
        "the annotations would be over the limit of 256 KiB"
    )
    return with_shortest(fitting)


def revise(obj: Object, config: Object, schema: Schema, revision: Revision, warn: Warn) -> Object:
    """Brings the comments in line on an object where `config` was just recorded."""
    is_crowded = COMMENTS in annotations_of(obj) and not fits(obj)
    stored = read(obj, warn) if revision or is_crowded else None
    if stored is None:
        return obj
    if revision:
        stored = revision.over(stored)
    return store(obj, stored.within(config, schema), warn)
