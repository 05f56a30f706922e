"""diff --drift: what others changed since the last apply."""

import json
import re

import pytest

from kubectl_lastapplied.core.model.ref import RBAC
from tests.support.by_hand import audit, create, drift, patch, with_annotation
from tests.support.objects import CustomKind, config_map, port, secret, service, workload
from tests.support.running import plain
from tests.support.user import eventually

MAIN = "spec.template.spec.containers[name=main]"


def managers(changes):
    return {key: change.get("manager") for key, change in changes.items()}


def test_a_reader_sees_an_added_field_with_its_manager_and_time(user):
    user.apply(config_map(colour="blue"))
    user.grant("get", "configmaps")
    assert user.run("diff", "--drift", "cm/settings", "--context=viewer").out == ""
    patch(user, "cm/settings", {"data": {"debug": "true"}})
    entries = user.live("cm/settings")["metadata"]["managedFields"]
    time = next(each["time"] for each in entries if each["manager"] == "kubectl-patch")

    assert drift(user, "-f", "input.yaml", "--context=viewer") == {
        "settings data.debug": {
            "path": "data.debug",
            "after": "true",
            "manager": "kubectl-patch",
            "time": time,
        }
    }
    assert user.run("diff", "--drift", "cm/settings", code=1).lines == [
        f"configmap/settings in {user.namespace}: 1 field drifted",
        "",
        "  + added     data.debug",
        "              last applied  (not set)",
        f'              live          "true"  ← kubectl-patch, {time[:10]} {time[11:16]} UTC',
    ]


def test_each_of_a_persons_tools_is_named_and_can_be_ignored(user):
    env = [{"name": "MODE", "value": "fast"}, {"name": "GONE", "value": "1"}]
    user.apply(workload(replicas=2, container={"env": env}))
    user.kubectl("scale", "deploy/shop", "--replicas=5")
    user.kubectl("set", "image", "deploy/shop", "main=example.invalid/shop:2")
    user.kubectl("set", "env", "deploy/shop", "GONE-", "DEBUG=1")
    user.kubectl("label", "deploy/shop", "app.kubernetes.io/part-of=web")
    editor = user.script("editor", "sed -i 's/value: fast/value: slow/' \"$1\"")
    user.kubectl("edit", "deploy/shop", env={"KUBE_EDITOR": editor})

    assert managers(drift(user, "deploy/shop")) == {
        'shop metadata.labels["app.kubernetes.io/part-of"]': "kubectl-label",
        "shop spec.replicas": "kubectl",
        f"shop {MAIN}.image": "kubectl-set",
        f"shop {MAIN}.env[name=MODE].value": "kubectl-edit",
        f"shop {MAIN}.env[name=GONE]": None,
        f"shop {MAIN}.env[name=DEBUG]": "kubectl-set",
    }
    some = ["--ignore=spec.template.spec.containers.*.env", "--ignore-manager=kubectl-label"]
    assert set(drift(user, "deploy/shop", *some)) == {"shop spec.replicas", f"shop {MAIN}.image"}
    rest = ["--ignore=spec.replicas", "--ignore-manager=kubectl-set"]
    assert drift(user, "deploy/shop", *some, *rest, code=0) == {}


def test_a_controller_drifts_only_by_overwriting(user):
    user.apply(config_map(colour="blue"))
    patch(user, "cm/settings", {"data": {"colour": "red", "own": "1"}}, "--field-manager=operator")
    assert managers(drift(user, "cm/settings")) == {"settings data.colour": "operator"}


def test_what_rollout_undo_brings_back_was_added_outside_apply(user_with_controllers):
    user = user_with_controllers
    mode, legacy = {"name": "MODE", "value": "fast"}, {"name": "LEGACY", "value": "on"}
    for revision, env in (("1", [mode, legacy]), ("2", [mode])):
        user.apply(workload(container={"env": env}))
        eventually(lambda number=revision: _revision(user) == number)
    user.kubectl("rollout", "undo", "deploy/shop")

    [change] = drift(user, "deploy/shop").values()
    assert (change["path"], change["after"]) == (f"{MAIN}.env[name=LEGACY]", legacy)
    assert change["manager"].startswith("kubectl") and "before" not in change
    [finding] = audit(user, "deployments,replicasets,pods")["findings"]
    assert finding["path"] == change["path"]
    assert finding["message"].startswith("added outside apply by kubectl")


def _revision(user):
    annotations = user.live("deploy/shop")["metadata"]["annotations"]
    return annotations.get("deployment.kubernetes.io/revision")


def _policy(*ports):
    spec = {"podSelector": {}, "ingress": [{"ports": list(ports)}], "egress": []}
    metadata = {"name": "fence"}
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    return {**kind, "metadata": metadata, "spec": spec}


