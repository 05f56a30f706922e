"""When the server will not take the patch."""

import pytest

from tests.support.objects import config_map
from tests.support.proxy import Proxy
from tests.support.writes import deny, label, live_map, map_path, meddle, on_write


@pytest.fixture(autouse=True)
def _applied(user):
    user.apply(config_map(colour="blue", dropped="1"))
    meddle(user, map_path(user), {"data": {"theirs": "1"}})


def method(run):
    return run.json["items"][0]["method"]


def test_a_user_who_may_update_but_not_patch(user):
    user.grant("get,update", "configmaps")
    red, flags = config_map(colour="red"), ("--context=viewer", "-o=report")
    assert "cannot patch" in user.apply(red, *flags, "--no-fallback", code=1).err
    assert method(user.apply(red, *flags, "--dry-run=server")) == "put"
    assert live_map(user)["data"]["colour"] == "blue"
    assert method(user.apply(red, *flags)) == "put"
    assert live_map(user)["data"] == {"colour": "red", "theirs": "1"}
    assert user.kubectl("apply", "-f", "input.yaml").out == "configmap/settings unchanged\n"


def test_a_user_who_may_do_neither_hears_of_patch(user):
    user.grant("get", "configmaps")
    run = user.apply(config_map(colour="red"), "--context=viewer", code=1)
    assert "cannot patch" in run.err and "PUT" not in run.err


def test_a_patch_of_too_many_operations(user):
    data = {f"k{number}": "v" for number in range(10_001)}
    assert method(user.apply(config_map(**data), "-o=report")) == "put"
    assert live_map(user)["data"] == {**data, "theirs": "1"}


@pytest.mark.parametrize("status", [405, 415])
def test_the_put_is_pinned_so_a_change_made_meanwhile_survives(user, status):
    rules = (
        on_write("PATCH", lambda exchange: exchange.refuse(status)),
        on_write("PUT", lambda _: label(user, map_path(user), "late")),
    )
    with Proxy(user.lab, lambda exchange: [rule(exchange) for rule in rules]) as proxy:
        run = user.apply(config_map(colour="red"), "-o=report", "--server", proxy.url)
    assert method(run) == "put"
    assert live_map(user)["data"] == {"colour": "red", "theirs": "1"}
    assert live_map(user)["metadata"]["labels"] == {"late": "yes"}


def test_a_policy_that_denies_the_patch_is_not_tried_with_put(user):
    with Proxy(user.lab, on_write("PATCH", deny)) as proxy:
        user.apply(config_map(colour="red"), "--force", "--server", proxy.url, code=1)
    assert [verb for verb, _ in proxy.requests if verb != "GET"] == ["PATCH"]
    assert method(user.apply(config_map(colour="red"), "-o=report")) == "patch"
