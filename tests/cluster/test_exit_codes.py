"""The table of exit codes, and that nothing else can produce a special one."""

import json
import os
import signal
import sys
import threading

import pytest

from tests.support.objects import config_map, workload
from tests.support.proxy import Proxy


@pytest.mark.parametrize(
    ("flags", "changed", "unchanged"),
    [
        ([], 0, 0),
        (["--fail-when-unchanged"], 0, 2),
        (["--fail-when-unchanged=125"], 0, 125),
        (["--detailed-exitcode"], 2, 0),
    ],
)
def test_writing_commands_tell_changed_from_unchanged(user, flags, changed, unchanged):
    user.apply(config_map(colour="blue"), *flags, code=changed)
    user.apply(config_map(colour="blue"), *flags, code=unchanged)
    files = [config_map(colour="green"), config_map("other")]
    user.apply(files, *flags, code=changed)
    files[1] = config_map("other", a="1")
    user.run("set", "-f", user.file(files), *flags, code=changed)
    user.run("set", "-f", user.file(files), *flags, code=unchanged)


def test_a_failure_in_part_outranks_changed_and_unchanged(user):
    files = [config_map(), workload(replicas=-1)]
    assert user.apply(files, "--detailed-exitcode", code=1).lines == ["configmap/settings created"]
    assert "unchanged" in user.apply(files, "--fail-when-unchanged", code=1).out


def test_the_code_passes_through_kubectl(user):
    file = user.file(config_map())
    user.kubectl("lastapplied", "apply", "-f", file, "--detailed-exitcode", code=2)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("aply -f input.yaml --detailed-exitcode", 1),
        ("apply --detailed-exitcode", 1),
        ("apply --detailed-exitcode -f", 1),
        ("apply -f input.yaml --detailed-exitcode --bogus", 1),
        ("apply -f input.yaml --detailed-exitcode -o xml", 1),
        ("apply -f input.yaml --detailed-exitcode --fail-when-unchanged", 1),
        ("apply -f input.yaml --fail-when-unchanged=0", 1),
        ("apply -f input.yaml --fail-when-unchanged=1", 1),
        ("apply -f input.yaml --fail-when-unchanged=126", 1),
        ("apply -f input.yaml --fail-when-unchanged 3", 1),
        ("apply -f input.yaml --fail-when-unchanged -l no=match", 1),
        ("apply -f absent.yaml --fail-when-unchanged", 1),
        ("apply -f empty.yaml --fail-when-unchanged", 1),
        ("set -f - --fail-when-unchanged", 1),
        ("forget cm/settings --detailed-exitcode", 1),
        ("view", 1),
        ("diff", 2),
        ("diff -f input.yaml --bogus", 2),
        ("diff -f empty.yaml", 2),
        ("diff -f input.yaml --context absent", 2),
        ("-n default diff -f input.yaml", 2),
        ("audit --check bogus", 2),
    ],
)
def test_a_usage_error_or_empty_input_is_one_line_and_a_plain_failure(user, words, code):
    user.file(config_map())
    user.write("empty.yaml", "# nothing\n---\n")
    run = user.run(*words.split(), code=code)
    assert run.out == "" and run.err.startswith("error: ") and run.err.count("\n") == 1


CRASH = """
import sys
from kubectl_lastapplied.__main__ import main
from kubectl_lastapplied.targets.query import Query

def crash(*_):
    raise {error}("dummy-secret")

Query.manifests = crash
{also}
main()
"""


@pytest.mark.parametrize(
    ("error", "also"),
    [("KeyError", ""), ("SystemExit", ""), ("KeyError", "sys.modules['typer'] = None")],
    ids=["bug", "exit", "broken-installation"],
)
@pytest.mark.parametrize(("words", "code"), [("apply --detailed-exitcode", 1), ("diff", 2)])
def test_a_crash_is_a_plain_failure_that_quotes_nothing(user, error, also, words, code):
    program = CRASH.format(error=error, also=also)
    command = [sys.executable, "-c", program, *words.split(), "-f", user.file(config_map())]
    with user.start(*command, env={"LASTAPPLIED_TRACEBACK": ""}) as process:
        err = process.communicate()[1].decode()
    assert process.returncode == code
    assert err.startswith("error: internal error") and err.count("\n") == 1 and "dummy" not in err


@pytest.mark.parametrize(("words", "code"), [("apply --detailed-exitcode", 1), ("diff", 2)])
def test_output_that_nobody_reads_is_a_failure_and_does_not_stop_the_work(user, words, code):
    reader, writer = os.pipe()
    os.close(reader)
    file = user.file([config_map("first"), config_map("second")])
    with user.start("kubectl-lastapplied", *words.split(), "-f", file, stdout=writer) as process:
        os.close(writer)
        assert process.communicate()[1] == b""
    assert process.returncode == code
    assert (user.live("cm/second") is None) == (words == "diff")


@pytest.mark.parametrize("words", ["apply --detailed-exitcode", "diff"])
def test_ctrl_c_is_130_with_a_report_even_while_a_request_hangs(user, words):
    arrived, released = threading.Event(), threading.Event()

    def hang(exchange):
        if "/configmaps" in exchange.path:
            arrived.set()
            released.wait()
            exchange.drop()

    with Proxy(user.lab, hang) as proxy:
        flags = ["-f", user.file(config_map()), "-s", proxy.url, "-o=report"]
        with user.start("kubectl-lastapplied", *words.split(), *flags) as process:
            try:
                assert arrived.wait(120)
                process.send_signal(signal.SIGINT)
                out, err = process.communicate(timeout=120)
            finally:
                released.set()
                process.kill()
    assert (process.returncode, err) == (130, b"error: interrupted\n")
    assert json.loads(out)["error"]["code"] == "Interrupted"
