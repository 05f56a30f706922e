"""The order of a run's stages, what each waits for, and how a plan shows them."""

import itertools
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from dev.lab.binaries import program
from dev.lab.kubelet import Kubelet
from tests.support.hooks import SET, applying, argo, finished, helm, hook_runs, pod, recording
from tests.support.objects import CustomKind, config_map, namespace, secret
from tests.support.proxy import Proxy
from tests.support.running import job, plain, running
from tests.support.user import User, eventually
from tests.support.writes import map_path, meddle

READY_WHEN = ("--ready-when", "ConfigMap:data.ready=yes")


@pytest.fixture
def user(user_with_controllers):
    return user_with_controllers


def members(writes):
    return [each for each in writes if "secret/shop" not in each]


def test_each_stage_waits_for_the_one_before(user):
    release = [
        argo("verify", "PostSync"),
        helm("notify", "post-install,post-upgrade"),
        argo(running("web", "slow-1"), wave=10),
        argo("between", "Sync", 2),
        argo(running("database", "slow-1"), wave=-1),
        argo(helm("both", "post-install"), "PreSync", 5),
    ]
    ready = {}

    def look(started):
        workloads = [user.live(f"deployment/{name}") for name in ("database", "web")]
        found = [each["status"].get("readyReplicas", 0) for each in workloads if each]
        ready[started["metadata"]["name"]] = found
        return 0

    eventually(lambda: user.live("serviceaccount/default"))
    with Kubelet(user.lab, user.namespace, look):
        user.apply(release)
    assert list(ready) == ["both", "between", "notify", "verify"]
    assert (ready["both"], ready["between"], ready["verify"]) == ([], [1], [1, 1])
    assert len(ready["notify"]) == 2


def test_early_post_hooks_come_before_the_wait_and_the_prune_after_it(user):
    with hook_runs(user) as runs:
        user.apply(config_map("old"), *SET)
        release = [config_map("gate", a="1"), helm("open", "post-upgrade")]
        with applying(
            user, "new.json", release, *SET, "--wait", "--early-post-hooks", *READY_WHEN
        ) as run:
            eventually(lambda: runs.started)
            assert user.live("cm/old")
            meddle(user, map_path(user, "gate"), {"data": {"ready": "yes"}})
            finished(run)
    assert not user.live("cm/old")


def test_a_wave_that_fails_stops_the_run_and_its_retry(user_with_kubelet):
    user = user_with_kubelet
    user.apply(config_map("old"), *SET)
    release = [
        pod("database", "fails"),
        argo(config_map("late"), wave=1),
        helm("after", "post-install"),
    ]
    for _ in range(2):
        assert "pod/database" in user.apply(release, *SET, code=1).err
        assert user.live("cm/old") and not user.live("cm/late") and not user.live("pod/after")


def test_a_hook_gets_its_namespace_and_crd_first(user):
    kind, home = CustomKind(), f"{user.namespace}-new"
    inside = {"namespace": home}
    release = [
        config_map(metadata=inside),
        helm(kind.resource(metadata=inside), "pre-install"),
        argo(kind.definition, wave=3),
        namespace(home),
    ]
    with recording(user) as (url, writes):
        user.apply(release, *SET, "-n", home, "--preflight", "-s", url)
    assert members(writes) == [
        f"create namespace/{home}",
        f"create customresourcedefinition/{kind.plural}",
        "create kettle/office",
        "create configmap/settings",
    ]


@pytest.mark.parametrize("earlier", [helm(secret(), "pre-install"), argo(secret(), wave=-1)])
def test_a_crd_and_its_resource_may_share_a_later_stage(user, earlier):
    kind = CustomKind()
    user.apply([earlier, kind.resource(), kind.definition], "--preflight")
    assert user.read(f"/apis/{kind.group}/v1/namespaces/{user.namespace}/kettles/office")


def test_a_prune_goes_through_the_waves_in_reverse(user):
    waves = [argo(config_map(f"wave{number}"), wave=number) for number in (1, -1, 2)]
    user.apply([config_map(), *waves], *SET)
    with recording(user) as (url, writes):
        user.apply(config_map(), *SET, "-s", url)
    assert members(writes) == [f"delete configmap/wave{number}" for number in (2, 1, -1)]


def test_preflight_sees_a_mistake_in_the_last_stage(user):
    wrong = helm(pod("late", restartPolicy="Sometimes"), "post-install")
    with hook_runs(user) as runs:
        run = user.apply(
            [helm("early", "pre-install"), config_map(), wrong], *SET, "--preflight", code=1
        )
    assert "Sometimes" in run.err and runs.taken() == []
    assert not user.live("cm/settings") and not user.live("secret/shop")


