"""Where manifests come from: files, directories, globs, standard input, URLs and kustomize."""

import glob
import io
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import Manifest, Source, decode, read_manifests
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError, UsageError
from kubectl_lastapplied.local.files import read_text

EXTENSIONS = (".json", ".yaml", ".yml")


@dataclass(frozen=True)
class Inputs:
    filenames: tuple[str, ...] = ()
    recursive: bool = False
    kustomization: str | None = None
    rendered: tuple[Manifest, ...] = ()
    """What a project's app has come to, in the place of files."""

    def __post_init__(self) -> None:
        if self.kustomization is not None and (self.filenames or self.recursive):
            raise UsageError("-k cannot be used with -f or -R")
        if self.filenames.count("-") > 1:
            raise UsageError("-f - can be given only once")
        if "" in (*self.filenames, self.kustomization):
            raise UsageError("-f and -k need a name, not an empty string")

    def __bool__(self) -> bool:
        return bool(self.filenames or self.kustomization or self.rendered)


def load(inputs: Inputs, warn: Callable[[str], None], *, prunes: bool = False) -> list[Manifest]:
    """Reads all the manifests.

    For a run that `prunes`, it refuses a source that is empty in the way that a failed renderer
    leaves it. A file with only comments is somebody's own doing.
    """
    manifests, empty = list(inputs.rendered), list[str]()
    for source in _sources(inputs, warn):
        manifests += (found := read_manifests(source, warn))
        if not found and not (source.is_file and source.text.strip()):
            empty.append(source.name)
    if not manifests:
        raise Failure(Code.NO_OBJECTS, "the input holds no objects")
    if prunes and empty:
        raise Failure(
            Code.NO_OBJECTS,
            f"{empty[0]} holds no objects, so all that it used to bring would be pruned; "
            "check what writes it, or leave it out",
        )
    return manifests


def _sources(inputs: Inputs, warn: Callable[[str], None]) -> Iterator[Source]:
    if inputs.kustomization:
        yield kustomized(inputs.kustomization, warn)
    for name in inputs.filenames:
        try:
            if name == "-":
                yield Source("STDIN", read_text(sys.stdin.buffer, "STDIN") if sys.stdin else "")
            elif name.startswith(("http://", "https://")):
                from kubectl_lastapplied.local.download import download

                yield download(name)
            else:
                yield from map(read_file, _paths(name, inputs.recursive))
        except OSError as error:
            raise InputError(str(error.filename or name), error.strerror or str(error)) from None


def read_file(path: Path) -> Source:
    with path.open("rb") as stream:
        return Source(str(path), read_text(stream, str(path)), is_file=path.is_file())


def _paths(name: str, recursive: bool) -> Iterator[Path]:
    pattern = name.replace("[^", "[!")  # Go's spelling of a negated class.
    matches = [name] if Path(name).exists() else glob.glob(pattern, include_hidden=True)  # noqa: PTH207
    if not matches:
        raise InputError(name, "no such file or directory")
    for path in map(Path, sorted(matches, key=os.fsencode)):
        found = list(_directory(path, recursive)) if path.is_dir() else [path]
        if not found and len(matches) == 1:
            hint = "" if recursive else "; -R also reads its subdirectories"
            raise InputError(name, f"the directory has no .json, .yaml or .yml file{hint}")
        yield from found


def _directory(folder: Path, recursive: bool) -> Iterator[Path]:
    for path in sorted(folder.iterdir(), key=lambda each: os.fsencode(each.name)):
        if not path.is_dir():
            if path.name.endswith(EXTENSIONS):
                yield path
        elif recursive and not path.is_symlink():
            yield from _directory(path, recursive)


def kustomized(directory: str, warn: Callable[[str], None], *flags: str) -> Source:
    # Newer kubectls tell a plugin where they are.
    kubectl = os.environ.get("KUBECTL_PATH")
    try:
        run = subprocess.run(
            [kubectl or "kubectl", "kustomize", *flags, "--", directory],
            capture_output=True,
            check=False,
        )
    except OSError as error:
        place = f"at KUBECTL_PATH ({kubectl})" if kubectl else "on PATH"
        raise InputError(directory, f"-k needs kubectl {place}: {error.strerror}") from None
    complaints = decode(run.stderr).strip()
    if run.returncode != 0:
        raise InputError(directory, f"kubectl kustomize: {complaints.removeprefix('error: ')}")
    name = f"kustomize {directory}"
    for complaint in complaints.splitlines():
        warn(f"{name}: {complaint.removeprefix('# Warning: ')}")
    return Source(name, read_text(io.BytesIO(run.stdout), name))
