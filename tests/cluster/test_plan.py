"""plan, --expect-plan and --preflight."""

import json
import re
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
from markdown_it import MarkdownIt

from dev.lab.server import Lab
from kubectl_lastapplied.core.model.ref import RBAC
from tests.support.objects import (
    CustomKind,
    claim,
    cluster_role,
    config_map,
    namespace,
    port,
    secret,
    service,
    workload,
)
from tests.support.proxy import Proxy
from tests.support.user import User, eventually
from tests.support.writes import job, label, live_map, map_path, meddle, on_write

SCHEMA = Path(__file__).parents[2] / "docs" / "report.schema.json"
SET = ("--applyset=shop", "--prune")


def plan(user, objects, *flags, code=1):
    return user.run("plan", "-f", user.file(objects), *flags, code=code)


def digest(user, objects, *flags):
    return plan(user, objects, "-o=report", *flags, code=None).json["digest"]


def agreed(report):
    """What a plan and its apply have to say alike."""
    fields = ("kind", "name", "result", "method", "annotationOnly", "kept")
    return [[item.get(field) for field in fields] for item in report["items"]]


@pytest.fixture
def release(user):
    """The next release, of which each object is to have another fate."""
    first = [workload(replicas=2), job("a:1"), config_map("old"), config_map("same"), claim()]
    user.apply([*first, workload("quiet"), secret(word="dummy-1")], *SET)
    user.kubectl("scale", "deployment/shop", "--replicas=5")
    return [
        config_map("new", a="1"),
        config_map("same"),
        workload("quiet", minReadySeconds=5),
        workload(container={"image": "a:2"}, replicas=2),
        secret(word="dummy-2"),
        job("a:2"),
    ]


def test_a_plan_shows_all_with_the_dangerous_first_and_the_apply_agrees(user, release):
    flags = (*SET, "--force")
    with Proxy(user.lab) as proxy:
        run = plan(user, release, *flags, "-s", proxy.url)
    assert all("dryRun=All" in path for method, path in proxy.requests if method != "GET")
    headings = [line.split()[1:3] for line in run.lines[:-3] if line[:1].strip()]
    assert headings == [
        ["replace", "job.batch/once"],
        ["prune", "configmap/old"],
        ["overwrite", "deployment.apps/shop"],
        ["change", "deployment.apps/quiet"],
        ["change", "secret/login"],
        ["create", "configmap/new"],
        ["keep", "persistentvolumeclaim/data"],
    ]
    assert "! spec.replicas: 5 → 2" in run.out and "a change by kubectl; last applied: 2" in run.out
    assert run.out.count("restarts its pods") == 2 and "dummy-" not in run.out + run.err
    totals, _, printed = run.lines[-1].partition(" Digest: ")
    assert totals.startswith("Plan: 1 to replace, 1 to prune, 3 to change, 1 to create, 1 kept, ")
    assert totals.endswith(" 1 unchanged, 2 with a restart.")
    assert "covers which keys change" in run.out
    assert (
        len([line for line in plan(user, release, *flags, "--stat").lines if " in " in line]) == 7
    )
    report = plan(user, release, *flags, "-o=report").json
    jsonschema.validate(report, json.loads(SCHEMA.read_text()))
    assert report["digest"] == printed
    applied = user.apply(release, *flags, "--expect-plan", printed, "-o=report").json
    assert agreed(applied) == agreed(report)
    assert "6 unchanged" in plan(user, release, *flags, code=0).out


def test_a_failure_is_2_with_the_rest_shown_and_preflight_writes_nothing(user, release):
    run = plan(user, release, *SET, code=2)
    assert run.lines[0].split()[:3] == ["x", "fail", "job.batch/once"] and "--force" in run.out
    assert "configmap/new" in run.out and "configmap/old" in run.err
    with Proxy(user.lab) as proxy:
        run = user.apply(release, *SET, "--preflight", "-s", proxy.url, "-o=report", code=1)
    assert run.json["summary"] == {"failed": 1} and "nothing was written" in run.err
    assert all("dryRun=All" in path for method, path in proxy.requests if method != "GET")


