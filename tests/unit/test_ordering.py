import pytest

from kubectl_lastapplied.core.config.hooks import hook_of, wave_of
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.order import (
    Phase,
    Slot,
    batches,
    prune_batches,
    prune_order,
    slots_of,
    stages,
)
from tests.support.hooks import argo, helm
from tests.support.objects import CustomKind, config_map, namespace, workload
from tests.support.running import job, plain

RBAC = "rbac.authorization.k8s.io/v1"


def names_by_wave(*objects):
    refs = {n: Ref(version, kind, "", name) for n, (version, kind, name) in enumerate(objects)}
    return [[refs[index].name for index in wave] for wave in batches(refs)]


def test_what_others_need_goes_first():
    assert names_by_wave(
        ("apps/v1", "Deployment", "web"),
        (RBAC, "RoleBinding", "binding"),
        ("v1", "ConfigMap", "settings"),
        (RBAC, "Role", "role"),
        ("v1", "ServiceAccount", "account"),
        ("v1", "Namespace", "shop"),
    ) == [["shop"], ["role", "account"], ["binding", "settings"], ["web"]]


def test_other_kinds_keep_the_order_in_which_they_first_appear():
    assert names_by_wave(
        ("example.com/v1", "Issuer", "a"),
        ("example.com/v1", "Certificate", "b"),
        ("example.com/v1", "Issuer", "c"),
    ) == [["a", "c"], ["b"]]


KIND = CustomKind(group="example.com")
CRD = KIND.plural
IN_SHOP = {"namespace": "shop"}


def slots(obj):
    hook = hook_of(obj)
    return slots_of(Ref.of(obj), hook, "install") if hook else [Slot(Phase.SYNC, wave_of(obj))]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        ([workload(), config_map(), namespace("home")], "home settings shop"),
        (
            [
                argo("e", "PostSync", -9),
                helm("d", "post-install"),
                argo("c", "Sync", 1),
                workload(),
            ],
            "shop | c | d | e",
        ),
        (
            [helm("b", "pre-install,post-install"), helm("a", "pre-upgrade"), workload()],
            "b | shop | b",
        ),
        ([helm(n, "pre-install", w) for n, w in (("a", 10), ("c", 9), ("b", 9))], "b | c | a"),
        ([argo(n, "PreSync", w) for n, w in (("a", 10), ("c", 9), ("b", 9))], "c b | a"),
        (
            [
                helm(KIND.resource(metadata=IN_SHOP), "pre-install"),
                namespace("shop"),
                KIND.definition,
                namespace("other"),
            ],
            f"shop {CRD} office | other",
        ),
        ([argo(namespace("shop"), wave=-1), config_map(metadata=IN_SHOP)], "shop | settings"),
        ([argo(KIND.definition, wave=5), KIND.resource()], f"{CRD} office"),
    ],
)
def test_stages(objects, expected):
    placed = [(slot, Ref.of(each), each) for each in objects for slot in slots(each)]
    groups = [batches({i: placed[i][1] for i in indices}) for _, indices in stages(placed)]
    names = [" ".join(placed[i][1].name for batch in group for i in batch) for group in groups]
    assert " | ".join(names) == expected


def test_a_job_follows_the_account_that_has_its_name_and_weight():
    objects = [helm(each, "pre-install") for each in (job("a"), plain("v1", "ServiceAccount", "a"))]
    assert slots(objects[0]) == slots(objects[1])
    assert batches(dict(enumerate(map(Ref.of, objects)))) == [[1], [0]]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (
            [KIND.definition, config_map(), workload(), KIND.resource()],
            f"office | shop settings | {CRD}",
        ),
        (
            [argo(namespace("home"), wave=9), config_map(), argo(workload(), wave=1)],
            "shop | settings | home",
        ),
        ([argo(config_map(), wave="soon"), argo(workload(), wave=-1)], "settings | shop"),
        (
            [
                plain("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "hook"),
                workload(),
            ],
            "hook shop",
        ),
    ],
)
def test_a_prune_goes_in_reverse(objects, expected):
    refs = [Ref.of(each) for each in objects]
    groups = [prune_batches({i: refs[i] for i in indices}) for indices in prune_order(objects)]
    names = [" ".join(refs[i].name for batch in group for i in batch) for group in groups]
    assert " | ".join(names) == expected
