"""What an audit was asked to cover, a shard's share of that, and how much of it was read."""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple, Self

from kubectl_lastapplied.core.audit.deprecations import Release
from kubectl_lastapplied.core.audit.findings import CHECKS
from kubectl_lastapplied.core.diff.drift import DriftFilter
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.paths import Pattern, parse, spell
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
class ScanSettings:
    """What the command line asks of each source. The shards of one audit have it in common."""

    checks: tuple[str, ...]
    arguments: tuple[str, ...] = ()
    selector: str = ""
    excluded: tuple[str, ...] = ()
    """Globs of namespaces."""
    target_version: Release | None = None
    ignored_fields: tuple[Pattern, ...] = ()
    ignored_managers: tuple[str, ...] = ()
    all_managers: bool = False

    @property
    def drift_filter(self) -> DriftFilter:
        return DriftFilter(self.ignored_fields, self.ignored_managers, self.all_managers)

    def ignores(self, path: str) -> bool:
        with contextlib.suppress(UsageError):  # A path in a baseline may have been typed.
            return self.drift_filter.ignores(parse(path), None)
        return False

    def excludes(self, namespace: str) -> bool:
        return bool(namespace) and any(fnmatchcase(namespace, each) for each in self.excluded)

    def leaves_out(self, ref: Ref) -> bool:
        """Whether the object is in an excluded namespace, or is one."""
        if not self.excluded:
            return False
        return self.excludes(ref.name if ref.group_kind == NAMESPACE else ref.namespace)


class Location(NamedTuple):
    """Where a check looks. An empty path is the whole object."""

    check: str
    namespace: str
    object: str
    path: str = ""


@dataclass
class Scan:
    """One reading of one source. It tells a finding that is gone from one not checked."""

    context: str
    settings: ScanSettings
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
    unchecked: set[Location] = field(default_factory=set)
    """What a check left out of an object that it was given."""
    source: str = ""
    """`dump`, or `files` for the live objects that -f names. Empty for a cluster."""
    time: str = field(default="", compare=False)
    """When it began. A report of 0.1 has none."""
    seen: set[int] = field(default_factory=set)
    """A digest of each object, where they were not listed by type. No report holds these."""

    def see(self, ref: Ref) -> bool:
        """Remembers an object, and says whether it is new."""
        count = len(self.seen)
        self.seen.add(digest(ref.namespace, ref.label))
        return len(self.seen) > count

    def covers(self, location: Location) -> bool:
        """Whether the check really ran on this field of this object."""
        check, namespace, label, path = location
        kind, _, name = label.partition("/")
        if check not in self.settings.checks or check in self.weakened or kind in self.unread:
            return False
        if {location, location._replace(path="")} & self.unchecked:
            return False
        if check == "drift" and self.settings.ignores(path):
            return False
        if digest(namespace, label) in self.seen:
            return True
        if check == "drift" and not path:
            return False  # A deleted object is in no list, whether or not it is meant to be.
        # Where every type was listed, one that the server no longer has has no objects.
        has_all = self.types and not (self.settings.arguments or self.unread)
        return (
            bool(kind in self.types or (has_all and (namespace or not self.namespace)))
            and not self.settings.selector
            and not self.settings.excludes(name if kind == "namespace" else namespace)
            and (not self.namespace or namespace in ("", self.namespace))
            and self.shard.takes(self.context, kind, namespace if kind in self.split else "")
        )


def described(scans: list[Scan]) -> list[str]:
    """Says what was scanned and when, in one line for all the shards of an audit."""
    groups: dict[tuple[object, ...], list[Scan]] = {}
    for each in scans:
        key = each.context, each.settings, each.namespace, each.source, each.shard.total
        groups.setdefault(key, []).append(each)
    return [_described(each) for each in groups.values()]


def _described(shards: list[Scan]) -> str:
    scan, settings = shards[0], shards[0].settings
    skipped = [c for c in CHECKS if c not in settings.checks]
    is_short = len(skipped) < len(settings.checks)
    times = sorted({each.time for each in shards} - {""})
    parts = [
        {"dump": "a dump", "files": "the objects of -f"}.get(scan.source),
        f"namespace {scan.namespace}" if scan.namespace else bool(scan.types) and "all namespaces",
        " ".join(settings.arguments) or (bool(scan.types) and "all types"),
        not skipped and "all checks",
    ]
    lists: dict[str, Iterable[object]] = {
        "without the checks": skipped if is_short else (),
        "only the checks": () if is_short else settings.checks,
        "checked only in part:": sorted({check for each in shards for check in each.weakened}),
        "shards": sorted({each.shard for each in shards if each.shard.total > 1}),
        "labels": [settings.selector],
        "without the namespaces": settings.excluded,
        "ignoring": [*map(spell, settings.ignored_fields), *settings.ignored_managers],
        "target version": [settings.target_version],
    }
    for words, values in lists.items():
        parts += [f"{words} {text}"] if (text := ", ".join(str(v) for v in values if v)) else []
    when = " to ".join(dict.fromkeys([times[0], times[-1]])) if times else "an unknown time"
    return f"{scan.context or 'an unnamed cluster'} at {when}: {'; '.join(p for p in parts if p)}"
