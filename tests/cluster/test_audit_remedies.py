"""Each check finds its fault. Its remedy, run as printed, clears it, and its advice keeps it so."""

import base64
import json
from dataclasses import dataclass, field

from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.core.model.values import with_metadata
from tests.support.auditing import aging_kind, in_version, run_remedy
from tests.support.by_hand import audit, create, patch, with_annotation
from tests.support.objects import config_map, port, secret, service, workload
from tests.support.user import User

SETTINGS = config_map(colour="blue")
LARGE = config_map(text="x" * 220_000)
LOGIN = secret(word="dummy-one", spare="dummy-two")
SERVER_SIDE = ("--server-side",)
PLANTS = []


@dataclass
class Fixed:
    manifest: dict
    """FILE, as it is once the advice has been followed."""
    advice: str
    """The words that ask for this manifest and these flags."""
    flags: tuple = ()
    """Of later applies."""
    spec: dict = field(default_factory=dict)
    """What the object must have in `spec` or `data`, where None is no field."""
    by_kubectl: bool = True
    """Whether the advice allows `kubectl apply`."""


def finds(finding, cause, also=()):
    def register(plant):
        PLANTS.append((plant, finding, cause, [*also]))
        return plant

    return register


def applied(user, manifest, *flags):
    user.kubectl("apply", "-f", user.file(manifest), *flags)
    return manifest


@finds("error corrupt", "not a JSON object")
def corrupt(user):
    create(user, with_annotation(SETTINGS, '{"data":'))
    return Fixed(SETTINGS, "stop whatever writes")


@finds("error mismatch", "describes configmap/original")
def mismatch(user):
    create(user, with_annotation(SETTINGS, config_map("original", colour="blue")))
    return Fixed(SETTINGS, "copy objects with `export`")


@finds("error unserved-api", "apps/v1beta2, which is no longer served", also=["deprecated-api"])
def unserved_api(user):
    create(user, with_annotation(workload(), in_version(workload(), "v1beta2")))
    return Fixed(workload(), "move the manifest to apps/v1")


@finds("info deprecated-api", "the annotation uses a deprecated API")
def deprecated_annotation(user):
    kettle = user.kind.resource(spouts=[{"name": "a"}])
    applied(user, in_version(kettle, "v1beta1"))
    return Fixed(kettle, "move the manifest")


@finds("info deprecated-api", "server-side manager kubectl uses")
def deprecated_server_side(user):
    kettle = user.kind.resource(spouts=[{"name": "a"}])
    applied(user, in_version(kettle, "v1beta1"), *SERVER_SIDE)
    return Fixed(kettle, "move the manifest", SERVER_SIDE)


@finds("info deprecated-api", "server-side manager my ci uses")
def deprecated_manager(user):
    kettle = user.kind.resource(spouts=[{"name": "a"}])
    flags = (*SERVER_SIDE, "--field-manager=my ci")
    applied(user, in_version(kettle, "v1beta1"), *flags)
    return Fixed(kettle, "move the manifest", flags)


@finds("info deprecated-api", "manager helm (last change: 20")
def deprecated_chart(user):
    kettle = user.kind.resource(spouts=[{"name": "a"}])
    create(user, in_version(kettle, "v1beta1"), flags=["fieldManager=helm"])
    return Fixed(kettle, "upgrade that instead")


@finds("info deprecated-api", "manager script (last change: 20")
def deprecated_script(user):
    kettle = applied(user, user.kind.resource(spouts=[{"name": "a"}]))
    name = f"kettles.v1beta1.{user.kind.group}/office"
    user.kubectl("label", name, "seen=yes", "--field-manager=script")
    return Fixed(kettle, "only corrects the record")


@finds("warning drift", "changed outside apply by kubectl-set at ")
def changed_field(user):
    applied(user, workload())
    user.kubectl("set", "image", "deployment/shop", "main=hot:fix")
    return Fixed(workload(), "`accept` with -f FILE --write-back")


