"""Each check finds its fault. Its remedy, run as printed, clears it, and its advice keeps it so."""

import base64
import json
from dataclasses import dataclass, field

import pytest

from kubectl_lastapplied.core.audit.findings import CHECKS
from tests.support.auditing import aging_kind, in_version, run_remedy
from tests.support.by_hand import audit, create, found, patch, with_annotation
from tests.support.objects import config_map, port, secret, service, workload
from tests.support.user import LAST_APPLIED

SETTINGS = config_map(colour="blue")
LARGE = config_map(text="x" * 220_000)
LOGIN = secret(word="dummy-one", spare="dummy-two")
SERVER_SIDE = ("--server-side",)
PLANTS = []


@dataclass
class Mended:
    manifest: dict
    """FILE, as it is once the advice has been followed."""
    advice: str
    """The words that ask for this manifest and these flags."""
    flags: tuple = ()
    """Of later applies."""
    spec: dict = field(default_factory=dict)
    """What the object must have in `spec` or `data`, where None is no field."""


def finds(finding, cause, also=()):
    def register(plant):
        PLANTS.append(pytest.param(plant, finding, cause, [*also], id=plant.__name__))
        return plant

    return register


def applied(user, manifest, *flags):
    user.kubectl("apply", "-f", user.file(manifest), *flags)
    return manifest


@finds("error corrupt", "not a JSON object")
def corrupt(user):
    create(user, with_annotation(SETTINGS, '{"data":'))
    return Mended(SETTINGS, "stop whatever writes")


@finds("error mismatch", "describes configmap/original")
def mismatch(user):
    create(user, with_annotation(SETTINGS, config_map("original", colour="blue")))
    return Mended(SETTINGS, "copy objects with `export`")


@finds("error unserved-api", "apps/v1beta2 is no longer served", also=["deprecated-api"])
def unserved_api(user):
    create(user, with_annotation(workload(), in_version(workload(), "v1beta2")))
    return Mended(workload(), "move the manifest to apps/v1")


@finds("info deprecated-api", "the annotation uses a deprecated API")
def deprecated_annotation(user):
    kettle = aging_kind(user).resource(spouts=[{"name": "a"}])
    applied(user, in_version(kettle, "v1beta1"))
    return Mended(kettle, "move the manifest")


@finds("info deprecated-api", "server-side manager kubectl uses")
def deprecated_server_side(user):
    kettle = aging_kind(user).resource(spouts=[{"name": "a"}])
    applied(user, in_version(kettle, "v1beta1"), *SERVER_SIDE)
    return Mended(kettle, "move the manifest", SERVER_SIDE)


@finds("info deprecated-api", "server-side manager my ci uses")
def deprecated_manager(user):
    kettle = aging_kind(user).resource(spouts=[{"name": "a"}])
    flags = (*SERVER_SIDE, "--field-manager=my ci")
    applied(user, in_version(kettle, "v1beta1"), *flags)
    return Mended(kettle, "move the manifest", flags)


@finds("warning drift", "changed outside apply by kubectl-set at ")
def changed_field(user):
    applied(user, workload())
    user.kubectl("set", "image", "deployment/shop", "main=hot:fix")
    return Mended(workload(), "`accept` with -f FILE --write-back")


@finds("warning drift", "added outside apply by kubectl-patch at ")
def added_field(user):
    applied(user, SETTINGS)
    patch(user, "cm/settings", {"data": {"debug.it": "on"}})
    return Mended(SETTINGS, "only through the manifest", spec={"debug.it": None})


@finds("warning drift", "removed outside apply")
def removed_field(user):
    manifest = applied(user, config_map(colour="blue", size="1"))
    patch(user, "cm/settings", {"data": {"size": None}})
    return Mended(manifest, "only through the manifest", spec={"size": "1"})


