from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.plan.order import batches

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
