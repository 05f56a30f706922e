"""When a run records a revision, and what the revisions say about the members."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from kubectl_lastapplied.core.config import annotation, hooks
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.revisions import (
    SUCCEEDED,
    Index,
    Revision,
    Snapshot,
    without_values,
)
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Key, Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object, dig, same
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.ownership.placeholders import as_applied_on_server, left_to_others
from kubectl_lastapplied.core.plan.options import WriteOptions


@dataclass(frozen=True)
class Draft:
    """The revision that a run would record."""

    snapshot: Snapshot
    digest: str
    limit: int
    differs: bool
    """It differs from the history, and so is recorded even if the run changes no object."""
    cause: str | None = None
    restores: int | None = None


def differs_from_history(index: Index, digest: str, *, is_verdict: bool) -> bool:
    """Whether the index has another release than this, or a failure that this run may end."""
    current = index.current
    if current is None or index.is_behind:
        return True
    return current.digest != digest or (is_verdict and current.status != SUCCEEDED)


def in_effect(index: Index) -> list[Revision]:
    """Lists the revisions that a member may be at: the last good one, and all after it."""
    first = index.last_good.number if index.last_good else 0
    return [each for each in index.revisions if each.number >= first]


def is_as_applied(live: Live, configs: Iterable[Config], schema: Callable[[], Schema]) -> bool:
    """Whether the object's annotation is what the apply of one of these has left."""
    recorded = annotation.read_if_sound(live)
    recorded = recorded and without_values(recorded)
    for config in map(without_values, configs):
        if set_of(live) == set_of(config) and (recorded is None or same(recorded, config)):
            return True
        if recorded and apply_manager(live):
            # A server-side apply records what it sends.
            blanks = left_to_others(recorded, config, live, schema())
            if same(*(as_applied_on_server(each, blanks, schema()) for each in (recorded, config))):
                return True
    return False


def may_be_absent(config: Object) -> bool:
    """Whether it is a hook, or a Job that is removed once it has finished."""
    return hooks.is_hook(config) or dig(config, "spec", "ttlSecondsAfterFinished") is not None


def has_room(quota: Object, parent: Ref, count: int) -> bool:
    """Whether a ResourceQuota allows so many more objects of the parent's kind."""
    plural = f"{parent.kind.lower()}s"
    for name in (plural, f"count/{plural}"):
        hard, used = (str(dig(quota, "status", each, name)) for each in ("hard", "used"))
        if hard.isdigit() and used.isdigit() and int(used) + count > int(hard):
            return False
    return True


def default_target(index: Index) -> Revision:
    """Returns the last good revision before the newest, or what a failed rollback was going to."""
    if index.revisions and (newest := index.revisions[-1]).restores and not newest.is_good:
        return index.numbered(newest.restores)
    if target := replace(index, revisions=index.revisions[:-1]).last_good:
        return target
    raise Failure(Code.REVISION, "no revision before the newest has succeeded; see `history`")


def was_created_by(key: Key, later: Iterable[Snapshot | None]) -> bool | None:
    """Whether these revisions, newest first, created or adopted the member. None if neither."""
    for snapshot in later:
        if snapshot is None or key in snapshot.adopted:
            return False
        if key in snapshot.created:
            return True
    return None


def as_applied_by(revision: Revision, options: WriteOptions) -> WriteOptions:
    """Writes as that revision did, since its field manager owns the fields."""
    return replace(
        options,
        server_side=revision.server_side,
        save_config=revision.save_config,
        field_manager=options.field_manager or revision.field_manager,
    )
