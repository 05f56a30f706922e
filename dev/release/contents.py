"""What goes into the bundle. Whatever else is installed where it is built stays out."""

import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from dev.release.archive import ROOT
from kubectl_lastapplied.cli.verbs.table import VERBS

PACKAGES = {
    "annotated_doc",
    "idna",  # urllib3 imports it on meeting a host name that is not ASCII.
    "ijson",
    "jinja2",
    "jsonpatch",
    "jsonpointer",
    "kubectl_lastapplied",
    "kubernetes",
    "markupsafe",
    "prometheus_client",
    "ruamel",
    "shellingham",
    "socks",
    "truststore",
    "typer",
    "typing_extensions",
    "urllib3",
    "yaml",
}
# Only `__init__` modules that cluster/http/official_client.py never runs refer to these.
_CLIENT_PARTS = (
    "aio client.api client.api_client client.api_response client.models config dynamic informer "
    "leaderelection stream utils.create_from_yaml utils.duration utils.metrics watch"
)
# Slower than the one in C, and they would bring ctypes.
_JSON_PARSERS = "_yajl2_ctypes_common yajl yajl2 yajl2_cffi"
# Optional for the modules that import them, and each would bring a native library.
_STANDARD_PARTS = "_bz2 _curses _lzma _sqlite3 _uuid _zstd readline tkinter"
# truststore asks macOS for its roots through ctypes.
_FOR_MACOS = ("_ctypes", "truststore._macos")
# Every Linux that has the C library has these too.
_SYSTEM_LIBRARIES = ("libexpat.so", "libgcc_s.so", "libz.so", "libzstd.so")


def excluded_modules() -> list[str]:
    installed = {name for name in packages_distributions() if name.isidentifier()}
    return [
        *sorted(installed - PACKAGES - sys.stdlib_module_names),
        *(f"kubernetes.{name}" for name in _CLIENT_PARTS.split()),
        *(f"ijson.backends.{name}" for name in _JSON_PARSERS.split()),
        *_STANDARD_PARTS.split(),
        *(() if sys.platform == "darwin" else _FOR_MACOS),
        "truststore._windows",
    ]


def verb_modules() -> list[str]:
    """They are imported by name, which PyInstaller cannot follow."""
    return sorted({verb.function.__module__ for verb in VERBS.values()})


def data_files() -> list[tuple[str, str]]:
    """The files other than modules that the wheel has, each with its folder in the bundle."""
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {name.replace(".", "/"): globs for name, globs in settings["package-data"].items()}
    return [(str(ROOT / name / glob), name) for name, globs in folders.items() for glob in globs]


def is_left_to_system(library: str) -> bool:
    return Path(library).name.startswith(_SYSTEM_LIBRARIES)
