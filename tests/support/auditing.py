"""What the audit's tests share."""

import json

from kubectl_lastapplied.core.audit.findings import CHECKS
from tests.support.objects import CustomKind
from tests.support.user import eventually


def aging_kind(user):
    """Installs a CRD with `v1`, a deprecated `v1beta1`, and a `v1alpha1` with words of its own."""
    port = {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}
    port["properties"] |= {"size": {"type": "integer"}, "mode": {"type": "string", "default": "a"}}
    ports = {"type": "array", "items": port}
    ports |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]}
    kind = CustomKind({"type": "object", "properties": {"spouts": ports}})
    [current] = versions = kind.definition["spec"]["versions"]
    old = {**current, "storage": False, "deprecated": True}
    versions += [{**old, "name": "v1beta1"}, {**old, "name": "v1alpha1"}]
    versions[2]["deprecationWarning"] = 'move to "v1" by June'
    user.apply(kind.definition)
    eventually(lambda: user.kubectl("get", kind.plural, code=None).code == 0)
    return kind


def in_version(obj, version):
    return {**obj, "apiVersion": f"{obj['apiVersion'].partition('/')[0]}/{version}"}


def run_remedy(user, finding, file="input.yaml", **options):
    """As printed, in a shell, with the manifest's name for FILE."""
    return user.shell("sh", "-c", finding["remedy"].replace("-f FILE", f"-f {file}"), **options)


def saved_report(findings, **fields):
    """A report as `audit -o json` prints it, with a default for each field of a finding."""
    usual = {"apiVersion": "v1", "kind": "ConfigMap", "namespace": "shop", "context": "prod"}
    usual |= {"check": "drift", "severity": "warning", "path": "", "message": "", "remedy": "true"}
    head = {"apiVersion": "kubectl-lastapplied/v1", "kind": "Audit", "unreadable": []}
    counts = {"objects": {"applied": len(findings)}}
    return json.dumps(head | counts | fields | {"findings": [usual | each for each in findings]})


def large_report(count):
    """That many findings, each with a name and a remedy of its own, in 12 clusters."""
    path = "spec.template.spec.containers[name=main].image"
    findings = []
    for number in range(count):
        check = list(CHECKS)[int(number**0.5) % 17 % len(CHECKS)]
        name, team = f"app-{number}", f"team-{number % 300}"
        findings.append(
            {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "namespace": team}
            | {"context": f"cluster-{int((number % 144) ** 0.5)}", "path": path}
            | {"check": check, "severity": CHECKS[check][0].word}
            | {"message": f"changed outside apply by script-{number % 40}"}
            | {"remedy": f"kubectl lastapplied revert deploy/{name} --field '{path}' -n {team}"}
        )
    return saved_report(findings)
