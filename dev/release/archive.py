"""The archive for this machine's platform."""

import os
import platform
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from kubectl_lastapplied import __version__

ROOT = Path(__file__).resolve().parents[2]
PREFIX = f"kubectl-lastapplied_{__version__}_"
SUFFIX = ".tar.gz"
_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def path_in(dist: Path) -> Path:
    architecture = _GO_ARCHITECTURES.get(platform.machine(), platform.machine())
    return dist / f"{PREFIX}{sys.platform}_{architecture}{SUFFIX}"


def build(dist: Path) -> Path:
    path = path_in(dist)
    dist.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as work:
        folder = _freeze(Path(work))
        # krew refuses an archive that holds a link.
        with tarfile.open(path, "w:gz", dereference=True, compresslevel=6) as tar:
            for entry in sorted(folder.iterdir()):
                tar.add(entry, entry.name, filter=_anonymous)
    return path


def _freeze(work: Path) -> Path:
    flags = ["--log-level=WARN", f"--workpath={work}/build", f"--distpath={work}"]
    subprocess.run(
        [sys.executable, "-m", "PyInstaller", *flags, "dev/release/bundle.spec"],
        cwd=ROOT,
        env={**os.environ, "PYINSTALLER_CONFIG_DIR": str(work / "cache")},
        check=True,
    )
    return work / "bundle"


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member
