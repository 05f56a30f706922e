"""Deprecations, shards, and the joining of saved reports."""

from collections import Counter
from dataclasses import replace

import pytest

from kubectl_lastapplied.core.audit.deprecations import KNOWN_UP_TO, Release, built_in, from_warning
from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.core.audit.result import Audit
from kubectl_lastapplied.core.audit.saved import joined, read_reports
from kubectl_lastapplied.core.audit.scan import Scan, ScanSettings, Shard, described
from kubectl_lastapplied.core.config.manifests import Source
from kubectl_lastapplied.core.model.errors import InputError, UsageError
from tests.support.auditing import saved_report


def test_releases_are_numbers_in_any_usual_spelling():
    texts = ["1.32", "v1.32", "v1.32.4", "1.32.4-eks-1a2b", "v1.32.4+k3s1"]
    assert {Release.parse(each) for each in texts} == {(1, 32)}
    assert Release.parse("1.9") < Release.parse("1.16")
    for text in ["", "32", "1.x", "latest", "1.32."]:
        with pytest.raises(UsageError):
            Release.parse(text)


def test_no_replacement_is_removed_and_the_table_has_no_gap():
    for (_, kind), each in built_in().items():
        assert (each.words.rpartition("use ")[2], kind) not in built_in()
    releases = {each.removed_in.minor for each in built_in().values()}
    assert releases > {16, 22, 25, 26, 27, 29, 32, 33, 34, 35, KNOWN_UP_TO.minor}


@pytest.mark.parametrize(
    ("group", "kind", "words"),
    [
        ("networking.k8s.io", "Ingress", "is removed in 1.22; use networking.k8s.io/v1"),
        ("networking.k8s.io", "ServiceCIDR", "is removed in 1.37; use networking.k8s.io/v1"),
        ("coordination.k8s.io", "LeaseCandidate", "is planned for removal in 1.39"),
    ],
)
def test_each_kind_has_its_own_release(group, kind, words):
    assert built_in()[f"{group}/v1beta1", kind].words == f"{group}/v1beta1 {words}"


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
    scan = Scan("prod", ScanSettings(("drift",)), Shard(number, 2), types=["pod"])
    return Audit(origins=Counter(applied=1), scans=[replace(scan, **fields)])


@pytest.mark.parametrize(
    ("reports", "holes"),
    [
        ([shard(1), shard(0), shard(1)], []),
        ([shard(1)], ["shard 0/2"]),
        ([shard(0), shard(1, context="staging")], ["shard 1/2", "shard 0/2"]),
        ([shard(0), shard(1, settings=ScanSettings(("missing",)))], ["shard 1/2", "shard 0/2"]),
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


def test_the_shards_of_an_audit_are_described_with_their_own_times():
    scans = [shard(n, time=f"2030-01-0{n + 1}T03:00:00Z").scans[0] for n in (0, 1)]
    narrow = ScanSettings(
        tuple(CHECKS)[1:], ("cm",), "a=b", ("kube-*",), Release(1, 34), (), ("k9s",)
    )
    scans.append(Scan("", narrow, namespace="shop", source="dump", weakened={"drift"}))
    assert described(scans) == [
        "prod at 2030-01-01T03:00:00Z to 2030-01-02T03:00:00Z: all namespaces; all types; "
        "only the checks drift; shards 0/2, 1/2",
        "an unnamed cluster at an unknown time: a dump; namespace shop; cm; without the checks "
        "corrupt; checked only in part: drift; labels a=b; without the namespaces kube-*; "
        "ignoring k9s; target version 1.34",
    ]


def test_joining_clusters_aims_each_old_remedy_at_its_own():
    old = {"name": "a", "context": "e u", "remedy": "export 'a | b' | set -f - && annotate"}
    new = {"name": "a", "context": "us", "remedy": "revert --context us"}
    [(report, _)] = read_reports(Source("report.json", saved_report([old, new])))
    assert [each.remedy for each in joined([report]).findings] == [
        "export 'a | b' --context 'e u' | set -f - --context 'e u' && annotate --context 'e u'",
        "revert --context us",
    ]
