"""accept: drift goes into the annotation and the file, and the object stays as it is."""

import base64

import pytest
import yaml

from kubectl_lastapplied.core.config.labels import PART_OF
from tests.support.by_hand import drift, patch
from tests.support.exporting import contents
from tests.support.objects import config_map, main_container, port, secret, service, workload
from tests.support.proxy import Proxy

FILE = """\
# The shop.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: {tier: web}
spec:
  replicas: 2   # two zones
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
        - name: main
          image: "example.invalid/shop:1"
          args: [-a, -b]
          env:
            - name: A
              value: one
            # Needed by nobody.
            - name: B
              value: two
"""
SHOP = "deployment/shop"
SIDECAR = {"name": "side", "image": "example.invalid/side:1"}


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_all_drift_goes_into_the_file_and_kubectl_has_nothing_to_do(user, flags):
    file = user.write("shop.yaml", FILE)
    user.kubectl("apply", "-f", file, *flags)
    user.kubectl("scale", "deployment/shop", "--replicas=5")
    user.kubectl("set", "serviceaccount", "deployment/shop", "runner")
    user.kubectl("label", "deployment/shop", "owner=night", f"{PART_OF}=applyset-x-v1")
    main = {"name": "main", "image": "example.invalid/shop:2", "args": ["-a", "-c"]}
    patch(
        user, "deployment/shop", {"spec": {"template": {"spec": {"containers": [SIDECAR, main]}}}}
    )
    before = contents(user, "deployment/shop")

    named = ["--field=spec", "--field=metadata"] if flags else []
    run = user.run("accept", "-f", file, "--write-back", *named, "--detailed-exitcode", code=2)

    assert "undoes" not in run.err
    assert contents(user, "deployment/shop") == before
    text = file.read_text()
    assert "replicas: 5   # two zones" in text and "# Needed by nobody." in text
    expected = yaml.safe_load(FILE)
    expected["metadata"]["labels"]["owner"] = "night"
    expected["spec"]["replicas"] = 5
    main_container(expected).update(main)
    expected["spec"]["template"]["spec"]["containers"].insert(0, SIDECAR)
    expected["spec"]["template"]["spec"]["serviceAccountName"] = "runner"
    assert yaml.safe_load(text) == expected
    assert drift(user, "-f", file, code=0) == {}
    assert user.kubectl("apply", "-f", file, *flags).out.split()[-1] in (
        "unchanged",
        "serverside-applied",
    )
    assert contents(user, "deployment/shop") == before

    # The fields are the applier's now, so the old file takes them back without a conflict.
    user.kubectl("apply", "-f", user.write("old.yaml", FILE), *flags)
    assert len(user.live("deployment/shop")["spec"]["template"]["spec"]["containers"]) == 1


def test_removals_and_a_new_order_are_accepted(user):
    file = user.write("shop.yaml", FILE)
    user.run("apply", "-f", file)
    env = "/spec/template/spec/containers/0/env"
    operations = [
        {"op": "move", "from": f"{env}/1", "path": f"{env}/0"},
        {"op": "remove", "path": "/metadata/labels"},
        {"op": "remove", "path": "/spec/template/spec/containers/0/args"},
    ]
    patch(user, "deployment/shop", operations)

    user.run("accept", "-f", file, "--write-back")

    accepted = yaml.safe_load(file.read_text())
    assert [each["name"] for each in main_container(accepted)["env"]] == ["B", "A"]
    assert accepted["metadata"] == {"name": "shop"} and "args" not in main_container(accepted)
    assert drift(user, "-f", file, code=0) == {}
    assert user.kubectl("apply", "-f", file).out.endswith(" unchanged\n")


def test_allocated_values_and_controllers_finalizers_stay_out_of_the_file(user):
    file = user.write("service.yaml", yaml.safe_dump(service(port(80))))
    user.run("apply", "-f", file)
    theirs = {"metadata": {"finalizers": ["example.com/theirs"]}}
    patch(user, "service/resolver", theirs, "--field-manager=lb-controller")
    mine = {"type": "NodePort", "ports": [{"name": "tls", "port": 443}]}
    patch(
        user, "service/resolver", {"spec": mine, "metadata": {"finalizers": ["example.com/mine"]}}
    )

    user.run("accept", "-f", file, "--write-back")

    metadata = {"finalizers": ["example.com/mine"]}
    expected = service(mine["ports"][0], port(80), metadata=metadata, type="NodePort")
    assert yaml.safe_load(file.read_text()) == expected
    assert drift(user, "-f", file, code=0) == {}


