"""-k with --write-back changes the overlay's own files, or changes nothing and says why."""

import codecs
import json
import signal
import threading

import yaml

from tests.support.by_hand import drift, patch
from tests.support.exporting import contents
from tests.support.objects import (
    CustomKind,
    cluster_role,
    config_map,
    port,
    secret,
    service,
    workload,
)
from tests.support.proxy import Proxy

ENV = [{"name": name, "value": "base"} for name in "ABC"]
MAIN = "/spec/template/spec/containers/0"
ACCEPT = ("accept", "-k", "prod", "--write-back")
PRODUCTION = """\
# Production.
resources:
  - ../base
namePrefix: prod-
nameSuffix: -eu
replicas:
  - {name: shop, count: 3}  # one for each zone
images:
  - name: example.invalid/shop
    newTag: "2"
patches:
  - path: tuning.yaml
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: shop}
      spec:
        minReadySeconds: 5  # warm-up
"""
TUNING = """\
apiVersion: apps/v1
kind: Deployment
metadata:
    name: shop
spec:
    template:
        spec:
            containers:
            - name: main
              env:
              # Agreed with finance.
              - {name: A, value: 'tuned'}
"""


def deploy(user, kustomization, *base):
    user.write("base/objects.yaml", yaml.safe_dump_all(base))
    user.write("base/kustomization.yaml", "resources: [objects.yaml]\n")
    user.write("prod/kustomization.yaml", kustomization)
    user.kubectl("apply", "-k", "prod")


def files(user):
    found = [*user.folder.glob("base/**/*"), *user.folder.glob("prod/**/*")]
    return {str(p.relative_to(user.folder)): p.read_bytes() for p in found if p.is_file()}


def assert_in_step(user):
    assert drift(user, "-k", "prod", code=0) == {}
    assert {line.split()[-1] for line in user.kubectl("apply", "-k", "prod").lines} == {"unchanged"}


def put(path, value, op="add"):
    return {"op": op, "path": path, "value": value}


def test_each_value_goes_where_it_is_set_and_the_rest_into_one_patch(user):
    user.write("prod/tuning.yaml", TUNING)
    deploy(user, PRODUCTION, workload(container={"env": ENV, "args": ["-a"]}))
    name, before = "deployment/prod-shop-eu", files(user)
    changes = [
        put("/spec/replicas", 5),
        put("/spec/minReadySeconds", 9),
        put(f"{MAIN}/image", "example.invalid/shop:3"),
        put(f"{MAIN}/env/0/value", "hot"),
    ]
    patch(user, name, changes)

    preview = user.run(*ACCEPT, "--dry-run=server", "-o=report")
    assert preview.json["items"][0]["result"] == "configured" and files(user) == before
    assert '-    newTag: "2"\n+    newTag: "3"\n' in preview.err
    assert "--- prod/tuning.yaml\n+++ prod/tuning.yaml\n@@" in preview.err
    user.run(*ACCEPT)

    edited = PRODUCTION.replace("t: 3", "t: 5").replace('"2"', '"3"').replace("s: 5", "s: 9")
    before["prod/tuning.yaml"] = TUNING.replace("tuned", "hot").encode()
    assert files(user) == before | {"prod/kustomization.yaml": edited.encode()}

    patch(user, name, [put(f"{MAIN}/env/2/value", "yes"), {"op": "remove", "path": f"{MAIN}/args"}])
    user.run(*ACCEPT)
    own = user.folder / "prod/deployment-shop-patch.yaml"
    own.write_text("# The incident.\n" + own.read_text())
    changes = [{"op": "remove", "path": f"{MAIN}/env/1"}, put(f"{MAIN}/env/-", {"name": "D"})]
    patch(user, name, changes)
    live = contents(user, name)
    user.run(*ACCEPT)

    edited += "  - path: deployment-shop-patch.yaml\n"
    assert own.read_text().startswith("# The incident.\n")
    assert own.stat().st_mode == (user.folder / "prod/kustomization.yaml").stat().st_mode
    before |= {"prod/kustomization.yaml": edited.encode(), f"prod/{own.name}": own.read_bytes()}
    assert files(user) == before
    assert_in_step(user)
    assert contents(user, name) == live


