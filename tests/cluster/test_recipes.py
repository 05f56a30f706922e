"""docs/recipes.md, run from its own code blocks."""

import json
import re

import yaml

from tests.support.objects import config_map, main_container, workload
from tests.support.pages import code_block


def follow(user, heading, **options):
    return user.shell("sh", "-ec", code_block("recipes.md", heading), **options)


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