def test_a_plan_shows_the_stages_and_its_digest_covers_the_hooks(user):
    def release(version, wave=1):
        return [
            helm("notify", "post-upgrade"),
            argo(config_map("late", v=version), wave=wave),
            config_map("early", v=version),
            helm("seed", "post-install"),
            helm("migrate", "pre-install,pre-upgrade"),
        ]

    def plan(objects, *flags):
        run = user.run(
            "plan", "-f", user.file(objects), *SET, "--digest-file=digest", *flags, code=None
        )
        return run, (user.folder / "digest").read_text().strip()

    with hook_runs(user) as runs:
        user.apply(release("1"), *SET)
        runs.taken()
        words = [
            "pre hooks",
            "migrate",
            "wave 0",
            "early",
            "wave 1",
            "late",
            "post hooks",
            "notify",
        ]
        for flags in ([], ["-o=markdown"]):
            run, digest = plan(release("2"), *flags)
            assert re.search(".*".join(words), run.out, re.DOTALL)
            assert digest in run.out + run.err
        assert digest not in (plan(release("2", wave=-1))[1], plan(release("2"), "--no-hooks")[1])

        refused = user.apply(release("2"), *SET, "--no-hooks", "--expect-plan", digest, code=1)
        assert "digest" in refused.err and user.live("cm/early")["data"] == {"v": "1"}
        user.apply(release("2"), *SET, "--expect-plan", digest)
        assert runs.taken() == ["migrate", "notify"]
        assert "hooks" not in plan(release("2"))[0].out


def write_chart(user):
    """Its hooks have weights, ties, an account with the name of its Pod, and each delete policy."""
    every = "pre-install,pre-upgrade"
    tidy = "before-hook-creation,hook-succeeded"
    templates = [
        config_map(version="{{ .Values.version }}"),
        helm(secret("key", key="{{ randAlphaNum 8 }}"), "pre-install", -20),
        helm(pod("migrate", serviceAccountName="migrate"), every, 2, tidy),
        helm(plain("v1", "ServiceAccount", "migrate"), every, 2, tidy),
        helm(job("backup"), "pre-upgrade", -10, "before-hook-creation"),
        helm("check", every, 10, "hook-succeeded,hook-failed"),
        helm("announce", "post-install,post-upgrade", policy="hook-succeeded"),
        helm("warm", "post-install,post-upgrade"),
        helm("wipe", "pre-delete"),
        helm("probe", "test"),
    ]
    user.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    for index, each in enumerate(templates):
        user.write(f"chart/templates/{index}.yaml", json.dumps(each))


def test_the_order_is_helms(user):
    """An install, an upgrade and a failed upgrade, by Helm and from `helm template`."""

    def by_helm(user, url, values, code):
        command = ("upgrade", "--install", "shop", "chart", *values, "--kube-apiserver", url)
        return user.shell(program("helm"), *command, code=code)

    def by_us(user, url, values, code):
        rendered = user.shell(program("helm"), "template", "shop", "chart", *values).out
        return user.apply(rendered, *SET, "--preflight", "-s", url, code=code)

    def history(release):
        own = User(user.lab, user.folder / release.__name__)
        write_chart(own)
        with hook_runs(own) as runs, recording(own) as (url, writes):
            for version in (1, 2, 3):
                runs.failing = {"check"} if version == 3 else set()
                release(own, url, ["--set", f"version={version}"], len(runs.failing))
                writes.append("end")
        # Deletes that follow each other go out together.
        groups = itertools.groupby(members(writes), lambda each: each.startswith("delete"))
        return [sorted(group) if is_delete else list(group) for is_delete, group in groups]

    with ThreadPoolExecutor() as pool:
        ours, helms = pool.map(history, (by_us, by_helm))
    assert ours == helms and ours[0][:2] == ["create secret/key", "create serviceaccount/migrate"]


def test_an_object_that_cannot_be_read_stops_the_run_before_any_stage(user):
    hooks = [helm("seed", "pre-install"), helm("migrate", "pre-upgrade")]
    with hook_runs(user) as runs:
        user.apply([config_map(v="1"), *hooks], *SET)
        for hidden in ("/pods", "/configmaps"):

            def refuse(exchange, hidden=hidden):
                if exchange.command == "GET" and hidden in exchange.path:
                    exchange.refuse(403, reason="Forbidden", message="not now")

            with Proxy(user.lab, refuse) as proxy:
                user.apply([config_map(v="2"), *hooks], *SET, "-s", proxy.url, code=1)
            assert user.live("cm/settings")["data"] == {"v": "1"}
        user.apply([config_map(v="2"), *hooks], *SET)
    assert runs.taken() == ["seed", "migrate"]
