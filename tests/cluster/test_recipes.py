"""docs/recipes.md, run from its own code blocks."""

import contextlib
import json
import re
import shutil

import yaml

from dev.lab.drift_warning import API, WARNING, drift_warning
from tests.support.charts import write_chart
from tests.support.content import content_of
from tests.support.exporting import contents
from tests.support.hooks import hook_runs
from tests.support.objects import config_map, main_container, secret, workload
from tests.support.pages import code_block
from tests.support.running import job, running


def follow(user, heading, **options):
    return user.shell("sh", "-c", code_block("recipes.md", heading), **options)


def test_a_pipeline_deploys_only_what_was_reviewed_and_runs(user_with_kubelet):
    user = user_with_kubelet
    review = "Plan in the pull request"

    def deploy(code=0):
        return follow(user, "Deploy what was reviewed", code=code, env={"COMMIT": "abc123"})

    user.write("manifests/web.yaml", running("web"))
    old = user.write("manifests/old.yaml", config_map("old"))
    follow(user, review)
    deploy()
    first = content_of(user)

    old.unlink()
    user.write("manifests/web.yaml", running("web", "2"))
    follow(user, review)
    assert "configmap/old" in (user.folder / "comment.md").read_text()
    user.write("manifests/migrate.yaml", job("migrate", "fails-3"))
    assert "plan" in deploy(code=1).err
    assert content_of(user) == first

    follow(user, review)
    assert "rolled back" in deploy(code=1).err
    assert content_of(user) == first

    user.write("manifests/migrate.yaml", job("migrate"))
    follow(user, review)
    deploy()
    assert main_container(user.live("deployment/web"))["image"].endswith(":2")
    assert not user.live("configmap/old")
    shutil.rmtree(user.folder / "manifests")
    assert "abc123" in follow(user, "Roll back from a machine that has no files").out
    assert content_of(user) == first

    user.write("manifests/bad.yaml", config_map(**{"not a key": "x"}))
    follow(user, review, code=1)


def test_an_application_is_taken_over_from_helm_and_handed_back(user_with_controllers):
    user = user_with_controllers

    def state():
        main = main_container(user.live("deployment/shop"))
        return main["image"], [e["name"] for e in main["env"]], user.live("secret/login")["data"]

    with hook_runs(user) as runs:
        write_chart(user, "A", "B", "C")
        user.shell("helm", "install", "shop", "chart", "--set=mode=rare")
        password = user.live("secret/login")["data"]
        user.kubectl("set", "image", "deployment/shop", "main=shop:fixed")
        write_chart(user, "A", "B")
        runs.taken()

        follow(user, "Take an application over from Helm")

        assert state() == ("shop:fixed", ["A", "B"], password) and runs.taken() == ["migrate"]
        assert user.live("cm/settings")["data"] == {"mode": "rare"}
        user.shell("helm", "uninstall", "shop", code=1)

        follow(user, "Hand a set back to Helm", code=1)
        user.write("values.yaml", {"mode": "rare", "image": "shop:fixed"})
        deploy = code_block("recipes.md", "Take an application over from Helm").splitlines()[-2:]
        user.shell("sh", "-ec", "\n".join(deploy))
        runs.taken()
        follow(user, "Hand a set back to Helm")

        assert state() == ("shop:fixed", ["A", "B"], password) and runs.taken() == []
        write_chart(user, "A")
        user.shell("helm", "upgrade", "shop", "chart", "--reuse-values", "--set=image=shop:3")
        assert state() == ("shop:3", ["A"], password)
    assert user.live("cm/settings")["data"] == {"mode": "rare"}
    user.run("audit", "--check=drift")


def test_a_hot_fix_gets_from_the_warning_into_the_production_overlay(user):
    def web(image):
        limits = {"resources": {"limits": {"memory": "1Gi"}}, "image": image}
        return yaml.safe_dump(workload("web", container=limits))

    user.write("base/web.yaml", web("shop:1"))
    user.write("base/kustomization.yaml", "resources: [web.yaml]\n")
    for name in ("production", "staging"):
        user.write(f"overlays/{name}/kustomization.yaml", "resources:\n- ../../base\n")
    user.run("apply", "-k", "overlays/production")
    user.write("base/web.yaml", web("shop:2"))
    staging = user.kubectl("kustomize", "overlays/staging").out
    has_policies = b"validatingadmissionpolicies" in user.lab.request("GET", API)

    with drift_warning(user.lab, user.namespace) if has_policies else contextlib.nullcontext():
        run = follow(user, "Get a hot fix into git")

    assert run.err.count(WARNING) == has_policies and "kept spec.template" in run.err
    assert run.lines[-1] == "deployment.apps/web unchanged"
    container = main_container(user.live("deployment/web"))
    assert (container["image"], container["resources"]) == ("shop:2", {"limits": {"memory": "2Gi"}})
    assert "memory: 2Gi" in user.kubectl("kustomize", "overlays/production").out
    assert user.kubectl("kustomize", "overlays/staging").out == staging


