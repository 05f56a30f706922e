import pytest

from kubectl_lastapplied.cluster.http.kubeconfig import Connection, resolve
from kubectl_lastapplied.cluster.http.pool import server_url
from kubectl_lastapplied.core.model.errors import Failure


def config(cluster="", user="", context="", server="https://lab.invalid"):
    return (
        "current-context: c\n"
        f"clusters: [{{name: k, cluster: {{server: '{server}', {cluster}}}}}]\n"
        f"users: [{{name: u, user: {{{user}}}}}]\n"
        f"contexts: [{{name: c, context: {{cluster: k, user: u, {context}}}}}]\n"
    )


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        (None, {}, "No such file"),
        ("a: 1\ntoken: hunter2: x", {}, "config:2: not valid YAML"),
        ("hunter2", {}, "is not a kubeconfig"),
        ("clusters: {a: 1}", {}, "clusters must be a list"),
        ("users: [{name: a}, {name: a}]", {}, 'two users are named "a"'),
        ("current-context: gone", {}, 'no context named "gone"'),
        (config(), {"context": "x"}, 'no context named "x"'),
        (config(), {"cluster": "x"}, 'no cluster named "x"'),
        (config(), {"user": "x"}, 'no user named "x"'),
        (config(server=""), {}, "names no cluster with a server"),
        (config(server="ftp://a"), {}, "not an http or https URL"),
        (config(server="https://me:hunter2@a:port"), {}, "not an http or https URL"),
        (config("insecure-skip-tls-verify: 'false'"), {}, "must be true or false"),
        (config("insecure-skip-tls-verify: true, certificate-authority: a"), {}, "exclude each"),
        (config(user="as: a, as-groups: b"), {}, "as-groups must be a list"),
        (config(user="as-groups: [b]"), {}, "needs a user too"),
        (config(user="token: hunter2, username: a"), {}, "both a token and a username"),
        (config(user="exec: {args: a}"), {}, "args must be a list"),
        (config(context="namespace: 0123"), {}, "namespace must be a string"),
    ],
)
def test_a_kubeconfig_that_cannot_be_followed_is_refused(tmp_path, text, flags, cause):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(Failure, match=cause) as raised:
        server_url(resolve(Connection(str(tmp_path / "config"), **flags)))
    assert "hunter2" not in raised.value.message
