"""`adopt`, and the flags for charts that span namespaces."""

import itertools
import json
import signal

import pytest

from tests.support.by_hand import drift, patch
from tests.support.charts import write_chart
from tests.support.cutting import cut_short
from tests.support.hooks import helm
from tests.support.objects import config_map, main_container, namespace, secret
from tests.support.releases import SET, history, release
from tests.support.rollbacks import listed, unlock

SHOP = "deployment/shop"


def install(user, *flags, more=()):
    write_chart(user, "A", "B", more=more)
    user.shell("helm", "install", "shop", "chart", "--no-hooks", "--set=mode=rare", *flags)


def rendered(user, *variables, more=()):
    write_chart(user, *variables, more=more)
    flags = ("--set=mode=rare", "--is-upgrade", "--dry-run=server")
    return user.shell("helm", "template", "shop", "chart", *flags).out


def releases(user):
    return user.shell("helm", "list", "-q").lines


def kept(user):
    return [e for e in listed(user, "Secret") if e["metadata"]["name"].startswith("helm-record.")]


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client", "server"])
@pytest.mark.parametrize("method", ["--server-side=true", "--server-side=false"])
def test_nothing_changes_and_a_dropped_field_later_leaves(user, method, mode):
    install(user, method)
    user.kubectl("set", "image", SHOP, "main=hot:fix")
    before = user.live(SHOP)
    user.run("adopt", "shop", "--dry-run=server")
    assert user.live(SHOP) == before and not user.live("secret/shop") and not kept(user)

    run = user.run("adopt", "shop")

    assert user.live(SHOP)["spec"] == before["spec"] and "meta.helm.sh" not in str(user.live(SHOP))
    assert releases(user) == [] and [e["status"] for e in history(user)] == ["succeeded"]
    assert len(drift(user, SET)) == 1 and "rare" not in run.out + run.err
    command = run.err.split("`")[1].removesuffix(" | jq .config")
    assert json.loads(user.shell("sh", "-c", command).out)["config"] == {"mode": "rare"}
    assert "helm-record" not in user.run("export", "--show-secrets").out
    assert "adopted already" in user.run("adopt", "shop", "--detailed-exitcode").err
    if not mode:
        release(user, rendered(user, "A", "B"), "--keep-drift", "--detailed-exitcode")
        assert len(history(user)) == 1

    release(user, rendered(user, "A"), "--keep-drift", "--no-hooks", *mode)
    main = main_container(user.live(SHOP))
    assert (main["image"], len(main["env"])) == ("hot:fix", 1)
    assert kept(user)[0]["metadata"]["name"] in user.run("delete", SET).err and len(kept(user)) == 1


def test_undo_gives_the_release_back_whole(user):
    other = f"{user.namespace}-b"
    user.apply(namespace(other))
    large = config_map("large", text="x" * 300_000)
    install(user, more=[config_map("far", {"namespace": other}), large])
    user.shell("helm", "upgrade", "shop", "chart", "--no-hooks", "--reuse-values")

    def state():
        found = [user.live(SHOP), user.live("cm/large"), user.live("cm/far", "-n", other)]
        owners = [
            [(m["manager"], m["fieldsV1"]) for m in e["metadata"]["managedFields"]] for e in found
        ]
        return owners, [(e["metadata"]["annotations"], e["metadata"]["labels"]) for e in found]

    before = state()
    user.run("adopt", "shop", "--undo-file=undo")
    assert len(kept(user)) == 2 and user.last_applied("cm/far", "-n", other)
    user.run("diff", "--drift", SET)
    user.run("undo", "undo")
    assert state() == before and not kept(user) and not user.live("secret/shop")
    assert len(user.shell("helm", "history", "shop").lines) == 3
    write_chart(user, "A")
    user.shell("helm", "upgrade", "shop", "chart", "--no-hooks", "--set=image=shop:2")
    assert len(main_container(user.live(SHOP))["env"]) == 1


