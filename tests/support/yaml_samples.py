"""YAML text and the value that kubectl reads from it, and seeded generators of more."""

SCALARS = {
    "yes": True, "No": False, "ON": True, "off": False, "y": True, "N": False, "yEs": "yEs",
    "0644": 420, "0o644": 420, "089": 89, "0X1F": 31, "0O17": 15, "0B11": 3, "0x1F": 31,
    "0b11": 3, "1_000": 1000, "1__0": 10, "+1": 1, "~": None, "null": None, "Null": None,
    "": None, "nULL": "nULL", "1e3": 1000, "1234e56": 1.234e59, "-.5": -0.5, "1.0": 1, "-0.0": 0,
    "1e999": "1e999", "12:30": "12:30", "2001-12-14": "2001-12-14", "2001-13-45": "2001-13-45",
    "2001-12-14T21:59:43.10-05:00": "2001-12-14T21:59:43.10-05:00", "=": "=", "<<": "<<",
    "!foo 1": "1", "! 1": "1", "!!str 1": "1", "!!int '1'": 1, "!!float 1": 1,
    "!!binary aGk=": "hi", "'yes'": "yes", "a\tb": "a\tb", "a\t": "a",
    "9223372036854775807": 2**63 - 1, "9223372036854775808": 2.0**63,
}  # fmt: skip

MAPS = {
    "{a: 1, a: 2}": {"a": 2},
    "{<<: {a: 1, b: 1}, <<: {a: 2}}": {"a": 2, "b": 1},
    "{a: 1, <<: {a: 2}}": {"a": 2},
    "{<<: {a: 2}, a: 1}": {"a": 1},
    "{<<: [{a: 1}, {a: 2, b: 2}]}": {"a": 1, "b": 2},
    "{'<<': {a: 1}}": {"<<": {"a": 1}},
    "{!!str <<: {a: 1}}": {"<<": {"a": 1}},
    "{a: &x 1, b: &x 2, c: *x}": {"a": 1, "b": 2, "c": 2},
    "{a: &x {b: &x 2}, c: *x}": {"a": {"b": 2}, "c": 2},
    "{on: a}": {"true": "a"},
    "{y: a, n: b}": {"true": "a", "false": "b"},
    "{0644: a}": {"420": "a"},
    "{1.0: a}": {"1": "a"},
    "{3.14159265358979: a}": {"3.1415927": "a"},
    "{1e6: a, .inf: b}": {"1e+06": "a", ".inf": "b"},
    "{1: a, true: b}": {"1": "a", "true": "b"},
    "{a:1, b: http://c:80/d}": {"a:1": None, "b": "http://c:80/d"},
    "|\n      x\n      ---": "x\n---\n",
}

_NUMBER_PARTS = [*"0011789+-._eE", "0x", "0o", "0b", "0X", "f", "00", "e-", "e+", "30", "9" * 9]
_WORDS = ["yes", "no", "on", "off", "true", "false", "null", "y", "n", "inf", "nan"]
_TEXT_PARTS = [
    *"ab \n\n\t\r:#-'\"\\<>&/%@`*!|?,[]{}=~\x00\x07\x08\x0c\x1b\x7f\x85\xa0é\u2028\u2029\ufeff中😀",
    "\u202e",
    *("---", "...", ": ", " #", "<<", "- ", "  "),
]


def plain_scalar(random):
    """Text that is valid unquoted, and is or nearly is a number, a boolean or null."""
    choice = random.random()
    if choice < 0.1:
        return "".join(random.choice([c, c, c.upper()]) for c in random.choice(_WORDS))
    if choice < 0.2:
        return repr(random.uniform(-10, 10) * 10.0 ** random.randint(-25, 25))
    if choice < 0.3:
        number = random.choice([2**53, 2**63, 2**64, 10**21]) + random.randint(-2, 2)
        return random.choice(["", "+", "-"]) + random.choice([str, hex, oct])(number)
    text = "".join(random.choices(_NUMBER_PARTS, k=random.randint(1, 5)))
    return "0" if text == "-" else text


def text(random):
    if random.random() < 0.3:
        return random.choice([plain_scalar(random), random.choice([*SCALARS])])
    parts = random.choice([_TEXT_PARTS, ["a", " ", "\n", "#", "---"]])
    return "".join(random.choices(parts, k=random.randint(0, 6)))


def value(random, depth=0):
    choice = random.random() + depth * 0.1
    if choice < 0.3:
        return {text(random): value(random, depth + 1) for _ in range(random.randint(0, 4))}
    if choice < 0.45:
        return [value(random, depth + 1) for _ in range(random.randint(0, 4))]
    fraction = random.uniform(0.1, 0.9) * 10.0 ** random.choice([-30, -7, -5, 0, 3, 21, 40])
    others = [None, True, False, random.randint(-(2**63), 2**63 - 1), 0, fraction]
    return text(random) if random.random() < 0.7 else random.choice(others)
