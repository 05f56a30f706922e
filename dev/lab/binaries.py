"""The Kubernetes programs, installed from conda-forge into .lab/ on first use."""

import asyncio
import fcntl
import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION = os.environ.get("LASTAPPLIED_KUBERNETES", "1.34")
_CLUSTER = [f"kubernetes-server={VERSION}", f"kubernetes-client={VERSION}", "etcd"]
_TOOLS = {
    "helm": "kubernetes-helm=4.2",
    "kubectl-krew": "kubectl-krew=0.5",
    "actionlint": "actionlint",
}


@functools.cache
def program(name):
    assets = os.environ.get("KUBEBUILDER_ASSETS")
    if assets and Path(assets, name).exists():
        return Path(assets, name)
    if name in _TOOLS:
        return _installed(_TOOLS[name].replace("=", "-"), [_TOOLS[name]]) / name
    return _installed(f"kubernetes-{VERSION}", _CLUSTER) / name


def browser():
    """Chromium, which is the system's. Chrome comes first: on Ubuntu only it may use a sandbox."""
    for name in ("google-chrome", "chromium", "chromium-browser"):
        if found := shutil.which(name):
            return found
    raise RuntimeError("the tests need Chromium on PATH, as from `apt-get install chromium`")


def _installed(name, specs):
    prefix = ROOT / ".lab" / name
    prefix.parent.mkdir(exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"installing {', '.join(specs)} into .lab/", file=sys.stderr)
            # In a process of its own: rattler's threads do not mix with the caller's forks.
            subprocess.run([sys.executable, __file__, prefix, *specs], check=True)
            (prefix / "complete").touch()
    return prefix / "bin"


async def _install(prefix, specs):
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(_install(sys.argv[1], sys.argv[2:]))
    os._exit(0)
