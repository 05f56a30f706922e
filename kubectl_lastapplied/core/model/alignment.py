"""Lining up two lists whose items have no keys, as a diff lines up two texts."""

import difflib
import json

from kubectl_lastapplied.core.model.values import Json, same


def align(before: list[Json], after: list[Json]) -> dict[int, int]:
    """Maps the index of each item that stayed to its index in `after`."""
    old, new = ([json.dumps(item, sort_keys=True) for item in side] for side in (before, after))
    blocks = difflib.SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    return {i + n: j + n for i, j, size in blocks for n in range(size)}


def is_shifted(before: list[Json], after: list[Json]) -> bool:
    """Whether items came or went, so that comparing index by index would mislead."""
    if len(before) != len(after):
        return True
    in_place = sum(map(same, before, after))
    return in_place < len(before) - 1 and len(align(before, after)) > in_place
