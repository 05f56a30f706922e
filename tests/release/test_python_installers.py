"""The wheel and a git URL, installed away from the checkout by each common installer."""

import itertools
import sys
import zipfile

import pytest

from kubectl_lastapplied import __version__
from tests.release.steps import TOOLS, confine_path, succeed, use_every_command

# Compiling every module of the Kubernetes client would take most of each test's time.
NO_COMPILE = "--no-compile"


def pip(source, home):
    succeed(sys.executable, "-m", "venv", "--without-pip", home / "venv")
    python = f"--python={home}/venv/bin/python"
    succeed(sys.executable, "-m", "pip", python, "install", NO_COMPILE, source, cwd=home)
    (home / "bin").mkdir()
    (home / "bin/kubectl-lastapplied").symlink_to(home / "venv/bin/kubectl-lastapplied")


def pipx(source, home):
    folders = {f"PIPX_{name}_DIR": home / name.lower() for name in ("BIN", "MAN", "COMPLETION")}
    flags = ("--backend=pip", f"--pip-args={NO_COMPILE}")
    succeed(TOOLS / "pipx", "install", *flags, source, cwd=home, PIPX_HOME=home / "pipx", **folders)


def uv(source, home):
    folders = {"UV_TOOL_DIR": home / "uv", "UV_TOOL_BIN_DIR": home / "bin"}
    succeed(
        TOOLS / "uv", "tool", "install", "--python", sys.executable, source, cwd=home, **folders
    )


WAYS = [
    pytest.param(*way, marks=() if way == (uv, "wheel") else pytest.mark.release)
    for way in itertools.product([pip, pipx, uv], ["wheel", "git"])
]


@pytest.mark.parametrize(("install", "origin"), WAYS)
def test_every_command_works(user, install, origin, wheel, repository):
    home = user.folder / "installed"
    home.mkdir()
    install(wheel if origin == "wheel" else f"git+{repository.as_uri()}", home)
    confine_path(user, home / "bin")
    use_every_command(user)


def test_the_wheel_holds_the_package_and_its_licence_alone(wheel):
    metadata = f"kubectl_lastapplied-{__version__}.dist-info"
    with zipfile.ZipFile(wheel) as opened:
        names = opened.namelist()
    assert {name.split("/")[0] for name in names} == {"kubectl_lastapplied", metadata}
    assert f"{metadata}/licenses/LICENSE" in names
