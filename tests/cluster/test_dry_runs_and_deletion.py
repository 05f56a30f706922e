"""Input whose surroundings do not exist yet, and objects that soon will not."""

import pytest

from tests.support.objects import CustomKind, config_map, namespace
from tests.support.proxy import Proxy
from tests.support.writes import items, live_map, map_path, on_write


def newcomers(user):
    kind, inside = CustomKind(), {"namespace": f"{user.namespace}-new"}
    contents = [config_map(metadata=inside, colour="blue"), kind.resource(metadata=inside, size=1)]
    return [*contents, namespace(inside["namespace"]), kind.definition]


@pytest.mark.parametrize(
    "flags", [["--dry-run=client"], ["--dry-run=server"], ["--dry-run=server", "--server-side"]]
)
def test_a_dry_run_works_for_input_that_brings_its_namespace_and_crd(user, flags):
    objects = newcomers(user)
    run = user.apply(objects, *flags, "-o=report")
    assert run.json["summary"] == {"created": 4}
    assert "not checked by the server" in items(run)["office"]["notes"][0]
    assert user.live(f"namespace/{user.namespace}-new") is None
    assert user.live(f"crd/{objects[-1]['metadata']['name']}") is None


def test_diff_shows_all_of_such_input_as_new(user):
    run = user.run("diff", "-f", user.file(newcomers(user)), "-o=report", code=1)
    assert [item["new"] for item in run.json["items"]] == [True] * 4


def test_a_server_dry_run_still_finds_typos_and_a_namespace_that_nothing_creates(user):
    objects = newcomers(user)
    objects[0]["dtaa"] = {}
    stray = config_map("stray", {"namespace": f"{user.namespace}-nowhere"})
    found = items(user.apply([*objects, stray], "--dry-run=server", "-o=report", code=1))
    assert "dtaa" in found["settings"]["error"]["message"]
    assert found["stray"]["error"]["code"] == "NotFound"


@pytest.mark.parametrize("flags", [[], ["--server-side"], ["--force"], ["--dry-run=client"]])
def test_applying_to_an_object_that_is_being_deleted_fails(user, flags):
    held = {"finalizers": ["example.com/hold"]}
    user.apply([config_map(name, held, colour="blue") for name in ("changed", "same")])
    user.kubectl("delete", "configmaps", "changed", "same", "--wait=false")
    objects = [config_map("changed", held, colour="red"), config_map("same", held, colour="blue")]
    run = user.apply(objects, *flags, "-o=report", code=1)
    assert [item["error"]["code"] for item in run.json["items"]] == ["Terminating"] * 2
    assert "being deleted" in run.err
    assert live_map(user, "changed")["data"] == {"colour": "blue"}


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_a_deletion_that_starts_during_the_apply_fails_it_too(user, flags):
    held = {"finalizers": ["example.com/hold"]}
    user.apply(config_map(metadata=held, colour="blue"), *flags)
    rule = on_write("PATCH", lambda _: user.lab.request("DELETE", map_path(user)))
    with Proxy(user.lab, rule) as proxy:
        changed = config_map(metadata=held, colour="red")
        assert "being deleted" in user.apply(changed, *flags, "--server", proxy.url, code=1).err


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_an_object_deleted_during_the_apply_is_created(user, flags):
    user.apply(config_map(colour="blue"), *flags)
    rule = on_write("PATCH", lambda _: user.lab.request("DELETE", map_path(user)))
    with Proxy(user.lab, rule) as proxy:
        run = user.apply(config_map(colour="red"), *flags, "--server", proxy.url)
    assert run.lines == ["configmap/settings created"]
    assert live_map(user)["data"] == {"colour": "red"}


def test_an_object_created_during_the_apply_is_merged_into(user):
    theirs = config_map(colour="blue", theirs="1")
    rule = on_write("POST", lambda _: user.lab.request("POST", map_path(user, ""), theirs))
    with Proxy(user.lab, rule) as proxy:
        run = user.apply(config_map(colour="red"), "--server", proxy.url)
    assert run.lines == ["configmap/settings configured"]
    assert live_map(user)["data"] == {"colour": "red", "theirs": "1"}
