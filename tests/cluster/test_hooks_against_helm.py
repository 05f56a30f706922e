"""Random charts go through install, upgrade, rollback and uninstall, with Helm and with us."""

import os
import random
import re

import pytest

from dev.lab.binaries import ROOT
from tests.support.hooks import helm, hook_runs
from tests.support.objects import config_map, secret
from tests.support.releases import SET, release
from tests.support.rollbacks import listed
from tests.support.running import job
from tests.support.user import eventually
from tests.support.writes import uid

STEPS = ("install", "upgrade", "rollback", "delete")
EVENTS = [f"{when}-{step}" for step in STEPS for when in ("pre", "post")] + ["test"]
POLICIES = [
    *(None, "before-hook-creation", "before-hook-creation,hook-succeeded"),
    *("hook-succeeded,hook-failed", "before-hook-creation,hook-failed"),
]
SEEDS = range(int(os.environ.get("LASTAPPLIED_CHARTS", "6")))
DIFFERENCES = {
    "An unchanged apply runs no hook.": "test_an_unchanged_apply",
    "A hook that does not run to an end is updated in place.": "test_a_hook_with_a_key",
    "Hooks go with their set.": "test_random_charts",
    "A hook's last run is always deleted first.": "test_a_last_run",
}


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


def random_chart(seed):
    """Returns hooks, and the step at which one of them starts to fail, if any."""
    chance = random.Random(seed)
    hooks = []
    for name in chance.sample("abcdefgh", chance.randint(3, 5)):
        kind = chance.choice([str, str, job, config_map])
        events = ",".join(chance.sample(EVENTS, chance.randint(2, 4)))
        weight = chance.choice([None, "", -1, 0, 1, 10])
        hooks.append(helm(kind(name), events, weight, chance.choice(POLICIES)))
    failing = chance.choice(hooks)["metadata"]["name"]
    return hooks, {chance.choice([*STEPS, "test", None, None]): failing}


def write_chart(user, objects):
    (user.folder / "chart/templates").mkdir(parents=True, exist_ok=True)
    user.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    for number, obj in enumerate(objects):
        user.write(f"chart/templates/{number}.yaml", obj)


def with_helm(user, step, objects):
    write_chart(user, objects)
    words = {"delete": ["uninstall", "shop"], "rollback": ["rollback", "shop", "1"]}
    words["test"] = ["test", "shop"]
    return user.shell("helm", *words.get(step, [step, "shop", "./chart"]), code=None).code


def with_us(user, step, objects):
    if step in ("install", "upgrade"):
        return release(user, objects, code=None).code
    return user.run(step, SET, code=None).code


def left(user):
    found = (each for kind in ("Job", "Pod", "ConfigMap") for each in listed(user, kind))
    names = {
        each["metadata"]["name"] for each in found if "deletionTimestamp" not in each["metadata"]
    }
    return names & {*"abcdefgh", "settings"}


def play(user, runs, tool, hooks, failures):
    """Returns, for each step up to the first failure, what ran and what is left."""
    story = []
    for step in ("install", "test", "upgrade", "rollback", "delete"):
        runs.failing = {failures.get(step)}
        has_failed = bool(tool(user, step, [config_map(step=step), *hooks]))
        # Hooks go with their set, and Helm leaves them.
        names = left(user) & {"settings"} if step == "delete" else left(user)
        story.append((step, has_failed, runs.taken(), sorted(names)))
        if has_failed:
            break
    return story


@pytest.mark.parametrize("seed", SEEDS)
def test_random_charts(user, seed):
    hooks, failures = random_chart(seed)
    with hook_runs(user) as runs:
        expected = play(user, runs, with_helm, hooks, failures)
        user.kubectl("delete", "jobs,pods,configmaps,secrets", "--all")
        eventually(lambda: not left(user))
        assert play(user, runs, with_us, hooks, failures) == expected
    assert expected[-1][1] or not left(user)


@pytest.mark.parametrize(("tool", "expected"), [(with_helm, ["a"]), (with_us, [])])
def test_an_unchanged_apply(user, tool, expected):
    objects = [config_map(), helm("a", "pre-upgrade")]
    with hook_runs(user) as runs:
        assert not (tool(user, "install", objects) or tool(user, "upgrade", objects))
        assert runs.taken() == expected


@pytest.mark.parametrize(("tool", "is_same"), [(with_helm, False), (with_us, True)])
def test_a_hook_with_a_key(user, tool, is_same):
    hook, uids = helm(secret(key="1"), "pre-install,pre-upgrade"), []
    for step in ("install", "upgrade"):
        assert not tool(user, step, [config_map(step=step), hook])
        uids.append(uid(user.live("secret/login")))
    assert (uids[0] == uids[1]) == is_same


@pytest.mark.parametrize(("tool", "expected"), [(with_helm, ["a"]), (with_us, ["a", "a"])])
def test_a_last_run(user, tool, expected):
    hook = helm("a", "pre-install,pre-upgrade", policy="hook-failed")
    with hook_runs(user) as runs:
        for step in ("install", "upgrade"):
            tool(user, step, [config_map(step=step), hook])
        assert runs.taken() == expected


def test_the_manual_lists_these_differences():
    section = (ROOT / "docs/deploying.md").read_text().partition("differ from Helm on purpose")[2]
    listed_there = re.findall(r"(?m)^- \*\*(.*?)\*\*", section.partition("\n#")[0])
    assert listed_there == list(DIFFERENCES) and all(map(globals().get, DIFFERENCES.values()))
