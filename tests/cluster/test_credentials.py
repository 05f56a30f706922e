"""Who the server takes us for."""

import base64
import json
import os

import pytest

from tests.support.connecting import (
    EXEC_VERSION,
    answering,
    client_certificate,
    exec_entry,
    identity,
    kubeconfig,
    refusal,
)
from tests.support.objects import config_map
from tests.support.proxy import Proxy


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def test_a_token_file_is_trimmed_and_beats_the_token_but_not_the_flag(user, lab):
    user.write("conf/token", f"{lab.tokens['viewer']}\r\n")
    path = kubeconfig(user, {"token": lab.tokens["admin"], "tokenFile": "token"}, name="conf/k")
    assert identity(user, "--kubeconfig", path) == "viewer"
    assert identity(user, "--kubeconfig", path, "--token", lab.tokens["other"]) == "other"


def test_a_client_certificate_is_found_beside_the_file_that_names_it(user, lab):
    client_certificate(user, "carol", "people")
    login = {"client-certificate": "carol.crt", "client-key": "carol.key"}
    people = user.write("people/config", {"users": [{"name": "admin", "user": login}]})
    assert identity(user, env={"KUBECONFIG": f"{people}:kubeconfig"}) == "carol"


def test_inline_certificates_leave_no_file_and_yield_to_the_flags(user, lab):
    certificate, key = client_certificate(user, "carol")
    client_certificate(user, "dave")
    login = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    authority = encoded(lab.certificate.read_text())
    kubeconfig(user, login, {"certificate-authority": "", "certificate-authority-data": authority})
    before = set(user.folder.iterdir())
    assert identity(user) == "carol"
    assert set(user.folder.iterdir()) == before
    assert identity(user, "--client-certificate=dave.crt", "--client-key=dave.key") == "dave"


def test_impersonation_comes_from_the_kubeconfig_or_the_flags(user, lab):
    seen = []
    with Proxy(lab, lambda exchange: seen.append(exchange.headers)) as proxy:
        login = {"token": lab.tokens["admin"], "as": "zoë", "as-uid": "7"}
        kubeconfig(user, login | {"as-user-extra": {"a/b": ["1", "2"]}}, {"server": proxy.url})
        assert identity(user) == "zoë"
        assert {each["Impersonate-Uid"] for each in seen} == {"7"}
        assert seen[-1].get_all("Impersonate-Extra-a%2Fb") == ["1", "2"]
        assert identity(user, "--as=bob") == "bob"
        assert identity(user, "--as=bob", "--as-group=system:masters", "--as-group=x") == "admin"
        identity(user, "--as-user-extra=k=a=b,c", "--as-user-extra", "k=d")
        assert seen[-1].get_all("Impersonate-Extra-k") == ["a=b,c", "d"]
        assert seen[-1].get_all("Impersonate-Extra-a%2Fb") == ["1", "2"]
    assert "needs KEY=VALUE" in user.run("view", "cm/any", "--as-user-extra=k", code=1).err
    kubeconfig(user)
    assert "add --as" in refusal(user, "--as-user-extra=k=v")


def test_a_plugin_is_found_beside_its_file_and_runs_once_in_the_callers_folder(user, lab):
    report = 'echo "$PWD $1 $COLOUR" >> calls; echo "$KUBERNETES_EXEC_INFO" > info; echo hello >&2'
    user.script("people/login", f"{report}\n{answering(token=lab.tokens['admin'])}")
    variables = [{"name": "COLOUR", "value": "red"}]
    login = exec_entry("./login", args=["a b"], env=variables, provideClusterInfo=True)
    people = user.write("people/config", {"users": [{"name": "admin", "user": login}]})
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    kubeconfig(user, cluster={"extensions": [extension], "disable-compression": True})
    env = {"KUBECONFIG": f"{people}:kubeconfig"}

    run = user.apply([config_map(f"m{index}") for index in range(10)], env=env)

    assert run.err == "hello\n"
    assert (user.folder / "calls").read_text() == f"{user.folder} a b red\n"
    ours = json.loads((user.folder / "info").read_text())
    assert len(user.kubectl("get", "configmaps", "-o=name", env=env).lines) == 10
    assert ours == json.loads((user.folder / "info").read_text())


