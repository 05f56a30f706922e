"""Tab completion, asked for as a shell asks: through the real kubectl."""

import os
import socket

import pytest

from tests.support.objects import config_map, secret, workload

NO_FILES = ":4"


@pytest.fixture
def tab(user):
    """Gives the candidates, without their descriptions, and then the directive."""
    user.run("completion", "--install", "bin")
    user.env["PATH"] += f"{os.pathsep}{user.folder / 'bin'}"

    def press(*words):
        run = user.kubectl("__complete", "lastapplied", *words)
        kubectls_own = ("[Debug]", "Completion ended with directive")
        assert all(line.startswith(kubectls_own) for line in run.err.splitlines()), run.err
        return [line.partition("\t")[0] for line in run.lines]

    return press


def test_commands_and_flags(tab):
    assert tab("a") == ["accept", "apply", "adopt", "audit", NO_FILES]
    assert tab("help", "v") == ["view", NO_FILES]
    assert tab("--v") == ["--version", NO_FILES]
    assert tab("apply", "--force") == ["--force", "--force-conflicts", NO_FILES]
    assert tab("view", "--force") == [NO_FILES]
    assert tab("nonsense", "") == [NO_FILES]


def test_values_after_a_space_or_an_equals_sign(tab):
    assert tab("view", "-o", "") == ["yaml", "json", NO_FILES]
    assert tab("view", "-Ao", "j") == ["json", NO_FILES]
    assert tab("diff", "--output=j") == ["json", "jsonpatch", NO_FILES]
    assert tab("apply", "--dry-run=") == ["none", "client", "server", NO_FILES]
    assert tab("apply", "--dry-run", "") == [NO_FILES]
    assert tab("apply", "--overwrite=f") == ["false", NO_FILES]
    assert tab("audit", "--check", "drift,cor") == ["drift,corrupt", NO_FILES]


def test_files_and_directories_are_left_to_the_shell(tab):
    assert tab("apply", "-Rf", "") == tab("apply", "--filename=we") == [":0"]
    assert tab("apply", "-k", "") == [":16"]


def test_types_and_names(user, tab):
    user.apply([config_map("alpha"), config_map("beta"), workload("web")])

    assert tab("view", "cm", "") == ["alpha", "beta", NO_FILES]
    assert tab("view", "cm", "alpha", "") == ["beta", NO_FILES]
    assert tab("edit", "deploy/") == ["deploy/web", NO_FILES]
    assert tab("view", "deploym") == ["deployments.apps", NO_FILES]
    assert tab("audit", "cm,deploym") == ["cm,deployments.apps", NO_FILES]
    assert tab("view", "cm/alpha", "deploym") == ["deployments.apps/", ":6"]


def test_namespaces_and_contexts_are_offered_and_obeyed(user, tab):
    user.apply(config_map("alpha"))
    elsewhere = user.write("elsewhere", user.lab.config("default"))

    assert tab("view", "-n", user.namespace[:-1]) == [user.namespace, NO_FILES]
    assert tab("view", "--namespace=kube-sy") == ["kube-system", NO_FILES]
    assert tab("view", "--context", "") == ["admin", "viewer", "other", NO_FILES]
    assert tab("view", "--kubeconfig", elsewhere, "cm", "alp") == [NO_FILES]
    in_mine = (f"--kubeconfig={elsewhere}", f"-n{user.namespace}")
    assert tab("view", *in_mine, "cm", "alp") == ["alpha", NO_FILES]
    assert tab("view", "--context=viewer", "cm", "") == [NO_FILES]


def test_field_paths(user, tab):
    user.apply([workload("web", replicas=2), secret(password="hunter2")])
    image = "spec.template.spec.containers[name=main].image"

    assert tab("forget", "deploy/web", "--field", "spec.r") == ["spec.replicas", NO_FILES]
    assert tab("forget", "deploy", "web", f"--field={image[:-3]}") == [image, NO_FILES]
    offered = tab("forget", "-f", "input.yaml", "--field", "")
    assert {"spec.replicas", "stringData.password"} <= set(offered)
    assert "metadata.name" not in offered and "hunter2" not in str(offered)


@pytest.mark.parametrize("is_listening", [False, True], ids=["refusing", "mute"])
def test_silence_when_the_cluster_is_away(user, tab, is_listening):
    with socket.socket() as away:
        away.bind(("127.0.0.1", 0))
        if is_listening:
            away.listen()
        server = f"https://127.0.0.1:{away.getsockname()[1]}"
        user.write("kubeconfig", user.lab.config(server=server))
        assert tab("view", "cm", "") == [NO_FILES]


def test_the_printed_script_is_the_installed_one(user, tab):
    installed = user.folder / "bin" / "kubectl_complete-lastapplied"
    assert user.run("completion").out == installed.read_text()
    assert "Not a directory" in user.run("completion", "--install", installed / "x", code=1).err
