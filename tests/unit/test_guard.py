"""The guard, rule by rule, as the manual's table has them."""

import base64
import re

import pytest

from kubectl_lastapplied.core.guard import rules
from kubectl_lastapplied.core.guard.model import Allow, Amend, Facts, Keep, Purpose, Refuse
from kubectl_lastapplied.core.model.ref import PVC
from kubectl_lastapplied.core.model.values import Mask
from tests.support.hooks import helm, pod
from tests.support.objects import CustomKind, claim, config_map, namespace, secret
from tests.support.pages import section
from tests.support.rollbacks import database
from tests.support.running import job

PRUNE, REPLACE, BACK = Purpose(), Purpose(replaces=True), Purpose(is_way_back=True)
DELETE, FORCED = Purpose(is_uninstall=True), BACK._replace(force_conflicts=True)
MAP, NONE, PVCS = config_map(), Facts(), Facts(pvcs=("data-db-0",))
ARGO, FLUX = "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/"
US = "kubectl-client-side-apply"


def marked(key, value, part="annotations"):
    return config_map(metadata={part: {key: value}})


def written(obj, **managers):
    """With the keys `a` and `b`, each as its manager has written it."""
    entries = [
        {"manager": name, "operation": "Update", "fieldsV1": {"f:data": {f"f:{key}": {}}}}
        for key, name in managers.items()
    ]
    data = {key: base64.b64encode(key.encode()).decode() for key in managers}
    return {**obj, "metadata": {**obj["metadata"], "managedFields": entries}, "data": data}


def sized(size):
    return claim() | {"spec": {"resources": {"requests": {"storage": size}}}}


def scaled(count, policy="Delete", **spec):
    return database(policy={"whenScaled": policy}, **spec | ({"replicas": count} if count else {}))


def definition(*fields):
    properties = {name: {"type": "string"} for name in fields}
    return CustomKind({"type": "object", "properties": properties}, "example.com").definition


OURS, ROTATED = (written(secret(), a=US, b=name) for name in (US, "kubectl-patch"))
WITHOUT_B = written(secret(), a=US)
HELD = config_map(metadata={"finalizers": ["a/b"]})

# The rule that objects, its verdict and a word of that; then the guard's four arguments.
STOPPED = [
    ("Marked", Keep, "keep", marked("helm.sh/resource-policy", "keep"), None, PRUNE, NONE),
    ("Marked", Keep, "Prune=false", marked(ARGO, "A=b, Prune=false"), None, PRUNE, PVCS),
    ("Marked", Keep, "Prune=confirm", marked(ARGO, "Prune=confirm"), None, BACK, NONE),
    ("Marked", Keep, "Delete=confirm", marked(ARGO, "Delete=confirm"), None, DELETE, NONE),
    ("Marked", Keep, "prune", marked(FLUX + "prune", "disabled", "labels"), None, PRUNE, PVCS),
    ("Marked", Keep, "reconcile", marked(FLUX + "reconcile", "disabled"), None, PRUNE, NONE),
    ("Marked", Keep, "ssa", marked(FLUX + "ssa", "ignore", "labels"), None, PRUNE, NONE),
    (
        *("Hook with data", Keep, "only on install", helm(secret(), "pre-install"), None),
        *(Purpose(is_prune=True), NONE),
    ),
    ("Create only", Keep, "IfNotPresent", marked(FLUX + "ssa", "IfNotPresent"), MAP, FORCED, NONE),
    ("In use", Keep, "db still uses", claim(), None, Purpose(allowed=[PVC]), Facts(user="db")),
    ("In use", Keep, "web still uses", MAP, None, FORCED, Facts(user="web")),
    ("In use", Keep, "objects that stay", namespace("a"), None, PRUNE, Facts(is_needed=True)),
    ("Holds data", Keep, "allowlist core/v1/PersistentVolumeClaim", claim(), None, PRUNE, NONE),
    (
        *("Holds data", Refuse, "destroy its data", claim(), claim()),
        *(REPLACE._replace(allowed=[PVC], cascade="orphan"), NONE),
    ),
    ("Owns PVCs", Keep, "data-db-0", MAP, None, PRUNE, PVCS),
    ("Owns PVCs", Refuse, "data-db-0", MAP, MAP, REPLACE, PVCS),
    ("Finalizer", Refuse, "finalizer a/b", HELD, MAP, REPLACE, NONE),
    ("Own rights", Refuse, "your own rights", MAP, MAP, REPLACE, Facts(grants_our_rights=True)),
    ("Custom resource", Refuse, "--cascade", MAP, MAP, REPLACE, Facts(is_custom=True)),
    ("Changed since", Refuse, "ci changed data", MAP, MAP, BACK, Facts({("data",): "ci"})),
    ("Others' data", Keep, "app has stored data.b", written(MAP, a=US, b="app"), None, BACK, NONE),
    ("Others' data", Keep, "data.b", ROTATED, None, BACK._replace(removes_keys=True), NONE),
    ("Others' Secret key", Amend, "kubectl-patch", ROTATED, WITHOUT_B, BACK, NONE),
    (
        *("Others' Secret key", Amend, "data.b stays", OURS, WITHOUT_B),
        *(BACK, Facts(copies=[secret(a="a", b="older")])),
    ),
    ("Volume's password", Keep, "pvc/data", secret(), None, FORCED, Facts(volume="pvc/data")),
    ("Scaled away", Amend, "stays at 3", scaled(3), scaled(2), FORCED, NONE),
    ("Scaled away", Amend, "stays at 3", scaled(3), scaled(None), BACK, NONE),
    ("Scaled away", Amend, "stays at 3", scaled(3, "Retain"), scaled(2), BACK, NONE),
    ("Scaled away", Amend, "ordinals", scaled(3, ordinals={"start": 1}), scaled(3), BACK, NONE),
    ("Smaller volume", Amend, "stays at 2Gi", sized("2Gi"), sized("1024Mi"), FORCED, NONE),
    ("Lost volume", Keep, "without its data", None, claim(), FORCED, NONE),
    ("Narrower CRD", Keep, "erase", definition("a", "b"), definition("a"), FORCED, NONE),
    ("Old Job", Keep, "would run again", None, job("once"), FORCED, NONE),
    ("Old Job", Keep, "would run again", None, pod("once"), BACK, NONE),
    ("Old Job", Keep, "would run again", job("once", "2"), job("once"), BACK, NONE),
    ("Old Job", Keep, "run again", job("a"), job("a"), BACK._replace(replaces=True), NONE),
    ("Failed hook", Keep, "for its logs", helm("migrate", "pre-upgrade"), None, BACK, NONE),
]