def test_a_plugin_is_on_our_path_may_answer_in_yaml_and_never_expires_at_zero(user, lab):
    status = f"  token: {lab.tokens['admin']}\n  expirationTimestamp: 0001-01-01T00:00:00Z"
    answer = f"apiVersion: {EXEC_VERSION}\nkind: ExecCredential\nstatus:\n{status}"
    user.script("ours/lab-login", f"echo \"$PATH\" >> calls; echo '{answer}'")
    theirs = str(user.script("theirs/lab-login", "exit 9").parent)
    kubeconfig(user, exec_entry("lab-login", env=[{"name": "PATH", "value": theirs}]))
    env = {"PATH": f"{user.folder / 'ours'}:{user.env['PATH']}"}
    user.apply([config_map("a"), config_map("b")], env=env)
    assert (user.folder / "calls").read_text() == f"{theirs}\n"
    assert len(user.kubectl("get", "configmaps", "-o=name", env=env).lines) == 2
    assert "it is not on PATH" in refusal(user)


PREFERENCE = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n"
DENY = f"{PREFERENCE}credentialPluginPolicy: DenyAll\n"
ALLOW = f"{PREFERENCE}credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: "


@pytest.mark.parametrize(
    ("kuberc", "cause"),
    [
        (f"{PREFERENCE}aliases: [", None),
        (f"{ALLOW}[{{command: other}}, {{command: lab-login}}]", None),
        (f"{ALLOW}[{{name: bin/lab-login}}]", None),
        (f"{ALLOW}[{{command: elsewhere/lab-login}}, {{command: 'bin/*'}}]", "is not in the"),
        (f"---\nkind: Other\n---\n{DENY}".replace("\n", "\r\n").encode("utf-16"), "is DenyAll"),
        (f"{DENY}aliases: [", "not valid YAML"),
        (DENY.replace("DenyAll", "denyall"), "must be AllowAll, DenyAll or Allowlist"),
        (f"{ALLOW}[]", "needs entries"),
        (f"{ALLOW}[{{name: lab-login, command: other}}]", "each with one command"),
        (f"{PREFERENCE}credentialPluginAllowlist: [{{name: lab-login}}]", "needs credentialPlugin"),
    ],
    ids=range(10),
)
def test_kuberc_says_which_plugins_may_run(user, lab, kuberc, cause):
    login = user.script("bin/lab-login", f"touch ran; {answering(token=lab.tokens['viewer'])}")
    user.script("elsewhere/lab-login", "")
    user.env["PATH"] += f":{login.parent}"
    kubeconfig(user, exec_entry(login))
    user.write(".kube/kuberc", kuberc)
    assert cause in refusal(user) if cause else identity(user) == "viewer"
    assert (user.folder / "ran").exists() == (not cause)


def test_kuberc_is_chosen_as_by_kubectl_and_binds_only_plugins(user, lab):
    user.write(".kube/kuberc", DENY)
    user.write("open", PREFERENCE)
    assert identity(user) == "admin"
    kubeconfig(user, exec_entry(user.script("login", answering(token=lab.tokens["viewer"]))))
    for env in ({"KUBERC": "open"}, {"KUBERC": "off"}, {"KUBECTL_KUBERC": "false"}):
        assert identity(user, env=env) == "viewer"
    assert "is DenyAll" in refusal(user, "--kuberc=.kube/kuberc", env={"KUBERC": "open"})
    assert "kuberc absent: No such file" in refusal(user, env={"KUBERC": "absent"})


