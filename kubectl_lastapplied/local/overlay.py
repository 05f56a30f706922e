"""The folder of a kustomization: its own files, rendering it with edits, and saving them."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import (
    Source,
    decode,
    decode_manifests,
    read_manifests,
)
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError, UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.local.files import locked, write_atomically
from kubectl_lastapplied.local.sources import kustomized
from kubectl_lastapplied.local.write_back import check_path, encoded_like

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class OverlayFolder:
    def __init__(self, directory: str) -> None:
        self.path = Path(directory)
        self._root = self.path.resolve()
        names = [name for name in _NAMES if os.path.isfile(self.path / name)]  # noqa: PTH113
        if not names:
            raise UsageError("--write-back needs -k with a local directory")
        self.file = names[0]
        self._read: dict[str, bytes] = {}

    def _is_own(self, name: str) -> bool:
        """Whether the file is inside the folder, and not in a base or component that is."""
        path = (self._root / name).resolve()
        if self._root not in path.parents or ".." in Path(name).parts or Path(name).is_absolute():
            return False
        between = path.parents[: path.parents.index(self._root)]
        return path.is_file() and not any((d / each).exists() for d in between for each in _NAMES)

    def read(self, name: str) -> str | None:
        """A file's text. It is "" if the file is not the overlay's own, and None if absent."""
        if not os.path.lexists(self._root / name):
            return None
        with contextlib.suppress(InputError):
            if name in self._read or self._is_own(name):
                if name not in self._read:
                    self._read[name] = (self._root / name).read_bytes()
                return decode_manifests(self._read[name], name)
        return ""

    def _encoded(self, name: str, text: str) -> bytes:
        data = self._read.get(name, b"")
        if b"\r" in data and b"\n" not in data:
            text = text.replace("\n", "\r")
        return encoded_like(data, text)

    def render(self, texts: dict[str, str]) -> dict[Ref, Object]:
        """Returns the objects that the files would give with these texts. No file changes."""
        if not texts:
            return _objects(kustomized(str(self.path), lambda _: None))
        files = {self._root / name: self._encoded(name, text) for name, text in texts.items()}
        files.setdefault(self._root / self.file, (self._root / self.file).read_bytes())
        with tempfile.TemporaryDirectory(prefix="lastapplied-") as scratch:
            self._mirror(Path(self._root.anchor), Path(scratch), files)
            twin = Path(scratch, *self._root.parts[1:])
            # Kustomize has read these files where they are, and would now refuse the links.
            flag = "--load-restrictor=LoadRestrictionsNone"
            return _objects(kustomized(str(twin), lambda _: None, flag))

    def _mirror(self, real: Path, twin: Path, files: dict[Path, bytes]) -> None:
        """Fills `twin` with the files, and with links to all else that the overlay can name."""
        ways = {real / path.relative_to(real).parts[0] for path in files if real in path.parents}
        for path in ways:
            if path in files:
                (twin / path.name).write_bytes(files[path])
            else:
                (twin / path.name).mkdir()
                self._mirror(path, twin / path.name, files)
        text = decode(files[self._root / self.file])
        with contextlib.suppress(PermissionError):
            for path in set(real.iterdir()) - ways:
                if self._root in path.parents or path.name in text:
                    (twin / path.name).symlink_to(path)

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Keeps other runs waiting, and reads the files afresh."""
        try:
            with locked(self._root / self.file):
                self._read.clear()
                yield
        except OSError as error:
            raise Failure(
                Code.WRITE_BACK, f"{error.filename or self.path}: {error.strerror}"
            ) from None

    def check_writable(self, texts: dict[str, str]) -> None:
        for name in texts:
            check_path(self.path / name)

    def _on_disk(self, name: str) -> bytes | None:
        path = self._root / name
        return path.read_bytes() if os.path.lexists(path) else None

    def save(self, texts: dict[str, str], *, is_private: bool) -> None:
        for name, text in texts.items():
            if self._on_disk(name) != self._read.get(name):
                raise Failure(Code.WRITE_BACK, f"{self.path / name} changed meanwhile; try again")
            write_atomically(self._root / name, self._encoded(name, text))
            if name not in self._read and not is_private:
                (self._root / name).chmod((self._root / self.file).stat().st_mode & 0o666)

    def restore(self, texts: dict[str, str]) -> None:
        """Undoes `save`, or as much of it as was done. What somebody saved since stays."""
        for name in sorted(texts, key=lambda name: name not in self._read):
            if self._on_disk(name) != self._encoded(name, texts[name]):
                continue
            if name in self._read:
                write_atomically(self._root / name, self._read[name])
            else:
                (self._root / name).unlink()


def _objects(source: Source) -> dict[Ref, Object]:
    return {Ref.of(each.value): each.value for each in read_manifests(source, lambda _: None)}
