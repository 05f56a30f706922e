"""--prune deletes what was applied and has left the input, and nothing else."""

import pytest

from tests.support.objects import CustomKind, config_map, namespace, secret, workload
from tests.support.proxy import Proxy
from tests.support.user import User
from tests.support.writes import commit_and_drop, items, live_map, map_path, on_write

OURS = {"labels": {"app": "ours"}}


def pruned(run):
    return sorted(name for name, item in items(run).items() if item["result"] == "pruned")


def test_leftovers_are_chosen_as_kubectl_chooses_them(user, lab, tmp_path_factory):
    kept = config_map("kept", OURS, colour="blue")
    unselected = config_map("unselected")
    user.apply([kept, unselected, config_map("old", OURS), secret("login", OURS)])
    user.apply(workload(metadata=OURS))
    user.kubectl("create", "-f", user.file(config_map("handmade", OURS)))
    neighbour = User(lab, tmp_path_factory.mktemp("neighbour"))
    neighbour.apply(config_map("old", OURS))
    flags = ("--prune", "-l=app=ours")

    theirs = user.kubectl(
        "apply", "-f", user.file(kept), *flags, "--dry-run=server", "-n", user.namespace
    )
    for mode, suffix in [("client", "(dry run)"), ("server", "(server dry run)")]:
        preview = user.apply(kept, *flags, f"--dry-run={mode}", "--detailed-exitcode", code=2)
        assert f"configmap/old pruned {suffix}" in preview.lines
    assert sorted(preview.lines) == sorted(theirs.lines)

    run = user.apply(kept, *flags, "-o=report", "--detailed-exitcode", code=2)
    assert pruned(run) == ["login", "old", "shop"]
    left = user.kubectl("get", "configmaps,secrets,deployments", "-o=name").lines
    assert left == ["configmap/handmade", "configmap/kept", "configmap/unselected"]
    assert live_map(neighbour, "old")
    user.apply(kept, *flags, "--fail-when-unchanged", code=2)


def test_namespaces_and_claims_go_only_when_the_allowlist_names_them(user):
    mine = {"labels": {"owner": user.namespace}}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": spec}
    claim["metadata"] = {"name": "data", **mine}
    spare, kept = f"{user.namespace}-spare", config_map("kept", mine)
    user.apply([namespace(spare, mine), claim, kept, config_map("old"), secret("login", mine)])
    everything = ("--prune", "--all", "-n", user.namespace, "--dry-run=server", "-o=report")
    assert pruned(user.apply(kept, *everything)) == ["login", "old"]

    allowlist = "--prune-allowlist=core/v1/Namespace,core/v1/PersistentVolumeClaim"
    run = user.apply(kept, "--prune", f"-l=owner={user.namespace}", allowlist, "-o=report")
    assert pruned(run) == ["data", spare]
    assert user.live(f"namespace/{spare}")["status"]["phase"] == "Terminating"
    assert user.live("secret/login")


def test_what_holds_an_applied_object_is_not_pruned(user):
    mine, kind = {"labels": {"owner": user.namespace}}, CustomKind()
    kind.definition["metadata"].update(mine)
    kept = kind.resource(metadata=mine)
    flags = (
        "--prune",
        f"-l=owner={user.namespace}",
        "--prune-allowlist=core/v1/Namespace",
        "--prune-allowlist=apiextensions.k8s.io/v1/CustomResourceDefinition",
        f"--prune-allowlist={kind.group}/v1/Kettle",
        "-o=report",
    )
    assert pruned(user.apply([kind.definition, kept], *flags, "--dry-run=server")) == []
    user.apply([namespace(user.namespace, mine), kind.definition, kept, kind.resource("old", mine)])
    assert pruned(user.apply(kept, *flags)) == ["old"]
    assert user.live(f"{kind.plural}/office")


def test_an_object_that_the_selector_passes_over_in_the_input_is_kept(user):
    user.apply([config_map("kept", OURS), config_map("relabelled", OURS)])
    user.apply([config_map("kept", OURS), config_map("relabelled")], "--prune", "-l=app=ours")
    assert live_map(user, "relabelled")


def test_nothing_is_pruned_after_a_failure_or_on_empty_input(user):
    user.apply(config_map("old", OURS))
    invalid = config_map("invalid", {"labels": {"app": "has spaces"}})
    assert (
        "nothing was pruned" in user.apply([config_map(), invalid], "--prune", "--all", code=1).err
    )
    for text in ("# nothing\n", '{"apiVersion": "v1", "kind": "List", "items": []}', "a: [\n"):
        user.apply(text, "--prune", "--all", code=1)
    user.apply(config_map(), "--prune", "-l=app=ours", code=1)
    assert live_map(user, "old")


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--prune"], "--all"),
        (["--prune", "--all", "--server-side"], "--server-side"),
        (["--prune", "--all", "--prune-allowlist=Secret"], "GROUP/VERSION/KIND"),
    ],
)
def test_usage_errors_come_before_any_write(user, flags, named):
    assert named in user.apply(config_map(), *flags, code=1).err
    assert live_map(user) is None


@pytest.mark.parametrize("is_ours_lost", [False, True])
def test_a_namesake_created_meanwhile_is_not_deleted(user, is_ours_lost):
    def recreate(exchange):
        exchange.upstream() if is_ours_lost else user.lab.request("DELETE", map_path(user, "old"))
        user.lab.request("POST", map_path(user, ""), config_map("old", who="theirs"))
        if is_ours_lost:
            exchange.drop()

    user.apply(config_map("old"))
    with Proxy(user.lab, on_write("DELETE", recreate)) as proxy:
        flags = ("--prune", "--all", "-o=report", "--server", proxy.url)
        run = user.apply(config_map(), *flags, code=0 if is_ours_lost else 1)
    assert items(run)["old"]["result"] == ("pruned" if is_ours_lost else "failed")
    assert live_map(user, "old")["data"] == {"who": "theirs"}


def test_a_lost_answer_counts_as_pruned_and_a_redirect_does_not(user):
    def redirect(exchange):
        exchange.answer(302, [("Location", "/login")], b"")

    user.apply([config_map(), config_map("a"), config_map("b")])
    with Proxy(user.lab, on_write("DELETE", redirect, commit_and_drop)) as proxy:
        flags = ("--prune", "--all", "-o=report", "--concurrency=1", "--server", proxy.url)
        run = user.apply(config_map(), *flags, code=1)
    assert pruned(run) == ["b"]
    assert live_map(user, "a") and not live_map(user, "b")
