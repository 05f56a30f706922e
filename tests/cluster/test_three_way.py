"""diff --three-way and apply --dry-run=client foretell what apply does."""

import json
import re

from tests.support.by_hand import create, patch, with_annotation
from tests.support.objects import CustomKind, config_map, main_container, secret, workload

MAIN = "spec.template.spec.containers[name=main]"


def actions(item):
    return {field["path"]: field["action"] for field in item.get("fields", [])}


def three_way(user, objects, *flags, code=1):
    file = user.file(objects)
    return user.run("diff", "--three-way", "-f", file, "-o=report", *flags, code=code).json["items"]


def test_a_reader_is_told_what_apply_then_does_to_each_field(user):
    old, kept = {"name": "OLD", "value": "1"}, {"name": "KEPT", "value": "1"}
    user.apply(workload(replicas=2, container={"env": [kept, old]}))
    user.kubectl("scale", "deploy/shop", "--replicas=5")
    user.kubectl("label", "deploy/shop", "owner=night-shift")
    user.grant("get", "deployments")
    new = workload(replicas=2, container={"env": [kept], "image": "example.invalid/shop:2"})
    version = user.version("deploy/shop")

    [item] = three_way(user, new, "--context=viewer")
    assert actions(item) == {
        "spec.replicas": "overwrite",
        f"{MAIN}.image": "set",
        f"{MAIN}.env[name=OLD]": "remove",
        "metadata.labels.owner": "leave",
    }
    text = user.run("diff", "--three-way", "-f", "input.yaml", code=1)
    assert text.lines[0].endswith(": apply would overwrite 1, remove 1, set 1, leave 1")
    assert [line.partition("  ←")[0] for line in text.lines[2:6]] == [
        "  ! overwrite spec.replicas",
        "              last applied  2",
        "              live          5",
        "              file          2",
    ]
    assert user.version("deploy/shop") == version

    user.apply(new)
    live = user.live("deploy/shop")
    assert (live["spec"]["replicas"], live["metadata"]["labels"]) == (2, {"owner": "night-shift"})
    assert main_container(live)["env"] == [kept]
    [item] = three_way(user, new, code=0)
    assert actions(item) == {"metadata.labels.owner": "leave"}


def test_both_say_changed_exactly_when_apply_then_writes(user):
    def cpu(name, amount):
        return workload(name, container={"resources": {"limits": {"cpu": amount}}})

    def tolerating(name, *keys):
        return workload(name, pod={"tolerations": [{"key": key} for key in keys]})

    def env(name, *names):
        return workload(name, container={"env": [{"name": each} for each in names]})

    steps = {
        "same": (cpu("same", 0.5), cpu("same", 0.5), {}),
        "respelled": (cpu("respelled", 0.5), cpu("respelled", "500m"), {}),
        "added-to": (config_map("added-to", a="1"), config_map("added-to", a="1"), {}),
        "reverted": (config_map("reverted", a="1"), config_map("reverted", a="1"), {"data.a"}),
        "caught-up": (config_map("caught-up", a="1"), config_map("caught-up", a="2"), {}),
        "emptied": (config_map("emptied", a="1"), config_map("emptied", a=""), {"data.a"}),
        "zeroed": (
            workload("zeroed", minReadySeconds=5, revisionHistoryLimit=3),
            workload("zeroed", minReadySeconds=0, revisionHistoryLimit=0),
            {"spec.minReadySeconds", "spec.revisionHistoryLimit"},
        ),
        "recreate": (
            workload("recreate"),
            workload("recreate", strategy={"type": "Recreate"}),
            {"spec.strategy.type", "spec.strategy.rollingUpdate"},
        ),
        "rolling": (*[workload("rolling", strategy={"type": "RollingUpdate"})] * 2, {}),
        "shorter": (
            tolerating("shorter", "a", "b"),
            tolerating("shorter", "a"),
            {"spec.template.spec.tolerations[1]"},
        ),
        "reordered": (env("reordered", "A", "B"), env("reordered", "B", "A"), {f"{MAIN}.env"}),
        "new": (None, config_map("new", a="1"), {}),
    }
    user.apply([first for first, _, _ in steps.values() if first])
    patch(user, "cm/added-to", {"data": {"b": "1"}})
    patch(user, "cm/reverted", {"data": {"a": "2"}})
    patch(user, "cm/caught-up", {"data": {"a": "2"}})
    second = [obj for _, obj, _ in steps.values()]

    told = three_way(user, second)
    predicted = user.apply(second, "--dry-run=client", "-o=report").json["items"]
    before = _versions(user)
    user.apply(second)
    written = {name for name, version in _versions(user).items() if version != before.get(name)}

    assert written == set(steps) - {"same", "added-to", "rolling"}
    for items in (told, predicted):
        assert {item["name"] for item in items if item["result"] != "unchanged"} == written
        for item in items:
            paths = {change["path"] for change in item.get("changes", [])}
            assert paths == set(steps[item["name"]][2]), item
    assert {item["name"] for item in told if item.get("annotationOnly")} == {
        "respelled",
        "caught-up",
    }
    three_way(user, second, code=0)


