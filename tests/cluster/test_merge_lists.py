"""Lists: which are merged, what makes an item itself, and where other people's items go."""

import json
import random

from tests.support.objects import (
    CustomKind,
    config_map,
    main_container,
    pod_spec,
    port,
    service,
    workload,
)


def env(*names):
    return {"env": [{"name": name, "value": name.lower()} for name in names]}


def edit(user, name, path, value, op="add"):
    operation = json.dumps([{"op": op, "path": path, "value": value}])
    user.kubectl("patch", name, "--type=json", "-p", operation)


def ports_of(live):
    return [(each["port"], each["protocol"]) for each in live["spec"]["ports"]]


def test_service_ports_that_share_a_number_come_and_go_one_at_a_time(user):
    udp, tcp, stats = port(53, "UDP"), port(53), port(9100)
    user.apply([service(udp, name="grows"), service(udp, tcp, stats, name="shrinks")])
    address = user.live("svc/grows")["spec"]["clusterIP"]
    files = [service(udp, tcp, name="grows"), service(udp, stats, name="shrinks")]
    user.apply(files)
    grown = user.live("svc/grows")
    assert (ports_of(grown), grown["spec"]["clusterIP"]) == ([(53, "UDP"), (53, "TCP")], address)
    assert ports_of(user.live("svc/shrinks")) == [(53, "UDP"), (9100, "TCP")]
    user.apply(files, "--fail-when-unchanged", code=2)


def test_a_port_without_protocol_is_the_tcp_port_and_keeps_its_node_port(user):
    user.apply(service({"name": "web", "port": 80}, type="NodePort"))
    (before,) = user.live("svc/resolver")["spec"]["ports"]
    user.apply(service({"name": "http", "port": 80, "protocol": "TCP"}, type="NodePort"))
    assert user.live("svc/resolver")["spec"]["ports"] == [before | {"name": "http"}]


def test_items_that_repeat_their_merge_key_reach_the_files_state(user):
    udp, tcp = ({"containerPort": 5353, "protocol": each} for each in ("UDP", "TCP"))

    def aliases(*pairs):
        return [{"ip": f"192.0.2.{n}", "hostnames": [f"{host}.example"]} for n, host in pairs]

    user.apply(
        workload(
            container={"ports": [udp], **env("MODE", "ZONE", "MODE")},
            pod={"hostAliases": aliases((1, "db"), (2, "queue"))},
        )
    )
    hosts = aliases((1, "db2"), (2, "queue2"), (1, "cache"))
    changed = workload(
        container={"ports": [udp, tcp], **env("MODE", "ZONE")}, pod={"hostAliases": hosts}
    )
    user.apply(changed)
    live = user.live("deploy/shop")
    assert main_container(live)["ports"] == [udp, tcp]
    assert main_container(live)["env"] == env("MODE", "ZONE")["env"]
    assert pod_spec(live)["hostAliases"] == hosts
    user.apply(changed, "--fail-when-unchanged", code=2)


def test_a_list_without_merge_strategy_is_replaced_and_a_sidecar_stays(user):
    user.apply(workload(container={"args": ["a", "b"]}))
    containers = "/spec/template/spec/containers"
    edit(user, "deploy/shop", f"{containers}/0/args/-", "theirs")
    edit(user, "deploy/shop", f"{containers}/-", {"name": "sidecar", "image": "example.invalid/s"})
    user.apply(workload(container={"args": ["b"]}))
    main, sidecar = pod_spec(user.live("deploy/shop"))["containers"]
    assert (main["args"], sidecar["name"]) == (["b"], "sidecar")


def test_a_dropped_or_null_merged_list_loses_only_our_items(user):
    def files(container, metadata):
        return [workload(container=container), config_map(metadata=metadata)]

    user.apply(files(env("MINE"), {"finalizers": ["example.com/mine"]}))
    user.kubectl("set", "env", "deploy/shop", "THEIRS=theirs")
    edit(user, "cm/settings", "/metadata/finalizers/-", "example.com/theirs")
    assert user.apply(files({}, {"finalizers": None})).err == ""
    assert main_container(user.live("deploy/shop"))["env"] == env("THEIRS")["env"]
    assert user.live("cm/settings")["metadata"]["finalizers"] == ["example.com/theirs"]