@finds("warning drift", "nobody else wrote it")
def recorded_but_not_applied(user):
    applied(user, SETTINGS)
    user.run("set", "-f", user.file(config_map(colour="red")))
    return Mended(SETTINGS, "put the live value in the manifest", spec={"colour": "blue"})


@finds("warning drift", "set outside apply by kubectl-patch")
def changed_after_server_side(user):
    manifest = applied(user, config_map(colour="blue", size="1"), *SERVER_SIDE)
    patch(user, "cm/settings", {"data": {"colour": "red"}})
    return Mended(manifest, "only through the manifest", SERVER_SIDE, {"colour": "blue"})


@finds("warning drift", "set outside apply by kubectl-patch")
def rotated_secret(user):
    user.apply(LOGIN, *SERVER_SIDE)
    patch(user, "secret/login", {"stringData": {"word": "dummy-new"}})
    rotated, stored = secret(word="dummy-new", spare="dummy-two"), base64.b64encode(b"dummy-new")
    return Mended(rotated, "put the live value in", SERVER_SIDE, {"word": stored.decode()})


@finds("warning drift", "by kube-controller-manager", also=["scaled-field"])
def scaled_by_an_autoscaler(user):
    applied(user, workload(replicas=2))
    as_autoscaler = ("--subresource=scale", "--field-manager=kube-controller-manager")
    patch(user, "deploy/shop", {"spec": {"replicas": 9}}, "--type=merge", *as_autoscaler)
    return Mended(workload(), "take replicas out", spec={"replicas": 9})


@finds("warning scaled-field", "HorizontalPodAutoscaler shop")
def autoscaled(user):
    applied(user, workload(replicas=2))
    user.kubectl("autoscale", "deploy/shop", "--max=4")
    return Mended(workload(), "take replicas out", spec={"replicas": 2})


@finds("warning nested", "a copy of itself")
def nested(user):
    create(user, with_annotation(SETTINGS, with_annotation(SETTINGS, SETTINGS)))
    return Mended(SETTINGS, "take that out of the manifest")


@finds("warning server-fields", "uid, resourceVersion")
def server_fields(user):
    saved = config_map(metadata={"uid": "1234", "resourceVersion": "5"}, colour="blue")
    create(user, with_annotation(SETTINGS, saved))
    return Mended(SETTINGS, "take that out of the manifest")


@finds("warning near-limit", "83% of the 256 KiB")
def large_annotation(user):
    return Mended(applied(user, LARGE), "--server-side", SERVER_SIDE)


@finds("warning near-limit", "83% of the 256 KiB")
def other_large_annotation(user):
    create(user, config_map(metadata={"annotations": {"example.com/log": "x" * 220_000}}))
    return Mended(SETTINGS, "stop whatever writes that annotation")


@finds("warning secret-data", "holds the Secret's values")
def secret_data(user):
    return Mended(applied(user, LOGIN), "--server-side", SERVER_SIDE)


@finds("info secret-data", "kapp's copy")
def kapps_copy(user):
    copy = {"annotations": {"kapp.k14s.io/original": json.dumps(LOGIN)}}
    create(user, secret(metadata=copy, **LOGIN["stringData"]), flags=["fieldManager=kapp"])
    return Mended(LOGIN, "disable-original", SERVER_SIDE)


@finds("warning ambiguous-key", "items share a port")
def shared_port(user):
    return Mended(applied(user, service(port(53), port(53, "UDP"))), "--server-side", SERVER_SIDE)


@finds("warning ambiguous-key", "items share a name")
def repeated_variable(user):
    first, second = ({"name": "A", "value": value} for value in ("first", "second"))
    applied(user, workload(container={"env": [first, second]}))
    user.env["KUBE_EDITOR"] = str(user.script("editor", "sed -i '/name: A/{N;/first/d}' \"$1\""))
    return Mended(workload(container={"env": [second]}), "and in the manifest too")


def exported(user, name, *flags):
    return user.run("export", name, "-o=json", *flags).json


