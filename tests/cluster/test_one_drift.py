"""audit, diff --drift, revert and accept mean the same by drift."""

import os
import random

import pytest

from tests.support.by_hand import audit, drift, patch
from tests.support.objects import config_map, main_container, secret, workload
from tests.support.running import plain

SHOP = "deployment/shop"


def test_a_count_that_the_manifest_leaves_to_an_autoscaler_is_no_drift(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": target, "maxReplicas": 9}
    user.apply([workload(), plain("autoscaling/v2", "HorizontalPodAutoscaler", "shop", spec=spec)])
    user.kubectl("scale", SHOP, "--replicas=4")
    assert drift(user, SHOP, code=0) == {} and audit(user, code=0)["findings"] == []
    for verb in (["accept"], ["revert", "--remove-added"]):
        user.run(*verb, SHOP, "--detailed-exitcode")
    assert user.live(SHOP)["spec"]["replicas"] == 4


def test_a_secret_whose_only_value_was_overwritten_has_drifted(user):
    user.apply(secret() | {"stringData": None, "data": {"key": "MQ=="}}, "--server-side")
    patch(user, "secret/login", {"stringData": {"key": "2"}})
    assert drift(user, "secret/login").keys() == {"login data.key"}
    assert "give its file" in user.run("revert", "secret/login", code=1).err
    [finding] = audit(user)["findings"]
    user.shell("sh", "-c", finding["remedy"])
    audit(user, code=0)


@pytest.mark.parametrize("seed", range(int(os.environ.get("LASTAPPLIED_HAND_CHANGES", "6"))))
def test_the_remedies_leave_nothing_for_the_next_audit(user, seed):
    chance = random.Random(seed)
    env = [{"name": name, "value": "1"} for name in "ABC"]
    user.apply(workload(container={"env": env}, replicas=2))
    for _ in range(4):
        name = chance.choice("ABCD")
        user.kubectl("set", "env", SHOP, f"{name}-", code=None)
        words = chance.choice(
            [
                *[["set", "env", SHOP, f"{name}={chance.choice('12')}"]] * 3,
                ["set", "image", SHOP, f"main=hot:{seed}"],
                ["scale", SHOP, "--replicas=5"],
                ["label", SHOP, f"{name}=1", "--overwrite"],
            ]
        )
        user.kubectl(*words)
    for remedy in dict.fromkeys(each["remedy"] for each in audit(user, code=None)["findings"]):
        user.shell("sh", "-c", remedy)
    assert audit(user, code=0)["findings"] == [] and main_container(user.live(SHOP))["env"] == env


def test_a_baseline_accepts_the_value_that_was_reviewed(user):
    def standings(*flags, code):
        found = user.run("audit", "--baseline=known.yaml", "-o=json", *flags, code=code).json
        return [each["baseline"] for each in found["findings"]]

    user.apply(config_map(mode="a"))
    patch(user, "cm/settings", {"data": {"mode": "b"}})
    user.run("audit", "--write-baseline=known.yaml")
    assert standings(code=0) == ["accepted"]
    patch(user, "cm/settings", {"data": {"mode": "c"}})
    user.write("night.json", user.run("audit", "-o=json", code=1).out)
    assert standings(code=1) == standings("--combine=night.json", code=1) == ["new"]
    user.run("audit", "--write-baseline=known.yaml")
    assert standings(code=0) == ["accepted"]

    # Version 0.2 wrote no hash.
    lines = (user.folder / "known.yaml").read_text().splitlines(keepends=True)
    user.write("known.yaml", "".join(line for line in lines if "valueHash" not in line))
    patch(user, "cm/settings", {"data": {"mode": "d"}})
    assert standings(code=0) == ["accepted"]
    user.run("audit", "--write-baseline=known.yaml")
    patch(user, "cm/settings", {"data": {"mode": "e"}})
    assert standings(code=1) == ["new"]


def test_another_programs_copy_of_a_secret_is_masked(user):
    user.apply(secret(key="1"))
    user.kubectl("annotate", "secret/login", 'example.com/seen={"data":{"key":"dummy-copy"}}')
    for command in (["diff", "--drift", "secret/login"], ["audit", "--show-values", "-o=json"]):
        out = user.run(*command, code=1).out
        assert "example.com/seen" in out and "dummy-copy" not in out


def test_an_ordinary_folder_is_audited(user):
    user.write("folder/kustomization.yaml", {"resources": ["a.yaml"]})
    user.write(
        "folder/lastapplied.yaml", {"apiVersion": "kubectl-lastapplied/v1", "kind": "Project"}
    )
    old = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "metadata": {"generateName": "old-"}}
    user.write("folder/a.yaml", old)
    report = audit(user, "--local", "-f=folder", "--target-version=1.34")
    assert [each["name"] for each in report["findings"]] == ["old-"] and report["complete"]


def test_a_prune_by_labels_names_what_was_moved_to_server_side_apply(user):
    user.apply(config_map("moved"), "--server-side")
    assert "configmap/moved" in user.apply(config_map(), "--prune", "--all").err
    assert user.live("cm/moved")