def test_other_peoples_items_land_where_kubectl_puts_them(user):
    rng = random.Random(1)
    cases = []
    for _ in range(25):
        last = rng.sample("ABCD", rng.randint(1, 4))
        live = list(last)
        for theirs in "XY":
            live.insert(rng.randint(0, len(live)), theirs)
        cases.append((last, live, rng.sample("ABCDN", rng.randint(1, 4))))
    steps = list(zip(*cases, strict=True))

    def files(tool, step):
        return [workload(f"{tool}-{n}", container=env(*each)) for n, each in enumerate(steps[step])]

    user.apply(files("ours", 0) + files("kubectl", 0))
    for each in files("ours", 1) + files("kubectl", 1):
        path = f"/apis/apps/v1/namespaces/{user.namespace}/deployments/{each['metadata']['name']}"
        user.lab.request("PATCH", path, {"spec": each["spec"]}, "application/merge-patch+json")
    user.apply(files("ours", 2))
    user.kubectl("apply", "--openapi-patch=false", "-f", user.file(files("kubectl", 2)))
    orders = {
        each["metadata"]["name"]: "".join(item["name"] for item in main_container(each)["env"])
        for each in user.live("deploy")["items"]
    }
    for n, case in enumerate(cases):
        assert "X" in orders[f"ours-{n}"] and orders[f"ours-{n}"] == orders[f"kubectl-{n}"], case


def kettle_kind():
    text = {"type": "string"}
    cup = {
        "type": "object",
        "required": ["name"],
        "properties": {"name": text, "size": text | {"default": "small"}, "tea": text},
    }
    by_keys = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name", "size"]}
    properties = {
        "cups": {"type": "array", "items": cup, **by_keys},
        "tags": {"type": "array", "items": text, "x-kubernetes-list-type": "set"},
        "steps": {"type": "array", "items": text},
    }
    return CustomKind({"type": "object", "properties": properties})


def test_a_custom_resource_merges_map_and_set_lists_and_warns_of_what_it_kept(user):
    kind = kettle_kind()
    name = f"{kind.plural}/office"
    first = kind.resource(cups=[{"name": "a"}, {"name": "b"}], tags=["a", "b"], steps=["a"])
    user.apply([kind.definition, first])
    theirs = {"name": "a", "size": "large"}
    edit(user, name, "/spec/cups/0/tea", "green")
    for field, item in {"cups": theirs, "tags": "theirs", "steps": "theirs"}.items():
        edit(user, name, f"/spec/{field}/-", item)
    run = user.apply(kind.resource(cups=[{"name": "a"}], tags=["a"], steps=["a"]))
    assert user.live(name)["spec"] == {
        "cups": [{"name": "a", "size": "small", "tea": "green"}, theirs],
        "tags": ["a", "theirs"],
        "steps": ["a"],
    }
    warning = "kept spec.cups[name=a,size=large], spec.tags, which kubectl apply would remove"
    assert warning in run.err
    assert warning in user.apply(kind.resource()).err
    assert user.live(name)["spec"] == {"cups": [theirs], "tags": ["theirs"]}


def test_a_first_apply_replaces_only_the_lists_that_are_one_value(user):
    kind = kettle_kind()
    user.apply([kind.definition, kind.resource("first")])
    made = kind.resource(cups=[{"name": "a"}, {"name": "b"}], tags=["a", "b"], steps=["a", "b"])
    user.lab.request("POST", f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles", made)
    user.apply(kind.resource(cups=[{"name": "b"}], tags=["b"], steps=["b"]))
    cups = [{"name": name, "size": "small"} for name in "ab"]
    expected = {"cups": cups, "tags": ["a", "b"], "steps": ["b"]}
    assert user.live(f"{kind.plural}/office")["spec"] == expected
