"""What accept and revert make of drifted fields and their owners, by docs/drift.md."""

import pytest

from kubectl_lastapplied.core.diff.exact import Change
from kubectl_lastapplied.core.edit import accept, drifted_fields, file_as_record, revert
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.paths import parse, spell
from kubectl_lastapplied.core.model.values import MISSING
from kubectl_lastapplied.core.ownership.handover import applier_of, hand_back, hand_over
from kubectl_lastapplied.targets.dump_types import DumpTypes
from tests.support.objects import secret, workload
from tests.support.schemas import WIDGET, live_widget, widget

TYPES = DumpTypes()
DEPLOYMENT, SECRET = TYPES.schema_of("apps/v1", "Deployment")[0], TYPES.schema_of("v1", "Secret")[0]
APPLY, EDIT = "kubectl-client-side-apply", "kubectl-edit"
POD = "spec.template.spec"
MAIN = f"{POD}.containers[name=main]"
A, B, C = ({"name": name} for name in "ABC")
FROM_SECRET = {"secretKeyRef": {"name": "login", "key": "a"}}


def change(path, before=MISSING, after=MISSING):
    return Change(parse(path), before, after, EDIT)


def owners_in(obj):
    return {
        entry["manager"]: " ".join(sorted(key[2:] for key in entry["fieldsV1"].get("f:spec", ())))
        for entry in obj["metadata"]["managedFields"]
    }


IMAGE, ARG = change("spec.image", "a", "b"), change("spec.args[0]", "x", "y")
DRIFTS = [
    ({"image": "a"}, IMAGE, {"image": "b"}),
    ({"image": "a", "replicas": 2}, change("spec.replicas", 2), {"image": "a"}),
    ({"image": "a"}, change("spec.notes.k", after="v"), {"image": "a", "notes": {"k": "v"}}),
    ({"env": [A, C]}, change("spec.env[name=B]", after=B), {"env": [A, B, C]}),
    ({"env": [A, B, C]}, change("spec.env[name=B]", B), {"env": [A, C]}),
    ({"args": ["x", "z"]}, ARG, {"args": ["y", "z"]}),
]


@pytest.mark.parametrize(("applied", "drift", "now"), DRIFTS)
def test_accept_takes_only_the_chosen_field(applied, drift, now):
    live = live_widget(None, **now, caBundle="not chosen")
    assert accept.with_accepted(widget(**applied), [drift], live, WIDGET) == widget(**now)


@pytest.mark.parametrize(("applied", "drift", "now"), DRIFTS)
def test_revert_puts_back_only_the_chosen_field(applied, drift, now):
    config, live = widget(**applied, caBundle="old"), live_widget(None, **now, caBundle="new")
    result = revert.reverted(live, config, [drift], WIDGET, remove_added=False)
    assert result["spec"] == {**applied, "caBundle": "new"}


SIDECAR = {"name": "log", "image": "log:1"}
DEFAULTS = {"imagePullPolicy": "IfNotPresent", "terminationMessagePath": "/dev/termination-log"}


@pytest.mark.parametrize(
    ("path", "value", "is_named", "wanted"),
    [
        (f"{POD}.containers[name=log]", SIDECAR | DEFAULTS, False, SIDECAR),
        (f"{POD}.dnsPolicy", "ClusterFirst", False, MISSING),
        (f"{POD}.dnsPolicy", "ClusterFirst", True, "ClusterFirst"),
    ],
)
def test_an_addition_is_recorded_without_defaults(path, value, is_named, wanted):
    live = workload(pod={"containers": [SIDECAR | DEFAULTS], "dnsPolicy": "ClusterFirst"})
    named = [parse(path)] if is_named else []
    [written] = accept.as_written([change(path, after=value)], live, DEPLOYMENT, named)
    assert written.after == wanted


def test_an_accepted_secret_value_goes_under_string_data():
    result = accept.with_accepted(secret(a="one"), [change("data.b", after="dHdv")], {}, SECRET)
    assert result == secret(a="one", b="two")


def test_write_back_keeps_the_files_other_changes_and_refuses_one_to_the_same_field():
    old, new = widget(image="a"), widget(image="b")
    result = accept.in_file(widget(image="a", replicas=3), old, new, WIDGET)
    assert result == widget(image="b", replicas=3)
    with pytest.raises(Failure, match=r"a change of its own to spec\.image"):
        accept.in_file(widget(image="c"), old, new, WIDGET)


