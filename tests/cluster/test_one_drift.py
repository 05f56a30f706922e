"""audit, diff --drift, revert and accept mean the same by drift."""

import os
import random

import pytest
import yaml

from tests.support.by_hand import audit, drift, patch
from tests.support.objects import config_map, main_container, secret, workload
from tests.support.running import plain
from tests.support.user import LAST_APPLIED

SHOP = "deployment/shop"
SEEDS = pytest.mark.parametrize("seed", range(int(os.environ.get("LASTAPPLIED_HAND_CHANGES", "6"))))
ENV = "spec.template.spec.containers[name=main].env"


def test_a_count_that_the_manifest_leaves_to_an_autoscaler_is_no_drift(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": target, "maxReplicas": 9}
    user.apply([workload(), plain("autoscaling/v2", "HorizontalPodAutoscaler", "shop", spec=spec)])
    user.kubectl("scale", SHOP, "--replicas=4")
    assert drift(user, SHOP, code=0) == {} and audit(user, code=0)["findings"] == []
    for verb in (["accept"], ["revert", "--remove-added"]):
        user.run(*verb, SHOP, "--detailed-exitcode")
    assert user.live(SHOP)["spec"]["replicas"] == 4


@pytest.mark.parametrize("verb", ["accept", "revert"])
@pytest.mark.parametrize("kind", ["Secret", "ConfigMap"])
def test_an_only_value_that_was_overwritten_is_drift_time_and_again(user, kind, verb):
    name, file = f"{kind.lower()}/one", user.file(plain("v1", kind, "one", data={"key": "MQ=="}))
    user.kubectl("apply", "--server-side", "-f", file)
    for value in ("Mg==", "Mw=="):
        patch(user, name, {"data": {"key": value}})
        assert drift(user, name).keys() == {"one data.key"}
        assert "give its file" in user.run("revert", name, code=1).err
        assert [each["path"] for each in audit(user, name)["findings"]] == ["data.key"]
        user.run(verb, "-f", file, "--field=data.key")
        audit(user, name, code=0)
        assert user.live(name)["data"] == {"key": value if verb == "accept" else "MQ=="}
    user.kubectl("apply", "--server-side", "-f", file)


def test_an_only_value_that_a_program_overwrote_is_found_with_all_managers(user):
    user.kubectl(
        "apply",
        "--server-side",
        "-f",
        user.file(plain("v1", "Secret", "one", data={"key": "MQ=="})),
    )
    patch(user, "secret/one", {"data": {"key": "Mg=="}}, "--field-manager=rotator")
    assert [e["manager"] for e in audit(user, "--all-managers")["findings"]] == ["rotator"]


@pytest.mark.parametrize("kind", ["configmap", "secret generic"])
def test_an_only_value_that_nobody_applied_is_no_drift(user, kind):
    name = f"{kind.split()[0]}/one"
    user.kubectl("create", *kind.split(), "one", "--from-literal=key=1", "--field-manager=kubeadm")
    patch(user, name, {"data": {"key": "Mg=="}})
    assert audit(user, code=0)["findings"] == []
    assert "no last-applied annotation" in user.run("accept", name, code=1).err


def test_a_count_that_only_the_file_shows_to_be_applied_is_reverted_by_name(user):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "shop"}
    spec = {"scaleTargetRef": target, "maxReplicas": 9}
    user.apply(plain("autoscaling/v2", "HorizontalPodAutoscaler", "shop", spec=spec))
    file = user.file(workload(replicas=2))
    user.kubectl("apply", "--server-side", "-f", file)
    user.kubectl("scale", SHOP, "--replicas=4")
    user.run("revert", "-f", file, "--field=spec.replicas")
    assert user.live(SHOP)["spec"]["replicas"] == 2


@SEEDS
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
    assert "1 for a new value" in user.run("audit", "--write-baseline=known.yaml").err
    assert standings(code=0) == ["accepted"]

    # Version 0.2 wrote no hash.
    lines = (user.folder / "known.yaml").read_text().splitlines(keepends=True)
    user.write("known.yaml", "".join(line for line in lines if "valueHash" not in line))
    patch(user, "cm/settings", {"data": {"mode": "d"}})
    assert standings(code=0) == ["accepted"]
    user.run("audit", "--write-baseline=known.yaml")
    patch(user, "cm/settings", {"data": {"mode": "e"}})
    assert standings(code=1) == ["new"]


