"""--logs, read from a stand-in for the kubelet through the real API server."""

import pytest

from dev.lab.logs import log_server
from tests.support.hooks import applying, finished, helm, hook_runs, pod
from tests.support.objects import config_map, secret
from tests.support.releases import SET, release
from tests.support.running import job, running
from tests.support.user import eventually

KEY = "-----BEGIN DUMMY-----\nZHVtbXkta2V5LWxpbmU\n-----END DUMMY-----\n"


@pytest.fixture
def logs(user_with_controllers):
    """Each log, by the start of its pod's name and whether it is the previous run's."""
    user, found = user_with_controllers, {}

    def log_of(name, is_previous):
        return found.get((name.partition("-")[0], is_previous))

    with log_server(user.lab, user.namespace, log_of):
        yield found


def on_node(user, obj):
    spec = obj["spec"].get("template", obj)["spec"]
    spec.update(nodeName=user.namespace, terminationGracePeriodSeconds=0)
    return obj


def printed(run):
    return [line.partition("] ")[2] for line in run.err.splitlines() if line.startswith("[pod/")]


def test_a_hooks_log_is_followed_masked_and_read_before_its_deletion(user_with_controllers, logs):
    user = user_with_controllers
    hook = helm(on_node(user, job("migrate")), "pre-install", policy="hook-succeeded")
    objects = [secret(password="dummy-word", key=KEY), hook]
    logs["migrate", False] = b"step 1\nwith dummy-"
    with (
        hook_runs(user) as runs,
        runs.holding("migrate") as go_on,
        applying(user, "app.json", objects, "--logs") as process,
    ):
        first = next(line for line in process.stderr if line.startswith(b"[pod/"))
        assert first.startswith(b"[pod/migrate-") and first.endswith(b"/main] step 1\n")
        logs["migrate", False] += b"word\r\nkey: ZHVtbXkta2V5LWxpbmU\n\x1b[2J\xffend"
        go_on()
        run = finished(process)
    assert printed(run) == ["with ***", "key: ***", "\\x1b[2J\ufffdend"]
    assert not user.live("job/migrate")


def test_a_crash_shows_the_end_of_its_previous_run_only_when_asked(user_with_kubelet, logs):
    user = user_with_kubelet
    logs["web", True] = b"".join(b"line %d\n" % number for number in range(100))
    crashing = on_node(user, running("web", "crash", replicas=2))
    assert printed(user.apply(crashing, "--wait", "--timeout=3s", code=1)) == []
    run = user.apply(crashing, "--wait", "--timeout=1s", "--logs", code=1)
    assert printed(run) == [f"line {number}" for number in range(80, 100)]


def test_a_long_log_is_cut_and_an_unreadable_one_is_a_note(user_with_kubelet, logs):
    user = user_with_kubelet
    eventually(lambda: user.live("serviceaccount/default"))
    logs["loud", False] = (b"x" * 3000 + b"\n") * 1000 + b"the cause\n"
    hooks = [helm(on_node(user, pod(name)), "pre-install") for name in ("loud", "mute")]
    run = user.apply([config_map(), *hooks], "--logs", "--warnings-as-errors")
    assert len(printed(run)) == 87 + 20 and printed(run)[-1] == "the cause"
    assert max(map(len, printed(run))) == 2002
    assert run.err.count("pod/mute in " + user.namespace + ": no log") == 1


def test_a_test_masks_the_releases_secrets_and_those_its_pod_names(user_with_kubelet, logs):
    user = user_with_kubelet
    eventually(lambda: user.live("serviceaccount/default"))
    user.apply(secret("theirs", token="dummy-token"))
    smoke = pod("smoke", "fails", volumes=[{"name": "v", "secret": {"secretName": "theirs"}}])
    release(user, [secret(password="dummy-word"), helm(on_node(user, smoke), "test")])
    logs["smoke", False] = b"dummy-word dummy-token\n"
    assert printed(user.run("test", SET, "--logs", code=1)) == ["*** ***"]
