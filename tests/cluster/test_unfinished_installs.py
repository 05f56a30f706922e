"""Without an ApplySet, an install stays one until it has succeeded."""

import itertools
import json
import signal

import pytest

from dev.lab.binaries import ROOT
from tests.support.cutting import cut_short
from tests.support.hooks import SET, argo, helm, hook_runs, pod
from tests.support.objects import claim, config_map, namespace, secret
from tests.support.proxy import Proxy
from tests.support.running import plain
from tests.support.user import User, eventually
from tests.support.writes import deny

LABEL = "kubectl-lastapplied/unfinished-install"
TIDY = "hook-succeeded,hook-failed"
HOOKS = [helm("seed", "post-install", policy=TIDY), helm("migrate", "pre-upgrade", policy=TIDY)]
BROKEN = plain("v1", "Service", "broken", spec={"ports": [{"port": 0}]})


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


@pytest.fixture
def runs(user):
    with hook_runs(user) as found:
        yield found


def release(version=1):
    return [config_map(version=str(version)), *HOOKS]


def records(user, home=None):
    path = f"/api/v1/namespaces/{home or user.namespace}/configmaps?labelSelector={LABEL}"
    return user.read(path)["items"]


@pytest.mark.parametrize("flags", [(), ("--server-side",), ("--keep-comments", "--keep-drift")])
def test_the_retry_of_a_failed_install_runs_the_hook_that_deletes_itself(user, runs, flags):
    runs.failing = {"seed"}
    for _ in range(2):
        user.apply(release(), *flags, code=1)
    assert user.live("cm/settings") and not user.live("pod/seed") and len(records(user)) == 1
    first = user.version("cm/settings")

    runs.failing = set()
    assert "pod/seed" in user.run("plan", "-f", "input.yaml", *flags, code=None).out
    run = user.apply(release(), *flags)
    assert "continues an unfinished install" in run.err and len(run.lines) == 3
    assert runs.taken() == ["seed"] * 3 and not records(user)
    assert user.version("cm/settings") == first

    user.apply(release(2), *flags)
    assert runs.taken() == ["migrate"]


def test_a_retry_with_other_objects_and_a_renamed_hook_is_still_the_install(user, runs):
    user.apply([*release(), BROKEN], code=1)
    user.apply([config_map(), secret(), BROKEN, helm("seed-2", "post-install"), HOOKS[1]], code=1)
    assert runs.taken() == [] and len(records(user)) == 1
    user.apply([secret(key="2"), config_map("new"), helm("seed-3", "post-install"), HOOKS[1]])
    assert runs.taken() == ["seed-3"] and not records(user)


def test_a_retry_gets_a_pre_install_hook_that_was_added(user, runs):
    user.apply([config_map(), BROKEN, helm("first", "pre-install")], code=1)
    user.apply([config_map(), helm("first", "pre-install"), helm("second", "pre-install")])
    assert runs.taken() == ["first", "first", "second"]


@pytest.mark.parametrize("by", ["a run without hooks", "kubectl"])
def test_once_another_run_has_built_on_it_no_hook_of_either_event_is_skipped(user, runs, by):
    user.apply([*release(), BROKEN], code=1)
    if by == "kubectl":
        user.kubectl("apply", "-f", user.file([config_map(version="1"), HOOKS[1]]))
        eventually(runs.taken)
    else:
        user.apply(config_map(version="2"))
    user.apply([*release(3), helm("welcome", "post-install")])
    assert runs.taken() == ["migrate", "seed"] and not records(user)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGINT])
def test_an_install_that_is_cut_at_any_write_gets_its_hook(user, fault):
    seed = helm(plain("v1", "ServiceAccount", "seed"), "post-install", policy=TIDY)
    hooks = [seed, helm(secret("up"), "pre-upgrade")]
    for position in itertools.count():
        own = User(user.lab, user.folder / str(position))
        file, seeds = own.file([config_map("a"), config_map("b"), *hooks]), []
        if not cut_short(own, position, fault, "apply", "-f", file):
            break

        def watch(exchange, seeds=seeds):
            seeds += [exchange.command] if "/serviceaccounts" in exchange.path else []

        with Proxy(user.lab, watch) as proxy:
            own.run("apply", "-f", file, "-s", proxy.url)
        # The write that deletes the record ends the install.
        assert ("DELETE" in seeds) == (position < 5) == (not own.live("secret/up"))
        assert not own.live("sa/seed") and not records(own)
    assert position == 6


