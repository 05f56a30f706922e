"""Changing one document of a local file, and no other byte of it."""

import codecs
import json
import os
from collections.abc import Callable
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import Manifest, Source, decode, read_manifests
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.local.files import locked, write_atomically


def check_writable(manifest: Manifest | None) -> None:
    """Fails if the manifest's file cannot be written back. It precedes any cluster write."""
    if manifest is None or not manifest.document.source.is_file:
        raise UsageError("--write-back needs -f with local files")
    path = Path(manifest.document.source.name)
    if not (os.access(path, os.W_OK) and os.access(path.resolve().parent, os.W_OK)):
        raise Failure(Code.WRITE_BACK, f"{path} or its directory is not writable")
    _encoder(path, path.read_bytes())


def _encoder(path: Path, data: bytes) -> Callable[[str], bytes]:
    """A function that encodes text as `data` is encoded, byte-order mark included."""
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


def write_back(
    manifest: Manifest, change: Callable[[Manifest], str], *, cluster_written: bool = True
) -> bool:
    """Puts the text that `change` gives in place of the manifest's document; True if it differs.

    `change` gets the manifest as the file has it now, since others may have saved it meanwhile.
    """
    path = Path(manifest.document.source.name)
    try:
        with locked(path):
            return _rewrite(path, Ref.of(manifest.value), change)
    except (OSError, Failure) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message
        done = "the cluster is up to date, but " if cluster_written else ""
        raise Failure(Code.WRITE_BACK, f"{done}{path} was not changed: {cause}") from None


def as_saved_now(manifest: Manifest) -> Manifest:
    """The manifest as its file has it now, after the user has had time to save it."""
    path = Path(manifest.document.source.name)
    try:
        return _find(path, path.read_bytes(), Ref.of(manifest.value))
    except (OSError, Failure) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message
        raise Failure(Code.WRITE_BACK, f"{path} cannot be written back: {cause}") from None


def _find(path: Path, data: bytes, ref: Ref) -> Manifest:
    source = Source(str(path), decode(data), is_file=True)
    found = [m for m in read_manifests(source, lambda _: None) if Ref.of(m.value) == ref]
    if not found:
        raise Failure(Code.WRITE_BACK, "the object is no longer in it")
    return found[-1]


def _rewrite(path: Path, ref: Ref, change: Callable[[Manifest], str]) -> bool:
    data = path.read_bytes()
    manifest = _find(path, data, ref)
    document, source = manifest.document, manifest.document.source
    text = source.text[: document.start] + change(manifest) + source.text[document.end :]
    if text == source.text:
        return False
    write_atomically(path, _encoder(path, data)(text))
    return True
