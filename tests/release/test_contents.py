"""What the archive, the manifest and the workflow must hold."""

import ast
import hashlib
import re
import sys
import tarfile
from importlib.metadata import packages_distributions, version
from pathlib import Path

import pytest
import yaml

from dev.lab.binaries import ROOT, program
from dev.release import contents, licences, manifest
from kubectl_lastapplied import __version__
from tests.release.steps import make, succeed


@pytest.mark.archive
def test_the_archive_is_small_and_holds_only_plain_files(archive):
    assert re.fullmatch(
        rf"kubectl-lastapplied_{__version__}_(linux|darwin)_(amd64|arm64)\.tar\.gz", archive.name
    )
    assert archive.stat().st_size < 40_000_000
    with tarfile.open(archive) as tar:
        assert all(each.isfile() or each.isdir() for each in tar)
        assert not any(".." in Path(each.name).parts for each in tar)
        assert tar.getmember("kubectl-lastapplied").mode == 0o755


@pytest.mark.archive
def test_everything_bundled_brings_its_licence(archive):
    with tarfile.open(archive) as tar:
        texts = [each.name for each in tar if each.size > 500]
    licensed = {name.split("/")[1] for name in texts if name.startswith("licenses/")}
    owners = packages_distributions()
    bundled = [owners[name][0] for name in contents.PACKAGES - {"kubectl_lastapplied"}]

    assert "LICENSE" in texts
    assert {f"{name}-{version(name)}" for name in [*bundled, "pyinstaller"]} <= licensed
    assert {"Python-{}.{}".format(*sys.version_info), "libmpdec"} <= licensed


@pytest.mark.parametrize("name", ["libmpdec.so.4.0.0", "libmpdec.4.dylib"])
def test_the_decimal_library_of_newer_pythons_is_known(tmp_path, name):
    licences.copy([tmp_path / name], tmp_path)
    (text,) = (tmp_path / "licenses/libmpdec").iterdir()
    assert "Stefan Krah" in text.read_text()


def test_a_file_of_unknown_origin_stops_the_build(tmp_path):
    with pytest.raises(SystemExit, match=r"no licence is known for .*libstray"):
        licences.copy([tmp_path / "libstray.so"], tmp_path)


def test_no_import_of_ours_is_left_out_of_the_bundle():
    imported = set()
    for path in (ROOT / "kubectl_lastapplied").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported |= {f"{node.module}.{alias.name}" for alias in node.names}
    left_out = tuple(f"{name}." for name in contents.excluded_modules())

    assert "urllib3" in imported and "pydantic." in left_out
    assert [name for name in imported if f"{name}.".startswith(left_out)] == []


@pytest.mark.archive
def test_the_manifest_describes_the_archive(dist, archive):
    spec = yaml.safe_load((dist / "lastapplied.yaml").read_text())["spec"]
    (platform,) = spec["platforms"]

    assert re.fullmatch(r"v\d+\.\d+\.\d+", spec["version"]) and spec["version"][1:] == __version__
    assert len(spec["shortDescription"]) <= 50
    assert platform["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
    assert platform["uri"] == archive.resolve().as_uri()


def test_one_manifest_joins_the_archives_of_this_version(tmp_path):
    page = "https://example.invalid/plugin"
    expected = []
    for system, chip in [("darwin", "amd64"), ("darwin", "arm64"), ("linux", "arm64")]:
        name = f"kubectl-lastapplied_{__version__}_{system}_{chip}.tar.gz"
        (tmp_path / name).write_text(name)
        expected.append(
            {
                "selector": {"matchLabels": {"os": system, "arch": chip}},
                "uri": f"{page}/files/{name}",
                "sha256": hashlib.sha256(name.encode()).hexdigest(),
                "bin": "kubectl-lastapplied",
            }
        )
    (tmp_path / "kubectl-lastapplied_0.0.0_linux_amd64.tar.gz").touch()

    # The workflow gives the home page in the environment, and the address as an argument.
    make("manifest", f"DIST={tmp_path}", f"DOWNLOAD_URL={page}/files/", HOMEPAGE=page)

    spec = yaml.safe_load((tmp_path / "lastapplied.yaml").read_text())["spec"]
    assert (spec["platforms"], spec["homepage"]) == (expected, page)


def test_there_is_no_manifest_without_an_archive(tmp_path):
    with pytest.raises(SystemExit, match="holds no archive"):
        manifest.write(tmp_path, None, None)


def test_actionlint_accepts_the_workflow():
    assert succeed(program("actionlint"), ROOT / ".github/workflows/ci.yaml") == ""
