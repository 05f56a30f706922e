"""The one function that says whether a write may go ahead, whichever command planned it.

It is a list of small rules, and the first that objects decides. The table of safety rules in
docs/deploying.md has a row for each. `plan/facts.py` looks the facts up when a step is planned,
and again just before an object is deleted.
"""

import itertools
from collections.abc import Callable
from typing import NamedTuple

from kubectl_lastapplied.core.config import hooks, secrets
from kubectl_lastapplied.core.config.annotation import annotations_of
from kubectl_lastapplied.core.diff.crds import is_narrowed
from kubectl_lastapplied.core.guard.model import Allow, Amend, Facts, Keep, Purpose, Refuse, Verdict
from kubectl_lastapplied.core.guard.users import ordinals_of
from kubectl_lastapplied.core.merge.recreate import has_succeeded, runs_to_completion
from kubectl_lastapplied.core.model.errors import Code
from kubectl_lastapplied.core.model.paths import Path, listed, spell
from kubectl_lastapplied.core.model.quantity import is_less
from kubectl_lastapplied.core.model.ref import (
    CONFIG_MAP,
    CRD,
    NAMESPACE,
    PERSISTENT_VOLUME,
    PVC,
    SECRET,
    GroupKind,
    Ref,
)
from kubectl_lastapplied.core.model.values import (
    Object,
    as_list,
    as_map,
    dig,
    is_terminating,
    omit,
    same,
)
from kubectl_lastapplied.core.ownership.managers import managers_of
from kubectl_lastapplied.core.ownership.replicas import REPLICAS

_HOLDS_DATA = {
    NAMESPACE: "deleting a Namespace deletes everything in it",
    CRD: "deleting a CustomResourceDefinition deletes all its resources",
    PERSISTENT_VOLUME: "deleting a PersistentVolume can destroy its data",
    PVC: "deleting a PersistentVolumeClaim can destroy its data",
}
_ARGO_OPTIONS = "argocd.argoproj.io/sync-options"
_FLUX = "kustomize.toolkit.fluxcd.io/"
_MARKS = {
    "helm.sh/resource-policy": ("keep",),
    _ARGO_OPTIONS: ("Prune=false", "Prune=confirm"),
    _FLUX + "prune": ("disabled",),
    _FLUX + "reconcile": ("disabled",),
    _FLUX + "ssa": ("Ignore",),
    "cli-utils.sigs.k8s.io/on-remove": ("keep",),
    "client.lifecycle.config.k8s.io/deletion": ("detach",),
    "kapp.k14s.io/delete-strategy": ("orphan",),
    "kluctl.io/skip-delete": ("true",),
}
_UNINSTALL_MARKS = {_ARGO_OPTIONS: ("Delete=false", "Delete=confirm")}
_CHOOSE = "say what should happen to them with --cascade=background or --cascade=orphan"
_STORAGE = ("spec", "resources", "requests", "storage")
_ORDINALS = ("spec", "ordinals")
# What may change in a Job without running any of it again.
_JOB_CONTROLS = (
    *("suspend", "parallelism", "backoffLimit", "activeDeadlineSeconds"),
    "ttlSecondsAfterFinished",
)


class _Write(NamedTuple):
    """`live` is empty for a create, and `wanted` for a delete."""

    live: Object
    wanted: Object
    purpose: Purpose
    facts: Facts

    @property
    def kind(self) -> GroupKind:
        return Ref.of(self.live or self.wanted).group_kind

    @property
    def creates(self) -> bool:
        return bool(self.wanted) and (not self.live or self.purpose.replaces)


def guard(live: Object | None, wanted: Object | None, purpose: Purpose, facts: Facts) -> Verdict:
    """Judges the write that turns `live` into `wanted`, where None is no object."""
    write = _Write(live or {}, wanted or {}, purpose, facts)
    for rule in RULES:
        if rule.covers(write) and (verdict := rule.check(write)):
            return verdict
    if facts.pvcs and purpose.cascade != "orphan":
        note = f"its PersistentVolumeClaims go with it: {', '.join(facts.pvcs)}"
        return Allow((note, *facts.notes))
    return Allow(facts.notes)


def _deletes(write: _Write) -> bool:
    return not (write.wanted or write.purpose.replaces)


def _replaces(write: _Write) -> bool:
    # A hook's last run may be on its way out already.
    return write.purpose.replaces and not is_terminating(write.live)


def _goes_back(write: _Write) -> bool:
    return write.purpose.is_way_back


def _not_deleted(write: _Write, reason: str) -> Verdict:
    """A prune can do without the delete, and a replace cannot."""
    return (
        Keep(f"kept, since {reason}") if _deletes(write) else Refuse(Code.REPLACE_REFUSED, reason)
    )


def _lost_volume(write: _Write) -> Verdict | None:
    if write.creates and write.kind in (PVC, PERSISTENT_VOLUME):
        return Keep("not created again, since it would come back without its data")
    return None


