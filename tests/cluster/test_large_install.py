"""A real monitoring stack, whose CRDs do not fit in the annotation."""

from dev.lab.server import Lab
from tests.support.user import User


def test_kube_prometheus_applies_in_one_run_and_is_then_unchanged(corpus, tmp_path):
    command = ("apply", "-R", "-f", corpus / "kube-prometheus", "--detailed-exitcode", "-o=report")
    with Lab() as lab:
        user = User(lab, tmp_path)
        preview = user.run(*command, "--dry-run=server", code=2).json
        first = user.run(*command, code=2).json
        second = user.run(*command).json
        stack = user.live("prometheus/k8s", "--namespace=monitoring")
    count = len(first["items"])
    assert count > 100
    assert preview["summary"] == first["summary"] == {"created": count}
    assert second["summary"] == {"unchanged": count}
    oversize = {item["kind"] for item in first["items"] if item["method"] == "server-side"}
    assert "CustomResourceDefinition" in oversize
    assert stack["spec"]["replicas"] == 2
