"""An object without a run's changes; a CRD's changes in a line; a plan's fingerprint."""

import pytest

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.diff import crds
from kubectl_lastapplied.core.diff.crds import is_narrowed
from kubectl_lastapplied.core.model.paths import spell
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.plan.apply import plan_creation
from kubectl_lastapplied.core.plan.digest import fingerprint
from kubectl_lastapplied.core.plan.object_plan import Intent
from kubectl_lastapplied.core.plan.options import WriteOptions
from kubectl_lastapplied.core.undo.history import Recorded
from kubectl_lastapplied.core.undo.reversal import reversal_of_updates
from tests.support.objects import secret
from tests.support.schemas import WIDGET, live_widget

US = "kubectl-client-side-apply"


def reversed_spec(before, after, now, owners=None, *, is_answered=True):
    old, new = (live_widget(None, {US: " ".join(spec)}, **spec) for spec in (before, after))
    write = Recorded(Ref.of(old), US, old, new, new if is_answered else None)
    reversal = reversal_of_updates(
        [write], live_widget(None, owners or {US: "image"}, **now), WIDGET
    )
    return reversal.wanted["spec"], {spell(path): who for path, who in reversal.conflicts.items()}


A, B, C = ({"name": name} for name in "ABC")


@pytest.mark.parametrize("is_answered", [True, False])
@pytest.mark.parametrize(
    ("before", "after", "now", "owners", "wanted", "conflicts"),
    [
        ({"image": "a"}, {"image": "b"}, {"image": "b"}, None, {"image": "a"}, {}),
        ({"image": "a"}, {"image": "b"}, {"image": "a"}, None, {"image": "a"}, {}),
        ({}, {"image": "b"}, {"image": "b", "replicas": 3}, None, {"replicas": 3}, {}),
        ({"image": "a"}, {}, {}, None, {"image": "a"}, {}),
        ({"env": [A, B]}, {"env": [B]}, {"env": [B, C]}, {"ci": "env"}, {"env": [A, B, C]}, {}),
        (
            {"image": "a"},
            {"image": "b"},
            {"image": "c"},
            {"ci": "image"},
            {"image": "a"},
            {"spec.image": "ci"},
        ),
        ({"image": "a"}, {}, {"image": "c"}, {"ci": "image"}, {"image": "a"}, {"spec.image": "ci"}),
        ({"image": "a"}, {"image": "b"}, {}, {"ci": "args"}, {"image": "a"}, {"spec.image": None}),
    ],
)
def test_what_undo_makes_of_a_field(before, after, now, owners, wanted, conflicts, is_answered):
    assert reversed_spec(before, after, now, owners, is_answered=is_answered) == (wanted, conflicts)


def definition(*names, **properties):
    schema = {"openAPIV3Schema": {"type": "object", "properties": properties}}
    return {"spec": {"versions": [{"name": name, "schema": schema} for name in names or ["v1"]]}}


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("after", "lines", "narrowed"),
    [
        (definition(a=TEXT), [], False),
        (definition(a=TEXT, b={"items": TEXT}), ["schema of v1: 1 field added"], False),
        (definition(), ["schema of v1: 1 field REMOVED (a)"], True),
        (definition(a=TEXT | {"maxLength": 3}), ["schema of v1: 1 field with other rules"], False),
        (
            definition(a=TEXT | {"description": "x"}),
            ["schema of v1: 1 field described anew"],
            False,
        ),
        (definition("v2", a=TEXT), ["version v1: REMOVED", "version v2: added"], True),
    ],
)
def test_a_crds_changes_in_short(after, lines, narrowed):
    before = definition(a=TEXT)
    assert (list(crds.summary(before, after)), is_narrowed(before, after)) == (
        lines,
        narrowed,
    )


def test_no_secret_value_moves_a_fingerprint():
    def of(**values):
        config = annotation.record(secret(**values), "shop")
        return fingerprint(plan_creation(Intent(config), UNKNOWN, WriteOptions()))

    assert of(word="a") == of(word="b") != of(other="a")
