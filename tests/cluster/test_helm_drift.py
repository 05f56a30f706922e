"""Helm's record as the last-applied configuration, with the real Helm."""

import base64
import gzip
import json
import time

import pytest

from tests.support.by_hand import audit, drift, patch
from tests.support.charts import write_chart
from tests.support.objects import config_map, main_container
from tests.support.proxy import Proxy
from tests.support.user import eventually

SHOP, IMAGE = "deployment/shop", "spec.template.spec.containers[name=main].image"
RECORD = "secret/sh.helm.release.v1.shop.v1"
METHODS = pytest.mark.parametrize("method", ["--server-side=true", "--server-side=false"])


def helm(user, verb, *flags, variables="AB", **options):
    write_chart(user, *variables)
    words = (verb, "shop", "chart", "--no-hooks", "--set=unused=dummy-value", *flags)
    return user.shell("helm", *words, **options)


def hot_fix(user):
    user.kubectl("set", "image", SHOP, "main=hot:fix")


def findings(report):
    return {(each["name"], each.get("path", "")): each for each in report["findings"]}


@METHODS
def test_a_hand_change_is_seen_and_reverted_and_helm_goes_on(user, method):
    helm(user, "install", method)
    assert (
        audit(user, code=0)["findings"] == []
        and drift(user, "deploy,cm,secret", "--all", code=0) == {}
    )
    user.run("diff", "-f-", stdin=user.shell("helm", "get", "manifest", "shop").out)
    hot_fix(user)
    user.kubectl("set", "env", SHOP, "B-")
    viewed = user.run("view", SHOP)
    assert "shop:1" in viewed.out and "revision 1 of the Helm release shop" in viewed.err
    assert drift(user, SHOP)[f"shop {IMAGE}"]["before"] == "shop:1"
    for verb in (["accept"], ["edit"], ["forget", f"--field={IMAGE}"]):
        assert "adopt shop" in user.run(*verb, SHOP, code=1).err

    for remedy in {each["remedy"] for each in audit(user)["findings"]}:
        user.shell("sh", "-c", remedy)

    live = user.live(SHOP)
    assert main_container(live)["image"] == "shop:1" and len(main_container(live)["env"]) == 2
    assert "last-applied" not in json.dumps(live)
    assert {each["manager"] for each in live["metadata"]["managedFields"]} == {"helm"}
    audit(user, code=0)
    helm(user, "upgrade", "--set=image=shop:2", variables="A")
    main = main_container(user.live(SHOP))
    assert (main["image"], len(main["env"])) == ("shop:2", 1)
    audit(user, code=0)


def test_an_audit_finds_secrets_and_what_is_gone_and_reads_the_record_once(user):
    helm(user, "install")
    password = user.live("secret/login")["data"]["password"]
    patch(user, "secret/login", {"stringData": {"password": "dummy-new"}})
    user.kubectl("delete", "cm/settings")
    with Proxy(user.lab) as proxy:
        run = user.run("audit", "-o=json", "-s", proxy.url, code=1)
    assert sum(".shop.v1" in path for _, path in proxy.requests) == 1
    found = findings(run.json)
    assert found.keys() == {("login", "data.password"), ("settings", "")}
    assert "chart's values" in found["login", "data.password"]["remedy"]
    shown = (
        run.out
        + user.run("view", "secret/login").out
        + user.run("revert", "secret/login", code=1).err
    )
    assert not any(each in shown for each in ("dummy-", password))

    dump = user.kubectl("get", "deploy,secrets", "-o=json", "--show-managed-fields").out
    local = user.run("audit", "--local", "-f-", "-o=json", stdin=dump, code=1).json
    assert findings(local).keys() == {("login", "data.password")}
    assert "Helm release shop" in user.run("view", "--local", "-f-", SHOP, stdin=dump).err


