"""Which live-only field is dropped when the server says that two fields exclude each other."""

import pytest

from kubectl_lastapplied.core.merge.exclusive_fields import clashing_field
from kubectl_lastapplied.core.model.paths import parse
from kubectl_lastapplied.core.model.schema import Schema

BY_NAME = {"x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "name"}
SCHEMA = Schema({"properties": {"spec": {"properties": {"env": BY_NAME}}}})
WHEN_TYPE = "Forbidden: may not be specified when strategy `type` is 'Recreate'"
WHEN_VALUE = "Invalid value: may not be specified when `value` is not empty"
ONLY_FOR = "Invalid value: only allowed for updateStrategy 'RollingUpdate'"
ONE_HANDLER = "Forbidden: may not specify more than 1 handler type"
ONE_CHILD = "Invalid value: may not have more than one field specified at a time"


def dropped(field, message, file, wanted):
    cause = {"field": field, "message": message}
    return clashing_field(cause, {"spec": wanted}, {"spec": file}, SCHEMA)


@pytest.mark.parametrize(
    ("field", "message", "given", "live_only", "expected"),
    [
        ("spec.x.rolling", WHEN_TYPE, {"type": "Recreate"}, {"rolling": {}}, "rolling"),
        ("spec.x.rolling", ONLY_FOR, {"type": "OnDelete"}, {"rolling": {}}, "rolling"),
        ("spec.x.valueFrom", WHEN_VALUE, {"value": "1"}, {"valueFrom": {}}, "valueFrom"),
        ("spec.x.valueFrom", WHEN_VALUE, {"valueFrom": {}}, {"value": "1"}, "value"),
        ("spec.x.exec", ONE_HANDLER, {"exec": {}}, {"httpGet": {}, "period": 10}, "httpGet"),
        ("spec.x.httpGet", ONE_HANDLER, {"exec": {}}, {"httpGet": {}}, "httpGet"),
        ("spec.x", ONE_CHILD, {"secretKeyRef": {}}, {"fieldRef": {}}, "fieldRef"),
        # The file itself sets both, or neither.
        ("spec.x.rolling", WHEN_TYPE, {"type": "Recreate", "rolling": {}}, {}, None),
        ("spec.x.exec", ONE_HANDLER, {"exec": {}, "httpGet": {}}, {}, None),
        ("spec.x.rolling", WHEN_TYPE, {}, {"type": "Recreate", "rolling": {}}, None),
        ("spec.x.exec", ONE_HANDLER, {"period": 5}, {"exec": {}}, None),
        ("spec.x.rolling", WHEN_TYPE, {"type": None}, {"rolling": {}}, None),
        # The field that selects the variant is never dropped.
        ("spec.x.rolling", WHEN_TYPE, {"rolling": {}}, {"type": "Recreate"}, None),
        ("spec.x.exec", ONE_HANDLER, {"exec": {}}, {"httpGet": {}, "grpc": {}}, None),
        ("spec.x.size", "must be greater than 0", {"type": "A"}, {"size": 0}, None),
        ("spec.x.absent", WHEN_TYPE, {"type": "Recreate"}, {"rolling": {}}, None),
        ("spec.x[", WHEN_TYPE, {"type": "Recreate"}, {"rolling": {}}, None),
        ("", WHEN_TYPE, {"type": "Recreate"}, {"rolling": {}}, None),
    ],
)
def test_the_field_to_drop(field, message, given, live_only, expected):
    found = dropped(field, message, {"x": given}, {"x": given | live_only})
    assert found == (expected and ("spec", "x", expected))


def test_no_field_of_spec_itself_is_dropped():
    file = {"type": "Recreate"}
    assert dropped("spec.rolling", WHEN_TYPE, file, {**file, "rolling": {}}) is None


def test_an_item_that_the_server_counts_is_found_by_name_in_the_file():
    ours = {"name": "MODE", "value": "1"}
    wanted = {"env": [{"name": "INJECTED"}, {**ours, "valueFrom": {}}]}
    found = dropped("spec.env[1].valueFrom", WHEN_VALUE, {"env": [ours]}, wanted)
    assert found == parse("spec.env[name=MODE].valueFrom")
