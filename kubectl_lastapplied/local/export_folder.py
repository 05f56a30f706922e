"""Writing an export into a folder: one file an object, in folders by namespace."""

import hashlib
import os
import re
from pathlib import Path

from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import NAMESPACE, SECRET, Ref
from kubectl_lastapplied.local.files import write_atomically

# Not capitals, which some file systems take for the same letters; not `_`, which joins the parts.
_UNSAFE = re.compile(r"[^a-z0-9.-]|^[.-]")
_LONGEST_PART = 100


def file_for(ref: Ref, extension: str) -> Path:
    """The object's file. An apply reads `_` before letters, so that marks what others need."""
    if ref.group_kind == NAMESPACE:
        return Path(_safe(ref.name), f"_namespace.{extension}")
    kind = _safe(ref.label.partition("/")[0])
    name = f"{'_' * (ref.group_kind == ('', 'ServiceAccount'))}{kind}_{_safe(ref.name)}.{extension}"
    return Path(_safe(ref.namespace) if ref.namespace else "_cluster", name)


def _safe(text: str) -> str:
    """A name that had to change ends in a hash of the original, which keeps it distinct."""
    safe = _UNSAFE.sub("-", text.lower())[:_LONGEST_PART].lstrip("-")
    if safe == text:
        return text
    return f"{safe}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}"


def write_files(folder: Path, texts: dict[Ref, str], extension: str, *, overwrite: bool) -> None:
    """Writes a file for each object, or none if one exists and may not be overwritten."""
    files = {ref: folder / file_for(ref, extension) for ref in texts}
    existing = [path for path in files.values() if os.path.lexists(path)]
    if existing and not overwrite:
        others = f" and {len(existing) - 1} more exist" if existing[1:] else " exists"
        raise Failure(
            Code.WRITE_BACK, f"{existing[0]}{others}, so nothing was written; add --overwrite"
        )
    path = folder
    try:
        for path in dict.fromkeys(each.parent for each in files.values()):
            path.mkdir(parents=True, exist_ok=True)
        for ref, path in files.items():
            _write(path, texts[ref].encode(), is_private=ref.group_kind == SECRET)
    except OSError as error:
        raise Failure(Code.WRITE_BACK, f"{path} cannot be written: {error.strerror}") from None


def _write(path: Path, data: bytes, *, is_private: bool) -> None:
    if path.is_symlink():
        path.unlink()  # What it points to may be outside the folder.
    if path.exists():
        if is_private and path.is_file():
            path.chmod(0o600)
        write_atomically(path, data, durable=False)
        return
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if is_private else 0o666)
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(data)
    except BaseException:
        path.unlink()  # Half a manifest would apply as if the rest had been dropped.
        raise