def test_a_list_that_is_replaced_whole_stays_as_kubectl_compares_it(user):
    group = "rbac.authorization.k8s.io"
    binding = {
        "apiVersion": f"{group}/v1",
        "kind": "RoleBinding",
        "metadata": {"name": "readers"},
        "roleRef": {"apiGroup": group, "kind": "Role", "name": "reader"},
        "subjects": [{"apiGroup": group, "kind": "Group", "name": "staff"}],
    }
    file = user.write("binding.yaml", yaml.safe_dump(binding))
    user.kubectl("apply", "-f", file)
    user.kubectl("set", "subject", "rolebinding/readers", "--user=night")

    user.run("accept", "-f", file, "--write-back")

    binding["subjects"].append({"apiGroup": group, "kind": "User", "name": "night"})
    assert yaml.safe_load(file.read_text()) == binding
    assert user.kubectl("apply", "-f", file).out.endswith(" unchanged\n")


def test_blank_maps_in_a_charts_file_take_entries(user):
    blank = {**config_map(metadata={"annotations": None, "labels": None}), "data": None}
    file = user.write("map.yaml", yaml.safe_dump(blank))
    user.kubectl("apply", "-f", file)
    added = config_map(metadata={"annotations": {"a": "1"}, "labels": {"b": "1"}}, c="1")
    patch(user, "configmap/settings", added)

    user.run("accept", "-f", file, "--write-back")

    assert yaml.safe_load(file.read_text()) == added
    assert user.kubectl("apply", "-f", file).out.endswith(" unchanged\n")


