"""Input is read whole, or refused."""

import json

import pytest

from kubectl_lastapplied.core.config.manifests import Source, decode_manifests, read_manifests
from kubectl_lastapplied.core.model.errors import InputError
from tests.support.objects import config_map

A, B = (f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n" for name in "ab")
LIST = "apiVersion: v1\nkind: List\nitems:\n- " + A.replace("\n", "\n  ").rstrip(" ")


def names_in(data):
    source = Source("f", decode_manifests(data if isinstance(data, bytes) else data.encode(), "f"))
    return [each.value["metadata"]["name"] for each in read_manifests(source, lambda _: None)]


@pytest.mark.parametrize(
    "text",
    [
        f"{A}---\n{B}".replace("\n", "\r"),
        f"{A}---\r{B}",
        f"{A}...\n{B}",
        f"{A}... # end\r\n---\n{B}...",
        f"{A}kind: ConfigMap\n---\n{B}data:\n  k: |\n    ...\n",
    ],
)
def test_both_objects_are_read(text):
    assert names_in(text) == ["a", "b"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (A + B, "f:5: a second manifest"),
        (LIST + B, "f:8: a second manifest"),
        (B + LIST, "f:5: a second manifest"),
        (LIST + "  " + B.replace("\n", "\n  "), "f:8: a second manifest"),
        (json.dumps(config_map())[:-1] + "," + json.dumps(config_map())[1:], "a second manifest"),
        (f"{A}... {B}", "f:5: only a comment may follow ..."),
        (" " + A.replace("\n", "\n ") + "\n" + B, "f:6: the document has ended"),
        (f"{A}data: {{k: p\xe4ss}}".encode("latin-1"), "f:5: the text is not valid UTF-8"),
        (A.encode("utf-16") + b"\x00\xd8a\x00", "f:5: the text is not valid UTF-16"),
        (f"{A}data: {{k: !!binary 5A==}}", "not UTF-8 text"),
    ],
)
def test_what_would_be_lost_or_garbled_is_refused(data, message):
    with pytest.raises(InputError) as raised:
        names_in(data)
    assert message in raised.value.message
