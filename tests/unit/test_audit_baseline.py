"""What a baseline makes of findings, and what a rewrite makes of its file."""

from dataclasses import replace
from datetime import date

import pytest

from dev.lab.binaries import ROOT
from kubectl_lastapplied.core.audit.baseline_file import EMPTY, BaselineFile
from kubectl_lastapplied.core.audit.findings import CHECKS, Finding, Severity
from kubectl_lastapplied.core.audit.result import Audit, id_of
from kubectl_lastapplied.core.audit.scan import Location, Scan, ScanSettings, Shard
from kubectl_lastapplied.core.model.errors import InputError
from kubectl_lastapplied.core.model.ref import Ref

SAMPLE = (ROOT / "tests/samples/audit-baseline-v1.yaml").read_text()
TODAY = date(2031, 1, 31)
SETTINGS = ScanSettings(tuple(CHECKS))
WHOLE = Scan("prod", SETTINGS, types=["configmap", "deployment.apps"])


def finding(name, check="missing", api_version="v1", kind="ConfigMap", **fields):
    ref = Ref(api_version, kind, "shop", name)
    return Finding(ref, "prod", check, CHECKS[check][0], "cause", "remedy", **fields)


WEB = finding("web", "drift", "apps/v1", "Deployment", path="spec.replicas")
LEGACY = finding("legacy")


def judged(*findings, text=SAMPLE, today=TODAY, scan=WHOLE):
    audit = Audit(list(findings), scans=[scan])
    BaselineFile("known.yaml", text).baseline.judge(audit, today)
    return audit


def rewritten(*findings, text=SAMPLE, scan=WHOLE):
    return BaselineFile("known.yaml", text).rewritten(Audit(list(findings), scans=[scan]))


@pytest.mark.parametrize(
    ("found", "today", "standing"),
    [
        (WEB, TODAY, "accepted"),
        (WEB, date(2031, 2, 1), "expired"),
        (replace(WEB, message="other", manager="k9s", time="now"), TODAY, "accepted"),
        (replace(WEB, ref=WEB.ref._replace(api_version="apps/v2")), TODAY, "accepted"),
        (replace(WEB, ref=WEB.ref._replace(namespace="other")), TODAY, "new"),
        (replace(WEB, path="spec.paused"), TODAY, "new"),
        (replace(WEB, context="staging"), TODAY, "new"),
        (replace(WEB, context=""), TODAY, "accepted"),
        (replace(WEB, severity=Severity.ERROR), TODAY, "new"),
        (replace(LEGACY, context="staging"), date(2999, 1, 1), "accepted"),
    ],
)
def test_the_standing_of_a_finding(found, today, standing):
    [result] = judged(found, today=today).findings
    assert result.standing == standing
    assert result.fails(Severity.INFO) == (standing != "accepted")


def test_a_cluster_under_another_name_is_pointed_out():
    audit = judged(replace(WEB, context="live"), scan=replace(WHOLE, context="live"))
    assert "under context prod" in audit.notes[0]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_rewrite_with_the_same_findings_changes_no_byte(line_end):
    text = SAMPLE.replace("\n", line_end)
    assert rewritten(LEGACY, WEB, text=text) == text


def test_a_rewrite_adds_and_removes_whole_entries():
    fresh = finding("fresh")
    start, end = SAMPLE.index("  # Scaled by"), SAMPLE.index("\n  # Nobody")
    added = (
        f"  - id: {id_of(fresh)}\n    severity: info\n    context: prod\n    namespace: shop\n"
        "    object: configmap/fresh\n    reason:\n    expires:\n"
    )
    expected = (SAMPLE[:start] + SAMPLE[end:]).replace("# The end", f"{added}# The end")
    assert rewritten(LEGACY, fresh, replace(WEB, fixed=True)) == expected


def test_a_rewrite_accepts_a_more_severe_finding_and_keeps_its_reason():
    text = rewritten(WEB, replace(LEGACY, severity=Severity.ERROR))
    assert text == SAMPLE.replace("severity: info", "severity: error")


def other_shard():
    return next(s for s in (Shard(0, 2), Shard(1, 2)) if not s.takes("prod", "deployment.apps"))


@pytest.mark.parametrize(
    "narrowed",
    [
        {"context": "staging"},
        {"context": ""},
        {"namespace": "other"},
        {"types": ["configmap"], "settings": replace(SETTINGS, arguments=("cm",))},
        {"types": []},
        {"unread": {"deployment.apps"}},
        {"types": ["configmap"], "unread": {"apps/v1"}},
        {"weakened": {"drift"}},
        {"unchecked": {Location("drift", "shop", "deployment.apps/web")}},
        {"unchecked": {Location("drift", "shop", "deployment.apps/web", "spec.replicas")}},
        {"shard": other_shard()},
        {"settings": ScanSettings(("missing",))},
        {"settings": replace(SETTINGS, selector="app=other")},
        {"settings": replace(SETTINGS, excluded=("sh*",))},
    ],
    ids=str,
)
def test_an_entry_outside_the_scan_stays_and_is_not_noted(narrowed):
    assert len(judged(LEGACY).unmatched) == 1
    scan = replace(WHOLE, **narrowed)
    assert judged(LEGACY, scan=scan).unmatched == []
    assert rewritten(LEGACY, scan=scan) == SAMPLE


