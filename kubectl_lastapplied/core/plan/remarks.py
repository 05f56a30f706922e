"""The words for what a plan leaves behind."""

from collections.abc import Sequence

from kubectl_lastapplied.core.config import annotation
from kubectl_lastapplied.core.config.labels import ID
from kubectl_lastapplied.core.diff import leftovers
from kubectl_lastapplied.core.model.paths import Path, listed
from kubectl_lastapplied.core.model.ref import Ref
from kubectl_lastapplied.core.model.schema import Schema
from kubectl_lastapplied.core.model.values import Config, Live, Object


def on_adoption(file: Config, live: Live, wanted: Object, schema: Schema) -> list[str]:
    removed = leftovers.removed_items(live, wanted, schema)
    unmanaged = leftovers.unmanaged(file, wanted, schema)
    message = "it had no last-applied annotation, so nothing is removed this time"
    if removed:
        message = f"it had no last-applied annotation; the file replaces all of {listed(removed)}"
    return [message + (f"; left unmanaged: {listed(unmanaged)}" if unmanaged else "")]


def on_other_set(set_id: str) -> str:
    return (
        f"it is a member of another ApplySet, whose parent `kubectl get secret,cm -A -l "
        f"{ID}={set_id}` finds; check --applyset and -n, or to move it, apply it once without "
        "--applyset"
    )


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


def on_copied_annotation(live: Live) -> list[str]:
    config = annotation.read_if_sound(live)
    if config is None or annotation.describes(config, Ref.of(live)):
        return []
    return [f"its annotation {annotation.subject_of(config)}, and is not used"]
