"""A gateway that sends requests elsewhere."""

import pytest

from tests.support.objects import config_map
from tests.support.proxy import Proxy

LABELS = {"labels": {"app": "shop"}}


def moving(status, place=lambda exchange: f"/moved{exchange.path}"):
    def rule(exchange):
        if exchange.path.startswith("/moved/"):
            exchange.path = exchange.path.removeprefix("/moved")
        else:
            exchange.answer(status, [("Location", place(exchange))], b"")

    return rule


def colours(user):
    items = user.kubectl("get", "configmaps", "-o=json").json["items"]
    return {item["metadata"]["name"]: item["data"]["colour"] for item in items}


@pytest.mark.parametrize("status", [301, 302, 307, 308])
def test_reads_and_writes_follow_on_the_same_origin(user, lab, status):
    user.apply([config_map(name, LABELS, colour="blue") for name in ("old", "gone")])
    objects = [config_map(name, LABELS, colour="red") for name in ("old", "new")]
    with Proxy(lab, moving(status, lambda each: f"{proxy.url}/moved{each.path}")) as proxy:
        user.apply(objects, "--prune", "-l", "app=shop", "--server", proxy.url)
    assert colours(user) == {"old": "red", "new": "red"}


def test_a_redirect_cannot_drop_a_dry_run_or_a_selector(user, lab):
    user.apply([config_map("old", LABELS, colour="blue"), config_map("other", colour="blue")])
    rule = moving(307, lambda exchange: f"/moved{exchange.path.partition('?')[0]}?pass=hunter2")
    with Proxy(lab, rule) as proxy:
        flags = ("--prune", "-l", "app=shop", "--dry-run=server", "--server", proxy.url, "-v6")
        run = user.apply(config_map("old", LABELS, colour="red"), *flags)
    assert run.lines == ["configmap/old configured (server dry run)"]
    assert "/moved/" in run.err and "hunter2" not in run.err
    assert colours(user) == {"old": "blue", "other": "blue"}


@pytest.mark.parametrize("differs", ["port", "host", "scheme"])
def test_another_origin_is_named_and_gets_nothing(user, lab, differs):
    with Proxy(lab) as other, Proxy(lab) as proxy:
        target = {
            "port": other.url,
            "host": proxy.url.replace("127.0.0.1", "localhost"),
            "scheme": proxy.url.replace("https", "http"),
        }[differs]
        proxy.rule = moving(307, lambda _: f"{target}/login?state=hunter2")
        run = user.apply(config_map(), "--server", proxy.url, code=1)
    assert f"redirects to {target}/login, another origin" in run.err and "hunter2" not in run.err
    assert (other.requests, len(proxy.requests)) == ([], 1)


@pytest.mark.parametrize(
    ("status", "location", "cause", "writes"),
    [
        (302, "/login", "redirects a write to", 1),
        (303, "configmaps", "may have been carried out", 1),
        (307, "configmaps", "redirects in a loop", 11),
        (307, "https://[", "not an API server's", 1),
    ],
)
def test_a_write_that_leads_nowhere_fails(user, lab, status, location, cause, writes):
    def rule(exchange):
        if exchange.is_write:
            exchange.answer(status, [("Location", location)], b"")

    with Proxy(lab, rule) as proxy:
        run = user.apply(config_map(), "--server", proxy.url, code=1)
    assert cause in run.err
    assert [method for method, _ in proxy.requests].count("POST") == writes
    assert colours(user) == {}
