"""Fields and maps: what the file sets, drops and nulls, and what counts as no change."""

import base64
import json
import re

from tests.support.objects import CustomKind, config_map, main_container, pod_spec, secret, workload
from tests.support.user import LAST_APPLIED


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def patch(user, name, change):
    user.kubectl("patch", name, "--type=merge", "-p", json.dumps(change))


def test_the_file_sets_and_drops_its_own_fields_and_leaves_the_rest(user):
    user.apply(config_map(changed="1", dropped="1", nulled="1", reverted="1"))
    patch(user, "cm/settings", {"data": {"reverted": "2", "theirs": "2", "unwanted": "2"}})
    run = user.apply(config_map(changed="3", added="3", nulled=None, reverted="1", unwanted=None))
    assert run.lines == ["configmap/settings configured"]
    overwritten = re.findall(r"^note: .* overwrote (\S+), which kubectl-patch set", run.err, re.M)
    assert overwritten == ["data.reverted", "data.unwanted"] and run.err.count("\n") == 2
    expected = {"changed": "3", "added": "3", "reverted": "1", "theirs": "2"}
    assert user.live("cm/settings")["data"] == expected


def test_a_dropped_or_null_map_loses_only_our_entries(user):
    mine = {"labels": {"mine": "a"}}
    shop = workload()
    shop["spec"]["template"]["metadata"]["annotations"] = {"mine": "a"}
    user.apply([config_map("dropped", mine), config_map("nulled", mine), shop])
    user.kubectl("label", "cm", "--all", "theirs=b")
    restarted = {"spec": {"template": {"metadata": {"annotations": {"restarted": "today"}}}}}
    patch(user, "deploy/shop", restarted)
    shop["spec"]["template"]["metadata"]["annotations"] = None
    files = [config_map("dropped"), config_map("nulled", {"labels": None}), shop]
    user.apply(files)
    for name in ("cm/dropped", "cm/nulled"):
        assert user.live(name)["metadata"]["labels"] == {"theirs": "b"}
    template = user.live("deploy/shop")["spec"]["template"]
    assert template["metadata"]["annotations"] == {"restarted": "today"}
    user.apply(files, "--fail-when-unchanged", code=2)


def test_a_dropped_structure_goes_whole_with_its_defaults(user):
    user.apply(workload(container={"livenessProbe": {"tcpSocket": {"port": 80}}}))
    assert main_container(user.live("deploy/shop"))["livenessProbe"]["periodSeconds"] == 10
    user.apply(workload())
    assert "livenessProbe" not in main_container(user.live("deploy/shop"))


def test_what_the_server_respells_or_omits_is_no_change(user):
    blanks = {"labels": {"keep": "a", "blank": None}, "annotations": {"keep": "b", "blank": None}}
    requests = {"requests": {"cpu": 0.5, "memory": "1024Mi"}}
    files = [
        config_map("blanks", blanks),
        config_map("stamp", {"creationTimestamp": None}),
        config_map("sorted", {"finalizers": ["example.com/z", "example.com/a"]}),
        secret(word="dummy-one"),
        workload("quantity", container={"resources": requests}),
        workload("empty", container={"ports": [], "stdin": False}) | {"status": {"replicas": 0}},
        workload("defaulted", strategy={"type": "RollingUpdate"}),
    ]
    user.apply(files)
    before = user.kubectl("get", "-f", user.file(files), "-o=json").json
    for flags in ([], ["--dry-run=server"]):
        run = user.apply(files, "--fail-when-unchanged", *flags, code=2)
        assert [line.split()[1] for line in run.lines] == ["unchanged"] * len(files)
    assert user.kubectl("get", "-f", user.file(files), "-o=json").json == before
    metadata = before["items"][0]["metadata"]
    assert metadata["labels"] == {"keep": "a"}
    assert (metadata["annotations"]["keep"], metadata["annotations"]["blank"]) == ("b", "")


def test_retained_keys_clear_the_other_variant(user):
    user.apply(workload(pod={"volumes": [{"name": "data"}]}))
    assert pod_spec(user.live("deploy/shop"))["volumes"] == [{"name": "data", "emptyDir": {}}]
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "disk"}}]
    changed = workload(pod={"volumes": volumes}, strategy={"type": "Recreate"})
    assert user.apply(changed, "--no-fallback").err == ""
    live = user.live("deploy/shop")
    assert (pod_spec(live)["volumes"], live["spec"]["strategy"]) == (volumes, {"type": "Recreate"})


def test_a_map_with_the_replace_strategy_is_replaced_whole(user):
    selector = {"matchLabels": {"app": "shop"}}
    budget = {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": "shop"},
        "spec": {"minAvailable": 1, "selector": selector},
    }
    user.apply(budget)
    patch(user, "pdb/shop", {"spec": {"selector": {"matchLabels": {"theirs": "b"}}}})
    user.apply(budget)
    assert user.live("pdb/shop")["spec"]["selector"] == selector
    user.apply(budget, "--fail-when-unchanged", code=2)


