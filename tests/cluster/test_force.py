"""When --force replaces, and when it will not. The garbage collector runs throughout."""

import pytest

from tests.support.objects import CustomKind, config_map, namespace, port, service, workload
from tests.support.proxy import Proxy
from tests.support.user import eventually
from tests.support.writes import backups, frozen, items, job, live_map, owners, reselected, uid

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


def manifest(kind, name, api_version="v1", **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def claim_spec(mode="ReadWriteOnce"):
    return {"accessModes": [mode], "resources": {"requests": {"storage": "1Gi"}}}


def refusals(user, objects, *flags):
    """The error for each object, having checked that no delete was even sent."""
    with Proxy(user.lab) as proxy:
        run = user.apply(objects, "--force", "-o=report", "--server", proxy.url, *flags, code=1)
    assert "DELETE" not in {method for method, _ in proxy.requests}
    assert not backups(user)
    return {name: item["error"] for name, item in items(run).items()}


def test_a_replace_is_previewed_and_keeps_what_others_added(user):
    user.apply(workload())
    user.kubectl("label", "deployment/shop", "team=theirs")
    user.kubectl("set", "env", "deployment/shop", "HOTFIX=1")
    user.kubectl("scale", "deployment/shop", "--replicas=0")
    before = user.live("deployment/shop")
    moved = reselected(workload())
    assert "immutable" in user.apply(moved, code=1).err

    preview = user.apply(moved, "--force", "--dry-run=server")
    assert preview.lines == ["deployment.apps/shop replaced (server dry run)"]
    assert uid(user.live("deployment/shop")) == uid(before)

    run = user.apply(moved, "--force", "--detailed-exitcode", code=2)
    after = user.live("deployment/shop")
    assert run.lines == ["deployment.apps/shop replaced"]
    assert uid(after) != uid(before)
    assert after["spec"]["selector"] == {"matchLabels": {"app": "moved"}}
    assert after["spec"]["replicas"] == 0
    assert after["metadata"]["labels"] == {"team": "theirs"}
    assert after["spec"]["template"]["spec"]["containers"][0]["env"][0]["name"] == "HOTFIX"
    assert "f:team" in str(owners(after)["kubectl-label", "Update"])
    assert "f:team" not in str(owners(after)["kubectl-client-side-apply", "Update"])
    assert not backups(user)
    user.apply(moved, "--force", "--fail-when-unchanged", code=2)


def test_what_the_server_generated_is_generated_again(user):
    def pod(command):
        container = {"name": "main", "image": "example.invalid/a:1", "command": [command]}
        return manifest("Pod", "single", spec={"containers": [container]})

    eventually(lambda: user.live("serviceaccount/default"))
    user.apply([job("example.invalid/a:1"), service(port(80), type="NodePort"), pod("old")])
    headless = service(port(80), type="ClusterIP", clusterIP="None")
    run = user.apply([job("example.invalid/a:2"), headless, pod("new")], "--force", "-o=report")
    assert [(i["result"], i["method"]) for i in run.json["items"]] == [("replaced", "replace")] * 3
    once = user.live("job/once")
    assert list(once["spec"]["selector"]["matchLabels"].values()) == [uid(once)]
    for holder in (once, once["spec"]["template"]):
        assert holder["metadata"]["labels"]["controller-uid"] == uid(once)
    assert user.live("service/resolver")["spec"]["clusterIPs"] == ["None"]
    assert user.live("pod/single")["spec"]["containers"][0]["command"] == ["new"]


def test_a_valid_update_is_not_a_replace(user):
    user.apply(config_map(colour="blue"))
    before = live_map(user)
    assert user.apply(config_map(colour="red"), "--force").lines == [
        "configmap/settings configured"
    ]
    assert uid(live_map(user)) == uid(before)


def test_mistakes_stale_versions_sizes_and_finalizers_delete_nothing(user):
    held = {"finalizers": ["example.com/hold"]}
    names = ("label", "typo", "stale", "huge")
    user.apply([*(frozen("blue", name) for name in names), frozen("blue", "held", held)])
    errors = refusals(
        user,
        [
            frozen("red", "label", {"labels": {"tier": "has spaces"}}),
            {**frozen("red", "typo"), "dtaa": {}},
            frozen("red", "stale", {"resourceVersion": "1"}),
            frozen("x" * 1_100_000, "huge"),
            frozen("red", "held", held),
        ],
    )
    assert "metadata.labels" in errors["label"]["message"]
    assert "dtaa" in errors["typo"]["message"]
    assert errors["stale"]["code"] == "StaleVersion"
    assert errors["huge"]["code"] == "Invalid"
    assert errors["held"]["code"] == "ReplaceRefused"
    assert "example.com/hold" in errors["held"]["message"]
    assert [live_map(user, name)["data"] for name in errors] == [{"colour": "blue"}] * 5


def test_a_bad_annotation_does_not_take_a_namespace_down(user):
    user.apply(config_map(colour="blue"))
    errors = refusals(user, namespace(user.namespace, {"annotations": {"has spaces": "x"}}))
    assert "metadata.annotations" in errors[user.namespace]["message"]
    assert user.live(f"namespace/{user.namespace}")["status"]["phase"] == "Active"
    assert live_map(user)["data"] == {"colour": "blue"}


def test_kinds_that_hold_data_are_never_replaced(user):
    def volume(path):
        spec = {"capacity": {"storage": "1Mi"}, "accessModes": ["ReadOnlyMany"]}
        return manifest(
            "PersistentVolume", user.namespace, spec={**spec, "hostPath": {"path": path}}
        )

    def claim(mode):
        return manifest("PersistentVolumeClaim", "data", spec=claim_spec(mode))

    kind = CustomKind()
    user.apply([kind.definition, kind.resource(), volume("/a"), claim("ReadWriteOnce")])
    kind.definition["spec"]["scope"] = "Cluster"
    changed = [kind.definition, volume("/b"), claim("ReadWriteMany")]
    errors = refusals(user, changed, "--cascade=background")
    assert {error["code"] for error in errors.values()} == {"ReplaceRefused"}
    assert "deletes all its resources" in errors[kind.plural]["message"]
    assert "PersistentVolume can destroy" in errors[user.namespace]["message"]
    assert "PersistentVolumeClaim can destroy" in errors["data"]["message"]
    assert user.live(f"{kind.plural}/office")


def test_a_namespace_is_not_replaced_even_if_a_new_one_would_be_valid(user):
    # The server has no immutable field in a Namespace; an admission webhook can make one.
    def immutable(exchange):
        if exchange.command == "PATCH":
            causes = [{"field": "metadata.labels", "message": "is immutable"}]
            exchange.refuse(422, reason="Invalid", message="immutable", details={"causes": causes})

    with Proxy(user.lab, immutable) as proxy:
        relabelled = namespace(user.namespace, {"labels": {"a": "b"}})
        run = user.apply(relabelled, "--force", "--cascade=orphan", "--server", proxy.url, code=1)
    assert "deletes everything in it" in run.err
    assert user.live(f"namespace/{user.namespace}")["status"]["phase"] == "Active"


@pytest.mark.parametrize(
    ("verbs", "missing"), [("get,patch,delete", "create"), ("get,patch,create", "delete")]
)
def test_a_missing_right_leaves_the_object_as_it_was(user, verbs, missing):
    user.apply(frozen("blue"))
    before = live_map(user)
    user.grant(verbs, "configmaps")
    run = user.apply(frozen("red"), "--force", "--context=viewer", code=1)
    assert f"cannot {missing}" in run.err
    assert live_map(user) == before
    assert not backups(user)


def test_an_original_that_could_not_be_created_again_is_not_deleted(user):
    def no_blue(exchange):
        if exchange.command == "POST" and b'"blue"' in exchange.body:
            exchange.refuse(403, reason="Forbidden", message="blue is no longer allowed")

    user.apply(frozen("blue"))
    before = live_map(user)
    with Proxy(user.lab, no_blue) as proxy:
        run = user.apply(frozen("red"), "--force", "--server", proxy.url, code=1)
    assert "could not be restored: blue is no longer allowed" in run.err
    assert live_map(user) == before


def test_a_binding_is_replaced_unless_it_names_the_caller(user):
    def bindings(role):
        subjects = {"me": ("User", "viewer"), "us": ("Group", "viewers"), "them": ("User", "other")}
        reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
        return [
            manifest(
                "RoleBinding",
                name,
                f"{RBAC}/v1",
                roleRef=reference,
                subjects=[{"apiGroup": RBAC, "kind": kind, "name": subject}],
            )
            for name, (kind, subject) in subjects.items()
        ]

    user.apply(bindings("admin"))
    question = ("auth", "can-i", "create", "rolebindings", "--as=viewer")
    eventually(lambda: user.kubectl(*question, code=None).code == 0)
    found = items(user.apply(bindings("view"), "--force", "--context=viewer", "-o=report", code=1))
    assert found["them"]["result"] == "replaced"
    for name in ("me", "us"):
        assert "your own rights may depend" in found[name]["error"]["message"]
        assert user.live(f"rolebinding/{name}")["roleRef"]["name"] == "admin"


def test_a_custom_resource_needs_cascade(user):
    size = {"type": "integer", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    kind = CustomKind({"type": "object", "properties": {"size": size}})
    user.apply([kind.definition, kind.resource(size=1)])
    assert "--cascade" in refusals(user, kind.resource(size=2))["office"]["message"]
    run = user.apply(kind.resource(size=2), "--force", "--cascade=background")
    assert run.out.endswith("/office replaced\n")
    assert user.live(f"{kind.plural}/office")["spec"] == {"size": 2}


def test_an_owner_of_claims_needs_cascade_and_orphan_keeps_them(user):
    database = workload(
        "db",
        "StatefulSet",
        serviceName="db",
        persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"},
        volumeClaimTemplates=[{"metadata": {"name": "data"}, "spec": claim_spec()}],
    )
    user.apply([database, frozen("blue")])
    owner = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "name": "settings",
        "uid": uid(live_map(user)),
    }
    owned = manifest("PersistentVolumeClaim", "owned", spec=claim_spec())
    owned["metadata"]["ownerReferences"] = [owner]
    user.apply(owned)
    data = eventually(lambda: user.live("pvc/data-db-0"))

    changed = [{**database, "spec": {**database["spec"], "serviceName": "other"}}, frozen("red")]
    errors = refusals(user, changed)
    assert all("PersistentVolumeClaims" in errors[name]["message"] for name in ("db", "settings"))

    run = user.apply(changed, "--force", "--cascade=orphan", "--timeout=3m", "-o=report")
    assert run.json["summary"] == {"replaced": 2}
    kept = user.live("pvc/data-db-0")
    assert uid(kept) == uid(data)
    assert "deletionTimestamp" not in kept["metadata"]
    assert "ownerReferences" not in user.live("pvc/owned")["metadata"]
