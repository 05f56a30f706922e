"""Deprecations, shards, and the joining of saved reports."""

from collections import Counter
from dataclasses import replace

import pytest

from kubectl_lastapplied.core.audit.deprecations import BUILT_IN, Release, from_warning
from kubectl_lastapplied.core.audit.result import Audit
from kubectl_lastapplied.core.audit.saved import joined, read_reports
from kubectl_lastapplied.core.audit.scope import Scan, Scope, Shard
from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.model.errors import InputError, UsageError


def test_releases_are_numbers_in_any_usual_spelling():
    texts = ["1.32", "v1.32", "v1.32.4", "1.32.4-eks-1a2b", "v1.32.4+k3s1"]
    assert {Release.parse(each) for each in texts} == {(1, 32)}
    assert Release.parse("1.9") < Release.parse("1.16")
    for text in ["", "32", "1.x", "latest", "1.32."]:
        with pytest.raises(UsageError):
            Release.parse(text)


def test_no_replacement_has_itself_been_removed():
    for (_, kind), each in BUILT_IN.items():
        assert (each.words.rpartition("use ")[2], kind) not in BUILT_IN
    releases = {each.removed_in.minor for each in BUILT_IN.values()}
    assert releases == {16, 22, 25, 26, 27, 29, 32}


def test_a_servers_warning_may_know_of_a_later_removal():
    words = "a.k8s.io/v1beta1 B is deprecated in v1.33+, unavailable in v1.36+; use a.k8s.io/v1 B"
    assert from_warning(words).removed_in == (1, 36)
    assert from_warning("gone in v1.36 of our operator").removed_in is None


def test_each_piece_of_work_has_one_shard_in_every_release():
    pieces = [("prod", "configmap", f"team-{number}") for number in range(400)]
    owners = [[n for n in range(4) if Shard(n, 4).takes(*piece)] for piece in pieces]
    assert {len(each) for each in owners} == {1}
    assert min(Counter(each[0] for each in owners).values()) > 75
    assert [each[0] for each in owners[:8]] == [0, 0, 2, 1, 3, 3, 3, 3]


def shard(number, **fields):
    scan = Scan("prod", Scope(("drift",)), Shard(number, 2), types=["pod"])
    return Audit(origins=Counter(applied=1), scans=[replace(scan, **fields)])


@pytest.mark.parametrize(
    ("reports", "holes"),
    [
        ([shard(1), shard(0), shard(1)], []),
        ([shard(1)], ["shard 0/2"]),
        ([shard(0), shard(1, context="staging")], ["shard 1/2", "shard 0/2"]),
        ([shard(0), shard(1, scope=Scope(("missing",)))], ["shard 1/2", "shard 0/2"]),
        ([shard(0), shard(1, shard=Shard(1, 3))], ["shard 1/2", "shard 0/3", "shard 2/3"]),
        ([shard(0), shard(1), shard(1, unread={"pod"})], ["shard 1/2"]),
        ([shard(0, split=["pod"]), shard(1)], ["pod"]),
        ([shard(0, namespace="shop"), shard(1)], [""]),
    ],
)
def test_work_that_no_shard_reports_makes_the_audit_incomplete(reports, holes):
    total = joined(reports)
    assert [each.what for each in total.unreadable] == holes
    assert holes or total.origins == {"applied": 2}


FIRST_RELEASE = """{"apiVersion": "kubectl-lastapplied/v1", "kind": "Audit", "complete": true,
  "summary": {"error": 1}, "objects": {"applied": 9}, "unreadable": [],
  "findings": [{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "prod", "name": "broken",
     "context": "prod", "check": "corrupt", "severity": "error", "path": "",
     "message": "the annotation is not a JSON object", "remedy": "kubectl lastapplied set"}]}
"""


def test_a_report_without_ids_or_scans_is_read_and_so_is_a_pods_log():
    log = FIRST_RELEASE.replace('  "findings', 'note: 1 finding\n  "findings') * 2
    first, second = (audit for audit, _ in read_reports(Source("log", log)))
    assert first == second and first.findings[0].ref.name == "broken"


@pytest.mark.parametrize(
    "text",
    [
        *("", "[]", "SEVERITY CHECK", FIRST_RELEASE[:-9], "[" * 100_000),
        FIRST_RELEASE.replace('"Audit"', '"Report"'),
        FIRST_RELEASE.replace('"severity": "error"', '"severity": "grave"'),
        FIRST_RELEASE.replace('"broken"', "7"),
        FIRST_RELEASE.replace('"unreadable": []', '"unreadable": [3]'),
    ],
    ids=range(9),
)
def test_what_is_no_report_is_refused(text):
    with pytest.raises(InputError):
        list(read_reports(Source("report.json", text)))
