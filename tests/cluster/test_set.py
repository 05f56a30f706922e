"""set writes the annotation that apply would, and nothing else."""

import json

import pytest
import yaml

from tests.support.objects import CustomKind, config_map, main_container, workload
from tests.support.user import LAST_APPLIED


def set_(user, objects, *flags, **options):
    return user.run("set", "-f", user.file(objects), *flags, **options)


def test_only_the_annotation_changes_and_it_has_the_bytes_of_kubectl_apply(user):
    user.apply(config_map(metadata={"labels": {"a": "1"}}, colour="blue", old="x"))
    before = user.live("cm/settings")
    changed = config_map(metadata={"labels": {"b": "2"}}, colour="<grün>")
    assert set_(user, changed).lines == ["configmap/settings configured"]
    after = user.live("cm/settings")
    assert after["data"] == before["data"] and after["metadata"]["labels"] == {"a": "1"}
    theirs = user.kubectl("apply", "-f", user.file(changed), "--dry-run=server", "-o=json").json
    assert after["metadata"]["annotations"] == theirs["metadata"]["annotations"]


def test_set_and_apply_find_nothing_to_do_after_each_other(user):
    manifest = config_map(colour="blue")
    user.kubectl("apply", "-f", user.file(manifest))
    version = user.version("cm/settings")
    unchanged = ["configmap/settings unchanged"]
    assert set_(user, manifest).lines == unchanged
    assert user.apply(manifest).lines == unchanged
    assert user.version("cm/settings") == version


def test_a_field_that_set_drops_is_no_longer_applys_to_remove(user):
    user.apply(workload(replicas=3))
    set_(user, workload())
    user.apply(workload(), "--fail-when-unchanged", code=2)
    user.kubectl("apply", "--server-side", "-f", user.file(workload()))
    assert user.live("deploy/shop")["spec"]["replicas"] == 3


def test_an_export_is_recorded_without_nesting_or_server_fields(user):
    user.apply(config_map(colour="blue"))
    recorded = user.last_applied("cm/settings")
    for _ in range(2):
        export = user.kubectl("get", "cm/settings", "-o=yaml", "--show-managed-fields").out
        user.run("set", "-f", "-", stdin=export)
    assert user.last_applied("cm/settings") == recorded


def test_a_dry_run_shows_the_new_annotation_and_writes_nothing(user):
    user.apply(config_map(colour="blue"))
    version = user.version("cm/settings")
    for mode in ("client", "server"):
        run = set_(user, config_map(colour="green"), f"--dry-run={mode}", "-o=yaml")
        shown = yaml.safe_load(run.out)
        assert shown["data"] == {"colour": "blue"}
        assert json.loads(shown["metadata"]["annotations"][LAST_APPLIED])["data"] == {
            "colour": "green"
        }
    run = set_(user, config_map(colour="green"), "--dry-run=server")
    assert run.lines == ["configmap/settings configured (server dry run)"]
    assert user.version("cm/settings") == version


def test_one_object_that_cannot_be_set_stops_all_before_the_first_write(user):
    user.apply(config_map("applied"))
    user.kubectl("create", "cm", "handmade")
    before = user.live("cm")
    files = [config_map(name, a="1") for name in ("applied", "handmade", "absent")]
    run = set_(user, files, code=1)
    assert "--create-annotation" in run.err and "not found" in run.err
    assert run.out == "" and "nothing was written" in run.err
    assert user.live("cm") == before
    set_(user, files[:2], "--create-annotation")
    assert user.last_applied("cm/handmade")["data"] == {"a": "1"}
    assert "data" not in user.live("cm/handmade")


def test_an_annotation_that_names_a_removed_api_version_is_replaced(user):
    user.apply(workload())
    recorded = user.last_applied("deploy/shop")
    old = json.dumps(recorded | {"apiVersion": "extensions/v1beta1"})
    user.kubectl("annotate", "--overwrite", "deploy/shop", f"{LAST_APPLIED}={old}")
    set_(user, workload())
    assert user.last_applied("deploy/shop") == recorded


def test_a_custom_resource_is_set_like_any_other(user):
    kind = CustomKind()
    user.apply([kind.definition, kind.resource(litres=1, lid=True)])
    set_(user, kind.resource(litres=2))
    name = f"{kind.plural}/office"
    assert user.live(name)["spec"] == {"litres": 1, "lid": True}
    assert user.last_applied(name)["spec"] == {"litres": 2}


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_a_blank_that_is_recorded_over_an_applied_value_is_still_applied(user, flags):
    user.apply(workload(container={"workingDir": "/old"}), *flags)
    file = user.file(workload(container={"workingDir": ""}))
    user.run("set", "-f", file)
    assert main_container(user.live("deployment/shop"))["workingDir"] == "/old"
    assert "workingDir" in user.run("diff", "--three-way", "-f", file, *flags, code=1).out
    if flags:
        assert "--force-conflicts" in user.run("apply", "-f", file, *flags, code=1).err
    user.run("apply", "-f", file, *flags, *["--force-conflicts"] * len(flags))
    assert "workingDir" not in main_container(user.live("deployment/shop"))