def _respelled_objects():
    probe = {"tcpSocket": {"port": 80, "host": ""}, "initialDelaySeconds": 0, "periodSeconds": 0}
    container = {
        "args": [],
        "tty": False,
        "workingDir": "",
        "imagePullPolicy": "",
        "securityContext": {"allowPrivilegeEscalation": False, "runAsUser": 0, "capabilities": {}},
        "env": [
            {"name": "EMPTY", "value": ""},
            {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ],
        "ports": [{"containerPort": 53, "hostPort": 0}, {"containerPort": 53, "protocol": "UDP"}],
        "resources": {
            "limits": {"cpu": 1, "memory": "1024Mi", "ephemeral-storage": "1e3"},
            "requests": {"cpu": 0.0001, "memory": "0.5Gi"},
        },
        "readinessProbe": probe,
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch", "readOnly": False}],
    }
    pod = {
        "hostNetwork": False,
        "nodeSelector": {},
        "affinity": None,
        "tolerations": [{"key": "spot", "operator": "Exists", "effect": ""}],
        "volumes": [{"name": "scratch", "emptyDir": {"medium": "", "sizeLimit": "2000M"}}],
    }
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    claims = [{"metadata": {"name": "disk"}, "spec": claim}]
    empty = {"labels": {}, "creationTimestamp": None, "finalizers": []}
    lone = {"containers": [{"name": "main", "image": "x"}], "tolerations": pod["tolerations"]}
    return [
        workload("shop", "Deployment", empty, container, pod, minReadySeconds=0, strategy=None),
        {**workload("idle", replicas=0, paused=False), "status": {"replicas": 7}},
        workload("db", "StatefulSet", serviceName="db", volumeClaimTemplates=claims),
        service({"port": 80, "targetPort": 0, "nodePort": None}, clusterIP="", type=None),
        secret(word="plain", blank=""),
        config_map("blank"),
        _policy({"port": 80}, {"port": 443}),
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lone"}, "spec": lone},
    ]


def test_what_the_server_does_to_a_manifest_is_no_difference(user):
    file = user.file(_respelled_objects())
    user.run("apply", "-f", file, "--field-manager=pipeline")
    assert drift(user, "-f", file, code=0) == {}
    assert user.run("diff", "--three-way", "-f", file).out == ""
    predicted = user.run("apply", "-f", file, "--dry-run=client")
    assert {line.partition(" ")[2] for line in predicted.lines} == {"unchanged (dry run)"}
    # A person's touch makes the comparison look at everything that only the live object has.
    user.kubectl("annotate", "-f", file, "seen=yes")
    assert {each["path"] for each in drift(user, "-f", file).values()} == {
        "metadata.annotations.seen"
    }


def test_zero_and_empty_values_that_the_server_keeps_can_drift(user):
    security = {"allowPrivilegeEscalation": False, "runAsUser": 0}
    container = {"securityContext": security, "resources": {"limits": {"cpu": 0.5}}}
    shop = workload(container=container, replicas=0, revisionHistoryLimit=0, minReadySeconds=0)
    user.apply([shop, config_map(blank="")])
    main = {"name": "main", "securityContext": dict.fromkeys(security)}
    main["resources"] = {"limits": {"cpu": "501m"}}
    spec = {"replicas": None, "revisionHistoryLimit": None, "minReadySeconds": 3}
    patch(user, "deploy/shop", {"spec": {**spec, "template": {"spec": {"containers": [main]}}}})
    patch(user, "cm/settings", {"data": {"blank": None}})

    assert {
        key: change.get("after") for key, change in drift(user, "-f", "input.yaml").items()
    } == {
        "shop spec.replicas": 1,
        "shop spec.revisionHistoryLimit": 10,
        "shop spec.minReadySeconds": 3,
        f"shop {MAIN}.resources.limits.cpu": "501m",
        f"shop {MAIN}.securityContext.allowPrivilegeEscalation": None,
        f"shop {MAIN}.securityContext.runAsUser": None,
        "settings data.blank": None,
    }


def test_in_a_replaced_list_an_addition_is_told_from_a_default(user):
    user.apply(_policy({"port": 80}, {"port": 443}))
    end = "/spec/ingress/0/ports/1/endPort"
    patch(user, "netpol/fence", [{"op": "add", "path": end, "value": 450}])
    assert managers(drift(user, "netpol/fence")) == {
        "fence spec.ingress[0].ports[1].endPort": "kubectl-patch"
    }
    patch(user, "netpol/fence", [{"op": "remove", "path": end}])
    assert drift(user, "netpol/fence", code=0) == {}
    assert user.run("diff", "--three-way", "-f", "input.yaml").out == ""


def test_ports_are_told_apart_by_protocol(user):
    user.apply(service(port(53), port(53, "UDP")))
    patch(user, "svc/resolver", [{"op": "remove", "path": "/spec/ports/1"}])
    assert list(drift(user, "svc/resolver")) == ["resolver spec.ports[port=53,protocol=UDP]"]


def test_a_custom_resources_defaults_and_pruned_fields_are_no_difference(user):
    lid = {"type": "object", "default": {}, "properties": {"shut": {"type": "boolean"}}}
    lid["properties"]["shut"]["default"] = True
    pot = {"type": "object", "properties": {"litres": {"type": "integer"}, "lid": lid}}
    kind = CustomKind({"type": "object", "properties": {"pots": {"type": "array", "items": pot}}})
    kettle = kind.resource(pots=[{"litres": 0}], unheard_of=1)
    user.apply([kind.definition, kettle], "--validate=false")
    name = f"{kind.plural}/office"
    eventually(lambda: user.run("diff", "--drift", name, code=None).code != 2)
    assert user.run("diff", "--three-way", "-f", user.file(kettle)).out == ""

    patch(user, name, [{"op": "remove", "path": "/spec/pots/0/litres"}])
    assert managers(drift(user, name)) == {"office spec.pots[0].litres": "kubectl-patch"}


def test_an_annotation_in_another_served_version_is_compared_in_that_version(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": target, "maxReplicas": 4, "targetCPUUtilizationPercentage": 70}
    kind = {"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler"}
    user.apply({**kind, "metadata": {"name": "shop"}, "spec": spec})
    assert user.live("hpa/shop")["apiVersion"] == "autoscaling/v2"
    assert audit(user, "hpa", code=0)["findings"] == []

    load = "/spec/metrics/0/resource/target/averageUtilization"
    patch(user, "hpa/shop", [{"op": "replace", "path": load, "value": 90}])
    [change] = drift(user, "hpa/shop").values()
    assert change["path"] == "spec.targetCPUUtilizationPercentage"
    assert (change["before"], change["after"]) == (70, 90)


def test_a_secrets_changes_are_listed_without_their_values(user):
    user.apply(secret(word="first-value", kept="kept-value"))
    patch(user, "secret/login", {"stringData": {"word": "second-value", "extra": "third-value"}})
    text = user.run("diff", "--drift", "secret/login", code=1)
    changes = drift(user, "secret/login")

    assert set(changes) == {"login data.word", "login data.extra"}
    assert changes["login data.word"]["before"] != changes["login data.word"]["after"]
    shown = text.out + text.err + json.dumps(changes)
    assert not re.search("-value|Zmlyc3Qt|c2Vjb25k|dGhpcmQt", shown)
    assert drift(user, "secret/login", "--show-secrets")["login data.word"]["after"] == (
        "c2Vjb25kLXZhbHVl"
    )


def test_objects_that_cannot_be_compared_do_not_stop_the_others(user):
    user.apply(config_map("good", colour="blue"))
    patch(user, "cm/good", {"data": {"colour": "red"}})
    create(
        user,
        config_map("bare"),
        with_annotation(config_map("broken"), '{"data":'),
        with_annotation(config_map("copy"), config_map("good")),
    )
    run = user.run("diff", "--drift", "cm", "--all", code=2)
    assert "configmap/good" in run.out
    broken, copy, bare, hint = run.err.splitlines()
    assert hint.startswith("note: `kubectl lastapplied accept`")
    assert bare.startswith("note: configmap/bare")
    assert all("`kubectl lastapplied set -f FILE`" in line for line in (broken, copy))
    assert "--create-annotation" in user.run("diff", "--drift", "cm/bare", code=2).err


@pytest.mark.parametrize("manager", ["some-operator", "OpenAPI-Generator"])
def test_what_runs_and_what_is_allowed_drifts_whoever_adds_to_it(user, manager):
    policy = plain("networking.k8s.io/v1", "NetworkPolicy", "wall", spec={"podSelector": {}})
    binding = plain(
        f"{RBAC}/v1", "RoleBinding", "bound", roleRef={"kind": "Role", "name": "reader"}
    )
    # Its creator owns every default, which is no addition.
    user.kubectl("create", "-f", user.file(workload()), f"--field-manager={manager}")
    user.apply([workload(), policy, binding])
    assert drift(user, "-f", "input.yaml", code=0) == {}
    for name, addition in {
        "deploy/shop": {"spec": {"template": {"spec": {"hostPID": True}}}},
        "netpol/wall": {"spec": {"ingress": [{}]}},
        "rolebinding/bound": {"subjects": [{"kind": "User", "name": "eve"}]},
    }.items():
        labelled = addition | {"metadata": {"labels": {"seen": "yes"}}}
        patch(user, name, labelled, f"--field-manager={manager}")
    found = set(drift(user, "-f", "input.yaml"))
    labels = {f"{name} metadata.labels.seen" for name in ("shop", "wall", "bound")}
    wanted = {"shop spec.template.spec.hostPID", "wall spec.ingress", "bound subjects"}
    assert found == wanted | (labels if manager == "OpenAPI-Generator" else set())


def test_a_namespace_that_does_not_exist_is_no_clean_result(user):
    user.run("diff", "--drift", "deployments", "--all")
    assert "not found" in user.run("diff", "--drift", "cm", "--all", "-n", "mistyped", code=2).err