def test_string_data_is_merged_as_the_data_it_becomes(user):
    user.apply(secret(word="dummy-one", old="dummy-two", moved="dummy-three"))
    patch(user, "secret/login", {"stringData": {"theirs": "dummy-four"}})
    data = {"moved": encoded("dummy-three"), "word": encoded("loses to stringData")}
    user.apply(secret(word="dummy-five") | {"data": data})
    assert user.live("secret/login")["data"] == {
        "word": encoded("dummy-five"),
        "moved": encoded("dummy-three"),
        "theirs": encoded("dummy-four"),
    }
    assert user.last_applied("secret/login")["stringData"] == {"word": {"masked": "value"}}


def test_the_service_account_and_its_old_alias_move_together(user):
    new, old = "serviceAccountName", "serviceAccount"
    cases = {
        "dropped": ({new: "powerful"}, {}, None),
        "emptied": ({new: "powerful"}, {new: ""}, None),
        "changed": ({new: "powerful"}, {new: "modest"}, "modest"),
        "alias-dropped": ({old: "powerful"}, {}, None),
        "alias-changed": ({old: "powerful"}, {old: "modest"}, "modest"),
        "renamed": ({old: "powerful"}, {new: "powerful"}, "powerful"),
    }
    for step in (0, 1):
        user.apply([workload(name, pod=case[step]) for name, case in cases.items()])
    for name, (_, _, expected) in cases.items():
        pod = pod_spec(user.live(f"deploy/{name}"))
        assert (pod.get(new), pod.get(old)) == (expected, expected), name


def test_an_object_without_annotation_is_adopted_and_loses_nothing(user):
    user.kubectl("create", "cm", "settings", "--from-literal=colour=blue", "--from-literal=old=x")
    run = user.apply(config_map(colour="blue"))
    assert "no last-applied annotation" in run.err and "left unmanaged: data.old" in run.err
    assert user.live("cm/settings")["data"] == {"colour": "blue", "old": "x"}
    assert user.last_applied("cm/settings")["data"] == {"colour": "blue"}


def test_an_export_is_applied_without_recording_the_servers_fields(user):
    user.apply(workload(replicas=1))
    export = user.live("deploy/shop")
    export["spec"]["replicas"] = 2
    export["metadata"]["selfLink"] = "/old"
    user.apply(export)
    recorded = user.last_applied("deploy/shop")
    assert recorded["metadata"] == {"name": "shop", "namespace": user.namespace, "annotations": {}}
    assert recorded["status"] == export["status"]
    assert user.live("deploy/shop")["spec"]["replicas"] == 2


def test_a_stale_resource_version_fails_without_a_write(user):
    user.apply(config_map(colour="blue"))
    run = user.apply(config_map(metadata={"resourceVersion": "1"}, colour="green"), "-v=6", code=1)
    assert "the file's metadata.resourceVersion" in run.err and "PATCH" not in run.err
    assert user.live("cm/settings")["data"] == {"colour": "blue"}


def test_server_fields_that_kubectl_recorded_do_not_block_the_clean_file(user):
    kind = CustomKind()
    user.apply([kind.definition, kind.resource(litres=2)])
    name = f"{kind.plural}/office"
    export = user.live(name)
    export["spec"]["litres"] = 1
    del export["metadata"]["managedFields"]
    user.kubectl("apply", "--validate=false", "-f", user.file(export))
    assert {"uid", "resourceVersion"} <= set(user.last_applied(name)["metadata"])
    user.apply(kind.resource(litres=2))
    assert user.live(name)["spec"] == {"litres": 2}
    assert set(user.last_applied(name)["metadata"]) == {"name", "namespace", "annotations"}


def test_an_annotation_that_says_the_same_in_other_bytes_is_left_alone(user):
    manifest = config_map(colour="<blue>")
    user.apply(manifest)
    text = json.dumps(manifest, indent=1)
    user.kubectl("annotate", "--overwrite", "cm/settings", f"{LAST_APPLIED}={text}")
    for command in ("apply", "set"):
        user.run(command, "-f", user.file(manifest), "--fail-when-unchanged", code=2)
    assert user.live("cm/settings")["metadata"]["annotations"][LAST_APPLIED] == text


def test_a_custom_resource_keeps_booleans_and_large_numbers_exact(user):
    kind = CustomKind()
    user.apply([kind.definition, kind.resource(on=1, steps=[0], serial=1)])
    user.apply(kind.resource(on=True, steps=[False], serial=9007199254740995))
    spec = user.live(f"{kind.plural}/office")["spec"]
    assert json.dumps(spec) == '{"on": true, "serial": 9007199254740995, "steps": [false]}'


def test_nesting_near_the_limit_goes_through_every_command(user):
    def nested(leaf):
        for level in range(96):
            leaf = {"in": leaf} if level > 10 else [leaf]
        return leaf

    kind = CustomKind()
    user.apply([kind.definition, kind.resource(deep=nested("old"))])
    file = user.file(kind.resource(deep=nested("new")))
    assert "old" in user.run("view", "-f", file).out
    assert "new" in user.run("diff", "-f", file, code=1).out
    user.run("apply", "-f", file, "--overwrite=false", "-o=report")
    assert user.live(f"{kind.plural}/office")["spec"] == {"deep": nested("new")}
