"""Multi-line strings print line by line wherever a YAML block can hold them."""

import random

import pytest

from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.roundtrip.comments import comments_in, with_comments
from kubectl_lastapplied.core.text.dump import to_yaml
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from tests.support.multiline import multiline_text, nested


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("a \nb\n", "|\n  a \n  b"),
        ("a\nb ", "|-\n  a\n  b "),
        ("all:\n\tmake\t\n", "|\n  all:\n  \tmake\t"),
        ("\ta\nb\n", "|2\n  \ta\n  b"),
        (" a\n\n  \nb\n\n", "|2+\n   a\n\n    \n  b\n"),
        ("😀\nb\n", "|\n  😀\n  b"),
        # A block would change these, or hand them raw to the terminal.
        ("a\r\nb\n", r'"a\r\nb\n"'),
        ("a\x1b\nb\n", r'"a\e\nb\n"'),
        ("a\u202a\n \u202b\n", r'"a\u202a\n \u202b\n"'),
        ("a\u202a", r'"a\u202a"'),
        ("a\tb ", r'"a\tb "'),
    ],
)
def test_how_a_string_prints(text, printed):
    assert to_yaml({"k": text, "z": "last\nblock"}) == f"k: {printed}\nz: |-\n  last\n  block\n"


@pytest.mark.parametrize("seed", range(5))
def test_any_block_shows_its_lines_and_reads_back(seed):
    rng = random.Random(seed)
    for _ in range(400):
        text = multiline_text(rng)
        value = nested(rng, text)
        printed = to_yaml(value)
        assert read_yaml(printed, pytest.fail) == value
        assert all(f"  {line}\n" in printed for line in text.split("\n") if line), printed


@pytest.mark.parametrize("seed", range(5))
def test_stored_comments_fit_around_any_block(seed):
    rng = random.Random(seed)
    wanted = {("b", "beside"): ("# one",), ("c", "above"): ("# two",), ("", "below"): ("# end",)}
    for _ in range(100):
        value = {"a": 1, "b": multiline_text(rng), "c": nested(rng, multiline_text(rng))}
        text = with_comments(to_yaml(value), value, UNKNOWN, wanted)
        assert read_yaml(text, pytest.fail) == value
        assert comments_in(text, value, UNKNOWN) == wanted
