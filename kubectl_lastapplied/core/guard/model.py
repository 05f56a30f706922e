"""What the guard is told about a write, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from kubectl_lastapplied.core.model.errors import Code
from kubectl_lastapplied.core.model.paths import Path
from kubectl_lastapplied.core.model.ref import GroupKind
from kubectl_lastapplied.core.model.values import Object


class Purpose(NamedTuple):
    """Why an object is written, and what the user has allowed."""

    is_way_back: bool = False
    """An undo, a rollback or a revert writes it, so nobody has asked for this very change."""
    is_prune: bool = False
    """An apply deletes it because its input lacks it."""
    is_uninstall: bool = False
    """The whole ApplySet is deleted, so an object that is kept leaves it."""
    replaces: bool = False
    """The object is deleted, and created again at once."""
    allowed: Collection[GroupKind] = ()
    """The kinds that may be deleted although they can hold data."""
    cascade: str | None = None
    force_conflicts: bool = False
    removes_keys: bool = False
    """A Secret may lose keys that somebody else has written."""
    managers: Collection[str] = ()
    """The field managers of the runs that a way back reverses."""


@dataclass(frozen=True)
class Facts:
    """What is known besides the object itself."""

    conflicts: Mapping[Path, str | None] = field(default_factory=dict)
    """The fields that somebody has changed since the run that is undone, and who did."""
    copies: Sequence[Object] = ()
    """The object as the runs that a way back reverses have written it."""
    pvcs: tuple[str, ...] = ()
    """The PVCs that the garbage collector would delete after it."""
    is_needed: bool = False
    """It is the Namespace or CRD of an object that stays."""
    user: str | None = None
    """An object that stays, and that needs this one."""
    volume: str | None = None
    """For a Secret, a PVC of the same workload that a way back leaves behind."""
    grants_our_rights: bool = False
    is_custom: bool = False
    notes: tuple[str, ...] = ()
    """What could not be found out, or not yet."""


class Allow(NamedTuple):
    notes: tuple[str, ...] = ()


class Keep(NamedTuple):
    """The object is left as it is, which is no failure."""

    note: str


class Amend(NamedTuple):
    """The write may go ahead once these fields keep their live values."""

    paths: tuple[Path, ...]
    note: str


class Refuse(NamedTuple):
    code: Code
    reason: str


Verdict: TypeAlias = Allow | Keep | Amend | Refuse
