"""A project on disk: finding its file, and the files and patches that it names."""

import contextlib
import os
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import Manifest, read_manifests
from kubectl_lastapplied.core.config.project import App, Project
from kubectl_lastapplied.core.model.errors import Failure, InputError, UsageError
from kubectl_lastapplied.core.model.values import as_list, dig
from kubectl_lastapplied.core.text.limits import TextError
from kubectl_lastapplied.core.text.yaml_reader import read_yaml
from kubectl_lastapplied.local.sources import EXTENSIONS, Inputs, read_file

_NAME = "lastapplied.yaml"


def top_of_repository(folder: Path) -> Path:
    """Outside a repository, that is the folder itself."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def _find() -> Path:
    """Looks here, and above as far as the repository goes."""
    here = Path.cwd()
    top = top_of_repository(here)
    for folder in (here, *here.parents):
        if folder.is_relative_to(top) and (folder / _NAME).exists():
            return Path(os.path.relpath(folder / _NAME))
    raise UsageError(f"there is no {_NAME} here or above in the repository; give --project FILE")


def _with_bases(path: Path, seen: set[Path]) -> set[Path]:
    """Adds a kustomization's folder and all that it includes, as far as that can be read."""
    seen.add(path)
    for file in path.glob("[kK]ustomization*") if path.is_dir() else ():
        with contextlib.suppress(OSError, Failure, TextError):
            content = read_yaml(read_file(file).text, lambda *_: None)
            for key in ("resources", "bases", "components"):
                for each in {(path / str(e)).resolve() for e in as_list(dig(content, key))} - seen:
                    _with_bases(each, seen)
    return seen


class ProjectFolder:
    def __init__(self, name: str | None, environment: str) -> None:
        file = _find() if name is None else Path(name)
        try:
            self.project = project = Project(read_file(file))
        except OSError as error:
            raise InputError(str(file), error.strerror or str(error)) from None
        self.root, self.environment = file.parent, environment
        if environment not in project.environments:
            names = ", ".join(project.environments)
            raise UsageError(f"{file} has no environment {environment}; there are {names}")

    def path(self, app: App, name: str, *keys: str | int) -> str:
        """Returns a path that the file has at these keys, if it exists."""
        if not os.path.lexists(path := self.root / name):
            raise self.project.error((*app.path, *keys), f"{path} does not exist")
        # It must be taken neither for a flag nor for standard input or a repository's name.
        return str(path) if path.is_absolute() or str(path).startswith("..") else f"./{path}"

    def inputs(self, app: App) -> Inputs:
        """Returns the app's own files, if it has any."""
        if app.kustomize:
            return Inputs(kustomization=self.path(app, app.kustomize, "kustomize"))
        names = (self.path(app, name, "files", index) for index, name in enumerate(app.files))
        return Inputs(tuple(names), recursive=True)

    def is_shared(self, app: App) -> bool:
        """Whether another environment reads any of the same files."""

        def paths(each: App, *, with_bases: bool) -> set[Path]:
            found = {self.root / name for name in each.files}
            found |= {path for folder in found for path in folder.rglob("*") if path.is_symlink()}
            if each.kustomize:
                folder = self.root / each.kustomize
                found |= _with_bases(folder.resolve(), set()) if with_bases else {folder}
            return {path.resolve() for path in found}

        others = (
            e
            for n in self.project.environments
            if n != self.environment
            for e in self.project.apps(n)
        )
        theirs = {path for each in others for path in paths(each, with_bases=True)}
        ours = paths(app, with_bases=False)
        return any(a.is_relative_to(b) or b.is_relative_to(a) for a in ours for b in theirs)

    def patch_folder(self, app: App) -> Path | None:
        patches = self.project.patches
        return self.root / patches / self.environment / app.name if patches else None

    def patches(self, app: App) -> list[Manifest]:
        folder = self.patch_folder(app)
        files = sorted(folder.iterdir()) if folder and folder.is_dir() else []
        try:
            sources = [read_file(each) for each in files if each.name.endswith(EXTENSIONS)]
        except OSError as error:
            raise InputError(str(error.filename), error.strerror or str(error)) from None
        return [each for source in sources for each in read_manifests(source, lambda _: None)]

    def check_patch_folders(self) -> None:
        """Refuses a patch that nothing would read, as after an app was renamed."""
        project = self.project
        top = self.root / project.patches if project.patches else None
        for path in sorted(top.rglob("*")) if top else ():
            parts = path.relative_to(top or "").parts
            if any(each.startswith(".") for each in parts) or not (
                path.is_dir() or path.name.endswith(EXTENSIONS)
            ):
                continue
            if parts[0] not in project.environments:
                raise InputError(str(path), "it matches no environment of the project")
            if parts[1:] and parts[1] not in (each.name for each in project.apps(parts[0])):
                raise InputError(str(path), f"it matches no app of the environment {parts[0]}")
            if parts[2:] and path.is_dir():
                raise InputError(str(path), "patches belong right in the app's folder")