def _old_job(write: _Write) -> Verdict | None:
    if not (runs_to_completion(write.wanted) or hooks.runs_once(write.wanted)):
        return None
    if write.creates:
        is_idle = dig(write.wanted, "spec", "suspend")
        return (
            None if is_idle else Keep("the old one is not created again, since it would run again")
        )
    old, new = (omit(as_map(obj.get("spec")), *_JOB_CONTROLS) for obj in (write.live, write.wanted))
    return None if same(old, new) else Keep("left as it is, since the old one would run again")


def _narrower_crd(write: _Write) -> Verdict | None:
    if write.kind == CRD and write.wanted and is_narrowed(write.live, write.wanted):
        return Keep("kept as it is, since its old schema would erase stored fields")
    return None


def _failed_hook(write: _Write) -> Verdict | None:
    hook = hooks.hook_of(write.live)
    if not (_deletes(write) and hook and hooks.runs_once(write.live)):
        return None
    if not has_succeeded(write.live):
        return Keep("kept for its logs, since it is a hook that has not succeeded")
    if any(time.startswith("fail-") for time in hook.times):
        return Keep("kept for its logs, since it is a hook that has run for a failure")
    return None


def _marked(write: _Write) -> Verdict | None:
    labels = as_map(dig(write.live, "metadata", "labels"))
    flux_labels = [(key, text) for key, text in labels.items() if key.startswith(_FLUX)]
    more = _UNINSTALL_MARKS if write.purpose.is_uninstall else {}
    for key, text in [*annotations_of(write.live).items(), *flux_labels]:
        for word in (*_MARKS.get(key, ()), *more.get(key, ())):
            if word.lower() in (each.strip() for each in str(text).lower().split(",")):
                return _not_deleted(write, f"it is marked {key}: {word}")
    return None


def _hook_with_data(write: _Write) -> Verdict | None:
    if write.purpose.is_prune and write.kind in (SECRET, PVC) and hooks.is_hook(write.live):
        return Keep("kept, since it is a hook with data, which a chart may render only on install")
    return None


def _create_only(write: _Write) -> Verdict | None:
    if write.wanted and hooks.is_create_only(write.live):
        return Keep("left as it is, since it is marked ssa: IfNotPresent")
    return None


def _in_use(write: _Write) -> Verdict | None:
    if write.facts.is_needed:
        return _not_deleted(write, "objects that stay need it")
    return _not_deleted(write, f"{write.facts.user} still uses it") if write.facts.user else None


def _holds_data(write: _Write) -> Verdict | None:
    if write.kind not in _HOLDS_DATA:
        return None
    if write.purpose.replaces:
        return _not_deleted(write, _HOLDS_DATA[write.kind])
    if write.kind in write.purpose.allowed:
        return None
    ref = Ref.of(write.live)
    kind = f"{'' if ref.group else 'core/'}{ref.api_version}/{ref.kind}"
    return _not_deleted(write, f"it may hold data; --prune-allowlist {kind} deletes it")


def _volumes_password(write: _Write) -> Verdict | None:
    if not (volume := write.facts.volume):
        return None
    cause = f"the data in {volume}, which stays, may depend on it"
    if _deletes_or_replaces(write):
        return _not_deleted(write, cause)
    paths = tuple(("data", key) for key in lost_keys(write.live, write.wanted))
    return Amend(paths, f"{listed(paths)} stays, since {cause}") if paths else None


def lost_keys(live: Object, wanted: Object) -> list[str]:
    """Names the keys that a write takes out of a Secret."""
    lost = as_map(live.get("data")).keys() - as_map(wanted.get("data"))
    return sorted(lost) if secrets.is_secret(live) else []


def _changed_since(write: _Write) -> Verdict | None:
    conflicts = write.facts.conflicts
    if not conflicts or write.purpose.force_conflicts:
        return None
    names = sorted({name for name in conflicts.values() if name}) or ["somebody"]
    cause = f"{' and '.join(names)} changed {listed(conflicts)} since"
    return Refuse(Code.UNDO_CONFLICT, f"{cause}; --force-conflicts undoes it all the same")


def _others_data(write: _Write) -> Verdict | None:
    if write.wanted or write.kind not in (CONFIG_MAP, SECRET) or write.purpose.force_conflicts:
        return None
    if theirs := _stored_by_others(write):
        deed = f"{next(iter(theirs.values()))} has stored {listed(theirs)} in it"
        return _not_deleted(write, f"{deed}; --force-conflicts deletes it")
    return None


def _others_secret_key(write: _Write) -> Verdict | None:
    is_allowed = write.purpose.force_conflicts or write.purpose.removes_keys
    if write.kind != SECRET or not write.wanted or is_allowed:
        return None
    lost = lost_keys(write.live, write.wanted)
    if theirs := {path: who for path, who in _stored_by_others(write).items() if path[1] in lost}:
        deed = f"{next(iter(theirs.values()))} has written it"
        return Amend(tuple(theirs), f"{listed(theirs)} stays, since {deed}")
    return None


