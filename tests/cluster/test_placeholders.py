"""Empty values that others fill in, and what the server does to our own write."""

import time

import pytest

from tests.support.by_hand import audit, drift, patch
from tests.support.objects import CustomKind, config_map, port, secret, service, workload
from tests.support.user import eventually
from tests.support.writes import items

BUNDLE = "Y2VydA=="


def manifest(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def assert_settled(user, objects, *flags):
    """No drift, every prediction says unchanged, and so does the apply, which writes nothing."""
    file = user.file(objects)

    def versions():
        return user.kubectl("get", "-f", file, "-o=jsonpath={..resourceVersion}").out.split()

    before = versions()
    user.run("diff", "--drift", "-f", file)
    user.run("audit", "-f", file, "--check=drift")
    user.run("diff", "--three-way", "-f", file, *flags)
    for mode in ("client", "server", "none"):
        user.apply(objects, f"--dry-run={mode}", "--detailed-exitcode", "--overwrite=false", *flags)
    assert versions() == before


def hooks(name, bundle):
    hook = {
        "name": "none.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/never", "caBundle": bundle},
    }
    return manifest(
        "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook]
    )


@pytest.mark.parametrize("blank", ["", None])
@pytest.mark.parametrize("injector", ["cainjector", "kubectl-patch"])
def test_an_injected_bundle_stays(user, blank, injector):
    name, obj = f"validatingwebhookconfiguration/{user.namespace}", hooks(user.namespace, blank)
    user.apply(obj)
    injected = [{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": BUNDLE}]
    patch(user, name, injected, f"--field-manager={injector}")
    assert_settled(user, obj)
    obj["webhooks"][0]["timeoutSeconds"] = 3
    for flags in ([], ["--server-side"], ["--server-side"]):
        user.apply(obj, *flags)
        hook = user.live(name)["webhooks"][0]
        assert (hook["clientConfig"]["caBundle"], hook["timeoutSeconds"]) == (BUNDLE, 3)


def test_a_newly_written_null_deletes_even_a_bundle(user):
    user.apply(hooks(user.namespace, BUNDLE))
    user.apply(hooks(user.namespace, None))
    live = user.live(f"validatingwebhookconfiguration/{user.namespace}")
    assert "caBundle" not in live["webhooks"][0]["clientConfig"]


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_aggregated_rules_stay(user_with_controllers, flags):
    user, rbac = user_with_controllers, "rbac.authorization.k8s.io/v1"
    labels, rule = (
        {"into": user.namespace},
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
    )
    part = manifest(rbac, "ClusterRole", f"{user.namespace}-part", rules=[rule])
    part["metadata"]["labels"] = labels
    selectors = {"clusterRoleSelectors": [{"matchLabels": labels}]}
    role = manifest(rbac, "ClusterRole", user.namespace, aggregationRule=selectors, rules=[])
    user.apply([part, role], *flags)
    eventually(lambda: user.live(f"clusterrole/{user.namespace}")["rules"])
    assert_settled(user, role, *flags)


def test_what_admission_filled_in_stays(user):
    user.kubectl("create", "serviceaccount", "default")
    spec = {"containers": [{"name": "main", "image": "a"}], "tolerations": [], "priority": None}
    pod = manifest("v1", "Pod", "once", spec=spec | {"serviceAccountName": ""})
    user.apply(pod)
    assert user.live("pod/once")["spec"]["tolerations"]
    assert_settled(user, pod)


@pytest.mark.parametrize("blank", [[], None])
@pytest.mark.parametrize("opener", ["script", "kubectl-patch"])
def test_elsewhere_empty_is_enforced(user, blank, opener):
    spec = {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": blank}
    policy = manifest("networking.k8s.io/v1", "NetworkPolicy", "closed", spec=spec)
    user.apply(policy)
    patch(user, "netpol/closed", {"spec": {"ingress": [{}]}}, f"--field-manager={opener}")
    assert drift(user, "netpol/closed")["closed spec.ingress"]["manager"] == opener
    user.apply(policy, "--detailed-exitcode", code=2)
    assert "ingress" not in user.live("netpol/closed")["spec"]


def test_counters_and_restarts_are_no_drift_and_are_not_written_back(user_with_controllers):
    user, revision = user_with_controllers, "deployment.kubernetes.io/revision"
    restarted = "kubectl.kubernetes.io/restartedAt"
    plain = workload("plain", replicas=0)
    exported = workload(metadata={"annotations": {revision: "7"}}, replicas=0)
    exported["spec"]["template"]["metadata"]["annotations"] = {restarted: "2020-01-01T00:00:00Z"}

    def await_revision(number):
        def is_seen(name):
            live = user.live(f"deployment/{name}")
            is_observed = live["status"].get("observedGeneration") == live["metadata"]["generation"]
            reasons = [each["reason"] for each in live["status"].get("conditions", [])]
            is_done = is_observed and "NewReplicaSetAvailable" in reasons
            return is_done and live["metadata"]["annotations"].get(revision) == number

        eventually(lambda: is_seen("shop") and is_seen("plain"))

    user.apply([plain, exported])
    await_revision("1")
    user.kubectl("rollout", "restart", "deployment")
    await_revision("2")
    assert_settled(user, [plain, exported])
    exported["spec"]["template"]["metadata"]["annotations"] = {restarted: "2021-01-01T00:00:00Z"}
    user.apply(exported)
    template = user.live("deployment/shop")["spec"]["template"]
    assert template["metadata"]["annotations"] == {restarted: "2021-01-01T00:00:00Z"}


def test_what_the_server_drops_or_respells_is_no_drift(user):
    kind = CustomKind({"type": "integer", "maximum": 9223372036854775807})
    rule = {"verbs": ["get"], "apiGroups": [""], "resources": ["pods"], "namespaces": ["x"]}
    subject = {"kind": "User", "user": {"name": "nobody"}}
    flow = {
        "priorityLevelConfiguration": {"name": "workload-low"},
        "rules": [{"subjects": [subject], "resourceRules": [rule | {"clusterScope": False}]}],
    }
    gated = {"rollingUpdate": {"partition": 0, "maxUnavailable": 2}}
    affinity = {"sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 5}}}
    lease = {"renewTime": "2024-01-01T02:00:00.250000+02:00"}
    objects = [
        kind.definition,
        manifest("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", user.namespace, spec=flow),
        manifest("coordination.k8s.io/v1", "Lease", "lease", spec=lease),
        workload(kind="StatefulSet", updateStrategy=gated),
        service(port(80), sessionAffinity="None", **affinity),
    ]
    user.apply(objects)
    assert "maxUnavailable" not in user.live("sts/shop")["spec"]["updateStrategy"]["rollingUpdate"]
    # managedFields counts in seconds, so only a later write could move the version.
    written = time.time()
    eventually(lambda: time.time() > written + 1)
    user.run("diff", "--drift", "-f", "input.yaml")
    assert_settled(user, objects[2:])
    user.apply(objects[:2], "--dry-run=client", "--detailed-exitcode")
    user.kubectl("delete", "flowschema", user.namespace)


def test_what_the_server_fills_into_our_own_lists_is_no_change(user):
    kind = CustomKind()
    user.apply([kind.definition, manifest("v1", "ServiceAccount", "default")])
    limits = [{"type": "Container", "max": {"memory": "1Gi"}, "defaultRequest": {"cpu": 1}}]
    pod = {
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "containers": [{"name": "main", "image": "example.invalid/shop:1"}],
    }
    fence = {"podSelector": {}, "policyTypes": []}
    objects = [
        manifest("networking.k8s.io/v1", "NetworkPolicy", "fence", spec=fence),
        kind.resource(huge=12345678901234567890),
        manifest("v1", "Pod", "lone", spec=pod),
    ]
    user.apply(objects)
    objects.append(manifest("v1", "LimitRange", "cap", spec={"limits": limits}))
    user.apply(objects[-1])
    written = time.time()
    eventually(lambda: time.time() > written + 1)
    assert_settled(user, objects)


def test_a_wrapped_secret_value_is_not_called_rotated(user):
    user.kubectl("apply", "-f", user.file({**secret(), "data": {"bundle": "YWFh\nYWFh\n"}}))
    assert "rotated" not in audit(user, "secrets")["findings"][0]["message"]


def test_an_empty_string_is_a_value_in_a_map(user):
    user.apply(config_map(metadata={"labels": {"a": "", "b": "x"}}, k="", j="v"))
    less = config_map(metadata={"labels": {"b": "x"}}, j="v")
    changes = items(user.apply(less, "--dry-run=client", "-o=report"))["settings"]["changes"]
    assert sorted(each["path"] for each in changes) == ["data.k", "metadata.labels.a"]
    user.kubectl("label", "configmap/settings", "hand=")
    assert drift(user, "configmap/settings")["settings metadata.labels.hand"]["after"] == ""