@pytest.mark.parametrize(
    "copy",
    [
        '{"data":{"key":"dummy-copy"}}',
        '{"Data":{"key":"dummy-copy"}}',
        "{'data': {'key': 'dummy-copy'}}",
        "secret:\n  stringData:\n    key: dummy-copy",
    ],
)
def test_another_programs_copy_of_a_secret_is_masked_and_never_recorded(user, copy):
    user.apply(secret(key="1"))
    user.kubectl("annotate", "secret/login", f"example.com/seen={copy}")
    for command in (["diff", "--drift", "secret/login"], ["audit", "--show-values", "-o=json"]):
        out = user.run(*command, code=1).out
        assert "example.com/seen" in out and "dummy-copy" not in out
    user.run("accept", "secret/login")
    annotations = user.live("secret/login")["metadata"]["annotations"]
    assert annotations["example.com/seen"] == copy and "dummy-copy" not in annotations[LAST_APPLIED]
    audit(user, code=0)


def test_an_ordinary_folder_is_audited(user):
    user.write("folder/kustomization.yaml", {"resources": ["a.yaml"]})
    user.write(
        "folder/lastapplied.yaml", {"apiVersion": "kubectl-lastapplied/v1", "kind": "Project"}
    )
    old = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "metadata": {"generateName": "old-"}}
    user.write("folder/a.yaml", {"apiVersion": "v1", "kind": "List", "items": [old]})
    user.write("folder/patch.yaml", "- {op: remove, path: /spec/suspend}\n")
    user.write("folder/values.yaml", "replicas: 2\n")
    report = audit(user, "--local", "-f=folder", "--target-version=1.34")
    assert [each["name"] for each in report["findings"]] == ["old-"] and report["complete"]
    assert (
        "apiVersion is not set" in user.run("audit", "--local", "-f=folder/values.yaml", code=2).err
    )

    user.write("folder/chart/Chart.yaml", {"apiVersion": "v2", "name": "shop"})
    user.write("folder/chart/templates/a.yaml", "{{ include }}: [")
    run = user.run("audit", "--local", "-f=folder", "--target-version=1.34", code=2)
    assert "old-" in run.out and run.err.count("error:") == 1 and "helm template" in run.err


@pytest.mark.parametrize("kind", ["ConfigMap", "Secret"])
@pytest.mark.parametrize("way", ["ours", "unrecorded", "kubectl"])
def test_a_prune_by_labels_names_what_was_moved_to_server_side_apply(user, kind, way):
    file = user.file(plain("v1", kind, "moved", data={"key": "MQ=="}))
    user.run("apply", "-f", file)
    flags = ["--server-side", *["--save-config=false"] * (way == "unrecorded")]
    (user.kubectl if way == "kubectl" else user.run)("apply", "-f", file, *flags)
    assert f"{kind.lower()}/moved" in user.apply(config_map(), "--prune", "--all").err
    assert user.live(f"{kind}/moved")


def replace_env(user, env):
    patch(
        user,
        SHOP,
        [{"op": "replace", "path": "/spec/template/spec/containers/0/env", "value": env}],
    )


def reordered_env(user, *flags):
    """Somebody has swapped A and B, changed both, and added C."""
    env = [{"name": name, "value": "1"} for name in "AB"]
    user.apply(workload(container={"env": env}), *flags)
    now = [{"name": name, "value": "hot"} for name in "BCA"]
    replace_env(user, now)


def env_of(deployment):
    return " ".join(f"{e['name']}={e['value']}" for e in main_container(deployment)["env"])


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_the_remedy_for_an_order_spares_the_item_that_a_baseline_accepts(user, flags):
    reordered_env(user, *flags)
    user.run("audit", "--write-baseline=known.yaml", f"--ignore={ENV}[name=B]")
    known = yaml.safe_load((user.folder / "known.yaml").read_text())
    known["findings"] = [each for each in known["findings"] if each["path"] != ENV]
    user.write("known.yaml", known)

    report = audit(user, "--baseline=known.yaml")
    [remedy] = {each["remedy"] for each in report["findings"] if each["baseline"] == "new"}
    assert "arning" not in user.shell("sh", "-c", remedy).err

    assert env_of(user.live(SHOP)).replace(" C=hot", "").replace("C=hot ", "") == "A=hot B=1"
    left = audit(user, "--baseline=known.yaml", code=0)["findings"]
    assert {e["path"]: e["manager"] for e in left} == {
        f"{ENV}[name=A].value": "kubectl-patch",
        f"{ENV}[name=C]": "kubectl-patch",
    }


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_keep_drift_keeps_an_order_and_merges_the_items(user, flags):
    def apply(*more, code=0, **values):
        env = [{"name": name, "value": value} for name, value in values.items()]
        return user.apply(workload(container={"env": env}), *flags, *more, code=code)

    apply(A="1", B="1", D="1")
    env = [{"name": "B", "value": "hot"}, {"name": "A", "value": "1"}, {"name": "D", "value": "1"}]
    replace_env(user, env)

    assert f"kept the order of {ENV}," in apply("--keep-drift", A="2", B="1", E="1").err
    assert env_of(user.live(SHOP)) == "B=hot A=2 E=1"
    assert drift(user, SHOP).keys() == {f"shop {ENV}", f"shop {ENV}[name=B].value"}
    apply("--keep-drift", "--detailed-exitcode", A="2", B="1", E="1")

    assert f"with {ENV}[name=B].value," in apply("--keep-drift", A="2", B="2", E="1", code=1).err
    assert "with the order of" in apply("--keep-drift", E="1", A="2", B="1", code=1).err
    assert env_of(user.live(SHOP)) == "B=hot A=2 E=1"

    notes = apply(*["--force-conflicts"] * len(flags), A="2", B="1", E="1").err
    assert f"overwrote the order of {ENV}," in notes and f"overwrote {ENV}[name=B].value" in notes
    assert env_of(user.live(SHOP)) == "A=2 B=1 E=1"


