"""Which paths can be forgotten, and what is left."""

import pytest
import yaml

from kubectl_lastapplied.core.edit.forget import without_fields
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.paths import parse
from kubectl_lastapplied.core.model.schema import Schema

SCHEMA = Schema(
    yaml.safe_load("""
properties:
  count: {type: integer}
  labels: {type: object, additionalProperties: {type: string}}
  args: {type: array, items: {type: string}}
  finalizers: {type: array, x-kubernetes-patch-strategy: merge}
  strategy: {x-kubernetes-patch-strategy: retainKeys}
  ports:
    type: array
    x-kubernetes-patch-strategy: merge
    x-kubernetes-list-map-keys: [port, protocol]
    items: {properties: {port: {}, protocol: {default: TCP}, name: {}}}
""")
)
CONFIG = {
    "count": 1,
    "labels": {"a": "1"},
    "args": ["x", "y"],
    "finalizers": ["a", "b", "c"],
    "strategy": {"type": "Rolling", "rolling": {"surge": 1}},
    "ports": [
        {"port": 53, "name": "t"},
        {"port": 53, "protocol": "UDP"},
        {"port": 9, "protocol": "UDP"},
        {"port": 9, "protocol": "SCTP"},
    ],
}


def forgetting(fields):
    return without_fields(CONFIG, [parse(each) for each in fields.split()], SCHEMA)


@pytest.mark.parametrize(
    ("fields", "key", "left"),
    [
        ("count count", "count", None),
        ("labels.a", "labels", None),
        ("labels.gone", "labels", {"a": "1"}),
        ("finalizers[0] finalizers[1]", "finalizers", ["c"]),
        ("ports[port=53]", "ports", CONFIG["ports"][1:]),
        ("ports[0].name", "ports", [{"port": 53}, *CONFIG["ports"][1:]]),
        ("ports[port=80].name", "ports", CONFIG["ports"]),
        ("ports[0].name ports", "ports", None),
    ],
)
def test_what_is_left(fields, key, left):
    expected = {name: value for name, value in {**CONFIG, key: left}.items() if value is not None}
    assert forgetting(fields) == expected


@pytest.mark.parametrize(
    ("field", "cause"),
    [
        ("cuont", "did you mean count?"),
        ("ports[port=80].nmae", "did you mean ports[port=80].name?"),
        ("count.x", "count has no fields"),
        ("labels[0]", "labels is not a list"),
        ("ports.name", "name an item"),
        ("ports[name=t]", "ports[port=PORT,protocol=PROTOCOL]"),
        ("ports[port=9]", "could mean"),
        ("ports[port=53].port", "names its item"),
        ("args[0]", "forget args instead"),
        ("strategy.rolling", "forget strategy instead"),
        ("metadata.name", "names the object"),
    ],
)
def test_refusals(field, cause):
    with pytest.raises(Failure) as refusal:
        forgetting(field)
    assert cause in refusal.value.message
