"""An export that is applied in another namespace, and the notes on what stays behind."""

import pytest

from tests.support.objects import claim, config_map, secret, workload
from tests.support.user import User

RBAC = "rbac.authorization.k8s.io"


def binding(kind, name, *namespaces):
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": kind,
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "system:heapster"},
        "subjects": [{"kind": "ServiceAccount", "name": "app", "namespace": n} for n in namespaces],
    }


@pytest.fixture
def other(lab, tmp_path):
    return User(lab, tmp_path / "other")


@pytest.mark.parametrize(
    "selection",
    [["--out-dir=out"], ["--applyset=shop"], ["rolebinding/app", "deploy/shop", "secret/login"]],
    ids=["folder", "applyset", "named"],
)
def test_it_applies_in_another_namespace(user, other, selection):
    home = user.namespace
    objects = [
        workload(container={"env": [{"name": "DB", "value": f"db.{home}.svc"}]}),
        binding("RoleBinding", "app", home, "monitoring"),
        secret(url=f"postgres://me:hunter2@db.{home}/shop"),
    ]
    user.apply(objects, "--applyset=shop", "--prune")

    run = user.run(
        "export", *selection, "--omit-namespace", "--show-secrets", "--warnings-as-errors"
    )

    source = "out" if "--out-dir=out" in selection else user.file(run.out)
    user.run("apply", "-n", other.namespace, "-Rf", source)
    assert other.live("deployment/shop")["spec"] == user.live("deployment/shop")["spec"]
    assert other.live("secret/login")["data"] == user.live("secret/login")["data"]
    subjects = other.live("rolebinding/app")["subjects"]
    assert [each.get("namespace") for each in subjects] == [None, "monitoring"]
    account = f"--as=system:serviceaccount:{other.namespace}:app"
    assert other.kubectl("auth", "can-i", "list", "pods", account).out == "yes\n"
    found = [line.partition(f"still mentions {home}: ")[2] for line in run.err.splitlines()]
    assert sorted(filter(None, found)) == [
        "spec.template.spec.containers[name=main].env[name=DB].value",
        "stringData.url",
    ]
    assert "hunter2" not in run.err


def test_notes_name_the_labels_and_bindings_or_say_that_they_could_not(user):
    home = user.namespace
    user.kubectl("label", "namespace", home, "team=shop")
    user.apply([config_map(a="1"), binding("ClusterRoleBinding", home, home)])
    user.grant("get", "configmaps")
    named = ("export", "configmap/settings", "--warnings-as-errors")

    whole = user.run("export", "--warnings-as-errors")
    moved = user.run(*named, "--omit-namespace")
    included = user.run(
        *named, f"namespace/{home}", f"clusterrolebinding/{home}", "--omit-namespace"
    )
    reader = user.run(*named, "--omit-namespace", "--context=viewer")

    user.kubectl("delete", "clusterrolebinding", home)
    notes = [
        f"note: not included: the labels of namespace/{home}: team=shop",
        f"note: not included: ClusterRoleBindings of ServiceAccounts in {home}: {home}",
    ]
    assert whole.err.splitlines()[:-1] == moved.err.splitlines() == notes
    assert f"namespace: {home}" in whole.out and home not in moved.out
    assert "not included" not in included.err and "subjects[0].namespace" in included.err
    assert reader.out == moved.out
    assert [line[:21] for line in reader.err.splitlines()] == ["note: could not check"] * 2
    assert user.run(*named).err == ""


def test_a_pvc_that_names_its_volume_gets_a_note(user):
    pvc = claim()
    pvc["spec"]["volumeName"] = "disk"
    user.apply(pvc)

    run = user.run("export", "pvc/data", "--omit-namespace", "-o=json")

    assert run.json == pvc and "pv/disk is bound" in run.err


def test_several_namespaces_are_refused(user, other):
    file = user.file([config_map(metadata={"namespace": e.namespace}) for e in (user, other)])
    user.run("apply", "-f", file)
    for selection in (["-A"], ["-f", file]):
        run = user.run("export", *selection, "--omit-namespace", code=1)
        assert run.out == "" and "takes one namespace" in run.err
