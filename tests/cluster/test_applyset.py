"""--applyset: a prune that leaves nothing behind. kubectl is the oracle for the format."""

import itertools
import re
import shlex
import signal
from pathlib import Path

import pytest

from kubectl_lastapplied.core.model.ref import RBAC
from tests.support.by_hand import create
from tests.support.cutting import cut_short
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
from tests.support.user import eventually
from tests.support.writes import deny, items, live_map

SET = ("--applyset=shop", "--prune")
PART_OF, PREFIX = "applyset.kubernetes.io/part-of", "applyset.kubernetes.io/"
AS_KUBECTL = {"KUBECTL_APPLYSET": "true"}


def scope(user, parent="secret/shop"):
    annotations = user.live(parent)["metadata"]["annotations"]
    return [annotations[PREFIX + key] for key in ("contains-group-kinds", "additional-namespaces")]


def results(run):
    return {
        name: "kept" if item.get("kept") else item["result"] for name, item in items(run).items()
    }


def kubectl_apply(user, objects, **options):
    arguments = ("apply", "-n", user.namespace, "-f", user.file(objects), *SET)
    return user.kubectl(*arguments, env=AS_KUBECTL, **options)


def test_every_kind_goes_from_every_namespace_however_it_was_applied(user):
    kind, other = CustomKind(), f"{user.namespace}-b"
    user.apply([kind.definition, namespace(other)])
    first = [
        config_map("stays"),
        config_map("far", {"namespace": other}),
        config_map("large", blob="x" * 270_000),
        kind.resource(),
        cluster_role(user.namespace),
    ]
    user.apply(first, *SET)
    user.apply([*first, secret("server-side")], *SET, "--server-side")
    assert scope(user) == [f"ClusterRole.{RBAC},ConfigMap,Kettle.{kind.group},Secret", other]
    run = user.apply(config_map("stays"), *SET, "-o=report")
    gone = dict.fromkeys(["far", "large", "office", "server-side", user.namespace], "pruned")
    assert results(run) == {"stays": "unchanged", **gone}
    assert user.kubectl(
        "get",
        f"cm,secret,{kind.plural},clusterrole",
        "-A",
        "-o=name",
        "-l",
        f"{PART_OF}={user.live('cm/stays')['metadata']['labels'][PART_OF]}",
    ).lines == ["configmap/stays"]
    assert scope(user) == ["ConfigMap", ""]
    user.apply(config_map("stays"), *SET, "--detailed-exitcode")


def test_sets_pass_between_kubectl_and_us(user):
    kubectl_apply(user, [config_map("a", k="v"), config_map("b"), service(port(80))])
    theirs = user.live("secret/shop")["metadata"]["annotations"][PREFIX + "tooling"]
    run = user.apply([config_map("a", k="v"), config_map("b"), secret()], *SET, "-o=report")
    assert results(run) == {
        "a": "unchanged",
        "b": "unchanged",
        "login": "created",
        "resolver": "pruned",
    }
    run = kubectl_apply(user, config_map("a", k="v"))
    assert sorted(run.lines) == [
        "configmap/a unchanged",
        "configmap/b pruned",
        "secret/login pruned",
    ]
    assert run.err == "" and theirs.startswith("kubectl/")


def test_the_documented_command_hands_our_set_to_kubectl(user):
    user.apply([config_map("a", k="v"), config_map("b")], *SET)
    assert "managed by tooling" in kubectl_apply(user, config_map("a", k="v"), code=1).err
    manual = (Path(__file__).parents[2] / "docs" / "deploying.md").read_text()
    user.shell(*shlex.split(re.search(r"(?m)^kubectl annotate .*", manual)[0]))
    assert kubectl_apply(user, config_map("a", k="v")).lines == [
        "configmap/a unchanged",
        "configmap/b pruned",
    ]


