"""A gateway that answers in the server's place. Nothing that it says counts as done."""

import pytest

from tests.support.objects import config_map
from tests.support.proxy import Proxy
from tests.support.writes import backups, frozen, live_map, on_write

LIES = {
    "login": (200, b'{"message":"please log in"}'),
    "page": (200, b"<html>Welcome</html>"),
    "list": (200, b"[]"),
    "empty": (204, b""),
    "not-found": (404, b"<html>No such page</html>"),
    "json-not-found": (404, b'{"message":"no route"}'),
    "conflict": (409, b"busy"),
    "redirect": (302, b""),
    "another-object": (200, b'{"kind":"ConfigMap","metadata":{"name":"other","uid":"u"}}'),
}
every_lie = pytest.mark.parametrize("lie", LIES)


def lying(lie, when):
    status, body = LIES[lie]
    return lambda exchange: when(exchange) and exchange.answer(status, [], body)


def through(user, rule, *arguments, code=1):
    with Proxy(user.lab, rule) as proxy:
        return user.run(*arguments, "--server", proxy.url, code=code)


def codes(run):
    return {item["name"]: item.get("error", {}).get("code") for item in run.json["items"]}


@every_lie
def test_no_write_is_reported_as_done(user, lie):
    labels = {"labels": {"app": "shop"}}
    user.apply([config_map("old", labels, a="1"), config_map("gone", labels)])
    file = user.file([config_map("old", labels, a="2"), config_map("new", labels)])
    rule = lying(lie, lambda exchange: exchange.is_write)
    for flags in ([], ["--server-side"]):
        run = through(user, rule, "apply", "-f", file, "-o=report", *flags)
        assert codes(run) == {"old": "BadAnswer", "new": "BadAnswer"}
    rule = lying(lie, lambda exchange: exchange.command == "DELETE")
    run = through(user, rule, "apply", "-f", file, "-o=report", "--prune", "-l", "app=shop")
    assert codes(run) == {"old": None, "new": None, "gone": "BadAnswer"}
    assert live_map(user, "gone")


def test_an_echo_of_the_request_is_no_create(user):
    rule = on_write("POST", lambda exchange: exchange.answer(201, [], exchange.body))
    run = through(user, rule, "apply", "-f", user.file(config_map()), "-o=report")
    assert codes(run) == {"settings": "BadAnswer"} and "may have been carried out" in run.err


@every_lie
def test_no_read_passes_for_an_absent_object_or_an_empty_list(user, lie):
    rule = lying(lie, lambda exchange: "/configmaps" in exchange.path)
    run = through(user, rule, "diff", "-f", user.file(config_map()), "-o=report", code=2)
    assert codes(run) == {"settings": "BadAnswer"}
    report = through(user, rule, "audit", "configmaps", "-o=json", code=2).json
    assert [each["error"]["code"] for each in report["unreadable"]] == ["BadAnswer"]


@pytest.mark.parametrize("part", ["/api", "/openapi"])
def test_discovery_and_schemas_are_not_believed_or_cached(user, part):
    user.apply(config_map(a="1"))
    arguments = ("apply", "-f", user.file(config_map(a="2")), "-o=report")
    with Proxy(user.lab, lying("login", lambda each: each.path.startswith(part))) as proxy:
        assert '"BadAnswer"' in user.run(*arguments, "-s", proxy.url, code=1).out
        proxy.rule = None
        user.run(*arguments, "-s", proxy.url)
    assert live_map(user)["data"] == {"a": "2"}


@pytest.mark.parametrize("lie", ["login", "not-found"])
@pytest.mark.parametrize("start", ["DELETE", "POST"])
def test_a_replace_keeps_its_backup(user, lie, start):
    user.apply(frozen("blue"))
    begun = []

    def from_then_on(exchange):
        begun.extend([exchange] if exchange.is_write and exchange.command == start else [])
        return begun

    run = through(
        user, lying(lie, from_then_on), "apply", "-f", user.file(frozen("red")), "--force"
    )
    [backup] = backups(user)
    assert run.out == "" and str(backup) in run.err and "not an API server" in run.err
    if start == "POST":
        user.kubectl("create", "-f", backup)
    assert live_map(user)["data"] == {"colour": "blue"}
