"""A pod's service account, staged in a mount namespace that only the process under test sees."""

import subprocess

import pytest

from tests.support.objects import config_map

_PRIVATE = ("unshare", "--map-root-user", "--mount", "--propagation=private")
_STAGE = (
    "mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io && "
    'cp -r account /var/run/secrets/kubernetes.io/serviceaccount && exec kubectl-lastapplied "$@"'
)


@pytest.fixture
def in_pod(user, lab):
    probe = " ".join([*_PRIVATE, "mount -t tmpfs none /var/run"])
    if subprocess.run(probe, shell=True, capture_output=True, check=False).returncode:
        pytest.skip("this system allows no private mount namespace")
    user.write("account/token", lab.tokens["viewer"] + "\n")
    user.write("account/ca.crt", lab.certificate.read_text())
    user.write("account/namespace", user.namespace)
    service = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": lab.port}

    def run(*arguments, code=0, **env):
        env = {"KUBECONFIG": "", **service, **env}
        return user.shell(*_PRIVATE, "sh", "-c", _STAGE, "sh", *arguments, code=code, env=env)

    return run


def test_a_pod_acts_as_its_account_in_its_namespace(user, in_pod):
    user.grant("get,create", "configmaps")
    in_pod("apply", "-f", user.file(config_map()))
    assert user.last_applied("configmap/settings")["metadata"]["namespace"] == user.namespace
    for flags, namespace in [((), "from-variable"), (("-n", "from-flag"), "from-flag")]:
        error = in_pod("view", "cm/a", *flags, POD_NAMESPACE="from-variable", code=1).err
        assert 'User "viewer"' in error and f'namespace "{namespace}"' in error


def test_a_kubeconfig_beats_the_account_even_when_it_is_broken(user, lab, in_pod):
    flags = ("view", "cm/a", "--kubeconfig=kubeconfig", "--context=other")
    assert 'User "other"' in in_pod(*flags, code=1).err
    user.write("kubeconfig", lab.config() | {"clusters": []})
    assert "names no cluster" in in_pod(*flags, code=1).err


def test_the_account_is_not_used_without_the_service_variables(in_pod):
    run = in_pod("view", "cm/a", KUBERNETES_SERVICE_HOST="", code=1)
    assert "no cluster is configured" in run.err