def test_a_run_that_is_killed_at_any_write_finishes(user):
    for position in itertools.count():
        install(user)
        was_killed = cut_short(user, position, signal.SIGKILL, "adopt", "shop")
        unlock(user)
        user.run("adopt", "shop")
        assert releases(user) == [] and len(kept(user)) == position + 1
        assert history(user)[-1]["status"] == "succeeded"
        user.run("diff", "--drift", SET)
        user.run("delete", SET)
        if not was_killed:
            break
    assert position >= 7


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("helm.toolkit.fluxcd.io/name=shop", "Flux"),
        ("applyset.kubernetes.io/part-of=applyset-other-v1", "another ApplySet"),
    ],
)
def test_what_is_somebody_elses_is_refused_before_any_write(user, label, cause):
    install(user)
    user.kubectl("label", "cm/settings", label)
    assert cause in user.run("adopt", "shop", code=1).err
    assert releases(user) == ["shop"] and not (kept(user) or user.live("secret/shop"))


def test_a_set_that_exists_and_a_release_that_does_not_are_refused(user):
    assert "no Helm release" in user.run("adopt", "shop", code=1).err
    release(user, config_map("other"))
    install(user)
    assert "exists already" in user.run("adopt", "shop", code=1).err
    user.run("adopt", "shop", "--applyset=second")
    assert releases(user) == []


@pytest.mark.parametrize("mode", [(), ("--server-side",)], ids=["client", "server"])
def test_an_apply_into_a_set_takes_helms_fields_too(user, mode):
    install(user)
    for variables in ("AB", "A"):
        release(user, rendered(user, *variables).replace("shop:1", "shop:2"), "--no-hooks", *mode)
    assert len(main_container(user.live(SHOP))["env"]) == 1


def test_a_default_namespace_lets_objects_name_their_own(user):
    home = f"{user.namespace}-home"
    objects = [config_map("near"), config_map("far", {"namespace": user.namespace})]
    flags = (f"--default-namespace={home}", "--create-namespace")
    assert "--default-namespace" in release(user, objects, "-n", home, flags[1], code=1).err
    plan = user.run("plan", "-f", "input.yaml", SET, "--prune", *flags, "-o=report", code=1)
    assert not (user.live(f"namespace/{home}") or user.live("cm/far"))
    release(user, objects, *flags, "--expect-plan", plan.json["digest"])
    assert user.live("cm/near", "-n", home) and user.live("cm/far")
    release(user, objects, *flags, "--detailed-exitcode")
    user.run("delete", SET, "-n", home, "--prune-allowlist=core/v1/Namespace")
    assert user.live(f"namespace/{home}")["status"]["phase"] == "Active" and not user.live("cm/far")


def test_an_adoption_is_not_undone_under_a_later_release(user):
    install(user)
    user.run("adopt", "shop", "--undo-file=undo")
    user.apply(config_map(mode="by kubectl"), SET)
    assert "since it was adopted" in user.run("undo", "undo", "--force-conflicts", code=1).err
    assert releases(user) == [] and kept(user) and user.last_applied(SHOP)


def test_helm_gets_its_record_back_only_with_all_objects(user):
    install(user)
    user.run("adopt", "shop", "--undo-file=undo")
    user.kubectl("apply", "-f", user.file(config_map(mode="by kubectl")))
    user.run("undo", "undo", code=1)
    assert releases(user) == [] and kept(user)
    user.run("undo", "undo", "--force-conflicts")
    assert releases(user) == ["shop"] and not kept(user)


def test_an_install_hook_keeps_what_the_first_revision_gave_it(user):
    value = "{{ randAlphaNum 12 }}"
    hooks = [helm(make("first", key=value), "pre-install") for make in (secret, config_map)]
    user.write("chart/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    for number, obj in enumerate([config_map(), *hooks]):
        user.write(f"chart/templates/{number}.yaml", obj)
    for verb in ("install", "upgrade"):
        user.shell("helm", verb, "shop", "chart")
    before = [user.live(name)["data"] for name in ("secret/first", "cm/first")]
    user.run("adopt", "shop")
    user.run("diff", "--drift", SET)
    user.run("revert", SET, "--field=data.key")
    assert [user.live(name)["data"] for name in ("secret/first", "cm/first")] == before


@pytest.mark.parametrize("is_before", [True, False])
def test_a_rotated_key_of_string_data_is_kept(user, is_before):
    more = [secret("plain", key="old")]
    install(user, more=more)
    steps = [
        lambda: patch(user, "secret/plain", {"stringData": {"key": "new"}}),
        lambda: user.run("adopt", "shop"),
    ]
    for step in steps if is_before else reversed(steps):
        step()
    release(user, rendered(user, "A", more=more), "--keep-drift", "--no-hooks")
    assert user.live("secret/plain")["data"] == {"key": "bmV3"}