def test_an_install_hook_that_is_absent_does_not_run_on_an_upgrade(user, runs):
    seed = helm("seed", "post-install")
    run = user.apply([config_map(), seed], "-o=json")
    assert LABEL not in run.out and not records(user)
    user.kubectl("delete", "pod/seed")
    user.apply([config_map(v="2"), seed, helm("added", "post-install")])
    assert runs.taken() == ["seed"]


def test_another_application_in_the_namespace_is_not_affected(user, runs):
    other = [secret(), helm("other-seed", "post-install"), helm("other-up", "pre-upgrade")]
    user.apply(other)
    user.apply([*release(), BROKEN], code=1)
    user.apply(other)
    user.apply([*other, config_map(version="1")])
    assert runs.taken() == ["other-seed", "other-up"] and len(records(user)) == 1


def test_a_run_that_selects_a_part_leaves_the_other_hooks_owed(user, runs):
    part = {"labels": {"part": "one"}}
    greet = pod("greet")
    greet["metadata"] |= part
    objects = [config_map(metadata=part), helm(greet, "post-install"), *HOOKS]
    user.apply([*objects, BROKEN], code=1)
    user.apply(objects, "-l", "part=one")
    assert runs.taken() == ["greet"]
    user.apply(objects)
    assert "seed" in runs.taken() and not records(user)


def test_input_with_none_of_the_recorded_hooks_skips_none_of_its_own(user, runs):
    user.apply([config_map(), HOOKS[0], BROKEN], code=1)
    user.apply([config_map(v="2"), HOOKS[1], helm("seed-2", "post-install")])
    assert runs.taken() == ["migrate", "seed-2"] and not records(user)


def test_an_install_that_failed_without_its_hooks_is_unfinished_too(user, runs):
    user.apply([*release(), BROKEN], "--no-hooks", code=1)
    user.apply(release())
    assert runs.taken() == ["seed"]


def test_a_set_takes_the_install_over(user, runs):
    user.apply([*release(), BROKEN], code=1)
    runs.failing = {"seed"}
    user.apply(release(), *SET, code=1)
    runs.failing = set()
    user.apply(release(), *SET)
    assert runs.taken() == ["seed", "seed"] and not records(user)


def test_an_undo_takes_the_record_only_with_the_last_object(user, runs):
    runs.failing = {"seed"}
    run = user.apply(release(), "--rollback-on-failure", code=1)
    assert not records(user) and "unfinished-install" not in run.out + run.err

    user.apply([claim(), *release()], "--undo-file=undo.jsonl", code=1)
    user.run("undo", "undo.jsonl")
    assert user.live("pvc/data") and not user.live("cm/settings") and records(user)
    runs.failing = set()
    user.apply([claim(), *release()], "--undo-file=retry.jsonl")
    user.run("undo", "retry.jsonl")
    assert runs.taken() == ["seed"] * 3 and not records(user)


def test_the_record_goes_into_a_namespace_that_the_input_creates(user):
    home = f"{user.namespace}-new"
    inside = {"namespace": home}
    objects = [config_map(metadata=inside), helm(secret(metadata=inside), "post-install")]
    file = user.file([*objects, namespace(home)])
    for dry in ("--dry-run=client", "--dry-run=server"):
        assert len(user.run("apply", "-f", file, dry).lines) == 3
    user.run("plan", "-f", file, "--digest-file=digest", code=None)
    digest = (user.folder / "digest").read_text().strip()
    with Proxy(user.lab, lambda e: e.is_write and "/secrets" in e.path and deny(e)) as proxy:
        user.run("apply", "-f", file, "--expect-plan", digest, "-s", proxy.url, code=1)
    assert len(records(user, home)) == 1
    user.run("apply", "-f", file)
    assert user.live("secret/login", "-n", home) and not records(user, home)