def _stored_by_others(write: _Write) -> dict[Path, str]:
    """Finds the keys whose value is no reversed run's, and who wrote each.

    Where the runs' values are not on record, a key is theirs if their field manager has it.
    """
    managers = [each for each in managers_of(write.live) if not each.is_kubernetes]
    ours = [each for each in managers if each.is_applier() or each.name in write.purpose.managers]
    copies, found = list(map(secrets.as_stored, write.facts.copies)), dict[Path, str]()
    for manager, name in itertools.product(managers, ("data", "binaryData", "stringData")):
        part = "data" if name == "stringData" else name
        for key in (each[2:] for each in as_map(manager.fields.get(f"f:{name}")) if each != "."):
            value, recorded = dig(write.live, part, key), [dig(each, part, key) for each in copies]
            is_known = copies and value is not None and not any(map(as_map, recorded))
            is_same = secrets.is_same_value if write.kind == SECRET else same
            if is_known and any(is_same(value, each) for each in recorded):
                continue
            if is_known or not any(each.owns(name, key) for each in ours):
                found[part, key] = manager.name
    return found


def _smaller_volume(write: _Write) -> Verdict | None:
    size = dig(write.live, *_STORAGE)
    if write.kind == PVC and is_less(dig(write.wanted, *_STORAGE), size):
        cause = "a PersistentVolumeClaim cannot shrink"
        return Amend((_STORAGE,), f"{spell(_STORAGE)} stays at {size}, since {cause}")
    return None


def _scaled_away(write: _Write) -> Verdict | None:
    policy = dig(write.wanted, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
    if policy != "Delete" or not dig(write.live, "spec", "volumeClaimTemplates"):
        return None
    now, then = ordinals_of(write.live), ordinals_of(write.wanted)
    if not now or (now[0] in then and now[-1] in then):
        return None
    cause = "scaling down would delete PersistentVolumeClaims"
    if now.start != then.start:
        return Amend((REPLICAS, _ORDINALS), f"its replicas and ordinals stay, since {cause}")
    return Amend((REPLICAS,), f"{spell(REPLICAS)} stays at {len(now)}, since {cause}")


def _finalizer(write: _Write) -> Verdict | None:
    names = ", ".join(as_list(dig(write.live, "metadata", "finalizers")))
    if names and not hooks.is_custom_run(write.live):
        reason = f"it has the finalizer {names}, so it may never finish being deleted"
        return _not_deleted(write, reason)
    return None


def _own_rights(write: _Write) -> Verdict | None:
    reason = "your own rights may depend on this binding; have another user replace it"
    return _not_deleted(write, reason) if write.facts.grants_our_rights else None


def _custom_resource(write: _Write) -> Verdict | None:
    if write.facts.is_custom and not (write.purpose.cascade or hooks.is_custom_run(write.live)):
        return _not_deleted(write, f"a custom resource may own other objects or data; {_CHOOSE}")
    return None


def _owns_pvcs(write: _Write) -> Verdict | None:
    if write.facts.pvcs and not write.purpose.cascade:
        names = ", ".join(write.facts.pvcs)
        reason = f"deleting it deletes its PersistentVolumeClaims ({names}); {_CHOOSE}"
        return _not_deleted(write, reason)
    return None


class Rule(NamedTuple):
    name: str
    covers: Callable[[_Write], bool]
    check: Callable[[_Write], Verdict | None]


def _deletes_or_replaces(write: _Write) -> bool:
    return _deletes(write) or _replaces(write)


RULES = (
    Rule("Lost volume", _goes_back, _lost_volume),
    Rule("Old Job", _goes_back, _old_job),
    Rule("Narrower CRD", _goes_back, _narrower_crd),
    Rule("Failed hook", _goes_back, _failed_hook),
    Rule("Marked", _deletes, _marked),
    Rule("Hook with data", _deletes, _hook_with_data),
    Rule("Create only", _goes_back, _create_only),
    Rule("In use", _deletes, _in_use),
    Rule("Holds data", _deletes_or_replaces, _holds_data),
    Rule("Volume's password", _goes_back, _volumes_password),
    Rule("Changed since", _goes_back, _changed_since),
    Rule("Others' data", _goes_back, _others_data),
    Rule("Others' Secret key", _goes_back, _others_secret_key),
    Rule("Smaller volume", _goes_back, _smaller_volume),
    Rule("Scaled away", _goes_back, _scaled_away),
    Rule("Finalizer", _replaces, _finalizer),
    Rule("Own rights", _replaces, _own_rights),
    Rule("Custom resource", _replaces, _custom_resource),
    Rule("Owns PVCs", _deletes_or_replaces, _owns_pvcs),
)
