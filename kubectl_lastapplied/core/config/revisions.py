"""An ApplySet's revisions, as they are stored. docs/contributing/formats.md has the format.

The parent has the index. The manifests lie in numbered objects beside it, called slots here, which
are used again, so that nobody needs the right to list or delete.
"""

import base64
import contextlib
import hashlib
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, cast

from kubectl_lastapplied.core.config import annotation, secrets
from kubectl_lastapplied.core.config.applyset_parent import id_of
from kubectl_lastapplied.core.config.labels import HISTORY_OF
from kubectl_lastapplied.core.config.release_state import encoded, read_versioned, unreadable
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import SECRET, Key, Ref
from kubectl_lastapplied.core.model.values import (
    Config,
    Live,
    Object,
    as_map,
    dig,
    omit,
    same,
    uid_of,
    with_metadata,
    without_metadata,
    without_nulls,
)
from kubectl_lastapplied.core.text.json_reader import read_json

INDEX = "kubectl-lastapplied/history"
VERSION = 1
SUCCEEDED, FAILED, UNFINISHED = "succeeded", "failed", "interrupted"
_PART_BYTES = 960 * 1024
_MOST_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Revision:
    number: int
    time: str
    run: str
    digest: str
    slots: Sequence[int] = ()
    status: str = UNFINISHED
    undone: bool = False
    user: str | None = None
    cause: str | None = None
    restores: int | None = None
    """For a rollback, the revision that it went back to."""
    server_side: bool = False
    save_config: bool = True
    field_manager: str | None = None

    @property
    def is_good(self) -> bool:
        return self.status == SUCCEEDED and not self.undone


@dataclass(frozen=True)
class Index:
    revisions: Sequence[Revision] = ()
    """From the oldest."""
    limit: int = 10
    last: int = 0
    """The highest number given out. A run that could not be recorded uses one up."""
    slots: int = 0
    """How many slots have ever been in use."""

    @classmethod
    def on(cls, parent: Object | None) -> "Index":
        data = omit(read_versioned(parent, INDEX), "version")
        try:
            revisions = [Revision(**each) for each in data.get("revisions", ())]
            index = cls(revisions, **omit(data, "revisions"))
            numbers = [n for each in index.revisions for n in (each.number, *each.slots)]
            if all(type(n) is int for n in (index.limit, index.last, index.slots, *numbers)):
                return index
        except TypeError:
            pass
        raise unreadable(parent, INDEX, data)

    @property
    def text(self) -> str:
        return encoded(without_nulls(asdict(self)))

    @property
    def current(self) -> Revision | None:
        """The newest revision that has not been undone."""
        return next((each for each in reversed(self.revisions) if not each.undone), None)

    @property
    def last_good(self) -> Revision | None:
        return next((each for each in reversed(self.revisions) if each.is_good), None)

    @property
    def is_behind(self) -> bool:
        """Whether a run has changed the set since the newest revision, and was not recorded."""
        return bool(self.revisions) and self.last > self.revisions[-1].number

    @property
    def used_slots(self) -> set[int]:
        return {slot for each in self.revisions for slot in each.slots}

    def numbered(self, number: int) -> Revision:
        for each in self.revisions:
            if each.number == number:
                return each
        kept = ", ".join(str(each.number) for each in self.revisions) or "none"
        raise Failure(Code.REVISION, f"there is no revision {number}; the set has {kept}")

    def trimmed(self) -> "Index":
        """Keeps as many as the limit allows, and beyond it the last that succeeded."""
        kept = [*self.revisions[-self.limit :], self.last_good] if self.limit else []
        return replace(self, revisions=[each for each in self.revisions if each in kept])


class Snapshot(NamedTuple):
    """What one revision holds."""

    manifests: list[Object]
    created: Sequence[Key] = ()
    adopted: Sequence[Key] = ()
    """Objects that existed, and joined the set."""
    leftovers: Sequence[Key] = ()
    """Members that the manifests lack, such as a PVC that was kept."""


