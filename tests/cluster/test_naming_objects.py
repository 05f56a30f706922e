"""From words on the command line to types and objects."""

import pytest

from dev.lab.server import Lab
from tests.support.objects import CustomKind, config_map, port, secret, service, workload
from tests.support.proxy import Proxy
from tests.support.user import User, eventually


def viewed(user, *arguments, **options):
    answer = user.run("view", *arguments, "-o=json", **options).json
    return [f"{each['kind']}/{each['metadata']['name']}" for each in answer.get("items", [answer])]


def test_every_spelling_of_a_type_that_kubectl_takes(user):
    user.apply([workload("a"), config_map("a")])
    spellings = {
        "Deployment": "deployments deployment Deployment DEPLOYMENTS deploy deploy.apps "
        "deploy.v1.apps Deployment.v1.apps Deployment.apps deployments.app",
        "ConfigMap": "cm configmaps.v1. ConfigMap.v1. configmaps.",
    }
    for kind, words in spellings.items():
        targets = [f"{word}/a" for word in words.split()]
        assert len(user.kubectl("get", *targets, "-o=name").lines) == len(targets)
        assert viewed(user, *targets) == [f"{kind}/a"] * len(targets)


@pytest.mark.parametrize("word", ["CM", "deployments.v1", "deployments.batch"])
def test_a_spelling_that_kubectl_refuses(user, word):
    user.kubectl("get", word, code=1)
    assert f'no resource type "{word}"' in user.run("view", word, "--all", code=1).err


def test_a_kind_in_the_wrong_case_or_version_is_pointed_to_the_right_one(user):
    objects = [config_map() | {"kind": "configmap"}, workload() | {"apiVersion": "apps/v1beta1"}]
    first, second = user.apply(objects, code=1).err.splitlines()
    assert first.endswith("no kind configmap in v1; it has ConfigMap in v1")
    assert second.endswith("no kind Deployment in apps/v1beta1; it has Deployment in apps/v1")


def test_custom_types_have_short_names_and_categories_and_lose_to_core(user):
    kind = CustomKind()
    word = kind.group.partition(".")[0]
    kind.definition["spec"]["names"] |= {"shortNames": [f"s{word}"], "categories": [f"c{word}"]}
    about = {"kind": "Pod", "name": "a", "namespace": user.namespace}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "a"}}
    user.apply([kind.definition, kind.resource("a"), event | {"involvedObject": about}])
    user.apply([workload("a"), service(port(80), name="a"), config_map("a")])
    eventually(lambda: user.kubectl("get", f"s{word}", code=None).code == 0)
    words = [kind.plural, f"Kettle.v1.{kind.group}", f"kettle.{word}", f"s{word}", f"c{word}"]
    assert viewed(user, *(f"{each}/a" for each in words)) == ["Kettle/a"] * len(words)
    assert viewed(user, "all", "--all") == ["Service/a", "Deployment/a"]
    assert (
        f"/api/v1/namespaces/{user.namespace}/events/a" in user.run("view", "events/a", "-v6").err
    )


def test_objects_by_name_label_and_namespace(user, lab, tmp_path):
    neighbour = User(lab, tmp_path / "neighbour")
    mark = {"labels": {"mark": user.namespace}}
    user.apply([config_map("a", mark), config_map("b"), secret("a", mark)])
    neighbour.apply(config_map("c", mark))
    selector = f"--selector=mark={user.namespace}"
    assert viewed(user, "cm", "b", "a") == ["ConfigMap/b", "ConfigMap/a"]
    assert viewed(user, "secret,cm", "a") == ["Secret/a", "ConfigMap/a"]
    assert viewed(user, "cm", "--all") == ["ConfigMap/a", "ConfigMap/b"]
    assert viewed(user, "cm,secret", selector) == ["ConfigMap/a", "Secret/a"]
    assert sorted(viewed(user, "cm", "-A", selector)) == ["ConfigMap/a", "ConfigMap/c"]
    assert viewed(user, "cm", "--all", "-n", neighbour.namespace) == ["ConfigMap/c"]
    assert viewed(user, "-f", "input.yaml", selector) == ["ConfigMap/a", "Secret/a"]


def test_a_manifests_namespace_beats_the_contexts_but_may_not_contradict_the_flag(user, tmp_path):
    neighbour = User(user.lab, tmp_path / "neighbour")
    objects = [config_map("far", {"namespace": neighbour.namespace}), config_map("near")]
    run = user.apply(objects, "-n", user.namespace, code=1)
    assert "input.yaml:1: its namespace is not" in run.err
    assert not (user.live("cm/near") or neighbour.live("cm/far") or user.live("cm/far"))
    user.apply(objects)
    assert neighbour.live("cm/far")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cm", "add a NAME"),
        ("cm/a b", "name objects as"),
        ("cm/../secrets", "name objects as"),
        ("cm a -A", "a NAME cannot be used"),
        ("cm --all -l a", "exclude each other"),
        (", --all", "the TYPE is empty"),
        ("cm/a -f x", "the files name the objects"),
    ],
)
def test_targets_that_make_no_sense_are_usage_errors(user, words, message):
    assert message in user.run("view", *words.split(), code=1).err


def test_types_are_found_behind_a_gateway_without_aggregated_discovery(user, lab):
    def plain_discovery(exchange):
        if exchange.path in ("/api", "/apis"):
            exchange.headers.replace_header("Accept", "application/json")

    with Proxy(lab, plain_discovery) as proxy:
        user.apply([workload("a"), config_map("a")], "--server", proxy.url)
        found = viewed(user, "deploy,cm", "a", "--server", proxy.url)
    assert found == ["Deployment/a", "ConfigMap/a"]


def test_a_broken_aggregated_api_stops_nothing_else(tmp_path):
    group = "broken.example.com"
    with Lab() as lab:
        user = User(lab, tmp_path)
        # The Service does not exist, so the server has nothing to dial.
        spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
        spec["service"] = {"namespace": user.namespace, "name": "absent"}
        body = {"metadata": {"name": f"v1.{group}"}, "spec": spec}
        lab.request("POST", "/apis/apiregistration.k8s.io/v1/apiservices", body)
        eventually(lambda: f"unavailable: {group}/v1" in user.run("view", "gauges/a", code=1).err)
        lost = {"apiVersion": f"{group}/v1", "kind": "Gauge", "metadata": {"name": "a"}}

        run = user.apply([lost, workload("a")], code=1)

        assert run.lines == ["deployment.apps/a created"] and f"gauge.{group}/a" in run.err
        assert user.apply(workload("a", replicas=2)).err == ""
        assert user.live("deploy/a")["spec"]["replicas"] == 2
        assert viewed(user, "all", "--all") == ["Deployment/a"]
