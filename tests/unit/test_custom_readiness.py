"""The conventions by which a custom resource is judged."""

import json
import os
import shlex
from pathlib import Path

import pytest

from kubectl_lastapplied.core.readiness.custom import UNREPORTED, awaiting_status, prints_status
from kubectl_lastapplied.core.readiness.options import ReadyWhen
from kubectl_lastapplied.core.readiness.rules import status_of


def kettle(status, **spec):
    head = {"apiVersion": "example.com/v1", "kind": "Kettle"}
    return head | {"metadata": {"name": "a", "generation": 2}, "spec": spec, "status": status}


def having(*conditions, **fields):
    """Each condition is written TYPE=STATUS[:REASON][@GENERATION]."""
    found = []
    for text in conditions:
        text, _, generation = text.partition("@")
        text, _, reason = text.partition(":")
        name, status = text.split("=")
        dated = {"observedGeneration": int(generation)} if generation else {}
        found.append({"type": name, "status": status, "reason": reason, **dated})
    return {"conditions": found, **fields}


def passes_with(override, obj):
    flag, test = shlex.split(override)
    return flag == "--ready-when" and status_of(obj, [ReadyWhen.parse(test)]).is_ready


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (having("Synced=False:NoKey"), "Synced is False: NoKey"),
        (having("Available=True", "NeedsFulfilled=False:Gone"), "NeedsFulfilled is False: Gone"),
        (having("Available=Unknown"), "Available is Unknown"),
        (having("LidReady=False", "Accepted=True"), "LidReady is False"),
        (having("LidReady=False", "Ready=False"), "Ready is False"),
        (having("Ready=True", "Synced=False"), "Synced is False"),
        (having("Ready=True", "Degraded=True"), "Degraded is True"),
        (having("Ready=True", "Reconciling=True"), "Reconciling is True"),
        (having("Ready=True@1", "Synced=False@2"), "Synced is False"),
        (having("NotReady=True"), "NotReady is True"),
        (having("FuseError=True"), "FuseError is True"),
        (having("Hot=False:HeatingFailed"), "Hot is False: HeatingFailed"),
        (having("Progressing=True"), "Progressing is True"),
        (having("Ready=True", "Ready=False"), "Ready is False"),
        ({"phase": "Degraded", "message": "it's dry"}, "status.phase is Degraded: it's dry"),
        ({"state": "PENDING_REFILL"}, "status.state is PENDING_REFILL"),
        ({"health": "red"}, "status.health is red"),
        ({"boilerStatus": "Not ready"}, "status.boilerStatus is Not ready"),
        (having("Available=True", phase="Upgrading"), "status.phase is Upgrading"),
        ({"ready": False}, "status.ready is false"),
        ({"failureMessage": "no fuse"}, "status.failureMessage is set"),
        ({"replicas": 3, "readyReplicas": 2}, "status.readyReplicas is 2 of 3"),
        ({"desiredNumberScheduled": 2, "numberReady": 0}, "status.numberReady is 0 of 2"),
        (
            {"plugs": [having("Accepted=True"), having("Accepted=False")]},
            "Accepted is False in status.plugs[1]",
        ),
        ({"boiler": {"state": "Warning"}}, "status.boiler.state is Warning"),
        ({"rooms": {"a.b": {"phase": "Failed"}}}, 'status.rooms["a.b"].phase is Failed'),
        (
            having("Ready=True@1", observedGeneration=2),
            "its controller has not seen this version yet",
        ),
        ({"plugs": [having("Accepted=True@1")]}, "its controller has not seen this version yet"),
    ],
)
def test_what_holds_an_object_up_is_named_and_can_be_overridden(status, reason):
    found = status_of(kettle(status))
    assert (found.state, found.reason) == ("waiting", reason)
    assert passes_with(found.override, kettle(status))