@SEEDS
def test_keep_drift_merges_a_shuffled_list_as_git_would(user, seed):
    def changed(value, added):
        found = dict(base)
        for name in chance.sample([*base, added], 2):
            found[name] = chance.choice([value, value, None])
        return {name: each for name, each in found.items() if each}

    def as_env(values):
        return [{"name": name, "value": value} for name, value in values.items()]

    def apply(values, *more, code=0):
        flags = ["--server-side"] * (seed % 2)
        user.apply(workload(container={"env": as_env(values)}), *flags, *more, code=code)
        return {each["name"]: each["value"] for each in main_container(user.live(SHOP))["env"]}

    chance, base = random.Random(seed), dict.fromkeys("ABCD", "1")
    hot, file = changed("hot", "X"), changed("new", "Y")
    hot = dict(chance.sample(list(hot.items()), len(hot)))
    apply(base)
    replace_env(user, as_env(hot))
    if any(len({base[name], hot.get(name), file.get(name)}) == 3 for name in base):
        assert as_env(apply(file, "--keep-drift", code=1)) == as_env(hot)
        return
    merged = apply(file, "--keep-drift")
    for name in "ABCDXY":
        assert merged.get(name) == (file if hot.get(name) == base.get(name) else hot).get(name)
    assert [name for name in merged if name in hot] == [name for name in hot if name in merged]
    apply(file, "--keep-drift", "--detailed-exitcode")


def test_a_new_order_in_the_file_keeps_a_hot_fix_in_an_item(user):
    env = [{"name": name, "value": "1"} for name in "AB"]
    user.apply(workload(container={"env": env}))
    user.kubectl("set", "env", SHOP, "A=hot")
    user.apply(workload(container={"env": env[::-1]}), "--keep-drift")
    assert env_of(user.live(SHOP)) == "B=1 A=hot"


def test_revert_names_the_item_that_only_the_file_has_in_a_list_of_another_order(user):
    env = [{"name": name, "value": "1"} for name in "ABD"]
    file = user.file(workload(container={"env": env}))
    user.kubectl("apply", "--server-side", "-f", file)
    replace_env(user, env[1::-1])
    assert f"only the file has {ENV}[name=D]" in user.run("revert", "-f", file).err


def test_accepting_an_order_takes_no_item_that_is_ignored(user):
    reordered_env(user)
    user.run("accept", SHOP, f"--ignore={ENV}[name=A]", f"--ignore={ENV}[name=C]")
    assert env_of(user.run("view", SHOP, "-o=json").json) == "B=hot A=1"
    left = drift(user, SHOP)
    assert left.keys() == {f"shop {ENV}[name=A].value", f"shop {ENV}[name=C]"}
    assert {each["manager"] for each in left.values()} == {"kubectl-patch"}


def test_revert_fails_for_a_lacking_old_value_also_when_it_has_restored_the_rest(user):
    user.apply(secret(key="1") | {"metadata": {"name": "login", "labels": {"team": "a"}}})
    patch(user, "secret/login", {"stringData": {"key": "2"}, "metadata": {"labels": {"team": "b"}}})
    run = user.run("revert", "secret/login", code=1)
    assert run.out == "secret/login configured\n" and "data.key has no old value" in run.err
    assert drift(user, "secret/login").keys() == {"login data.key"}


def test_write_back_replaces_no_value_unasked_that_may_never_have_been_applied(user):
    user.kubectl("apply", "--server-side", "-f", user.file(config_map(mode="applied", b="1")))
    file = user.write("map.yaml", config_map(mode="pending", b="1"))
    text = file.read_text()
    patch(user, "cm/settings", {"data": {"mode": "hot", "new": "1"}})

    assert "data.mode" in user.run("accept", "-f", file, "--write-back", code=1).err
    assert file.read_text() == text and len(drift(user, "cm/settings")) == 2

    user.run("accept", "-f", file, "--write-back", "--ignore=data.mode")
    assert yaml.safe_load(file.read_text())["data"] == {"mode": "pending", "b": "1", "new": "1"}
    user.run("accept", "-f", file, "--write-back", "--field=data.mode")
    assert yaml.safe_load(file.read_text())["data"]["mode"] == "hot"
