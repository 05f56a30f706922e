"""A dump gives what the cluster gave, with no kubeconfig."""

import json

import pytest

from dev.lab import kinds
from dev.lab.binaries import VERSION
from tests.support.auditing import aging_kind, in_version, run_remedy
from tests.support.by_hand import audit, create, found, patch, with_annotation
from tests.support.objects import config_map, port, secret, service, workload
from tests.support.user import User

NO_CLUSTER = {"KUBECONFIG": "broken-kubeconfig"}


@pytest.fixture(scope="module")
def site(lab, tmp_path_factory):
    """A namespace with most kinds of fault, its types, and its live audit."""
    user = User(lab, tmp_path_factory.mktemp("site"))
    user.write("broken-kubeconfig", "[")
    kind = aging_kind(user)
    spouts = [{"name": "a", "size": 1}, {"name": "b", "size": 2}]
    container = {"resources": {"requests": {"cpu": 0.5}}, "stdin": False}
    user.kubectl("apply", "-f", user.file(secret(word="dummy-word")))
    user.apply(
        [
            workload(replicas=2, container=container),
            service(port(53), port(53, "UDP")),
            in_version(kind.resource(spouts=spouts), "v1beta1"),
        ]
    )
    user.apply(workload("served"), "--server-side", "--save-config=false")
    user.kubectl("set", "image", "deployments", "--all", "main=hot:fix")
    user.kubectl("autoscale", "deploy/shop", "--max=4")
    edit = {"op": "replace", "path": "/spec/spouts/1/size", "value": 3}
    patch(user, f"{kind.plural}/office", [edit])
    create(user, with_annotation(config_map("broken"), "{"))
    types = f"cm,secrets,services,deployments,hpa,{kind.plural}"
    return user, kind, types, audit(user, types)


def dump(user, *arguments, style="json"):
    return user.kubectl("get", *arguments, f"-o={style}", "--show-managed-fields").out


def local(user, *arguments, code=1, **options):
    return user.run("audit", "--local", "-o=json", *arguments, code=code, env=NO_CLUSTER, **options)


def without_context(report):
    return sorted(
        json.dumps({**each, "context": ""}).replace(" --context admin", "")
        for each in report["findings"]
    )


@pytest.mark.parametrize("style", ["json", "yaml"])
def test_a_dump_has_the_live_audits_findings(site, style):
    user, kind, types, live = site
    assert len(live["findings"]) == 9
    user.write("crd", dump(user, "crd", kind.plural, style=style))
    flags = ("-f-", "-f=crd", "-n", user.namespace)
    report = local(user, *flags, stdin=dump(user, types, style=style)).json
    assert without_context(report) == without_context(live)
    assert report["objects"] == live["objects"] and "notes" not in report


def test_a_backup_folder_counts_each_object_once_and_can_be_narrowed(site):
    user, kind, types, live = site
    objects = [*json.loads(dump(user, types))["items"], json.loads(dump(user, "crd", kind.plural))]
    user.write("backup/metadata/version", "1.1.0")
    for each in objects:
        for version in ("", "v1-preferredversion/"):
            place = f"namespaces/{user.namespace}/{each['metadata']['name']}.json"
            user.write(f"backup/resources/{each['kind']}/{version}{place}", each)
    report = local(user, "-f=backup").json
    assert without_context(report) == without_context(live)
    assert sum(report["objects"].values()) == len(objects)
    assert found(local(user, "-f=backup", "deploy/served").json) == [("served", "drift")]
    assert local(user, "-f=backup", "--exclude-namespace=t-*", code=0).json["findings"] == []

    user.write("backup/resources/damaged.json", '{"data": "dummy-word", ')
    run = local(user, "-f=backup", "cm,typo", code=2)
    assert found(run.json) == [("broken", "corrupt")] and "dummy" not in run.out + run.err
    assert [each["error"]["code"] for each in run.json["unreadable"]] == ["BadInput", "UnknownKind"]


def test_what_a_dump_lacks_is_a_note_and_for_drift_a_failure(site):
    user, kind, _, _ = site
    objects = json.loads(user.kubectl("get", f"deploy,{kind.plural}", "-o=json").out)["items"]
    old = with_annotation(workload("old"), in_version(workload("old"), "v1beta2"))
    file = user.file([*objects, old])
    assert local(user, "-f", file, "--skip=drift", "--fail-on=error", code=0).json["complete"]
    run = local(user, "-f", file, "--fail-on=error", code=2)
    [failure] = run.json["unreadable"]
    assert "Deployment, Kettle objects lack managedFields" in failure["error"]["message"]
    assert ("old", "deprecated-api") in found(run.json)
    for words in [
        "ran only in part, as managedFields are missing",
        "scaled-field ran only in part, as the dump has no HorizontalPodAutoscaler",
        f"deprecated-api could not run, on Kettle in {kind.group}/v1beta1",
        "drift, unserved-api could not run, on Deployment applied as apps/v1beta2",
    ]:
        assert words in run.err and words in "\n".join(run.json["notes"])


