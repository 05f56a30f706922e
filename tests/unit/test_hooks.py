"""Reading hook annotations, and choosing the hooks that a run owes."""

import json

import pytest

from kubectl_lastapplied.core.config.hooks import hook_of, runs_once, unread, wave_of, with_name
from kubectl_lastapplied.core.config.release_state import STATE, ReleaseState
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.hooks import Candidate, due_hooks, event_of, hash_of, name_of
from tests.support.hooks import annotated, argo, helm, pod
from tests.support.objects import claim, config_map, namespace, secret
from tests.support.running import job, plain

BOTH = "pre-install,pre-upgrade"


@pytest.mark.parametrize(
    ("obj", "times", "weight"),
    [
        (helm("a", " Pre-Install , post-upgrade", "-05"), {"pre-install", "post-upgrade"}, -5),
        (helm("a", "test-success"), {"pre-test"}, 0),
        (helm("a", "pre-install", ""), {"pre-install"}, 0),
        (argo("a", "PreSync", "+2"), {"pre-install", "pre-upgrade"}, 2),
        (argo("a", "SyncFail,Other"), {"fail-install", "fail-upgrade"}, 0),
        (argo("a", "PreSync,Skip"), set(), 0),
        (argo(helm("a", "no-such-event", 7), "PostSync"), {"ready-install", "ready-upgrade"}, 7),
    ],
)
def test_events_and_weights(obj, times, weight):
    assert (hook_of(obj).times, hook_of(obj).weight) == (times, weight)


@pytest.mark.parametrize(
    ("obj", "on_success", "on_failure"),
    [
        (helm("a", BOTH), False, False),
        (helm("a", BOTH, policy="before-hook-creation, hook-succeeded"), True, False),
        (helm("a", BOTH, policy="hook-failed"), False, True),
        (helm("a", BOTH, policy=""), False, False),
        (argo("a", "Sync", policy="HookSucceeded,HookFailed,"), True, True),
        (argo(helm("a", BOTH, policy="hook-succeeded"), "Sync"), True, False),
        (argo(helm("a", BOTH, policy="hook-succeeded"), "Sync", policy="HookFailed"), False, True),
    ],
)
def test_delete_policies(obj, on_success, on_failure):
    hook = hook_of(obj)
    assert (hook.is_deleted_on_success, hook.is_deleted_on_failure) == (on_success, on_failure)


@pytest.mark.parametrize(
    ("obj", "runs", "remark"),
    [
        (helm("a", "pre-install,pre-upgrad"), False, '"pre-upgrad", so it never runs'),
        (helm("a", "PreSync"), False, '"presync", so it never runs'),
        (helm("a", ""), False, ""),
        (helm("a", BOTH, "first"), True, '"first", which is no integer'),
        (helm("a", BOTH, policy="always"), True, '"always", which is ignored'),
        (argo("a", "Sync", "1_0"), True, '"1_0", which is no integer'),
        (argo("a", "Sync", ""), True, ""),
    ],
)
def test_mistakes_are_put_up_with(obj, runs, remark):
    hook, said = hook_of(obj), "".join(unread(obj))
    assert (bool(hook.times), hook.weight, hook.is_deleted_before_creation) == (runs, 0, True)
    assert remark in said and bool(said) == bool(remark)


def test_crd_install_marks_an_ordinary_object():
    assert hook_of(helm("a", "crd-install")) is None and wave_of(argo("a", wave="")) == 0


def test_which_hooks_run_once():
    objects = [
        helm(job("a"), BOTH),
        argo("a", "Sync"),
        helm(secret(), BOTH),
        argo(job("a"), wave=1),
        *(helm(plain("example.com/v1", kind, "a"), BOTH) for kind in ("TaskRun", "Backup")),
    ]
    assert [runs_once(each) for each in objects] == [True, True, False, False, True, False]


@pytest.mark.parametrize(
    ("metadata", "events", "name"),
    [
        ({"generateName": "migrate-"}, "PreSync", "migrate-9ea34cbe"),
        ({"generateName": "migrate-", "name": "own"}, "PreSync", "own"),
        ({"generateName": "migrate-"}, None, None),
    ],
)
def test_generate_name_names_a_hook(metadata, events, name):
    assert with_name(argo(pod("") | {"metadata": metadata}, events))["metadata"].get("name") == name


def test_a_hash_follows_a_secrets_keys_and_never_its_values():
    def hashed(**data):
        copy = {"kapp.k14s.io/original": json.dumps(secret(**data))}
        return hash_of(annotated(helm(secret(**data), BOTH), copy))

    assert hashed(key="one") == hashed(key="two") != hashed(other="one")


