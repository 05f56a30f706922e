"""The words for what a plan leaves behind."""

from collections.abc import Sequence

from kubectl_lastapplied.core.config import secrets
from kubectl_lastapplied.core.config.applyset import ID
from kubectl_lastapplied.core.diff import leftovers
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object


def on_adoption(file: Config, live: Live, wanted: Object, schema: Schema) -> list[str]:
    removed = leftovers.removed_items(live, wanted, schema)
    unmanaged = leftovers.unmanaged(file, wanted, schema)
    message = "it had no last-applied annotation, so nothing is removed this time"
    message += f" except at {listed(removed)}, where the file sets the whole" if removed else ""
    return [message + (f"; left unmanaged: {listed(unmanaged)}" if unmanaged else "")]


def on_other_set(set_id: str) -> str:
    return (
        f"it is a member of another ApplySet, whose parent `kubectl get secret,cm -A -l "
        f"{ID}={set_id}` finds; check --applyset and -n, or to move it, apply it once without "
        "--applyset"
    )


def on_recorded_secret(config: Config) -> list[str]:
    """For a client-side apply of an object that was applied server-side."""
    if not secrets.is_secret(config):
        return []
    return ["this records its values in the annotation, which --server-side does not"]


def on_kept_items(kept: Sequence[Path]) -> list[str]:
    return [f"kept {listed(kept)}, which kubectl apply would remove"] if kept else []


def on_clashes(clashes: Sequence[Path]) -> list[str]:
    cause = "which only the live object had and the server does not allow beside what the file sets"
    return [f"removed {listed(clashes)}, {cause}"] if clashes else []


def on_held_fields(held: dict[Path, list[str]]) -> list[str]:
    by_holders: dict[str, list[Path]] = {}
    for path, holders in held.items():
        by_holders.setdefault(" and ".join(holders), []).append(path)
    return [
        f"{listed(paths)} left the file but stays, held by manager {holders}"
        for holders, paths in by_holders.items()
    ]


def on_version_change(
    last_applied: Config, as_applied: Live, file: Config, wanted: Object, schema: Schema
) -> list[str]:
    lost = leftovers.lost_in_translation(last_applied, as_applied, file, wanted, schema)
    old, new = Ref.of(as_applied).api_version, Ref.of(file).api_version
    message = (
        f"what the file dropped of {listed(lost)} stays: it was applied as {old} and has another "
        f"form in {new}; remove it as {old}"
    )
    return [message] if lost else []
