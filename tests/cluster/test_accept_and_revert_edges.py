"""Drift where managedFields misleads: whole values, repeated keys, and defaults that came along."""

import os
import pty

import pytest

from tests.support.by_hand import drift, patch
from tests.support.exporting import contents
from tests.support.objects import (
    CustomKind,
    config_map,
    main_container,
    pod_spec,
    port,
    service,
    workload,
)
from tests.support.running import plain
from tests.support.webhook import rewrite, webhook

SHOP = "deployment/shop"
MAIN = "/spec/template/spec/containers/0"
SIDECAR = {"name": "side", "image": "example.invalid/side:1"}
both_ways = pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client", "server"])


def networking(kind, **spec):
    """With a label, since the server drops a manager that has lost its only field."""
    metadata = {"name": "edge", "labels": {"app": "shop"}}
    return plain("networking.k8s.io/v1", kind, "edge", metadata=metadata, spec=spec)


@both_ways
@pytest.mark.parametrize(
    ("manifest", "path", "value"),
    [
        (
            networking("NetworkPolicy", podSelector={}),
            "/spec/podSelector",
            {"matchLabels": {"a": "b"}},
        ),
        (
            networking("NetworkPolicy", podSelector={"matchLabels": {"a": "b"}}),
            "/spec/podSelector",
            {"matchLabels": {"c": "d"}},
        ),
        (
            networking(
                "Ingress", defaultBackend={"service": {"name": "s", "port": {"number": 80}}}
            ),
            "/spec/defaultBackend/service/port",
            {"name": "http"},
        ),
        (workload(), f"{MAIN}/name", "renamed"),
        (
            workload(container={"env": [{"name": "A", "value": "1"}]}),
            f"{MAIN}/env/-",
            {"name": "A", "value": "9"},
        ),
    ],
    ids=["empty-selector", "selector", "port", "container", "repeated-env"],
)
def test_it_is_drift_and_goes_back_whole(user, flags, manifest, path, value):
    file = user.file(manifest)
    user.run("apply", "-f", file, *flags)
    before = contents(user, "-f", file)
    name = f"{manifest['kind']}/{manifest['metadata']['name']}"
    patch(user, name, [{"op": "add", "path": path, "value": value}])
    assert drift(user, name)

    user.run("revert", "-f", file, "--remove-added", "--warnings-as-errors")

    assert contents(user, "-f", file) == before
    assert drift(user, name, code=0) == {}


def test_a_member_that_took_anothers_place_in_a_set_goes_when_asked(user):
    tags = {"type": "array", "x-kubernetes-list-type": "set", "items": {"type": "string"}}
    kind = CustomKind({"type": "object", "properties": {"tags": tags}})
    user.apply([kind.definition, kind.resource(tags=["a", "b"])])
    name = f"{kind.plural}/office"

    for flags, expected in [((), ["a", "b", "c"]), (("--remove-added",), ["a", "b"])]:
        patch(user, name, {"spec": {"tags": ["b", "c"]}}, "--type=merge")
        run = user.run("revert", name, *flags)
        assert user.live(name)["spec"]["tags"] == expected
        assert ("left as it is: spec.tags[1]" in run.err) == (not flags)


def test_a_server_side_field_that_was_changed_to_its_default_is_drift(user):
    fields = {"mode": {"type": "string", "default": "lax"}, "size": {"type": "integer"}}
    kind = CustomKind({"type": "object", "properties": fields})
    user.apply(kind.definition)
    file = user.file([kind.resource(mode="strict", size=1), workload(replicas=3)])
    user.run("apply", "-f", file, "--server-side")
    patch(user, f"{kind.plural}/office", {"spec": {"mode": "lax"}}, "--type=merge")
    patch(user, SHOP, {"spec": {"replicas": 1}})
    assert drift(user, "-f", file).keys() == {"office spec.mode", "shop spec.replicas"}

    user.run("revert", "-f", file)

    assert user.live(f"{kind.plural}/office")["spec"]["mode"] == "strict"
    user.kubectl("apply", "--server-side", "-f", file)


@both_ways
def test_a_hot_fix_that_was_typed_into_the_file_leaves_no_drift(user, flags):
    flags = [*flags, "--save-config=false"] if flags else flags
    user.apply(workload(), *flags)
    patch(user, SHOP, [{"op": "add", "path": "/spec/template/spec/containers/-", "value": SIDECAR}])
    fixed = workload()
    fixed["spec"]["template"]["spec"]["containers"].append(SIDECAR)
    user.apply(fixed, *flags)
    if flags:
        # With no annotation, its defaults cannot be told from values that were changed to them.
        assert (
            "the server fills it in" in user.run("revert", "-f", "input.yaml", "--remove-added").err
        )
    assert drift(user, SHOP, code=0) == {}


@both_ways
def test_what_is_left_of_a_selectors_drift_keeps_its_author(user, flags):
    user.apply(service(port(80)), *flags)
    user.kubectl("set", "selector", "svc/resolver", "app=debug,track=canary")
    user.run("revert", "-f", "input.yaml")
    assert user.live("svc/resolver")["spec"]["selector"] == {"app": "resolver", "track": "canary"}
    assert drift(user, "svc/resolver")["resolver spec.selector.track"]["manager"] == "kubectl-set"
    user.run("revert", "-f", "input.yaml", "--remove-added")
    assert user.live("svc/resolver")["spec"]["selector"] == {"app": "resolver"}
    assert drift(user, "svc/resolver", code=0) == {}


