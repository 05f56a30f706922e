"""export of objects that were made, changed and filled in by others in every way."""

import base64
import json
import re
import stat

import pytest
import yaml

from kubectl_lastapplied.core.config.applyset import ID, PART_OF
from tests.support.by_hand import create, patch
from tests.support.exporting import contents
from tests.support.objects import (
    cluster_role,
    config_map,
    main_container,
    port,
    secret,
    service,
    workload,
)
from tests.support.proxy import Proxy
from tests.support.webhook import rewrite, webhook

MAKERS = {
    "create": ("kubectl", "create"),
    "apply": ("kubectl", "apply"),
    "server-side": ("kubectl", "apply", "--server-side"),
    "helm": ("kubectl", "create", "--field-manager=helm"),
}


def exported(user, *arguments):
    found = user.run("export", *arguments, "-o=json").json
    for each in found.get("items", [found]):
        each["metadata"].pop("namespace", None)
    return found


def names(run):
    return sorted(each["metadata"]["name"] for each in run.json["items"])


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


def test_a_namespace_gives_what_people_made_and_counts_the_rest(user):
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "x", "uid": "1", "controller": True}
    helm_label = {"app.kubernetes.io/managed-by": "Helm"}
    made = {
        "mine": {},
        "templated": {"labels": helm_label},
        "owned": {"ownerReferences": [owner]},
        "released": {"labels": helm_label, "annotations": {"meta.helm.sh/release-name": "shop"}},
        "synced": {"annotations": {"argocd.argoproj.io/tracking-id": "shop:/ConfigMap:x/synced"}},
        "reconciled": {"labels": {"kustomize.toolkit.fluxcd.io/name": "shop"}},
        "parent": {"labels": {ID: "applyset-x-v1"}},
    }
    accounts = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
        for name in ("bare", "default")
    ]
    maps = [config_map(name, metadata, a="1") for name, metadata in made.items()]
    user.kubectl("create", "-f", user.file([*maps, secret(password="hunter2"), accounts[0]]))
    create(user, {**accounts[1], "imagePullSecrets": [{"name": "registry"}]})
    create(user, config_map("lock", a="1"), flags=["fieldManager=nginx-ingress-controller"])

    run = user.run("export", "-o=json")

    assert names(run) == ["bare", "mine", "templated"]
    assert "serviceaccount/default" in run.err.splitlines()[0]
    assert run.err.splitlines()[-1] == (
        "note: exported 3 objects; left out 8: 2 made by a controller, 1 made by the cluster, "
        "1 kept as a record by Helm or an ApplySet, 1 managed by Helm (add --include-managed), "
        "1 managed by Argo CD (add --include-managed), 1 managed by Flux (add --include-managed), "
        "1 Secret (add --show-secrets)"
    )
    more = user.run("export", "configmaps", "--include-managed", "-o=json")
    assert names(more) == ["mine", "reconciled", "released", "synced", "templated"]
    named = exported(user, "configmaps", "lock", "released")["items"]
    assert named == [config_map("lock", a="1"), maps[3]]
    assert "not found" in user.run("export", "-n", "mistyped", code=1).err


def test_peoples_add_ons_are_told_from_the_clusters_own(user):
    labels = {"kubernetes.io/bootstrapping": "rbac-defaults", "test": user.namespace}
    role = cluster_role(f"system:{user.namespace}")
    role["metadata"]["labels"] = labels
    user.kubectl("create", "-f", user.file(role))
    bindings = user.live("clusterrolebindings")["items"]
    known = [b["subjects"][0]["name"] for b in bindings if ":controller:" in b["metadata"]["name"]]
    assert "job-controller" in known
    accounts = [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
        for name in [*known, "snapshot-controller"]
    ]
    system = ("-n", "kube-system", "-f", user.file(accounts))
    user.kubectl("create", *system)

    roles = user.run("export", "clusterroles", "-l=kubernetes.io/bootstrapping", "-o=json")
    found = names(user.run("export", "serviceaccounts", "-n=kube-system", "-o=json"))

    user.kubectl("delete", "--wait=false", *system)
    assert roles.json["items"] == [role]
    assert "snapshot-controller" in found and not set(found) & set(known)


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


