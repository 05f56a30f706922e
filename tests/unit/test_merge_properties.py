"""What holds for any annotation, file and live object."""

import copy
import random

import pytest

from kubectl_lastapplied.core.merge.merge import merge
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import same

SCALAR = {"type": "string"}
LABELS = {"type": "object", "additionalProperties": SCALAR}
WORDS = {"type": "array", "items": SCALAR}


def record_of(**properties):
    return {"type": "object", "properties": properties}


def spec_schema(custom):
    def keyed(item):
        marks = {"x-kubernetes-patch-strategy": "merge", "x-kubernetes-patch-merge-key": "name"}
        if custom:
            marks = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
        return {"type": "array", "items": item, **marks}

    as_set = (
        {"x-kubernetes-list-type": "set"} if custom else {"x-kubernetes-patch-strategy": "merge"}
    )
    env = keyed(record_of(name=SCALAR, value=SCALAR, other=SCALAR))
    container = record_of(name=SCALAR, image=SCALAR, args=WORDS, env=env, labels=LABELS)
    return record_of(
        size=SCALAR,
        labels=LABELS,
        probe=record_of(path=SCALAR, period=SCALAR),
        tags=WORDS | as_set,
        containers=keyed(container),
    )


def is_set(node):
    return node["items"] is SCALAR and node is not WORDS


def generate(rng, node, nulls):
    if node is SCALAR:
        return rng.choice(["a", "b", "", 0, 1, True, False])
    if node["type"] == "array":
        names = rng.choices("pqrs", k=rng.randrange(5))
        if node["items"] is SCALAR:
            return list(dict.fromkeys(names)) if is_set(node) else names
        return [generate(rng, node["items"], nulls) | {"name": name} for name in names]
    fields = node.get("properties") or dict.fromkeys("xyz", SCALAR)
    return {
        key: None if nulls and rng.random() < 0.1 else generate(rng, child, nulls)
        for key, child in fields.items()
        if rng.random() < 0.7
    }


def places(value, node, path=()):
    """Every place with its value and schema; an item is known by name and occurrence."""
    yield path, (value, node)
    if isinstance(value, dict):
        for key, child in value.items():
            yield from places(child, node.get("properties", {}).get(key, SCALAR), (*path, key))
    elif isinstance(value, list) and node is not WORDS:
        names = [item if is_set(node) else item["name"] for item in value]
        for index, (name, item) in enumerate(zip(names, value, strict=True)):
            yield from places(item, node["items"], (*path, (name, names[:index].count(name))))


def leaves(found):
    return {
        path: value
        for path, (value, node) in found.items()
        if (node is SCALAR or node is WORDS) and value not in (None, [])
    }


@pytest.fixture(scope="module", params=[False, True], ids=["built-in", "custom"])
def merges(request):
    node = spec_schema(request.param)
    schema = Schema(record_of(spec=node), custom=request.param)
    rng = random.Random(2)
    cases = []
    for _ in range(600):
        objects = [
            {"metadata": {"name": "n"}, "spec": generate(rng, node, nulls)}
            for nulls in (True, True, False)
        ]
        untouched = copy.deepcopy(objects)
        wanted = merge(*objects, schema).wanted
        assert same(objects, untouched)
        cases.append((*objects, wanted))
    return schema, node, cases


def flattened(merges):
    _, node, cases = merges
    return ([dict(places(each["spec"], node)) for each in case] for case in cases)


def test_merging_again_changes_nothing(merges):
    schema, _, cases = merges
    for _, file, _, wanted in cases:
        assert same(merge(file, file, wanted, schema).wanted, wanted)


def test_every_field_in_the_file_has_the_files_value(merges):
    for _, file, _, wanted in flattened(merges):
        for path, value in leaves(file).items():
            assert same(wanted[path][0], value), path
        assert all(value is not None for value, _ in wanted.values())


def test_what_neither_annotation_nor_file_names_is_kept(merges):
    checked = 0
    for last, file, live, wanted in flattened(merges):

        def goes_whole(path, last=last, file=file):
            value, node = file.get(path) or last.get(path) or (None, {})
            is_dropped = value is None or path not in file
            return is_dropped and "properties" in node

        def without_repeats(path):
            return [step[0] if isinstance(step, tuple) else step for step in path]

        # A repeat moves up when an earlier one of its name is removed.
        kept = [(without_repeats(path), value) for path, value in leaves(wanted).items()]
        for path, value in leaves(live).items():
            is_named = path in last or path in file
            if not is_named and not any(goes_whole(path[:n]) for n in range(1, len(path))):
                assert (without_repeats(path), value) in kept, path
                checked += 1
    assert checked > 1000


def test_what_the_file_dropped_is_gone(merges):
    for last, file, live, wanted in flattened(merges):
        repeated = {
            path[:-1] for path in live if path and isinstance(path[-1], tuple) and path[-1][1]
        }
        for path in leaves(last).keys() - file.keys():
            if not any(path[:n] in repeated for n in range(len(path))):
                assert path not in wanted
