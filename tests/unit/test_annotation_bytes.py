"""What the annotation records, in the bytes of Go's JSON encoder."""

import pytest

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.annotation import COMMENTS, LAST_APPLIED


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"a2": 1, "a10": [], "a": {}, "B": None}, '{"B":null,"a":{},"a10":[],"a2":1}'),
        ({"😀": 1, "\uff01": 2}, '{"\uff01":2,"😀":1}'),
        ([{"b": True, "a": False}], '[{"a":false,"b":true}]'),
        ({"<": ">&"}, r'{"\u003c":"\u003e\u0026"}'),
        ("\u2028\u2029\x00\x1f", r'"\u2028\u2029\u0000\u001f"'),
        ('\b\f\n\r\t"\\', r'"\b\f\n\r\t\"\\"'),
        ("é😀\x7f\x85/'", '"é😀\x7f\x85/\'"'),
        (2**63 - 1, "9223372036854775807"),
        (float(2**63), "9223372036854776000"),
        (1.0, "1"),
        (100.0, "100"),
        (-0.1, "-0.1"),
        (-0.0, "-0"),
        (1e-6, "0.000001"),
        (1.5e-7, "1.5e-7"),
        (1e20, "100000000000000000000"),
        (1e21, "1e+21"),
        (5e-324, "5e-324"),
    ],
)
def test_bytes(value, text):
    assert annotation.encode(value) == text + "\n"


@pytest.mark.parametrize(
    ("given", "namespace", "recorded"),
    [
        ({}, "shop", {"namespace": "shop"}),
        ({"namespace": "shop"}, "", {}),
        ({"annotations": None}, "", {}),
        ({"annotations": {"a": None}}, "", {"annotations": {"a": ""}}),
        ({"annotations": {LAST_APPLIED: "{}", COMMENTS: "{}"}}, "", {}),
        ({"labels": {"a": None}}, "", {"labels": {"a": None}}),
        ({"creationTimestamp": None}, "", {"creationTimestamp": None}),
        ({"uid": "u", "resourceVersion": "1", "generation": 1, "selfLink": "/"}, "", {}),
        ({"creationTimestamp": "2020-01-01T00:00:00Z", "managedFields": []}, "", {}),
    ],
)
def test_recorded_metadata(given, namespace, recorded):
    manifest = {"metadata": {"name": "n", **given}, "status": {"ready": 1}}
    expected = {"metadata": {"name": "n", "annotations": {}, **recorded}, "status": {"ready": 1}}
    assert annotation.record(manifest, namespace) == expected
