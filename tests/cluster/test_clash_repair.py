"""A live-only field that cannot stand beside the file's is dropped, and nothing else is."""

import json

import pytest

from tests.support.objects import CustomKind, main_container, port, service, workload

FROM_MAP = {"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "mode"}}}
FROM_FIELD = {"name": "MODE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
LITERAL = {"name": "MODE", "value": "slow"}
MAIN = "spec.template.spec.containers[name=main]"


def hotfix(user, name, **fields):
    operations = [
        {"op": "add", "path": f"/spec/template/spec/containers/0/{key}", "value": value}
        for key, value in fields.items()
    ]
    user.kubectl("patch", f"deploy/{name}", "--type=json", "-p", json.dumps(operations))


def test_the_file_wins_over_a_hand_made_alternative(user):
    theirs = {"name": "THEIRS", "value": "b"}
    cases = {
        "value": (FROM_MAP, LITERAL, "value"),
        "value-from": (LITERAL, FROM_MAP, "valueFrom"),
        "source": (FROM_MAP, FROM_FIELD, "valueFrom.fieldRef"),
    }
    files = [workload(name, container={"env": [case[0]]}) for name, case in cases.items()]
    user.apply(files)
    for name, (_, by_hand, _) in cases.items():
        hotfix(user, name, env=[theirs, by_hand])
    run = user.apply(files)
    for name, (ours, _, removed) in cases.items():
        assert main_container(user.live(f"deploy/{name}"))["env"] == [theirs, ours]
        assert f"removed {MAIN}.env[name=MODE].{removed}, which only the live" in run.err


def test_two_probe_handlers_in_either_order_are_repaired_in_one_run(user):
    tcp, command = {"tcpSocket": {"port": 80}}, {"exec": {"command": ["true"]}}
    manifest = workload(container={"livenessProbe": tcp, "readinessProbe": command})
    user.apply(manifest)
    hotfix(user, "shop", livenessProbe=command | {"periodSeconds": 7}, readinessProbe=tcp)
    user.apply(manifest)
    main = main_container(user.live("deploy/shop"))
    assert {*tcp, *command} & set(main["livenessProbe"]) == {"tcpSocket"}
    assert {*tcp, *command} & set(main["readinessProbe"]) == {"exec"}
    assert main["livenessProbe"]["periodSeconds"] == 7


def test_a_stateful_set_moves_from_the_default_strategy_to_on_delete(user):
    user.apply(workload(kind="StatefulSet", serviceName="shop"))
    changed = workload(kind="StatefulSet", serviceName="shop", updateStrategy={"type": "OnDelete"})
    version = user.version("sts/shop")
    run = user.apply(changed, "--dry-run=server")
    assert run.lines == ["statefulset.apps/shop configured (server dry run)"]
    assert user.version("sts/shop") == version
    assert "removed spec.updateStrategy.rollingUpdate" in user.apply(changed).err
    assert user.live("sts/shop")["spec"]["updateStrategy"] == {"type": "OnDelete"}


@pytest.mark.parametrize("flag", ["--overwrite=false", "--no-fallback"])
def test_a_flag_turns_the_repair_off(user, flag):
    user.apply(workload())
    hotfix(user, "shop", env=[LITERAL])
    run = user.apply(workload(container={"env": [FROM_MAP]}), flag, code=1)
    assert "env[" in run.err
    assert main_container(user.live("deploy/shop"))["env"] == [LITERAL]


def test_a_request_above_a_hand_set_limit_fails(user):
    user.apply(workload())
    hotfix(user, "shop", resources={"limits": {"cpu": "1"}})
    run = user.apply(workload(container={"resources": {"requests": {"cpu": "2"}}}), code=1)
    assert "must be less than or equal to cpu limit" in run.err
    assert main_container(user.live("deploy/shop"))["resources"] == {"limits": {"cpu": "1"}}


def test_a_clash_within_the_file_fails(user):
    user.apply(workload(container={"env": [LITERAL]}))
    version = user.version("deploy/shop")
    run = user.apply(workload(container={"env": [LITERAL | FROM_MAP]}), code=1)
    assert "may not be specified when" in run.err
    assert user.version("deploy/shop") == version


def test_a_clash_beside_another_mistake_writes_nothing(user):
    user.apply(workload())
    hotfix(user, "shop", env=[LITERAL])
    run = user.apply(workload(container={"env": [FROM_MAP]}, replicas=-1), code=1)
    assert "spec.replicas" in run.err and "removed" not in run.err
    assert main_container(user.live("deploy/shop"))["env"] == [LITERAL]


def test_rules_among_the_fields_of_spec_are_never_repaired(user):
    rule = {
        "rule": "!(has(self.gas) && has(self.electric))",
        "message": "may not have more than one field specified at a time",
    }
    properties = {"gas": {"type": "object"}, "electric": {"type": "object"}}
    kind = CustomKind(
        {"type": "object", "properties": properties, "x-kubernetes-validations": [rule]}
    )
    user.apply([kind.definition, kind.resource(), service(port(80), type="LoadBalancer")])
    name = f"{kind.plural}/office"
    user.kubectl("patch", name, "--type=merge", "-p", '{"spec":{"gas":{}}}')
    ranges = {"spec": {"loadBalancerSourceRanges": ["192.0.2.0/24"]}}
    user.kubectl("patch", "svc/resolver", "-p", json.dumps(ranges))
    files = [kind.resource(electric={}), service(port(80), type="ClusterIP")]
    assert user.apply(files, "-o=report", code=1).json["summary"] == {"failed": 2}
    assert user.live(name)["spec"] == {"gas": {}}
    assert user.live("svc/resolver")["spec"]["loadBalancerSourceRanges"] == ["192.0.2.0/24"]