def test_a_selectors_key_comes_back_for_the_one_that_took_its_place(user):
    user.apply(service(port(80)), "--server-side", "--save-config=false")
    user.kubectl("set", "selector", "svc/resolver", "track=canary")
    run = user.run("revert", "-f", "input.yaml", "--field=spec.selector.track")
    assert user.live("svc/resolver")["spec"]["selector"] == {"app": "resolver"}
    assert "only the file has spec.selector.app" in run.err


def test_a_pending_container_is_no_rename_for_sharing_an_image(user):
    user.apply(workload(), "--server-side")
    patch(user, SHOP, {"spec": {"template": {"spec": {"containers": [SIDECAR]}}}})
    pending = workload()
    pod_spec(pending)["containers"].append(SIDECAR | {"name": "logs", "args": ["tail"]})
    user.run("revert", "-f", user.file(pending), "--remove-added")
    assert [each["name"] for each in pod_spec(user.live(SHOP))["containers"]] == ["main"]


def test_an_export_that_is_put_under_apply_has_no_drift(user):
    user.kubectl("create", "-f", user.file([workload(), service(port(80))]))
    user.kubectl("set", "serviceaccount", SHOP, "runner")
    patch(user, SHOP, {"spec": {"template": {"spec": {"containers": [SIDECAR]}}}})
    patch(user, "svc/resolver", {"spec": {"type": "NodePort", "sessionAffinity": "ClientIP"}})
    user.run("export", "--out-dir=out")
    user.run("set", "--create-annotation", "-R", "-f", "out")
    assert drift(user, "-R", "-f", "out", code=0) == {}


def test_revert_says_what_the_server_did_not_take(user):
    user.apply(config_map(a="1"))
    patch(user, "cm/settings", {"data": {"a": "2", "b": "2"}})
    forced = rewrite({"op": "add", "path": "/data", "value": {"a": "2", "b": "2"}})
    with webhook(user, lambda _: forced):
        run = user.run("revert", "cm/settings", "--remove-added")
    assert "data.a is still not as last applied" in run.err
    assert "data.b stays, since the server fills it in" in run.err
    assert drift(user, "cm/settings").keys() == {"settings data.a"}


def test_a_field_of_another_api_version_is_named(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": target, "maxReplicas": 3}
    user.apply(plain("autoscaling/v1", "HorizontalPodAutoscaler", "shop", spec=spec))
    assert not user.run("diff", "--drift", "hpa/shop").err
    patch(user, "hpa/shop", {"spec": {"behavior": {"scaleDown": {"selectPolicy": "Disabled"}}}})
    assert "not compared: spec.behavior" in user.run("diff", "--drift", "hpa/shop").err


def test_a_deleted_object_is_left_to_apply(user):
    assert "`apply` creates it" in user.run("revert", "-f", user.file(config_map()), code=1).err


def test_a_new_item_does_not_take_the_comment_of_the_one_that_went(user):
    file = user.write(
        "shop.yaml",
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: shop}\nspec:\n"
        "  selector: {matchLabels: {a: a}}\n  template:\n    metadata: {labels: {a: a}}\n"
        "    spec:\n      containers:\n      - name: main\n        image: shop\n        env:\n"
        "        - name: DEBUG  # safe to delete\n          value: all\n",
    )
    user.run("apply", "-f", file)
    user.kubectl("set", "env", SHOP, "DEBUG-", "DB_HOST=db")
    user.run("accept", "-f", file, "--write-back")
    assert file.read_text().endswith("env:\n        - name: DB_HOST\n          value: db\n")
    assert main_container(user.last_applied(SHOP))["env"] == [{"name": "DB_HOST", "value": "db"}]


def asked(user, *command, answers, meanwhile=lambda: None):
    """Answers once the first question has been put, and returns the exit code and stderr."""
    ours, theirs = pty.openpty()
    with user.start("kubectl-lastapplied", *command, "-i", stdin=theirs) as process:
        shown = b""
        while not shown.endswith(b"]? "):
            shown += (byte := process.stderr.read(1))
            assert byte, shown
        meanwhile()
        os.write(ours, answers)
        shown += process.stderr.read()
    os.close(ours), os.close(theirs)
    return process.returncode, shown.decode()


def test_a_word_is_not_taken_for_its_first_letter(user):
    user.apply(config_map(a="1"))
    patch(user, "cm/settings", {"data": {"a": "2"}})
    _, shown = asked(user, "revert", "cm/settings", answers=b"abort\nno\n")
    assert "n  leave it" in shown and user.live("cm/settings")["data"] == {"a": "2"}


def test_a_field_saved_during_the_question_stops_the_accept(user):
    user.apply(config_map(a="1"))
    patch(user, "cm/settings", {"data": {"a": "2"}})
    version, command = user.version("cm/settings"), ("accept", "-f", "input.yaml", "--write-back")
    code, shown = asked(
        user, *command, answers=b"y\n", meanwhile=lambda: user.file(config_map(a="mine"))
    )
    assert code == 1 and "a change of its own to data.a" in shown
    assert user.version("cm/settings") == version
