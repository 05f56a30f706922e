"""Changing one document of a local file, and no other byte of it."""

import codecs
import json
import os
from collections.abc import Callable
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import Manifest, Source, decode, read_manifests
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.local.files import write_atomically


def check_writable(manifest: Manifest | None) -> None:
    """Called before anything is written to the cluster."""
    if manifest is None or not manifest.document.source.is_file:
        raise UsageError("--write-back needs -f with local files")
    path = Path(manifest.document.source.name)
    if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise Failure(Code.WRITE_BACK, f"{path} or its directory is not writable")
    _encoder(path, path.read_bytes())


def _encoder(path: Path, data: bytes) -> Callable[[str], bytes]:
    encoding = json.detect_encoding(data)
    # Python's UTF-16 would write this machine's byte order, whatever the file had.
    mark, encoding = (
        (codecs.BOM_UTF16_BE, "utf-16-be") if data[:2] == codecs.BOM_UTF16_BE else (b"", encoding)
    )
    if mark + decode(data).encode(encoding) != data:
        raise Failure(
            Code.WRITE_BACK, f"{path} has bytes that are not UTF-8; save it as UTF-8 first"
        )
    return lambda text: mark + text.encode(encoding)


def write_back(manifest: Manifest, change: Callable[[Manifest], str]) -> bool:
    """Reads the file again, as it may have changed meanwhile. Returns whether it was written."""
    path = Path(manifest.document.source.name)
    try:
        data = path.read_bytes()
        source = Source(str(path), decode(data), is_file=True)
        ref = Ref.of(manifest.value)
        found = [m for m in read_manifests(source, lambda _: None) if Ref.of(m.value) == ref]
        if not found:
            raise Failure(Code.WRITE_BACK, "the object is no longer in it")
        document = found[-1].document
        text = source.text[: document.start] + change(found[-1]) + source.text[document.end :]
        if text != source.text:
            write_atomically(path, _encoder(path, data)(text))
    except (OSError, Failure) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message
        raise Failure(
            Code.WRITE_BACK, f"the cluster is up to date, but {path} was not changed: {cause}"
        ) from None
    return text != source.text