def test_a_plugins_certificate_is_used_along_with_its_token(user):
    certificate, key = client_certificate(user, "carol")
    answer = answering(clientCertificateData=certificate, clientKeyData=key, token="unknown")
    kubeconfig(user, exec_entry(user.script("login", answer)))
    assert identity(user) == "carol"


@pytest.mark.parametrize("reason", ["refused", "expired"])
def test_a_plugin_is_asked_again_for_a_credential_that_no_longer_works(user, lab, reason):
    expired = {"token": lab.tokens["other"], "expirationTimestamp": "2020-01-01T00:00:00Z"}
    first = answering(**expired if reason == "expired" else {"token": "stale"})
    later = answering(token=lab.tokens["viewer"])
    body = f"if [ -e asked ]; then {later}; else touch asked; {first}; fi"
    kubeconfig(user, exec_entry(user.script("login", body)))
    assert identity(user) == "viewer"


@pytest.mark.parametrize(
    ("body", "fields", "cause"),
    [
        ("exit 3", {}, "exited with 3"),
        ("echo hunter2", {}, "did not print an ExecCredential"),
        ("echo '[hunter2'", {}, "did not print an ExecCredential"),
        (answering(), {}, "gave neither a token nor a certificate"),
        (answering(token="hunter2").replace("/v1", "/v0"), {}, "did not answer in"),
        (answering(token="hunter2"), {"interactiveMode": "Always"}, "needs a terminal"),
        ("", {"command": "not-installed", "installHint": "get it\nhere"}, "get it here"),
    ],
)
def test_a_failing_plugin_is_an_error_and_nothing_is_sent(user, lab, body, fields, cause):
    with Proxy(lab) as proxy:
        login = exec_entry(**{"command": user.script("login", body), **fields})
        kubeconfig(user, login, {"server": proxy.url})
        line = refusal(user)
    assert line.startswith("error: the credential plugin") and cause in line
    assert "hunter2" not in line
    assert proxy.requests == []


def test_a_plugin_may_use_the_terminal_on_standard_input(user, lab):
    body = f'[ -t 0 ] && echo "$KUBERNETES_EXEC_INFO" > info\n{answering(token="t")}'
    kubeconfig(user, exec_entry(user.script("login", body), interactiveMode="Always"))
    keyboard, terminal = os.openpty()
    with user.start("kubectl-lastapplied", "view", "configmap/any", stdin=terminal) as process:
        process.communicate(timeout=120)
    os.close(keyboard)
    os.close(terminal)
    assert json.loads((user.folder / "info").read_text())["spec"] == {"interactive": True}


@pytest.mark.parametrize(
    ("login", "cause"),
    [
        ({"token": "hunter2"}, "does not accept these credentials"),
        ({"token": "hunter2\nX: y"}, "the token holds characters"),
        ({"tokenFile": "absent"}, "absent: No such file"),
        ({"client-certificate-data": "aGk="}, "without its key"),
        ({"client-certificate-data": "aGk=", "client-key-data": "aGk="}, "not a PEM pair"),
        ({"auth-provider": {"name": "oidc"}}, "has no id-token"),
    ],
)
def test_an_unusable_credential_gets_one_line(user, login, cause):
    kubeconfig(user, login)
    line = refusal(user)
    assert cause in line and "hunter2" not in line


def test_an_auth_providers_token_is_used_and_the_kubeconfig_never_rewritten(user, lab):
    with Proxy(lab) as issuer:
        config = {"id-token": lab.tokens["viewer"], "refresh-token": "r", "client-id": "c"}
        provider = {"name": "oidc", "config": config | {"idp-issuer-url": issuer.url}}
        path = kubeconfig(user, {"auth-provider": provider})
        before = path.read_bytes(), path.stat().st_mtime_ns
        assert identity(user) == "viewer"
    assert (path.read_bytes(), path.stat().st_mtime_ns) == before
    assert issuer.requests == []
