"""How to write, as the flags ask."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from kubectl_lastapplied.core.guard.model import Purpose
from kubectl_lastapplied.core.model.errors import UsageError
from kubectl_lastapplied.core.model.ref import GroupKind, Key, Ref
from kubectl_lastapplied.core.model.values import Object
from kubectl_lastapplied.core.ownership.managers import CLIENT_SIDE_MANAGER, SERVER_SIDE_MANAGER
from kubectl_lastapplied.core.readiness.options import WaitOptions


class WriteParameters(NamedTuple):
    """The query parameters of a write."""

    manager: str
    dry_run: bool = False
    validation: str | None = None

    @property
    def query(self) -> dict[str, str | None]:
        return {
            "fieldManager": self.manager,
            "dryRun": "All" if self.dry_run else None,
            "fieldValidation": self.validation,
        }


class DryRun(StrEnum):
    NONE = "none"
    CLIENT = "client"
    SERVER = "server"


@dataclass(frozen=True)
class WriteOptions:
    dry_run: DryRun = DryRun.NONE
    field_manager: str | None = None
    keep_comments: bool = False
    validation: str = "Strict"
    fallback: bool = True
    overwrite: bool = True
    keep_drift: bool = False
    server_side: bool = False
    save_config: bool = True
    force_conflicts: bool = False
    force: bool = False
    cascade: str | None = None
    timeout: float = 60
    undo_file: str | None = None

    @property
    def is_dry(self) -> bool:
        return self.dry_run is not DryRun.NONE

    @property
    def client_side(self) -> WriteParameters:
        return self._parameters(CLIENT_SIDE_MANAGER)

    @property
    def on_server(self) -> WriteParameters:
        return self._parameters(SERVER_SIDE_MANAGER)

    def _parameters(self, default_manager: str) -> WriteParameters:
        return WriteParameters(self.field_manager or default_manager, self.is_dry, self.validation)


def way_back(options: WriteOptions) -> Purpose:
    """Returns the purpose that an undo, a rollback and a revert start from."""
    return Purpose(
        is_way_back=True,
        cascade=options.cascade,
        force_conflicts=options.force_conflicts,
        managers={options.client_side.manager, options.on_server.manager},
    )


@dataclass(frozen=True)
class RunOptions:
    """Which phases a run has besides the writes, as the flags ask."""

    write: WriteOptions
    preflight: bool = False
    expected_digest: str | None = None
    is_plan: bool = False
    """The run is a dry one whose outcomes say all that is planned."""
    wait: WaitOptions = field(default_factory=WaitOptions)
    """How to wait, which hooks and waves do whether or not `waits` is set."""
    waits: bool = False
    early_post_hooks: bool = False
    rolls_back: bool = False
    allowed: frozenset[GroupKind] = frozenset()
    """The kinds that may be deleted although they can hold data."""


@dataclass(frozen=True)
class ApplyOptions:
    """What an apply does besides applying each object."""

    prune: bool = False
    selector: str | None = None
    allowlist: tuple[tuple[str, str], ...] = ()
    """The apiVersion and kind of each type that --prune-allowlist names."""
    applyset: Ref | None = None
    """The parent, without its namespace."""
    runs_hooks: bool = True
    creates_namespace: bool = False
    may_not_move: bool = True
    """The set must not go from one namespace to another, as it would for a second environment."""
    change_cause: str | None = None
    history_limit: int | None = None
    """None leaves the set's own."""
    keeps_membership: bool = False
    """An object that is applied by itself stays in its ApplySet."""
    only_compares: bool = False
    """The plan is for a diff, so nothing is refused for what the run would do to a set."""
    environment: str | None = None
    """That of the project, which the set records."""
    others: frozenset[Key] = frozenset()
    """The objects of the project's other apps, which may be about to leave this set for theirs."""
    other_sets: frozenset[str] = frozenset()
    """The ids of those apps' sets, from which an object may join this one."""
    coming: Sequence[Object] = ()
    """For a dry run, the Namespaces and CRDs that the real one would have written by then."""


def parse_kind(entry: str) -> tuple[str, str]:
    """Reads an entry of --prune-allowlist as an apiVersion and a kind."""
    parts = entry.split("/")
    if len(parts) != 3 or not all(parts[1:]):
        raise UsageError(
            f"--prune-allowlist {entry}: write GROUP/VERSION/KIND, like core/v1/Secret"
        )
    group, version, kind = parts
    return version if group in ("core", "") else f"{group}/{version}", kind
