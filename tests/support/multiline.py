"""Random multi-line strings that a YAML block can hold, heavy on blanks and YAML's own marks."""

_PARTS = [*" \t\n" * 4, "a", "é", "😀", "\xa0", "#", "---", "...", "- ", "k:", '"', "\\", "|", "%"]


def multiline_text(rng):
    parts = [*rng.choices(_PARTS, k=rng.randrange(8)), "\n"]
    rng.shuffle(parts)
    return "".join(parts)


def nested(rng, value):
    """The value inside up to three maps and lists, with or without a neighbour after it."""
    for _ in range(rng.randrange(4)):
        value = rng.choice([[value], [value, 1], {"k": value}, {"k": value, "z": 1}])
    return value