def candidate(config, condition):
    """`condition` is absent, same, changed or, for a Pod, failed."""
    live = config | {"status": {"phase": "Failed" if condition == "failed" else "Succeeded"}}
    is_changed = condition in ("absent", "changed")
    live = None if condition == "absent" else live
    return Candidate(Ref.of(config), config, live, hook_of(config), is_changed)


APP = config_map()
MIGRATE = helm("migrate", BOTH)
BACKUP = helm("backup", "pre-upgrade", policy="hook-succeeded")
SEED = helm("seed", "post-install")
GREET = helm("greet", "post-install", policy="hook-succeeded")
KEY = helm(secret("key"), "pre-install")
ACCOUNT = helm(plain("v1", "ServiceAccount", "account"), BOTH, policy="hook-succeeded")
OBJECTS = {
    each["metadata"]["name"]: each
    for each in (APP, claim(), namespace("home"), MIGRATE, BACKUP, SEED, GREET, KEY, ACCOUNT)
}
HASHES = {name_of(Ref.of(each)): hash_of(each) for each in OBJECTS.values()}
GOOD = ReleaseState(hooks=HASHES)
OTHER_MIGRATION = ReleaseState(hooks=HASHES | {name_of(Ref.of(MIGRATE)): "other"})
UNFINISHED_INSTALL, UNFINISHED_UPGRADE = (
    ReleaseState(e, None, HASHES) for e in ("install", "upgrade")
)


@pytest.mark.parametrize(
    ("state", "objects", "event", "due"),
    [
        (None, "settings:absent home:same migrate:same backup:absent", "install", "migrate"),
        (
            GOOD,
            "settings:changed migrate:same backup:absent seed:same",
            "upgrade",
            "migrate backup",
        ),
        (GOOD, "settings:same migrate:absent backup:absent account:absent", "upgrade", ""),
        (GOOD, "settings:changed key:changed", "upgrade", ""),
        (OTHER_MIGRATION, "settings:same migrate:same backup:absent", "upgrade", "migrate"),
        (
            OTHER_MIGRATION,
            "settings:same migrate:same account:absent",
            "upgrade",
            "migrate account",
        ),
        (
            ReleaseState(),
            "settings:same migrate:same backup:absent seed:absent",
            "upgrade",
            "backup",
        ),
        (UNFINISHED_UPGRADE, "settings:same migrate:same seed:absent", "upgrade", "migrate"),
        (UNFINISHED_INSTALL, "settings:same greet:absent backup:absent", "install", "greet"),
        (UNFINISHED_INSTALL, "settings:same key:changed", "install", ""),
        (UNFINISHED_INSTALL, "settings:same key:absent", "install", "key"),
        (None, "settings:same migrate:same seed:same greet:absent key:changed", "upgrade", ""),
        (None, "settings:same migrate:failed backup:absent", "upgrade", "migrate backup"),
        (None, "settings:same seed:failed greet:absent backup:absent", "upgrade", "backup"),
        (GOOD, "settings:same migrate:same account:changed", "upgrade", "migrate account"),
        (GOOD, "settings:absent key:changed seed:same", "install", "seed"),
        (None, "settings:absent data:same key:absent backup:absent", "install", "key"),
        (ReleaseState(), "settings:absent data:same key:absent", "install", "key"),
        (GOOD, "settings:absent data:same key:absent", "upgrade", ""),
        (None, "settings:absent data:same seed:same backup:absent", "upgrade", "backup"),
        (None, "data:same greet:absent", "upgrade", ""),
        (None, "settings:same seed:absent greet:absent key:changed", "upgrade", ""),
    ],
)
def test_the_event_and_the_hooks_that_are_due(state, objects, event, due):
    pairs = (each.split(":") for each in objects.split())
    candidates = [candidate(OBJECTS[name], condition) for name, condition in pairs]
    assert event_of(candidates, state) == event
    found = due_hooks(candidates, event, state, prunes=False)
    assert [each.ref.name for each in candidates if found.get(each.name)] == due.split()


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        *((each, True) for each in ("post-install", "pre-upgrade", "post-upgrade")),
        ("pre-install", True),
        *((each, False) for each in (BOTH, "post-install,post-upgrade", "test")),
    ],
)
def test_the_hooks_for_which_an_install_has_to_be_remembered(events, expected):
    assert hook_of(helm("a", events)).depends_on_event is expected


def test_a_prune_is_a_change():
    candidates = [candidate(APP, "same"), candidate(MIGRATE, "same")]
    assert list(due_hooks(candidates, "upgrade", GOOD, prunes=True)) == [name_of(Ref.of(MIGRATE))]


@pytest.mark.parametrize(("text", "advice"), [("{", "remove it"), ('{"version":2}', "upgrade")])
def test_a_state_that_cannot_be_read_is_refused(text, advice):
    with pytest.raises(Failure, match=advice):
        ReleaseState.on(annotated(secret(), {STATE: text}))