def _versions(user):
    items = user.live("cm,deploy")["items"]
    return {each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in items}


def test_the_client_dry_run_prints_the_new_object_for_a_reader(user):
    user.apply(config_map(colour="blue"))
    user.grant("get", "configmaps")
    flags = ("--dry-run=client", "--context=viewer")
    assert user.apply(config_map(colour="blue"), *flags).lines == [
        "configmap/settings unchanged (dry run)"
    ]
    assert user.apply(config_map(colour="green"), *flags, "-o=json").json["data"] == {
        "colour": "green"
    }
    assert user.live("cm/settings")["data"] == {"colour": "blue"}


def test_adopting_shows_what_a_replaced_list_loses(user):
    create(user, workload(pod={"tolerations": [{"key": "a", "effect": "NoSchedule"}]}))
    [item] = three_way(user, workload(pod={"tolerations": [{"key": "a"}]}))
    assert actions(item) == {"spec.template.spec.tolerations[0].effect": "overwrite"}


def test_an_ignored_change_does_not_count(user):
    user.apply(workload(replicas=2))
    user.kubectl("scale", "deploy/shop", "--replicas=5")
    assert actions(three_way(user, workload(replicas=2), "--ignore=spec.replicas", code=0)[0]) == {}


def test_a_mistyped_field_is_warned_of(user):
    user.apply(workload())
    [item] = three_way(user, workload(replicaz=2))
    assert actions(item) == {"spec.replicaz": "set"}
    assert "spec.replicaz" in item["warnings"][0]


def test_a_resource_whose_definition_is_in_the_same_input_is_new(user):
    kind = CustomKind()
    assert [item["new"] for item in three_way(user, [kind.definition, kind.resource()])] == [
        True,
        True,
    ]


def test_a_corrupt_annotation_fails_in_one_line_that_names_the_repair(user):
    create(user, with_annotation(config_map(colour="blue"), '{"data":'))
    run = user.run("diff", "--three-way", "-f", user.file(config_map(colour="green")), code=2)
    [line] = run.err.splitlines()
    assert "`kubectl lastapplied set -f FILE`" in line


def test_masked_values_still_show_which_are_equal(user):
    user.apply(secret(word="first-value", other="first-value"))
    patch(user, "secret/login", {"stringData": {"word": "second-value"}})
    wanted = secret(word="first-value", other="third-value")
    [item] = three_way(user, wanted)
    text = user.run("diff", "--three-way", "-f", "input.yaml", code=1)

    assert actions(item) == {"data.word": "overwrite", "data.other": "set"}
    assert re.findall(r"\(masked: value (.)\)", text.out) == list("ABAAB")
    assert not re.search(
        "-value|Zmlyc3Qt|c2Vjb25k|dGhpcmQt", text.out + text.err + json.dumps(item)
    )