def test_a_plan_that_has_changed_to_a_failure_names_the_failure(user, release):
    reviewed = digest(user, release, *SET, "--force")
    report = user.apply(release, *SET, "--expect-plan", reviewed, "-o=report", code=1).json
    assert report["error"]["code"] == "PlanChanged" and user.live("configmap/new") is None
    assert [(each["kind"], each["result"]) for each in report["items"]] == [("Job", "failed")]


@pytest.mark.parametrize(
    ("cascade", "image", "restarts"),
    [("orphan", "a:1", False), ("orphan", "a:2", True), ("background", "a:1", True)],
)
def test_a_replace_restarts_no_pod_that_it_orphans_unchanged(user, cascade, image, restarts):
    user.apply(workload(kind="StatefulSet", container={"image": "a:1"}, serviceName="old"))
    new = workload(kind="StatefulSet", container={"image": image}, serviceName="new")
    first = plan(user, new, "--force", f"--cascade={cascade}").lines[0]
    assert "replace" in first and ("restarts its pods" in first) is restarts


def test_the_plan_says_when_only_a_secrets_annotation_would_change(user):
    user.apply(secret(word="dummy-1"), "--server-side")
    shown = plan(user, secret(word="dummy-1")).out
    assert "(only the annotation)" in shown and "dummy" not in shown


def test_a_client_plan_needs_only_read_rights(user, release):
    user.grant("get,list", "deployments,jobs,configmaps,secrets,persistentvolumeclaims")
    run = plan(user, release, *SET, "--dry-run=client", "--context=viewer")
    assert "cannot foresee" in run.out and "1 to prune, 4 to change, 1 to create" in run.out


def test_what_the_digest_moves_with(user):
    def objects(word="dummy-2", size="2", **more):
        return [
            secret(word=word, **more),
            config_map(size=size),
            service(port(80), type="NodePort"),
        ]

    user.apply(objects("dummy-1", "1")[:2])
    first = digest(user, objects())
    label(user, map_path(user), "theirs")
    assert first == digest(user, objects()[::-1]) == digest(user, objects("dummy-3"))
    others = [digest(user, each) for each in (objects(size="3"), objects(new="x"), objects()[:2])]
    meddle(user, map_path(user), {"data": {"size": "9"}})
    assert len({first, *others, digest(user, objects())}) == 5
    run = user.apply(objects(), "--expect-plan", first, "-o=report", code=1)
    assert (run.json["error"]["code"], run.json["items"]) == ("PlanChanged", [])
    assert user.live("service/resolver") is None
    user.apply(objects(), "--expect-plan=", code=1)


@pytest.mark.parametrize(("key", "code"), [("size", 1), ("theirs", 0)])
def test_an_object_whose_changes_differ_by_its_turn_fails(user, key, code):
    user.apply(config_map(size="1"))
    expecting = ("--expect-plan", digest(user, config_map(size="2")), "-o=report")
    rule = on_write("PATCH", lambda _: meddle(user, map_path(user), {"data": {key: "9"}}))
    with Proxy(user.lab, rule) as proxy:
        run = user.apply(config_map(size="2"), *expecting, "-s", proxy.url, code=code)
    assert live_map(user)["data"]["size"] == ("9" if code else "2")
    assert ("PlanChanged" in run.out) is bool(code)


def test_what_the_server_cannot_judge_yet_is_unchecked(user):
    old = CustomKind({"type": "object", "properties": {"size": {"type": "integer"}}})
    new, other = CustomKind(), f"{user.namespace}-b"
    user.apply([old.definition, old.resource("grown", size=1)])
    schema = old.definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"]["properties"]["colour"] = {"type": "string"}
    head = {"apiVersion": "v1", "metadata": {"name": "runner"}}
    spec = {"serviceAccountName": "runner", "containers": [{"name": "main", "image": "a"}]}
    objects = [
        old.resource("grown", size=1, colour="red"),
        new.resource("fresh"),
        config_map("inside", {"namespace": other}),
        {**head, "kind": "Pod", "metadata": {"name": "once"}, "spec": spec},
        {**head, "kind": "ServiceAccount"},
        old.definition,
        new.definition,
        namespace(other),
    ]
    report = plan(user, objects, "-o=report").json
    assert [item["name"] for item in report["items"] if item.get("unchecked")] == [
        "grown",
        "fresh",
        "inside",
        "once",
    ]
    assert "schema of v1: 1 field added" in plan(user, objects).out
    assert "properties.colour" in plan(user, objects, "--full").out
    run = user.apply(objects, "--preflight", "--expect-plan", report["digest"], "-o=report")
    assert [each[:3] for each in agreed(run.json)] == [each[:3] for each in agreed(report)]


