"""A run's writes by object, the owners that an undo restores, and a Secret's masked annotation."""

import json

import pytest

from kubectl_lastapplied.core.config.annotation import LAST_APPLIED
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.ownership import secret_record
from kubectl_lastapplied.core.plan.undo import undo_order
from kubectl_lastapplied.core.undo.history import Recorded, histories
from kubectl_lastapplied.core.undo.reversal import with_former_owners
from tests.support.objects import config_map
from tests.support.schemas import live_widget

US, EDIT = "kubectl-client-side-apply", "kubectl-edit"
MASK, ONE, TWO = {"masked": "value"}, "b25l", "dHdv"


def owners_in(obj, field):
    return {
        entry["manager"]: " ".join(sorted(key[2:] for key in owned))
        for entry in obj["metadata"]["managedFields"]
        if (owned := entry["fieldsV1"].get(f"f:{field}"))
    }


@pytest.mark.parametrize(
    ("before", "after", "now", "undone", "wanted"),
    [
        ({US: "a"}, {US: "a"}, {US: "a"}, {US: "a"}, {US: "a"}),
        ({EDIT: "a"}, {US: "a"}, {US: "a"}, {US: "a"}, {EDIT: "a"}),
        (
            {EDIT: "a b"},
            {EDIT: "b", US: "a"},
            {EDIT: "b", US: "a"},
            {EDIT: "b", US: "a"},
            {EDIT: "a b"},
        ),
        ({"ci": "a"}, {}, {}, {US: "a"}, {"ci": "a"}),
        ({US: "a"}, {US: "a b"}, {US: "a b"}, {US: "a"}, {US: "a"}),
        (
            {EDIT: "a"},
            {US: "a"},
            {US: "a", "ci": "b"},
            {US: "a", "ci": "b"},
            {EDIT: "a", "ci": "b"},
        ),
        ({EDIT: "a"}, {US: "a"}, {US: "a b"}, {US: "a b"}, {EDIT: "a", US: "b"}),
        ({"kubectl!": "a"}, {"kubectl!": "a"}, {"kubectl!": "a"}, {US: "a"}, {"kubectl": "a"}),
        ({EDIT: "a"}, None, {US: "a"}, {US: "a"}, {EDIT: "a"}),
    ],
)
def test_an_undo_gives_fields_back_to_their_owners(before, after, now, undone, wanted):
    old, new = live_widget(None, before), live_widget(None, after)
    writes = [Recorded(Ref.of(old), US, old, new, None if after is None else new)]
    result = with_former_owners(live_widget(None, undone), live_widget(None, now), writes)
    assert owners_in(result, "spec") == wanted


def stored(name, version="1", owner=None, **data):
    owners = {"ownerReferences": [{"uid": f"uid-{owner}"}]} if owner else {}
    return config_map(name, {"uid": f"uid-{name}", "resourceVersion": version, **owners}, **data)


def write(before, after):
    return Recorded(Ref.of(before or after), US, before, after, after)


def test_writes_are_grouped_by_object_in_reverse_order():
    first, second = write(None, stored("a")), write(stored("a"), stored("a", "2"))
    other = write(None, stored("b"))
    assert [each.writes for each in histories([first, second, other])] == [
        (other,),
        (first, second),
    ]


@pytest.mark.parametrize(
    ("after", "count"),
    [(stored("a", k="v"), 0), (stored("a", "2", k="v"), 1), (stored("a"), 1), (None, 1)],
)
def test_only_a_write_that_is_known_to_have_changed_nothing_is_dropped(after, count):
    before = stored("a", k="v")
    assert len(histories([Recorded(Ref.of(before), US, before, before, after)])) == count


def test_a_replaced_object_starts_anew_after_its_deletion():
    update, create = write(stored("a"), stored("a", "2")), write(None, stored("a", "3"))
    [replaced] = histories([update, write(stored("a", "2"), None), create])
    assert (replaced.was_deleted, replaced.since_deletion) == (True, (create,))
    assert replaced.before == stored("a")
    [updated] = histories([update])
    assert (updated.was_deleted, updated.since_deletion) == (False, (update,))


@pytest.mark.parametrize(
    ("pruned", "wanted"),
    [
        ({"a": None, "b": None}, "b a"),
        ({"a": None, "b": "a", "c": "b"}, "a b c"),
        ({"a": None, "b": "elsewhere"}, "b a"),
        ({"a": "a"}, "a"),
    ],
)
def test_an_owner_comes_back_before_its_dependents(pruned, wanted):
    found = histories(write(stored(name, owner=owner), None) for name, owner in pruned.items())
    assert [found[i].ref.name for batch in undo_order(found) for i in batch] == wanted.split()


