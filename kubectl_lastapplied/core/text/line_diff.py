"""A unified diff that stays quick on very long texts, where difflib alone is quadratic."""

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator

_MAX_PAIRS_FOR_DIFFLIB = 40_000
_MAX_SPLITS = 20


class _Matcher(difflib.SequenceMatcher[str]):
    """Borrows difflib's grouping into hunks, for matches found our way."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        pairs = _pairs(old, new, 0, len(old), 0, len(new), _MAX_SPLITS)
        self._blocks: list[difflib.Match] = []
        for i, j in pairs:
            last = self._blocks[-1] if self._blocks else None
            if last and (last.a + last.size, last.b + last.size) == (i, j):
                self._blocks[-1] = difflib.Match(last.a, last.b, last.size + 1)
            else:
                self._blocks.append(difflib.Match(i, j, 1))
        self._blocks.append(difflib.Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[difflib.Match]:
        return self._blocks


def hunks(old: list[str], new: list[str]) -> Iterator[str]:
    for group in _Matcher(old, new).get_grouped_opcodes():
        yield f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@"
        for tag, i1, i2, j1, j2 in group:
            if tag == "equal":
                yield from (f" {line}" for line in old[i1:i2])
            else:
                yield from (f"-{line}" for line in old[i1:i2])
                yield from (f"+{line}" for line in new[j1:j2])


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _pairs(
    old: list[str], new: list[str], i1: int, i2: int, j1: int, j2: int, splits: int
) -> Iterator[tuple[int, int]]:
    """Matching lines of old[i1:i2] and new[j1:j2], in order."""
    while i1 < i2 and j1 < j2 and old[i1] == new[j1]:
        yield i1, j1
        i1, j1 = i1 + 1, j1 + 1
    tail = 0
    while i1 < i2 and j1 < j2 and old[i2 - 1] == new[j2 - 1]:
        i2, j2, tail = i2 - 1, j2 - 1, tail + 1
    left, right = old[i1:i2], new[j1:j2]
    if not set(left).isdisjoint(right):
        anchors = _anchors(left, right) if splits else []
        if anchors:
            i, j = i1, j1
            for a, b in anchors:
                if i1 + a > i and j1 + b > j:
                    yield from _pairs(old, new, i, i1 + a, j, j1 + b, splits - 1)
                yield i1 + a, j1 + b
                i, j = i1 + a + 1, j1 + b + 1
            yield from _pairs(old, new, i, i2, j, j2, splits - 1)
        elif len(left) * len(right) <= _MAX_PAIRS_FOR_DIFFLIB:
            matcher = difflib.SequenceMatcher(None, left, right, autojunk=False)
            for a, b, size in matcher.get_matching_blocks():
                yield from ((i1 + a + k, j1 + b + k) for k in range(size))
        else:
            by_position = enumerate(zip(left, right, strict=False))
            yield from ((i1 + k, j1 + k) for k, (a_line, b_line) in by_position if a_line == b_line)
    yield from ((i2 + k, j2 + k) for k in range(tail))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in the same order on both sides, of lines that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    position = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    unique = [(i, position[line]) for i, line in enumerate(old) if line in position]
    ends: list[int] = []
    lengths = []
    for _, j in unique:
        length = bisect.bisect_left(ends, j)
        ends[length : length + 1] = [j]
        lengths.append(length)
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(unique), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