@finds("info missing", "made by hand")
def made_by_hand(user):
    user.kubectl("create", "deployment", "shop", "--image=shop", "--port=80")
    return Mended(exported(user, "deploy/shop"), "save what `export` prints")


@finds("info missing", "made by hand")
def large_and_made_by_hand(user):
    user.kubectl("create", "-f", user.file(config_map(text="x" * 400_000)))
    return Mended(exported(user, "cm/settings"), "with --server-side", SERVER_SIDE)


@finds("info missing", "made by hand")
def secret_made_by_hand(user):
    user.kubectl("create", "-f", user.file(LOGIN))
    manifest = exported(user, "secret/login", "--show-secrets")
    return Mended(manifest, "with --server-side", SERVER_SIDE)


def test_every_check_has_a_case():
    assert {each.values[1].split()[1] for each in PLANTS} == set(CHECKS)


@pytest.mark.parametrize(("plant", "expected", "cause", "also"), PLANTS)
def test_a_remedy_clears_its_finding_for_good(user, plant, expected, cause, also):
    mended = plant(user)
    manifest, (severity, check) = mended.manifest, expected.split()
    group = manifest["apiVersion"].rpartition("/")[0]
    kind = f"{manifest['kind']}.{group}".rstrip(".")
    name, file = f"{kind}/{manifest['metadata']['name']}", user.file(manifest)

    report = audit(user, kind, "--fail-on=info")
    assert [each for _, each in found(report)] == sorted([check, *also])
    [finding] = [each for each in report["findings"] if each["check"] == check]
    assert finding["severity"] == severity and cause in finding["message"]
    assert mended.advice in finding["advice"]

    run = run_remedy(user, finding, file)
    assert "dummy" not in run.out + run.err and "ZHVtbXk" not in run.out + run.err
    for tool in (None, ["lastapplied"], []):
        if tool is not None:
            user.kubectl(*tool, "apply", "-f", file, *mended.flags)
        assert audit(user, kind, "--fail-on=info", code=None)["findings"] == [], tool
        if mended.spec:
            live = user.live(name)
            content = live.get("spec") or live["data"]
            assert {key: content.get(key) for key in mended.spec} == mended.spec


def test_an_object_that_is_gone_comes_back(user):
    [finding] = audit(user, "-f", user.file(SETTINGS))["findings"]
    run_remedy(user, finding)
    assert audit(user, "-f=input.yaml", code=0)["objects"] == {"applied": 1}


@pytest.mark.parametrize(
    ("maker", "tool"), [("apply", ["lastapplied"]), ("apply", []), ("create", ["lastapplied"])]
)
def test_a_secrets_dropped_key_still_goes_after_the_remedy(user, maker, tool):
    user.kubectl(maker, "-f", user.file(LOGIN))
    patch(user, "secret/login", {"stringData": {"word": "dummy-rotated"}})
    if maker == "apply":
        patch(user, "secret/login", {"stringData": {"token": "dummy"}}, "--field-manager=script")
    before = user.live("secret/login")["data"]
    [finding] = audit(user, "secrets", "--fail-on=info", "--skip=drift")["findings"]
    run_remedy(user, finding)
    assert user.live("secret/login")["data"] == before

    user.kubectl(*tool, "apply", *SERVER_SIDE, "-f", user.file(secret(word="dummy-rotated")))
    live = user.live("secret/login")
    assert live["data"] == {key: value for key, value in before.items() if key != "spare"}
    assert LAST_APPLIED not in live["metadata"].get("annotations", {})


def test_a_secret_stays_in_its_applyset(user):
    in_set = ("--prune", "--applyset=configmaps/release", "-n", user.namespace)
    user.apply([LOGIN, SETTINGS], *in_set)
    [finding] = audit(user, "secrets")["findings"]
    run_remedy(user, finding)
    assert "secret/login pruned" in user.apply(SETTINGS, *in_set).out
