"""The comparison's tables, and that it copes with an annotation of any shape."""

import random

import pytest

from kubectl_lastapplied.core.diff.against_live import Comparison
from kubectl_lastapplied.core.diff.drift import DriftFilter, find_drift
from kubectl_lastapplied.core.diff.three_way import ThreeWay
from kubectl_lastapplied.core.merge.merge import merge
from kubectl_lastapplied.core.model.quantity import rounds_up_to, same_quantity
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import MISSING
from kubectl_lastapplied.output.field_diff import wrapped_path

TEXT = {"type": "string"}
MERGED = {"type": "array", "x-kubernetes-patch-strategy": "merge"}
FIELDS = {
    "tty": {"type": "boolean"},
    "privileged": {"type": "boolean"},
    "hostPort": {"type": "integer"},
    "backoffLimit": {"type": "integer"},
    "policy": TEXT,
    "bundle": {"type": "string", "format": "byte"},
    "cpu": {"$ref": "#/io.k8s.api.resource.Quantity"},
    "labels": {"type": "object", "additionalProperties": TEXT},
    "args": {"type": "array", "items": TEXT},
    "finalizers": {**MERGED, "items": TEXT},
    "env": {**MERGED, "x-kubernetes-patch-merge-key": "name"},
}
BUILT_IN, CUSTOM = Schema({"properties": FIELDS}), Schema({"properties": FIELDS}, custom=True)


@pytest.mark.parametrize(
    ("written", "stored", "is_same"),
    [
        (0.5, "500m", True),
        ("1024Mi", "1Gi", True),
        ("1e3", "1k", True),
        ("1E", "1000P", True),
        (".5Ki", 512, True),
        ("1M", "1Mi", False),
        ("1m", "1M", False),
        ("lots", "lots", False),
        (True, 1, False),
    ],
)
def test_quantities_are_compared_by_amount(written, stored, is_same):
    assert same_quantity(written, stored) is is_same


def test_a_request_is_rounded_up_to_thousandths():
    assert rounds_up_to("1100u", "2m") and not rounds_up_to("1100u", "1m")


@pytest.mark.parametrize(
    ("field", "written", "stored", "differs", "differs_if_custom"),
    [
        ("tty", False, MISSING, False, True),
        ("tty", False, True, True, True),
        ("privileged", False, MISSING, True, True),
        ("hostPort", 0, MISSING, False, True),
        ("hostPort", 1, True, True, True),
        ("backoffLimit", 0, MISSING, True, True),
        ("backoffLimit", 0, 6, True, True),
        ("policy", "", "Always", False, True),
        ("policy", None, "Always", False, False),
        ("bundle", "YWJj\nZGVm\n", "YWJjZGVm", False, True),
        ("cpu", 0, "0", False, True),
        ("labels", {}, MISSING, False, True),
        ("labels", {"tier": ""}, {}, True, True),
        ("args", [], MISSING, False, True),
        ("args", ["a", "b"], ["b", "a"], True, True),
        ("finalizers", ["a"], ["b", "a"], False, False),
        ("env", [{"name": "A"}], [{"name": "B"}, {"name": "A"}], False, False),
        ("unknown", 1, MISSING, False, False),
    ],
)
def test_what_the_server_stores_for_a_value(field, written, stored, differs, differs_if_custom):
    live = {} if stored is MISSING else {field: stored}
    for schema, expected in ((BUILT_IN, differs), (CUSTOM, differs_if_custom)):
        changes = Comparison(live, schema).differences({field: written}, live, extras=False)
        assert bool(list(changes)) is expected


def _anything(rng, depth):
    if depth == 0 or rng.random() < 0.4:
        return rng.choice([None, True, False, 0, 1, 0.5, "", "a", "500m", [], {}])
    if rng.random() < 0.4:
        return [_anything(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {name: _anything(rng, depth - 1) for name in rng.sample([*FIELDS, "name"], 2)}


@pytest.mark.parametrize("schema", [BUILT_IN, CUSTOM], ids=["built-in", "custom"])
def test_values_of_any_shape_never_differ_from_themselves_or_get_two_rows(schema):
    rng = random.Random(5)
    for _ in range(500):
        last, file, live = (
            {name: _anything(rng, 3) for name in rng.sample(sorted(FIELDS), 5)} for _ in range(3)
        )
        assert find_drift(live, live, schema, DriftFilter()) == []
        wanted = merge(last, file, live, schema).wanted
        paths = [row.path for row in ThreeWay(last, file, live, wanted, schema, "me").rows()]
        assert len(paths) == len(set(paths))


@pytest.mark.parametrize("width", [10, 20, 40])
def test_a_wrapped_path_fits_and_loses_nothing(width):
    path = 'spec.containers[name=main].env[name=A_VERY_LONG_NAME_INDEED]["a.b/c"][0]'
    lines = wrapped_path(path, width)
    assert max(map(len, lines)) <= width
    assert "".join(lines).replace(" ", "") == path
