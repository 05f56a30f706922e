"""A baseline through the nights: written, reviewed, expired and rewritten."""

import csv
import io
import json
from xml.etree import ElementTree

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dev.lab.binaries import ROOT
from tests.support.by_hand import audit, create, found, patch, with_annotation
from tests.support.objects import config_map, secret

KNOWN, WRITE = "--baseline=known.yaml", "--write-baseline=known.yaml"
SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())


def drifted(name):
    return with_annotation(config_map(name, a="2"), config_map(name, a="1"))


def standings(report):
    return {each["name"]: each["baseline"] for each in report["findings"]}


def test_only_new_and_expired_findings_fail(user):
    create(user, drifted("first"), drifted("second"))
    user.kubectl("apply", "-f", user.file(secret(word="dummy-word")))
    assert "3 added" in user.run("audit", "cm,secrets", WRITE).err
    file = user.folder / "known.yaml"
    assert "dummy" not in file.read_text() and file.stat().st_mode & 0o044

    run = user.run("audit", "cm,secrets", KNOWN)
    assert run.out == "" and run.err.endswith(": 0 new, 0 expired, 3 accepted\n")

    reviewed = file.read_text().replace(
        "reason:\n  expires:", "reason: sale\n  expires: 2020-01-01", 1
    )
    file.write_text(reviewed := reviewed.replace("- id: secret", "# Ask security.\n- id: secret"))
    create(user, drifted("third"))
    user.kubectl("delete", "cm/second")
    run = user.run("audit", "cm,secrets", KNOWN, "-o=json", code=1)
    jsonschema.validate(run.json, SCHEMA)
    assert standings(run.json) == {"first": "expired", "third": "new", "login": "accepted"}
    assert "(configmap/second, " in run.err and "matches nothing" in run.err
    assert len(run.json["baseline"]["unmatched"]) == 1

    # The Secret is outside this scan, and the expired entry still fails.
    assert "1 added, 1 removed, 2 kept" in user.run("audit", "cm", WRITE, code=1).err
    text = file.read_text()
    assert "reason: sale" in text and "# Ask security.\n- id: secret" in text
    assert "configmap/second" not in text and "configmap/third" in text


def test_what_could_not_be_read_keeps_its_entries(user):
    create(user, drifted("first"))
    user.kubectl("apply", "-f", user.file(secret(word="dummy-word")))
    user.run("audit", "cm,secrets", WRITE)
    user.kubectl("delete", "cm/first")
    user.grant("list", "configmaps")
    assert "1 removed, 1 kept" in user.run("audit", "cm,secrets", WRITE, "--as=viewer", code=2).err
    assert "secret/login" in (user.folder / "known.yaml").read_text()


def test_each_format_tells_accepted_from_new(user):
    create(user, drifted("old"))
    user.run("audit", "cm", WRITE)
    create(user, drifted("young"))

    def printed(style, *flags, code=1):
        return user.run("audit", "cm", KNOWN, f"-o={style}", *flags, code=code).out

    assert [line.split()[3] for line in printed("table").splitlines()[1:]] == ["configmap/young"]
    rows = csv.DictReader(io.StringIO(printed("csv")))
    assert [(row["baseline"], row["id"][:6]) for row in rows] == [
        ("accepted", "drift-"),
        ("new", "drift-"),
    ]
    [suite] = ElementTree.fromstring(printed("junit"))
    assert [case[0].tag for case in suite] == ["skipped", "failure"]
    assert suite[1][0].text.startswith("# data.a: changed outside apply")

    text = printed("prometheus", "--context=admin", "--context=other", code=2)
    samples = {
        (each.name.removeprefix("lastapplied_audit_"), *each.labels.values()): each.value
        for family in text_string_to_metric_families(text)
        for each in family.samples
    }
    assert {key: value for key, value in samples.items() if value} == {
        ("findings", "drift", "admin", "warning"): 1,
        ("accepted_findings", "drift", "admin", "warning"): 1,
        ("complete", "admin"): 1,
        ("unreadable", "other"): 1,
        ("objects",): 2,
    }
    assert samples["complete", "other"] == samples["findings", "corrupt", "admin", "error"] == 0