@pytest.mark.parametrize("row", STOPPED, ids=[row[0] for row in STOPPED])
def test_each_rule_stops_what_its_row_says(row, monkeypatch):
    name, kind, word, *write = row
    verdict = rules.guard(*write)
    assert type(verdict) is kind and word in verdict[-1]
    monkeypatch.setattr(rules, "RULES", [each for each in rules.RULES if each.name != name])
    assert rules.guard(*write) != verdict


def test_the_manual_and_the_cases_have_every_rule():
    names = sorted(each.name for each in rules.RULES)
    rows = re.findall(r"(?m)^\| (.+?) \|", section("deploying.md", "Safety rules"))
    assert sorted(rows[1:]) == names
    assert sorted({row[0] for row in STOPPED}) == names


@pytest.mark.parametrize(
    ("live", "wanted", "purpose", "facts"),
    [
        (MAP, None, PRUNE, NONE),
        (claim(), None, Purpose(allowed=[PVC]), NONE),
        (MAP, MAP, REPLACE, Facts(user="web")),
        (MAP, MAP, REPLACE._replace(cascade="orphan"), PVCS),
        (MAP, None, PRUNE, Facts(is_custom=True)),
        (HELD, None, PRUNE, NONE),
        (marked("helm.sh/resource-policy", "keep"), MAP, REPLACE, NONE),
        (marked(ARGO, "Prune=true"), None, PRUNE, NONE),
        (marked(ARGO, "Delete=confirm"), None, PRUNE, NONE),
        (marked(FLUX + "ssa", "Merge"), None, PRUNE, NONE),
        (MAP, MAP, FORCED, Facts({("data",): "ci"})),
        (ROTATED, None, PRUNE, NONE),
        (ROTATED, None, FORCED, NONE),
        (ROTATED, None, BACK._replace(managers=["kubectl-patch"]), NONE),
        (written(secret(), b="kube-controller-manager"), None, BACK, NONE),
        (ROTATED, WITHOUT_B, FORCED, NONE),
        (ROTATED, WITHOUT_B, BACK._replace(removes_keys=True), NONE),
        (ROTATED, WITHOUT_B, BACK, Facts(copies=[secret(a="a", b="b")])),
        (OURS, WITHOUT_B, BACK, Facts(copies=[secret(a=Mask(), b=Mask())])),
        (scaled(3), scaled(4), BACK, NONE),
        (scaled(3), scaled(2, "Retain"), BACK, NONE),
        (scaled(3), scaled(2), PRUNE, NONE),
        (sized("1Gi"), sized("2Gi"), BACK, NONE),
        (definition("a"), definition("a", "b"), BACK, NONE),
        (None, config_map(), BACK, NONE),
        (None, job("once", suspend=True), BACK, NONE),
        (job("once", parallelism=3), job("once"), BACK, NONE),
    ],
)
def test_what_is_allowed(live, wanted, purpose, facts):
    assert rules.guard(live, wanted, purpose, facts) == Allow()


def test_pvcs_that_go_along_are_named():
    (note,) = rules.guard(MAP, None, Purpose(cascade="background"), PVCS).notes
    assert "go with it: data-db-0" in note
