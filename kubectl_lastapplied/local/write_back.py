"""Changing one document of a local file, and no other byte of it."""

import codecs
import json
import os
from collections.abc import Callable
from pathlib import Path

from kubectl_lastapplied.core.config.manifests import (
    Manifest,
    Source,
    decode,
    decode_manifests,
    read_manifests,
)
from kubectl_lastapplied.core.model.errors import Code, Failure, UsageError
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.local.files import locked, write_atomically


def check_writable(manifest: Manifest | None) -> None:
    """Fails if the manifest's file cannot be written back. It precedes any cluster write."""
    if manifest is None or not manifest.document.source.is_file:
        raise UsageError("--write-back needs -f with local files")
    check_path(Path(manifest.document.source.name))


def check_path(path: Path) -> None:
    is_read_only = path.exists() and not os.access(path, os.W_OK)
    if is_read_only or not os.access(path.resolve().parent, os.W_OK):
        raise Failure(Code.WRITE_BACK, f"{path} or its directory is not writable")


def encoded_like(data: bytes, text: str) -> bytes:
    """Encodes the text as `data` is encoded, byte-order mark included."""
    # Python's UTF-16 would write this machine's byte order, whatever the file had.
    if data.startswith(codecs.BOM_UTF16_BE):
        return codecs.BOM_UTF16_BE + text.encode("utf-16-be")
    return text.encode(json.detect_encoding(data))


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
    source = Source(str(path), decode_manifests(data, str(path)), is_file=True)
    found = [m for m in read_manifests(source, lambda _: None) if Ref.of(m.value) == ref]
    if not found:
        raise Failure(Code.WRITE_BACK, "the object is no longer in it")
    return found[-1]


def _rewrite(path: Path, ref: Ref, change: Callable[[Manifest], str]) -> bool:
    data = path.read_bytes()
    manifest = _find(path, data, ref)
    document, changed, saved = manifest.document, change(manifest), decode(data)
    if changed == document.text:
        return False
    old = saved[document.start : document.end]
    if "\r" in old and "\n" not in old:
        changed = changed.replace("\n", "\r")
    text = saved[: document.start] + changed + saved[document.end :]
    write_atomically(path, encoded_like(data, text))
    return True