def test_a_kill_at_any_write_orphans_nothing(user):
    other = f"{user.namespace}-b"
    user.apply(namespace(other))
    old, new = [service(port(80))], [secret(), config_map("far", {"namespace": other})]
    new.append(workload())
    for position in itertools.count():
        user.apply([*old, workload()], *SET, "--history-limit=0")
        was_killed = cut_short(user, position, signal.SIGKILL, "apply", "-f", user.file(new), *SET)
        user.kubectl("annotate", "secret/shop", "kubectl-lastapplied/lock-")
        user.apply(workload(), *SET)
        left = user.kubectl("get", "services,secrets,configmaps", "-o=name").lines
        assert left == ["secret/shop"] and user.live("cm/far", "-n", other) is None
        if not was_killed:
            break
    assert position >= 7


def test_copies_and_children_that_inherited_the_label_stay(user_with_controllers):
    user = user_with_controllers
    endpoints = {"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "manual"}}
    kept = [service(port(80)), config_map("a", k="v")]
    user.apply(kept, *SET)
    # Only now, since the controller deletes Endpoints without a Service when it starts.
    eventually(lambda: user.live("endpoints/resolver"))
    user.apply([*kept, endpoints], *SET)
    member = user.live("cm/a")["metadata"]
    labels = {"labels": member["labels"]}
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "a", "uid": member["uid"]}
    create(
        user,
        config_map("copy", {**labels, "annotations": member["annotations"]}),
        config_map("made", labels),
    )
    for verb in ("apply", "create"):
        copy = config_map(
            verb, {**member, "name": verb, "resourceVersion": "", "managedFields": []}
        )
        user.kubectl(verb, "-f", user.file(copy))
    child = config_map("child", {**labels, "ownerReferences": [owner]})
    user.kubectl("apply", "--server-side", "--field-manager=operator", "-f", user.file(child))
    assert results(user.apply(kept, *SET, "-o=report")) == {
        "resolver": "unchanged",
        "a": "unchanged",
        "manual": "pruned",
    }


def test_what_holds_data_is_kept_and_named_until_it_is_allowed(user):
    kind, other = CustomKind(), f"{user.namespace}-b"
    user.apply([config_map(), claim(), kind.definition, namespace(other)], *SET)
    run = user.apply(config_map(), *SET, "-o=report", "--warnings-as-errors", "--detailed-exitcode")
    assert results(run) == {
        "settings": "unchanged",
        **dict.fromkeys(["data", kind.plural, other], "kept"),
    }
    assert "--prune-allowlist core/v1/PersistentVolumeClaim" in run.err
    assert "PersistentVolumeClaim" in scope(user)[0]
    run = user.apply(config_map(), *SET, "--prune-allowlist=core/v1/PersistentVolumeClaim")
    assert (
        "persistentvolumeclaim/data pruned" in run.lines and f"namespace/{other} kept" in run.lines
    )
    assert user.live("pvc/data")["metadata"]["deletionTimestamp"]


def test_nothing_is_pruned_after_a_failure_or_on_empty_input(user):
    user.apply([config_map("a", k="v"), secret()], *SET)
    assert (
        "nothing was pruned" in user.apply({**config_map("a", k="v"), "dtaa": {}}, *SET, code=1).err
    )
    user.apply("# nothing\n", *SET, code=1)
    assert user.live("secret/login") and scope(user)[0] == "ConfigMap,Secret"


def test_other_sets_and_other_tools_parents_are_refused(user):
    user.apply(config_map(), "--applyset=configmap/first", "--prune")
    before = live_map(user)
    run = user.apply(config_map(), *SET, "-o=report", code=1)
    assert items(run)["settings"]["error"]["code"] == "ApplySet" and live_map(user) == before
    finder = items(run)["settings"]["error"]["message"].split("`")[1].split()
    assert user.kubectl(*finder[1:], "-o=name").lines == ["configmap/first"]
    user.kubectl("annotate", "--overwrite", "secret/shop", f"{PREFIX}tooling=kapp/v1")
    assert "of kapp" in user.apply(config_map("new"), *SET, code=1).err
    assert live_map(user, "new") is None