@pytest.mark.parametrize("is_helm_last", [True, False])
def test_the_later_of_an_annotation_and_the_record_counts(user, is_helm_last):
    helm(user, "install")
    time.sleep(1)  # managedFields count in seconds.
    user.apply(config_map(mode="applied"))
    if is_helm_last:
        time.sleep(1)
        helm(user, "upgrade", "--set=mode=upgraded", "--force-conflicts")
    assert drift(user, "cm/settings", code=0) == {}
    patch(user, "cm/settings", {"data": {"mode": "by hand"}})
    user.run("revert", "cm/settings")
    assert user.live("cm/settings")["data"] == {"mode": "upgraded" if is_helm_last else "applied"}
    assert user.last_applied("cm/settings")["data"] == {"mode": "applied"}


def test_in_one_second_the_closer_record_counts_and_a_tie_reverts_nothing(user):
    helm(user, "install")
    user.apply(config_map(mode="applied"))
    helm(user, "upgrade", "--set=mode=upgraded", "--force-conflicts")
    entries = user.live("cm/settings", "--show-managed-fields")["metadata"]["managedFields"]
    at_once = [each | {"time": "2026-01-01T00:00:00Z"} for each in entries]
    # The server ignores a write that changes only those times.
    metadata = {"managedFields": at_once, "labels": {"clock": "set"}}
    patch(user, "cm/settings", {"metadata": metadata}, "--type=merge", "--field-manager=clock")
    assert drift(user, "cm/settings", code=0) == {}

    patch(user, "cm/settings", {"data": {"mode": "by hand"}})
    assert "in the same second" in user.run("revert", "cm/settings", code=1).err
    assert user.live("cm/settings")["data"] == {"mode": "by hand"}


def test_a_failed_upgrade_is_no_drift_to_revert(user):
    helm(user, "install")
    helm(user, "upgrade", "--set=image=shop:2", "--wait", "--timeout=1s", variables="A", code=1)
    assert "is failed" in user.run("diff", "--drift", SHOP).err
    assert audit(user, code=0)["findings"] == []
    hot_fix(user)
    before = user.version(SHOP)
    assert "is failed" in user.run("revert", SHOP, code=1).err and user.version(SHOP) == before
    assert "is failed" in user.run("adopt", "shop", code=1).err and not user.live("secret/shop")


def test_an_upgrade_that_is_under_way_is_no_drift_to_revert(user):
    helm(user, "install")
    words = ("upgrade", "shop", "chart", "--no-hooks", "--set=image=shop:2", "--wait")
    with user.start("helm", *words) as upgrade:
        try:
            eventually(lambda: main_container(user.live(SHOP))["image"] == "shop:2")
            assert "is pending" in user.run("diff", "--drift", SHOP).err
            hot_fix(user)
            assert drift(user, SHOP).keys() == {f"shop {IMAGE}"}
            for command in (["revert", SHOP], ["adopt", "shop"]):
                assert "is pending" in user.run(*command, code=1).err
        finally:
            upgrade.kill()
    assert main_container(user.live(SHOP))["image"] == "hot:fix" and not user.live("secret/shop")


def test_a_record_that_may_not_be_read_is_unchecked(user):
    helm(user, "install", "--server-side=false")
    user.grant("get,list", "deployments,horizontalpodautoscalers")
    report = audit(user, "deployments", "--context=viewer", code=0)
    assert report["unreadable"] == [] and "deployment.apps/shop" in json.dumps(report["scans"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"manifest": "dummy-word: ["}', "is damaged"), (b" " * (65 * 2**20), "more than 64 MiB")],
    ids=["damaged", "huge"],
)
def test_a_bad_record_is_one_line(user, content, cause):
    helm(user, "install")
    text = base64.b64encode(gzip.compress(content)).decode()
    body = user.write("patch.json", {"stringData": {"release": text}})
    user.kubectl("patch", RECORD, "--patch-file", body)
    [line] = user.run("diff", "--drift", SHOP, code=2).err.splitlines()
    assert cause in line and "dummy" not in line
    assert user.run("audit", code=2).err.count(cause) == 1
    assert cause in user.run("adopt", "shop", code=1).err
