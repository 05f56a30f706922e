"""Only what is ours is deleted, and only on input that was read whole."""

import pytest

from tests.support.by_hand import create, drift, patch, with_annotation
from tests.support.objects import claim, config_map, namespace, workload
from tests.support.proxy import Proxy
from tests.support.running import running
from tests.support.user import eventually
from tests.support.writes import deny, items, live_map

SET = ("--applyset=shop", "--prune")
MARKS = {
    "helm": {"annotations": {"helm.sh/resource-policy": "keep"}},
    "argo": {"annotations": {"argocd.argoproj.io/sync-options": "Validate=false, Prune=false"}},
    "flux": {"annotations": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
    "flux-label": {"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}},
    "cli-utils": {"annotations": {"cli-utils.sigs.k8s.io/on-remove": "keep"}},
    "kpt": {"annotations": {"client.lifecycle.config.k8s.io/deletion": "detach"}},
    "kapp": {"annotations": {"kapp.k14s.io/delete-strategy": "orphan"}},
    "kluctl": {"annotations": {"kluctl.io/skip-delete": "true"}},
}


@pytest.mark.parametrize("way", ["set", "labels", "undo"])
def test_a_mark_on_the_live_object_keeps_it(user, way):
    flags = SET if way == "set" else ("--prune", "--all")
    user.apply([config_map(n) for n in ("stays", "plain", *MARKS)], *flags, "--undo-file=run.undo")
    for name, metadata in MARKS.items():
        patch(user, f"cm/{name}", {"metadata": metadata})
    if way == "undo":
        run = user.run("undo", "run.undo", "-o=report", "--force-conflicts")
    else:
        run = user.apply(config_map("stays"), *flags, "-o=report", "--warnings-as-errors")
    assert {name for name, item in items(run).items() if item.get("kept")} == set(MARKS)
    assert all(live_map(user, name) for name in MARKS) and not live_map(user, "plain")


@pytest.mark.parametrize("flags", [SET, ("--prune", "--all")], ids=["set", "labels"])
def test_a_stateful_set_that_would_take_its_pvcs_along_needs_cascade(user_with_kubelet, flags):
    user, policy = user_with_kubelet, {"whenDeleted": "Delete"}
    database = running(
        "db",
        kind="StatefulSet",
        volumeClaimTemplates=[claim()],
        persistentVolumeClaimRetentionPolicy=policy,
    )
    user.apply([config_map(), database], *flags)
    eventually(lambda: user.live("pvc/data-db-0"))
    assert "statefulset.apps/db kept" in user.apply(config_map(), *flags).lines
    plan = ("plan", "-f", "input.yaml", *flags)
    assert "data-db-0" in user.run(*plan).out
    assert "go with it: data-db-0" in user.run(*plan, "--cascade=background", code=1).out
    assert (
        "statefulset.apps/db pruned" in user.apply(config_map(), *flags, "--cascade=orphan").lines
    )
    eventually(lambda: not user.live("sts/db"))
    assert "deletionTimestamp" not in user.live("pvc/data-db-0")["metadata"]


@pytest.mark.parametrize("second", ["-staging", ""], ids=["another", "the context's"])
def test_a_second_environment_does_not_take_the_first_ones_set(user, second):
    prod, staging, shared = (user.namespace + each for each in ("-prod", second, "-shared"))
    user.apply([namespace(name) for name in (prod, staging, shared)])
    first, other = (
        [config_map("app", {"namespace": name}), config_map(name, {"namespace": shared})]
        for name in (prod, staging)
    )
    user.apply(first, *SET)
    for command, code in [("plan", 2), ("apply", 1)]:
        run = user.run(command, "-f", user.file(other), *SET, code=code)
        assert f"out of namespace {prod} and into {staging}" in run.err
    assert user.live("cm/app", "-n", prod) and not user.live("cm/app", "-n", staging)
    user.apply(first + other, *SET)
    user.apply(other, *SET)
    assert user.live("cm/app", "-n", staging) and not user.live("cm/app", "-n", prod)


@pytest.mark.parametrize(
    ("source", "content", "code"),
    [("-", "", 1), ("-", "# none\n", 1), ("b.yaml", "", 1), ("b.yaml", "# none\n", 0)],
)
def test_a_source_that_a_dead_renderer_left_prunes_nothing(user, source, content, code):
    user.apply([config_map("a"), config_map("b")], *SET)
    user.write("b.yaml", content)
    user.apply(config_map("a"), "-f", source, SET[0], stdin=content)
    user.apply(config_map("a"), "-f", source, *SET, stdin=content, code=code)


def test_a_copied_annotation_removes_nothing(user):
    copied = config_map("staging", token="x")
    create(user, with_annotation(config_map(token="x"), copied))
    assert "is not used" in user.apply(config_map(a="1")).err
    assert live_map(user)["data"] == {"token": "x", "a": "1"}


def test_replicas_stay_if_autoscalers_cannot_be_read(user):
    user.apply(workload(replicas=4))
    user.grant("get,patch", "deployments")
    assert "cannot be read" in user.apply(workload(), "--context=viewer").err
    assert user.live("deploy/shop")["spec"]["replicas"] == 4


def test_accept_changes_neither_or_both_of_file_and_cluster(user):
    user.apply(config_map(a="1"))
    patch(user, "cm/settings", {"data": {"a": "fixed"}})
    accept, file = "accept -f input.yaml --write-back", user.folder / "input.yaml"
    user.shell("sh", "-c", f"ulimit -f 0; exec kubectl-lastapplied {accept}", code=1)
    with Proxy(user.lab, lambda each: each.is_write and deny(each)) as proxy:
        user.run(*accept.split(), "-s", proxy.url, code=1)
    assert "fixed" not in file.read_text() and drift(user, "cm/settings")
    user.run(*accept.split())
    assert "fixed" in file.read_text() and drift(user, "cm/settings", code=0) == {}


def test_write_back_keeps_line_ends_of_cr_alone(user):
    text = "apiVersion: v1\rkind: ConfigMap\rmetadata: {name: %s}\rdata:\r  a: one # why\r"
    user.apply("---\r".join([text % "first", text % "settings"]))
    patch(user, "cm/settings", {"data": {"a": "two"}})
    user.run("accept", "-f", "input.yaml", "--write-back")
    wanted = "---\r".join([text % "first", text.replace("one", "two") % "settings"])
    assert (user.folder / "input.yaml").read_bytes() == wanted.encode()
