"""Which hooks a run owes, from its input, the live objects and what earlier runs recorded."""

import hashlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kubectl_lastapplied.core.config import annotation, hooks, secrets
from kubectl_lastapplied.core.config.hooks import Hook
from kubectl_lastapplied.core.config.labels import KEPT_BY_DELETE
from kubectl_lastapplied.core.config.release_state import ReleaseState
from kubectl_lastapplied.core.guard.model import Facts, Keep, Purpose
from kubectl_lastapplied.core.guard.references import needs_of
from kubectl_lastapplied.core.guard.rules import guard
from kubectl_lastapplied.core.merge.recreate import has_succeeded
from kubectl_lastapplied.core.model.ref import SECRET, Ref
from kubectl_lastapplied.core.model.values import Config, Live, is_terminating
from kubectl_lastapplied.core.plan.order import Phase, Slot, slots_of


class Candidate(NamedTuple):
    """One object of the input, as far as the choice of hooks depends on it."""

    ref: Ref
    config: Config
    live: Live | None
    hook: Hook | None
    is_changed: bool
    """Applying it would create it or change its fields, and not just its annotation."""
    has_twin: bool = False
    """A hook for other events has the same name."""

    @property
    def name(self) -> str:
        """Stands for the hook on the parent."""
        times = sorted(self.hook.times) if self.hook and self.has_twin else []
        return " ".join([name_of(self.ref), *times])


def hash_of(config: Config) -> str:
    """Stands for a hook's manifest on the parent. No Secret value goes into it."""
    text = annotation.encode(Config(secrets.mask(config)) if secrets.is_secret(config) else config)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def name_of(ref: Ref) -> str:
    return f"{ref.namespace}/{ref.label}"


def event_of(
    objects: Sequence[Candidate], state: ReleaseState | None, *, is_installed: bool | None = None
) -> str:
    """Says whether the run is an `install` or an `upgrade`. `state` is None if none is stored.

    `is_installed` is what a set's record says, and False for a new set.
    """
    if is_installed:
        return "upgrade"
    objects = [e._replace(live=None) if is_terminating(e.live) else e for e in objects]
    if is_installed is False:
        objects = [e for e in objects if KEPT_BY_DELETE not in annotation.annotations_of(e.live)]
    if not _exists(objects) or (state and state.unfinished == "install"):
        return "install"
    return (
        "install" if not (state and state.hooks) and _has_only_kept_objects(objects) else "upgrade"
    )


def _exists(objects: Sequence[Candidate]) -> bool:
    return any(each.live and hooks.is_ordinary(each.ref, each.config) for each in objects)


def _has_only_kept_objects(objects: Sequence[Candidate]) -> bool:
    """Whether an undo or a delete has taken the release and its install hooks, and kept data."""
    gone = [each for each in objects if not each.live]
    lives = (each.live for each in objects if each.live and not each.hook)
    return (
        any(map(_is_for_install, gone))
        and not all(each.hook for each in gone)
        and all(
            isinstance(guard(e, None, Purpose(is_uninstall=True), Facts()), Keep) for e in lives
        )
    )


def _is_for_install(each: Candidate) -> bool:
    return bool(each.hook and each.hook.runs_on("install") and not each.hook.runs_on("upgrade"))


def _has_not_succeeded(each: Candidate) -> bool:
    return bool(each.live and hooks.runs_once(each.config) and not has_succeeded(each.live))


def due_hooks(
    objects: Sequence[Candidate],
    event: str,
    state: ReleaseState | None,
    *,
    prunes: bool,
    owed: Collection[str] = (),
) -> dict[str, list[Slot]]:
    """Finds the hooks to run by name, and when. `prunes` says that the run deletes something.

    `owed` are the hooks of an unfinished install, on which another run may have built since.
    """
    is_changed = prunes or any(each.is_changed for each in objects if not each.hook)
    is_owed = is_changed or bool(state and state.unfinished)
    slots = {
        e.name: [slot for slot in slots_of(e.ref, e.hook, event) if slot.phase is not Phase.FAIL]
        for e in objects
        if e.hook
    }
    if event == "rollback":
        # The old pods need the ConfigMaps and Secrets that they had, hooks or not.
        needs = {need for each in objects if not each.hook for need in needs_of(each.config)}
        named = ((e, e.hook) for e in objects if e.hook and e.ref.key in needs)
        slots |= {e.name: slots[e.name] or slots_of(e.ref, hook, "upgrade") for e, hook in named}
    for each in objects if event == "upgrade" else ():
        hook, is_left = each.hook, each.ref.label in owed and _is_new(each, None)
        if hook and hook.only_follows_install and is_left:
            slots[each.name] += slots_of(each.ref, hook, "install")[-1:]
    if _exists(objects) or event != "install" or (state and state.hooks):
        # A key that is random on each render may be in use as soon as the release is.
        keys = (e for e in objects if e.ref.group_kind == SECRET and e.live and _is_for_install(e))
        slots |= {each.name: [] for each in keys}
    possible = [each for each in objects if slots.get(each.name)]
    is_owed = is_owed or any(_is_changed_support(each, state) for each in possible)
    due = {each.name for each in possible if is_owed or _is_new(each, state)}
    if any(hooks.runs_once(each.config) for each in possible if each.name in due):
        # A Job needs the account or script that its policy deleted after the last run.
        due |= {e.name for e in possible if not e.live and not hooks.runs_once(e.config)}
    return {key: slots[key] for key in due}


def _is_changed_support(each: Candidate, state: ReleaseState | None) -> bool:
    """Whether a hook such as a migration's script has changed, which changes the release."""
    is_known = bool(each.live or (state and each.name in state.hooks))
    return is_known and not hooks.runs_once(each.config) and _is_new(each, state)


def _is_new(each: Candidate, state: ReleaseState | None) -> bool:
    """Whether the hook has yet to succeed as its manifest is now."""
    known = state.hooks.get(each.name) if state else None
    if known is None or (each.live and not hooks.runs_once(each.config)):
        return each.is_changed or _has_not_succeeded(each)
    return known != hash_of(each.config)
