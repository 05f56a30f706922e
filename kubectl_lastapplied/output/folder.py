"""Manifests as files in a folder."""

from pathlib import Path

from kubectl_lastapplied.core.model.errors import Failure
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.outcome import Detail, Outcome, Printout
from kubectl_lastapplied.core.text.dump import to_json, to_yaml
from kubectl_lastapplied.local.export_folder import write_files
from kubectl_lastapplied.output.console import Console, counted
from kubectl_lastapplied.output.formats import Format


class Folder(Format):
    """Writes when all objects are known, so that an existing file can stop all the others."""

    detail = Detail.OBJECT

    def __init__(self, console: Console, folder: str, extension: str, *, overwrite: bool) -> None:
        super().__init__(console)
        self._folder = Path(folder)
        self._extension = extension
        self._overwrite = overwrite
        self._texts: dict[Ref, str] = {}

    def show(self, outcome: Outcome) -> None:
        if not isinstance(printout := outcome.payload, Printout):
            return
        if self._extension == "json":
            self._texts[outcome.ref] = to_json(printout.config) + "\n"
        else:
            self._texts[outcome.ref] = printout.text or to_yaml(printout.config)

    def finish(self, error: Failure | None) -> None:
        if error is None and self._texts:
            write_files(self._folder, self._texts, self._extension, overwrite=self._overwrite)
            self.console.note(f"wrote {counted(len(self._texts), 'file')} in {self._folder}")