def test_joining_and_leaving(user):
    user.apply(workload())
    template = user.live("deployment/shop")["spec"]
    user.apply(workload(), *SET)
    assert user.live("deployment/shop")["spec"] == template
    assert PART_OF in user.last_applied("deployment/shop")["metadata"]["labels"]
    for command in ("diff", "diff --drift", "set --detailed-exitcode"):
        user.run(*command.split(), "-f", "input.yaml")
    assert "would leave its ApplySet" in user.run("plan", "-f", "input.yaml", code=2).err
    user.run("forget", "--applyset=shop", "deployment/shop")
    user.apply(workload(), "--applyset=next", "--prune")
    assert user.apply(config_map(), *SET).lines == ["configmap/settings created"]


def test_the_input_may_bring_the_parents_namespace(user):
    other = f"{user.namespace}-b"
    objects = [config_map(), namespace(other)]
    assert (
        "2 to create" in user.run("plan", "-f", user.file(objects), "-n", other, *SET, code=1).out
    )
    user.apply(objects, "-n", other, *SET, "--preflight")
    assert user.live("secret/shop", "-n", other)


@pytest.mark.parametrize("flags", [SET, ("--prune", "--all")], ids=["set", "labels"])
def test_over_many_namespaces_a_kind_is_listed_once_or_as_rights_allow(user, flags):
    names = [f"{user.namespace}-{number}" for number in range(6)]
    user.apply([*map(namespace, names), config_map("outside", {"namespace": names[0]})])
    kept = [config_map("a", {"namespace": name}) for name in names[1:]]
    extra = [config_map(name, {"namespace": names[1]}) for name in "bc"]
    user.apply([*kept, *extra], *flags)

    def lists():
        return [p for _, p in proxy.requests if "/configmaps?" in p and "continue=" not in p]

    with Proxy(user.lab) as proxy:
        assert (
            user.apply([*kept, extra[0]], *flags, "-s", proxy.url).lines[-1] == "configmap/c pruned"
        )
        assert len(lists()) == 1
        proxy.rule = lambda each: each.path.startswith("/api/v1/configmaps") and deny(each)
        assert user.apply(kept, *flags, "-s", proxy.url).lines[-1] == "configmap/b pruned"
    assert user.live("cm/outside", "-n", names[0])


def test_a_plan_looks_where_the_widened_parent_will(user):
    user.apply([config_map("stays"), config_map("old")], *SET)
    user.kubectl("delete", "secret/shop")
    plan = user.run("plan", "-f", user.file(config_map("stays")), *SET, "-o=report", code=1)
    run = user.apply(config_map("stays"), *SET, "-o=report")
    assert results(plan) == results(run) == {"stays": "unchanged", "old": "pruned"}


def test_a_first_preflight_finds_that_it_may_not_list(user):
    user.grant("get,create,patch", "configmaps,secrets", to="other")
    run = user.apply(config_map(), *SET, "--preflight", "--context=other", code=1)
    assert "cannot list" in run.err and user.live("cm/settings") is None


def test_a_strangers_server_side_copy_stays_and_a_former_managers_member_goes(user):
    user.apply(
        [config_map("stays", a="1"), config_map("old")], *SET, "--server-side", "--field-manager=ci"
    )
    copy = config_map("copy", {"labels": user.live("cm/stays")["metadata"]["labels"]})
    user.kubectl("apply", "--server-side", "--field-manager=replicator", "-f", user.file(copy))
    run = user.apply(config_map("stays", a="1"), *SET, "--server-side", "-o=report")
    assert (results(run)["old"], results(run)["copy"]) == ("pruned", "kept")
    assert "replicator" in run.err and user.live("cm/copy") and not user.live("cm/old")


def test_a_kind_that_is_not_served_for_now_stays_in_the_set(user):
    kind = CustomKind()

    def serve(is_served):
        kind.definition["spec"]["versions"][0]["served"] = is_served
        user.apply(kind.definition)
        eventually(lambda: (kind.group in user.lab.request("GET", "/apis").decode()) == is_served)

    serve(True)
    user.apply([config_map(), kind.resource()], *SET)
    serve(False)
    assert "no Kettle was pruned" in user.apply(config_map(), *SET).err
    serve(True)
    assert results(user.apply(config_map(), *SET, "-o=report"))["office"] == "pruned"
    assert scope(user) == ["ConfigMap", ""]
