"""Running the programs that print an app's manifests: the user's `helm`, or a command."""

import hashlib
import io
import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import Source, decode
from kubectl_lastapplied.core.config.project import App
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.local.files import read_text
from kubectl_lastapplied.local.project import ProjectFolder, top_of_repository


def printed_by(
    words: Sequence[str], name: str, folder: Path | None = None, env: dict[str, str] | None = None
) -> Source:
    try:
        run = subprocess.run(
            words, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Failure(Code.PROGRAM_FAILED, f"{name}: cannot run {words[0]}: {cause}") from None
    if run.returncode:
        said = decode(run.stderr).strip().partition("\n\nUse --debug")[0].removeprefix("Error: ")
        raise Failure(Code.PROGRAM_FAILED, f"{name} exited with {run.returncode}: {said}")
    return Source(name, read_text(io.BytesIO(run.stdout), name))


class Helm:
    """Renders one app's chart."""

    def __init__(self, folder: ProjectFolder, app: App) -> None:
        assert app.chart
        self._app, self._chart = app, (chart := app.chart)
        where = chart.chart if chart.is_remote else folder.path(app, chart.chart, "helm", "chart")
        flags = {"--repo": chart.repo, "--version": chart.version}
        self._flags, self._where = [f"{k}={v}" for k, v in flags.items() if v], where
        self._values = [
            folder.path(app, e, "helm", "values", i) for i, e in enumerate(chart.values)
        ]

    def check_contained(self, root: Path) -> None:
        """Refuses a file from outside the repository, since a chart can print what it is given."""
        where, top = Path(self._where), top_of_repository(root.resolve())
        links = [] if self._chart.is_remote else filter(Path.is_symlink, where.rglob("*"))
        for path in (*map(Path, self._values), *links):
            # A link to a folder may have further links in it.
            if path.is_dir() or not path.resolve().is_relative_to(top):
                cause = "it may lead out of the repository; if you trust it, give --allow-commands"
                raise InputError(str(path), cause)

    def crds(self) -> Source:
        """Returns what the chart has in crds/. A chart without any needs no program for that."""
        where, name = Path(self._where), f"helm show crds {self._app.name}"
        if where.is_dir() and not any((where / each).exists() for each in ("crds", "charts")):
            return Source(name, "")
        return printed_by(["helm", "show", "crds", *self._flags, "--", self._where], name)

    def template(self, kubeconfig: Object | None, *flags: str, is_upgrade: bool) -> Source:
        """Renders against the cluster of the kubeconfig, or with None against none at all."""
        words = ["helm", "template", f"--namespace={self._app.namespace}", *self._flags]
        # The flag's value is read as a line of CSV.
        words += ['--values="{}"'.format(each.replace('"', '""')) for each in self._values]
        words += [*flags, *["--is-upgrade"] * is_upgrade]
        if kubeconfig:
            # The server validates what we send. Helm's own check would take most of its time.
            words += ["--dry-run=server", "--take-ownership", "--disable-openapi-validation"]
        env = {name: text for name, text in os.environ.items() if not name.startswith("HELM_KUBE")}
        with tempfile.NamedTemporaryFile("w", prefix="kubeconfig-") as file:
            json.dump(kubeconfig or {}, file)
            file.flush()
            words += ["--", self._chart.release, self._where]
            name = f"helm template {self._app.name}"
            return printed_by(words, name, env=env | {"KUBECONFIG": file.name})

    def digest(self) -> str:
        """Stands for the chart and its values."""
        where, found = Path(self._where), hashlib.sha256(repr(self._chart).encode())
        own = [] if self._chart.is_remote else sorted([where, *where.rglob("*")])
        for path in filter(Path.is_file, [*own, *map(Path, self._values)]):
            found.update(f"{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}".encode())
        return found.hexdigest()
