"""The plan is the whole truth: it shows every delete, and the server sees no other write.

LASTAPPLIED_PLANS=200 tries the seeds 0 to 199.
"""

import dataclasses
import os
import random

import pytest

from kubectl_lastapplied.cluster.http.kubeconfig import Connection
from kubectl_lastapplied.commands.opening import open_input
from kubectl_lastapplied.core.config.applyset_parent import parent_named
from kubectl_lastapplied.core.plan.options import ApplyOptions, RunOptions, WriteOptions
from kubectl_lastapplied.local.sources import Inputs
from kubectl_lastapplied.output.console import Console
from kubectl_lastapplied.plan.apply import ApplyPlanner
from kubectl_lastapplied.targets.query import Query
from tests.support.hooks import argo, helm
from tests.support.objects import config_map, port, secret, service
from tests.support.releases import release
from tests.support.rollbacks import SET, database, reader
from tests.support.writes import frozen, items

SEEDS = range(int(os.environ.get("LASTAPPLIED_PLANS", "4")))
VERBS = {
    "created": {"create"},
    "configured": {"patch"},
    "replaced": {"delete", "create"},
    "pruned": {"delete"},
    "unchanged": set(),
}


def some_release(chance):
    def version():
        return chance.choice("12")

    def policy():
        return chance.choice([None, "hook-succeeded", "before-hook-creation,hook-failed"])

    hashed, events = f"hashed-{version()}", "pre-install,pre-upgrade"
    optional = [
        frozen(version(), "fixed"),
        secret(**{f"key{version()}": version()}),
        argo(service(port(80 + int(version()))), wave=version()),
        helm("migrate", events, policy=policy()),
        helm(secret("migration-login", word=version()), events, -1, policy()),
        helm(config_map("report", a=version()), "post-install,post-upgrade", policy=policy()),
        argo("smoke", "PostSync", policy=chance.choice([None, "HookSucceeded"])),
    ]
    chosen = (each for each in optional if chance.random() < 0.6)
    return [config_map(a=version()), config_map(hashed), reader(hashed, version()), *chosen]


def writes_in(user, seen):
    """The writes that the server has carried out since the last call, by plural and name."""
    found = {}
    for event in user.lab.audit_log():
        ref, is_real = event.get("objectRef", {}), "dryRun" not in event["requestURI"]
        is_write = event["verb"] in ("create", "update", "patch", "delete") and is_real
        is_new = ref.get("namespace") == user.namespace and event["auditID"] not in seen
        if is_write and is_new and event["responseStatus"]["code"] < 300:
            seen.add(event["auditID"])
            found.setdefault((ref["resource"], ref["name"]), set()).add(event["verb"])
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_every_write_was_planned_and_every_planned_write_was_sent(user_with_kubelet, seed):
    user, chance, seen = user_with_kubelet, random.Random(seed), set()
    releases = [some_release(chance) for _ in range(3)]
    for objects in [*releases, releases[-1]]:
        flags = ("-f", user.file(objects), *SET, "--force", "--token", user.lab.audited_token)
        plan = user.run("plan", *flags, "-o=report", code=None).json
        assert writes_in(user, seen) == {}
        user.run("apply", *flags, "--wait", "--expect-plan", plan["digest"])
        planned = {
            (f"{item['kind'].lower()}s", item["name"]): verbs
            for item in plan["items"]
            if (verbs := VERBS[item["result"]] | ({"delete"} if item.get("deleted") else set()))
        }
        sent = writes_in(user, seen)
        records = {key for key in sent if key[1].partition(".")[0] == "shop"}
        assert {key: verbs for key, verbs in sent.items() if key not in records} == planned
        assert bool(records) == plan["changed"]


def test_a_hook_that_its_policy_deletes_is_shown(user):
    def objects(mode, policy="hook-succeeded"):
        return [config_map(mode=mode), helm(secret(word="x"), "pre-upgrade", policy=policy)]

    user.kubectl("apply", "-f", user.file(objects("a")))
    plan = user.run("plan", "-f", user.file(objects("b")), code=1).out
    assert plan.startswith("- delete    secret/login") and "1 to delete afterwards" in plan
    run = user.apply(objects("b"), "-o=report")
    assert items(run)["login"]["deleted"] and "delete policy" in run.err
    assert not user.live("secret/login")


def digest(user, *flags):
    return user.run("plan", "-f", "input.yaml", *SET, *flags, "-o=report", code=None).json["digest"]


def test_the_digest_covers_what_changes_how_much_is_destroyed(user):
    release(user, [config_map(a="1"), database()])
    user.file([config_map(a="1"), database()])
    assert digest(user) == digest(user, "--force", "--cascade=orphan")
    user.file([config_map(a="2"), database()])
    assert digest(user) == digest(user, "--cascade=orphan") != digest(user, "--force")
    user.file(config_map(a="1"))
    reviewed = digest(user, "--cascade=orphan")
    assert len({reviewed, digest(user), digest(user, "--cascade=background")}) == 3
    run = release(
        user, config_map(a="1"), "--cascade=background", "--expect-plan", reviewed, code=1
    )
    assert "nothing was written" in run.err and user.live("sts/db")


@pytest.mark.parametrize("flags", [("-n", "absent", *SET), ()], ids=["the run", "an object"])
def test_a_plan_that_failed_says_so_in_its_heading(user, flags):
    file = user.file([config_map(), config_map("bad", **{"not a key": "x"})])
    comment = user.run("plan", "-f", file, *flags, "-o=markdown", code=2)
    assert comment.lines[0].startswith("### Plan: failed")


def test_a_plan_holds_nothing_but_values(user, monkeypatch):

    release(user, [config_map("old"), config_map(a="1")])
    file = user.write("next.json", config_map(a="2"), helm("seed", "pre-upgrade", 0, "hook-failed"))
    monkeypatch.setenv("HOME", str(user.folder))
    connection, console = Connection(kubeconfig=user.env["KUBECONFIG"]), Console()
    session, manifests = open_input(connection, Query(inputs=Inputs((str(file),))), console)
    how = ApplyOptions(prune=True, applyset=parent_named("shop"))
    options = RunOptions(WriteOptions(), waits=True)
    plan = ApplyPlanner(session, manifests, manifests, how, options).plan()
    assert [type(each).__name__ for each in plan.operations] == [
        *("AddRevision", "ListKinds", "Stage", "Wait", "CleanUp", "Stage", "Wait"),
        *("Stage", "Wait", "UnlistKinds", "Stage", "Stage"),
    ]

    def check(value):
        assert not callable(value) and value is not session
        if dataclasses.is_dataclass(value):
            assert value.__dataclass_params__.frozen
            value = [getattr(value, each.name) for each in dataclasses.fields(value)]
        for each in value.values() if isinstance(value, dict) else ():
            check(each)
        for each in value if isinstance(value, list | tuple) else ():
            check(each)

    check(plan)
