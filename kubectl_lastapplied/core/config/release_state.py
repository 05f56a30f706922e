"""The lock and the state of the last run, as an ApplySet's parent holds them.

docs/contributing/formats.md describes both annotations.
"""

import contextlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.values import Object, as_list, as_map, same
from kubectl_lastapplied.core.text.json_reader import read_json

LOCK = "kubectl-lastapplied/lock"
STATE = "kubectl-lastapplied/release"
VERSION = 1
DELETING = ("delete", "deleted")
"""How far a `delete` has come: past its pre-delete hooks, and past its post-delete hooks."""


@dataclass(frozen=True)
class ReleaseState:
    unfinished: str | None = None
    """The event of the last run, if it failed or was cut off while it owed hooks.

    After a `delete` that did not end, it is one of `DELETING`.
    """
    run: str | None = None
    """The id of a run whose journal may still be needed."""
    hooks: Mapping[str, str] = field(default_factory=dict)
    """A hash of each hook as it last succeeded."""
    digest: str | None = None
    """For a set without history, a hash of the input that last succeeded."""
    delete_hooks: str | None = None
    """A hash of the input's delete hooks, if it had any."""
    forgotten: tuple[Key, ...] = ()
    """The objects that `forget` has taken out of the set, though revisions may have them."""
    environment: str | None = None
    """That of the project which deploys the set."""

    @classmethod
    def on(cls, parent: Object | None) -> "ReleaseState":
        data = read_versioned(parent, STATE)
        forgotten = (tuple(map(str, as_list(each))) for each in as_list(data.get("forgotten")))
        return cls(
            *(data.get("unfinished"), data.get("run"), as_map(data.get("hooks"))),
            *(data.get("digest"), data.get("delete_hooks")),
            forgotten=tuple((key[0], key[1], key[2], key[3]) for key in forgotten if len(key) == 4),
            environment=data.get("environment"),
        )

    @property
    def text(self) -> str | None:
        fields = {name: value for name, value in vars(self).items() if value}
        return encoded(fields) if fields else None


def lock_on(parent: Object | None) -> Object:
    """Returns the lock's `run`, `holder` and `since`, or nothing if the set is not locked."""
    return read_versioned(parent, LOCK)


def encoded(fields: Object) -> str:
    return json.dumps({"version": VERSION, **fields}, separators=(",", ":"), sort_keys=True)


def read_versioned(parent: Object | None, key: str) -> Object:
    """Reads one of our annotations on a parent. It is empty if there is none."""
    if (text := annotations_of(parent).get(key)) is None:
        return {}
    data: Object = {}
    with contextlib.suppress(ValueError):
        data = as_map(read_json(text))
    if not same(data.get("version"), VERSION):
        raise unreadable(parent, key, data)
    return data


def unreadable(parent: Object | None, key: str, data: Object) -> Failure:
    name = Ref.of(parent or {}).described
    is_newer = type(data.get("version")) is int and data["version"] > VERSION
    cause = "is in a newer format; upgrade the plugin" if is_newer else "is damaged; remove it"
    return Failure(Code.APPLYSET, f"the annotation {key} of {name} {cause}")
