"""apply --wait on custom resources, with the test in the operator's place."""

import re
import shlex

from tests.support.objects import CustomKind, config_map
from tests.support.proxy import Proxy


def installed(user, *columns):
    kind = CustomKind()
    (version,) = kind.definition["spec"]["versions"]
    version["subresources"] = {"status": {}}
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
    version["additionalPrinterColumns"] = [
        {"name": name, "type": "string", "jsonPath": ".status.phase"} for name in columns
    ]
    user.apply([kind.definition, kind.resource()])
    return kind


def report(user, kind, name, status):
    path = f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles/{name}/status"
    user.lab.request("PATCH", path, {"status": status}, "application/merge-patch+json")


def conditions(**statuses):
    found = [{"type": k, "status": str(v), "observedGeneration": 1} for k, v in statuses.items()]
    return {"conditions": found}


def wait(user, objects, *flags, code=0):
    run = user.apply(objects, "--wait", "--timeout=1s", "-o=report", *flags, code=code)
    return {item["name"]: item for item in run.json["items"]}


def override_in(item):
    return shlex.split(re.search("--ready-when '.*'", item["error"]["message"])[0])


def test_conditions_phases_and_parents_hold_up_a_release_and_its_prune(user):
    broken = {
        "unsynced": (conditions(Synced=False), "Synced is False"),
        "refused": (conditions(Ready=True, Synced=False), "Synced is False"),
        "unready": (conditions(NotReady=True), "NotReady is True"),
        "degraded": ({"observedGeneration": "1", "phase": "Degraded"}, "phase is Degraded"),
        "rolling": ({"observedGeneration": "1", "phase": "Progressing"}, "phase is Progressing"),
        "rejected": (conditions(Accepted=False, Programmed=False), "Accepted is False"),
        "dangling": (
            {"parents": [conditions(Accepted=True, ResolvedRefs=False)]},
            "ResolvedRefs is False in status.parents[0]",
        ),
    }
    healthy = {
        "synced": conditions(Synced=True, Degraded=False),
        "rolled": {"observedGeneration": "1", "phase": "Healthy"},
        "routed": {"parents": [conditions(Accepted=True, ResolvedRefs=True)]},
    }
    kind = installed(user)
    statuses = {name: status for name, (status, _) in broken.items()} | healthy
    objects = [kind.resource(name) for name in statuses]
    user.apply([*objects, config_map("old")])
    for name, status in statuses.items():
        report(user, kind, name, status)
    items = wait(user, objects, "--prune", "--all", code=1)
    for name, (_, cause) in broken.items():
        assert items[name]["ready"] is False and cause in items[name]["error"]["message"]
    assert all(items[name]["ready"] and "notes" not in items[name] for name in healthy)
    assert user.live("cm/old")
    override = override_in(items["dangling"])
    assert wait(user, kind.resource("dangling"), *override)["dangling"]["ready"]


def test_no_status_is_awaited_if_the_crd_prints_one(user):
    kind = installed(user, "Phase")
    user.grant("get,create", kind.plural)
    objects = [kind.resource("office"), kind.resource("attic")]
    with Proxy(user.lab) as proxy:
        flags = ("--context=viewer", "--server", proxy.url, "--timeout=2s")
        items = wait(user, objects, *flags, code=1)
    for item in items.values():
        assert "not ready after 2s: it has no status yet" in item["error"]["message"]
    assert sum("includeObject" in path for _, path in proxy.requests) == 1
    assert wait(user, objects, *override_in(items["attic"]))["attic"]["ready"]


def test_columns_are_not_read_for_an_object_with_a_status(user):
    kind = installed(user, "Status")
    report(user, kind, "office", {"phase": "Lukewarm"})
    with Proxy(user.lab) as proxy:
        item = wait(user, kind.resource(), "--server", proxy.url)["office"]
    assert "ready" not in item and "follows no known convention" in item["notes"][0]
    assert not any("includeObject" in path for _, path in proxy.requests)


def test_columns_that_could_not_be_read_are_asked_for_again(user):
    kind = installed(user, "Ready")
    refusals = [403]

    def rule(exchange):
        if "includeObject" in exchange.path and refusals:
            exchange.refuse(refusals.pop())

    with Proxy(user.lab, rule) as proxy:
        items = wait(user, kind.resource(), "--server", proxy.url, "--timeout=2s", code=1)
    assert not refusals and "no status yet" in items["office"]["error"]["message"]


def test_a_cleared_default_status_is_not_waited_for(user):
    kind = CustomKind()
    (version,) = kind.definition["spec"]["versions"]
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "default": {"a": 1}}
    version["schema"]["openAPIV3Schema"]["properties"]["status"] = status
    version["additionalPrinterColumns"] = [{"name": "Ready", "type": "string", "jsonPath": ".a"}]
    user.apply(kind.definition, "--wait")
    run = user.apply(kind.resource() | {"status": {}}, "--wait", "--timeout=30s")
    assert "no controller reports it" in run.err


def test_an_unchanged_run_takes_no_lock_for_a_resource_without_a_status(user):
    objects, flags = installed(user).resource(), ("--applyset=shop", "--prune", "--wait")
    user.apply(objects, *flags)
    before = user.version("secret/shop")
    user.apply(objects, *flags)
    assert user.version("secret/shop") == before
