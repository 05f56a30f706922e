"""What the tests of an installed copy have in common."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from dev.lab.binaries import ROOT, program
from kubectl_lastapplied import __version__
from kubectl_lastapplied.cli.verbs.table import VERBS
from tests.support.hooks import helm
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
    used = set()

    def plugin(*arguments, **options):
        used.add(arguments[0])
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

    deploy_and_settle(user, plugin)
    release_and_delete(user, plugin)
    audit_in_every_way(user, plugin)
    plugin("completion", "--install", user.folder / "tools")
    assert user.kubectl("__complete", "lastapplied", "view", "cm", "").lines == ["settings", ":4"]
    adopt_and_test(user, plugin)
    assert used >= VERBS.keys()


def adopt_and_test(user, plugin):
    user.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "tiny", "version": "1.0.0"})
    user.write("chart/templates/a.yaml", config_map("tiny"))
    user.write("chart/templates/b.yaml", helm(config_map("tiny-test"), "test"))
    user.shell(program("helm"), "install", "tiny", "./chart")
    plugin("adopt", "tiny")
    plugin("test", "--applyset=tiny")
    assert user.last_applied("cm/tiny") and user.live("cm/tiny-test")


def deploy_and_settle(user, plugin):
    plugin("export", "--out-dir", "manifests")
    (file,) = (user.folder / "manifests").rglob("*.yaml")
    assert plugin("export", "cm/settings", "-ojson").json["data"]["mode"] == "fast"
    file.write_text(file.read_text().replace("fast", "safe"))
    flags = ("-Rf", "manifests", "--applyset=shop", "--prune")
    assert "fast → safe" in plugin("plan", *flags, code=1).out
    assert "<details" in plugin("plan", *flags, "-o=markdown", code=1).out
    digest = plugin("plan", *flags, "-o=report", code=1).json["digest"]
    plugin("apply", *flags, "--expect-plan", digest, "--rollback-on-failure", "--undo-file=undo")
    assert user.live("cm/settings")["data"]["mode"] == "safe"
    plugin("undo", "undo", "--wait")
    assert user.live("cm/settings")["data"]["mode"] == "fast"

    plugin("apply", "-f", file)
    user.kubectl("patch", "cm/settings", "-p", '{"data": {"mode": "hot", "city": "Bern"}}')
    plugin("accept", "-f", file, "--write-back", "--field=data.mode")
    plugin("revert", "cm/settings")
    assert "mode: hot" in file.read_text()
    assert user.live("cm/settings")["data"] == {"mode": "hot", "city": "Zürich"}


def release_and_delete(user, plugin):
    for size in "12":
        plugin(
            "apply", "-f", user.file(config_map("cart", size=size)), "--applyset=cart", "--prune"
        )
    assert len(plugin("history", "--applyset=cart", "-o=json").json["items"]) == 2
    plugin("rollback", "--applyset=cart")
    assert user.live("cm/cart")["data"] == {"size": "1"}
    assert "configmap/cart" in plugin("status", "--applyset=cart").out
    plugin("delete", "--applyset=cart")
    assert user.live("cm/cart") is None


def audit_in_every_way(user, plugin):
    def audit(*flags, code=1):
        return plugin("audit", *flags, code=code).out

    user.kubectl("patch", "cm/settings", "-p", '{"data": {"city": "Bern"}}')
    for name in ("table", "csv", "junit", "html"):
        assert "data.city" in audit("cm", "-o", name), name
    assert re.search(r'check="drift".*\} 1', audit("cm", "-o=prometheus"))
    audit("cm", "--write-baseline=known.yaml", code=None)
    audit("cm", "--baseline=known.yaml", code=0)

    user.write("dump.json", user.kubectl("get", "cm", "-o=json", "--show-managed-fields").out)
    assert "data.city" in audit("--local", "-f", "dump.json", "--target-version=1.32")
    assert "Zürich" in plugin("view", "--local", "-f", "dump.json").out

    for shard in range(2):
        user.write(f"{shard}.json", audit("cm", f"--shard={shard}/2", "-o=json", code=None))
    assert "data.city" in audit("--combine=0.json", "--combine=1.json")
    user.grant("list", "configmaps")
    assert audit("cm", "--context=admin", "--context=viewer", "-o=csv").count("drift,") == 2
