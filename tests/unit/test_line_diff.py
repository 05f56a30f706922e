"""Applying the unified diff to the old text gives the new one."""

import random
import re

import pytest

from kubectl_lastapplied.core.text.line_diff import hunks


def patched(old, diff):
    """As strict as patch(1) without fuzz: positions, counts and context must all be right."""
    new, position, ends = [], 0, (0, 0)
    for line in diff:
        if header := re.fullmatch(r"@@ -(\d+),(\d+) \+(\d+),(\d+) @@", line):
            assert (position, len(new)) == ends
            old_start, old_count, new_start, new_count = map(int, header.groups())
            start = old_start - bool(old_count)
            assert start >= position
            new += old[position:start]
            position = start
            assert len(new) == new_start - bool(new_count)
            ends = (position + old_count, len(new) + new_count)
            continue
        if line[0] in " -":
            assert old[position] == line[1:]
            position += 1
        if line[0] in " +":
            new.append(line[1:])
    assert (position, len(new)) == ends
    return new + old[position:]


@pytest.mark.parametrize("vocabulary", [2, 10, 100_000])
@pytest.mark.parametrize(("length", "rounds"), [(4, 200), (40, 100), (800, 8)])
def test_the_diff_turns_old_into_new(vocabulary, length, rounds):
    rng = random.Random(vocabulary + length)

    def lines(most):
        return [str(rng.randrange(vocabulary)) for _ in range(rng.randint(0, most))]

    for _ in range(rounds):
        old = lines(length)
        new = list(old)
        for _ in range(rng.randrange(6)):
            start, moved = rng.randint(0, len(new)), rng.randint(0, len(old))
            new[start : start + rng.randrange(6)] = rng.choice([lines(5), old[moved : moved + 5]])
        diff = list(hunks(old, new))
        assert patched(old, diff) == new
        assert bool(diff) == (old != new)


def test_far_apart_edits_in_a_long_text_show_only_themselves():
    old = [line for n in range(10_000) for line in (f"name: {n}", "type: string")]
    new = [*old[:10], "first", *old[10:-10], *old[-9:]]
    assert [line for line in hunks(old, new) if line[0] in "+-"] == ["+first", "-name: 9995"]
