"""What a release ships, built once for all of pytest's workers and outside the checkout."""

import fcntl
import os
import shutil

import pytest

from dev.lab.binaries import ROOT
from tests.release.steps import TOOLS, make, succeed


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def folder_from(build):
        folder, done = shared / build.__name__, shared / f"{build.__name__}.done"
        with (shared / f"{build.__name__}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                assert not folder.exists(), "the build failed in another worker"
                folder.mkdir()
                build(folder)
                done.touch()
        return folder

    return folder_from


@pytest.fixture(scope="session")
def dist(built_once):
    def dist(folder):
        make("dist", f"DIST={folder}")

    return built_once(dist)


@pytest.fixture(scope="session")
def archive(dist):
    (path,) = dist.glob("*.tar.gz")
    return path


@pytest.fixture(scope="session")
def repository(built_once):
    """The working tree as a git repository, so that uncommitted work is tested too."""

    def repository(folder):
        for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
            shutil.copy(ROOT / name, folder)
        for name in ("kubectl_lastapplied", "dev", "tests"):
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pyc*"))
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        alone = {"GIT_CONFIG_GLOBAL": os.devnull}
        for step in (["init"], ["add", "."], ["commit", "-m", "Snapshot"]):
            succeed("git", "-C", folder, *author, *step, **alone)

    return built_once(repository)


@pytest.fixture(scope="session")
def wheel(built_once, repository):
    def wheel(folder):
        succeed("git", "clone", repository, folder / "source")
        succeed(TOOLS / "python", "-m", "build", "--outdir", folder, folder / "source")

    (path,) = built_once(wheel).glob("*.whl")
    return path
