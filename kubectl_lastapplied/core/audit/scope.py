"""What an audit was asked to cover, a shard's share of that, and how much of it was read."""

import contextlib
import hashlib
import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.paths import Pattern, is_within, parse
from kubectl_lastapplied.core.model.ref import NAMESPACE, Ref


def digest(*parts: str) -> int:
    """Returns 64 bits that are the same for these parts in every run, unlike Python's hash."""
    data = "\0".join(parts).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.sha256(data).digest()[:8])


def type_of(label: str) -> str:
    """The `deployment.apps` of `deployment.apps/web`."""
    return label.partition("/")[0]


class Shard(NamedTuple):
    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch("([0-9]{1,4})/([0-9]{1,4})", text)
        if not match or int(match[1]) >= int(match[2]):
            raise UsageError(f'--shard is I/N, with I from 0 to N-1, such as 0/4; not "{text}"')
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def takes(self, context: str, kind: str, namespace: str = "") -> bool:
        return self.total == 1 or digest(context, kind, namespace) % self.total == self.number


@dataclass(frozen=True)
class Scope:
    """What the command line asks of each source. The shards of one audit have it in common."""

    checks: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    selector: str = ""
    excluded: tuple[str, ...] = ()
    """Globs of namespaces."""
    target_version: str = ""
    ignored: tuple[Pattern, ...] = ()
    """The fields whose drift is left out."""

    def ignores(self, path: str) -> bool:
        with contextlib.suppress(UsageError):  # A path in a baseline may have been typed.
            return any(is_within(parse(path), each) for each in self.ignored)
        return False

    def excludes(self, namespace: str) -> bool:
        return bool(namespace) and any(fnmatchcase(namespace, each) for each in self.excluded)

    def leaves_out(self, ref: Ref) -> bool:
        """Whether the object is in an excluded namespace, or is one."""
        if not self.excluded:
            return False
        return self.excludes(ref.name if ref.group_kind == NAMESPACE else ref.namespace)


@dataclass
class Scan:
    """One reading of one source. It tells a finding that is gone from one that was not sought."""

    context: str
    scope: Scope
    shard: Shard = field(default_factory=Shard)
    namespace: str = ""
    """Empty for all."""
    types: list[str] = field(default_factory=list)
    """Those to be listed by some shard, in the order of their findings."""
    split: list[str] = field(default_factory=list)
    """The types that are shared out by namespace."""
    unread: set[str] = field(default_factory=set)
    """The types, or API versions, of which something could not be read or checked."""
    weakened: set[str] = field(default_factory=set)
    """The checks that lacked something for some object."""
    seen: set[int] = field(default_factory=set)
    """A digest of each object, where they were not listed by type. No report holds these."""

    def see(self, ref: Ref) -> bool:
        """Remembers an object, and says whether it is new."""
        count = len(self.seen)
        self.seen.add(digest(ref.namespace, ref.label))
        return len(self.seen) > count

    def covers(self, check: str, namespace: str, label: str) -> bool:
        """Whether this check of this object would have given its findings."""
        kind, _, name = label.partition("/")
        if check not in self.scope.checks or check in self.weakened or kind in self.unread:
            return False
        if digest(namespace, label) in self.seen:
            return True
        # Where every type was listed, one that the server no longer has has no objects.
        has_all = self.types and not (self.scope.arguments or self.unread)
        return (
            bool(kind in self.types or (has_all and (namespace or not self.namespace)))
            and not self.scope.selector
            and not self.scope.excludes(name if kind == "namespace" else namespace)
            and (not self.namespace or namespace in ("", self.namespace))
            and self.shard.takes(self.context, kind, namespace if kind in self.split else "")
        )
