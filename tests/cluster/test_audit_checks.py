"""Each check of the audit finds its fault, and the command it names mends it."""

import json

import pytest

from tests.support.by_hand import audit, create, follow_remedy, found, patch, with_annotation
from tests.support.objects import config_map, port, secret, service, workload
from tests.support.user import LAST_APPLIED

BY_KUBECTL = ["fieldManager=kubectl-create"]
SETTINGS = config_map(colour="blue")


def corrupt(user):
    create(user, with_annotation(SETTINGS, '{"data":'))
    return SETTINGS


def mismatch(user):
    create(user, with_annotation(SETTINGS, config_map("original", colour="blue")))
    return SETTINGS


def unserved_api(user):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "sweep"}]}
    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    job = {"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "sweep"}, "spec": spec}
    create(user, with_annotation(job, {**job, "apiVersion": "batch/v1beta1"}))
    return job


def changed_field(user):
    create(user, with_annotation(config_map(colour="red"), SETTINGS))
    return SETTINGS


def added_field(user):
    create(user, with_annotation(SETTINGS, SETTINGS))
    patch(user, "cm/settings", {"data": {"debug": "on"}})
    user.env["KUBE_EDITOR"] = str(user.script("editor", "sed -i '/colour:/a\\  debug: x' \"$1\""))
    return SETTINGS


def nested(user):
    create(user, with_annotation(SETTINGS, with_annotation(SETTINGS, SETTINGS)))
    return SETTINGS


def server_fields(user):
    exported = config_map(metadata={"uid": "1234", "resourceVersion": "5"}, colour="blue")
    create(user, with_annotation(SETTINGS, exported))
    return SETTINGS


def large_annotation(user):
    large = config_map(text="x" * 220_000)
    user.kubectl("apply", "-f", user.file(large))
    return large


def other_large_annotation(user):
    create(user, config_map(metadata={"annotations": {"example.com/log": "x" * 220_000}}))
    return SETTINGS


def secret_data(user):
    user.kubectl("apply", "-f", user.file(secret(word="dummy-one")))
    return secret(word="dummy-one")


def shared_port(user):
    both = service(port(53), port(53, "UDP"))
    user.kubectl("apply", "-f", user.file(both))
    return both


def repeated_variable(user):
    twice = workload(container={"env": [{"name": "A", "value": v} for v in ("first", "second")]})
    user.kubectl("apply", "-f", user.file(twice))
    script = "sed -i '/name: A/{N;/first/d}' \"$1\""
    user.env["KUBE_EDITOR"] = str(user.script("editor", script))
    return twice


def autoscaled(user):
    user.kubectl("apply", "-f", user.file(workload(replicas=2)))
    user.kubectl("autoscale", "deploy/shop", "--max=4")
    return workload(replicas=2)


def made_by_hand(user):
    user.kubectl("create", "configmap", "settings", "--from-literal=colour=blue")
    return SETTINGS


@pytest.mark.parametrize(
    ("plant", "check", "severity", "cause"),
    [
        (corrupt, "corrupt", "error", "not a JSON object"),
        (mismatch, "mismatch", "error", "describes configmap/original"),
        (unserved_api, "unserved-api", "error", "batch/v1beta1 is no longer served"),
        (changed_field, "drift", "warning", "changed outside apply"),
        (added_field, "drift", "warning", "added outside apply by kubectl-patch at "),
        (nested, "nested", "warning", "a copy of itself"),
        (server_fields, "server-fields", "warning", "uid, resourceVersion"),
        (large_annotation, "near-limit", "warning", "83% of the 256 KiB"),
        (other_large_annotation, "near-limit", "warning", "83% of the 256 KiB"),
        (secret_data, "secret-data", "warning", "holds the Secret's values"),
        (shared_port, "ambiguous-key", "warning", "items share a port"),
        (repeated_variable, "ambiguous-key", "warning", "items share a name"),
        (autoscaled, "scaled-field", "warning", "HorizontalPodAutoscaler shop"),
        (made_by_hand, "missing", "info", "made by hand"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_fault_is_found_and_its_remedy_mends_it(user, plant, check, severity, cause):
    source = plant(user)
    [finding] = audit(user, source["kind"], "--fail-on=info")["findings"]
    assert (finding["check"], finding["severity"]) == (check, severity)
    assert (finding["name"], finding["namespace"]) == (source["metadata"]["name"], user.namespace)
    assert cause in finding["message"]

    follow_remedy(user, finding, user.file(source))
    assert audit(user, source["kind"], "--fail-on=info", code=0)["findings"] == []


def test_a_rotated_secret_is_reported_without_either_value(user):
    secret_data(user)
    patch(user, "secret/login", {"stringData": {"word": "dummy-rotated"}})
    report = audit(user, "secrets")
    assert found(report) == [("login", "drift"), ("login", "secret-data")]
    assert report["findings"][0]["message"].endswith("since rotated: word")
    assert "dummy" not in json.dumps(report) and "ZHVtbXk" not in json.dumps(report)


def test_scaling_by_hand_counts_as_scaling(user):
    user.kubectl("apply", "-f", user.file([workload(replicas=2), workload("free")]))
    user.kubectl("scale", "deploy", "--all", "--replicas=3")
    assert found(audit(user, "deploy", "--check=scaled-field")) == [("shop", "scaled-field")]


def test_objects_that_others_look_after_are_only_counted(user):
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "1"}
    child = config_map("child", {"ownerReferences": [owner]})
    helm = config_map("chart", {"labels": {"app.kubernetes.io/managed-by": "Helm"}})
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
        assert found(report) == both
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
