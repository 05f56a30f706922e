"""What 0.1 stored, as it wrote it, still opens. Undo files and baselines have their own tests."""

import json

from dev.lab.binaries import ROOT
from tests.support.objects import config_map, secret
from tests.support.user import LAST_APPLIED

SAMPLES = ROOT / "tests" / "samples"
HERE = ("-n", "stored")


def test_a_set_with_its_annotations_and_a_backup(user):
    user.kubectl("create", "namespace", "stored")
    for obj in json.loads((SAMPLES / "applyset-0.1.json").read_text()):
        user.lab.request("POST", f"/api/v1/namespaces/stored/{obj['kind'].lower()}s", obj)

    assert "# Measured under load" in user.run("view", "configmap/settings", *HERE).out
    assert "not-a-real-one" in user.run("view", "secret/login", "--show-secrets", *HERE).out
    user.run("diff", "--drift", "--applyset=shop", *HERE)
    files = [config_map(mode="fast"), secret(password="not-a-real-one")]
    user.apply(files, "--applyset=shop", "--prune", *HERE)

    assert user.live("configmap/settings", *HERE)["data"] == {"mode": "fast"}
    assert user.live("configmap/retired", *HERE) is None
    recorded = user.live("secret/login", *HERE)["metadata"]["annotations"][LAST_APPLIED]
    assert "not-a-real-one" not in recorded

    user.kubectl("create", "-f", SAMPLES / "replace-backup-0.1.json")
    assert user.live("configmap/colours", *HERE)["data"] == {"colour": "red"}


def test_a_saved_audit_report(user):
    sample = SAMPLES / "audit-report-0.1.json"
    combined = user.run("audit", "--combine", sample, "-o=json", code=1).json
    saved = json.loads(sample.read_text())
    assert combined["findings"] == saved["findings"] and combined["objects"] == saved["objects"]
