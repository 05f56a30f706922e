"""Hooks and sync waves, from the annotations of Helm and Argo CD. We add none of our own.

Both tools put up with words and numbers that they cannot read, and so does this module.
"""

import hashlib
import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.model.ref import (
    BUILT_IN_GROUPS,
    CRD,
    JOB,
    NAMESPACE,
    POD,
    SECRET,
    STATEFUL_SET,
    Ref,
)
from kubectl_lastapplied.core.model.regex import regex
from kubectl_lastapplied.core.model.values import Json, Object, as_map, dig, with_metadata

_ARGO = "argocd.argoproj.io/"
_HELM_HOOK, _ARGO_HOOK = "helm.sh/hook", _ARGO + "hook"
_WEIGHT, _WAVE = "helm.sh/hook-weight", _ARGO + "sync-wave"
_HELM_EVENTS: dict[str, tuple[str, ...]] = {
    f"{when}-{event}": (f"{when}-{event}",)
    for when in ("pre", "post")
    for event in ("install", "upgrade", "rollback", "delete")
} | {"test": ("pre-test",), "test-success": ("pre-test",)}
_ARGO_EVENTS: dict[str, tuple[str, ...]] = {
    "presync": ("pre-install", "pre-upgrade"),
    "sync": ("sync-install", "sync-upgrade"),
    "postsync": ("ready-install", "ready-upgrade"),
    "syncfail": ("fail-install", "fail-upgrade"),
    "predelete": ("pre-delete",),
    "postdelete": ("post-delete",),
    "skip": (),
}
_POLICIES = {
    f"{_ARGO_HOOK}-delete-policy": ("beforehookcreation", "hooksucceeded", "hookfailed"),
    f"{_HELM_HOOK}-delete-policy": ("before-hook-creation", "hook-succeeded", "hook-failed"),
}
_INTEGER = regex(r"[+-]?[0-9]{1,18}")
_LONGEST_PREFIX = 55


class Hook(NamedTuple):
    times: frozenset[str]
    """Each is a phase and an event, as in `pre-install`.

    The phase `sync` is among the other objects, `ready` is once they are ready, and `fail` follows
    a failure.
    """
    weight: int
    is_helms: bool
    is_deleted_on_success: bool
    is_deleted_on_failure: bool
    is_deleted_before_creation: bool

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
    return _ARGO_HOOK in annotations or (
        _HELM_HOOK in annotations and _words(obj, _HELM_HOOK) != ["crd-install"]
    )


def is_ordinary(ref: Ref, obj: Object) -> bool:
    """Whether its existence shows that the release is installed."""
    return ref.group_kind not in (NAMESPACE, CRD) and not is_hook(obj)


def runs_once(obj: Object) -> bool:
    """Whether it is a hook that does its work when it is created, and then ends."""
    return is_hook(obj) and (Ref.of(obj).group_kind in (JOB, POD) or is_custom_run(obj))


def is_custom_run(obj: Object) -> bool:
    """Whether it is a hook such as an Argo Workflow or a Tekton TaskRun.

    Any other custom resource may be a database or a backup.
    """
    ref = Ref.of(obj)
    is_run = ref.kind == "Workflow" or ref.kind.endswith("Run")
    return is_run and ref.group not in BUILT_IN_GROUPS and is_hook(obj)


def is_awaited(obj: Object) -> bool:
    """Whether it is a hook that has to be ready, or to have ended, before the run goes on."""
    return runs_once(obj) or _ARGO_HOOK in annotations_of(obj)


def replaces_itself(obj: Object) -> bool:
    """Whether it is a hook that may be deleted and created again if it cannot be updated."""
    hook, holds_data = hook_of(obj), Ref.of(obj).group_kind in (SECRET, STATEFUL_SET)
    return bool(hook and hook.is_deleted_before_creation and not holds_data)


