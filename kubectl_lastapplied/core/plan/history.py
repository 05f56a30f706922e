"""When a run records a revision, and what the revisions say about the members."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from kubectl_lastapplied.core.config import annotation, hooks, revisions, secrets
from kubectl_lastapplied.core.config.applyset_parent import set_of
from kubectl_lastapplied.core.config.revisions import (
    Index,
    Revision,
    Snapshot,
    without_values,
)
from kubectl_lastapplied.core.model.errors import Code, Failure
from kubectl_lastapplied.core.model.ref import Key
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object, dig, same
from kubectl_lastapplied.core.ownership.last_applied import apply_manager
from kubectl_lastapplied.core.ownership.placeholders import as_applied_on_server, left_to_others
from kubectl_lastapplied.core.plan.options import WriteOptions


class Draft(NamedTuple):
    """The revision that a run would record."""

    snapshot: Snapshot
    digest: str
    options: WriteOptions
    differs: bool
    """It differs from the history, and so is recorded even if the run changes no object."""
    has_failed: bool = False
    """It builds on a revision that failed, and is no better."""
    cause: str | None = None
    restores: int | None = None


def after_failure(snapshot: Snapshot, attempt: Snapshot) -> Snapshot:
    """Takes over what a failed attempt did, since that revision will not be kept for as long."""
    own = {*snapshot.created, *snapshot.adopted}
    hashes = {*attempt.attempted, *map(revisions.hash_of, attempt.manifests)}
    return snapshot._replace(
        created=[*snapshot.created, *(key for key in attempt.created if key not in own)],
        adopted=[*snapshot.adopted, *(key for key in attempt.adopted if key not in own)],
        attempted=sorted(hashes - set(map(revisions.hash_of, snapshot.manifests))),
    )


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


def room_in(quota: Object, kind: str) -> int | None:
    """Says how many more objects of the kind a ResourceQuota allows, if it limits them."""
    found = []
    for name in (f"{kind.lower()}s", f"count/{kind.lower()}s"):
        hard, used = (str(dig(quota, "status", each, name)) for each in ("hard", "used"))
        found += [int(hard) - int(used)] if hard.isdigit() and used.isdigit() else []
    return min(found, default=None)


def default_target(
    index: Index, manifests_of: Callable[[Revision], list[Object]], *, has_forgotten: bool = False
) -> Revision:
    """Returns the last good revision with other manifests than the newest.

    After a rollback that failed, it is what that was going back to. The digests cover the objects
    that have been forgotten since, and so do not count if there are any.
    """
    cause = "no revision before the newest has succeeded"
    for newest in index.revisions[-1:]:
        if newest.restores and not newest.is_good:
            return index.numbered(newest.restores)
        if newest.undone:
            cause = f"revision {newest.number} has been undone already"
            break
        for each in (each for each in reversed(index.revisions[:-1]) if each.is_good):
            if each.digest != newest.digest and not has_forgotten:
                return each
            now = manifests_of(newest)
            if has_forgotten and _hashes(manifests_of(each)) != _hashes(now):
                return each
            if not revisions.has_same_secrets(manifests_of(each), now):
                return each
            cause = f"revision {each.number} has the same manifests as the newest"
            if any(map(secrets.masked_paths, now)):
                cause += ", but for Secret values that are not stored"
                break
    raise Failure(Code.REVISION, f"{cause}; see `history`, and choose one with --to-revision")


def _hashes(manifests: list[Object]) -> set[str]:
    return {revisions.hash_of(revisions.without_values(each)) for each in manifests}


def was_created_by(key: Key, later: Iterable[Snapshot | None]) -> bool | None:
    """Whether these revisions, newest first, created or adopted the member. None if not known."""
    for snapshot in later:
        if snapshot is None:
            return None
        if key in (*snapshot.adopted, *snapshot.created):
            return key not in snapshot.adopted
    return None


def as_applied_by(revision: Revision, options: WriteOptions) -> WriteOptions:
    """Writes as that revision did, since its field manager owns the fields."""
    return replace(
        options,
        server_side=revision.server_side,
        save_config=revision.save_config,
        field_manager=options.field_manager or revision.field_manager,
    )