@pytest.mark.parametrize(
    ("live", "drift", "is_autoscaled", "guard"),
    [
        (secret(), change("data.a", "b25l", "dHdv"), False, ("data",)),
        (widget(), change("data.a", "1", "2"), False, None),
        (widget(), change("metadata.finalizers[0]", after="x"), False, ("metadata", "finalizers")),
        (widget(), change("spec.replicas", 2, 5), False, None),
        (widget(), change("spec.replicas", 2, 5), True, ("spec", "replicas")),
        (widget(), change("spec.replicas", after=5), False, ("spec", "replicas")),
        (widget(), IMAGE, True, None),
    ],
)
def test_fields_that_go_back_only_by_name(live, drift, is_autoscaled, guard):
    assert revert.guard_of(drift, live, lambda: is_autoscaled) == guard


def test_a_volume_source_that_is_back_removes_the_one_in_its_place():
    config = workload(pod={"volumes": [{"name": "v", "secret": {"secretName": "s"}}]})
    live = workload(pod={"volumes": [{"name": "v", "emptyDir": {}}]})
    drift = [change(f"{POD}.volumes[name=v].secret", {"secretName": "s"})]
    assert revert.reverted(live, config, drift, DEPLOYMENT, remove_added=False) == config


@pytest.mark.parametrize(
    ("owned", "is_new"), [({".": {}, "f:value": {}}, True), ({"f:value": {}}, False)]
)
def test_only_a_whole_item_is_surely_added(owned, is_new):
    live = live_widget(None, {EDIT: "env"}, env=[{"name": "A", "value": "1"}])
    live["metadata"]["managedFields"][0]["fieldsV1"]["f:spec"]["f:env"] = {'k:{"name":"A"}': owned}
    drift = change("spec.env[name=A].value", after="1")
    assert revert.is_surely_added(drift, live, WIDGET) is is_new


def test_what_admission_does_to_a_revert_is_noticed():
    drift = [IMAGE, change("spec.replicas", after=1)]
    config, refused, taken = widget(image="a"), widget(image="b", replicas=1), widget(image="a")
    assert revert.not_back(drift, config, refused, WIDGET) == [("spec", "image")]
    assert revert.came_back(drift, refused, WIDGET) == [drift[1]]
    assert revert.not_back(drift, config, taken, WIDGET) == []
    assert revert.came_back(drift, taken, WIDGET) == []


@pytest.mark.parametrize(
    ("fields", "wanted"),
    [
        ("spec", {"spec.image": "spec", "spec.env[name=B]": "spec"}),
        ("spec.image spec", {"spec.image": "spec.image", "spec.env[name=B]": "spec"}),
        ("spec.env", {"spec.env[name=B]": "spec.env"}),
        ("spec.replicas", {}),
    ],
)
def test_a_field_flag_covers_what_is_at_or_under_it(fields, wanted):
    drift = [IMAGE, change("spec.env[name=B]", B)]
    config, live = widget(image="a", env=[B], replicas=1), widget(image="b", replicas=1)
    found = drifted_fields.named_by(list(map(parse, fields.split())), drift, config, live, WIDGET)
    assert {spell(path): spell(field) for path, field in found.items()} == wanted


def test_part_of_a_value_that_drifted_as_a_whole_is_refused():
    drift, live = [change("spec.args", ["x"], ["y", "z"])], widget(args=["y", "z"])
    with pytest.raises(Failure, match=r"spec\.args has drifted as a whole"):
        drifted_fields.named_by([parse("spec.args[0]")], drift, widget(args=["x"]), live, WIDGET)


@pytest.mark.parametrize(
    ("drift", "now", "reverting", "wanted"),
    [([IMAGE, ARG], "b", False, [IMAGE]), ([], "b", False, []), ([], "a", True, [])],
)
def test_what_is_resolved_meanwhile_is_skipped(drift, now, reverting, wanted):
    live = widget(image=now)
    left = drifted_fields.still_drifted([IMAGE], drift, live, WIDGET, reverting=reverting)
    assert left == wanted


@pytest.mark.parametrize(("drift", "now"), [([change("spec.image", "a", "c")], "c"), ([], "a")])
def test_a_field_that_changed_meanwhile_is_a_conflict(drift, now):
    with pytest.raises(Failure) as raised:
        drifted_fields.still_drifted([IMAGE], drift, widget(image=now), WIDGET, reverting=False)
    assert raised.value.code == Code.CONFLICT


