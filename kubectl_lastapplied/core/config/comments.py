"""The annotation that holds comments. docs/formats.md describes it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.annotation import (
    COMMENTS,
    SIZE_LIMIT,
    annotations_of,
    annotations_size,
    with_annotation,
)
from kubectl_lastapplied.core.model.fields import children, schema_below
from kubectl_lastapplied.core.model.paths import Path, spell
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
_UNSAFE = re.compile(f"[\x00-\x08\x0a-\x1f{UNSAFE_BEYOND_ASCII}]")


@dataclass(frozen=True)
class Stored:
    comments: Comments = field(default_factory=dict)
    from_file: frozenset[Slot] = frozenset()
    """The slots that --keep-comments filled, and empties again when the file has none there."""

    def updated_from_file(self, comments: Comments) -> "Stored":
        typed = {slot: lines for slot, lines in self.comments.items() if slot not in self.from_file}
        from_file = frozenset(slot for slot in comments if typed.get(slot) != comments[slot])
        return Stored(typed | comments, from_file)

    def within(self, config: Object, schema: Schema) -> "Stored":
        """Without the comments of fields that the configuration no longer has."""
        if not self.comments:
            return self
        present = spelled_paths(config, schema)
        kept = {slot: lines for slot, lines in self.comments.items() if slot[0] in present}
        return Stored(kept, self.from_file)


def spelled_paths(config: Json, schema: Schema, start: Path = ()) -> set[str]:
    def walk(value: Json, schema: Schema, path: Path) -> Iterator[str]:
        yield spell(path)
        for step, child in children(value, schema).items():
            yield from walk(child, schema_below(schema, step), (*path, step))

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
    if not slots or annotations_size(with_shortest(too_many)) <= SIZE_LIMIT:
        return with_shortest(too_many)
    while too_many - fitting > 1:
        middle = (fitting + too_many) // 2
        if annotations_size(with_shortest(middle)) <= SIZE_LIMIT:
            fitting = middle
        else:
            too_many = middle
    warn(
        f"{len(slots) - fitting} of {len(slots)} comments are left out: "
        "the annotations would be over the limit of 256 KiB"
    )
    return with_shortest(fitting)


def refresh(
    obj: Object, config: Object, schema: Schema, from_file: Comments | None, warn: Warn
) -> Object:
    """After `config` was recorded: take in a file's comments, and make room if need be."""
    is_crowded = COMMENTS in annotations_of(obj) and annotations_size(obj) > SIZE_LIMIT
    stored = read(obj, warn) if from_file is not None or is_crowded else None
    if stored is None:
        return obj
    if from_file is not None:
        stored = stored.updated_from_file(from_file)
    return store(obj, stored.within(config, schema), warn)