def test_a_whole_dump_is_not_blamed_for_an_object_that_the_server_does_not_track(user):
    user.kubectl("create", "serviceaccount", "bare")
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "bare"}}
    user.run("set", "--create-annotation", "-f", user.file(account))
    user.kubectl("create", "configmap", "by-hand", "--from-literal=a=1")
    run = local(user, "-f-", stdin=dump(user, "sa/bare", "cm/by-hand"), code=0)
    assert found(run.json) == [("by-hand", "missing")]
    assert "on objects without managedFields" in run.err and "--show-managed" not in run.err


def test_plain_manifests_are_judged_by_their_own_api_version(site):
    user = site[0]
    policy = {"kind": "ValidatingAdmissionPolicy", "metadata": {"name": "rules"}}
    for folder, version in (("a", "v1"), ("b", "v1beta1")):
        api_version = f"admissionregistration.k8s.io/{version}"
        user.write(f"manifests/{folder}/rules.yaml", policy | {"apiVersion": api_version})
    report = local(user, "-f=manifests", "--target-version=1.34").json
    [finding] = report["findings"]
    assert finding["severity"] == "error" and report["objects"] == {"manifest": 2}
    assert finding["message"].startswith("manifests/b/rules.yaml uses a deprecated API")
    assert "0 findings" in run_remedy(user, finding, "manifests/a/rules.yaml").err
    local(user, "-f=manifests", "--target-version=1.33", code=0)
    assert "need a dump" in local(user, "-f=manifests", "--check=drift", code=2).err


def test_view_prints_from_a_dump_what_it_prints_from_the_cluster(site):
    user, _, _, _ = site
    user.apply("# Why.\n" + json.dumps(config_map("noted", a="1")), "--keep-comments")
    types = "cm,secrets,deployments"
    user.write("dump.json", dump(user, types))
    live = user.run("view", types, "--all", code=1)
    user.kubectl("delete", "cm/noted")
    assert user.run("view", "--local", "-f=dump.json", code=1, env=NO_CLUSTER) == live
    assert "masked" in live.out and "# Why." in live.out and "not shown" in live.err
    one = user.run("view", "--local", "-f=dump.json", "deploy/shop", "-o=json", env=NO_CLUSTER)
    assert one.json == user.last_applied("deploy/shop")
    assert "has no deploy/x" in user.run("view", "--local", "-f=dump.json", "deploy/x", code=1).err


@pytest.mark.parametrize(
    "flags", ["", "-f=https://lab.invalid/a", "-k=.", "-f=a --fix", "-f=absent"]
)
def test_local_refuses_what_is_no_dump(site, flags):
    assert len(local(site[0], *flags.split(), code=2).err.splitlines()) == 1


def test_the_table_of_kinds_is_the_servers_own(lab):
    shipped, served = json.loads(kinds.FILE.read_text()), kinds.table(lab)
    assert len(served["kinds"]) > 40
    if shipped["kubernetes"] == VERSION:
        assert kinds.FILE.read_text() == kinds.text_of(served), "run `make kinds`"
    else:
        assert {key for key in served["kinds"] if "beta" not in key} <= shipped["kinds"].keys()


def test_a_dump_of_the_corpus_has_the_live_audits_findings(user, corpus):
    user.run("apply", "-f", corpus / "online-boutique")
    user.kubectl("set", "env", "deployments", "--all", "PORT=1", "ADDED=1")
    live = audit(user, "all,serviceaccounts")
    user.write("broken-kubeconfig", "[")
    report = local(user, "-f-", stdin=dump(user, "all,serviceaccounts")).json
    assert without_context(report) == without_context(live) and len(live["findings"]) > 20


@pytest.mark.parametrize(
    ("metadata", "flags"),
    [({}, ()), ({}, ("-n=shop",)), ({"uid": "saved-from-get", "namespace": "shop"}, ())],
)
def test_a_manifests_remedy_fails_until_its_version_is_moved(site, metadata, flags):
    user = site[0]
    job = {"apiVersion": "batch/v1beta1", "kind": "CronJob", "metadata": {"name": "a"} | metadata}
    check = ("--check=deprecated-api", "--target-version=1.25", *flags)
    [finding] = local(user, "-f", user.file(job), *check).json["findings"]
    run_remedy(user, finding, code=1)
    user.file(in_version(job, "v1"))
    run_remedy(user, finding)
