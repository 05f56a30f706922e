"""A real monitoring stack, whose CRDs do not fit in the annotation."""

import json
import shutil

import yaml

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


def test_an_unchanged_set_sends_no_crd_and_still_notices_every_change(corpus, tmp_path):
    folder = shutil.copytree(corpus / "kube-prometheus", tmp_path / "stack")
    command = ("apply", "-R", "-f", folder, "--applyset=stack", "--prune", "--detailed-exitcode")
    name = "crd/prometheuses.monitoring.coreos.com"
    with Lab() as lab:
        user = User(lab, tmp_path)
        for code in (2, 0):
            user.run(*command, code=code)
        lines = user.run(*command, "-v=6").err.splitlines()
        requests = [line for line in lines if line.startswith("request: ")]
        assert len(requests) <= 55
        assert all(" GET " in line for line in requests if "customresourcedef" in line)

        before = user.live(name)["spec"]
        for change in (
            {"op": "remove", "path": "/spec/names/shortNames"},
            {"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"},
            {"op": "replace", "path": "/spec/names/categories", "value": ["other"]},
        ):
            user.kubectl("patch", name, "--type=json", "-p", json.dumps([change]))
            user.run(*command, code=2)
            assert user.live(name)["spec"] == before

        [file] = folder.rglob("*prometheusCustomResourceDefinition.yaml")
        crd = yaml.load(file.read_text(), yaml.CSafeLoader)
        for holder, key in [
            (crd["spec"]["versions"][0], "subresources"),
            (crd["spec"]["names"], "shortNames"),
        ]:
            del holder[key]
            file.chmod(0o644)
            file.write_text(json.dumps(crd))
            user.run(*command, code=2)
            spec = user.live(name)["spec"]
            assert key not in spec["versions"][0] | spec["names"]
