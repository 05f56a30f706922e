"""What the audit counts and reports beyond the plain faults, and what --fix changes."""

import json

import pytest

from tests.support.by_hand import audit, create, found, patch, with_annotation
from tests.support.objects import config_map, secret, workload
from tests.support.user import LAST_APPLIED, eventually

BY_KUBECTL = ["fieldManager=kubectl-create"]
SETTINGS = config_map(colour="blue")


def test_a_rotated_secret_is_reported_without_either_value(user):
    user.kubectl("apply", "-f", user.file(secret(word="dummy-one")))
    patch(user, "secret/login", {"stringData": {"word": "dummy-rotated"}})
    report = audit(user, "secrets")
    assert found(report) == [("login", "drift"), ("login", "secret-data")]
    assert report["findings"][0]["message"].endswith("since rotated: word")
    assert "dummy" not in json.dumps(report) and "ZHVtbXk" not in json.dumps(report)


def test_values_are_shown_only_on_request_and_a_secrets_never(user):
    user.kubectl("apply", "-f", user.file([secret(word="dummy-one"), config_map(a="blue")]))
    patch(user, "secret/login", {"stringData": {"word": "dummy-rotated"}})
    patch(user, "cm/settings", {"data": {"a": "crimson", "b": ""}})
    assert "crimson" not in json.dumps(audit(user, "cm"))
    report = audit(user, "cm,secrets", "--check=drift", "--show-values", "--show-secrets")
    assert [(each.get("before"), each["after"]) for each in report["findings"]] == [
        ("blue", "crimson"),
        (None, ""),
        ({"masked": "before"}, {"masked": "after"}),
    ]
    saved = f"--combine={user.write('saved.json', report)}"
    assert audit(user, saved, "--show-values") == report
    assert "crimson" not in json.dumps(audit(user, saved))
    assert "needs -o json" in user.run("audit", "--show-values", code=2).err


def test_objects_that_others_look_after_are_only_counted(user):
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "1"}
    child = config_map("child", {"ownerReferences": [owner]})
    helm = config_map("chart", {"annotations": {"meta.helm.sh/release-name": "shop"}})
    create(user, with_annotation(child, config_map("parent")), helm, flags=BY_KUBECTL)
    create(user, config_map("published"))
    user.kubectl("apply", "--server-side", "-f", user.file(config_map("applied", a="1")))

    report = audit(user, "cm", "--fail-on=info", code=0)
    assert report["findings"] == []
    assert report["objects"] == {"controller": 1, "helm": 1, "server-side": 1, "system": 1}


def test_annotations_of_any_shape_get_a_finding_rather_than_a_crash(user):
    def own(name, **fields):
        return {**config_map(name), **fields}

    recorded = {
        "array": ("[]", "corrupt"),
        "null": ("null", "corrupt"),
        "deep": ("[" * 50_000, "corrupt"),
        "empty": ({}, "mismatch"),
        "flat": (own("flat", metadata="flat"), "mismatch"),
        "unversioned": (own("unversioned", apiVersion=None), "unserved-api"),
        "odd-version": (own("odd-version", apiVersion={"a": "b c"}), "unserved-api"),
        "listed": (own("listed", data=[1]), "drift"),
    }
    create(user, *(with_annotation(config_map(name), each[0]) for name, each in recorded.items()))
    assert found(audit(user, "cm")) == sorted((name, each[1]) for name, each in recorded.items())


def test_fix_changes_only_the_annotation_and_honours_dry_run(user):
    user.kubectl("apply", "-f", user.file(SETTINGS))
    clean = user.last_applied("cm/settings")
    for _ in range(3):
        exported = user.kubectl("get", "cm/settings", "-o=yaml").out
        user.kubectl("apply", "set-last-applied", "-f", "-", stdin=exported)
    patch(user, "cm/settings", {"data": {"colour": "red"}})
    before = user.live("cm/settings")
    both = [("settings", "nested"), ("settings", "server-fields")]

    for mode in ("client", "server"):
        report = audit(user, "cm", "--skip=drift", "--fix", f"--dry-run={mode}")
        assert found(report) == both and len({each["remedy"] for each in report["findings"]}) == 1
        assert not any(finding.get("fixed") for finding in report["findings"])
    user.grant("get,list", "configmaps")
    refused = audit(user, "cm", "--skip=drift", "--fix", "--context=viewer", code=2)
    assert refused["unreadable"][0]["error"]["message"].startswith("not fixed")
    assert user.live("cm/settings") == before

    report = audit(user, "cm", "--check=nested,server-fields", "--fix", code=0)
    assert [finding["fixed"] for finding in report["findings"]] == [True, True]
    after = user.live("cm/settings")
    assert json.loads(after["metadata"]["annotations"][LAST_APPLIED]) == clean
    for obj in (before, after):
        del obj["metadata"]["annotations"][LAST_APPLIED]
        del obj["metadata"]["resourceVersion"], obj["metadata"]["managedFields"]
    assert after == before


@pytest.mark.parametrize("checks", ["--skip=drift", "--check=nested"])
def test_a_fix_can_be_undone(user, checks):
    create(user, with_annotation(SETTINGS, with_annotation(SETTINGS, SETTINGS)))
    before = user.live("cm/settings")["metadata"]["annotations"]
    fix = ("cm", checks, "--fix", "--undo-file=fix.undo")
    audit(user, *fix, "--dry-run")
    for refused in ([*fix, "--all-contexts"], ["--undo-file=fix.undo"]):
        assert audit(user, *refused, code=2)["error"]["code"] == "Usage"
    audit(user, *fix[:-1], "--undo-file=absent/fix.undo", code=2)
    assert user.live("cm/settings")["metadata"]["annotations"] == before
    assert not (user.folder / "fix.undo").exists()

    audit(user, *fix, code=0)
    assert audit(user, "cm", code=0)["findings"] == []
    assert audit(user, *fix, code=2)["error"]["code"] == "UndoFile"
    patch(user, "cm/settings", {"data": {"since": "kept"}})
    assert user.run("undo", "fix.undo").out == "configmap/settings configured\n"
    after = user.live("cm/settings")
    assert after["metadata"]["annotations"] == before
    assert after["data"] == {"colour": "blue", "since": "kept"}


def test_the_children_of_a_charts_objects_are_not_helms(user_with_controllers):
    user, labels = user_with_controllers, {"app": "shop", "app.kubernetes.io/managed-by": "Helm"}
    chart = workload(metadata={"labels": labels})
    chart["spec"]["template"]["metadata"]["labels"] = labels
    create(user, chart, flags=["fieldManager=helm"])
    user.kubectl("expose", "deployment/shop", "--port=80", "--field-manager=helm")
    kinds = "replicasets,pods,endpoints,endpointslices"
    selected = ("-l=app.kubernetes.io/managed-by=Helm", "-o=name")
    eventually(lambda: len(user.kubectl("get", kinds, *selected).lines) == 4)
    report = audit(user, f"deployments,services,{kinds}", code=0)
    assert report["objects"]["helm"] == 2 and sum(report["objects"].values()) == 6
