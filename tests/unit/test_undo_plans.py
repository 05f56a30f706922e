"""An undo's steps and their order, and whether what an apply wrote still holds."""

import itertools
from dataclasses import replace

import pytest

from kubectl_lastapplied.core.guard.model import Keep, Purpose, Refuse
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import UNKNOWN
from kubectl_lastapplied.core.outcome import Result
from kubectl_lastapplied.core.plan.preview import overwritten
from kubectl_lastapplied.core.plan.step import Operation, Written, kept
from kubectl_lastapplied.core.plan.undo import ObjectUndo, UndoFacts, undo_order
from kubectl_lastapplied.core.readiness.workloads import stuck_pods
from kubectl_lastapplied.core.undo.history import History, Recorded
from tests.support.objects import claim, config_map, namespace, service, workload
from tests.support.running import job, plain
from tests.support.schemas import WIDGET, live_widget, widget
from tests.support.writes import frozen
from tests.unit.test_planning import plan

US, CONTROLLER = "kubectl-client-side-apply", "kube-controller-manager"
FINISHED = job("once") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}


def stored(obj, uid="u"):
    return {**obj, "metadata": {**obj["metadata"], "uid": uid}}


def history(*states):
    """From the object's states in turn, where None is no object."""
    ref = Ref.of(next(filter(None, states)))
    pairs = itertools.pairwise(states)
    return History(ref, tuple(Recorded(ref, US, old, new, new, True) for old, new in pairs))


def undo(states, live, schema=UNKNOWN, *, force=False, user=None, **facts):
    """The step, once it has passed the guard."""
    purpose = Purpose(is_way_back=True, force_conflicts=force)
    step = ObjectUndo(history(*states), schema, UndoFacts(**facts), purpose).plan(live)
    if step.sends_nothing:
        return step
    verdict = guard(step.live, step.wanted, step.purpose, replace(step.facts, user=user))
    if isinstance(verdict, Refuse):
        raise Failure(*verdict)
    return kept(live, verdict.note) if isinstance(verdict, Keep) else step


A, B, PVC = stored(config_map(a="1")), stored(config_map(a="2")), stored(claim())
ANEW, FROZEN = stored(config_map(a="2"), "new"), stored(frozen("red"))


@pytest.mark.parametrize(
    ("states", "live", "facts", "operation"),
    [
        ([None, A], A, {}, Operation.DELETE),
        ([None, A], None, {}, Operation.NONE),
        ([None, A], ANEW, {}, Operation.KEEP),
        ([None, A], A, {"user": "deployment.apps/web"}, Operation.KEEP),
        ([None, PVC], PVC, {"force": True}, Operation.KEEP),
        ([A, B], B, {}, Operation.UPDATE),
        ([A, B], None, {}, Operation.KEEP),
        ([A, B], B, {"refused": (("data", "a"),)}, Operation.KEEP),
        ([A, FROZEN], FROZEN, {}, Operation.REPLACE),
        ([A, None], None, {}, Operation.CREATE),
        ([A, None], A, {}, Operation.UPDATE),
        ([A, None, ANEW], ANEW, {}, Operation.REPLACE),
        ([PVC, None], None, {}, Operation.KEEP),
        ([stored(FINISHED), None], None, {}, Operation.KEEP),
    ],
)
def test_the_step_of_an_undo(states, live, facts, operation):
    step = undo(states, live, **facts)
    assert step.operation is operation
    if operation in (Operation.CREATE, Operation.UPDATE, Operation.REPLACE):
        assert step.wanted["data"] == {"a": "1"}


@pytest.mark.parametrize(("owns_pvcs", "cascade"), [(True, "orphan"), (False, None)])
def test_a_replace_orphans_what_owns_pvcs(owns_pvcs, cascade):
    assert undo([A, None, ANEW], ANEW, owns_pvcs=owns_pvcs).purpose.cascade == cascade


def test_a_count_that_was_scaled_since_stays_conflicts_or_is_forced():
    states = [live_widget(None, {US: "image replicas"}, image=str(n), replicas=n) for n in (1, 2)]
    live = live_widget(None, {US: "image", CONTROLLER: "replicas"}, image="2", replicas=5)
    with pytest.raises(Failure, match=f"{CONTROLLER} changed spec.replicas"):
        undo(states, live, WIDGET)
    for facts, replicas in [({"keeps_replicas": True}, 5), ({"force": True}, 1)]:
        step = undo(states, live, WIDGET, **facts)
        assert step.wanted["spec"] == {"image": "1", "replicas": replicas}


def test_the_order_of_an_undo():
    policy = plain("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "policy")
    found = [
        history(None, stored(namespace("home"))),
        history(None, stored(config_map("new"))),
        history(stored(workload("web")), stored(workload("web", replicas=2))),
        history(None, stored(service(name="port"))),
        history(stored(config_map("pruned"), "old"), None),
        history(None, stored(policy)),
    ]
    names = [found[index].ref.name for batch in undo_order(found) for index in batch]
    assert names == ["policy", "pruned", "web", "port", "new", "home"]


@pytest.mark.parametrize(
    ("strategy", "owner", "revision", "ready", "is_stuck"),
    [
        ("RollingUpdate", "u", "bad", "False", True),
        ("RollingUpdate", "u", "bad", "True", False),
        ("RollingUpdate", "u", "good", "False", False),
        ("RollingUpdate", "another", "bad", "False", False),
        ("OnDelete", "u", "bad", "False", False),
    ],
)
def test_which_pods_are_stuck(strategy, owner, revision, ready, is_stuck):
    live = stored(workload(kind="StatefulSet", updateStrategy={"type": strategy}))
    live["status"] = {"updateRevision": "good"}
    labels = {"controller-revision-hash": revision}
    pod = {
        "metadata": {"labels": labels, "ownerReferences": [{"uid": owner}]},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }
    assert stuck_pods(live, [pod]) == [pod] * is_stuck


OLD = {"image": "a", "replicas": 1, "args": ["x"], "caBundle": "dropped"}
NEW = {"image": "b", "replicas": 2, "args": ["x"]}


@pytest.mark.parametrize(
    ("change", "manager", "is_overwritten"),
    [
        ({}, "ci", False),
        ({"image": "a"}, "ci", True),
        ({"image": "c"}, "ci", True),
        ({"caBundle": "dropped"}, "ci", True),
        ({"args": ["y"]}, "ci", False),
        ({"notes": {"a": "1"}}, "ci", False),
        ({"replicas": 5}, CONTROLLER, False),
        ({"replicas": 5}, "kubectl-edit", True),
    ],
)
def test_whether_a_write_still_holds(change, manager, is_overwritten):
    before = live_widget(widget(**OLD), {US: " ".join(OLD)}, **OLD)
    after = live_widget(widget(**NEW), {US: " ".join(NEW)}, **NEW)
    owners = {US: " ".join(NEW.keys() - change), manager: " ".join(change)}
    now = live_widget(widget(**NEW), owners, **NEW | change)
    written = Written(Result.CONFIGURED, before, after)
    found = overwritten(written, plan(before, widget(**NEW)), now, WIDGET)
    reason = f"{manager} changed spec.{''.join(change)} after this run wrote it"
    assert found == (reason if is_overwritten else None)