@pytest.mark.parametrize(
    "status",
    [
        having("Synced=True", "Degraded=False:NoFailure", "Paused=False"),
        having("Available=True", "Progressing=True", "BackupReady=False"),
        having("Ready=True", "DescalingFailed=True", phase="Pending", replicas=2, readyReplicas=1),
        having("Ready=False", "Ready=True"),
        having("Succeeded=True", "Running=False", "Warning=True", "NoErrors=True"),
        having("Ready=True@2", "Degraded=True@1", "Stalled=True@1"),
        having("Programmed=True@2", "Ready=False@1"),
        having("Synced=False@1", observedGeneration=2),
        having("Failed=True@1", phase="Healthy"),
        {"plugs": [having("Accepted=False@1"), having("Accepted=True@2")]},
        {"phase": "Running", "lastState": "Failed", "cups": [{"phase": "Pending"}], "error": ""},
        {"phase": "ProvisioningComplete", "history": [having("Failed=True")]},
        {"healthy": True},
        {"replicas": 2, "readyReplicas": 2},
    ],
)
def test_what_is_ready(status):
    assert status_of(kettle(status)).is_ready


@pytest.mark.parametrize(("replicas", "is_ready"), [(0, True), (1, True), (2, False)])
def test_the_spec_says_how_many_replicas_are_wanted(replicas, is_ready):
    obj = kettle({"replicas": 1, "availableReplicas": 1}, replicas=replicas)
    assert status_of(obj).is_ready == is_ready


@pytest.mark.parametrize(
    ("status", "is_undated"),
    [
        ({"phase": "Running"}, True),
        ({"phase": "Running", "observedGeneration": 2}, False),
        (having("Synced=True@2"), False),
        (having("Ready=True", "Synced=True@2"), True),
        (having("Stalled=True"), True),
        (having("Stalled=True@2"), False),
    ],
)
def test_a_verdict_that_names_no_generation_says_so(status, is_undated):
    assert bool(status_of(kettle(status)).undated) == is_undated


@pytest.mark.parametrize(
    ("status", "override"),
    [
        (having("Synced=False"), "status.conditions[type=Synced].status=*"),
        (having("Synced=False", "Ready=True"), "status.conditions[type=Ready].status=True"),
    ],
)
def test_the_override_will_also_hold_once_the_object_recovers(status, override):
    assert status_of(kettle(status)).override == f"--ready-when 'Kettle.example.com:{override}'"


@pytest.mark.parametrize(
    "status",
    [
        {"phase": "Lukewarm"},
        {"state": 3, "replicas": "two", "readyReplicas": 1},
        having("Whistling=False"),
        {"conditions": [None, {"type": ["Ready"], "status": "False"}, {"type": "Ready"}]},
    ],
)
def test_a_status_that_says_nothing_is_not_blamed_on_a_missing_controller(status):
    found = status_of(kettle(status))
    assert found.state == "unknown" and "no controller" not in found.reason


@pytest.mark.parametrize("status", [None, {}, {"conditions": [], "phase": ""}])
def test_no_status(status):
    assert status_of(kettle(status)) == UNREPORTED
    awaited = awaiting_status(kettle(status))
    assert awaited.state == "waiting" and passes_with(awaited.override, kettle(status))


@pytest.mark.parametrize(
    ("column", "expected"),
    [("Ready", True), ("STATUS", True), ("phase", True), ("Age", False), ("Status URL", False)],
)
def test_columns_that_promise_a_status(column, expected):
    assert prints_status(["Name", column]) == expected


def test_rates_on_labelled_objects():
    if not os.environ.get("LASTAPPLIED_HEALTH"):
        pytest.skip("LASTAPPLIED_HEALTH does not name a file of labelled objects")
    healthy, unhealthy = [], []
    for row in map(json.loads, Path(os.environ["LASTAPPLIED_HEALTH"]).read_text().splitlines()):
        found = status_of(row["object"])
        assert not found.override or passes_with(found.override, row["object"])
        passes = found.state in ("ready", "unknown")
        (healthy if row["health"] == "Healthy" else unhealthy).append(passes)
    held, passed = healthy.count(False), unhealthy.count(True)
    print(f"{held} of {len(healthy)} healthy held up, {passed} of {len(unhealthy)} unhealthy pass")
    assert held <= len(healthy) * 0.04 and passed <= len(unhealthy) / 3
