"""The objects in `kubectl get` output, or in a folder of such files, one at a time."""

import glob
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

from kubectl_lastapplied.core.config.manifests import Source, read_manifests
from kubectl_lastapplied.core.model.errors import Code, Failure, InputError, UsageError
from kubectl_lastapplied.core.model.values import Live
from kubectl_lastapplied.core.text.block_list import block_list
from kubectl_lastapplied.local.files import no_temporary_file, read_text
from kubectl_lastapplied.local.sources import EXTENSIONS, Inputs
from kubectl_lastapplied.targets.dump_stream import JsonDump

# Up to this size a file is read like any manifest, which gives the line of a mistake.
_SMALL_BYTES = 1024 * 1024
_STDIN = "STDIN"

Warn = Callable[[str], None]


class DumpReader:
    """Can be read again and again, so that nothing has to be kept."""

    def __init__(self, inputs: Inputs) -> None:
        if not inputs.filenames or any("://" in name for name in inputs.filenames):
            raise UsageError("--local needs -f with a file, a folder or - for stdin")
        self._names = inputs.filenames
        self._pipes: dict[str, IO[bytes]] = {}
        self._large: dict[str, JsonDump] = {}
        self.file = ""

    def objects(self, warn: Warn, kinds: tuple[str, ...] = ()) -> Iterator[Live | Failure]:
        """Yields each object, or what ends a file early. `kinds` may be used to skip others."""
        for name in self._files():
            self.file = name
            try:
                if _is_chart(Path(name)):
                    raise InputError(name, "it is a Helm chart; pipe `helm template` to -f -")
                with self._open(name) as stream:
                    yield from self._objects_in(stream, name, warn, kinds)
            except OSError as error:
                yield InputError(name, error.strerror or str(error))
            except Failure as error:
                yield error

    def _objects_in(
        self, stream: IO[bytes], name: str, warn: Warn, kinds: tuple[str, ...]
    ) -> Iterator[Live]:
        stream.seek(0)
        head = stream.read(_SMALL_BYTES)
        encoding = json.detect_encoding(head)
        if len(head) == _SMALL_BYTES and head.decode(encoding, "replace").lstrip().startswith("{"):
            yield from self._large.setdefault(name, JsonDump(name, encoding)).objects(stream)
            return
        if head.startswith(b"\x1f\x8b"):
            raise InputError(name, "it is compressed; unpack it first")
        stream.seek(0)
        text = read_text(stream, name, "dump with -o json, which has no limit")
        for source in _pieces(name, text, may_be_other=name not in (*self._names, _STDIN)):
            if not kinds or any(kind in source.text for kind in kinds):
                yield from (Live(each.value) for each in read_manifests(source, warn))

    def _files(self) -> Iterator[str]:
        for name in self._names:
            if name == "-":
                yield _STDIN
                continue
            matches = [] if Path(name).exists() else sorted(glob.glob(name))  # noqa: PTH207
            yield from (str(file) for each in matches or [name] for file in _under(Path(each)))

    def _open(self, name: str) -> AbstractContextManager[IO[bytes]]:
        if name not in self._pipes:
            stream = sys.stdin.buffer if name == _STDIN else Path(name).open("rb")  # noqa: SIM115
            if name != _STDIN and stream.seekable():
                return stream
            self._pipes[name] = _kept(stream, name)
        return nullcontext(self._pipes[name])


def _is_chart(path: Path) -> bool:
    return (path / "Chart.yaml").exists()


def _under(path: Path) -> Iterator[Path]:
    """A chart, or a folder that cannot be listed, is given as it is, for the reader to say why."""
    try:
        names = sorted(each.name for each in path.iterdir())
    except OSError:
        names = None
    if names is None or _is_chart(path):
        yield path
        return
    for each in (path / name for name in names):
        if each.is_dir() and not each.is_symlink():
            yield from _under(each)
        elif each.name.endswith(EXTENSIONS):
            yield each


def _kept(pipe: IO[bytes], name: str) -> IO[bytes]:
    """Copies a pipe to a file that has no name, and so is gone when we are."""
    try:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        shutil.copyfileobj(pipe, file)
    except OSError as error:
        raise no_temporary_file(Code.BAD_INPUT, name, error) from None
    return file


def _pieces(name: str, text: str, *, may_be_other: bool) -> Iterator[Source]:
    """Makes a document of each item in a long YAML List, which is past one document's limits."""
    rest, position, line = [], 0, 1
    while len(text) > _SMALL_BYTES // 2 and (block := block_list(text, "items", position)):
        rest.append(text[position : block.items[0][0]])
        for item in block.items:
            line += text.count("\n", position, item[0])
            position = item[0]
            yield Source(name, block.standing_alone(text, item), first_line=line)
        line += text.count("\n", position, block.items[-1][1])
        position = block.items[-1][1]
        rest.append("\n" * text.count("\n", block.items[0][0], position))
    yield Source(
        name, "".join([*rest, text[position:]]), is_only_read=True, may_be_other=may_be_other
    )
