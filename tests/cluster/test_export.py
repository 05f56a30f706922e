"""export of objects that were made, changed and filled in by others in every way."""

import pytest

from kubectl_lastapplied.core.config.labels import PART_OF
from tests.support.by_hand import patch
from tests.support.exporting import contents, exported
from tests.support.objects import (
    config_map,
    main_container,
    port,
    service,
    workload,
)
from tests.support.webhook import rewrite, webhook

MAKERS = {
    "create": ("kubectl", "create"),
    "apply": ("kubectl", "apply"),
    "server-side": ("kubectl", "apply", "--server-side"),
    "helm": ("kubectl", "create", "--field-manager=helm"),
}


@pytest.mark.parametrize("how", MAKERS)
def test_hot_fixes_are_in_and_others_additions_are_out(user, how):
    container = {"args": ["-v"], "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]}
    written = workload(container=container, replicas=2, metadata={"labels": {"tier": "web"}})
    user.shell(*MAKERS[how], "-f", user.file(written))
    user.kubectl("set", "env", "deployment/shop", "A-", "B=3", "C=4")
    user.kubectl("rollout", "restart", "deployment/shop")
    sidecar = {"name": "side", "image": "example.invalid/side:1"}
    fix = {"spec": {"replicas": 1, "template": {"spec": {"containers": [sidecar]}}}}
    patch(user, "deployment/shop", fix)
    marks = {"finalizers": ["example.com/hold"], "annotations": {"example.com/seen": "yes"}}
    patch(user, "deployment/shop", {"metadata": marks}, "--field-manager=backup-operator")
    patch(user, "deployment/shop", {"metadata": {"labels": {"by": "me"}}}, "--field-manager=mine")

    manifest = exported(user, "deployment/shop")

    written["metadata"]["labels"]["by"] = "me"
    written["spec"]["replicas"] = 1
    main_container(written)["env"] = [{"name": "B", "value": "3"}, {"name": "C", "value": "4"}]
    written["spec"]["template"]["spec"]["containers"].insert(0, sidecar)
    assert manifest == written
    before = contents(user, "deployment/shop")
    for tool in ("kubectl-lastapplied", "kubectl"):
        user.shell(tool, "apply", "-f", user.file(manifest))
        assert contents(user, "deployment/shop") == before


def test_the_authors_spelling_order_and_comments_stay(user):
    text = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  namespace: NAMESPACE
spec:
  replicas: 1  # enough for now
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      containers:
      # The only one.
      - name: main
        image: example.invalid/shop:1
        resources:
          limits:
            cpu: 0.5
        imagePullPolicy: IfNotPresent
      hostNetwork: false
""".replace("NAMESPACE", user.namespace)
    user.apply(text, "--keep-comments")
    user.kubectl("set", "image", "deployment/shop", "main=example.invalid/shop:2")
    user.kubectl("label", "deployment/shop", f"{PART_OF}=applyset-x-v1")

    assert user.run("export", "deployments").out == text.replace("shop:1", "shop:2")


def test_autoscaled_replicas_have_their_count_and_a_note(user):
    user.apply(workload())
    user.kubectl("autoscale", "deployment/shop", "--max=9")
    user.kubectl("scale", "deployment/shop", "--replicas=4")

    run = user.run("export", "deployment/shop", "-o=json")

    assert run.json["spec"]["replicas"] == 4
    assert "HorizontalPodAutoscaler shop" in run.err and "forget" in run.err


@pytest.mark.parametrize("how", ["create", "apply"])
def test_an_injected_bundle_is_left_out_and_a_written_one_stays(user, how):
    def hook(name, **settings):
        settings["service"] = {"namespace": user.namespace, "name": "absent"}
        fields = {"admissionReviewVersions": ["v1"], "sideEffects": "None"}
        return {"name": f"{name}.example.com", "clientConfig": settings, **fields}

    written = {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": user.namespace},
        "webhooks": [hook("injected"), hook("written", caBundle="bWluZQ==")],
    }
    name = f"validatingwebhookconfiguration/{user.namespace}"
    user.shell(*MAKERS[how], "-f", user.file(written))
    bundle = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "dGhlaXJz"}]
    patch(user, name, bundle, "--field-manager=ca-filler")

    assert exported(user, name) == written
    user.kubectl("delete", name)


def test_a_dry_run_tells_admitted_from_forgotten_and_a_reader_is_told_that_it_could_not(user):
    with webhook(user, lambda _: rewrite({"op": "add", "path": "/data/admitted", "value": "1"})):
        user.apply(config_map(kept="1", forgotten="1"))
        user.kubectl("create", "configmap", "made", "--from-literal=kept=1")
        user.run("forget", "configmap/settings", "--field=data.forgotten")
        version = user.version("configmap/settings")
        user.grant("get", "configmaps")

        both = ("configmap/settings", "configmap/made")
        applied, made = exported(user, *both)["items"]
        reader = user.run("export", *both, "-o=json", "--context=viewer")

    assert (applied["data"], made["data"]) == ({"kept": "1", "forgotten": "1"}, {"kept": "1"})
    assert user.version("configmap/settings") == version
    assert [sorted(each["data"]) for each in reader.json["items"]] == [
        ["admitted", "forgotten", "kept"],
        ["kept"],
    ]
    assert "data.admitted, data.forgotten" in reader.err and "dry run could not" in reader.err


def test_objects_keep_their_order_and_their_authors_version(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    written = [
        {
            "apiVersion": f"autoscaling/{version}",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": name},
            "spec": {"scaleTargetRef": target, "maxReplicas": 3},
        }
        for name, version in zip("abcd", ["v1", "v2", "v1", "v2"], strict=True)
    ]
    user.kubectl("create", "-f", user.file(written))

    assert exported(user, "horizontalpodautoscalers")["items"] == written


def test_without_managed_fields_only_what_is_surely_the_servers_goes(user):
    user.kubectl("create", "-f", user.file(service(port(80), type="NodePort")))
    patch(
        user, "service/resolver", [{"op": "add", "path": "/metadata/managedFields", "value": [{}]}]
    )
    node_port = user.live("service/resolver")["spec"]["ports"][0]["nodePort"]

    ports = {"name": "tcp-80", "port": 80, "nodePort": node_port}
    assert exported(user, "service/resolver") == service(ports, type="NodePort")


def test_a_map_whose_entries_were_removed_is_not_left_empty(user):
    user.apply(config_map(metadata={"labels": {"a": "1"}}, a="1"))
    user.kubectl("label", "configmap/settings", "a-")

    assert exported(user, "configmap/settings") == config_map(a="1")


@pytest.mark.parametrize("tool", ["kubectl", "kubectl-lastapplied"])
def test_a_raw_dump_that_was_applied_is_nobodys_spelling(user, tool):
    written = service({"port": 80}, type="NodePort")
    user.kubectl("create", "-f", user.file(written))
    user.shell(tool, "apply", "-f", user.file(user.kubectl("get", "svc/resolver", "-o=yaml").out))
    before = contents(user, "service/resolver")

    assert exported(user, "service/resolver") == written
    user.shell(tool, "apply", "-f", user.file(written))
    assert contents(user, "service/resolver") == before


def test_set_and_apply_point_a_raw_dump_to_export(user):
    user.kubectl("create", "configmap", "settings")
    for command in (("set", "--create-annotation"), ("apply",)):
        dump = user.write("dump.yaml", user.kubectl("get", "configmap/settings", "-o=yaml").out)
        assert "lastapplied export" in user.run(*command, "-f", dump).err
    assert user.apply(config_map(metadata={"creationTimestamp": None})).err == ""


def test_a_pod_with_label_keys_can_be_created_from_its_export_and_by_an_undo(user):
    own = {"matchExpressions": [{"key": "app", "operator": "Exists"}]}
    term = {"topologyKey": "zone", "labelSelector": own, "mismatchLabelKeys": ["tenant"]}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    spread |= {"labelSelector": {"matchLabels": {"app": "a"}}, "matchLabelKeys": ["tenant"]}
    spec = {
        "containers": [{"name": "main", "image": "a"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
        "topologySpreadConstraints": [spread],
    }
    user.kubectl("create", "serviceaccount", "default")
    metadata = {"name": "one", "labels": {"app": "a", "tenant": "b"}}
    user.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, "--applyset=s"
    )
    stored = user.live("pod/one")["spec"]["affinity"]
    if int(user.read("/version")["minor"]) < 31:
        del term["mismatchLabelKeys"]  # Its feature gate is off there.
    assert exported(user, "pod/one")["spec"] == spec

    user.run("delete", "--applyset=s", "--wait", "--undo-file=gone.undo")
    user.run("undo", "gone.undo")
    assert user.live("pod/one")["spec"]["affinity"] == stored
