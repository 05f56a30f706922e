"""A write-back that fails says what became of the cluster, and lets go of its lock."""

import pytest

from kubectl_lastapplied.core.config.manifests import read_manifests
from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.local.sources import read_file
from kubectl_lastapplied.local.write_back import write_back
from tests.support.layouts import HEAD


@pytest.mark.parametrize(
    ("options", "opening"),
    [({}, "the cluster is up to date, but "), ({"cluster_written": False}, "")],
)
def test_an_object_that_left_the_file(options, opening, tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text(HEAD)
    [manifest] = read_manifests(read_file(path), pytest.fail)
    path.write_text("")

    with pytest.raises(Failure) as raised:
        write_back(manifest, lambda now: now.document.text, **options)
    assert raised.value.message == f"{opening}{path} was not changed: the object is no longer in it"

    path.write_text(HEAD)
    assert write_back(manifest, lambda now: now.document.text + "x: 1\n", **options)
    assert path.read_text() == HEAD + "x: 1\n"
