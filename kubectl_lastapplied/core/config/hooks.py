"""Hooks and sync waves, from the annotations of Helm and Argo CD. We add none of our own."""

from collections.abc import Collection
from dataclasses import dataclass

from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.model.ref import CRD, JOB, NAMESPACE, POD, Ref
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object, dig, with_metadata

_ARGO = "argocd.argoproj.io/"
_HELM_HOOK, _ARGO_HOOK = "helm.sh/hook", _ARGO + "hook"
_HELM_EVENTS: dict[str, tuple[str, ...]] = {
    f"{when}-{event}": (f"{when}-{event}",)
    for when in ("pre", "post")
    for event in ("install", "upgrade", "rollback", "delete")
} | {"test": (), "test-success": (), "test-failure": ()}
_ARGO_EVENTS: dict[str, tuple[str, ...]] = {
    "PreSync": ("pre-install", "pre-upgrade"),
    "Sync": ("sync-install", "sync-upgrade"),
    "PostSync": ("ready-install", "ready-upgrade"),
    "PreDelete": ("pre-delete",),
    "PostDelete": ("post-delete",),
    "SyncFail": (),
    "Skip": (),
}
_HELM_POLICIES = ("before-hook-creation", "hook-succeeded", "hook-failed")
_ARGO_POLICIES = ("BeforeHookCreation", "HookSucceeded", "HookFailed")
_INTEGER = regex(r"[+-]?[0-9]{1,18}")


@dataclass(frozen=True)
class Hook:
    times: frozenset[str]
    """Each is a phase and an event, as in `pre-install`.

    The phase `sync` is among the other objects, and `ready` is once they are ready.
    """
    weight: int
    is_helms: bool
    is_deleted_on_success: bool
    is_deleted_on_failure: bool

    def runs_on(self, *events: str) -> bool:
        return any(time.partition("-")[2] in events for time in self.times)

    @property
    def is_tidied(self) -> bool:
        """Whether its policy may have it deleted once it has run."""
        return self.is_deleted_on_success or self.is_deleted_on_failure

    @property
    def depends_on_event(self) -> bool:
        """Whether an install and an upgrade treat it differently."""
        return any(
            (f"{phase}-install" in self.times) != (f"{phase}-upgrade" in self.times)
            for phase in ("pre", "post")
        )

    @property
    def only_follows_install(self) -> bool:
        return "post-install" in self.times and "post-upgrade" not in self.times


def is_hook(obj: Object) -> bool:
    annotations = annotations_of(obj)
    return _HELM_HOOK in annotations or _ARGO_HOOK in annotations


def is_ordinary(ref: Ref, obj: Object) -> bool:
    """Whether its existence shows that the release is installed."""
    return ref.group_kind not in (NAMESPACE, CRD) and not is_hook(obj)


def runs_once(obj: Object) -> bool:
    """Whether it is a hook that does its work when it is created: a Job or a Pod."""
    return is_hook(obj) and Ref.of(obj).group_kind in (JOB, POD)


def hook_of(obj: Object) -> Hook | None:
    """Reads an object's hook annotations. Argo CD's count if it has both tools'.

    Raises a ValueError for a word that neither tool knows.
    """
    if not is_hook(obj):
        return None
    is_helms = _ARGO_HOOK not in annotations_of(obj)
    key, events = (_HELM_HOOK, _HELM_EVENTS) if is_helms else (_ARGO_HOOK, _ARGO_EVENTS)
    names = _words(obj, key, events)
    known = _HELM_POLICIES if is_helms else _ARGO_POLICIES
    # A template leaves the policy blank where a value is not set.
    policies = _words(obj, f"{key}-delete-policy", known, may_be_blank=True)
    times = [time for name in names if "Skip" not in names for time in events[name]]
    weight = _integer(obj, "helm.sh/hook-weight") if is_helms else wave_of(obj)
    return Hook(frozenset(times), weight, is_helms, known[1] in policies, known[2] in policies)


def wave_of(obj: Object) -> int:
    return _integer(obj, _ARGO + "sync-wave")


def _words(
    obj: Object, key: str, known: Collection[str], *, may_be_blank: bool = False
) -> list[str]:
    if key not in annotations_of(obj):
        return []
    by_lower_case = {each.lower(): each for each in known}
    words = [each.strip() for each in str(annotations_of(obj)[key] or "").split(",")]
    words = list(filter(None, words)) if may_be_blank else words
    if unknown := [each for each in words if each.lower() not in by_lower_case]:
        raise ValueError(f'{key} has "{unknown[0]}", which is none of {", ".join(known)}')
    return [by_lower_case[each.lower()] for each in words]


def _integer(obj: Object, key: str) -> int:
    text = str(annotations_of(obj).get(key, "0")).strip()
    if not _INTEGER.fullmatch(text):
        raise ValueError(f'{key} must be an integer, not "{text}"')
    return int(text)


def with_name(manifest: Json) -> Json:
    """Gives a hook that has only a `generateName` that name, so that the next run finds it."""
    prefix = dig(manifest, "metadata", "generateName")
    if not isinstance(prefix, str) or manifest["metadata"].get("name") or not is_hook(manifest):
        return manifest
    return with_metadata(manifest, name=prefix.rstrip("-."))
