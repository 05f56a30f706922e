"""An ApplySet's revisions, as they are stored. docs/contributing/formats.md has the format.

The parent has the index. The manifests lie in numbered objects beside it, called slots here, which
are used again, so that nobody needs the right to list or delete.
"""

import base64
import contextlib
import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, cast

from kubectl_lastapplied.core.config import annotation, hooks, secrets
from kubectl_lastapplied.core.config.labels import HISTORY_OF, PART_OF
from kubectl_lastapplied.core.config.release_state import encoded, read_versioned, unreadable
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import SECRET, Key, Ref
from kubectl_lastapplied.core.model.values import (
    Config,
    Live,
    Object,
    as_list,
    as_map,
    dig,
    omit,
    same,
    with_metadata,
    without_metadata,
    without_nulls,
)
from kubectl_lastapplied.core.text.json_reader import read_json

INDEX = "kubectl-lastapplied/history"
VERSION = 1
SUCCEEDED, FAILED, UNFINISHED = "succeeded", "failed", "interrupted"
NEWER = "is in a newer format; upgrade the plugin"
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

    @property
    def expendable(self) -> list[Revision]:
        """From the oldest, all but the last good one and what a rollback is going back to."""
        goals = {each.restores for each in self.revisions[-1:] if not each.is_good}
        return [e for e in self.revisions if e is not self.last_good and e.number not in goals]

    def trimmed(self) -> "Index":
        """Keeps as many as the limit allows. Failed attempts push no good revision out."""
        good = [each for each in self.revisions if each.is_good]
        recent = [*self.revisions[-self.limit :], *good[-self.limit :]]
        goals = {each.restores for each in recent if not each.is_good}
        kept = [each for each in self.revisions if each in recent or each.number in goals]
        return replace(self, revisions=kept if self.limit else [])


class Snapshot(NamedTuple):
    """What one revision holds."""

    manifests: list[Object]
    created: Sequence[Key] = ()
    adopted: Sequence[Key] = ()
    """Objects that existed, and joined the set."""
    leftovers: Sequence[Key] = ()
    """Members that the manifests lack, such as a PVC that was kept."""
    attempted: Sequence[str] = ()
    """A hash of each manifest of the failed attempts just before it."""


def key_of(manifest: Object, namespace: str) -> Key:
    """Tells a revision's objects apart. One without a namespace counts as in the parent's."""
    ref = Ref.of(manifest)
    return ref._replace(namespace=ref.namespace or namespace).key


def hash_of(config: Object) -> str:
    """Stands for a manifest, whether it is as stored or as applied. It has no Secret value."""
    metadata = omit(as_map(config.get("metadata")), "namespace")
    metadata["labels"] = omit(as_map(metadata.get("labels")), PART_OF)
    metadata["annotations"] = as_map(metadata.get("annotations"))
    text = json.dumps(without_values({**config, "metadata": metadata}), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def delete_hooks_among(manifests: Sequence[Object]) -> list[Object]:
    return [each for each in manifests if (hook := hooks.hook_of(each)) and hook.runs_on("delete")]


def hash_of_delete_hooks(manifests: Sequence[Object]) -> str | None:
    hashes = sorted(map(hash_of, delete_hooks_among(manifests)))
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16] if hashes else None


def has_same_secrets(one: Sequence[Object], other: Sequence[Object]) -> bool:
    """Compares what the digest leaves out, as far as the values are stored."""
    sides = (sorted(filter(secrets.is_secret, each), key=Ref.of) for each in (one, other))
    return same(*([secrets.as_stored(each).get("data") for each in side] for side in sides))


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


def slot_with(part: bytes, ref: Ref, set_id: str, live: Live | None) -> Object:
    """Returns a slot with this content.

    It has no owner, since a parent that is restored from a backup has a new uid.
    """
    metadata = {"name": ref.name, "namespace": ref.namespace}
    slot = live or {"apiVersion": "v1", "kind": ref.kind, "metadata": metadata}
    labels = as_map(dig(slot, "metadata", "labels")) | {HISTORY_OF: set_id}
    slot = without_metadata(with_metadata(slot, labels=labels), "ownerReferences")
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
            cause = NEWER
        elif data["run"] == revision.run and all(Ref.of(as_map(e)).name for e in data["manifests"]):
            keys = (
                [tuple(key) for key in data[name]] for name in ("created", "adopted", "leftovers")
            )
            created, adopted, leftovers = cast(Iterator[list[Key]], keys)
            attempted = as_list(data.get("attempted"))
            return Snapshot(data["manifests"], created, adopted, leftovers, attempted)
    way_on = "; a full apply repairs the newest, and `rollback --to-revision` takes any other"
    raise Failure(Code.REVISION, f"revision {revision.number} {cause}{way_on * (cause != NEWER)}")