def for_revision(manifest: Object, parent: Ref) -> Object:
    """Returns a manifest as it is stored.

    Whoever may read the parent may read the revision, so it has a Secret's values only if they
    could read that Secret too.
    """
    namespace = Ref.of(manifest).namespace
    config = annotation.record(manifest, namespace)
    if parent.group_kind != SECRET or namespace not in ("", parent.namespace):
        config = without_values(config)
    return config if annotation.annotations_of(config) else without_metadata(config, "annotations")


def without_values(config: Object) -> Config:
    """Masks a Secret, and drops the annotations in which other tools keep a copy of it."""
    if not secrets.is_secret(config):
        return Config(config)
    masked = secrets.mask(config)
    texts = {k: v for k, v in annotation.annotations_of(masked).items() if isinstance(v, str)}
    return Config(with_metadata(masked, annotations=texts))


def digest_of(manifests: list[Object], parent: Ref) -> str:
    """Tells revisions apart, whatever the order of their objects. No Secret value goes into it."""
    placed = (
        with_metadata(e, namespace=Ref.of(e).namespace or parent.namespace) for e in manifests
    )
    masked = (without_values(each) for each in sorted(placed, key=Ref.of))
    return hashlib.sha256(json.dumps(list(masked), sort_keys=True).encode()).hexdigest()[:16]


def slot_of(parent: Ref, number: int) -> Ref:
    return parent._replace(name=f"{parent.name[:230].rstrip('.-')}.history-{number}")


def is_slot_of(obj: Object, set_id: str) -> bool:
    return same(dig(obj, "metadata", "labels", HISTORY_OF), set_id)


def slot_with(part: bytes, ref: Ref, parent: Live, live: Live | None) -> Object:
    """Returns a slot with this content. The garbage collector deletes it with the parent."""
    owner = Ref.of(parent)
    fields = {"apiVersion": "v1", "kind": ref.kind}
    slot = live or fields | {"metadata": {"name": ref.name, "namespace": ref.namespace}}
    slot = with_metadata(
        slot,
        labels=as_map(dig(slot, "metadata", "labels")) | {HISTORY_OF: id_of(owner)},
        ownerReferences=[fields | {"name": owner.name, "uid": uid_of(parent)}],
    )
    content = {"part": base64.b64encode(part).decode()}
    if ref.group_kind == SECRET:
        return slot | {"type": "kubectl-lastapplied/revision", "data": content}
    return slot | {"binaryData": content}


def packed(revision: Revision, snapshot: Snapshot) -> list[bytes]:
    import gzip

    text = json.dumps({"version": VERSION, "run": revision.run, **snapshot._asdict()})
    if len(text) > _MOST_BYTES:
        raise Failure(Code.TOO_LARGE, "its manifests are over the limit of 256 MiB")
    data = gzip.compress(text.encode(), compresslevel=6, mtime=0)
    return [data[start : start + _PART_BYTES] for start in range(0, len(data), _PART_BYTES)]


def unpacked(revision: Revision, slots: Sequence[Live | None]) -> Snapshot:
    import gzip
    import zlib

    texts = (dig(each, "data", "part") or dig(each, "binaryData", "part") for each in slots)
    cause = "is damaged" if all(slots) else "has lost an object that held it"
    with contextlib.suppress(OSError, EOFError, zlib.error, ValueError, TypeError, KeyError):
        with gzip.open(io.BytesIO(b"".join(map(base64.b64decode, texts)))) as file:
            data = as_map(read_json(file.read(_MOST_BYTES).decode()))
        if data["version"] > VERSION:
            cause = "is in a newer format; upgrade the plugin"
        elif data["run"] == revision.run and all(Ref.of(as_map(e)).name for e in data["manifests"]):
            keys = ([tuple(key) for key in data[name]] for name in Snapshot._fields[1:])
            return Snapshot(data["manifests"], *cast(list[list[Key]], keys))
    raise Failure(Code.REVISION, f"revision {revision.number} {cause}")
