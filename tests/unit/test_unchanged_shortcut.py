"""Whenever the shortcut calls an object unchanged, the planner does too."""

import copy
import random

import pytest

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.ownership.last_applied import LastApplied
from kubectl_lastapplied.core.plan.apply import is_unchanged, plan_update, step_for_plan
from kubectl_lastapplied.core.plan.object_plan import Circumstances, Intent
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.plan.step import Operation
from tests.unit.test_merge_properties import LABELS, SCALAR, generate, record_of, spec_schema

STRATEGY = "x-kubernetes-patch-strategy"


def schema_node(custom):
    node = spec_schema(custom)
    port = record_of(name=SCALAR, protocol=SCALAR)
    node["properties"] |= {
        "strategy": record_of(type=SCALAR, rolling=SCALAR) | {STRATEGY: "retainKeys"},
        "selector": record_of(match=LABELS) | {STRATEGY: "replace"},
        "ports": {"type": "array", "items": port, STRATEGY: "merge"}
        | {"x-kubernetes-list-map-keys": ["name", "protocol"]},
        "serviceAccountName": SCALAR,
        "serviceAccount": SCALAR,
    }
    return node


def disturbed(rng, value, other, chance):
    """The value, with some places taken from another, left out or reordered."""
    if rng.random() < chance or type(value) is not type(other):
        return other if rng.random() < chance * 4 else value
    if isinstance(value, dict):
        added = {key: item for key, item in other.items() if rng.random() < chance * 3}
        kept = {k: disturbed(rng, v, other.get(k), chance) for k, v in value.items()}
        return added | {key: item for key, item in kept.items() if rng.random() > chance / 2}
    if isinstance(value, list) and other:
        items = [disturbed(rng, item, rng.choice(other), chance) for item in value]
        return items[::-1] if rng.random() < chance else items
    return value


@pytest.mark.parametrize("custom", [False, True], ids=["built-in", "custom"])
def test_the_planner_agrees(custom):
    node, rng, answers = schema_node(custom), random.Random(3), []
    schema, options = Schema(record_of(spec=node), custom=custom), WriteOptions()
    for _ in range(4000):
        spec = generate(rng, node, nulls=rng.random() < 0.2)
        spec = {key: spec[key] for key in rng.sample(sorted(spec), min(len(spec), 2))}
        manifest = {"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "n"}, "spec": spec}
        config = annotation.record(manifest, "")
        live = annotation.with_annotation(
            config, annotation.LAST_APPLIED, annotation.encode(config)
        )
        other = generate(rng, node, nulls=False)
        live["spec"] = disturbed(rng, copy.deepcopy(spec), other, rng.choice([0.03, 0.15]))

        answers.append(is_unchanged(config, live, schema))
        if answers[-1]:
            plan = plan_update(
                Intent(config), live, LastApplied(config), schema, Circumstances(), options
            )
            step = step_for_plan(plan, options)
            assert (step.operation, step.notes, step.warnings) == (Operation.NONE, (), ()), live
    assert 500 < sum(answers) < 3500