def test_namespaces_are_excluded_by_glob(user):
    label = {"labels": {"test": user.namespace}}
    for name in (f"{user.namespace}-a", f"{user.namespace}-b"):
        space = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, **label}}
        inside = config_map(name, {"namespace": name, **label})
        user.kubectl("create", "-f", user.file([space, inside]))
    flags = ("ns,cm", "-A", f"-l=test={user.namespace}", "--exclude-namespace=kube-*,t-*-[a]")
    assert found(audit(user, *flags, code=0)) == [(f"{user.namespace}-b", "missing")] * 2


@pytest.mark.parametrize(
    "flag", [KNOWN, *(f"--write-baseline={n}" for n in ("input.yaml", "no/such", "/dev/stdout"))]
)
def test_a_wrong_file_is_refused_before_the_scan_and_left_alone(user, flag):
    before = (user.folder / user.file(config_map())).read_text()
    run = user.run("audit", "cm", flag, "-v=6", code=2)
    assert len(run.err.splitlines()) == 1 and flag.partition("=")[2] in run.err
    assert (user.folder / "input.yaml").read_text() == before


def test_an_ignored_field_keeps_its_entry(user):
    create(user, drifted("first"))
    user.run("audit", "cm", WRITE)
    assert "0 removed, 1 kept" in user.run("audit", "cm", WRITE, "--ignore=data.*").err
    report = user.run("audit", "cm", "--ignore=data.*", "-o=json")
    jsonschema.validate(report.json, SCHEMA)
    assert "0 removed, 1 kept" in user.run("audit", "--combine=-", WRITE, stdin=report.out).err
    patch(user, "cm/first", {"data": {"a": "1"}})
    assert "1 removed" in user.run("audit", "cm", WRITE, "--ignore=data.b").err


def test_a_contact_is_no_misspelt_context(user):
    create(user, drifted("first"))
    user.run("audit", "cm", WRITE)
    text = (user.folder / "known.yaml").read_text()
    user.write("known.yaml", text.replace("  reason:", "  contact: platform\n  reason:"))
    assert "1 accepted" in user.run("audit", "cm", KNOWN).err
    user.write("known.yaml", text.replace("  reason:", "  contxt: prod\n  reason:"))
    assert "did you mean context" in user.run("audit", "cm", KNOWN, code=2).err


def test_drift_that_a_flag_for_managers_hides_keeps_its_entry(user):
    user.apply(config_map(a="1"))
    user.kubectl("label", "cm/settings", "tier=gold")
    patch(user, "cm/settings", {"data": {"b": "1"}}, "--field-manager=operator")
    assert "2 added" in user.run("audit", "cm", WRITE, "--all-managers").err
    hiding = ("audit", "cm", "--ignore-manager=kubectl-label", "-o=json")
    run = user.run(*hiding, WRITE)
    jsonschema.validate(run.json, SCHEMA)
    assert "0 removed, 2 kept" in run.err
    assert "0 removed, 2 kept" in user.run("audit", "--combine=-", WRITE, stdin=run.out).err
    user.kubectl("label", "cm/settings", "tier-")
    assert "1 removed, 1 kept" in user.run(*hiding, WRITE).err


def test_an_entry_outlasts_the_manager_that_its_drift_was_told_by(user):
    user.kubectl("apply", "--server-side", "-f", user.file(config_map(a="1", b="1")))
    patch(user, "cm/settings", {"data": {"a": "2"}})
    assert "1 added" in user.run("audit", "cm", WRITE).err
    patch(user, "cm/settings", {"data": {"b": "2"}})
    assert "0 removed, 1 kept" in user.run("audit", "cm", WRITE).err