@pytest.mark.parametrize(("uids", "wanted"), [({"uid-o": "new"}, "new"), ({"x": "y"}, "uid-o")])
def test_a_pruned_object_comes_back_under_its_owners_new_uid(uids, wanted):
    [history] = histories([write(stored("a", owner="o"), None)])
    assert history.under(uids).before["metadata"]["ownerReferences"] == [{"uid": wanted}]


def secret(**fields):
    metadata = {"annotations": {}, "name": "s", "namespace": "shop"}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, **fields}


def live_secret(owners, applied=None, **data):
    """`owners` maps each manager to a field and its keys. `name!` is server-side."""
    obj = secret(data=data)
    obj["metadata"]["managedFields"] = [
        {"manager": name.rstrip("!"), "operation": "Apply" if "!" in name else "Update"}
        | {"apiVersion": "v1", "fieldsV1": {f"f:{field}": {f"f:{key}": {} for key in keys}}}
        for name, (field, *keys) in ((name, owned.split()) for name, owned in owners.items())
    ]
    if applied:
        obj["metadata"]["annotations"] = {LAST_APPLIED: json.dumps(applied)}
    return obj


def annotation_of(obj):
    return obj["metadata"]["annotations"][LAST_APPLIED]


@pytest.mark.parametrize(
    ("field", "owners", "data", "wanted"),
    [
        ("data", {US: "data a"}, {"a": ONE}, ONE),
        ("stringData", {US: "data a"}, {"a": ONE}, "one"),
        ("stringData", {"kubectl!": "stringData a"}, {"a": ONE}, "one"),
        ("data", {US: "data b", EDIT: "data a"}, {"a": TWO}, MASK),
        ("data", {US: "data a", "ci!": "stringData a"}, {"a": TWO}, MASK),
        ("data", {US: "data b"}, {}, MASK),
        ("stringData", {US: "data a"}, {"a": "/w=="}, MASK),
    ],
)
def test_a_masked_key_has_the_live_value_while_the_applier_owns_it(field, owners, data, wanted):
    result = secret_record.revealed(secret(**{field: {"a": MASK}}), live_secret(owners, **data))
    assert result == secret(**{field: {"a": wanted}})


@pytest.mark.parametrize(
    ("recorded", "file", "wanted"),
    [
        ({"data": {"a": MASK}}, {"stringData": {"a": "one"}}, {"data": {"a": ONE}}),
        ({"stringData": {"a": MASK}}, {"data": {"a": ONE}}, {"stringData": {"a": "one"}}),
        ({"data": {"a": MASK}}, {"data": {"b": ONE}}, {"data": {"a": MASK}}),
        ({"data": {"a": TWO}}, {"data": {"a": ONE}}, {"data": {"a": TWO}}),
    ],
)
def test_the_file_gives_only_the_values_that_are_masked(recorded, file, wanted):
    assert secret_record.with_file_values(secret(**recorded), secret(**file)) == secret(**wanted)


def test_the_annotation_has_a_secrets_keys_and_no_values():
    config = secret(data={"a": ONE}, stringData={"b": "two"})
    assert annotation_of(secret_record.with_record(config, config, None, US)) == (
        '{"apiVersion":"v1","data":{"a":{"masked":"value"}},"kind":"Secret","metadata":'
        '{"annotations":{},"name":"s","namespace":"shop"},"stringData":{"b":{"masked":"value"}}}\n'
    )


def test_an_annotation_that_says_the_same_in_other_bytes_stays():
    live = live_secret({US: "data a"}, secret(data={"a": MASK}), a=ONE)
    assert secret_record.with_record(live, secret(data={"a": ONE}), live, US) == live


@pytest.mark.parametrize(
    ("owners", "given", "wanted"),
    [
        ({EDIT: "data a b"}, {"a": ONE, "b": ONE}, {EDIT: "a b", US: "a"}),
        ({US: "data a b"}, {"a": ONE, "b": ONE}, {US: "a"}),
        ({US: "data a", EDIT: "data b"}, {"a": ONE, "b": MASK}, {US: "a", EDIT: "b"}),
    ],
)
def test_the_applier_owns_just_the_keys_that_have_its_value(owners, given, wanted):
    live = live_secret(owners, a=ONE, b=TWO)
    result = secret_record.with_record(live, secret(data=given), live, US)
    assert owners_in(result, "data") == wanted
    assert result["data"] == {"a": ONE, "b": TWO}


def test_an_undo_writes_no_values_back_into_the_annotation():
    old = live_secret({US: "data a"}, secret(stringData={"a": "one"}), a=ONE)
    [history] = histories([write(old, None)])
    for masked in (history.before, secret_record.without_values(old, US)):
        assert json.loads(annotation_of(masked)) == secret(stringData={"a": MASK})
        assert masked["data"] == {"a": ONE}
