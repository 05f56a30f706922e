"""Predictions, reports and messages say what is so, in words that a person can act on."""

import json
import signal
import threading

import pytest

from tests.support.by_hand import audit, create, drift, found, patch, with_annotation
from tests.support.objects import CustomKind, config_map, main_container, workload
from tests.support.proxy import Proxy
from tests.support.writes import (
    commit_and_drop,
    frozen,
    items,
    job,
    label,
    live_map,
    on_write,
    reselected,
)


def test_an_object_named_twice_is_written_once_as_the_last(user):
    twice = [config_map(k="one"), config_map("other"), config_map(k="two")]
    with Proxy(user.lab) as proxy:
        run = user.apply(twice, "-s", proxy.url)
    assert run.lines == ["configmap/settings created", "configmap/other created"]
    assert sum(method != "GET" for method, _ in proxy.requests) == 2
    assert live_map(user)["data"] == {"k": "two"}
    for command in ("diff", "diff --three-way", "apply --detailed-exitcode"):
        assert "the last one counts" in user.run(*command.split(), "-f", "input.yaml").err


def test_the_move_to_server_side_is_foreseen(user):
    user.apply(config_map(k="v"))
    for mode, code in [("client", 2), ("server", 2), ("none", 2), ("client", 0), ("none", 0)]:
        flags = ("--server-side", f"--dry-run={mode}", "--detailed-exitcode")
        user.apply(config_map(k="v"), *flags, code=code)


@pytest.mark.parametrize("command", ["apply", "set"])
def test_after_an_interrupt_the_report_has_every_finished_write(user, command):
    names = [f"map-{number:02}" for number in range(20)]
    user.apply([config_map(name, a="1") for name in names])
    file, ended = user.file([config_map(name, a="2") for name in names]), threading.Event()

    def hold_the_first(exchange):
        if exchange.is_write and names[0] in exchange.path:
            ended.wait(120)
            exchange.drop()

    with Proxy(user.lab, hold_the_first) as proxy:
        arguments = (command, "-f", file, "-o=report", "-s", proxy.url, "-v=6", "--concurrency=2")
        with user.start("kubectl-lastapplied", *arguments) as process:
            # One worker is held, so the other has finished the rest once it gets its last answer.
            next(line for line in process.stderr if b"PATCH" in line and names[-1].encode() in line)
            process.send_signal(signal.SIGTERM)
            out, _ = process.communicate(timeout=120)
        ended.set()
    report = json.loads(out)
    found = {item["name"]: item for item in report["items"]}
    assert (process.returncode, report["changed"], sorted(found)) == (130, True, names)
    assert {found[name]["result"] for name in names[1:-1]} == {"configured"}
    assert "may have been carried out" in found[names[0]]["error"]["message"]


def test_forget_in_another_api_version_says_that_it_may_have_written(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 5}
    head = {"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler"}
    user.apply({**head, "metadata": {"name": "shop"}, "spec": spec})
    with Proxy(user.lab, on_write("PATCH", *[commit_and_drop] * 9)) as proxy:
        run = user.run("forget", "hpa/shop", "--field=spec.minReplicas", "-s", proxy.url, code=1)
    assert "may have been carried out" in run.err


def test_a_busy_object_takes_a_patch_whatever_its_lists_hold(user):
    kind = CustomKind()
    odd = ["a && b > c <d>", 1e-7, 0.00001, 1.5e21, None, {"k": [None], "n": None}, "é\u2028"]
    user.apply([kind.definition, workload(container={"args": ["sh", "-c", "a && b > c"]})])
    user.kubectl("create", "-f", user.file(kind.resource(odd=odd)))
    user.run("set", "-f", "input.yaml", "--create-annotation")

    def always_beaten(exchange):
        if exchange.is_write:
            label(user, exchange.path.partition("?")[0], "beaten", str(len(proxy.requests)))

    changed = [workload(container={"args": ["sh", "-c", "a && d"]}), kind.resource(odd=odd[:2])]
    with Proxy(user.lab, always_beaten) as proxy:
        user.apply(changed, "-s", proxy.url)
    assert main_container(user.live("deployment/shop"))["args"][2] == "a && d"
    assert user.live(f"{kind.plural}/office")["spec"]["odd"] == odd[:2]


def test_a_refused_change_names_its_fields_and_the_way_out(user):
    moved = workload("set", "StatefulSet", podManagementPolicy="Parallel")
    user.apply([job("a:1"), frozen("blue"), workload("set", "StatefulSet"), workload()])
    run = user.apply(
        [job("a:2"), frozen("red"), moved, reselected(workload())], "-o=report", code=1
    )
    for name, field in {
        "once": "spec.template.spec.containers[name=main].image",
        "settings": "data.colour",
        "set": "spec.podManagementPolicy",
        "shop": "spec.selector.matchLabels.app",
    }.items():
        error = items(run)[name]["error"]
        assert error["code"] == "Invalid" and error["message"].startswith(field)
        assert "--force" in error["message"] and len(error["message"]) < 500


def test_a_shifted_list_is_shown_as_what_went_and_what_came(user):
    user.apply(workload(container={"args": ["--a", "--b", "--c", "--d", "--e"]}))
    file = user.file(workload(container={"args": ["--b", "--c", "--d", "--e", "--f"]}))
    lines = [line.strip() for line in user.run("diff", "--three-way", "-f", file, code=1).lines]
    assert lines[-3:] == ["file          (as live, except)", "- --a", "+ --f"]
    assert len(items(user.run("apply", "-f", file, "-o=report"))["shop"]["changes"]) == 1