@finds("warning drift", "added outside apply by kubectl-patch at ")
def added_field(user):
    applied(user, SETTINGS)
    patch(user, "cm/settings", {"data": {"debug.it": "on"}})
    return Fixed(SETTINGS, "only through the manifest", spec={"debug.it": None})


@finds("warning drift", "removed outside apply")
def removed_field(user):
    manifest = applied(user, config_map(colour="blue", size="1"))
    patch(user, "cm/settings", {"data": {"size": None}})
    return Fixed(manifest, "only through the manifest", spec={"size": "1"})


@finds("warning drift", "nobody else wrote it")
def recorded_but_not_applied(user):
    applied(user, SETTINGS)
    user.run("set", "-f", user.file(config_map(colour="red")))
    return Fixed(SETTINGS, "put the live value in the manifest", spec={"colour": "blue"})


@finds("warning drift", "set outside apply by kubectl-patch")
def changed_after_server_side(user):
    manifest = applied(user, config_map(colour="blue", size="1"), *SERVER_SIDE)
    patch(user, "cm/settings", {"data": {"colour": "red"}})
    return Fixed(manifest, "only through the manifest", SERVER_SIDE, {"colour": "blue"})


@finds("warning drift", "set outside apply by kubectl-patch")
def rotated_secret(user):
    user.apply(LOGIN, *SERVER_SIDE)
    patch(user, "secret/login", {"stringData": {"word": "dummy-new"}})
    rotated, stored = secret(word="dummy-new", spare="dummy-two"), base64.b64encode(b"dummy-new")
    return Fixed(rotated, "put the live value in", SERVER_SIDE, {"word": stored.decode()})


@finds("warning drift", "by kube-controller-manager", also=["scaled-field"])
def scaled_by_an_autoscaler(user):
    applied(user, workload(replicas=2))
    as_autoscaler = ("--subresource=scale", "--field-manager=kube-controller-manager")
    patch(user, "deploy/shop", {"spec": {"replicas": 9}}, "--type=merge", *as_autoscaler)
    return Fixed(workload(), "take replicas out", spec={"replicas": 9})


@finds("warning scaled-field", "HorizontalPodAutoscaler shop")
def autoscaled(user):
    applied(user, workload(replicas=2))
    user.kubectl("autoscale", "deploy/shop", "--max=4")
    return Fixed(workload(), "take replicas out", spec={"replicas": 2})


@finds("warning nested", "a copy of itself")
def nested(user):
    create(user, with_annotation(SETTINGS, with_annotation(SETTINGS, SETTINGS)))
    return Fixed(SETTINGS, "take that out of the manifest")


@finds("warning server-fields", "uid, resourceVersion")
def server_fields(user):
    saved = config_map(metadata={"uid": "1234", "resourceVersion": "5"}, colour="blue")
    create(user, with_annotation(SETTINGS, saved))
    return Fixed(SETTINGS, "take that out of the manifest")


@finds("warning near-limit", "83% of the 256 KiB")
def large_annotation(user):
    return Fixed(applied(user, LARGE), "--server-side", SERVER_SIDE)


@finds("warning near-limit", "83% of the 256 KiB")
def other_large_annotation(user):
    create(user, config_map(metadata={"annotations": {"example.com/log": "x" * 220_000}}))
    return Fixed(SETTINGS, "stop whatever writes that annotation")


@finds("warning secret-data", "holds the Secret's values")
def secret_data(user):
    return Fixed(applied(user, LOGIN), "with this plugin", by_kubectl=False)


@finds("info secret-data", "kapp's copy")
def kapps_copy(user):
    copy = {"annotations": {"kapp.k14s.io/original": json.dumps(LOGIN)}}
    create(user, secret(metadata=copy, **LOGIN["stringData"]), flags=["fieldManager=kapp"])
    return Fixed(LOGIN, "disable-original", SERVER_SIDE)


@finds("warning ambiguous-key", "items share a port")
def shared_port(user):
    return Fixed(applied(user, service(port(53), port(53, "UDP"))), "--server-side", SERVER_SIDE)