def test_a_binding_to_a_role_of_the_same_run_is_unchecked(user):
    user.grant("get,list,create,patch", "roles,rolebindings,configmaps")
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": "reader"}}
    role = {
        **head,
        "kind": "Role",
        "rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get"]}],
    }
    binding = {**head, "kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "reader"}}
    assert "1 unchecked" in plan(user, [role, binding], "--context=viewer").out
    plan(user, binding, "--context=viewer", code=2)
    user.apply([role, binding], "--context=viewer", "--preflight")


def test_what_needs_a_limit_raised_in_the_same_run_is_unchecked(user_with_controllers):
    user = user_with_controllers

    def limits(size):
        head = {"apiVersion": "v1", "metadata": {"name": "limits"}}
        most = {"type": "PersistentVolumeClaim", "max": {"storage": f"{size}Gi"}}
        return [
            {**head, "kind": "ResourceQuota", "spec": {"hard": {"services": int(size)}}},
            {**head, "kind": "LimitRange", "spec": {"limits": [most]}},
        ]

    user.apply(limits(0.5))
    eventually(lambda: user.live("quota/limits").get("status"))
    plan(user, [service(port(80)), claim()], code=2)
    assert "2 unchecked" in plan(user, [*limits(2), service(port(80)), claim()]).out


def test_a_very_long_line_is_shown_where_it_differs(user):
    user.apply(config_map(text=f"{'a' * 9000}old{'b' * 9000}"))
    changed = config_map(text=f"{'a' * 9000}new{'b' * 9000}")
    out = plan(user, changed).out
    assert len(out) < 1000 and "aoldb" in out and "anewb" in out
    assert "a" * 9000 in plan(user, changed, "--full").out


def test_markdown_keeps_values_in_their_place_and_fits_a_comment(user):
    hostile = "```\n</details>\n# heading\n````` | <img src=x> @team"
    role = cluster_role(f"{user.namespace}|`<b>*x*")
    user.apply([config_map(f"map-{n}", text="a\nb") for n in range(150)])
    changed = [config_map(f"map-{n}", text=f"{hostile}\n{n}" + "x" * 450) for n in range(150)]
    text = plan(user, [role, *changed], "-o=markdown").out
    assert len(text) < 60_000 and re.search(
        r"Cut to fit a comment:\*\* \d+ objects from the details", text
    )
    page = MarkdownIt("commonmark").enable("table").render(text)
    tags = Counter(re.findall(r"<(/?\w+)", page))
    assert tags["details"] == tags["/details"] == tags["pre"] > 50
    assert (tags["tr"], tags["td"]) == (152, 4 * 151)
    assert not {"img", "b", "em", "h1"} & tags.keys()


def test_plan_and_apply_agree_on_the_corpus(corpus, tmp_path):
    with Lab() as own:
        user = User(own, tmp_path)
        files = ("-R", "-f", corpus / "kube-prometheus", "-f", corpus / "online-boutique")
        for flags in (SET, (*SET, "--server-side"), (*SET, "--server-side")):
            planned = user.run("plan", *files, *flags, "-o=report", code=None).json
            applied = user.run(
                "apply", *files, *flags, "--expect-plan", planned["digest"], "-o=report"
            )
            assert [e[:3] for e in agreed(applied.json)] == [e[:3] for e in agreed(planned)]
        assert list(planned["summary"]) == ["unchanged"]
