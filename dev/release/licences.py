"""The licence of each file in the bundle. A file of unknown origin stops the build."""

import re
import shutil
import sysconfig
from collections.abc import Iterable
from importlib.metadata import Distribution, distributions
from pathlib import Path

from dev.release.archive import ROOT

_LICENCE_NAME = re.compile(r"LICEN[CS]E|COPYING|NOTICE", re.IGNORECASE)
_OPENSSL_3 = re.compile(r"lib(ssl|crypto)(\.so)?\.3\b")
_PYTHON = re.compile(r"libpython3|libmpdec\b|Python$|base_library\.zip$")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()


def copy(sources: Iterable[Path], bundle: Path) -> None:
    owners: dict[Path, Distribution] = {}
    for each in distributions():
        home = Path(str(each.locate_file(""))).resolve()
        owners |= {home / file: each for file in each.files or ()}
    # Python's decimal module has it built in or beside it, and no Python installs its licence.
    licences = {"libmpdec": [ROOT / "dev/release/libmpdec-LICENSE.txt"]}
    for source in map(Path.resolve, sources):
        if (
            source.is_relative_to(ROOT / "kubectl_lastapplied")
            or source.parent == ROOT / "dev/release"
        ):
            continue
        if owner := owners.get(source):
            if (title := f"{owner.name}-{owner.version}") not in licences:
                licences[title] = _licence_files(owner)
        elif _OPENSSL_3.match(source.name):
            # Apache-2.0, whose text is also ours.
            licences["OpenSSL-3"] = [ROOT / "LICENSE"]
        elif _is_pythons(source):
            licences[f"Python-{sysconfig.get_python_version()}"] = [
                _STANDARD_LIBRARY / "LICENSE.txt"
            ]
        else:
            raise SystemExit(
                f"error: no licence is known for {source}; see dev/release/contents.py"
            )
    shutil.copy(ROOT / "LICENSE", bundle)
    for title, files in licences.items():
        folder = bundle / "licenses" / title
        folder.mkdir(parents=True)
        for file in files:
            shutil.copy(file, folder)


def _is_pythons(source: Path) -> bool:
    is_standard = source.is_relative_to(_STANDARD_LIBRARY) and "site-packages" not in source.parts
    is_framework = "Python.framework" in source.parts and source.suffix != ".dylib"
    return is_standard or is_framework or bool(_PYTHON.match(source.name))


def _licence_files(owner: Distribution) -> list[Path]:
    files = [
        Path(str(file.locate()))
        for file in owner.files or ()
        if file.parts[0].endswith(".dist-info") and _LICENCE_NAME.match(file.name)
    ]
    if not files:
        raise SystemExit(f"error: {owner.name} is installed without its licence")
    return files
