"""Hooks together with what else a chart has: scripts, keep marks, CRDs and other failures."""

import copy
import secrets

import pytest

from tests.support.hooks import SET, annotated, argo, helm, hook_runs, pod
from tests.support.objects import CustomKind, config_map, secret
from tests.support.proxy import Proxy
from tests.support.running import job, plain, running
from tests.support.user import eventually
from tests.support.writes import deny, map_path, meddle

WITH_AND_WITHOUT_A_SET = pytest.mark.parametrize("flags", [SET, ()], ids=["set", "no set"])
BOTH = "pre-install,pre-upgrade"
BROKEN = plain("v1", "Service", "broken", spec={"ports": [{"port": 0}]})
SEED, MIGRATE = helm("seed", "post-install"), helm("migrate", "pre-upgrade")


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


@pytest.fixture
def runs(user):
    with hook_runs(user) as found:
        yield found


@WITH_AND_WITHOUT_A_SET
def test_a_changed_script_runs_its_hook_even_after_a_failure_in_between(user, runs, flags):
    def release(sql):
        script = helm(config_map("sql", text=sql), BOTH, -1)
        return [config_map(), script, helm("backup", BOTH), helm("migrate", BOTH, 1)]

    user.apply(release("one"), *flags)
    runs.taken()
    runs.failing = {"backup"}
    user.apply(release("two"), *flags, code=1)
    runs.failing = set()
    user.apply(release("two"), *flags)
    user.apply(release("two"), *flags, "--detailed-exitcode")
    assert runs.taken() == ["backup", "backup", "migrate"]


def test_a_keep_mark_does_not_hide_that_a_hook_is_owed(user, runs):
    marked = annotated(helm("second", "post-upgrade", 1), {"helm.sh/resource-policy": "keep"})
    hooks = [helm("first", "post-upgrade"), marked]
    for version, failing in (("1", ()), ("2", ()), ("3", ("first",)), ("3", ())):
        runs.failing = set(failing)
        user.apply([config_map(v=version), *hooks], code=len(failing))
    assert runs.taken() == ["first", "second", "first", "first", "second"]


def test_a_hook_that_shares_its_name_is_refused(user):
    copied = helm(secret(key="v"), BOTH, policy="hook-succeeded")
    for twins in (
        [secret(key="v"), copied],
        [helm("db", "pre-install"), helm("db", BOTH)],
    ):
        assert "a name of its own" in user.apply([config_map(), *twins], code=1).err
    assert not user.live("cm/settings")
    user.apply([secret(key="v"), copied], "--no-hooks")
    assert user.live("secret/login")


def test_a_suspended_hook_has_not_run(user):
    hook = helm(job("migrate", suspend=True), BOTH, policy="hook-succeeded")
    assert "suspended" in user.apply([config_map(), hook], "--timeout=1s", code=1).err
    assert user.live("job/migrate") and not user.live("cm/settings")


def test_a_hook_that_is_still_at_work_stays_when_another_object_fails(user, runs):
    hooks = [argo(each, "Sync", policy="HookSucceeded") for each in ("migrate", secret())]
    with runs.holding("migrate"):
        user.apply([*hooks, BROKEN], *SET, code=1)
        assert user.live("pod/migrate") and user.live("secret/login")


def test_the_second_run_of_a_hook_may_be_refused(user, runs):
    hook = argo("check", "PreSync,PostSync", policy="HookFailed")

    def refuse(exchange):
        if exchange.is_write and "/pods" in exchange.path and runs.started:
            deny(exchange)

    with Proxy(user.lab, refuse) as proxy:
        run = user.apply([hook, config_map()], *SET, "-s", proxy.url, code=1)
    assert "denied by policy" in run.err and "internal error" not in run.err


def test_a_plan_holds_when_the_last_run_of_its_hook_is_cleaned_up(user, runs):
    user.apply([config_map(v="1"), helm("migrate", BOTH)], *SET)
    file = user.file([config_map(v="2"), helm("migrate", BOTH)])
    user.run("plan", "-f", file, *SET, "--digest-file=digest", code=None)
    user.kubectl("delete", "pod/migrate")
    digest = (user.folder / "digest").read_text().strip()
    user.run("apply", "-f", file, *SET, "--expect-plan", digest)
    assert runs.taken() == ["migrate", "migrate"]


@WITH_AND_WITHOUT_A_SET
def test_a_move_to_a_new_api_version_is_an_upgrade(user, runs, flags):
    def hooks():
        return [SEED, MIGRATE, helm(secret(key=secrets.token_hex(8)), "pre-install")]

    kind = CustomKind()
    user.apply([kind.definition, kind.resource(), *hooks()], *flags)
    key, definition = user.live("secret/login"), copy.deepcopy(kind.definition)
    versions = definition["spec"]["versions"]
    versions.append(versions[0] | {"name": "v2", "storage": False})
    user.apply([definition, kind.resource() | {"apiVersion": f"{kind.group}/v2"}, *hooks()], *flags)
    assert runs.taken() == ["seed", "migrate"] and user.live("secret/login") == key


@WITH_AND_WITHOUT_A_SET
def test_a_cluster_wide_resource_is_awaited_when_a_hook_has_installed_its_crd(user, runs, flags):
    kind, crds = CustomKind(), "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    kind.definition["spec"]["scope"] = "Cluster"
    installs = [lambda: user.lab.request("POST", crds, kind.definition)]

    def install(exchange):
        if exchange.is_write and "/pods" in exchange.path and installs:
            installs.pop()()
            eventually(lambda: user.read(f"/apis/{kind.group}/v1/kettles"))

    release = [helm("crds", BOTH), kind.resource(), argo("smoke", "PostSync"), SEED]
    unready = ("--wait", "--timeout=3s", "--ready-when", "Kettle:spec.phase=Up")
    with Proxy(user.lab, install) as proxy:
        run = user.apply(release, *flags, *unready, "-s", proxy.url, code=1)
    assert "office: not ready" in run.err and "smoke" not in runs.taken()
    user.apply(release, *flags)
    assert runs.taken() == ["crds", "seed", "smoke"]


@WITH_AND_WITHOUT_A_SET
def test_an_object_that_is_going_away_does_not_make_an_upgrade(user, runs, flags):
    release = [config_map(), config_map("held", {"finalizers": ["example.com/x"]}), SEED, MIGRATE]
    runs.failing = {"seed"}
    user.apply(release, *flags, "--rollback-on-failure", "--timeout=3s", code=1)
    runs.failing = set()
    runs.taken()
    user.apply(release, *flags, code=1)
    meddle(user, map_path(user, "held"), {"metadata": {"finalizers": None}})
    user.apply(release, *flags)
    assert runs.taken() == ["seed"]


@WITH_AND_WITHOUT_A_SET
def test_a_failed_install_hook_that_was_skipped_does_not_return(user, runs, flags):
    runs.failing = {"seed"}
    user.apply([config_map(), SEED, MIGRATE], *flags, code=1)
    user.apply([config_map(), SEED, MIGRATE], *flags, "--no-hooks")
    user.apply([config_map(v="2"), SEED, MIGRATE], *flags)
    assert runs.taken() == ["seed", "migrate"]


def test_a_changed_wave_is_awaited_though_the_next_is_unchanged(user, runs):
    later = [argo(config_map(), wave=1), helm(pod("tell"), "post-upgrade")]
    user.apply([running("web"), *later])
    run = user.apply([running("web", "never"), *later], "--timeout=2s", code=1)
    assert "not ready after 2s" in run.err and runs.taken() == []
