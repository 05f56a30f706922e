"""Lists of large objects are read in short pages, and still give each object once."""

import base64
import re

import pytest

from tests.support.objects import config_map
from tests.support.proxy import Proxy

LARGE = 30


@pytest.fixture
def small(user):
    """Twelve applied ConfigMaps, listed before, among and after 28 MB of others."""
    for number in range(LARGE):
        large = config_map(f"m-{number:02}")
        large["binaryData"] = {"blob": base64.b64encode(bytes(700_000)).decode()}
        user.lab.request("POST", f"/api/v1/namespaces/{user.namespace}/configmaps", large)
    names = [f"{first}-{number}0-small" for first in "amz" for number in range(4)]
    user.apply([config_map(name, colour="blue") for name in names])
    return names


def limits(proxy):
    paths = " ".join(path for _, path in proxy.requests)
    return [int(each) for each in re.findall(r"/configmaps\?limit=(\d+)", paths)]


def test_an_audit_sees_each_object_and_an_apply_stops_listing(user, small):
    with Proxy(user.lab) as proxy:
        audit = user.run("audit", "configmaps", "-s", proxy.url, "-o=json", code=None).json
    assert audit["complete"] and audit["objects"]["applied"] == len(small)
    assert sum(audit["objects"].values()) == len(small) + LARGE
    first, *later = limits(proxy)
    assert first == 500 and max(later) < 20

    with Proxy(user.lab) as proxy:
        run = user.apply([config_map(name, colour="red") for name in small], "-s", proxy.url)
    assert run.lines == [f"configmap/{name} configured" for name in small]
    assert len(limits(proxy)) <= 3
    assert user.live(f"configmap/{small[-1]}")["data"] == {"colour": "red"}


def test_a_server_that_ignores_the_limit_is_read_whole(user, small):
    def ignore_limit(exchange):
        exchange.path = re.sub(r"limit=\d+", "", exchange.path)

    with Proxy(user.lab, ignore_limit) as proxy:
        run = user.run("audit", "configmaps", "-s", proxy.url, "-o=json", code=None)
    assert sum(run.json["objects"].values()) == len(small) + LARGE
    assert len(limits(proxy)) <= 4
