"""The patch from live to wanted, applied as a server would apply it."""

import json
import random

import jsonpatch
import pytest

from kubectl_lastapplied.core.merge import json_patch

KEYS = ["a", "b", "a/b", "~0", "0", "-", ""]


def value(chance, depth=3):
    kind = chance.randrange(4) if depth else 0
    if kind == 1:
        return [value(chance, depth - 1) for _ in range(chance.randrange(4))]
    if kind >= 2:
        return {key: value(chance, depth - 1) for key in chance.sample(KEYS, chance.randrange(4))}
    return chance.choice([0, 1, True, False, "", "x", None])


def varied(chance, old):
    if chance.random() < 0.2:
        return value(chance, 2)
    if isinstance(old, dict):
        return {key: varied(chance, item) for key, item in old.items() if chance.random() < 0.9}
    if isinstance(old, list):
        new = [varied(chance, item) for item in old if chance.random() < 0.8]
        return chance.sample(new, len(new))
    return old


def obj(spec):
    return {"metadata": {"uid": "u", "resourceVersion": "7"}, "spec": spec}


def text(document):
    return json.dumps(document, sort_keys=True)


@pytest.mark.parametrize("seed", range(5))
def test_the_patch_leads_exactly_to_the_wanted_object(seed):
    chance = random.Random(seed)
    for _ in range(1000):
        live = obj(value(chance))
        wanted = obj(varied(chance, live["spec"]))
        before = text(live)
        assert text(jsonpatch.apply_patch(live, json_patch.versioned(live, wanted))) == text(wanted)
        assert text(live) == before


def test_a_guard_covers_identity_and_what_is_touched_with_lists_whole():
    live = obj({"same": 1, "changed": 1, "gone": {"a": 1}, "list": [{"a": 1}, {"a": 2}]})
    wanted = obj({"same": 1, "changed": 2, "new/key": 1, "list": [{"a": 1}, {"a": 3}]})
    guards = {
        op["path"]: op["value"] for op in json_patch.guarded(live, wanted) if op["op"] == "test"
    }
    assert guards == {
        "/metadata/uid": "u",
        "/metadata/deletionTimestamp": None,
        "/spec/changed": 1,
        "/spec/gone": {"a": 1},
        "/spec/new~1key": None,
        "/spec/list": [{"a": 1}, {"a": 2}],
    }
