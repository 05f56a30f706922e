"""What the audit reads, what it does when it cannot, and how it reports."""

import csv
import io
import socket
from xml.etree import ElementTree

import pytest

from tests.support.auditing import run_remedy
from tests.support.by_hand import audit, create, found, with_annotation
from tests.support.objects import config_map, secret

BROKEN = with_annotation(config_map("broken"), "{")
DRIFTED = with_annotation(config_map("drifted", a="2"), config_map("drifted", a="1"))
ALL_THREE = [("broken", "corrupt"), ("drifted", "drift"), ("handmade", "missing")]


@pytest.fixture
def three_faults(user):
    create(user, BROKEN, DRIFTED)
    create(user, config_map("handmade", a="1"), flags=["fieldManager=kubectl-create"])


@pytest.mark.parametrize(
    ("flags", "code", "expected"),
    [
        ("--check=missing", 0, ALL_THREE[2:]),
        ("--skip=corrupt", 1, ALL_THREE[1:]),
        ("--skip=corrupt --fail-on=error", 0, ALL_THREE[1:]),
        ("--check=corrupt --check=drift --ignore=data.a --fail-on=error", 1, ALL_THREE[:1]),
        ("--check=drift --ignore-manager=nobody,other", 1, ALL_THREE[1:2]),
        ("--fail-on=never", 0, ALL_THREE),
        ("drifted handmade", 1, ALL_THREE[1:]),
    ],
)
def test_flags_choose_the_findings_and_the_exit_code(user, three_faults, flags, code, expected):
    assert found(audit(user, "cm", *flags.split(), code=code)) == expected


@pytest.mark.parametrize(
    "flags", ["--check=typo", "--check=drift --skip=drift", "--all-contexts --context=admin"]
)
def test_a_usage_error_is_one_line_and_still_a_report(user, flags):
    run = user.run("audit", *flags.split(), "-o=json", code=2)
    assert len(run.err.splitlines()) == 1
    assert run.json["complete"] is False


def test_every_type_is_scanned_and_an_object_of_two_groups_counts_once(user):
    involved = {"kind": "ConfigMap", "name": "broken", "namespace": user.namespace}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": "seen"}}
    create(user, BROKEN, with_annotation({**event, "involvedObject": involved}, "{"))
    assert user.live("events.events.k8s.io/seen")

    # Another test's broken API would make this audit incomplete.
    report = audit(user, code=None)
    assert found(report) == [("broken", "corrupt"), ("seen", "corrupt")]
    assert report["objects"] == {"applied": 2}


def test_all_namespaces_and_selectors_reach_across_the_cluster(user):
    label = {"labels": {"test": user.namespace}}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    role["metadata"] = {"name": user.namespace, **label}
    user.kubectl("create", "-f", user.file([role, config_map("labelled", label), config_map()]))
    report = audit(user, "cm,clusterroles", "-A", f"-l=test={user.namespace}", code=0)
    assert found(report) == [("labelled", "missing"), (user.namespace, "missing")]
    assert "-n" not in report["findings"][1]["remedy"].split()


def test_what_cannot_be_read_makes_the_audit_incomplete(user):
    create(user, DRIFTED, secret(word="x"))
    user.grant("list", "configmaps")
    run = user.run("audit", "secrets,cm,unheardof", "--context=viewer", "-o=json", code=2)
    assert found(run.json) == [("drifted", "drift")]
    assert run.json["complete"] is False
    assert {each["resource"]: each["error"]["code"] for each in run.json["unreadable"]} == {
        "secrets": "Forbidden",
        "unheardof": "UnknownKind",
    }
    assert run.err.splitlines()[-1].endswith("the audit is incomplete")


def test_an_unreachable_cluster_does_not_hide_the_others(user):
    create(user, BROKEN)
    user.grant("list", "configmaps")
    config = user.lab.config(user.namespace)
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{refusing.getsockname()[1]}"
        config["clusters"].append({"name": "down", "cluster": {"server": server}})
        config["contexts"][2] = {"name": "down", "context": {"cluster": "down", "user": "admin"}}
        fleet = f"--kubeconfig={user.write('my fleet', config)}"
        report = audit(user, "cm", "--all-contexts", fleet, code=2)

    assert [finding["context"] for finding in report["findings"]] == ["admin", "viewer"]
    assert [each["context"] for each in report["unreadable"]] == ["down"]
    table = user.run("audit", "cm", "--context=viewer", "--context=admin", code=1)
    assert [line.split()[2] for line in table.lines] == ["CONTEXT", "viewer", "admin"]
    # The remedy names its own cluster, whatever is current.
    file = user.file(config_map("broken"))
    run_remedy(user, report["findings"][0], file, env={"KUBECONFIG": user.write("none", "")})
    assert user.last_applied("cm/broken")["kind"] == "ConfigMap"


def test_a_piped_table_has_one_line_a_finding(user, three_faults):
    run = user.run("audit", "cm", code=1)
    assert [line.split()[:4] for line in run.lines] == [
        ["SEVERITY", "CHECK", "NAMESPACE", "OBJECT"],
        ["error", "corrupt", user.namespace, "configmap/broken"],
        ["warning", "drift", user.namespace, "configmap/drifted"],
        ["info", "missing", user.namespace, "configmap/handmade"],
    ]
    assert run.lines[1].endswith(
        f"set -f FILE --only configmap/broken -n {user.namespace} --context admin"
    )
    *advice, summary = run.err.splitlines()
    assert [line.split(": ")[1] for line in advice] == ["corrupt", "drift", "missing"]
    assert summary == "note: 3 findings in 3 objects (2 applied, 1 hand)"


def test_awkward_names_stay_text_in_csv_junit_and_remedies(user):
    names = ["+1", "-1", '=SUM(1,"2")', "@here", "a<b>&\x1b[31m\nc", "it's; $(here)"]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role"}
    roles = [{**role, "metadata": {"name": name}} for name in names]
    create(user, *(with_annotation(each, with_annotation(each, each)) for each in roles))
    create(user, config_map("handmade", a="1"), flags=["fieldManager=kubectl-create"])

    rows = list(csv.DictReader(io.StringIO(user.run("audit", "roles", "-o=csv", code=1).out)))
    escaped = "a<b>&\\x1b[31m\\nc"
    assert [row["name"] for row in rows] == [*(f"'{n}" for n in names[:4]), escaped, names[5]]

    text = user.run("audit", "roles,cm,unheardof", "-o=junit", code=2).out
    [suite] = ElementTree.fromstring(text)
    counts = [suite.get(name) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == ["8", "6", "1", "1"]
    assert [case[0].tag for case in suite] == [*["failure"] * 6, "skipped", "error"]
    assert escaped in suite[4].get("name")

    user.shell("sh", "-c", rows[5]["remedy"])
    assert names[5] not in dict(found(audit(user, "roles")))


def test_a_clean_audit_is_one_passing_junit_case(user):
    [suite] = ElementTree.fromstring(user.run("audit", "cm", "-o=junit").out)
    assert (suite.get("tests"), suite.get("failures"), len(suite[0])) == ("1", "0", 0)


def test_a_mistyped_namespace_is_not_a_clean_audit(user):
    user.run("audit", "configmaps")
    run = user.run("audit", "configmaps", "-n", f"{user.namespace}-typo", code=2)
    assert f'namespace "{user.namespace}-typo" not found' in run.err