def test_a_deleted_objects_entry_goes_only_once_the_object_was_looked_for():
    text = rewritten(replace(WEB, path=""), text=EMPTY)
    assert rewritten(text=text) == text
    by_name = Scan("prod", SETTINGS)
    by_name.see(WEB.ref)
    assert rewritten(text=text, scan=by_name) == EMPTY


def test_a_shared_remedy_spares_the_accepted_field():
    both = replace(WEB, remedy="revert x --field spec.replicas --field spec.replicasMax -n shop")
    _, new = judged(both, replace(both, path="spec.replicasMax")).findings
    assert new.remedy == "revert x --field spec.replicasMax -n shop"


def test_an_entry_typed_by_hand_is_noted_but_never_removed():
    text = f"{EMPTY}- id: {id_of(WEB)}\n- {{id: mistyped, reason: why}}\n"
    assert judged(WEB, text=text).unmatched == ["mistyped"]
    assert rewritten(text=text) == text


@pytest.mark.parametrize("empty", ["findings:\n", "findings: []  # none\n"])
def test_any_name_is_read_back_and_an_emptied_list_can_be_filled(empty):
    names = ["no", "1e3", "a: b", "# c", "a\n- id: x", "é\u2028\x1b", "'\"", "*x", "a]"]
    found = [replace(finding(name, path=name), context=name) for name in names]
    text = rewritten(*found, text=EMPTY.replace("findings:\n", empty))
    entries = BaselineFile("known.yaml", text).baseline.entries
    assert [(e.context, e.label) for e in entries] == [(n, f"configmap/{n}") for n in names]
    assert text.count("# none") == empty.count("# none")
    assert rewritten(LEGACY, text=rewritten(text=rewritten(WEB, text=EMPTY))).count("- id") == 1


def test_a_baseline_may_be_larger_than_any_manifest():
    found = [finding(f"map-{number}") for number in range(21_000)]
    audit = judged(*found, text=rewritten(*found, text=EMPTY))
    assert {each.standing for each in audit.findings} == {"accepted"}


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("2031-01-31", "31/01/2031", r"known.yaml:7: expires is a date as YYYY-MM-DD"),
        ("2031-01-31", "2031-02-30", "expires is a date"),
        ("expires: 2", "expiry: 2", "did you mean expires"),
        ("ticket:", "reason:", r'known.yaml:19: the key "reason" is repeated$'),
        ("severity: info", "severity: grave", "severity is one of"),
        ("- id: missing", "- di: missing", "needs an id"),
        ("lastapplied/v1", "lastapplied/v2", "reads only baselines of"),
        ("AuditBaseline", "Deployment", "not a baseline"),
        ("findings:", "finding:", "findings must be a list"),
        ('"it\'s: old"', "it's: old", "known.yaml:26: not valid YAML"),
        ("  # Nobody", "<<<<<<< HEAD\n  # Nobody", "not valid YAML"),
        ("  - id: missing", "- id: missing", "not valid YAML|indented"),
    ],
)
def test_a_mistake_in_the_file_is_named(old, new, problem):
    with pytest.raises(InputError, match=problem):
        BaselineFile("known.yaml", SAMPLE.replace(old, new))


@pytest.mark.parametrize(
    "entry",
    [
        "- id: ID\n  reason: known # why",
        "- id: ID\n  valueHash: old # why\n  reason: known",
        "- valueHash: # why\n  id: ID\n  reason: known",
        '- id: ID\n  valueHash: "k9s at 12:00, #1"  # why\n  reason: known',
        "- {id: ID, reason: known} # why",
        "- {id: ID, valueHash: old, reason: known} # why",
    ],
)
def test_an_entry_for_several_clusters_accepts_the_value_of_each_and_no_other(entry):
    seen = [replace(WEB, context=name, value_hash=f"in {name}") for name in ("prod", "staging")]
    text = rewritten(*seen, text=EMPTY + entry.replace("ID", id_of(WEB)) + "\n")
    found = judged(*seen, replace(WEB, value_hash="old"), text=text).findings
    assert [each.standing for each in found] == ["accepted", "accepted", "new"]
    assert found[0].reason == "known" and text.count(" # why") == 1
    assert rewritten(*seen, text=text) == rewritten(seen[0], text=text) == text