def is_forced(obj: Object) -> bool:
    """Whether Argo CD's sync options ask for what --force does."""
    return {"force=true", "replace=true"} <= {*_words(obj, _ARGO + "sync-options")}


def is_create_only(obj: Object) -> bool:
    return _words(obj, "kustomize.toolkit.fluxcd.io/ssa") == ["ifnotpresent"]


def hook_of(obj: Object) -> Hook | None:
    """Reads an object's hook annotations. Argo CD's count, and Helm's fill in what they lack."""
    if not is_hook(obj):
        return None
    is_helms, helms = _ARGO_HOOK not in annotations_of(obj), _words(obj, _HELM_HOOK)
    # Helm leaves an object out altogether if it does not know one of its events.
    times = {t for e in helms for t in _HELM_EVENTS[e]} if {*helms} <= {*_HELM_EVENTS} else set()
    if not is_helms:
        names, times = _words(obj, _ARGO_HOOK), times & {"pre-test"}
        times |= {t for e in names if "skip" not in names for t in _ARGO_EVENTS.get(e, ())}
    policies = (
        [each in _words(obj, key) for each in known]
        for key, known in _POLICIES.items()
        if not (is_helms and key.startswith(_ARGO))
    )
    before, succeeded, failed = next(filter(any, policies), (True, False, False))
    weight = _integer(obj, _WEIGHT) if is_helms else _integer(obj, _WAVE, _WEIGHT)
    return Hook(frozenset(times), weight, is_helms, succeeded, failed, before)


def times_of(obj: Object) -> frozenset[str] | None:
    """Tells apart the hooks that share a name."""
    return hook.times if (hook := hook_of(obj)) else None


def are_apart(one: Object, other: Object) -> bool:
    """Whether both are hooks, and for different events, so that they may share a name."""
    first, second = times_of(one), times_of(other)
    return first is not None and second is not None and first != second and not first & second


def wave_of(obj: Object) -> int:
    return _integer(obj, _WAVE)


def unread(obj: Object) -> Iterator[str]:
    """Names what the annotations have that means nothing to either tool."""
    known: dict[str, Collection[str]] = {_ARGO_HOOK: _ARGO_EVENTS, **_POLICIES}
    known[_HELM_HOOK] = _HELM_EVENTS
    for key, words in known.items() if (hook := hook_of(obj)) else ():
        unknown = [e for e in _words(obj, key) if e not in words and (e or key == _HELM_HOOK)]
        if unknown:
            is_lost = key not in _POLICIES and hook and not hook.times
            effect = "so it never runs" if is_lost else "which is ignored"
            yield f'{key} has the unknown "{unknown[0]}", {effect}'
    for key in (_WEIGHT, _WAVE):
        if (text := _text(obj, key)) and not _INTEGER.fullmatch(text):
            yield f'{key} has "{text}", which is no integer and is ignored'


def _text(obj: Object, key: str) -> str:
    return str(annotations_of(obj).get(key) or "").strip()


def _words(obj: Object, key: str) -> list[str]:
    text = _text(obj, key)
    return [each.strip() for each in text.lower().split(",")] if text else []


def _integer(obj: Object, *keys: str) -> int:
    return int(next(filter(_INTEGER.fullmatch, (_text(obj, key) for key in keys)), 0))


def with_name(manifest: Json) -> Json:
    """Names a hook that has only a `generateName`, from a hash of its manifest.

    So the next run finds it, and it is neither another hook nor somebody else's object.
    """
    prefix = dig(manifest, "metadata", "generateName")
    if not isinstance(prefix, str) or manifest["metadata"].get("name") or not is_hook(manifest):
        return manifest
    fields = ("data", "stringData") if manifest.get("kind") == "Secret" else ()
    hashed = manifest | {name: sorted(as_map(manifest.get(name))) for name in fields}
    suffix = hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()[:8]
    return with_metadata(manifest, name=prefix[:_LONGEST_PREFIX] + suffix)