def test_the_record_waits_for_the_wave_that_makes_its_namespace(user):
    home, inside = f"{user.namespace}-new", {"namespace": f"{user.namespace}-new"}
    objects = [config_map(metadata=inside), helm(secret(metadata=inside), "post-install")]
    user.apply([argo(namespace(home), "Sync", -1), *objects])
    assert user.live("secret/login", "-n", home)

    def make_namespace(exchange):
        if exchange.is_write and "/secrets" in exchange.path and not user.live(f"ns/{home}2"):
            user.kubectl("create", "namespace", f"{home}2")

    objects = [config_map(metadata={"namespace": f"{home}2"}), helm(secret("up"), "post-install")]
    with Proxy(user.lab, make_namespace) as proxy:
        user.apply([argo(secret(), "Sync", -1), *objects], "-s", proxy.url)
    assert user.live("secret/up")


def test_a_retry_gets_on_though_it_cannot_write_the_record(user, runs):
    user.apply([*release(), BROKEN], code=1)
    path = f"/configmaps/{records(user)[0]['metadata']['name']}"
    refusals = [deny]

    def refuse(exchange):
        if exchange.is_write and path in exchange.path and refusals:
            refusals.pop()(exchange)

    with Proxy(user.lab, refuse) as proxy:
        assert "is not recorded" in user.apply(release(2), "-s", proxy.url).err
    assert runs.taken() == ["seed"] and not records(user)


def test_the_record_takes_no_place_in_a_quota_that_the_input_needs(user):
    eventually(lambda: user.live("cm/kube-root-ca.crt"))
    user.kubectl("create", "quota", "tight", "--hard=count/configmaps=2")
    eventually(lambda: user.live("resourcequota/tight")["status"].get("used"))
    assert "without --applyset" in user.apply(release(), code=1).err
    assert not user.live("cm/settings")
    assert "is not recorded" in user.apply([config_map(), HOOKS[1]]).err
    assert user.live("cm/settings")


def test_undoing_an_earlier_attempt_leaves_the_record_to_the_later_one(user, runs):
    user.apply([*release(), BROKEN], "--undo-file=undo.jsonl", code=1)
    user.apply([*release(), secret(), BROKEN], code=1)
    user.run("undo", "undo.jsonl")
    user.apply([*release(), secret()])
    assert runs.taken() == ["seed"]


def test_no_other_command_shows_or_prunes_the_record(user):
    user.apply([*release(), BROKEN], code=1)
    user.apply(config_map(), "--prune", "--all")
    for command in (["export", "configmaps"], ["view", "configmaps", "--all"], ["audit", "cm"]):
        run = user.run(*command, code=None)
        assert "unfinished-install" not in run.out + run.err
    assert records(user)


def test_the_rights_that_the_record_needs(user):
    hooks = [helm(secret("seed"), "post-install"), helm(secret("up"), "pre-upgrade")]
    objects, viewer = [secret(), *hooks], "--context=viewer"
    user.grant("get,create,patch", "secrets")
    for verbs in ("list,get", "create,patch"):
        for flags in ([], ["--dry-run=server"]):
            assert "without --applyset" in user.apply(objects, viewer, *flags, code=1).err
        assert not user.live("secret/login")
        user.grant(verbs, "configmaps")

    assert "not deleted" in user.apply(objects, viewer).err
    assert user.live("secret/seed") and "data" not in records(user)[0]
    user.apply(objects, viewer)
    assert user.live("secret/up")

    user.grant("get,create,patch", "secrets", to="other")
    user.apply([secret(key="2"), *hooks], "--context=other")
    assert user.live("secret/login")["data"]


def test_a_stored_record_opens_and_a_newer_one_is_refused(user):
    user.kubectl("create", "namespace", "installing")
    stored = json.loads((ROOT / "tests/samples/install-record-v1.json").read_text())
    here, seed = ("-n", "installing"), helm(secret("seed"), "post-install")
    user.apply(config_map(), *here)
    user.kubectl("create", "-f", user.file(stored | {"data": {"version": "2"}}))
    assert "upgrade the plugin" in user.apply([config_map(), seed], *here, code=1).err
    user.kubectl("replace", "-f", user.file(stored))
    assert "continues" in user.apply([config_map(), seed], *here).err
    assert user.live("secret/seed", *here) and not records(user, "installing")
