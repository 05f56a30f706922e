"""`test` runs the test hooks of the current revision."""

import pytest

from tests.support.hooks import argo, helm, hook_runs, pod
from tests.support.objects import config_map
from tests.support.releases import SET, history, release
from tests.support.writes import items, live_map

TESTS = [
    helm("second", "test-success", 1),
    helm("first", "test", -1, "hook-succeeded"),
    argo(helm("third", "test", 2), "Skip"),
    helm(config_map("script"), "test", -2),
]


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


def test_tests_run_in_order_again_and_again_and_record_nothing(user):
    with hook_runs(user) as runs:
        release(user, [config_map(), *TESTS])
        revisions = history(user)
        assert runs.taken() == []
        for _ in range(2):
            user.run("test", SET)
            assert runs.taken() == ["first", "second", "third"]
        assert not user.live("pod/first") and user.live("pod/second") and live_map(user, "script")

        runs.failing.add("second")
        found = items(user.run("test", SET, "-o=report", code=1))
        assert found["second"]["error"]["code"] == "NotReady"
        assert runs.taken() == ["first", "second"]
        release(user, [config_map(), *TESTS], "--detailed-exitcode")
        user.run("status", SET)
        assert history(user) == revisions and runs.taken() == []
    user.run("delete", SET)
    assert not (user.live("pod/second") or live_map(user, "script"))


def test_no_tests_are_a_note_and_other_errors_exit_2(user):
    user.run("test", SET, code=2)
    release(user, config_map())
    assert "has no tests" in user.run("test", SET).err
    release(user, [config_map(), helm(pod("bad", containers=[]), "test")])
    user.run("test", SET, code=2)
    release(user, [config_map(a="1"), helm(config_map(a="2"), "test")])
    assert "a name of its own" in user.run("test", SET, code=2).err
    assert live_map(user)["data"] == {"a": "1"}
