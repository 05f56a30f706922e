"""An export, applied where its objects are missing, gives what was there."""

import pytest

from tests.support.objects import CustomKind, claim, config_map
from tests.support.running import job, plain
from tests.support.user import eventually


def test_each_pvc_gets_its_own_volume_back_and_a_released_one_stays_released(
    user_with_controllers,
):
    user, kind = user_with_controllers, {"storageClassName": user_with_controllers.namespace}
    volumes = {name: f"{user.namespace}-{name}" for name in ("z", "a", "old")}

    def bind(name, volume):
        source = {"hostPath": {"path": f"/{volume}"}, "capacity": {"storage": "1Gi"}}
        spec = {**kind, **source, "accessModes": ["ReadWriteOnce"]}
        pvc = claim(name)
        pvc["spec"] |= kind
        user.kubectl(
            "create", "-f", user.file([plain("v1", "PersistentVolume", volume, spec=spec), pvc])
        )
        eventually(lambda: bound_to(name) == volume)

    def bound_to(name):
        pvc = user.live(f"pvc/{name}")
        return pvc["status"]["phase"] == "Bound" and pvc["spec"]["volumeName"]

    bind("first", volumes["old"])
    user.kubectl("delete", "pvc/first")
    bind("first", volumes["z"])
    bind("second", volumes["a"])
    names = ["pvc/first", "pvc/second", *(f"pv/{each}" for each in volumes.values())]
    exported = user.run("export", *names).out
    user.apply(exported)
    user.kubectl("delete", *names)
    user.apply(exported)
    eventually(lambda: (bound_to("first"), bound_to("second")) == (volumes["z"], volumes["a"]))
    eventually(lambda: user.live(f"pv/{volumes['old']}")["status"]["phase"] == "Released")


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client", "server"])
def test_a_custom_resources_nulls_survive(user, flags):
    kind = CustomKind()
    user.apply(kind.definition)
    spec = {"values": {"limits": None}, "steps": [{"when": None}]}
    eventually(
        lambda: not user.kubectl("create", "-f", user.file(kind.resource(**spec)), code=None).code
    )
    exported, name = user.run("export", f"{kind.plural}/office").out, f"{kind.plural}/office"
    for _ in range(2):
        user.apply(exported, *flags)
        user.apply(exported, *flags, "--detailed-exitcode")
        assert user.live(name)["spec"] == spec
        user.kubectl("delete", name)


def test_a_finished_job_is_left_out_unless_it_is_named(user_with_kubelet):
    user = user_with_kubelet
    user.apply([job("done"), job("busy", "never"), config_map()])
    eventually(lambda: user.live("job/done")["status"].get("completionTime"))
    run = user.run("export", "jobs", "-o=json")
    assert [each["metadata"]["name"] for each in run.json["items"]] == ["busy"]
    assert "1 finished" in run.err and "name: done" in user.run("export", "job/done").out


@pytest.mark.parametrize("types", [[], ["configmaps,services"]], ids=["all", "named"])
def test_what_can_be_listed_is_written_and_the_export_fails(user, types):
    user.apply(config_map(a="1"))
    user.grant("list", "configmaps")
    run = user.run("export", *types, "--out-dir=out", "--context=viewer", code=1)
    assert "services" in run.err
    assert [path.name for path in (user.folder / "out").glob("*/*")] == ["configmap_settings.yaml"]
