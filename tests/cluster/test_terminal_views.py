"""The three-way diff, drift and the audit in a narrow terminal."""

import contextlib
import os
import pty
import re
import termios

import pytest

from tests.support.by_hand import patch
from tests.support.objects import config_map, workload

COLOUR = re.compile(r"\x1b\[[0-9;]*m")
SETTINGS = "".join(f"option{number} = {number}\n" for number in range(40))


def on_terminal(user, *arguments, columns=80, env=None):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    shown = b""
    with user.start("kubectl-lastapplied", *arguments, env=env, stdout=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
        os.close(ours)
        assert process.wait() == 1, process.stderr.read()
    return shown.decode().replace("\r\n", "\n")


@pytest.fixture
def drifted(user):
    long_name = "sidecar-" + "x" * 50
    container = {"name": long_name, "args": ["https://example.invalid/" + "path/" * 30]}
    user.apply([workload(container=container), config_map(conf=SETTINGS, motd="hello")])
    change = {"name": long_name, "args": ["--quiet"]}
    patch(user, "deploy/shop", {"spec": {"template": {"spec": {"containers": [change]}}}})
    data = {"conf": SETTINGS.replace("= 30", "= off"), "motd": "\x1b[2Jgone\nand\x1b[H more"}
    patch(user, "cm/settings", {"data": data})


@pytest.mark.parametrize("command", ["diff --three-way", "diff --drift", "audit"])
def test_it_fits_and_others_text_cannot_steer_the_terminal(user, drifted, command):
    shown = on_terminal(user, *command.split(), "-f", "input.yaml")
    plain = COLOUR.sub("", shown)
    assert plain != shown and "\x1b" not in plain
    assert max(len(line) for line in plain.splitlines() if not line.startswith("  $")) <= 80
    assert "kubectl-patch" in plain and ".args[0]" in plain


def test_a_long_text_is_shown_by_its_changed_lines(user, drifted):
    shown = on_terminal(user, "diff", "--drift", "cm/settings", env={"NO_COLOR": "1"})
    assert [line.strip() for line in shown.splitlines()[2:7]] == [
        "~ changed   data.conf",
        "last applied  (40 lines)",
        "live          (as last applied, except)",
        "- option30 = 30",
        "+ option30 = off",
    ]
