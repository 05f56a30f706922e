"""Each check of the audit, on one object."""

import pytest

from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.core.audit.inspection import Inspector
from kubectl_lastapplied.core.diff.drift_filter import DriftFilter
from kubectl_lastapplied.core.model.ref import Ref
from tests.support.schemas import WIDGET, live_widget, widget
from tests.support.user import LAST_APPLIED


class World:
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


def inspected(live, world=None):
    inspector = Inspector(frozenset(CHECKS), DriftFilter(), world or World(), "lab")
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
    [finding] = inspected(live_widget(widget(replicas=1), replicas=1), World("hpa")).findings
    assert (finding.check, finding.path) == ("scaled-field", "spec.replicas")


def test_a_check_that_breaks_does_not_hide_the_others():
    world = World()
    world.scale_targets = lambda ref: 1 / 0
    found = inspected(live_widget(widget(replicas=1), replicas=2), world)
    assert [each.check for each in found.findings] == ["drift"]
    assert [error.code for error in found.errors] == ["Internal"]