@finds("warning ambiguous-key", "items share a name")
def repeated_variable(user):
    first, second = ({"name": "A", "value": value} for value in ("first", "second"))
    applied(user, workload(container={"env": [first, second]}))
    user.env["KUBE_EDITOR"] = str(user.script("editor", "sed -i '/name: A/{N;/first/d}' \"$1\""))
    return Fixed(workload(container={"env": [second]}), "and in the manifest too")


def exported(user, name, *flags):
    return user.run("export", name, "-o=json", *flags).json


@finds("info missing", "made by hand")
def made_by_hand(user):
    user.kubectl("create", "deployment", "shop", "--image=shop", "--port=80")
    return Fixed(exported(user, "deploy/shop"), "save what `export` prints")


@finds("info missing", "made by hand")
def large_and_made_by_hand(user):
    user.kubectl("create", "-f", user.file(config_map(text="x" * 400_000)))
    return Fixed(exported(user, "cm/settings"), "with --server-side", SERVER_SIDE)


@finds("info missing", "made by hand")
def secret_made_by_hand(user):
    user.kubectl("create", "-f", user.file(LOGIN))
    manifest = exported(user, "secret/login", "--show-secrets")
    return Fixed(manifest, "save what `export` prints", by_kubectl=False)


def test_every_check_has_a_case():
    assert {each[1].split()[1] for each in PLANTS} == set(CHECKS)


def test_a_remedy_clears_its_finding_for_good(user):
    """Each case has a namespace of its own, and they share the audits and the later applies."""
    kind, cases = aging_kind(user), {}
    for plant, *expected in PLANTS:
        own = User(user.lab, user.folder / plant.__name__)
        own.kind, own.env["KUBECACHEDIR"] = kind, str(user.folder / "cache")
        fixed = plant(own)
        fixed.manifest = with_metadata(fixed.manifest, namespace=own.namespace)
        cases[plant.__name__] = own, fixed, *expected

    def findings():
        file = user.file([fixed.manifest for _, fixed, *_ in cases.values()])
        report = audit(user, "-f", file, code=None)
        assert report["complete"]
        return {
            name: [each for each in report["findings"] if each["namespace"] == own.namespace]
            for name, (own, *_) in cases.items()
        }

    def assert_clean(when):
        assert {name: each for name, each in findings().items() if each} == {}, when
        for name, (own, fixed, *_) in cases.items():
            if fixed.spec:
                live = own.live(f"{fixed.manifest['kind']}/{fixed.manifest['metadata']['name']}")
                content = live.get("spec") or live["data"]
                assert {key: content.get(key) for key in fixed.spec} == fixed.spec, (name, when)

    for name, before in findings().items():
        own, fixed, expected, cause, also = cases[name]
        severity, check = expected.split()
        assert sorted(each["check"] for each in before) == sorted([check, *also]), name
        assert len({each["remedy"] for each in before}) == 1, name
        [finding] = [each for each in before if each["check"] == check]
        assert finding["severity"] == severity and cause in finding["message"], name
        assert fixed.advice in finding["advice"] and "--context admin" in finding["remedy"], name
        neighbour = config_map("neighbour", a="1")
        run = run_remedy(own, finding, own.file([fixed.manifest, neighbour]))
        assert "dummy" not in run.out + run.err and "ZHVtbXk" not in run.out + run.err, name
        assert own.live("cm/neighbour") is None, name
    assert_clean("after the remedy")

    for tool in (["lastapplied"], []):
        allowed = [fixed for _, fixed, *_ in cases.values() if tool or fixed.by_kubectl]
        for flags in {each.flags for each in allowed}:
            file = user.file([each.manifest for each in allowed if each.flags == flags])
            user.kubectl(*tool, "apply", "-f", file, *flags)
        assert_clean(f"after kubectl {tool} apply")


def test_an_object_that_is_gone_comes_back(user):
    [finding] = audit(user, "-f", user.file(SETTINGS))["findings"]
    run_remedy(user, finding)
    assert audit(user, "-f=input.yaml", code=0)["objects"] == {"applied": 1}
