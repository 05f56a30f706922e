"""Webhooks that refuse, hang or rewrite."""

import threading

import pytest

from tests.support.by_hand import audit, drift
from tests.support.objects import config_map
from tests.support.webhook import denial, rewrite, webhook
from tests.support.writes import items, live_map

UNSURE = "may have been carried out"


@pytest.mark.parametrize("code", [400, 404, 409, 415, 429, 500])
def test_a_denial_is_shown_and_not_retried_whatever_its_status(user, code):
    labels = {"labels": {"app": "shop"}}
    user.apply([config_map("old", labels, a="1"), config_map("gone", labels)])
    changed = [config_map("old", labels, a="2"), config_map("new", labels)]
    with webhook(user, lambda _: denial(code, "frozen until Monday")) as calls:
        found = items(user.apply(changed, "-o=report", code=1))
        pruning = ("--prune", "-l", "app=shop", "-o=report")
        found["gone"] = items(user.apply(config_map("old", labels, a="1"), *pruning, code=1))[
            "gone"
        ]
    assert sorted(call["name"] for call in calls) == ["gone", "new", "old"]
    for item in found.values():
        assert "frozen until Monday" in item["error"]["message"]
        assert UNSURE not in item["error"]["message"]


def test_a_webhook_that_times_out_is_called_once(user):
    user.apply(config_map(a="1"))
    ended = threading.Event()
    with webhook(user, lambda _: ended.wait(60) and None, seconds=1) as calls:
        run = user.apply(config_map(a="2"), code=1)
        ended.set()
    assert len(calls) == 1
    assert "failed calling webhook" in run.err and UNSURE not in run.err


def test_a_rewritten_value_is_drift_that_nobody_else_wrote(user):
    mirror = rewrite({"op": "replace", "path": "/data/image", "value": "mirror/shop"})
    with webhook(user, lambda _: mirror) as calls:
        user.apply(config_map(image="shop"))
        change = drift(user, "configmap/settings")["settings data.image"]
        assert change["own"] is True and "manager" not in change
        assert "nobody else wrote it" in user.run("diff", "--drift", "cm/settings", code=1).out
        assert "nobody else wrote it" in audit(user, "configmaps")["findings"][0]["message"]
        three_way = user.run("diff", "--three-way", "-f", "input.yaml", code=1)
        assert "+ set" in three_way.out and "nobody else wrote it" in three_way.err
        user.apply(config_map(image="shop"), "--overwrite=false")
    assert calls[-1]["object"]["data"] == {"image": "shop"} and len(calls) == 2


def test_a_value_that_differs_after_set_is_still_written(user):
    user.apply(config_map(a="1"))
    user.run("set", "-f", user.file(config_map(a="2")))
    assert drift(user, "configmap/settings")["settings data.a"]["own"]
    user.apply(config_map(a="2"), "--overwrite=false")
    assert live_map(user)["data"] == {"a": "2"}
