"""What every command really prints for scripts, held to docs/report.schema.json."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.support.objects import CustomKind, config_map, namespace, port, secret, service, workload

SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"


def closed(node):
    """Readers must allow new fields; we must not print one that the schema lacks."""
    return node | {"additionalProperties": False} if {"type", "properties"} <= set(node) else node


VALIDATOR = Draft202012Validator(json.loads(SCHEMA.read_text(), object_hook=closed))


def report(user, words, objects=None, **options):
    files = ["-f", user.file(objects)] if objects else []
    style = "-o=json" if words.startswith("audit") else "-o=report"
    document = user.run(*words.split(), *files, style, **options).json
    VALIDATOR.validate(document)
    return document


def results(document):
    return [(item["result"], item.get("method")) for item in document["items"]]


def test_the_schema_is_one_and_refuses_what_it_should():
    Draft202012Validator.check_schema(json.loads(SCHEMA.read_text()))
    item = {"apiVersion": "v1", "kind": "Service", "name": "dns", "result": "created"}
    head = {
        "apiVersion": "kubectl-lastapplied/v1",
        "kind": "Report",
        "changed": True,
        "summary": {},
    }
    assert VALIDATOR.is_valid(head | {"items": [item]})
    for wrong in ({"result": "made"}, {"result": "failed"}, {"extra": 1}, {"changes": [{}]}):
        assert not VALIDATOR.is_valid(head | {"items": [item | wrong]})


def test_apply_reports_each_result_with_its_details(user):
    user.apply([service(port(53)), config_map("same"), config_map("noted")])
    files = [
        service(port(53) | {"name": "dns"}),
        config_map("same"),
        config_map("noted", {"creationTimestamp": None}),
        namespace(f"{user.namespace}-more"),
        workload(replicas=-1),
        CustomKind().resource(),
    ]
    assert report(user, "apply --dry-run=server", files, code=1)["dryRun"] == "server"
    document = report(user, "apply", files, code=1)
    assert document["changed"] is True
    assert document["summary"] == {"configured": 2, "unchanged": 1, "created": 1, "failed": 2}
    changed, _, noted, cluster_wide, invalid, unknown = document["items"]
    assert changed == {
        "apiVersion": "v1",
        "kind": "Service",
        "namespace": user.namespace,
        "name": "resolver",
        "result": "configured",
        "method": "patch",
        "annotationOnly": False,
        "changes": [
            {"path": "spec.ports[port=53,protocol=TCP].name", "before": "tcp-53", "after": "dns"}
        ],
    }
    assert noted["annotationOnly"] is True and "changes" not in noted
    assert "namespace" not in cluster_wide
    assert (invalid["error"]["code"], unknown["error"]["code"]) == ("Invalid", "UnknownKind")
    assert report(user, "apply", files[:4])["changed"] is False


def test_replacing_pruning_and_server_side_apply(user):
    labelled = {"labels": {"app": "shop"}}
    frozen = {"immutable": True}
    user.apply([config_map("frozen", labelled, a="1") | frozen, config_map("gone", labelled)])
    changed = config_map("frozen", labelled, a="2") | frozen
    words = "apply --force --prune -l=app=shop --prune-allowlist=core/v1/ConfigMap"
    assert [each for each, _ in results(report(user, words, changed))] == ["replaced", "pruned"]
    assert results(report(user, "apply --server-side", workload())) == [("created", "server-side")]


def test_set_forget_and_edit(user):
    user.apply(config_map(a="1", b="1"))
    editor = {"KUBE_EDITOR": user.script("editor", 'sed -i.old \'s/a: "2"/a: x/\' "$1"')}
    documents = [
        report(user, "set", config_map(a="2", b="1")),
        report(user, "forget cm/settings --field=data.b"),
        report(user, "edit cm/settings", env=editor),
    ]
    assert [each["items"][0]["changes"] for each in documents] == [
        [{"path": "data.a", "before": "1", "after": "2"}],
        [{"path": "data.b", "before": "1"}],
        [{"path": "data.a", "before": "2", "after": "x"}],
    ]
    assert all(each["items"][0]["annotationOnly"] for each in documents)


def test_the_three_diffs_and_audit(user):
    user.apply([config_map(a="1"), secret(word="dummy-one")])
    user.kubectl("patch", "cm/settings", "-p", '{"data":{"a":"2"}}')
    files = [config_map(a="3"), secret(word="dummy-two"), config_map("new")]
    assert report(user, "diff", files, code=1)["items"][2]["new"] is True
    (field,) = report(user, "diff --three-way", files, code=1)["items"][0]["fields"]
    assert [field[side] for side in ("lastApplied", "live", "file")] == ["1", "2", "3"]
    (change,) = report(user, "diff --drift cm/settings", code=1)["items"][0]["changes"]
    assert change["manager"] == "kubectl-patch"
    audit = report(user, "audit cm,secret", code=1)
    assert audit["complete"] is True
    assert {each["check"] for each in audit["findings"]} == {"drift"}
    audit = report(user, "audit cm --context=viewer", code=2)
    assert (audit["complete"], audit["unreadable"][0]["error"]["code"]) == (False, "Forbidden")


@pytest.mark.parametrize(
    ("words", "code", "error"),
    [
        ("apply --bogus", 1, "Usage"),
        ("apply -f broken.yaml", 1, "BadInput"),
        ("set -f -", 1, "NoObjects"),
        ("diff -f input.yaml --context=absent", 2, "Kubeconfig"),
        ("apply -f input.yaml --token=wrong", 1, "Unauthorized"),
        ("audit --bogus", 2, "Usage"),
    ],
)
def test_a_run_that_fails_as_a_whole_still_prints_its_report(user, words, code, error):
    user.file(config_map())
    user.write("broken.yaml", "a: [")
    document = report(user, words, code=code)
    assert (document.get("error") or document["items"][0]["error"])["code"] == error