def test_bases_and_components_inside_the_overlay_stay_and_encodings_are_kept(user):
    def mine(value):
        text = yaml.safe_dump_all([config_map("one", a=value), config_map("two", a=value)])
        return codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()

    user.write("prod/maps/real.yaml", mine("old"))
    (user.folder / "prod/mine.yaml").symlink_to("maps/real.yaml")
    user.write("prod/inner/map.yaml", yaml.safe_dump(config_map("inner", a="old")))
    user.write("prod/inner/kustomization.yaml", "resources: [map.yaml]\nnamespace: elsewhere\n")
    component = {"kind": "Component", "patches": [{"patch": yaml.safe_dump(config_map(a="part"))}]}
    user.write("prod/part/kustomization.yaml", yaml.safe_dump(component))
    (user.folder / "prod/linked").symlink_to("../base")
    (user.folder / "prod/configmap-settings-patch.yaml").symlink_to("../base/absent.yaml")
    text = "resources: [linked, inner, mine.yaml]\r\ncomponents: [part]\r\n"
    text += f"namespace: {user.namespace}\r\n"
    deploy(user, codecs.BOM_UTF16_LE + text.encode("utf-16-le"), config_map(a="old"))
    before = files(user)
    for name in ("one", "two", "inner", "settings"):
        patch(user, f"configmap/{name}", {"data": {"a": "hot"}})

    user.run(*ACCEPT)

    changed = {name: data for name, data in files(user).items() if data != before.get(name)}
    assert changed.pop("prod/kustomization.yaml").decode("utf-16").startswith(text)
    assert changed.pop("prod/mine.yaml") == changed.pop("prod/maps/real.yaml") == mine("hot")
    assert sorted(changed) == [
        "prod/configmap-inner-patch.yaml",
        "prod/configmap-settings-patch-2.yaml",
    ]
    assert_in_step(user)


def test_custom_resources_odd_names_and_ports_that_share_a_number(user):
    kind = CustomKind()
    user.apply(kind.definition, "--wait")
    kettle = kind.resource(size=1, lid=True, cups=[{"name": "a"}, {"name": "b"}])
    role = {**cluster_role("Ops: (all) *"), "kind": "Role"}
    deploy(user, "resources: [../base]\n", kettle, role, service(port(53)))
    spec = {"lid": None, "cups": [{"name": "b", "full": True}]}
    patch(user, f"{kind.plural}/office", {"spec": spec}, "--type=merge")
    patch(user, "role/Ops: (all) *", [put("/rules/0/verbs/-", "list")])
    patch(user, "service/resolver", [put("/spec/ports/-", port(53, "UDP"))])

    user.run(*ACCEPT)

    assert "prod/role-ops-all-patch.yaml" in files(user)
    assert user.last_applied(f"{kind.plural}/office")["spec"] == {"size": 1, "cups": spec["cups"]}
    assert_in_step(user)


def test_what_cannot_be_written_is_refused_and_pending_edits_stay(user):
    text = """\
resources: [../base]
labels: [{pairs: {stage: prod}}]
images: [{name: example.invalid/shop, newTag: "2"}]
configMapGenerator: [{name: made, literals: [a=1]}]
"""
    maps = [config_map(name, a="1", b="1") for name in ("labelled", "pending")]
    workloads = [workload("shop"), workload("worker")]
    deploy(user, text, *workloads, *maps)
    [made] = [name for name in user.kubectl("get", "cm", "-o=name").lines if "made" in name]
    patch(user, made, {"data": {"a": "2"}})
    patch(user, "cm/pending", {"data": {"a": "2"}})
    patch(user, "cm/labelled", {"metadata": {"labels": {"stage": "x"}}, "data": {"a": "2"}})
    patch(user, "deployment/shop", [put(f"{MAIN}/image", "example.invalid/shop:3")])
    maps[0]["data"]["b"] = maps[1]["data"]["a"] = "later"
    user.write("base/objects.yaml", yaml.safe_dump_all([*workloads, *maps]))
    before = files(user), user.live("cm,deployments")

    run = user.run(*ACCEPT, code=1)

    assert (files(user), user.live("cm,deployments")) == before
    for reason in (
        "change data.a in the overlay by hand: a generator makes it",
        "change metadata.labels.stage in the overlay by hand: no patch can set it",
        "the file has a change of its own to data.a",
        "image in the overlay by hand: what sets it would change deployment.apps/worker too",
    ):
        assert reason in run.err

    source = {"configMapRef": {"name": made.partition("/")[2]}}
    changes = [put(f"{MAIN}/image", "example.invalid/shop:3"), put(f"{MAIN}/envFrom", [source])]
    patch(user, "deployment/worker", changes)
    patch(user, made, {"data": {"a": "1"}, "metadata": {"annotations": {"by": "night"}}})
    patch(user, "cm/pending", {"data": {"a": "1"}})
    patch(user, "cm/labelled", {"metadata": {"labels": {"stage": "prod"}}})
    user.run(*ACCEPT)

    now = files(user)
    assert b"by: night" in now["prod/configmap-made-patch.yaml"]
    assert b'newTag: "3"' in now["prod/kustomization.yaml"]
    assert b"name: made\n" in now["prod/deployment-worker-patch.yaml"]
    assert user.last_applied("cm/labelled")["data"] == {"a": "2", "b": "1"}
    assert yaml.safe_load(now["prod/configmap-labelled-patch.yaml"])["data"] == {"a": "2"}


