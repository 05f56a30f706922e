"""What the tests of an installed copy have in common."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from dev.lab.binaries import ROOT, program
from kubectl_lastapplied import __version__
from tests.support.objects import config_map

TOOLS = Path(sys.executable).parent


def succeed(*command, cwd=None, **variables):
    """With this machine's settings, since installers need to reach their package index."""
    env = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    run = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
    return run.stdout


def make(*arguments, **variables):
    """With the tools that the tests run from, which make must not reinstall under them."""
    as_it_is = (f"BIN={TOOLS}", "--old-file=.venv/.dist")
    return succeed("make", "-C", ROOT, *as_it_is, *arguments, MAKEFLAGS="", **variables)


def confine_path(user, plugin_folder):
    """Leaves the user the installed plugin, kubectl and a few utilities, and no Python."""
    tools = user.folder / "tools"
    tools.mkdir()
    (tools / "kubectl").symlink_to(program("kubectl"))
    for name in ("cat", "env", "git", "sed"):
        (tools / name).symlink_to(shutil.which(name))
    user.env["PATH"] = f"{plugin_folder}{os.pathsep}{tools}"


def use_every_command(user):
    def plugin(*arguments, **options):
        return user.kubectl("lastapplied", *arguments, **options)

    assert plugin("--version").out == f"kubectl-lastapplied {__version__}\n"
    file = user.write(
        "settings.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n"
        "data:\n  mode: slow # for now\n  city: Zürich\n",
    )
    plugin("apply", "-f", file, "--detailed-exitcode", code=2)
    assert plugin("view", "cm/settings", "-ojson").json["data"]["city"] == "Zürich"

    editor = user.script("editor", 'sed s/slow/fast/ "$1" > edited && cat edited > "$1"')
    plugin("edit", "-f", file, "--apply", "--write-back", env={"KUBE_EDITOR": editor})
    assert user.live("cm/settings")["data"] == {"mode": "fast", "city": "Zürich"}
    assert "mode: fast # for now" in file.read_text()

    other = user.file(config_map(mode="safe", city="Zürich"))
    assert "+  mode: safe" in plugin("diff", "-f", other, code=1).lines
    plugin("set", "-f", other)
    (finding,) = plugin("audit", "cm", "-o", "json", code=1).json["findings"]
    assert (finding["check"], finding["path"]) == ("drift", "data.mode")
    plugin("forget", "cm/settings", "--field", "data.mode")
    assert user.last_applied("cm/settings")["data"] == {"city": "Zürich"}

    plugin("completion", "--install", user.folder / "tools")
    assert user.kubectl("__complete", "lastapplied", "view", "cm", "").lines == ["settings", ":4"]
