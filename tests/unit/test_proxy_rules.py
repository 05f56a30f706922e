"""Which URLs NO_PROXY exempts, by the rules of Go's httpproxy."""

import pytest

from kubectl_lastapplied.local.urls import environment_proxy, parse_proxy


@pytest.mark.parametrize(
    ("no_proxy", "exempt", "proxied"),
    [
        ("", "localhost 127.0.0.9 [::1] [::ffff:127.0.0.1]", "corp.test 10.0.0.1"),
        ("a.test, * ", "corp.test 10.0.0.1", ""),
        ("corp.test", "corp.test a.b.corp.test CORP.test:6443", "xcorp.test corp.test.example"),
        (".corp.test", "api.corp.test", "corp.test"),
        ("*.corp.test", "api.corp.test a.b.corp.test", "corp.test xcorp.test"),
        ("*corp.test,api.*", "", "corp.test xcorp.test api.corp.test"),
        (" a.test ,,CORP.Test", "a.test corp.test", "b.test"),
        ("a.test b.test", "", "a.test b.test"),
        ("corp.test:443", "corp.test api.corp.test:443", "corp.test:6443"),
        ("*.corp.test:6443", "api.corp.test:6443", "api.corp.test"),
        (".0.1", "a.0.1", "10.0.0.1"),
        ("10.0.0.0/8", "10.2.3.4:6443 [::ffff:10.0.0.1]", "11.0.0.1 10.corp.test [fd00::1]"),
        ("10.1.2.3/16,fd00::/8", "10.1.9.9 [fd00::1]:6443", "10.2.0.1 [fe00::1]"),
        ("10.0.0.1,10.0.0.2:6443", "10.0.0.1:1 10.0.0.2:6443", "10.0.0.2 110.0.0.1"),
        ("fd00:0::1,[fd00::2]:6443", "[fd00::1] [fd00::2]:6443", "[fd00::2]"),
        (".0.1,10.0.0.0/99,:443,https://corp.test", "", "10.0.0.1 corp.test"),
        ("*.bücher.test", "a.xn--bcher-kva.test a.bücher.test", "a.bucher.test"),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, exempt, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.test")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.delenv("no_proxy", raising=False)
    hosts = f"{exempt} {proxied}".split()
    assert [host for host in hosts if environment_proxy(f"https://{host}/a")] == proxied.split()


@pytest.mark.parametrize(
    "text", ["ftp://me:hunter2@a", "http://me:hunter2/x@a", "me:hunter2@", "http://me:hunter2@[a"]
)
def test_a_bad_proxy_is_named_without_its_password(text):
    with pytest.raises(ValueError, match="is not an http") as raised:
        parse_proxy(text)
    assert "hunter2" not in str(raised.value)
