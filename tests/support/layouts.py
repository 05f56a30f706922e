"""Random values, and random ways of writing them, for the tests of text surgery."""

import copy
import json

from kubectl_lastapplied.core.config.manifests import Source, read_manifests

HEAD = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n"
_WORDS = ["web", "blue", "a b", "x/y", "é😀", "a#b", "it's"]
_AWKWARD = [
    *[
        "0440",
        "yes",
        "12:30",
        "",
        "~",
        "1e3",
        "a: b",
        "a #b",
        "- x",
        "*x",
        " pad ",
        "a,b",
        "{",
        "?",
    ],
    *["one\ntwo\n", "one\n# two", "one\n\n", " one\ntwo\n", "a\tb", "a\r\nb", "\n", "---\nx\n"],
    *['"', "\\", "\x85", "\u2028", "\x1b[0m", "a \nb\n", "a\n\n  b\n", "a\n\tb\n", "x" * 150],
]
_KEYS = [*"abcdefgh", "a.b/c", "on", "80", "two words", "#k", "k" * 140]


def manifest_of(text, index=0):
    return read_manifests(Source("test", text), lambda _: None)[index]


def random_value(rng, depth=3):
    roll = rng.random()
    if depth and roll < 0.35:
        return {key: random_value(rng, depth - 1) for key in rng.sample(_KEYS, rng.randrange(4))}
    if depth and roll < 0.55:
        return [random_value(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(rng.choice([_WORDS, _AWKWARD, [0, 7, -1, 1.5, 1e-7, True, False, None]]))


def random_object(rng):
    sections = {f"part{n}": random_value(rng) for n in range(4)}
    return {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, **sections}


def randomly_changed(rng, value):
    """With something set, added, removed or moved, at any depth."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return random_value(rng, 2)
    value = copy.copy(value)
    step = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    roll = rng.random()
    if roll < 0.55:
        value[step] = randomly_changed(rng, value[step])
    elif roll < 0.7:
        del value[step]
    elif isinstance(value, dict):
        value[rng.choice(_KEYS)] = random_value(rng, 2)
    elif roll < 0.85:
        value.insert(step, random_value(rng, 2))
    else:
        rng.shuffle(value)
    return value


class RandomWriter:
    """Writes YAML as people do, with none of the product's code."""

    def __init__(self, rng, *, comments=True):
        self._rng = rng
        self._comments = comments
        self._step = rng.choice([2, 2, 3, 4])
        self._dash = rng.choice([0, 0, 2])
        self._newline = rng.choice(["\n", "\n", "\r\n"])
        self._count = 0

    def sections(self, obj):
        """The text of each top-level field."""
        return {
            key: "".join(line + self._newline for line in self._block({key: value}, 0))
            for key, value in obj.items()
        }

    def _comment(self, before):
        self._count += 1
        return f"{before}# note {self._count}" if self._comments and self._chance(0.2) else ""

    def _chance(self, probability):
        return self._rng.random() < probability

    def _block(self, value, column):
        lines, margin = [], " " * column
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            is_item = isinstance(step, int)
            lines += [""] * self._chance(0.1) + list(filter(None, [self._comment(margin)]))
            head = margin + ("-" if is_item else f"{self._flow(step)}:")
            if child and isinstance(child, dict | list) and self._chance(0.75):
                offset = 2 if is_item else self._dash if isinstance(child, list) else self._step
                inner = self._block(child, column + offset)
                if is_item and inner[0].strip()[:1] not in ("", "#"):
                    lines += [head + inner[0][column + 1 :], *inner[1:]]
                else:
                    lines += [head + self._comment(" "), *inner]
            elif child in ("one\ntwo\n", "one\n# two", "a\n\n  b\n") and self._chance(0.8):
                lines.append(f"{head} {'|' if child[-1] == chr(10) else '|-'}{self._comment(' ')}")
                lines += [f"{margin}   {line}".rstrip() for line in child.splitlines()]
            elif child is None and self._chance(0.5):
                lines.append(head + self._comment(" "))
            elif child and isinstance(child, list) and self._chance(0.4):
                items = [f"{margin}  {self._flow(item)}," for item in child]
                items[-1] = items[-1].removesuffix(self._rng.choice([",", "!"]))
                lines += [
                    f"{head} [",
                    *(item + self._comment(" ") for item in items),
                    margin + " ]",
                ]
            else:
                lines.append(f"{head} {self._flow(child)}{self._comment('  ')}")
        return lines

    def _flow(self, value):
        if isinstance(value, dict):
            pairs = (f"{self._flow(key)}: {self._flow(item)}" for key, item in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(self._flow, value)) + "]"
        if value in _WORDS or (isinstance(value, str) and value.isalpha() and len(value) > 3):
            return self._rng.choice([value, value, "'" + value.replace("'", "''") + "'"])
        return value if value in tuple("abcdefgh") else json.dumps(value)