def test_a_list_that_is_owned_whole_is_resolved_with_its_last_drift():
    drift = [IMAGE, ARG, change("spec.args[1]", "p", "q")]
    assert drifted_fields.wholly_resolved(drift[:2], drift, WIDGET) == [("spec", "image")]
    paths = drifted_fields.wholly_resolved(drift[1:], drift, WIDGET)
    assert paths == [("spec", "args", 0), ("spec", "args", 1)]


def test_without_an_annotation_the_file_gives_old_values_and_removed_fields():
    file, added = widget(image="a", replicas=2), change("spec.caBundle", after="x")
    drift = [change("spec.image", after="b"), added]
    assert file_as_record.with_old_values(drift, file, WIDGET) == [IMAGE, added]
    gone = file_as_record.lacking(file, widget(image="b", caBundle="x"), WIDGET)
    assert [(each.path, each.before) for each in gone] == [(("spec", "replicas"), 2)]


@pytest.mark.parametrize(
    ("holder", "old", "before", "new", "after", "is_pair"),
    [
        (f"{MAIN}.env[name=A]", ".value", "1", ".valueFrom", FROM_SECRET, True),
        (f"{MAIN}.livenessProbe", ".exec", {}, ".tcpSocket", {}, True),
        (f"{MAIN}.livenessProbe", ".exec", {}, ".periodSeconds", 5, False),
        (f"{POD}.volumes[name=v]", ".secret", {}, ".emptyDir", {}, True),
        (f"{MAIN}.ports", "[containerPort=80]", A, "[containerPort=81]", A, True),
        (f"{MAIN}.ports", "[containerPort=80]", A, "[containerPort=81]", B, False),
        (f"{POD}.containers", "[name=log]", SIDECAR, "[name=A]", SIDECAR | A, True),
        (f"{POD}.containers", "[name=log]", SIDECAR, "[name=A]", A | {"image": "x"}, False),
        (f"{POD}.nodeSelector", ".disk", "ssd", ".zone", "a", True),
        ("metadata.labels", ".team", "a", ".owner", "a", False),
    ],
)
def test_a_field_that_took_anothers_place(holder, old, before, new, after, is_pair):
    gone, added = change(holder + old, before), change(holder + new, after=after)
    assert file_as_record.displaced([gone], [added], DEPLOYMENT) == ([gone] if is_pair else [])


def test_only_an_addition_that_cannot_stand_beside_the_old_field_has_to_go():
    value = change(f"{MAIN}.env[name=A].value", "1")
    value_from = change(f"{MAIN}.env[name=A].valueFrom", after=FROM_SECRET)
    assert file_as_record.excludes(value_from, [value], DEPLOYMENT)
    mount = change(f"{MAIN}.volumeMounts[mountPath=/a]", A)
    other_mount = change(f"{MAIN}.volumeMounts[mountPath=/b]", after=A)
    assert not file_as_record.excludes(other_mount, [mount], DEPLOYMENT)


@pytest.mark.parametrize(
    ("applied", "managers", "wanted"),
    [
        (widget(), [EDIT, APPLY], APPLY),
        (widget(), [APPLY, "kubectl!"], "kubectl"),
        (None, [EDIT, "ci!"], "ci"),
        (None, ["ci!", "other!"], None),
    ],
)
def test_the_manager_that_applies(applied, managers, wanted):
    applier = applier_of(live_widget(applied, dict.fromkeys(managers, "image")))
    assert (applier and applier.name) == wanted


@pytest.mark.parametrize(
    ("path", "wanted"),
    [
        ("spec.image", {APPLY: "image replicas", EDIT: "args caBundle"}),
        ("spec.args[0]", {APPLY: "args replicas", EDIT: "caBundle image"}),
        ("spec.caBundle", {APPLY: "replicas", EDIT: "args image"}),
        ("spec.replicas", {APPLY: "replicas", EDIT: "args caBundle image"}),
    ],
)
def test_the_applier_gets_the_settled_fields_that_it_sets(path, wanted):
    config = widget(image="b", replicas=1, args=["y"])
    owners = {APPLY: "replicas", EDIT: "args caBundle image"}
    live = live_widget(config, owners, **config["spec"], caBundle="x")
    assert owners_in(hand_over(live, [parse(path)], config, WIDGET)) == wanted


def test_a_list_that_is_reverted_in_part_goes_back_to_its_author():
    before = live_widget(None, {APPLY: "image", EDIT: "args"}, image="a", args=["y", "q"])
    after = live_widget(None, {APPLY: "args image"}, image="a", args=["x", "q"])
    assert owners_in(hand_back(after, [ARG.path], before, WIDGET)) == {APPLY: "image", EDIT: "args"}
