"""Each check of the audit, on one object."""

import pytest

from kubectl_lastapplied.core.audit.deprecations import Release
from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.core.audit.inspection import Inspector
from kubectl_lastapplied.core.audit.scan import ScanSettings
from kubectl_lastapplied.core.model.ref import Ref
from tests.support.schemas import WIDGET, live_widget, widget
from tests.support.user import LAST_APPLIED


class Facts:
    def __init__(self, autoscaler=None):
        self.autoscaler = autoscaler

    def serves(self, api_version, kind):
        return api_version == "v1"

    def in_version(self, live, api_version):
        return live, WIDGET

    def scale_targets(self, namespace):
        ref = Ref.of(widget())
        return {(ref.group, ref.kind, ref.name): self.autoscaler} if self.autoscaler else {}

    def deprecation_warning(self, ref):
        return None


def inspected(live, facts=None):
    inspector = Inspector(ScanSettings(tuple(CHECKS)), facts or Facts(), "lab")
    return inspector.inspect(live, Ref.of(live))


def with_metadata_fields(config, **fields):
    return {**config, "metadata": {**config["metadata"], **fields}}


REPEATS = [{"name": "A"}, {"name": "A"}]
NESTED = with_metadata_fields(widget(), annotations={LAST_APPLIED: "{}"})
COPY = with_metadata_fields(widget(), name="other")
SECRET = {**widget(), "kind": "Secret", "stringData": {"word": "a"}}


@pytest.mark.parametrize(
    ("live", "origin", "expected"),
    [
        (live_widget(widget(image="a"), image="a"), "applied", []),
        (live_widget("nonsense"), "applied", ["corrupt"]),
        (live_widget(COPY), "applied", ["mismatch"]),
        (with_metadata_fields(live_widget(COPY), ownerReferences=[{}]), "controller", []),
        (live_widget({**widget(image="a"), "apiVersion": "v0"}), "applied", ["unserved-api"]),
        (live_widget(widget(image="a"), image="b"), "applied", ["drift"]),
        (live_widget(widget(), {"kubectl-edit": "image"}, image="b"), "applied", ["drift"]),
        (live_widget(widget(), {"script": "image"}, image="b"), "applied", []),
        (
            live_widget(None, {"helm!": "args", "k9s": "image"}, args=[], image="b"),
            "helm",
            ["drift"],
        ),
        (live_widget(NESTED), "applied", ["nested"]),
        (live_widget(with_metadata_fields(widget(), uid="u")), "applied", ["server-fields"]),
        (live_widget(widget(image="x" * 220_000), image="x" * 220_000), "applied", ["near-limit"]),
        (live_widget(widget(env=REPEATS), env=REPEATS), "applied", ["ambiguous-key"]),
        ({**live_widget(SECRET), "kind": "Secret"}, "applied", ["secret-data"]),
        (live_widget(None, {"kubectl-create": "image"}, image="a"), "hand", ["missing"]),
        (live_widget(None, {"operator": "image"}, image="a"), "system", []),
    ],
    ids=lambda value: "+".join(value) if isinstance(value, list) else "",
)
def test_findings_and_origin(live, origin, expected):
    found = inspected(live)
    assert ([each.check for each in found.findings], found.origin) == (expected, origin)
    assert not found.errors and all(each.remedy.endswith("-n shop") for each in found.findings)


def test_replicas_beside_an_autoscaler():
    [finding] = inspected(live_widget(widget(replicas=1), replicas=1), Facts("hpa")).findings
    assert (finding.check, finding.path) == ("scaled-field", "spec.replicas")


def test_a_check_that_breaks_does_not_hide_the_others():
    facts = Facts()
    facts.scale_targets = lambda ref: 1 / 0
    found = inspected(live_widget(widget(replicas=1, image="a"), replicas=1, image="b"), facts)
    assert [each.check for each in found.findings] == ["drift"]
    assert [error.code for error in found.errors] == ["Internal"]


OLD, NEW = "batch/v1beta1", "batch/v1"


def entry(manager, version, day=1, operation="Update", **more):
    time = day and f"2024-03-0{day}T10:00:00Z"
    return {"manager": manager, "apiVersion": version, "time": time, "operation": operation, **more}


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ([entry("helm", OLD)], {"helm": "warning"}),
        ([entry("helm", OLD, operation="Apply")], {"helm": "error"}),
        ([entry("HashiCorp", OLD), entry("kubectl-create", NEW, 2)], {"HashiCorp": "warning"}),
        ([entry("helm", NEW, 2), entry("helm", OLD)], {}),
        ([entry("helm", NEW), entry("helm", OLD)], {}),
        ([entry("helm", OLD, 2), entry("helm", NEW)], {"helm": "warning"}),
        ([entry("helm", NEW, None, "Apply"), entry("helm", OLD)], {}),
        ([entry("helm", OLD), entry("helm", NEW, 2, subresource="status")], {"helm": "warning"}),
        ([entry("operator", OLD, subresource="status")], {}),
        ([entry("kube-controller-manager", OLD), entry("before-first-apply", OLD)], {}),
    ],
)
def test_each_managers_newest_entry_says_which_api_it_uses(entries, expected):
    live = {"apiVersion": NEW, "kind": "CronJob", "metadata": {"managedFields": entries}}
    settings = ScanSettings(("deprecated-api",), target_version=Release(1, 25))
    found = Inspector(settings, Facts(), "lab").inspect(live, Ref.of(live))
    assert {each.manager: each.severity.word for each in found.findings} == expected
    assert not found.errors and all(
        "2024-03-0" in each.message for each in found.findings if each.severity.word == "warning"
    )


@pytest.mark.parametrize(
    ("live", "path"),
    [
        (live_widget("nonsense"), ""),
        (live_widget(COPY), ""),
        (live_widget({**widget(image="a"), "apiVersion": "v0"}), ""),
        (live_widget(None, {"kubectl-create": "image"}, image="a"), ""),
        (live_widget(widget(), {"script": "image"}, image="b"), "spec.image"),
    ],
)
def test_drift_that_was_not_checked_is_recorded(live, path):
    assert [each.path for each in inspected(live).unchecked if each.check == "drift"] == [path]