def test_a_reader_gets_what_they_may_list_and_sends_no_write(user):
    user.kubectl("create", "-f", user.file([workload(), config_map(a="1")]))
    assert "forbidden" in user.run("export", "--context=viewer", code=1).err
    user.grant("list", "deployments")

    with Proxy(user.lab) as proxy:
        run = user.run("export", "--context=viewer", "-o=json", "--server", proxy.url)

    assert names(run) == ["shop"]
    assert "Warning: not exported, since you may not list them: " in run.err
    assert "configmaps" in run.err
    assert {method for method, _ in proxy.requests} == {"GET"}


def test_a_secret_needs_the_flag_and_keeps_its_form(user):
    user.apply(secret(password="hunter2", user="me"))
    rotated = {"password": base64.b64encode(b"rotated").decode(), "key": "/w=="}
    patch(user, "secret/login", {"data": rotated})

    refused = user.run("export", "secret/login", code=1)

    assert refused.out == "" and "--show-secrets" in refused.err
    expected = {**secret(password="rotated", user="me"), "data": {"key": "/w=="}}
    assert exported(user, "secret/login", "--show-secrets") == expected


def test_a_folder_has_safe_distinct_files_and_is_never_half_overwritten(user):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    odd = ["a:b", "a-b", "A-b", "..a", "-rf", "a b\\é*", "x" * 300, "x" * 301]
    objects = [{**role, "metadata": {"name": name}} for name in odd] + [secret(password="hunter2")]
    user.kubectl("create", "-f", user.file(objects))
    command = ("export", "--out-dir=out", "--show-secrets")

    assert user.run(*command).out == ""

    folder = user.folder / "out" / user.namespace
    files = {yaml.safe_load(f.read_text())["metadata"]["name"]: f for f in folder.iterdir()}
    assert sorted(files) == sorted([*odd, "login"])
    assert len({file.name.lower() for file in files.values()}) == len(files)
    assert all(re.fullmatch(r"[a-z][a-z0-9._-]{,200}\.yaml", f.name) for f in files.values())
    assert stat.S_IMODE(files["login"].stat().st_mode) == 0o600

    files["a:b"].unlink()
    files["login"].write_text("mine")
    files["login"].chmod(0o644)
    assert "--overwrite" in user.run(*command, code=1).err
    assert not files["a:b"].exists() and files["login"].read_text() == "mine"
    files["a:b"].symlink_to(elsewhere := user.write("elsewhere", "mine"))
    user.run(*command, "--overwrite")
    assert elsewhere.read_text() == "mine" and "kind: Role" in files["a:b"].read_text()
    assert stat.S_IMODE(files["login"].stat().st_mode) == 0o600
    user.run("set", "--create-annotation", "-Rf", "out")
    assert user.kubectl("apply", "-Rf", "out").out.count(" unchanged\n") == len(objects)

    user.run("export", "role/a-b", "-o=json", "--out-dir=json")
    (file,) = (user.folder / "json").glob("*/*.json")
    assert list(json.loads(file.read_text())) == ["apiVersion", "kind", "metadata"]
    assert "cannot be written" in user.run("export", "--out-dir", file, code=1).err


def test_set_and_apply_point_a_raw_dump_to_export(user):
    user.kubectl("create", "configmap", "settings")
    for command in (("set", "--create-annotation"), ("apply",)):
        dump = user.write("dump.yaml", user.kubectl("get", "configmap/settings", "-o=yaml").out)
        assert "lastapplied export" in user.run(*command, "-f", dump).err
    assert user.apply(config_map(metadata={"creationTimestamp": None})).err == ""