def test_a_secrets_values_reach_no_file_or_output_unasked(user):
    login = secret(password="hunter2", user="myself")
    user.write("prod/own.yaml", yaml.safe_dump_all([login, config_map(a="1")]))
    deploy(user, "resources: [own.yaml, ../base]\n", secret("token", value="first"))
    before = files(user)
    patch(user, "secret/token", {"stringData": {"value": "rotated"}})
    patch(user, "secret/login", [{"op": "remove", "path": "/data/user"}])
    patch(user, "cm/settings", {"data": {"a": "2"}})

    run = user.run(*ACCEPT, "--dry-run", code=1)

    assert "add --show-secrets" in run.err and "+  a: '2'" in run.err
    assert not any(each in run.out + run.err for each in ("hunter2", "myself", "rotated", "first"))
    assert files(user) == before
    user.run(*ACCEPT, "--show-secrets")
    written = user.folder / "prod/secret-token-patch.yaml"
    assert yaml.safe_load(written.read_text()) == secret("token", value="rotated")
    assert written.stat().st_mode & 0o777 == 0o600 and b"myself" not in files(user)["prod/own.yaml"]


def test_forgetting_replicas_that_the_overlay_and_its_base_both_set(user):
    text = "resources: [../base]\nreplicas: [{name: shop, count: 2}]\n"
    deploy(user, text, workload(replicas=2))

    user.run("forget", "-k", "prod", "--field=spec.replicas", "--write-back")

    kustomization = yaml.safe_load(files(user)["prod/kustomization.yaml"])
    assert list(kustomization) == ["resources", "patches"]
    assert "replicas" not in user.kubectl("kustomize", "prod").out
    user.kubectl("apply", "-k", "prod")
    assert user.live("deployment/shop")["spec"]["replicas"] == 2


def test_a_refusal_or_an_interrupt_loses_nothing(user):
    deploy(user, "resources: [../base]\n", config_map(a="1"))
    patch(user, "cm/settings", {"data": {"a": "2"}})
    before = files(user), user.version("cm/settings")

    with Proxy(user.lab, lambda exchange: exchange.is_write and exchange.refuse(403)) as proxy:
        user.run(*ACCEPT, "--server", proxy.url, code=1)
    assert (files(user), user.version("cm/settings")) == before

    # Ctrl-C comes while the saved files are rendered.
    saved = "[ -e prod/configmap-settings-patch.yaml ] && kill -INT $PPID"
    wrapper = user.script("interrupting", f'{saved}\nexec kubectl "$@"')
    user.run(*ACCEPT, env={"KUBECTL_PATH": wrapper}, code=130)
    assert (files(user), user.version("cm/settings")) == before

    ended = threading.Event()

    def interrupt(exchange):
        if exchange.is_write:
            process.send_signal(signal.SIGINT)
            ended.wait(60)
            exchange.drop()

    with Proxy(user.lab, interrupt) as proxy:
        with user.start("kubectl-lastapplied", *ACCEPT, "--server", proxy.url) as process:
            _, err = process.communicate(timeout=60)
        ended.set()
    assert b"run the command again to finish" in err
    kept = files(user)
    user.run(*ACCEPT)
    assert files(user) == kept
    assert_in_step(user)


def test_a_server_side_object_under_two_namespaces_gets_a_patch_with_a_target(user):
    shop = workload(metadata={"namespace": "elsewhere"}, container={"env": ENV})
    user.write("base/shop.yaml", yaml.safe_dump(shop))
    user.write("base/kustomization.yaml", "resources: [shop.yaml]\nnamePrefix: eu.\n")
    user.write("prod/kustomization.yaml", {"resources": ["../base"], "namespace": user.namespace})
    user.kubectl("apply", "--server-side", "-k", "prod")
    user.kubectl("set", "env", "deployment/eu.shop", "B=hot")
    live = contents(user, "deployment/eu.shop")

    user.run(*ACCEPT, "--field=spec")

    [entry] = json.loads(files(user)["prod/kustomization.yaml"])["patches"]
    assert entry["target"] == {"kind": "Deployment", "name": r"eu\.shop"}
    user.kubectl("apply", "--server-side", "-k", "prod")
    assert contents(user, "deployment/eu.shop") == live
