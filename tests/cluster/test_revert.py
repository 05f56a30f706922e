"""revert: drifted fields go back, and nothing else is touched."""

import json
import os
import pty

import pytest

from tests.support.by_hand import drift, patch
from tests.support.exporting import contents
from tests.support.objects import CustomKind, config_map, main_container, secret, workload

SHOP = "deployment/shop"
POD = "/spec/template/spec"
ENV = [{"name": name, "value": "1"} for name in "ABC"]


def test_changes_and_removals_go_back_and_additions_wait_to_be_asked_for(user):
    container = {"env": ENV, "args": ["-a"], "resources": {"limits": {"cpu": 0.5}}}
    pod = {"volumes": [{"name": "v", "configMap": {"name": "a"}}], "serviceAccountName": "a"}
    user.apply(workload(container=container, pod=pod, replicas=2, strategy={"type": "Recreate"}))
    before = contents(user, SHOP)
    from_field = {"name": "C", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    replacements = {
        "/spec/replicas": 7,
        "/spec/strategy": {"type": "RollingUpdate"},
        f"{POD}/serviceAccountName": "b",
        f"{POD}/volumes/0": {"name": "v", "emptyDir": {}},
        f"{POD}/containers/0/args": ["-a", "-b"],
        f"{POD}/containers/0/env": [ENV[1], from_field],
        f"{POD}/containers/0/resources": {},
    }
    patch(user, SHOP, [{"op": "replace", "path": p, "value": v} for p, v in replacements.items()])
    user.kubectl("label", SHOP, "owner=night")
    user.kubectl("set", "env", SHOP, "D=1")

    run = user.run("revert", SHOP, "--detailed-exitcode", code=2)

    added = ["metadata.labels.owner", "spec.template.spec.containers[name=main].env[name=D]"]
    assert sorted(drift(user, SHOP)) == [f"shop {path}" for path in added]
    assert all(path in run.err for path in added) and "--remove-added" in run.err
    assert not any(gone in run.err for gone in ("emptyDir", "valueFrom", "rollingUpdate"))
    user.run("revert", SHOP, "--remove-added")
    assert contents(user, SHOP) == before
    assert user.run("revert", SHOP, "--remove-added").out.endswith(" unchanged\n")


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_what_cannot_stand_beside_a_reverted_field_goes_unasked(user, flags):
    def shop(source, number, *mounts):
        mounted = [{"name": "v", "mountPath": path} for path in mounts]
        container = {"ports": [{"name": "http", "containerPort": number}], "volumeMounts": mounted}
        return workload(container=container, pod={"volumes": [{"name": "v", **source}]})

    old = ({"hostPath": {"path": "/log"}}, 80, "/a")
    file = user.file(shop(*old))
    user.run("apply", "-f", file, *flags)
    expected = contents(user, SHOP)
    new = shop({"emptyDir": {}}, 81, "/a", "/b")["spec"]
    patch(user, SHOP, [{"op": "replace", "path": "/spec", "value": new}])

    run = user.run("revert", "-f", file)

    main_container(*expected.values())["volumeMounts"].append({"name": "v", "mountPath": "/b"})
    assert contents(user, SHOP) == expected
    assert "mountPath=/b" in run.err and "emptyDir" not in run.err


def test_a_field_has_to_fit_only_one_kind_of_a_file(user):
    file = user.file([config_map(a="1"), workload(replicas=2)])
    user.run("apply", "-f", file)
    user.kubectl("scale", SHOP, "--replicas=5")
    patch(user, "cm/settings", {"data": {"a": "2"}})

    user.run("revert", "-f", file, "--field=spec.replicas")

    assert drift(user, "-f", file).keys() == {"settings data.a"}
    assert "did you mean" in user.run("revert", "-f", file, "--field=spec.replcas", code=1).err


def test_only_the_named_field_is_touched(user):
    container = {"env": ENV, "args": ["-a", "-b"]}
    user.apply(workload(container=container, replicas=2))
    main = {"name": "main", "image": "example.invalid/shop:2", "args": ["-x", "-y"]}
    patch(user, SHOP, {"spec": {"replicas": 3, "template": {"spec": {"containers": [main]}}}})
    patch(
        user,
        SHOP,
        [{"op": "move", "from": f"{POD}/containers/0/env/2", "path": f"{POD}/containers/0/env/0"}],
    )
    expected = contents(user, SHOP)
    first = "spec.template.spec.containers[0]"

    user.run("revert", SHOP, "--dry-run=server")
    user.run("revert", SHOP, f"--field={first}.args[1]", f"--field={first}.env")

    main_container(*expected.values()).update(args=["-x", "-b"], env=ENV)
    assert contents(user, SHOP) == expected


def test_secret_values_finalizers_and_scaled_replicas_have_to_be_named(user):
    held = {"finalizers": ["example.com/a"]}
    objects = [secret(password="hunter2"), config_map(metadata=held), workload("free")]
    file = user.file([*objects, workload(replicas=2)])
    user.run("apply", "-f", file)
    before = contents(user, "-f", file)
    user.kubectl("autoscale", SHOP, "--max=9")
    user.kubectl("scale", "deployments", "--all", "--replicas=4")
    patch(user, "secret/login", {"stringData": {"password": "rotated"}})
    patch(user, "configmap/settings", {"metadata": {"finalizers": []}}, "--type=merge")

    run = user.run("revert", "-f", file, "--remove-added")

    assert run.out.count(" unchanged\n") == run.err.count("unless --field or -i names it") == 4
    assert "unchanged" in user.run("revert", SHOP, "--field=spec").out
    user.run("revert", "deployments", "--all", "--field=spec.replicas")
    user.run("revert", "configmap/settings", "--field=metadata.finalizers")
    password = "--field=stringData.password"
    assert "give its file" in user.run("revert", "secret/login", password, code=1).err
    report = user.run("revert", "-f", user.write("s.json", objects[0]), password, "-o=report")
    assert report.json["items"][0]["changes"][0]["after"] == {"masked": "after"}
    assert contents(user, "-f", file) == before


def test_a_server_side_object_needs_its_file_for_old_values(user):
    file = user.file(workload(container={"env": ENV}, replicas=2))
    user.kubectl("apply", "--server-side", "-f", file)
    before = contents(user, SHOP)
    user.kubectl("set", "env", SHOP, "A=2", "D=1")
    user.kubectl("scale", SHOP, "--replicas=5")
    version = user.version(SHOP)

    assert "-f" in user.run("revert", SHOP, code=1).err
    assert "env[name=A].value" in user.run("revert", SHOP, "--remove-added", code=1).err
    assert user.version(SHOP) == version
    user.run("revert", SHOP, "--field=spec.template.spec.containers[name=main].env[name=D]")
    user.run("revert", "-f", file)

    assert contents(user, SHOP) == before
    assert drift(user, SHOP, code=0) == {}
    changed = workload(container={"env": [{"name": "A", "value": "3"}]}, replicas=3)
    user.kubectl("apply", "--server-side", "-f", user.file(changed))
    assert main_container(user.live(SHOP))["env"] == [{"name": "A", "value": "3"}]


@pytest.mark.parametrize("verb", ["accept", "revert"])
def test_completion_offers_the_fields_that_drifted(user, verb):
    user.apply(config_map(a="1", b="1"))
    patch(user, "configmap/settings", {"data": {"a": "2", "c": "2"}})

    run = user.run("__complete", verb, "configmap/settings", "--field", "")

    assert (run.lines[:-1], run.err) == (["data.a", "data.c"], "")


def test_a_custom_resource_is_reverted(user):
    kind = CustomKind()
    user.apply([kind.definition, kind.resource(size=1, cups=["a"], lid={"shut": True})])
    name = f"{kind.plural}/office"
    before = contents(user, name)
    change = {"size": 2, "cups": ["a", "b"], "lid": None, "more": {"deep": {"er": 1}}}
    patch(user, name, {"spec": change}, "--type=merge")

    user.run("revert", name, "--remove-added")

    assert contents(user, name) == before


@pytest.mark.parametrize("verb", ["accept", "revert"])
def test_each_field_is_shown_and_asked_about(user, verb):
    user.apply([secret(a="hunter2", b="1", c="1"), secret("other", a="1")])
    for name in ("login", "other"):
        patch(user, f"secret/{name}", {"stringData": dict.fromkeys("abc", "rotated")})
    command = (verb, "-f", "input.yaml", "-i")
    assert "needs a terminal" in user.run(*command, code=1).err

    ours, theirs = pty.openpty()
    os.write(ours, b"what\ny\nn\ny\nq\n")
    with user.start("kubectl-lastapplied", *command, "-o=report", stdin=theirs) as process:
        out, err = (stream.decode() for stream in process.communicate(timeout=120))
    os.close(ours), os.close(theirs)

    assert [item["result"] for item in json.loads(out)["items"]] == ["configured", "unchanged"]
    assert list(drift(user, "secret/login")) == ["login data.b"]
    assert f"(2/3) {verb.title()} this field" in err and "n  leave it" in err
    assert "masked" in err and "cm90YXRlZA" not in err and "aHVudGVyMg" not in err
