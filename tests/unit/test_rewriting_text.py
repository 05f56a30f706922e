"""A new value goes into a document by changing only the text of what differs."""

import pytest

from kubectl_lastapplied.core.model.schema import UNKNOWN, Schema
from kubectl_lastapplied.core.roundtrip.rewrite import rewritten
from tests.support.layouts import HEAD, manifest_of

SCHEMA = Schema({"properties": {"env": {"x-kubernetes-list-map-keys": ["name"]}}})

# The value of the second text is written into the first, and must give exactly the second.
CASES = {
    "plain value": ("a:   1   # one\nb: 0x10\n", "a:   2   # one\nb: 0x10\n"),
    "single quotes stay": ("a: 'x'\n", "a: 'it''s'\n"),
    "double quotes stay": ('a: "x"\n', 'a: "y"\n'),
    "lookalikes get quotes": ("a: x\nb: x\nc: x\n", 'a: "0440"\nb: "yes"\nc: "12:30"\n'),
    "other spellings stay": ("a: 0440\nb: yes\nc: ~\nd: 1\n", "a: 0440\nb: yes\nc: ~\nd: 2\n"),
    "empty value filled": ("a: # none\nb: 1\n", "a: 1 # none\nb: 1\n"),
    "key added in the middle": ("a: 1\nc: 3\n", "a: 1\nb: 2\nc: 3\n"),
    "key added first": ("m:\n  b: 2\n", "m:\n  a: 1\n  b: 2\n"),
    "key removed": ("a: 1\nb: 2 # two\nc: 3\n", "a: 1\nc: 3\n"),
    "comment above a removed key": ("a: 1\n\n# two\nb: 2\nc: 3\n", "a: 1\n\n# two\nc: 3\n"),
    "comment above a removed first key": (
        "m:\n  # one\n  a: 1\n\n  b: 2\n",
        "m:\n  # one\n\n  b: 2\n",
    ),
    "last key of a map": ("m:\n  a: 1\nz: 1\n", "m: {}\nz: 1\n"),
    "comment on an emptied map": ("m: # why\n  a: 1\nz: 1\n", "m: {} # why\nz: 1\n"),
    "empty map filled": ("m: {} # why\n", "m: # why\n  a: 1\n"),
    "the file's indentation": (
        "m:\n    l:\n      - 1\n",
        "m:\n    l:\n      - 1\n    o:\n        p:\n          - q: 1\n            r: 2\n",
    ),
    "first key after a dash changed": ("l:\n- a: 1\n  b: 2\n", "l:\n- a: 5\n  b: 2\n"),
    "first key after a dash removed": ("l:\n- a: 1\n  b: 2\n", "l:\n- b: 2\n"),
    "wide dash": ("l:\n-   a: 1\n", "l:\n-   a: 1\n    b: 2\n"),
    "wide dash before a new map": ("l:\n-   x\n", "l:\n- a: 1\n  b: 2\n"),
    "lists in lists": ("l:\n- - 1\n  - 2\n", "l:\n- - 2\n  - 3\n"),
    "item added first": ("l:\n  - b # bee\n", "l:\n  - a\n  - b # bee\n"),
    "item removed": ("l:\n- a\n- 'b'\n- c\n", "l:\n- a\n- c\n"),
    "items reordered": ("l:\n- 'a' # 1\n- \"b\" # 2\n", "l:\n- \"b\" # 2\n- 'a' # 1\n"),
    "keyed items reordered and changed": (
        "env:\n- name: A # a\n  value: '1'\n# bee\n- {name: B}\n",
        "env:\n# bee\n- {name: B}\n- name: A # a\n  value: '2'\n",
    ),
    "comment above the first item follows it": (
        "env:\n# first\n- name: A\n- name: B\n",
        "env:\n- name: B\n# first\n- name: A\n",
    ),
    "item added above a commented one": (
        "env:\n  # first\n  - name: A\n",
        "env:\n  - name: B\n  # first\n  - name: A\n",
    ),
    "flow value": ("m: { a: 1,  b: 'x' }\n", "m: { a: 1,  b: 'y' }\n"),
    "flow key added": ("m: {a: 1}\n", "m: {a: 1, b: x}\n"),
    "flow item removed": ("l: [a, b, c]\n", "l: [a, c]\n"),
    "flow item with a comma": ("l: [a]\n", 'l: [a, "b,c"]\n'),
    "flow over lines": ("l: [\n  a, # 1\n  b, # 2\n]\n", "l: [\n  a, # 1\n  c, # 2\n]\n"),
    "block scalar line": ("s: | # c\n    a\n    b\nz: 1\n", "s: | # c\n    a\n    c\nz: 1\n"),
    "block scalar beside a change": (
        "s: >-\n  a\n  b\n\nk: |+\n  a\n\nz: 1\n",
        "s: >-\n  a\n  b\n\nk: |+\n  a\n\nz: 2\n",
    ),
    "indented block scalar": ("s: |2\n    a\n  b\nz: 1\n", "s: |2\n    a\n  c\nz: 1\n"),
    "block scalar with blank end": ("s: |+\n  a\n\nz: 1\n", "s: |+\n  b\n\nz: 1\n"),
    "folded scalar": ("s: >\n  a\n  b\n\n  c\nz: 1\n", "s: |\n  a b\n  d\nz: 1\n"),
    "block scalar in a list": ("l:\n- |\n  a\n  b\n- x\n", "l:\n- |\n  a\n  c\n- x\n"),
    "block scalar to plain": ("s: | # c\n  a\nz: 1\n", "s: b # c\nz: 1\n"),
    "plain to block scalar": ("s: a # c\nz: 1\n", "s: | # c\n  a\n  b\nz: 1\n"),
    "key after a block scalar": ("s: |\n  a\n\n# end\n", "s: |\n  a\nt: 1\n\n# end\n"),
    "long plain value": ("s: a\n  b\nz: 1\n", "s: c\nz: 1\n"),
    "value on the next line": ("s: # c\n  a\nz: 1\n", "s: # c\n  b\nz: 1\n"),
    "anchors beside a change": ("a: &x {k: 1}\nb: *x\nc: 1\n", "a: &x {k: 1}\nb: *x\nc: 2\n"),
    "anchor and alias both change": ("a: &x\n  k: 1\nb: *x\n", "a: &x\n  k: 2\nb: *x\n"),
    "only the anchor changes": ("a: &x 1\nb: *x\n", "a: &x 2\nb: 1\n"),
    "only the alias changes": ("a: &x\n  k: 1\nb: *x\n", "a: &x\n  k: 1\nb:\n  k: 2\n"),
    "anchor removed": ("a: &x 1\nb: [*x]\n", "b: [1]\n"),
    "anchored list": ("a: &x\n- 1\nb: *x\n", "a: &x\n- 1\n- 2\nb: *x\n"),
    "merged key overridden": (
        "a: &x {k: 1, j: 1}\nb:\n  <<: *x\n",
        "a: &x {k: 1, j: 1}\nb:\n  <<: *x\n  k: 2\n",
    ),
    "merged key removed": (
        "a: &x {k: 1, j: 1}\nb:\n  <<: *x\n",
        "a: &x {k: 1, j: 1}\nb:\n  j: 1\n",
    ),
    "two merges": (
        "a: &x {k: 1}\nb: &z {j: 1}\nc:\n  <<: [*x, *z]\n  m: 1\n",
        "a: &x {k: 1}\nb: &z {j: 1}\nc:\n  <<: [*x, *z]\n  m: 2\n",
    ),
    "merge written in place": (
        "b:\n  <<: &x\n    k: 1\n  j: 1\nc:\n  <<: *x\n",
        "b:\n  <<: &x\n    k: 1\n  j: 2\nc:\n  <<: *x\n",
    ),
    "merge after the key it overrides": (
        "a: &x {k: 1}\nb:\n  k: 0\n  <<: *x\nc: 1\n",
        "a: &x {k: 1}\nb:\n  k: 0\n  <<: *x\nc: 2\n",
    ),
    "repeated key": ("a: 1\na: 2\n", "a: 1\na: 3\n"),
    "keys that are not strings": ("on: 1\n80: a\n", "on: 2\n80: b\n"),
    "explicit key": ("? a\n: 1\nb: 1\n", "? a\n: 2\nb: 1\n"),
    "tag": ("a: !!str 1\nb: 1\n", "a: !!str 1\nb: 2\n"),
    "tabs": ("a:\t1\t# c\nb: x\ty\n", "a:\t2\t# c\nb: x\ty\n"),
    "tabs in flow": ("l: [\n \ta,\n \tb]\n", "l: [\n \ta,\n \tc]\n"),
    "no final newline": ("a: 1", "a: 1\nb: 2"),
    "block scalar without final newline": ("a: 1\ns: |\n  x", "a: 2\ns: |\n  x"),
    "wide characters": ("a: 😀é\nb: 1 # 😀\n", "a: 😀é\nb: 2 # 😀\n"),
}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(("before", "after"), CASES.values(), ids=CASES)
def test_yaml(before, after, newline):
    before, after = ((HEAD + text).replace("\n", newline) for text in (before, after))
    assert rewritten(manifest_of(before), manifest_of(after).value, SCHEMA) == after


