"""The archive, installed by the real krew and run through kubectl with no Python on PATH."""

import json
import os

import pytest

from dev.lab.binaries import program
from tests.release.steps import confine_path, make, succeed, use_every_command
from tests.support.connecting import identity, kubeconfig, tunnel
from tests.support.objects import config_map

pytestmark = pytest.mark.archive


def krew_install(user, dist):
    folders = [program("kubectl-krew").parent, user.env["PATH"]]
    variables = {**user.env, "PATH": os.pathsep.join(map(str, folders))}
    make("krew-install", f"DIST={dist}", "--old-file=dist", **variables)


@pytest.fixture
def root(user):
    folder = user.folder / "krew"
    user.env |= {"KREW_ROOT": str(folder), "KREW_NO_UPGRADE_CHECK": "1"}
    return folder


def test_every_command_works_from_an_empty_krew_root(user, root, dist):
    krew_install(user, dist)
    confine_path(user, root / "bin")
    use_every_command(user)


def test_the_archive_has_the_systems_roots_and_socks(user, root, dist, lab):
    krew_install(user, dist)
    confine_path(user, root / "bin")
    with tunnel(lab) as proxy:
        cluster = {"server": "https://lab.invalid", "proxy-url": f"socks5://{proxy.address}"}
        kubeconfig(user, cluster=cluster | {"certificate-authority": None})
        assert "certificate verify failed" in user.run("view", "cm/any", code=1).err
        env = {"SSL_CERT_FILE": lab.certificate}
        assert identity(user, env=env) == "admin"
        env["HTTPS_PROXY"] = cluster["proxy-url"]
        run = user.run("apply", "-f", "https://lab.invalid/absent", env=env, code=1)
    assert "the server answered 40" in run.err


@pytest.mark.release
def test_installing_again_replaces_the_copy_and_krew_can_remove_it(user, root, dist):
    succeed("git", "init", root / "index" / "default")
    krew_install(user, dist)
    (licence,) = root.glob("store/lastapplied/*/LICENSE")
    licence.unlink()

    krew_install(user, dist)
    assert licence.exists()
    assert user.shell(program("kubectl-krew"), "list").lines == ["detached/lastapplied"]
    user.shell(program("kubectl-krew"), "uninstall", "lastapplied")
    assert list((root / "bin").iterdir()) == []


@pytest.mark.parametrize("library_path", [None, "/opt/mine"])
def test_child_programs_get_the_users_environment(user, root, dist, library_path):
    krew_install(user, dist)
    confine_path(user, root / "bin")
    if library_path:
        user.env["LD_LIBRARY_PATH"] = library_path

    def spy(name, then=""):
        return user.script(f"spies/{name}", f"env > {name}.env\n{then}")

    def seen_by(name):
        lines = (user.folder / f"{name}.env").read_text().splitlines()
        return {line for line in lines if not line.startswith(("KUBERNETES_EXEC_INFO=", "_="))}

    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "status": {"token": user.lab.tokens["admin"]}}
    login = spy("login", f"echo '{json.dumps(answer)}'")
    config = user.lab.config(user.namespace)
    config["users"][0]["user"] = {"exec": {"apiVersion": version, "command": str(login)}}
    user.write("kubeconfig", config)
    spy("kubectl", f"echo '{json.dumps(config_map(size='1'))}'")
    user.env["PATH"] = f"{user.folder / 'spies'}{os.pathsep}{user.env['PATH']}"
    user.env["KUBE_EDITOR"] = str(spy("editor"))

    user.run("apply", "-k", ".")
    user.run("edit", "cm/settings")
    user.run("diff", "-f", user.file(config_map(size="2")), "--diff-viewer", spy("viewer"), code=1)

    user.shell(spy("user"))
    for name in ("login", "kubectl", "editor", "viewer"):
        assert seen_by(name) == seen_by("user"), name