@pytest.mark.parametrize("verb", ["accept", "revert"])
def test_what_a_change_displaced_after_a_server_side_apply_is_settled_with_it(user, verb):
    def shop(source, number, probe, strategy, **others):
        ports = [{"name": "http", "containerPort": number}]
        container = {"env": [{"name": "A", **source}], "ports": ports, "readinessProbe": probe}
        return workload(container=container, strategy={"type": strategy}, **others)

    from_field = {"valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    old = (from_field, 80, {"grpc": {"port": 9}}, "Recreate")
    new = ({"value": "1"}, 81, {"tcpSocket": {"port": 9}}, "RollingUpdate")
    user.kubectl("apply", "--server-side", "-f", user.file(shop(*old)))
    applied = contents(user, SHOP)
    patch(user, SHOP, [{"op": "replace", "path": "/spec", "value": shop(*new)["spec"]}])
    expected, fields = (contents(user, SHOP), new) if verb == "accept" else (applied, old)
    file = user.write("shop.yaml", yaml.safe_dump(shop(*old, minReadySeconds=5)))

    flags = ("--write-back", "--field=spec") if verb == "accept" else ("--remove-added",)
    run = user.run(verb, "-f", file, *flags)

    assert "only the file has spec.minReadySeconds, which" in run.err
    assert yaml.safe_load(file.read_text()) == shop(*fields, minReadySeconds=5)
    assert contents(user, SHOP) == expected
    assert drift(user, SHOP, code=0) == {}
    user.kubectl("apply", "--server-side", "-f", user.file(shop(*fields)))
    assert contents(user, SHOP) == expected


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
@pytest.mark.parametrize("verb", ["accept", "revert"])
def test_a_member_stays_in_its_applyset_and_undo_brings_the_drift_back(user, verb, flags):
    file = user.write("map.yaml", yaml.safe_dump(config_map(a="1", b="1")))
    apply = ("apply", "-f", file, "--prune", "--applyset=shop", *flags)
    name = "configmap/settings"
    user.run(*apply)
    patch(user, name, {"metadata": {"labels": {"owner": "night"}}, "data": {"a": "2"}})
    before = contents(user, name), drift(user, name)
    assert sorted(before[1]) == ["settings data.a", "settings metadata.labels.owner"]

    everything = "--write-back" if verb == "accept" else "--remove-added"
    user.run(verb, "-f", file, everything, "--undo-file=settled.undo")

    assert drift(user, name, code=0) == {}
    assert PART_OF not in file.read_text()
    assert PART_OF in user.run("view", name, "-o=json").json["metadata"]["labels"]
    assert user.run(*apply).out == f"{name} unchanged\n"
    assert user.run("undo", "settled.undo").out == f"{name} configured\n"
    assert (contents(user, name), drift(user, name)) == before


def test_fields_are_chosen_by_flag(user):
    user.apply(config_map(a="1", b="1", c="1"))
    patch(user, "configmap/settings", {"data": {"a": "2", "b": "2"}})
    patch(user, "configmap/settings", {"data": {"d": "2"}}, "--field-manager=script")
    name = "configmap/settings"

    assert user.run("accept", name, "--field=data.c").out == f"{name} unchanged\n"
    assert "no field dat" in user.run("accept", name, "--field=dat.a", code=1).err
    user.run("accept", name, "--dry-run=server")
    run = user.run("accept", name, "--field=data.a", "-o=report")

    assert run.json["items"][0]["changes"] == [{"path": "data.a", "before": "1", "after": "2"}]
    assert "next apply of the old file undoes" in run.err
    assert list(drift(user, name)) == ["settings data.b"]
    user.run("accept", name, "--all-managers", "--ignore=data.b")
    assert user.last_applied(name)["data"] == {"a": "2", "b": "1", "c": "1", "d": "2"}


def test_a_pending_change_to_the_field_stops_the_object_and_one_elsewhere_stays(user):
    objects = [config_map(name, a="1", b="1") for name in ("one", "two")]
    user.apply(objects)
    for each in objects:
        patch(user, f"configmap/{each['metadata']['name']}", {"data": {"a": "hot"}})
    objects[0]["data"]["a"] = objects[1]["data"]["b"] = "pending"
    file = user.write("maps.yaml", yaml.safe_dump_all(objects))
    version = user.version("configmap/one")

    run = user.run("accept", "-f", file, "--write-back", code=1)

    assert "configmap/one" in run.err and "data.a" in run.err
    assert user.version("configmap/one") == version
    assert [each["data"] for each in yaml.safe_load_all(file.read_text())] == [
        {"a": "pending", "b": "1"},
        {"a": "hot", "b": "pending"},
    ]
    assert user.last_applied("configmap/two")["data"] == {"a": "hot", "b": "1"}


def test_a_secrets_value_reaches_the_file_only_on_request(user):
    file = user.write("secret.yaml", yaml.safe_dump(secret(password="hunter2", user="me")))
    user.run("apply", "-f", file)
    encoded = base64.b64encode(b"rotated").decode()
    patch(user, "secret/login", {"data": {"password": encoded}})
    version = user.version("secret/login")

    refused = user.run("accept", "-f", file, "--write-back", "-o=report", code=1)
    preview = user.run("accept", "secret/login", "--dry-run", "-o=report")

    assert refused.json["items"][0]["error"]["code"] == "SecretHidden"
    assert not any(each in preview.out for each in ("rotated", encoded, "hunter2"))
    assert user.version("secret/login") == version and "rotated" not in file.read_text()
    user.run("accept", "-f", file, "--write-back", "--show-secrets")
    assert yaml.safe_load(file.read_text()) == secret(password="rotated", user="me")
    assert user.run("apply", "-f", file).out == "secret/login unchanged\n"


@pytest.mark.parametrize("verb", ["accept", "revert"])
def test_a_field_that_changes_meanwhile_is_left_and_another_does_not_matter(user, verb):
    user.apply([config_map(name, a="1") for name in ("one", "two")])
    for name in ("one", "two"):
        patch(user, f"configmap/{name}", {"data": {"a": "2"}})
    meanwhile = {"one": {"a": "3"}, "two": {"b": "3"}}

    def interfere(exchange):
        name = exchange.path.partition("?")[0].rpartition("/")[2]
        if exchange.is_write and name in meanwhile:
            patch(user, f"configmap/{name}", {"data": meanwhile.pop(name)})

    with Proxy(user.lab, interfere) as proxy:
        run = user.run(verb, "configmaps", "--all", "--server", proxy.url, "-o=report", code=1)

    one, two = run.json["items"]
    assert (one["error"]["code"], two["result"]) == ("Conflict", "configured")
    assert user.live("configmap/one")["data"] == {"a": "3"}
    assert user.last_applied("configmap/one")["data"] == {"a": "1"}
    assert list(drift(user, "configmap/two")) == ["two data.b"]


def test_an_applysets_label_is_not_written_back_by_edit_or_forget(user):
    labelled = config_map(metadata={"labels": {PART_OF: "applyset-x-v1"}}, a="1", b="1")
    user.apply(labelled)
    file = user.write("map.yaml", yaml.safe_dump(config_map(a="1", b="1")))
    editor = user.script("editor", "sed -i \"s/-x-/-y-/; s/a: '1'/a: '2'/\" \"$1\"")

    user.run("edit", "-f", file, "--write-back", env={"KUBE_EDITOR": editor})
    user.run("forget", "-f", file, "--write-back", "--field=data.b")

    assert yaml.safe_load(file.read_text()) == config_map(a="2")
