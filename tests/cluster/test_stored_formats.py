"""What 0.1 stored, as it wrote it, still opens. Undo files and baselines have their own tests."""

import json

from dev.lab.binaries import ROOT
from tests.support.hooks import helm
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


def test_a_masked_secret_and_the_lock_and_state_of_a_killed_release(user):
    objects = json.loads((SAMPLES / "killed-release-0.2.json").read_text())
    place = ("-n", "stored-0-2")
    user.kubectl("create", "namespace", place[1])
    for obj in objects:
        user.lab.request(
            "POST", f"/api/v1/namespaces/{place[1]}/secrets?fieldManager=kubectl-create", obj
        )
    viewed = user.run("view", "secret/login", *place, "--show-secrets", "-o=json").json
    assert viewed["stringData"] == {"password": "dummy"}
    revisions = user.run("history", "--applyset=shop", *place, "-o=json").json["items"]
    assert [each["revision"] for each in revisions] == [1, 2]

    # The lock has expired, and the release still owes its hook.
    hook = helm(config_map("script", v="one"), "pre-upgrade")
    run = user.apply([secret(password="dummy"), hook], "--applyset=shop", "--prune", *place)
    assert run.lines == ["configmap/script created", "secret/login unchanged"]
    assert "/lock" not in str(user.live("secret/shop", *place)["metadata"]["annotations"])
