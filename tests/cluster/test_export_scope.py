"""Which objects an export takes, and the folder that it writes."""

import base64
import json
import re
import stat

import yaml

from kubectl_lastapplied.core.config.labels import ID
from tests.support.by_hand import create, patch
from tests.support.exporting import exported
from tests.support.objects import (
    cluster_role,
    config_map,
    secret,
    workload,
)
from tests.support.proxy import Proxy


def names(run):
    return sorted(each["metadata"]["name"] for each in run.json["items"])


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


def test_a_reader_gets_what_they_may_list_and_sends_no_write(user):
    user.kubectl("create", "-f", user.file([workload(), config_map(a="1")]))
    assert "forbidden" in user.run("export", "--context=viewer", code=1).err
    user.grant("list", "deployments")

    with Proxy(user.lab) as proxy:
        run = user.run("export", "--context=viewer", "-o=json", "--server", proxy.url, code=1)

    assert names(run) == ["shop"]
    assert "error: configmap/*: configmaps is forbidden" in run.err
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
    lines = user.kubectl("apply", "-Rf", "out").lines
    # kubectl writes the Secret's values over the masks in its annotation.
    assert [each for each in lines if not each.endswith(" unchanged")] == [
        "secret/login configured"
    ]
    assert len(lines) == len(objects)
    assert base64.b64decode(user.live("secret/login")["data"]["password"]) == b"hunter2"

    user.run("export", "role/a-b", "-o=json", "--out-dir=json")
    (file,) = (user.folder / "json").glob("*/*.json")
    assert list(json.loads(file.read_text())) == ["apiVersion", "kind", "metadata"]
    assert "cannot be written" in user.run("export", "--out-dir", file, code=1).err