def test_what_a_selector_or_an_ignored_path_misses_is_a_note(user):
    objects = [config_map("chosen", {"labels": {"app": "shop"}}), config_map()]
    run = user.apply(objects, "-l", "app=shop", "--warnings-as-errors")
    assert "note: -l leaves out 1 of 2 objects: configmap/settings" in run.err
    ignoring = ("--ignore=spec.replicas", "--ignore=data.*", "--warnings-as-errors")
    for command in ("diff --drift configmap/chosen", "audit configmaps"):
        err = user.run(*command.split(), *ignoring).err
        assert "note: --ignore spec.replicas names no field" in err and "data" not in err


def test_a_deprecation_is_said_once(user):
    kind = CustomKind()
    kind.definition["spec"]["versions"][0] |= {"deprecated": True, "deprecationWarning": "use v2"}
    user.apply(kind.definition)
    for size in (1, 2):
        assert user.apply([kind.resource(name, size=size) for name in "abc"]).err.count("v2") == 1


@pytest.mark.parametrize("manager", ["kubectl", "helm"])
def test_audit_and_view_see_a_hot_fix_to_a_server_side_object(user, manager):
    user.kubectl(
        "apply", "--server-side", f"--field-manager={manager}", "-f", user.file(workload())
    )
    audit(user, "deployments", code=0)
    user.kubectl("set", "image", "deployment/shop", "main=hot:fix")
    image = "spec.template.spec.containers[name=main].image"
    assert [each["path"] for each in audit(user, "deployments")["findings"]] == [image]
    assert list(drift(user, "deployment/shop")) == [f"shop {image}"]
    assert image in user.run("view", "deployment/shop").err


def test_a_deleted_object_is_drift(user):
    file = user.file(config_map())
    assert items(user.run("diff", "--drift", "-f", file, "-o=report", code=1))["settings"][
        "deleted"
    ]
    assert found(audit(user, "-f", file)) == [("settings", "drift")]
    user.run("diff", "--drift", "configmap/settings", code=2)


def test_additions_by_unknown_managers_are_noted_or_shown(user):
    user.apply(workload())
    patch(user, "deploy/shop", {"metadata": {"labels": {"a": "b"}}}, "--field-manager=kubelet")
    assert user.run("diff", "--drift", "deploy/shop").err == ""
    patch(user, "deploy/shop", {"spec": {"minReadySeconds": 9}}, "--field-manager=script")
    assert "added by script; --all-managers" in user.run("diff", "--drift", "deploy/shop").err
    assert user.run("diff", "--drift", "deploy/shop", "--ignore-manager=script").err == ""
    assert list(drift(user, "deploy/shop", "--all-managers")) == ["shop spec.minReadySeconds"]
    audit(user, "deployments", code=0)
    assert found(audit(user, "deployments", "--all-managers")) == [("shop", "drift")]
    assert (
        "minReadySeconds"
        in user.run("diff", "--three-way", "-f", "input.yaml", "--all-managers").out
    )


@pytest.mark.parametrize("output", ["table", "csv", "json", "junit"])
def test_findings_and_fixes_are_printed_whatever_else_fails(user, output):
    nested = with_annotation(config_map("nested"), with_annotation(config_map("nested"), "{}"))
    create(user, with_annotation(config_map("broken"), "nonsense"), nested)

    def warn(exchange):
        status, headers, body = exchange.upstream()
        exchange.answer(status, [*headers, ("Warning", '299 - "old"')], body)

    with Proxy(user.lab, warn) as proxy:
        flags = ("--fix", "--warnings-as-errors", "-o", output, "-s", proxy.url)
        run = user.run("audit", "configmaps", *flags, code=2)
    assert "corrupt" in run.out and "nested" in run.out and "1 of them fixed" in run.err


def test_a_bug_on_one_object_fails_only_that_object(user):
    user.apply([workload(name) for name in ("damaged", "sound")])
    user.kubectl("set", "image", "deployments", "--all", "main=hot:fix")

    def damage(exchange):
        """No server sends such managedFields, so nothing in the product expects them."""
        if "/deployments" in exchange.path:
            del exchange.headers["Accept-Encoding"]
            status, headers, body = exchange.upstream()
            exchange.answer(status, headers, body.replace(b'"k:{', b'"k:{{', 2))

    with Proxy(user.lab, damage) as proxy:
        for command in ("audit deployments -o=json", "diff --drift deployments --all -o=report"):
            arguments = ("kubectl-lastapplied", *command.split(), "-s", proxy.url)
            with user.start(*arguments) as process:
                out = process.communicate(timeout=120)[0].decode()
            assert process.returncode == 2 and out.count('"Internal"') == 1
            assert "kubectl-set" in out


def test_a_refusal_of_a_whole_spec_does_not_blame_what_may_change(user):
    def release(version):
        image = {"image": f"example.invalid/shop:{version}"}
        lone = {"containers": [{"name": "main", **image}], "hostname": f"host-{version}"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lone"}, "spec": lone}
        return [workload(kind="StatefulSet", container=image, serviceName=f"db-{version}"), pod]

    user.kubectl("create", "serviceaccount", "default")
    user.apply(release(1))
    found = items(user.apply(release(2), "-o=report", code=1))
    assert found["shop"]["error"]["message"].startswith("spec.serviceName cannot be changed")
    assert found["lone"]["error"]["message"].startswith("spec.hostname cannot be changed")
