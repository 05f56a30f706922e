"""deploy/drift-warning, switched on for one namespace of a server that others use too."""

import contextlib
import json
import subprocess
import time

import yaml

from dev.lab.binaries import ROOT, program

FOLDER = ROOT / "deploy/drift-warning"
API = "/apis/admissionregistration.k8s.io/v1"
WARNING = "the next apply will undo it"


def _await_warning(lab, namespace):
    """The server takes a moment to load a policy."""

    def kubectl(*arguments, text=None):
        command = [program("kubectl"), "-n", namespace, *arguments]
        env = lab.environment(lab.folder)
        return subprocess.run(
            command, input=text, env=env, text=True, capture_output=True, check=True
        ).stderr

    probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}}
    kubectl("apply", "-f-", text=json.dumps({**probe, "data": {"a": "1"}}))
    change = ("patch", "configmap/probe", "--dry-run=server", '-p={"data": {"a": "2"}}')
    deadline = time.monotonic() + 30
    while WARNING not in kubectl(*change):
        assert time.monotonic() < deadline, "the policy gives no warning"
        time.sleep(0.2)
    lab.request("DELETE", f"/api/v1/namespaces/{namespace}/configmaps/probe")


@contextlib.contextmanager
def drift_warning(lab, namespace):
    """Installs a copy that is named after the namespace, and removes it afterwards."""
    rendered = subprocess.check_output([program("kubectl"), "kustomize", FOLDER])
    policy, binding = yaml.safe_load_all(rendered)
    assert binding["spec"]["policyName"] == policy["metadata"]["name"]
    selector = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    # A namespace selector lets every cluster-scoped object through.
    rule = {key: ["*"] for key in ("apiGroups", "apiVersions", "resources", "operations")}
    binding["spec"]["policyName"] = namespace
    binding["spec"]["matchResources"] = {
        "namespaceSelector": selector,
        "resourceRules": [{**rule, "scope": "Namespaced"}],
    }
    with contextlib.ExitStack() as stack:
        for plural, obj in {"policies": policy, "policybindings": binding}.items():
            path = f"{API}/validatingadmission{plural}"
            lab.request("POST", path, {**obj, "metadata": {"name": namespace}})
            stack.callback(lab.request, "DELETE", f"{path}/{namespace}")
        _await_warning(lab, namespace)
        yield
