"""The comments annotation, and where comments stand in text."""

import pytest

from kubectl_lastapplied.core.config import comments
from kubectl_lastapplied.core.config.annotation import COMMENTS, with_annotation
from kubectl_lastapplied.core.config.comments import Stored
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.roundtrip.comments import comments_in, file_comments, with_comments
from tests.support.layouts import HEAD, manifest_of

# Clusters hold this. It never changes, and every later release must read it.
VERSION_1 = (
    '{"version":1,"comments":{"":{"above":["# Owned by the web team"],"fromFile":["above"],'
    '"below":["# Fin é"]},"metadata.labels[\\"example.com/tier\\"]":{"beside":["#routing"]},'
    '"spec.ports[port=53,protocol=UDP]":{"above":["# DNS","# keep both"]}}}'
)
MEANING = Stored(
    {
        ("", "above"): ("# Owned by the web team",),
        ("", "below"): ("# Fin é",),
        ('metadata.labels["example.com/tier"]', "beside"): ("#routing",),
        ("spec.ports[port=53,protocol=UDP]", "above"): ("# DNS", "# keep both"),
    },
    frozenset({("", "above")}),
)


def holding(text):
    return with_annotation({}, COMMENTS, text)


def test_version_1_is_read_and_written():
    assert comments.read(holding(VERSION_1), pytest.fail) == MEANING
    assert comments.store({}, MEANING, pytest.fail) == holding(VERSION_1)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"version":1}',
        '{"version":true,"comments":{}}',
        '{"version":1,"comments":{"a":[]}}',
        '{"version":1,"comments":{"a":{"above":"# x"}}}',
        '{"version":1,"comments":{"a":{"above":["replicas: 0"]}}}',
        '{"version":1,"comments":{"a":{"above":["# x\\nreplicas: 0"]}}}',
        '{"version":1,"comments":{"a":{"above":["# x\\u2028replicas: 0"]}}}',
        '{"version":1,"comments":{"a":{"above":["# \\u001b[2J"]}}}',
    ],
)
def test_damaged_data_gives_one_warning(text):
    warnings = []
    assert comments.read(holding(text), warnings.append) is None
    assert ["damaged" in each for each in warnings] == [True]


@pytest.mark.parametrize(
    ("text", "slot"),
    [
        ("a: 1  # c\n", ("a", "beside")),
        ("# c\na: 1\n", ("a", "above")),
        ("a:  # c\n  b: 1\n", ("a", "beside")),
        ("a:\n  # c\n  b: 1\n", ("a.b", "above")),
        ("a:\n# c\n- b: 1\n", ("a[0]", "above")),
        ("a:\n- b: 1  # c\n", ("a[0].b", "beside")),
        ("a:\n- x\n- y  # c\n", ("a[1]", "beside")),
        ("a: |  # c\n  # text\n", ("a", "beside")),
        ("a: '# text'  # c\nb: x#y\n", ("a", "beside")),
        ("a: {b: 1}  # c\n", ("a", "beside")),
        ("a: [\n  1,  # c\n  2]\n", ("a[0]", "beside")),
        ("a: &x  # c\n  b: 1\nd: *x\n", ("a", "beside")),
        ("a: 1\n# c\n", ("", "below")),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_comment_is_found_removed_and_put_back(text, slot, newline):
    text = (HEAD + text).replace("\n", newline)
    value = manifest_of(text).value
    assert comments_in(text, value, UNKNOWN) == {slot: ("# c",)}
    bare = with_comments(text, value, UNKNOWN, {})
    assert "# c" not in bare
    assert with_comments(bare, value, UNKNOWN, {slot: ("# c",)}) == text


@pytest.mark.parametrize("path", ["b.k", "b.k.deep", "c.k.deep"])
def test_a_field_without_a_line_gives_its_comment_to_the_one_around_it(path):
    text = HEAD + "a: &x\n  k: {deep: 1}\nb: *x\nc:\n  <<: *x\n"
    result = with_comments(text, manifest_of(text).value, UNKNOWN, {(path, "beside"): ("# c",)})
    assert result == text.replace(f"\n{path[0]}:", f"\n# c\n{path[0]}:")


def test_each_item_of_a_list_has_its_own_comments():
    text = (
        "# file\napiVersion: v1\nkind: AList\nitems: # key\n# one\n- metadata: {name: a} # 1\n"
        "# two\n- metadata: {name: b}\n"
    )
    assert [file_comments(manifest_of(text, n), UNKNOWN) for n in (0, 1)] == [
        {("", "above"): ("# one",), ("metadata", "beside"): ("# 1",)},
        {("", "above"): ("# two",)},
    ]