def test_the_autoscaler_keeps_its_count(user):
    file = user.write("web.yaml", yaml.safe_dump(workload("web", replicas=3)))
    user.run("apply", "-f", file)
    user.kubectl("scale", "deployment/web", "--replicas=7")

    follow(user, "Hand replicas to an autoscaler")
    user.kubectl("apply", "-f", file)

    assert user.live("deployment/web")["spec"]["replicas"] == 7
    assert "replicas" not in user.last_applied("deployment/web")["spec"]
    assert yaml.safe_load(file.read_text()) == workload("web")


def test_a_script_restarts_only_after_a_change_and_stops_on_failure(user):
    recipe = "Act on a change under `set -e`"
    user.apply(workload("web"))
    user.write("settings.yaml", config_map(mode="fast"))

    follow(user, recipe)
    assert user.live("deployment/web")["metadata"]["generation"] == 2

    assert follow(user, recipe).lines[-1] == "nothing to restart"
    user.write("settings.yaml", config_map(**{"not a key": "x"}))
    follow(user, recipe, code=1)
    assert user.live("deployment/web")["metadata"]["generation"] == 2


def test_ansible_tells_changed_from_unchanged_and_failed(user):
    user.write("play.yaml", code_block("recipes.md", "Ansible's `changed_when`"))
    user.write("settings.yaml", config_map(mode="fast"))

    def play(*flags, code=0):
        temporary = {"ANSIBLE_REMOTE_TEMP": user.folder / "ansible"}
        out = user.shell("ansible-playbook", "play.yaml", *flags, code=code, env=temporary).out
        return re.search(r"changed=(\d).*failed=(\d)", out).groups()

    assert play("--check") == ("1", "0")
    assert user.live("configmap/settings") is None
    assert play() == ("1", "0")
    assert user.live("configmap/settings")["data"] == {"mode": "fast"}
    assert play() == ("0", "0")
    user.write("settings.yaml", config_map(**{"not a key": "x"}))
    assert play(code=2) == ("0", "1")


def test_the_gate_passes_scaling_and_stops_other_drift(user):
    recipe = "A drift gate in CI"
    user.write("manifests/shop/web.yaml", workload("web", replicas=3))
    user.run("apply", "-Rf", "manifests")
    user.kubectl("scale", "deployment/web", "--replicas=7")
    follow(user, recipe)

    user.kubectl("set", "image", "deployment/web", "main=example.invalid/shop:2")
    follow(user, recipe, code=1)
    ((change,),) = [
        item["changes"] for item in json.loads((user.folder / "drift.json").read_text())["items"]
    ]
    assert change["after"] == main_container(user.live("deployment/web"))["image"]
    assert change["manager"] == "kubectl-set"

    user.kubectl("config", "use-context", "viewer")
    follow(user, recipe, code=2)


def inherit_a_namespace(user):
    """Objects made in three ways, one with a hot fix. Returns how to name them, and their state."""
    user.apply([workload("web", replicas=2), secret(password="hunter2")])
    user.kubectl("create", "configmap", "settings", "--from-literal=mode=fast")
    user.kubectl("expose", "deployment/web", "--port=80", "--type=NodePort")
    user.kubectl("set", "env", "deployment/web", "HOT=fix")
    source = "deployments,secrets,configmaps,services"
    return source, contents(user, source)


def test_a_lost_repository_is_recovered(user):
    source, before = inherit_a_namespace(user)

    follow(user, "Recover a lost repository")

    assert contents(user, source) == before
    assert user.run("apply", "-Rf", "manifests").out.count(" unchanged\n") == 4
    recorded = main_container(user.last_applied("deployment/web"))
    assert recorded["env"] == [{"name": "HOT", "value": "fix"}]


def test_one_fix_of_an_incident_is_kept(user):
    def web(memory):
        return workload("web", container={"resources": {"limits": {"memory": memory}}}, replicas=2)

    file = user.write("web.yaml", yaml.safe_dump(web("1Gi")))
    user.run("apply", "-f", file)
    user.kubectl("set", "resources", "deployment/web", "--limits=memory=2Gi")
    expected = user.live("deployment/web")["spec"]
    user.kubectl("set", "env", "deployment/web", "DEBUG=1")
    user.kubectl("scale", "deployment/web", "--replicas=9")

    follow(user, "After an incident: keep one fix, revert the rest")

    assert user.live("deployment/web")["spec"] == expected
    assert yaml.safe_load(file.read_text()) == web("2Gi")
    assert user.kubectl("apply", "-f", file).out.endswith(" unchanged\n")


def test_a_namespace_moves_to_server_side_apply(user):
    source, before = inherit_a_namespace(user)

    follow(user, "Move a namespace to server-side apply without its files")

    assert contents(user, source) == before
    for live in user.live(source)["items"]:
        assert "Apply" in [each["operation"] for each in live["metadata"]["managedFields"]]
    user.apply(workload("web", replicas=2), "--server-side")
    assert "env" not in main_container(user.live("deployment/web"))
