"""An edit is repeated on a configuration, or a text, that differs from the one edited."""

import pytest
import yaml

from kubectl_lastapplied.core.edit.rebase import rebase
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.roundtrip.line_edits import repeated_in

FIELDS = {"env": {"x-kubernetes-list-map-keys": ["n"]}, "labels": {"additionalProperties": {}}}


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged", "conflicts"),
    [
        ("a: 1", "a: 2", "a: 1, b: 1", "a: 2, b: 1", []),
        ("a: 1", "a: 2", "a: 2", "a: 2", []),
        ("a: 1", "a: 2", "a: 3", "a: 2", ["a"]),
        ("a: 1", "a: true", "a: 1", "a: true", []),
        ("a: 1", "", "a: 3", "", ["a"]),
        ("m: {a: 1}", "m: {a: 2}", "", "m: {a: 2}", ["m"]),
        ("", "m: {a: 1}", "m: {b: 1}", "m: {a: 1, b: 1}", []),
        ("labels: {a: 1}", "", "labels: {a: 1, b: 1}", "labels: {b: 1}", []),
        ("labels: {}", "", "labels: {}", "", []),
        ("l: [a, b, c]", "l: [x, b, c]", "l: [a, b, c, d]", "l: [x, b, c, d]", []),
        ("l: [a]", "l: [a, b]", "l: [a, c]", "l: [a, b]", ["l"]),
        (
            "env: [{n: A}, {n: B}]",
            "env: [{n: B}, {n: A}]",
            "env: [{n: A, v: 1}, {n: B}, {n: C}]",
            "env: [{n: B}, {n: C}, {n: A, v: 1}]",
            [],
        ),
        ("env: [{n: A}]", "env: [{n: A, v: 1}]", "env: []", "env: [{n: A, v: 1}]", ["env[n=A]"]),
    ],
)
def test_values(base, mine, theirs, merged, conflicts):
    *sides, expected = (yaml.safe_load(f"{{{text}}}") for text in (base, mine, theirs, merged))
    result, paths = rebase(*sides, Schema({"properties": FIELDS}))
    assert (result, list(map(spell, paths))) == (expected, conflicts)


@pytest.mark.parametrize(
    ("text", "saved", "expected"),
    [
        ("a\nb\nc\n", "a\nB\nc\n", "a\nB\nc\n"),
        ("own\na\nb\nc\n", "a\nc\nd\n", "own\na\nc\nd\n"),
        ("a\r\nb\r\nc", "top\na\nb\nC\n", "top\r\na\r\nb\r\nC"),
        ("a\nown\nc\n", "a\nB\nc\n", None),
        ("a\nown\nb\nc\n", "a\nnew\nb\nc\n", None),
    ],
)
def test_lines(text, saved, expected):
    assert repeated_in(text, "a\nb\nc\n", saved) == expected
