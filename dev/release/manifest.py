"""The krew manifest for every archive of this version in a folder."""

import hashlib
from pathlib import Path
from string import Template
from typing import Any

import yaml

from dev.release.archive import PREFIX, ROOT, SUFFIX
from kubectl_lastapplied import __version__


def write(dist: Path, download_url: str | None, homepage: str | None) -> Path:
    archives = sorted(dist.glob(f"{PREFIX}*_*{SUFFIX}"))
    if not archives:
        raise SystemExit(f"error: {dist} holds no archive of version {__version__}")
    address = (download_url or dist.resolve().as_uri()).rstrip("/")
    manifest = yaml.safe_load((ROOT / "krew-manifest.yaml").read_text())
    (platform,) = manifest["spec"].pop("platforms")
    spec = manifest["spec"] = _filled(manifest["spec"], version=__version__, homepage=homepage)
    if not homepage:
        del spec["homepage"]
    spec["platforms"] = [_filled(platform, **_facts(archive, address)) for archive in archives]
    path = dist / f"{manifest['metadata']['name']}.yaml"
    path.write_text(yaml.dump(manifest, Dumper=_BlockDumper, sort_keys=False))
    return path


def _facts(archive: Path, address: str) -> dict[str, str]:
    system, architecture = archive.name.removeprefix(PREFIX).removesuffix(SUFFIX).split("_", 1)
    return {
        "os": system,
        "arch": architecture,
        "uri": f"{address}/{archive.name}",
        "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
    }


def _filled(node: Any, **values: str | None) -> Any:
    if isinstance(node, dict):
        return {key: _filled(value, **values) for key, value in node.items()}
    return Template(node).substitute(values)


class _BlockDumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
