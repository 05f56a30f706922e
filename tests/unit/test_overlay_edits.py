"""The patches and entries that are proposed for an overlay, and the files that may take them."""

import os

import pytest
import yaml

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.overlay.edits import differences, image_entry, patched
from kubectl_lastapplied.core.overlay.kustomization import Kustomization
from kubectl_lastapplied.local.overlay import OverlayFolder
from tests.support.schemas import WIDGET

SPEC = WIDGET.field("spec")
A, B, C = ({"name": name, "value": "1"} for name in "abc")
NEW_B, GONE_B = {"name": "b", "value": "2"}, {"name": "b", "$patch": "delete"}
KEY_A, KEY_B = {"name": "a"}, {"name": "b"}
REPLACE = {"$patch": "replace"}


@pytest.mark.parametrize(
    ("patch", "old", "new", "expected"),
    [
        (None, [A, B, C], [A, NEW_B, C], [KEY_A, NEW_B]),
        (None, [A, B], [A, B, C], [KEY_A, KEY_B, C]),
        (None, [A, B], [C, A, B], [C]),
        (None, [A, B, C], [B, A, C], [KEY_B, KEY_A]),
        (None, [A, B, C], [A, C], [GONE_B]),
        ([GONE_B], [A], [A, C], [KEY_A, C, GONE_B]),
        ([GONE_B], [A], [A, B], [KEY_A, B]),
        ([KEY_A, NEW_B], [A, NEW_B], [C, A, NEW_B], [C, KEY_A, NEW_B]),
        ([A, REPLACE], [A], [A, B], [A, B, REPLACE]),
    ],
)
def test_a_patch_names_the_items_that_keep_a_list_in_order(patch, old, new, expected):
    assert patched(patch, old, new, SPEC.field("env")) == expected


@pytest.mark.parametrize(
    ("old", "new", "whole", "expected"),
    [
        ({"replicas": 1}, {}, False, {"replicas": None}),
        ({"args": ["a", "b"]}, {"args": ["a", "c"]}, False, {"args": ["a", "c"]}),
        ({"notes": {"a": "1"}}, {"notes": {"a": "1", "b": "2"}}, False, {"notes": {"b": "2"}}),
        ({"env": [A]}, {"env": [A, B]}, True, {"env": [A, B, REPLACE]}),
    ],
)
def test_a_patch_keeps_what_it_had_and_gains_only_the_difference(old, new, whole, expected):
    given = {"image": "x"}
    assert patched(given, given | old, given | new, SPEC, whole=whole) == given | expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"at": None, "notes": {}, "env": []}, {}, []),
        ({"replicas": 0}, {}, [("replicas",)]),
        ({"args": ["a", "b"]}, {"args": ["c", "d"]}, [("args",)]),
        ({"env": [A, B]}, {"env": [B, A]}, [("env",)]),
    ],
)
def test_what_counts_as_a_difference(old, new, expected):
    assert differences(old, new, SPEC) == expected


@pytest.mark.parametrize(
    ("entry", "image", "expected"),
    [
        ({"newTag": "1"}, "shop:2", {"newTag": "2"}),
        ({"newTag": "1"}, "host:5000/fix", {"newName": "host:5000/fix"}),
        ({"newName": "fix", "newTag": "1"}, "shop@sha256:0", {"digest": "sha256:0"}),
        ({"digest": "sha256:0"}, "shop:2@sha256:1", {"newTag": "2", "digest": "sha256:1"}),
    ],
)
def test_an_images_entry(entry, image, expected):
    assert image_entry({"name": "shop", **entry}, image) == {"name": "shop", **expected}


@pytest.mark.parametrize(
    ("kind", "name", "expected"),
    [
        ("ConfigMap", "prod-app-eu-7t2mgk9f5b", "configmap-app-patch.yaml"),
        ("Role", "prod-..\\System:A b-eu", "role-..-system-a-b-patch.yaml"),
        ("Role", "taken", "role-taken-patch-2.yaml"),
        ("Role", "x" * 253, f"role-{'x' * 95}-patch.yaml"),
    ],
)
def test_the_name_of_a_new_patch_file(kind, name, expected):
    texts = {"k": "namePrefix: prod-\nnameSuffix: -eu\n", "role-taken-patch.yaml": "mine"}
    place = next(Kustomization("k", texts.get).patch_files(Ref("v1", kind, "", name)))
    changed = place.changed_to(place.value, WIDGET)
    assert list(changed) == [expected, "k"]
    assert yaml.safe_load(changed["k"])["patches"] == [{"path": expected}]


@pytest.fixture
def folder(tmp_path):
    for name in ("out", "prod/kustomization", "prod/a/own", "prod/b/kustomization", "prod/b/c/d"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.yaml").write_text("text")
    (tmp_path / "prod/link.yaml").symlink_to("../out.yaml")
    return OverlayFolder(str(tmp_path / "prod"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("./a/own.yaml", "text"),
        ("absent.yaml", None),
        *((name, "") for name in ("a", "../out.yaml", "link.yaml", "b/c/d.yaml")),
    ],
)
def test_only_the_overlays_own_files_are_read(folder, name, expected):
    assert folder.read(name) == expected


def test_a_read_only_file_is_refused(folder, monkeypatch):
    # Modes do not hold root back.
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "own.yaml")
    with pytest.raises(Failure, match=r"own\.yaml or its directory is not writable"):
        folder.check_writable({"new.yaml": "", "a/own.yaml": ""})


def test_a_file_that_was_saved_meanwhile_stays_and_the_others_go_back(folder):
    texts, own = {"new.yaml": "ours", "a/own.yaml": "ours"}, folder.path / "a/own.yaml"
    folder.read("a/own.yaml")
    own.write_text("theirs")
    with pytest.raises(Failure, match="changed meanwhile"):
        folder.save(texts, is_private=False)
    folder.restore(texts)
    assert own.read_text() == "theirs" and not (folder.path / "new.yaml").exists()
