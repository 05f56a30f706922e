"""The plan for one object, from the file, the live object and a few facts."""

import pytest

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.edit.edited_fields import AppliedMeanwhile
from kubectl_lastapplied.core.model.alignment import is_shifted
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.fields import may_have
from kubectl_lastapplied.core.model.paths import parse_pattern
from kubectl_lastapplied.core.ownership.last_applied import record_for
from kubectl_lastapplied.core.plan.apply import plan_creation, plan_update
from kubectl_lastapplied.core.plan.object_plan import Circumstances, Intent
from kubectl_lastapplied.core.plan.options import WriteOptions
from tests.support.schemas import WIDGET, live_widget, widget

US = "kubectl-client-side-apply"


def plan(live, file, facts=None, edit_of=None, **options):
    on_record = record_for("kubectl", live, WIDGET, server_side=options.get("server_side", False))
    intent = Intent(file, edit_of=edit_of)
    return plan_update(
        intent, live, on_record, WIDGET, facts or Circumstances(), WriteOptions(**options)
    )


@pytest.mark.parametrize(
    ("last", "live", "owners", "file", "wanted", "actions"),
    [
        ({"image": "a"}, {"image": "a"}, {US: "image"}, {"image": "a"}, {"image": "a"}, []),
        ({"image": "a"}, {"image": "a"}, {US: "image"}, {"image": "b"}, {"image": "b"}, ["set"]),
        ({"image": "a"}, {"image": "a"}, {US: "image"}, {}, {}, ["remove"]),
        (
            {"image": "a"},
            {"image": "x"},
            {"ci": "image"},
            {"image": "a"},
            {"image": "a"},
            ["overwrite"],
        ),
        # Rewritten by admission, or recorded by `set`.
        ({"image": "a"}, {"image": "x"}, {US: "image"}, {"image": "a"}, {"image": "a"}, ["set"]),
        # Dropped behind a feature gate, and removed by somebody.
        ({"image": "a"}, {}, {US: "image"}, {"image": "a"}, {"image": "a"}, []),
        ({"image": "a"}, {}, {US: "args"}, {"image": "a"}, {"image": "a"}, ["overwrite"]),
        # Placeholders.
        ({"args": []}, {"args": ["x"]}, {"kubelet": "args"}, {"args": []}, {"args": ["x"]}, []),
        ({"args": []}, {"args": ["x"]}, {US: "image"}, {"args": []}, {"args": ["x"]}, []),
        ({"args": []}, {"args": ["x"]}, {"ci": "args"}, {"args": []}, {"args": []}, ["overwrite"]),
        ({"args": []}, {"args": ["x"]}, {}, {"args": []}, {"args": []}, ["overwrite"]),
        (
            {"image": None},
            {"image": "x"},
            {"kubelet": "image"},
            {"image": None},
            {"image": "x"},
            [],
        ),
        ({}, {"image": "x"}, {"kubelet": "image"}, {"image": None}, {}, ["overwrite"]),
        (
            {"caBundle": ""},
            {"caBundle": "x"},
            {"ci": "caBundle"},
            {"caBundle": ""},
            {"caBundle": "x"},
            [],
        ),
        ({"notes": {"a": ""}}, {"notes": {"a": ""}}, {}, {"notes": {}}, {"notes": {}}, ["remove"]),
    ],
)
def test_what_becomes_of_a_field(last, live, owners, file, wanted, actions):
    made = plan(live_widget(widget(**last), owners, **live), widget(**file))
    assert made.wanted["spec"] == wanted
    assert [row.action for row in made.effects] == actions
    assert made.result == ("configured" if actions or last != file else "unchanged")


@pytest.mark.parametrize(
    ("written", "result"),
    [("2024-01-01T02:00:00.5+02:00", "unchanged"), ("2024-01-01T02:00:00Z", "configured")],
)
def test_a_time_is_compared_as_the_server_stores_it(written, result):
    file = widget(at=written)
    assert plan(live_widget(file, at="2024-01-01T00:00:00Z"), file).result == result


@pytest.mark.parametrize(("autoscaler", "kept"), [(None, {}), ("the autoscaler", {"replicas": 3})])
def test_dropped_replicas_stay_only_for_a_scaler(autoscaler, kept):
    live = live_widget(widget(replicas=3), {US: "replicas"}, replicas=3)
    made = plan(live, widget(), Circumstances(autoscaler))
    assert (made.wanted["spec"], bool(made.notes)) == (kept, bool(kept))


def test_an_edit_writes_only_itself():
    before, after = widget(image="a", replicas=1), widget(image="b", replicas=1)
    live = live_widget(before, {US: "image", "ci": "replicas"}, image="a", replicas=9)
    made = plan(live, after, edit_of=before)
    assert made.wanted["spec"] == {"image": "b", "replicas": 9}
    assert annotation.read(made.wanted) == after and "spec.replicas" in made.notes[0]
    with pytest.raises(AppliedMeanwhile):
        plan(live, after, edit_of=widget())


@pytest.mark.parametrize(
    ("file", "options", "code"),
    [
        (widget(image="a"), {"overwrite": False}, "WouldOverwrite"),
        (widget(image="x" * 300_000), {"fallback": False}, "TooLarge"),
    ],
    ids=["overwrite", "size"],
)
def test_what_cannot_be_planned(file, options, code):
    with pytest.raises(Failure) as raised:
        plan(live_widget(widget(image="a"), {"ci": "image"}, image="x"), file, **options)
    assert raised.value.code == code


def test_an_object_too_large_for_the_annotation_is_planned_server_side():
    made = plan_creation(Intent(widget(image="x" * 300_000)), WIDGET, WriteOptions())
    assert made.is_server_side and annotation.read(made.wanted) is None
    assert made.result == "created" and "too large" in made.warnings[0]


def test_a_server_side_plan_keeps_what_another_manager_holds():
    live = live_widget(None, {"kubectl!": "image replicas", "ci!": "image"}, image="a", replicas=1)
    made = plan(live, widget(), server_side=True)
    assert made.wanted["spec"] == {"image": "a"}
    assert made.warnings == ("spec.image left the file but stays, held by manager ci",)


@pytest.mark.parametrize(
    ("before", "after", "shifted"),
    [("abc", "abc", False), ("abc", "axc", False), ("abcd", "bcde", True), ("ab", "a", True)],
)
def test_when_a_list_counts_as_shifted(before, after, shifted):
    assert is_shifted(list(before), list(after)) is shifted


@pytest.mark.parametrize(
    ("pattern", "is_known"),
    [
        ("spec.replicas", True),
        ("spec.replica", False),
        ("*.env[name=A].value", True),
        ("spec.env.*.vlaue", False),
        ("spec.env[0]", False),
        ("spec.args[0]", True),
        ("metadata.labels.anything", True),
        ("spec.image.tag", False),
    ],
)
def test_which_ignored_paths_a_kind_can_have(pattern, is_known):
    assert may_have(WIDGET, parse_pattern(pattern)) is is_known