def test_mixed_line_ends_stay_with_their_lines():
    before, after = HEAD + "m:\r\n  a: 1\n  b: 2\nz: 1\r\n", HEAD + "m:\r\n  b: 3\nz: 1\r\n"
    assert rewritten(manifest_of(before), manifest_of(after).value, UNKNOWN) == after


JSON_HEAD = '{\n\t"apiVersion": "v1", "kind": "Thing",\n\t"metadata": {"name":"a"},\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('\t"a": 1.0,\n\t"b": "\\u00e9\\/"\n}', '\t"a": 2,\n\t"b": "\\u00e9\\/"\n}'),
        ('\t"a": "\\ud83d\\ude00",\n\t"b": 1\n}', '\t"a": "\\ud83d\\ude00",\n\t"b": 2\n}'),
        ('\t"a": 1,\n\t"b": 2\n}', '\t"a": 1\n}'),
        ('\t"a": 1\n}', '\t"a": 1,\n\t"b": {\n\t\t"c": "x"\n\t}\n}'),
        ('\t"l": [1,2]\n}', '\t"l": [2,1]\n}'),
        ('\t"a":"x"\n}', '\t"a":"one\\ntwo"\n}'),
    ],
)
def test_json(before, after):
    value = manifest_of(JSON_HEAD + after).value
    assert rewritten(manifest_of(JSON_HEAD + before), value, UNKNOWN) == JSON_HEAD + after


@pytest.mark.parametrize(
    "text",
    [
        "kind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}, k: 1}\n"
        "# second\n- apiVersion: v1\n  kind: A\n  metadata: {name: b}\n  k: OLD\n",
        "apiVersion: v1\nkind: AList\nitems:\n  - metadata: {name: a}\n"
        "  - metadata: {name: b}\n    k: OLD\n",
        '{"apiVersion": "v1", "kind": "AList", "items": [{"metadata": {"name": "a"}},\n'
        ' {"metadata": {"name": "b"}, "k": "OLD"}]}',
    ],
)
def test_one_item_of_a_list(text):
    manifest = manifest_of(text, 1)
    assert rewritten(manifest, {**manifest.value, "k": "new"}, UNKNOWN) == text.replace(
        "OLD", "new"
    )
